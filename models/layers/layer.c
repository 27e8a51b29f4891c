#include "models/layers/layer.h"

#include <math.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/ops/dense/op.h"
#include "core/train/model.h"

const gm_kind gm_kind_layer = {.name = "layer", .doc = "A part of a model. Its input tells it its shapes."};

void gm_enter_object(gm_graph *g, const char *name, const gm_object *object) {
    if (object->instance->shared) {
        gm_enter_shared(g, name, object->instance);
    } else {
        gm_enter(g, name);
    }
}

gm_val gm_apply(gm_graph *g, const char *name, const gm_object *layer, gm_val x) {
    if (!layer || gm_graph_status(g) != GM_OK) return x;
    gm_enter_object(g, name, layer);
    gm_val y = ((const gm_layer_methods *)layer->component->methods)->apply(layer->self, g, x);
    gm_leave(g);
    gm_blame_in_graph(g, layer);
    return y;
}

gm_axis gm_last_axis(const gm_graph *g, gm_val x) {
    gm_type type = gm_type_of(g, x);
    return type.rank ? type.axes[type.rank - 1] : (gm_axis){"features", 1};
}

gm_axis gm_next_features(const gm_graph *g, gm_val x, int64_t size) {
    return (gm_axis){strcmp(gm_last_axis(g, x).name, "mlp") == 0 ? "embed" : "mlp", size};
}

gm_val gm_linear_with(gm_graph *g, const char *name, gm_val x, gm_axis features, gm_linear_options options) {
    gm_axis from = gm_last_axis(g, x);
    if (strcmp(from.name, features.name) == 0) /* A parameter cannot have one axis name twice. */
        from.name = strcmp(from.name, "features") == 0 ? "feature" : "features";
    gm_fans fans = {from.size, features.size};
    gm_init init =
        options.init ? gm_initial(options.init, fans) : (gm_init){GM_INIT_UNIFORM, 1 / sqrt((double)fans.in)};
    gm_init bias_init = options.bias_init ? gm_initial(options.bias_init, fans) : GM_ZEROS;
    gm_enter(g, name);
    gm_val weight = gm_declare(g, "weight", GM_TYPE(GM_F32, from, features), init);
    gm_val offset = options.bias ? gm_declare(g, "bias", GM_TYPE(GM_F32, features), bias_init) : GM_ABSENT;
    x = gm_dense(g, x, weight, offset);
    gm_leave(g);
    return x;
}

gm_val gm_linear(gm_graph *g, const char *name, gm_val x, gm_axis features, bool bias) {
    return gm_linear_with(g, name, x, features, (gm_linear_options){.bias = bias});
}

gm_val gm_flatten(gm_graph *g, gm_val x, int kept) {
    gm_type type = gm_type_of(g, x);
    if (type.rank == kept + 1 || type.rank < kept) return x;
    gm_type flat = {.dtype = type.dtype, .rank = kept + 1};
    int64_t joined = gm_elements(&type);
    for (int i = 0; i < kept; i++) {
        flat.axes[i] = type.axes[i];
        joined /= type.axes[i].size;
    }
    flat.axes[kept] = (gm_axis){"features", joined};
    return gm_reshape(g, x, flat);
}
