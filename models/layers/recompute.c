#include "core/graph/recompute.h"
#include "models/layers/layer.h"

typedef struct {
    gm_object *layer;
} wrapper;

static const gm_field wrapper_fields[] = {
    {GM_SLOT(wrapper, layer, gm_kind_layer), .required = true,
     .doc = "Its parameters have the paths that they would have without this wrapper."},
    {0},
};

static gm_val wrapper_apply(const void *self, gm_graph *g, gm_val x) {
    int32_t outer = gm_begin_recomputed(g);
    x = gm_apply(g, NULL, ((const wrapper *)self)->layer, x);
    gm_end_recomputed(g, outer);
    return x;
}

const gm_component gm_recomputed_layer = {
    .name = "recompute",
    .doc = "Saves memory: the backward pass computes a layer's activations again. No result changes.",
    .kind = &gm_kind_layer,
    .size = sizeof(wrapper),
    .fields = wrapper_fields,
    .methods = &(const gm_layer_methods){wrapper_apply}};
