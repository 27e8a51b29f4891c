#include "core/ops/unpadded/op.h"
#include "models/decoding/generation.h"
#include "models/layers/token_ends.h"
#include "models/losses/loss.h"
#include "models/models.h"

typedef struct {
    gm_token_ends ends;
    gm_object *body, *loss, *decoding;
} language_model;

static const gm_field language_model_fields[] = {
    GM_TOKEN_ENDS_FIELDS("learned"),
    {GM_SLOT(language_model, body, gm_kind_layer), .required = true,
     .doc = "Maps the vectors of a sequence to new ones."},
    {GM_SLOT(language_model, loss, gm_kind_loss), .def.s = "cross_entropy", .doc = "Scores the logits."},
    {GM_SLOT(language_model, decoding, gm_kind_decoding), .def.s = "sample", .may_change = true,
     .doc = "How `infer` continues a prompt."},
    {0},
};

static gm_val trace_logits(const language_model *m, gm_graph *g, const gm_data_spec *spec, gm_val tokens) {
    gm_pass_of(g)->causal = true;
    gm_val table = gm_declare_tokens(&m->ends, g, "tokens", gm_token_column(spec));
    gm_val x = gm_embed_tokens(&m->ends, g, table, gm_token_column(spec), tokens);
    return gm_token_logits(&m->ends, g, table, gm_apply(g, "body", m->body, x));
}

static gm_objective language_model_objective(const void *self, gm_graph *g, const gm_data_spec *spec,
                                             const gm_val *columns) {
    gm_column_roles roles;
    if (!gm_find_roles(g, spec, GM_I32, 1, "sequences of tokens", &roles)) return (gm_objective){0};
    const language_model *m = self;
    gm_pass_of(g)->mask = gm_unpadded(g, columns[roles.target]);
    return gm_apply_loss(g, "loss", m->loss, trace_logits(m, g, spec, columns[roles.input]), columns[roles.target]);
}

static gm_val next_logits(const gm_predictor *predictor, gm_graph *g, gm_val tokens, gm_val source) {
    (void)source;
    return trace_logits(predictor->self, g, predictor->spec, tokens);
}

static gm_status language_model_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    const language_model *m = predictor->self;
    gm_token_model model = {next_logits, m->decoding,
                            .positions = gm_learned_positions(&m->ends, gm_token_column(predictor->spec))};
    return gm_predict_tokens(predictor, model, questions, err);
}

const gm_component gm_language_model = {
    .name = "language_model",
    .doc = "Predicts each next token from those before it. The data gives its vocabulary and context length.",
    .kind = &gm_kind_model,
    .size = sizeof(language_model),
    .fields = language_model_fields,
    .methods = &(const gm_model_methods){.objective = language_model_objective, .predict = language_model_predict}};
