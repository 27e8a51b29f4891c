#include "models/layers/position_bias.h"

#include <inttypes.h>

#include "core/ops/distance_buckets/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/transpose/op.h"

const gm_kind gm_kind_position_bias = {.name = "position_bias",
                                       .doc = "Adds to attention's scores by the distance from query to key."};

typedef struct {
    gm_val (*trace)(const void *self, gm_graph *g, int64_t heads);
} position_bias_methods;

gm_val gm_position_bias(gm_graph *g, const char *name, const gm_object *bias, int64_t heads) {
    if (!bias) return GM_ABSENT;
    gm_enter_object(g, name, bias);
    gm_val scores = ((const position_bias_methods *)bias->component->methods)->trace(bias->self, g, heads);
    gm_leave(g);
    return scores;
}

typedef struct {
    int64_t buckets, max_distance;
    gm_object *init;
} relative_buckets;

static const gm_field relative_buckets_fields[] = {
    {GM_INT(relative_buckets, buckets), .def.i = 32, .range = "[4, 65536]",
     .doc = "Unless attention is causal, half are for earlier keys and half for later ones."},
    {GM_INT(relative_buckets, max_distance), .def.i = 128, .range = "[1, 1048576]",
     .doc = "Buckets widen up to this distance, and the last takes all beyond it."},
    {GM_SLOT(relative_buckets, init, gm_kind_initializer), .def.s = "scaled_uniform",
     .doc = "How the table starts. Its fans are the buckets and the heads."},
    {0},
};

static void relative_buckets_check(const void *self, gm_checker *checker) {
    const relative_buckets *r = self;
    if (r->max_distance <= r->buckets / 2)
        gm_complain(checker, "max_distance", "is %" PRId64 ", but must exceed half of the %" PRId64 " buckets",
                    r->max_distance, r->buckets);
}

static gm_val relative_buckets_trace(const void *self, gm_graph *g, int64_t heads) {
    const relative_buckets *r = self;
    gm_type type = GM_TYPE(GM_F32, {"relpos_buckets", r->buckets}, {"heads", heads});
    gm_val table = gm_declare(g, "table", type, gm_initial(r->init, (gm_fans){r->buckets, heads}));
    gm_distance_buckets_attrs attrs = {(int32_t)r->buckets, (int32_t)r->max_distance, gm_pass_of(g)->causal};
    return gm_transpose(g, gm_embed(g, table, gm_distance_buckets(g, attrs)), 0, 1);
}

const gm_component gm_relative_buckets = {
    .name = "relative_buckets",
    .doc = "T5's bias: a learned number for each head and bucket of distances. If shared, one table serves all layers.",
    .kind = &gm_kind_position_bias,
    .size = sizeof(relative_buckets),
    .fields = relative_buckets_fields,
    .check = relative_buckets_check,
    .methods = &(const position_bias_methods){relative_buckets_trace}};
