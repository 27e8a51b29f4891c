#include "core/ops/arithmetic/op.h"
#include "core/ops/dense/op.h"
#include "models/layers/layer.h"

typedef struct {
    int64_t hidden;
    int activation;
    bool gated, bias;
    double dropout;
    gm_object *init, *bias_init, *output_init;
} feed_forward;

static const gm_field feed_forward_fields[] = {
    {GM_INT(feed_forward, hidden), .range = "[0, inf)",
     .doc = "The width between the projections; 0: four times the input's."},
    {GM_CHOICE(feed_forward, activation, gm_activation_names), .def.s = "gelu", .doc = "Follows the first projection."},
    {GM_BOOL(feed_forward, gated),
     .doc = "The activated projection is a gate, which multiplies a second one, as in GEGLU and SwiGLU."},
    {GM_BOOL(feed_forward, bias), .def.b = true, .doc = "Whether the projections have biases."},
    {GM_REAL(feed_forward, dropout), .range = "[0, 1)", .doc = "The share of the hidden units that is dropped."},
    GM_INIT_FIELDS(feed_forward),
    {GM_SLOT(feed_forward, output_init, gm_kind_initializer), .optional = true,
     .doc = "How the last projection's weights start; none: as the others."},
    {0},
};

static gm_val feed_forward_apply(const void *self, gm_graph *g, gm_val x) {
    const feed_forward *f = self;
    gm_axis width = gm_last_axis(g, x), wide = {"mlp", f->hidden ? f->hidden : 4 * width.size};
    gm_linear_options options = {f->bias, f->init, f->bias_init};
    gm_val hidden = gm_activate(g, gm_linear_with(g, f->gated ? "gate" : "up", x, wide, options), f->activation);
    if (f->gated) hidden = gm_multiply(g, hidden, gm_linear_with(g, "up", x, wide, options));
    if (f->output_init) options.init = f->output_init;
    return gm_linear_with(g, "down", gm_dropout(g, hidden, f->dropout), width, options);
}

const gm_component gm_feed_forward = {.name = "feed_forward",
                                      .doc = "Projects up, activates, and projects back to the input's width.",
                                      .kind = &gm_kind_layer,
                                      .size = sizeof(feed_forward),
                                      .fields = feed_forward_fields,
                                      .methods = &(const gm_layer_methods){feed_forward_apply}};
