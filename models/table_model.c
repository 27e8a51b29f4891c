#include <string.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/elementwise/op.h"
#include "core/train/tally.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/losses/regression.h"
#include "models/predict.h"
#include "models/ranking/auc.h"
#include "models/ranking/embedding.h"

/* Without these, the penalty on a table of a few dozen rows would shrink every weight to zero. */
enum { EXTRA_EXAMPLES = 1000 };
/* For a number, the penalty is multiplied by NOISE_GAIN * (the mean squared error + LEAST_NOISE). */
#define NOISE_GAIN 16.0
#define LEAST_NOISE 0.04

typedef struct {
    gm_object *embeddings, *body, *loss;
    double l2_weight;
} table_model;

static const gm_field table_model_fields[] = {
    {GM_SLOT(table_model, embeddings, gm_kind_embedding), .def.s = "embedding_tables",
     .doc = "Turns each categorical feature into a vector."},
    {GM_SLOT(table_model, body, gm_kind_layer), .optional = true,
     .doc = "Turns those vectors and the numbers, side by side, into features; none: a linear model."},
    {GM_SLOT(table_model, loss, gm_kind_loss), .def.s = "cross_entropy",
     .doc = "Scores the logits of classes. A number is scored by its squared error."},
    {GM_REAL(table_model, l2_weight), .range = "[0, inf)",
     .doc = "Training adds the squared weights, times this, over the examples plus 1,000; more for a noisy number."},
    {0},
};

static const gm_column *target_of(const gm_data_spec *spec) { return &spec->columns[gm_find_column(spec, "target")]; }

static bool is_regression(const gm_data_spec *spec) { return target_of(spec)->type.dtype == GM_F32; }

static bool check_data(gm_graph *g, const gm_data_spec *spec) {
    int numbers = gm_find_column(spec, "input");
    if (numbers < 0 ? gm_find_column(spec, "ids") < 0 : spec->columns[numbers].type.dtype != GM_F32)
        gm_graph_fail(g, GM_E_SHAPE, "it needs data with numbers or categorical features, such as tabular gives");
    else if (gm_find_column(spec, "target") < 0 || target_of(spec)->type.rank != 0)
        gm_graph_fail(g, GM_E_SHAPE, "it needs data with one class or one number for each example");
    return gm_graph_status(g) == GM_OK;
}

/* The logits f32[batch, classes], or the number f32[batch]. */
static gm_val trace_output(const table_model *m, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    int numbers = gm_find_column(spec, "input"), ids = gm_find_column(spec, "ids");
    gm_val x = numbers < 0 ? GM_ABSENT : gm_flatten(g, columns[numbers], 1);
    if (ids >= 0) x = gm_embed_features(g, "embeddings", m->embeddings, &spec->columns[ids], columns[ids], x);
    gm_axis classes = {"classes", is_regression(spec) ? 1 : target_of(spec)->classes};
    gm_val output = gm_linear(g, "head", gm_apply(g, "body", m->body, x), classes, true);
    /* A strong penalty shrinks a deep body to nothing. This leaves ridge regression then, and not a constant. */
    if (m->body) output = gm_add(g, output, gm_linear(g, "shortcut", x, classes, false));
    if (!is_regression(spec)) return output;
    gm_type type = gm_type_of(g, output);
    return gm_reshape(g, output, gm_without_last_axis(&type));
}

static gm_val last_parameter(const gm_graph *g) {
    gm_val last = GM_ABSENT;
    for (gm_val p = gm_next_parameter(g, last); p.id; p = gm_next_parameter(g, p)) last = p;
    return last;
}

/* A prior counts once, however many examples there are. So the one setting holds a small table's model back firmly,
 * and hardly touches that of a large one. The weights are the matrices declared after the parameter `earlier`. */
static void add_penalty(gm_graph *g, gm_val earlier, gm_val weight, gm_val count) {
    gm_val sum = GM_ABSENT;
    for (gm_val p = gm_next_parameter(g, earlier); p.id; p = gm_next_parameter(g, p)) {
        if (gm_type_of(g, p).rank < 2) continue;
        gm_val squares = gm_sum_all(g, gm_multiply(g, p, p));
        sum = sum.id ? gm_add(g, sum, squares) : squares;
    }
    if (sum.id) gm_add_loss(g, "penalty", gm_multiply(g, sum, weight), count);
}

/* Summed over the batch. Cross-entropy is a likelihood as it stands, but a squared error is one only over the noise's
 * variance, for which the training error stands in. So a noisy label is held back more than a clean one. */
static gm_val strength_of(gm_graph *g, const gm_data_spec *spec, gm_objective objective) {
    if (!is_regression(spec)) return objective.count;
    gm_val noise = gm_add(g, gm_stop_gradient(g, objective.loss), gm_affine(g, objective.count, LEAST_NOISE, 0));
    return gm_affine(g, noise, NOISE_GAIN, 0);
}

static gm_objective class_objective(const table_model *m, gm_graph *g, const gm_column *column, gm_val logits,
                                    gm_val target) {
    gm_objective objective = gm_apply_loss(g, "loss", m->loss, logits, target);
    objective.has_perplexity = false;
    if (column->classes == 2) gm_report_auc(g, logits);
    return objective;
}

static gm_objective table_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    const table_model *m = self;
    if (!check_data(g, spec)) return (gm_objective){0};
    gm_val earlier = last_parameter(g);
    gm_val output = trace_output(m, g, spec, columns), target = columns[gm_find_column(spec, "target")];
    gm_objective objective = is_regression(spec) ? gm_regression_objective(g, target_of(spec), output, target)
                                                 : class_objective(m, g, target_of(spec), output, target);
    int64_t examples = target_of(spec)->examples ? target_of(spec)->examples : spec->examples;
    double weight = m->l2_weight / (double)(examples + EXTRA_EXAMPLES);
    if (weight > 0 && gm_pass_of(g)->clock.id)
        add_penalty(g, earlier, gm_affine(g, strength_of(g, spec, objective), weight, 0), objective.count);
    return objective;
}

static void trace_prediction(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_predictor *predictor = context;
    gm_val output = trace_output(predictor->self, g, predictor->spec, inputs);
    if (is_regression(predictor->spec)) output = gm_in_own_units(g, target_of(predictor->spec), output);
    gm_output(g, "output", output);
}

static gm_status table_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    gm_row_reader *read = is_regression(predictor->spec) ? gm_read_values : gm_read_class;
    return gm_predict_rows(predictor, trace_prediction, read, questions, err);
}

const gm_component gm_table_model = {
    .name = "table_model",
    .doc = "Predicts a class or a number, whichever the data has, from numbers and categorical features.",
    .kind = &gm_kind_model,
    .size = sizeof(table_model),
    .fields = table_model_fields,
    .methods = &(const gm_model_methods){.objective = table_objective, .predict = table_predict}};
