#include "core/ops/pool/op.h"
#include "models/layers/images.h"

typedef struct {
    int64_t size, stride, padding;
} pool;

static const gm_field pool_fields[] = {
    {GM_INT(pool, size), .def.i = 2, .range = "[1, 10000]", .doc = "The height and width of a window."},
    {GM_INT(pool, stride), .range = "[0, 10000]", .doc = "The step from one window to the next; 0: the size."},
    {GM_INT(pool, padding), .range = "[0, 5000]", .doc = "The border added on every side, at most half the size."},
    {0},
};

static gm_windows windows_of(const pool *p) { return (gm_windows){p->size, p->stride, p->padding}; }

static gm_val max_pool_apply(const void *self, gm_graph *g, gm_val x) {
    return gm_pool_largest(g, gm_as_images(g, x), windows_of(self));
}

const gm_component gm_max_pool = {.name = "max_pool",
                                  .doc = "The largest value in each window of an image.",
                                  .kind = &gm_kind_layer,
                                  .size = sizeof(pool),
                                  .fields = pool_fields,
                                  .methods = &(const gm_layer_methods){max_pool_apply}};

static gm_val average_pool_apply(const void *self, gm_graph *g, gm_val x) {
    return gm_pool_mean(g, gm_as_images(g, x), windows_of(self));
}

const gm_component gm_average_pool = {.name = "average_pool",
                                      .doc = "The mean of each window of an image. The border counts, as zeros.",
                                      .kind = &gm_kind_layer,
                                      .size = sizeof(pool),
                                      .fields = pool_fields,
                                      .methods = &(const gm_layer_methods){average_pool_apply}};

static const gm_field adaptive_fields[] = {
    {GM_INT(pool, size), .def.i = 1, .range = "[1, 10000]", .doc = "The height and width of the output."},
    {0},
};

static gm_val adaptive_apply(const void *self, gm_graph *g, gm_val x) {
    const pool *p = self;
    return gm_pool_to_size(g, gm_as_images(g, x), p->size, p->size);
}

const gm_component gm_adaptive_average_pool = {.name = "adaptive_average_pool",
                                               .doc = "Averages an image of any size to a given one.",
                                               .kind = &gm_kind_layer,
                                               .size = sizeof(pool),
                                               .fields = adaptive_fields,
                                               .methods = &(const gm_layer_methods){adaptive_apply}};
