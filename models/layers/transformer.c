/* A transformer is a stack of blocks, and a block has slots for its parts. */
#include <inttypes.h>

#include "core/graph/recompute.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/dropout/op.h"
#include "core/ops/elementwise/op.h"
#include "models/layers/layer.h"

typedef struct {
    gm_object *attention, *cross_attention, *feed_forward, *norm;
    double dropout, stochastic_depth;
    bool post_norm, drop_feed_forward, rescale_kept;
} block;

static const gm_field block_fields[] = {
    {GM_SLOT(block, attention, gm_kind_layer), .def.s = "attention", .doc = "Mixes the positions."},
    {GM_SLOT(block, cross_attention, gm_kind_layer), .optional = true,
     .doc = "In the decoder of an encoder_decoder, follows that and attends to the encoder's output."},
    {GM_SLOT(block, feed_forward, gm_kind_layer), .def.s = "feed_forward", .doc = "Works on each position alone."},
    {GM_SLOT(block, norm, gm_kind_layer), .def.s = "layer_norm", .optional = true,
     .doc = "Goes with each of those, with parameters of its own for each."},
    {GM_BOOL(block, post_norm), .doc = "Apply the norm to each sum, and not to the input of each branch."},
    {GM_REAL(block, dropout), .range = "[0, 1)", .doc = "The share of the outputs of each branch that is dropped."},
    {GM_BOOL(block, drop_feed_forward), .def.b = true,
     .doc = "If false, only the attentions' outputs have that dropout."},
    {GM_REAL(block, stochastic_depth), .range = "[0, 1)",
     .doc = "The chance that an example skips a branch in a transformer's last layer. It grows evenly from 0 in "
            "the first."},
    {GM_BOOL(block, rescale_kept), .def.b = true,
     .doc = "Whether stochastic depth scales up what it keeps, so that the mean stays."},
    {0},
};

/* Stochastic depth is dropout on one factor for each example. */
static gm_val drop_examples(const block *b, gm_graph *g, gm_val branch) {
    const gm_pass *pass = gm_pass_of(g);
    gm_dropout_attrs attrs;
    gm_enter(g, "stochastic_depth"); /* So that it leaves the draws of dropout as they are. */
    gm_val clock = gm_prepare_dropout(g, b->stochastic_depth * (1 - pass->share_above), &attrs);
    gm_leave(g);
    if (!clock.id) return branch;
    if (!b->rescale_kept) attrs.scale = 1;
    gm_type type = gm_type_of(g, branch);
    for (int i = 1; i < type.rank; i++) type.axes[i].size = 1;
    gm_val factors = gm_emit(g, &gm_op_dropout, GM_IN(gm_fill(g, type, 1), clock), &attrs).out[0];
    return gm_broadcast(g, branch, GM_TIMES, factors);
}

static gm_val add_branch(const block *b, gm_graph *g, const char *name, const gm_object *layer, double dropout,
                         gm_val x) {
    gm_label norm = gm_format("%s_norm", name);
    gm_val branch = gm_apply(g, name, layer, b->post_norm ? x : gm_apply(g, norm.text, b->norm, x));
    x = gm_add(g, x, drop_examples(b, g, gm_dropout(g, branch, dropout)));
    return b->post_norm ? gm_apply(g, norm.text, b->norm, x) : x;
}

static gm_val add_cross_attention(const block *b, gm_graph *g, gm_val x) {
    gm_pass *pass = gm_pass_of(g);
    if (!pass->memory.vectors.id)
        return gm_graph_fail(g, GM_E_CONFIG,
                             "it has a cross_attention, but is not in the decoder of an encoder_decoder");
    pass->crossing = true;
    x = add_branch(b, g, "cross_attention", b->cross_attention, b->dropout, x);
    pass->crossing = false;
    return x;
}

static gm_val block_apply(const void *self, gm_graph *g, gm_val x) {
    const block *b = self;
    x = add_branch(b, g, "attention", b->attention, b->dropout, x);
    if (b->cross_attention) x = add_cross_attention(b, g, x);
    return add_branch(b, g, "feed_forward", b->feed_forward, b->drop_feed_forward ? b->dropout : 0, x);
}

const gm_component gm_block = {.name = "block",
                               .doc = "Attention, then a feed-forward layer, each added to its input.",
                               .kind = &gm_kind_layer,
                               .size = sizeof(block),
                               .fields = block_fields,
                               .methods = &(const gm_layer_methods){block_apply}};

typedef struct {
    int64_t layers, other_every;
    gm_object *block, *norm, *other_block;
    gm_ints other_layers;
    double output_dropout;
    bool recompute;
} transformer;

static const gm_field transformer_fields[] = {
    {GM_INT(transformer, layers), .required = true, .range = "[1, 10000]", .doc = "The number of blocks."},
    {GM_SLOT(transformer, block, gm_kind_layer), .def.s = "block",
     .doc = "Each has its own parameters, unless it is shared."},
    {GM_SLOT(transformer, norm, gm_kind_layer), .def.s = "layer_norm", .optional = true,
     .doc = "Follows the last block."},
    {GM_REAL(transformer, output_dropout), .range = "[0, 1)", .doc = "The share that is dropped after that norm."},
    {GM_SLOT(transformer, other_block, gm_kind_layer), .optional = true,
     .doc = "Takes the place of `block` in the layers that the next two choose."},
    {GM_INT(transformer, other_every), .range = "[0, inf)",
     .doc = "Chooses the layers whose number is a multiple of this; 0: none."},
    {GM_INTS(transformer, other_layers), .range = "[1, inf)", .doc = "Chooses these layers. The first is 1."},
    {GM_BOOL(transformer, recompute), .may_change = true,
     .doc = "Saves memory: the backward pass computes each block's activations again. No result changes."},
    {0},
};

static void transformer_check(const void *self, gm_checker *checker) {
    const transformer *t = self;
    bool chosen = t->other_every || t->other_layers.count;
    if (t->other_block && !chosen)
        gm_complain(checker, "other_block", "no layer takes it: set other_every or other_layers");
    if (chosen && !t->other_block)
        gm_complain(checker, t->other_every ? "other_every" : "other_layers",
                    "there is no other_block for these layers");
    for (size_t i = 0; i < t->other_layers.count; i++)
        if (t->other_layers.items[i] > t->layers)
            gm_complain(checker, "other_layers", "there is no layer %" PRId64 ": they count from 1 to %" PRId64,
                        t->other_layers.items[i], t->layers);
}

static const gm_object *block_at(const transformer *t, int64_t layer) {
    bool other = t->other_every && layer % t->other_every == 0;
    for (size_t i = 0; i < t->other_layers.count; i++) other |= t->other_layers.items[i] == layer;
    return other ? t->other_block : t->block;
}

static gm_val transformer_apply(const void *self, gm_graph *g, gm_val x) {
    const transformer *t = self;
    gm_pass *pass = gm_pass_of(g);
    double outer = pass->share_above;
    for (int64_t i = 1; i <= t->layers && gm_graph_status(g) == GM_OK; i++) {
        pass->share_above = (double)(t->layers - i) / (double)GM_MAX(t->layers - 1, 1);
        int32_t around = t->recompute ? gm_begin_recomputed(g) : 0;
        x = gm_apply(g, gm_format("%" PRId64, i).text, block_at(t, i), x);
        if (t->recompute) gm_end_recomputed(g, around);
    }
    pass->share_above = outer;
    return gm_dropout(g, gm_apply(g, "norm", t->norm, x), t->output_dropout);
}

const gm_component gm_transformer = {.name = "transformer",
                                     .doc = "A stack of blocks.",
                                     .kind = &gm_kind_layer,
                                     .size = sizeof(transformer),
                                     .fields = transformer_fields,
                                     .check = transformer_check,
                                     .methods = &(const gm_layer_methods){transformer_apply}};
