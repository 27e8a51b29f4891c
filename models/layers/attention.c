#include "core/ops/attention/op.h"
#include "models/layers/caches.h"
#include "models/layers/position_bias.h"

typedef struct {
    int64_t heads, head_width;
    bool bias, scale_scores;
    double dropout;
    gm_object *position_bias, *init, *bias_init, *query_init, *output_init;
} attention;

static const gm_field attention_fields[] = {
    {GM_INT(attention, heads), .def.i = 4, .range = "[1, 2147483647]",
     .doc = "The number of heads, which must divide the width unless head_width is set."},
    {GM_INT(attention, head_width), .range = "[0, 1048576]",
     .doc = "The width of each head; 0: the input's, over the heads."},
    {GM_BOOL(attention, scale_scores), .def.b = true, .doc = "Divide the scores by the root of a head's width."},
    {GM_SLOT(attention, position_bias, gm_kind_position_bias), .optional = true,
     .doc = "Is added to the scores of self-attention."},
    {GM_BOOL(attention, bias), .def.b = true, .doc = "Whether the four projections have biases."},
    {GM_REAL(attention, dropout), .range = "[0, 1)", .doc = "The share of the attention weights that is dropped."},
    GM_INIT_FIELDS(attention),
    {GM_SLOT(attention, query_init, gm_kind_initializer), .optional = true,
     .doc = "How the query's weights start; none: as the others."},
    {GM_SLOT(attention, output_init, gm_kind_initializer), .optional = true,
     .doc = "How the output's weights start; none: as the others."},
    {0},
};

static gm_val attend_within(gm_graph *g, gm_val query, gm_val key, gm_val value, gm_attention_options options) {
    const gm_pass *pass = gm_pass_of(g);
    options.causal = pass->causal;
    options.position = pass->position;
    if (!pass->causal) options.key_mask = pass->mask; /* Padding comes last, so being causal hides it anyway. */
    key = gm_with_past(g, key);
    return gm_attend(g, query, key, gm_with_past(g, value), options);
}

gm_val gm_self_attend(gm_graph *g, gm_val query, gm_val key, gm_val value, int64_t heads, double dropout) {
    return attend_within(g, query, key, value, (gm_attention_options){.heads = heads, .dropout = dropout});
}

/* `init` may be NULL, for the layer's usual one. */
static gm_val project(const attention *a, gm_graph *g, const char *name, gm_val x, gm_axis to, const gm_object *init) {
    return gm_linear_with(g, name, x, to, (gm_linear_options){a->bias, init ? init : a->init, a->bias_init});
}

static gm_attention_options options_of(const attention *a) {
    return (gm_attention_options){.heads = a->heads, .dropout = a->dropout, .scale = a->scale_scores ? 0 : 1};
}

static gm_val attend_to_itself(const attention *a, gm_graph *g, gm_val x, gm_val query) {
    gm_val key = project(a, g, "key", x, gm_last_axis(g, query), NULL);
    gm_val value = project(a, g, "value", x, gm_last_axis(g, query), NULL);
    gm_attention_options options = options_of(a);
    options.bias = gm_position_bias(g, "position_bias", a->position_bias, a->heads);
    return attend_within(g, query, key, value, options);
}

static gm_val attend_to_memory(const attention *a, gm_graph *g, gm_val query) {
    gm_memory *memory = &gm_pass_of(g)->memory;
    if (a->position_bias) return gm_graph_fail(g, GM_E_CONFIG, "a cross_attention cannot have a position_bias");
    memory->attended = true;
    gm_val key = gm_computed_once(g, project(a, g, "key", memory->vectors, gm_last_axis(g, query), NULL));
    gm_val value = gm_computed_once(g, project(a, g, "value", memory->vectors, gm_last_axis(g, query), NULL));
    gm_attention_options options = options_of(a);
    options.key_mask = memory->mask;
    int64_t beams = gm_pass_of(g)->beams;
    if (beams <= 1) return gm_attend(g, query, key, value, options);
    /* An example's beams are so many queries of its one memory. */
    gm_type rows = gm_type_of(g, query), examples = rows;
    examples.axes[0].size /= beams;
    examples.axes[1].size *= beams;
    return gm_reshape(g, gm_attend(g, gm_reshape(g, query, examples), key, value, options), rows);
}

static gm_val attention_apply(const void *self, gm_graph *g, gm_val x) {
    const attention *a = self;
    gm_axis width = gm_last_axis(g, x), joined = {"joined_kv", a->head_width ? a->heads * a->head_width : width.size};
    gm_val query = project(a, g, "query", x, joined, a->query_init);
    gm_val mixed = gm_pass_of(g)->crossing ? attend_to_memory(a, g, query) : attend_to_itself(a, g, x, query);
    return project(a, g, "output", mixed, width, a->output_init);
}

const gm_component gm_attention = {.name = "attention",
                                   .doc = "Multi-head attention, causal where a model predicts the next token. As a "
                                          "block's cross_attention, it attends to the encoder's output.",
                                   .kind = &gm_kind_layer,
                                   .size = sizeof(attention),
                                   .fields = attention_fields,
                                   .methods = &(const gm_layer_methods){attention_apply}};
