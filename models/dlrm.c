#include <inttypes.h>

#include "core/ops/activation/op.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/move_columns/op.h"
#include "core/train/tally.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/models.h"
#include "models/predict.h"
#include "models/ranking/auc.h"
#include "models/ranking/embedding.h"
#include "models/ranking/interaction.h"

typedef struct {
    gm_object *embeddings, *interaction, *init;
    gm_ints bottom_mlp, top_mlp;
    bool concat_dense;
} dlrm;

static const gm_field dlrm_fields[] = {
    {GM_SLOT(dlrm, embeddings, gm_kind_embedding), .def.s = "embedding_tables",
     .doc = "Turns each categorical feature into a vector."},
    {GM_INTS(dlrm, bottom_mlp), .required = true, .range = "[1, inf)",
     .doc = "The widths of the layers, each with a ReLU, that turn the numbers into one more vector."},
    {GM_SLOT(dlrm, interaction, gm_kind_interaction), .def.s = "dot", .optional = true,
     .doc = "Lets those vectors meet; none: they go side by side into top_mlp."},
    {GM_BOOL(dlrm, concat_dense), .def.b = true,
     .doc = "Puts the output of bottom_mlp in front of that of the interaction."},
    {GM_INTS(dlrm, top_mlp), .required = true, .range = "[1, inf)",
     .doc = "The widths of the layers after that. The last is 1, for the logit, and the others have a ReLU."},
    {GM_SLOT(dlrm, init, gm_kind_initializer), .def.s = "glorot_uniform", .doc = "How the weights of both start."},
    {0},
};

static void check_dlrm(const void *self, gm_checker *checker) {
    gm_ints top = ((const dlrm *)self)->top_mlp;
    if (!top.count || top.items[top.count - 1] != 1)
        gm_complain(checker, "top_mlp", "it must end with 1, for the logit");
}

static gm_val dense_layer(const dlrm *d, gm_graph *g, const char *scope, size_t index, gm_val x, int64_t width) {
    return gm_linear_with(g, gm_format("%s/%zu", scope, index + 1).text, x, gm_next_features(g, x, width),
                          (gm_linear_options){.bias = true, .init = d->init});
}

static gm_val tower(const dlrm *d, gm_graph *g, const char *scope, gm_val x, const int64_t *widths, size_t count) {
    for (size_t i = 0; i < count; i++) x = gm_activate(g, dense_layer(d, g, scope, i, x, widths[i]), GM_RELU);
    return x;
}

static void add_vector(gm_vectors *vectors, int64_t width) {
    vectors->narrowest = vectors->count++ ? GM_MIN(vectors->narrowest, width) : width;
    vectors->widest = GM_MAX(vectors->widest, width);
}

/* f32[batch, 1] */
static gm_val trace_logit(const dlrm *d, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    int numbers = gm_find_column(spec, "input"), ids = gm_find_column(spec, "ids");
    gm_val dense = numbers < 0 ? GM_ABSENT
                               : tower(d, g, "bottom", gm_flatten(g, columns[numbers], 1), d->bottom_mlp.items,
                                       d->bottom_mlp.count);
    gm_vectors vectors = {
        .x = gm_embed_features(g, "embeddings", d->embeddings, &spec->columns[ids], columns[ids], dense)};
    if (gm_graph_status(g) != GM_OK) return GM_ABSENT;
    for (int64_t i = 0; i < spec->columns[ids].feature_count; i++)
        add_vector(&vectors, gm_embedding_width(d->embeddings, i));
    if (dense.id) add_vector(&vectors, gm_last_axis(g, dense).size);

    gm_val x = gm_interact(g, "interaction", d->interaction, vectors);
    if (dense.id && d->concat_dense) x = gm_join_columns(g, dense, x, "features");
    size_t hidden = d->top_mlp.count - 1;
    return dense_layer(d, g, "top", hidden, tower(d, g, "top", x, d->top_mlp.items, hidden), 1);
}

/* The softmax of 0 and the logit is its sigmoid, so their cross-entropy is the binary one. */
static gm_val as_two_classes(gm_graph *g, gm_val logit) {
    static const gm_column_block second = {0, 1, 1};
    return gm_move_columns(g, logit, GM_ABSENT, (gm_move_columns_attrs){{"classes", 2}, &second, .count = 1});
}

static bool check_data(gm_graph *g, const gm_data_spec *spec) {
    int target = gm_find_column(spec, "target");
    if (gm_find_column(spec, "ids") < 0) {
        gm_graph_fail(g, GM_E_SHAPE, "it needs data with categorical features; for numbers alone, take a classifier");
    } else if (target < 0 || !gm_type_equal(&spec->columns[target].type, &GM_SCALAR(GM_I32))) {
        gm_graph_fail(g, GM_E_SHAPE, "it needs data with one class for each example");
    } else if (spec->columns[target].classes != 2) {
        gm_graph_fail(g, GM_E_SHAPE, "it needs a target with 2 classes, but the data has %" PRId64,
                      spec->columns[target].classes);
    }
    return gm_graph_status(g) == GM_OK;
}

static gm_objective dlrm_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    if (!check_data(g, spec)) return (gm_objective){0};
    gm_val target = columns[gm_find_column(spec, "target")], logit = trace_logit(self, g, spec, columns);
    gm_val logits = as_two_classes(g, logit), mask = gm_target_mask(g, target);
    gm_cross_entropy_sums sums = gm_cross_entropy(g, logits, target);
    if (gm_pass_of(g)->counts_only) sums.count = gm_sum_all(g, mask);
    gm_val probability = gm_reshape(g, gm_activate(g, logit, GM_SIGMOID), gm_type_of(g, mask));
    gm_report(g, "prediction_mean", gm_sum_all(g, gm_multiply(g, probability, mask)), sums.count);
    gm_report(g, "label_mean", gm_sum_all(g, gm_multiply(g, gm_to_real(g, target), mask)), sums.count);
    gm_report_auc(g, logits);
    return (gm_objective){.loss = sums.loss, .count = sums.count, .correct = sums.correct};
}

static void trace_prediction(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_predictor *predictor = context;
    gm_output(g, "logits", as_two_classes(g, trace_logit(predictor->self, g, predictor->spec, inputs)));
}

static gm_status read_probability(gm_predictor *predictor, const gm_array *outputs, gm_prediction *prediction,
                                  gm_error *err) {
    GM_TRY(gm_read_class(predictor, outputs, prediction, err));
    prediction->kind = GM_ANSWER_PROBABILITY;
    return GM_OK;
}

static gm_status dlrm_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    return gm_predict_rows(predictor, trace_prediction, read_probability, questions, err);
}

const gm_component gm_dlrm = {
    .name = "dlrm",
    .doc = "Ranks by numbers and categorical features: embeddings, an interaction, and the probability of class 1.",
    .kind = &gm_kind_model,
    .size = sizeof(dlrm),
    .fields = dlrm_fields,
    .check = check_dlrm,
    .methods = &(const gm_model_methods){.objective = dlrm_objective, .predict = dlrm_predict}};
