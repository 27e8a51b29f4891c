#include "models/layers/layer.h"

typedef struct {
    gm_objects layers;
} sequential;

static const gm_field sequential_fields[] = {
    {GM_SLOTS(sequential, layers, gm_kind_layer), .required = true, .doc = "Each takes the output of the one before."},
    {0},
};

static gm_val sequential_apply(const void *self, gm_graph *g, gm_val x) {
    const sequential *s = self;
    for (size_t i = 0; i < s->layers.count; i++) x = gm_apply(g, gm_format("%zu", i + 1).text, s->layers.items[i], x);
    return x;
}

const gm_component gm_sequential = {.name = "sequential",
                                    .doc = "Applies layers in order.",
                                    .kind = &gm_kind_layer,
                                    .size = sizeof(sequential),
                                    .fields = sequential_fields,
                                    .methods = &(const gm_layer_methods){sequential_apply}};
