#include "core/ops/attention/op.h"
#include "models/layers/layer.h"

typedef struct {
    int64_t heads;
    bool bias;
    double dropout;
    gm_object *init, *bias_init, *output_init;
} attention;

static const gm_field attention_fields[] = {
    {GM_INT(attention, heads), .def.i = 4, .range = "[1, inf)",
     .doc = "The number of heads, which must divide the width."},
    {GM_BOOL(attention, bias), .def.b = true, .doc = "Whether the four projections have biases."},
    {GM_REAL(attention, dropout), .range = "[0, 1)", .doc = "The share of the attention weights that is dropped."},
    GM_INIT_FIELDS(attention),
    {GM_SLOT(attention, output_init, gm_kind_initializer), .optional = true,
     .doc = "How the output's weights start; none: as the others."},
    {0},
};

/* In decoding, x joins what earlier runs left in a cache, and the whole cache is attended to. */
static gm_val with_past(gm_graph *g, gm_val x) {
    const gm_pass *pass = gm_pass_of(g);
    if (!pass->position.id) return x;
    gm_type type = gm_type_of(g, x);
    type.axes[1] = (gm_axis){"cached", pass->capacity}; /* It must be whole, whatever a mesh does with the length. */
    gm_val cache = gm_declare_cache(g, type);
    gm_cache_write(g, cache, x, pass->position);
    return cache;
}

gm_val gm_self_attend(gm_graph *g, gm_val query, gm_val key, gm_val value, int64_t heads, double dropout) {
    const gm_pass *pass = gm_pass_of(g);
    gm_attention_options options = {heads, pass->causal, dropout, pass->position};
    key = with_past(g, key);
    return gm_attend(g, query, key, with_past(g, value), options);
}

static gm_val attention_apply(const void *self, gm_graph *g, gm_val x) {
    const attention *a = self;
    gm_axis width = gm_last_axis(g, x), joined = {"joined_kv", width.size};
    gm_linear_options options = {a->bias, a->init, a->bias_init};
    gm_val query = gm_linear_with(g, "query", x, joined, options);
    gm_val key = gm_linear_with(g, "key", x, joined, options);
    gm_val value = gm_linear_with(g, "value", x, joined, options);
    if (a->output_init) options.init = a->output_init;
    return gm_linear_with(g, "output", gm_self_attend(g, query, key, value, a->heads, a->dropout), width, options);
}

const gm_component gm_attention = {.name = "attention",
                                   .doc = "Multi-head self-attention. In a language model it is causal.",
                                   .kind = &gm_kind_layer,
                                   .size = sizeof(attention),
                                   .fields = attention_fields,
                                   .methods = &(const gm_layer_methods){attention_apply}};
