#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/models.h"
#include "models/predict.h"
#include "models/ranking/auc.h"

typedef struct {
    gm_object *body, *loss, *head_init, *head_bias_init;
} classifier;

static const gm_field classifier_fields[] = {
    {GM_SLOT(classifier, body, gm_kind_layer), .optional = true,
     .doc = "Turns the input into features; none: a linear model."},
    {GM_SLOT(classifier, loss, gm_kind_loss), .def.s = "cross_entropy", .doc = "Scores the logits."},
    GM_HEAD_INIT_FIELDS(classifier),
    {0},
};

static gm_val trace_logits(const classifier *c, gm_graph *g, const gm_data_spec *spec, gm_val x) {
    gm_axis classes = {"classes", spec->columns[gm_find_column(spec, "target")].classes};
    gm_linear_options head = {true, c->head_init, c->head_bias_init};
    return gm_linear_with(g, "head", gm_flatten(g, gm_apply(g, "body", c->body, x), 1), classes, head);
}

static gm_objective classifier_objective(const void *self, gm_graph *g, const gm_data_spec *spec,
                                         const gm_val *columns) {
    gm_column_roles roles;
    if (!gm_find_roles(g, spec, GM_F32, 0, "real inputs with one class each", &roles)) return (gm_objective){0};
    const classifier *c = self;
    gm_val logits = trace_logits(c, g, spec, columns[roles.input]);
    gm_objective objective = gm_apply_loss(g, "loss", c->loss, logits, columns[roles.target]);
    objective.has_perplexity = false;
    if (spec->columns[roles.target].classes == 2) gm_report_auc(g, logits);
    return objective;
}

static void trace_prediction(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_predictor *predictor = context;
    gm_output(g, "logits",
              trace_logits(predictor->self, g, predictor->spec, gm_given_column(predictor, inputs, "input")));
}

static gm_status classifier_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    return gm_predict_rows(predictor, trace_prediction, gm_read_class, questions, err);
}

const gm_component gm_classifier = {
    .name = "classifier",
    .doc = "A body, then a dense layer with one output for each class.",
    .kind = &gm_kind_model,
    .size = sizeof(classifier),
    .fields = classifier_fields,
    .methods = &(const gm_model_methods){.objective = classifier_objective, .predict = classifier_predict}};
