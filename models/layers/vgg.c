#include <inttypes.h>
#include <math.h>

#include "core/config/program.h"
#include "core/ops/dense/op.h"
#include "core/ops/pool/op.h"
#include "core/ops/transpose/op.h"
#include "models/layers/images.h"

typedef struct {
    gm_ints channels, layers, hidden;
    int64_t pooled_size;
    double dropout;
    gm_object *conv_init, *hidden_init;
} vgg;

/* VGG-19's values, as a file would give them. */
/* clang-format off */
#define TERM(kind, ...)       &(const gm_term){.type = GM_TERM_##kind, __VA_ARGS__}
#define ARRAY(type, ...)      {(type[]){__VA_ARGS__}, GM_COUNT(((type[]){__VA_ARGS__}))}
#define WHOLE(value)          TERM(INT, .i = (value))
#define LIST(...)             TERM(LIST, .items = ARRAY(const gm_term *, __VA_ARGS__))
#define ARGUMENT(name, term)  {.key = TERM(STRING, .text = (name)), .value = (term)}
#define REFERENCE(name, ...)  TERM(REFERENCE, .text = (name), .entries = ARRAY(gm_entry, __VA_ARGS__))
/* clang-format on */

static const gm_field vgg_fields[] = {
    {GM_INTS(vgg, channels), .def.term = LIST(WHOLE(64), WHOLE(128), WHOLE(256), WHOLE(512), WHOLE(512)),
     .range = "[1, 1e9]", .doc = "The channels of each stage."},
    {GM_INTS(vgg, layers), .def.term = LIST(WHOLE(2), WHOLE(2), WHOLE(4), WHOLE(4), WHOLE(4)), .range = "[1, 1000]",
     .doc = "The number of convolutions in each stage."},
    {GM_INT(vgg, pooled_size), .def.i = 7, .range = "[0, 10000]",
     .doc = "The height and width that the last stage's output is averaged to; 0: it stays as it is."},
    {GM_INTS(vgg, hidden), .def.term = LIST(WHOLE(4096), WHOLE(4096)), .range = "[1, inf)",
     .doc = "The width of each dense layer."},
    {GM_REAL(vgg, dropout), .def.r = 0.5, .range = "[0, 1)",
     .doc = "The share of each dense layer's outputs that is dropped."},
    {GM_SLOT(vgg, conv_init, gm_kind_initializer),
     .def.term = REFERENCE("scaled_normal", ARGUMENT("fan", TERM(STRING, .text = "out")),
                           ARGUMENT("gain", TERM(REAL, .r = M_SQRT2))),
     .doc = "How the kernels start."},
    {GM_SLOT(vgg, hidden_init, gm_kind_initializer),
     .def.term = REFERENCE("random_normal", ARGUMENT("deviation", TERM(REAL, .r = 0.01))),
     .doc = "How the dense layers' weights start."},
    {0},
};

static void vgg_check(const void *self, gm_checker *checker) {
    const vgg *v = self;
    if (v->channels.count != v->layers.count)
        gm_complain(checker, NULL, "`channels` has %zu stages, but `layers` has %zu", v->channels.count,
                    v->layers.count);
}

static gm_val apply_stage(const vgg *v, gm_graph *g, size_t stage, gm_val x) {
    gm_type images = gm_type_of(g, x);
    if (images.axes[1].size < 2 || images.axes[2].size < 2)
        return gm_graph_fail(g, GM_E_SHAPE, "the images are too small for %zu stages: stage %zu cannot halve %s",
                             v->channels.count, stage + 1, gm_show_type(&images).text);
    gm_conv_options options = {.size = 3, .stride = 1, .padding = 1, .bias = true, .init = v->conv_init};
    for (int64_t i = 1; i <= v->layers.items[stage] && gm_graph_status(g) == GM_OK; i++) {
        gm_enter(g, gm_format("stages/%zu/%" PRId64, stage + 1, i).text);
        x = gm_activate(g, gm_conv_with(g, x, gm_next_features(g, x, v->channels.items[stage]), options), GM_RELU);
        gm_leave(g);
    }
    return gm_pool_largest(g, x, (gm_windows){.size = 2});
}

/* Channel by channel. The joined axis keeps the channels' name, so that a mesh that splits them splits it too. */
static gm_val flatten(gm_graph *g, gm_val x) {
    gm_type images = gm_type_of(g, x);
    gm_axis batch = images.axes[0], pixels = {"length", images.axes[1].size * images.axes[2].size},
            channels = images.axes[3];
    x = gm_transpose(g, gm_reshape(g, x, GM_TYPE(GM_F32, batch, pixels, channels)), 1, 2);
    return gm_reshape(g, x, GM_TYPE(GM_F32, batch, {channels.name, channels.size * pixels.size}));
}

static gm_val vgg_apply(const void *self, gm_graph *g, gm_val x) {
    const vgg *v = self;
    x = gm_as_images(g, x);
    for (size_t stage = 0; stage < v->channels.count; stage++) x = apply_stage(v, g, stage, x);
    x = flatten(g, v->pooled_size ? gm_pool_to_size(g, x, v->pooled_size, v->pooled_size) : x);
    if (!x.id) return x;
    for (size_t i = 0; i < v->hidden.count; i++) {
        x = gm_linear_with(g, gm_format("hidden/%zu", i + 1).text, x, gm_next_features(g, x, v->hidden.items[i]),
                           (gm_linear_options){.bias = true, .init = v->hidden_init});
        x = gm_dropout(g, gm_activate(g, x, GM_RELU), v->dropout);
    }
    return x;
}

const gm_component gm_vgg = {
    .name = "vgg",
    .doc = "Stages of 3 by 3 convolutions that each halve the image, then dense layers. By default VGG-19.",
    .kind = &gm_kind_layer,
    .size = sizeof(vgg),
    .fields = vgg_fields,
    .check = vgg_check,
    .methods = &(const gm_layer_methods){vgg_apply}};
