#include <string.h>

#include "core/ops/dense/op.h"
#include "models/layers/layer.h"

typedef struct {
    gm_ints hidden;
    int activation;
    bool bias;
    double dropout;
    gm_object *init, *bias_init;
} mlp;

static const gm_field mlp_fields[] = {
    {GM_INTS(mlp, hidden), .required = true, .range = "[1, inf)", .doc = "The width of each layer."},
    {GM_CHOICE(mlp, activation, gm_activation_names), .def.s = "relu", .doc = "Follows each layer."},
    {GM_BOOL(mlp, bias), .def.b = true, .doc = "Whether the layers have biases."},
    {GM_REAL(mlp, dropout), .range = "[0, 1)", .doc = "The share of each layer's outputs that is dropped."},
    GM_INIT_FIELDS(mlp),
    {0},
};

static gm_val mlp_apply(const void *self, gm_graph *g, gm_val x) {
    const mlp *m = self;
    gm_type type = gm_type_of(g, x);
    bool is_sequence = type.rank > 2 && strcmp(type.axes[1].name, "length") == 0;
    x = gm_flatten(g, x, is_sequence ? 2 : 1);
    for (size_t i = 0; i < m->hidden.count; i++) {
        x = gm_linear_with(g, gm_format("%zu", i + 1).text, x, gm_next_features(g, x, m->hidden.items[i]),
                           (gm_linear_options){m->bias, m->init, m->bias_init});
        x = gm_dropout(g, gm_activate(g, x, m->activation), m->dropout);
    }
    return x;
}

const gm_component gm_mlp = {
    .name = "mlp",
    .doc = "Dense layers, each with an activation. It flattens an image, and takes a sequence position by position.",
    .kind = &gm_kind_layer,
    .size = sizeof(mlp),
    .fields = mlp_fields,
    .methods = &(const gm_layer_methods){mlp_apply}};
