/* A load for timing any stack of layers. Its loss has no lower bound, so it learns nothing of use. */
#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "models/layers/layer.h"
#include "models/models.h"

typedef struct {
    gm_object *body;
} output_sum;

static const gm_field output_sum_fields[] = {
    {GM_SLOT(output_sum, body, gm_kind_layer), .required = true, .doc = "The layers to time."},
    {0},
};

static gm_objective output_sum_objective(const void *self, gm_graph *g, const gm_data_spec *spec,
                                         const gm_val *columns) {
    int input = gm_find_column(spec, "input");
    if (input < 0 || spec->columns[input].type.dtype != GM_F32) {
        gm_graph_fail(g, GM_E_SHAPE, "it needs data with a real input");
        return (gm_objective){0};
    }
    gm_val y = gm_apply(g, "body", ((const output_sum *)self)->body, columns[input]);
    gm_type type = gm_type_of(g, y);
    return (gm_objective){.loss = gm_sum_all(g, y), .count = gm_fill(g, GM_SCALAR(GM_F32), (float)gm_rows(&type))};
}

static gm_status output_sum_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    (void)predictor, (void)questions;
    return gm_fail(err, GM_E_CONFIG, "output_sum is a load for timing, and predicts nothing");
}

const gm_component gm_output_sum = {
    .name = "output_sum",
    .doc = "A load for timing: the loss is the sum of the body's outputs, divided by the number of their vectors.",
    .kind = &gm_kind_model,
    .size = sizeof(output_sum),
    .fields = output_sum_fields,
    .methods = &(const gm_model_methods){.objective = output_sum_objective, .predict = output_sum_predict}};
