#include <inttypes.h>
#include <string.h>

#include "core/ops/shift_ids/op.h"
#include "core/ops/unpadded/op.h"
#include "models/decoding/generation.h"
#include "models/layers/token_ends.h"
#include "models/losses/loss.h"
#include "models/models.h"

typedef struct {
    gm_token_ends ends;
    gm_object *encoder, *decoder, *loss, *decoding;
    bool share_embeddings;
    int64_t start_id;
} encoder_decoder;

static const gm_field encoder_decoder_fields[] = {
    GM_TOKEN_ENDS_FIELDS("sinusoidal"),
    {GM_SLOT(encoder_decoder, encoder, gm_kind_layer), .required = true,
     .doc = "Maps the source's vectors to the memory."},
    {GM_SLOT(encoder_decoder, decoder, gm_kind_layer), .required = true,
     .doc = "Maps the target's vectors to new ones. Its blocks need a cross_attention, which reads the memory."},
    {GM_BOOL(encoder_decoder, share_embeddings),
     .doc = "Use the same embeddings for source and target, which must have the same vocabulary."},
    {GM_INT(encoder_decoder, start_id), .def.i = -1, .range = "[-1, 2147483647]",
     .doc = "The id that the decoder reads first; -1: the vocabulary's start, or if it has none, a vector of zeros."},
    {GM_SLOT(encoder_decoder, loss, gm_kind_loss), .def.s = "cross_entropy", .doc = "Scores the logits."},
    {GM_SLOT(encoder_decoder, decoding, gm_kind_decoding), .def.s = "beam_search", .may_change = true,
     .doc = "How `infer` and train.scorers pick the target's tokens."},
    {0},
};

static const gm_column *column_of(const gm_data_spec *spec, const char *name) {
    return &spec->columns[gm_find_column(spec, name)];
}

static int32_t start_id(const encoder_decoder *m, const gm_data_spec *spec) {
    const gm_vocabulary *vocabulary = column_of(spec, "target")->vocabulary;
    return (int32_t)(m->start_id < 0 && vocabulary ? vocabulary->start : m->start_id);
}

static bool same_tokens(const gm_column *a, const gm_column *b) {
    const gm_vocabulary *x = a->vocabulary, *y = b->vocabulary;
    if (!x || !y) return a->classes == b->classes;
    return x->count == y->count && memcmp(x->offsets, y->offsets, (size_t)(x->count + 1) * sizeof *x->offsets) == 0 &&
           memcmp(x->bytes, y->bytes, (size_t)x->offsets[x->count]) == 0;
}

/* Fails the graph, and gives false, if the data does not suit the model. */
static bool check_data(const encoder_decoder *m, gm_graph *g, const gm_data_spec *spec, gm_column_roles *roles) {
    if (!gm_find_roles(g, spec, GM_I32, 1, "pairs of sequences of tokens", roles)) return false;
    const gm_column *source = &spec->columns[roles->input], *target = &spec->columns[roles->target];
    if (m->share_embeddings && !same_tokens(source, target))
        gm_graph_fail(g, GM_E_SHAPE,
                      "share_embeddings needs one vocabulary, but the source's (%" PRId64
                      " tokens) differs from the target's (%" PRId64 ")",
                      source->classes, target->classes);
    if (m->start_id >= target->classes)
        gm_graph_fail(g, GM_E_SHAPE, "start_id is %" PRId64 ", but the target has only %" PRId64 " tokens", m->start_id,
                      target->classes);
    return gm_graph_status(g) == GM_OK;
}

/* `side` is "source" or "target". */
static gm_val declare_tokens(const encoder_decoder *m, gm_graph *g, const char *side, const gm_column *column) {
    return gm_declare_tokens(&m->ends, g, m->share_embeddings ? "tokens" : gm_format("%s/tokens", side).text, column);
}

static gm_val embed(const encoder_decoder *m, gm_graph *g, const char *side, const gm_column *column, gm_val tokens) {
    gm_val table = declare_tokens(m, g, side, column);
    gm_enter(g, side);
    gm_val x = gm_embed_tokens(&m->ends, g, table, column, tokens);
    gm_leave(g);
    return x;
}

static gm_memory trace_encoder(const encoder_decoder *m, gm_graph *g, const gm_data_spec *spec, gm_val source) {
    gm_pass *pass = gm_pass_of(g);
    pass->causal = false;
    pass->mask = gm_unpadded(g, source);
    gm_val x = embed(m, g, "source", column_of(spec, "input"), source);
    return (gm_memory){.vectors = gm_apply(g, "encoder", m->encoder, x), .mask = pass->mask};
}

/* The logits of the token after each of `tokens`. The caller sets the pass's mask to theirs. */
static gm_val trace_decoder(const encoder_decoder *m, gm_graph *g, const gm_data_spec *spec, gm_memory memory,
                            gm_val tokens) {
    gm_pass *pass = gm_pass_of(g);
    pass->causal = true;
    pass->memory = memory;
    const gm_column *column = column_of(spec, "target");
    gm_val x = gm_apply(g, "decoder", m->decoder, embed(m, g, "target", column, tokens));
    if (!pass->memory.attended)
        return gm_graph_fail(g, GM_E_CONFIG,
                             "its decoder never sees the source; give its blocks cross_attention = attention {}");
    pass->memory = (gm_memory){0};
    return gm_token_logits(&m->ends, g, declare_tokens(m, g, "target", column), x);
}

static gm_objective encoder_decoder_objective(const void *self, gm_graph *g, const gm_data_spec *spec,
                                              const gm_val *columns) {
    const encoder_decoder *m = self;
    gm_column_roles roles;
    if (!check_data(m, g, spec, &roles)) return (gm_objective){0};
    gm_memory memory = trace_encoder(m, g, spec, columns[roles.input]);
    gm_val target = columns[roles.target];
    gm_pass_of(g)->mask = gm_unpadded(g, target);
    gm_val logits = trace_decoder(m, g, spec, memory, gm_shift_ids(g, target, start_id(m, spec)));
    return gm_apply_loss(g, "loss", m->loss, logits, target);
}

static gm_val next_logits(const gm_predictor *predictor, gm_graph *g, gm_val tokens, gm_val source) {
    gm_pass *pass = gm_pass_of(g);
    gm_val position = pass->position;
    pass->position = GM_ABSENT; /* The encoder reads all of its tokens at once. */
    gm_memory memory = trace_encoder(predictor->self, g, predictor->spec, source);
    pass->position = position;
    pass->mask = GM_ABSENT;
    return trace_decoder(predictor->self, g, predictor->spec, memory, tokens);
}

static gm_status encoder_decoder_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    const encoder_decoder *m = predictor->self;
    const gm_data_spec *spec = predictor->spec;
    gm_token_model model = {.logits = next_logits,
                            .decoder = m->decoding,
                            .positions = gm_learned_positions(&m->ends, column_of(spec, "target")),
                            .has_source = true,
                            .start = start_id(m, spec),
                            .source_positions = gm_learned_positions(&m->ends, column_of(spec, "input"))};
    return gm_predict_tokens(predictor, model, questions, err);
}

const gm_component gm_encoder_decoder = {
    .name = "encoder_decoder",
    .doc = "Predicts each token of a target from those before it and from a source, as in translation.",
    .kind = &gm_kind_model,
    .size = sizeof(encoder_decoder),
    .fields = encoder_decoder_fields,
    .methods = &(const gm_model_methods){.objective = encoder_decoder_objective, .predict = encoder_decoder_predict}};
