#include <math.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/rotary/op.h"
#include "core/ops/unpadded/op.h"
#include "models/decoding/decoder.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/models.h"
#include "models/predict.h"

enum { LEARNED, SINUSOIDAL };
static const char *const position_names[] = {"learned", "sinusoidal", NULL};

typedef struct {
    int64_t width;
    gm_object *body, *loss, *decoder, *embedding_init, *head_init, *head_bias_init;
    int positions;
    bool tie_embeddings, scale_embeddings, head_bias;
    double dropout;
} language_model;

static const gm_field language_model_fields[] = {
    {GM_INT(language_model, width), .required = true, .range = "[1, inf)", .doc = "The size of a token's vector."},
    {GM_SLOT(language_model, body, gm_kind_layer), .required = true,
     .doc = "Maps the vectors of a sequence to new ones."},
    {GM_CHOICE(language_model, positions, position_names), .def.s = "learned",
     .doc = "What is added to a token's vector to give its place."},
    {GM_BOOL(language_model, scale_embeddings), .doc = "Multiply the tokens' vectors by the root of the width."},
    {GM_BOOL(language_model, head_bias), .doc = "Whether the output layer has biases."},
    {GM_BOOL(language_model, tie_embeddings), .doc = "Use the token embeddings as the output layer too."},
    {GM_REAL(language_model, dropout), .range = "[0, 1)", .doc = "The share of the embeddings that is dropped."},
    {GM_SLOT(language_model, loss, gm_kind_loss), .def.s = "cross_entropy", .doc = "Scores the logits."},
    {GM_SLOT(language_model, decoder, gm_kind_decoder), .def.s = "sample", .may_change = true,
     .doc = "How `infer` continues a prompt."},
    {GM_SLOT(language_model, embedding_init, gm_kind_initializer), .def.s = "random_normal",
     .doc = "How the vectors of tokens and positions start. Both fans are the width."},
    GM_HEAD_INIT_FIELDS(language_model),
    {0},
};

/* [length, width]: the sine and the cosine of each angle, side by side. */
static gm_val sinusoids(gm_graph *g, gm_axis length, gm_axis width) {
    gm_axis pairs = {"pairs", (width.size + 1) / 2};
    gm_angles_attrs attrs = {length.size, pairs.size, log(10000) * (double)(2 * pairs.size) / (double)width.size};
    gm_val angles = gm_emit(g, &gm_op_angles, GM_IN(gm_pass_of(g)->position), &attrs).out[0];
    gm_type column = GM_TYPE(GM_F32, length, pairs, {"phase", 1});
    gm_val cosines = gm_reshape(g, gm_slice(g, angles, (gm_slice_attrs){1, 0, pairs.size}), column);
    gm_val sines = gm_reshape(g, gm_slice(g, angles, (gm_slice_attrs){1, pairs.size, pairs.size}), column);
    gm_val both = gm_reshape(g, gm_concat(g, sines, cosines, 2), GM_TYPE(GM_F32, length, {"phase", 2 * pairs.size}));
    return gm_reshape(g, gm_slice(g, both, (gm_slice_attrs){1, 0, width.size}), GM_TYPE(GM_F32, length, width));
}

static gm_val add_positions(const language_model *m, gm_graph *g, const gm_data_spec *spec, gm_val tokens, gm_val x) {
    gm_axis width = {"embed", m->width}, places = {"abspos_buckets", gm_context_length(spec)};
    if (m->positions == SINUSOIDAL) return gm_broadcast(g, x, GM_PLUS, sinusoids(g, gm_last_axis(g, tokens), width));
    gm_init init = gm_initial(m->embedding_init, (gm_fans){m->width, m->width});
    gm_val table = gm_declare(g, "positions", GM_TYPE(GM_F32, places, width), init);
    return gm_add(g, x, gm_embed(g, table, gm_positions(g, tokens, gm_pass_of(g)->position)));
}

static gm_val apply_head(const language_model *m, gm_graph *g, gm_val x, gm_val table, gm_axis vocabulary) {
    if (!m->tie_embeddings)
        return gm_linear_with(g, "head", x, vocabulary,
                              (gm_linear_options){m->head_bias, m->head_init, m->head_bias_init});
    gm_init init = gm_initial(m->head_bias_init, (gm_fans){m->width, vocabulary.size});
    gm_val bias = m->head_bias ? gm_declare(g, "head/bias", GM_TYPE(GM_F32, vocabulary), init) : GM_ABSENT;
    return gm_dense_transposed(g, x, table, bias);
}

static gm_val trace_logits(const language_model *m, gm_graph *g, const gm_data_spec *spec, gm_val tokens) {
    gm_pass_of(g)->causal = true;
    gm_axis vocabulary = {"vocab", gm_token_column(spec)->classes};
    gm_init init = gm_initial(m->embedding_init, (gm_fans){m->width, m->width});
    gm_val table = gm_declare(g, "tokens", GM_TYPE(GM_F32, vocabulary, {"embed", m->width}), init);

    gm_val x = gm_affine(g, gm_embed(g, table, tokens), m->scale_embeddings ? sqrt((double)m->width) : 1, 0);
    x = gm_dropout(g, add_positions(m, g, spec, tokens, x), m->dropout);
    return apply_head(m, g, gm_apply(g, "body", m->body, x), table, vocabulary);
}

static gm_objective language_model_objective(const void *self, gm_graph *g, const gm_data_spec *spec,
                                             const gm_val *columns) {
    gm_column_roles roles;
    if (!gm_find_roles(g, spec, GM_I32, 1, "sequences of tokens", &roles)) return (gm_objective){0};
    const language_model *m = self;
    gm_pass_of(g)->mask = gm_unpadded(g, columns[roles.target]);
    return gm_apply_loss(g, "loss", m->loss, trace_logits(m, g, spec, columns[roles.input]), columns[roles.target]);
}

static void trace_continuation(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_predictor *predictor = context;
    gm_output(g, "logits", trace_logits(predictor->self, g, predictor->spec, gm_begin_decoding(predictor, g, inputs)));
}

static gm_status language_model_predict(gm_predictor *predictor, const gm_array *input, gm_prediction *prediction,
                                        gm_error *err) {
    const gm_object *decoder = ((const language_model *)predictor->self)->decoder;
    return gm_predict_tokens(predictor, trace_continuation, decoder, input, prediction, err);
}

const gm_component gm_language_model = {
    .name = "language_model",
    .doc = "Predicts each next token from those before it. The data gives its vocabulary and context length.",
    .kind = &gm_kind_model,
    .size = sizeof(language_model),
    .fields = language_model_fields,
    .methods = &(const gm_model_methods){.objective = language_model_objective, .predict = language_model_predict}};
