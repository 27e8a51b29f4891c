#include "models/ranking/interaction.h"

#include <inttypes.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/matmul/op.h"
#include "core/ops/move_columns/op.h"
#include "core/ops/transpose/op.h"
#include "core/train/model.h"
#include "models/layers/layer.h"

const gm_kind gm_kind_interaction = {.name = "interaction", .doc = "Lets the features of a ranking model meet."};

typedef struct {
    gm_val (*apply)(const void *self, gm_graph *g, gm_vectors vectors);
} interaction_methods;

gm_val gm_interact(gm_graph *g, const char *name, const gm_object *interaction, gm_vectors vectors) {
    if (!interaction || gm_graph_status(g) != GM_OK) return vectors.x;
    gm_enter_object(g, name, interaction);
    gm_val y = ((const interaction_methods *)interaction->component->methods)->apply(interaction->self, g, vectors);
    gm_leave(g);
    gm_blame_in_graph(g, interaction);
    return y;
}

static gm_val dot_apply(const void *self, gm_graph *g, gm_vectors v) {
    (void)self;
    if (v.narrowest != v.widest)
        return gm_graph_fail(g, GM_E_SHAPE,
                             "every table and the last layer of bottom_mlp must have one width, but they have from "
                             "%" PRId64 " to %" PRId64,
                             v.narrowest, v.widest);
    if (v.count < 2) return gm_graph_fail(g, GM_E_SHAPE, "it needs at least two vectors, but there is one");
    gm_column_block *below_diagonal = gm_graph_alloc(g, (size_t)v.count, sizeof *below_diagonal);
    if (!below_diagonal) return GM_ABSENT;
    for (int64_t i = 1; i < v.count; i++)
        below_diagonal[i - 1] = (gm_column_block){(int32_t)(i * v.count), (int32_t)(i * (i - 1) / 2), (int32_t)i};
    gm_val x =
        gm_reshape(g, v.x, GM_TYPE(GM_F32, gm_type_of(g, v.x).axes[0], {"table", v.count}, {"feature", v.widest}));
    gm_val products = gm_flatten(g, gm_matmul(g, x, gm_transpose(g, x, 1, 2)), 1);
    gm_axis pairs = {"features", v.count * (v.count - 1) / 2};
    return gm_move_columns(g, products, GM_ABSENT,
                           (gm_move_columns_attrs){pairs, below_diagonal, .count = v.count - 1});
}

const gm_component gm_dot_interaction = {.name = "dot",
                                         .doc = "The inner product of each pair of vectors, as in DLRM.",
                                         .kind = &gm_kind_interaction,
                                         .methods = &(const interaction_methods){dot_apply}};

typedef struct {
    int64_t layers, rank;
    bool bias;
    gm_object *init;
} cross;

#define BIAS_FIELD GM_BOOL(cross, bias), .def.b = true, .doc = "Whether there is a bias."
#define INIT_FIELD                                                                                                     \
    GM_SLOT(cross, init, gm_kind_initializer), .def.s = "truncated_normal", .doc = "How the weights start."

static const gm_field cross_fields[] = {{BIAS_FIELD}, {INIT_FIELD}, {0}};

static gm_val cross_apply(const void *self, gm_graph *g, gm_vectors v) {
    const cross *c = self;
    gm_linear_options options = {.bias = c->bias, .init = c->init};
    return gm_multiply_add(g, v.x, gm_linear_with(g, NULL, v.x, gm_last_axis(g, v.x), options), v.x);
}

const gm_component gm_cross_interaction = {.name = "cross",
                                           .doc = "One cross layer of full rank: x * (x W + b) + x.",
                                           .kind = &gm_kind_interaction,
                                           .size = sizeof(cross),
                                           .fields = cross_fields,
                                           .methods = &(const interaction_methods){cross_apply}};

static const gm_field dcn_fields[] = {
    {GM_INT(cross, layers), .def.i = 3, .range = "[1, 1024]", .doc = "The number of cross layers."},
    {GM_INT(cross, rank), .def.i = 512, .range = "[1, inf)", .doc = "The width between a layer's two products."},
    {BIAS_FIELD},
    {INIT_FIELD},
    {0},
};

static gm_val dcn_apply(const void *self, gm_graph *g, gm_vectors v) {
    const cross *c = self;
    gm_val x = v.x;
    for (int64_t layer = 1; layer <= c->layers; layer++) {
        gm_enter(g, gm_format("%" PRId64, layer).text);
        gm_val low = gm_linear_with(g, "down", x, (gm_axis){"mlp", c->rank}, (gm_linear_options){.init = c->init});
        gm_val mixed =
            gm_linear_with(g, "up", low, gm_last_axis(g, v.x), (gm_linear_options){.bias = c->bias, .init = c->init});
        x = gm_multiply_add(g, v.x, mixed, x);
        gm_leave(g);
    }
    return x;
}

const gm_component gm_multi_layer_dcn = {.name = "multi_layer_dcn",
                                         .doc =
                                             "Cross layers of low rank, as in DCNv2: each makes x0 * (x U V + b) + x.",
                                         .kind = &gm_kind_interaction,
                                         .size = sizeof(cross),
                                         .fields = dcn_fields,
                                         .methods = &(const interaction_methods){dcn_apply}};
