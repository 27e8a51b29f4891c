#include <inttypes.h>
#include <string.h>

#include "core/ops/convolution/op.h"
#include "models/layers/images.h"

gm_val gm_as_images(gm_graph *g, gm_val x) {
    gm_type type = gm_type_of(g, x);
    if (type.dtype != GM_F32 || type.rank < 3 || type.rank > 4)
        return gm_graph_fail(
            g, GM_E_SHAPE, "the input is %s, but should be real images: [batch, height, width], or with channels last",
            gm_show_type(&type).text);
    if (type.rank == 4) return x;
    type.axes[type.rank++] = (gm_axis){"channels", 1};
    return gm_reshape(g, x, type);
}

gm_val gm_conv_with(gm_graph *g, gm_val x, gm_axis features, gm_conv_options o) {
    gm_axis from = gm_last_axis(g, x);
    if (strcmp(from.name, features.name) == 0) from.name = "channels"; /* A tensor cannot have one name twice. */
    gm_type kernel = GM_TYPE(GM_F32, {"kernel_height", o.size}, {"kernel_width", o.size}, from, features);
    gm_fans fans = {gm_rows(&kernel), gm_elements(&kernel) / from.size};
    gm_val weight = gm_declare(g, "weight", kernel, gm_initial(o.init, fans));
    gm_init bias_init = o.bias_init ? gm_initial(o.bias_init, fans) : GM_ZEROS;
    gm_val bias = o.bias ? gm_declare(g, "bias", GM_TYPE(GM_F32, features), bias_init) : GM_ABSENT;
    return gm_convolve(g, x, weight, bias, o.stride, o.padding);
}

typedef struct {
    int64_t channels, size, stride, padding;
    int activation;
    bool bias;
    gm_object *init, *bias_init;
} conv;

static const gm_field conv_fields[] = {
    {GM_INT(conv, channels), .required = true, .range = "[1, 1e9]", .doc = "The channels of the output."},
    {GM_INT(conv, size), .def.i = 3, .range = "[1, 10000]", .doc = "The height and width of the kernel."},
    {GM_INT(conv, stride), .def.i = 1, .range = "[1, 10000]",
     .doc = "The step from one place of the kernel to the next."},
    {GM_INT(conv, padding), .range = "[0, 10000]", .doc = "The zeros added on every side of the image."},
    {GM_CHOICE(conv, activation, gm_activation_names), .def.s = "relu", .doc = "Follows the convolution."},
    {GM_BOOL(conv, bias), .def.b = true, .doc = "Whether it has a bias."},
    GM_INIT_FIELDS(conv),
    {0},
};

static gm_val conv_apply(const void *self, gm_graph *g, gm_val x) {
    const conv *c = self;
    gm_conv_options options = {c->size, c->stride, c->padding, c->bias, c->init, c->bias_init};
    x = gm_as_images(g, x);
    return gm_activate(g, gm_conv_with(g, x, gm_next_features(g, x, c->channels), options), c->activation);
}

const gm_component gm_conv = {.name = "conv",
                              .doc = "A convolution of images, with an activation.",
                              .kind = &gm_kind_layer,
                              .size = sizeof(conv),
                              .fields = conv_fields,
                              .methods = &(const gm_layer_methods){conv_apply}};

typedef struct {
    int64_t size, width, overlap;
    gm_object *init, *bias_init;
} patch_embedding;

static const gm_field patch_embedding_fields[] = {
    {GM_INT(patch_embedding, size), .required = true, .range = "[1, 10000]",
     .doc = "The height and width of a patch. It must divide those of the image."},
    {GM_INT(patch_embedding, width), .required = true, .range = "[1, 1e9]", .doc = "The width of each patch's vector."},
    {GM_INT(patch_embedding, overlap), .range = "[0, 10000]",
     .doc = "Each patch sees half this many more pixels on every side; beyond the image those are zeros."},
    GM_INIT_FIELDS(patch_embedding),
    {0},
};

static void patch_embedding_check(const void *self, gm_checker *checker) {
    const patch_embedding *p = self;
    if (p->overlap % 2)
        gm_complain(checker, "overlap", "%" PRId64 " is odd, but half goes on each side of a patch", p->overlap);
}

static gm_val patch_embedding_apply(const void *self, gm_graph *g, gm_val x) {
    const patch_embedding *p = self;
    x = gm_as_images(g, x);
    gm_type images = gm_type_of(g, x);
    int64_t height = images.axes[1].size, width = images.axes[2].size;
    if (height % p->size || width % p->size)
        return gm_graph_fail(g, GM_E_SHAPE,
                             "patches of size %" PRId64 " do not divide images of %" PRId64 " by %" PRId64, p->size,
                             height, width);
    gm_axis length = {"length", height / p->size * (width / p->size)}, features = {"embed", p->width};
    gm_conv_options options = {p->size + p->overlap, p->size, p->overlap / 2, true, p->init, p->bias_init};
    return gm_reshape(g, gm_conv_with(g, x, features, options), GM_TYPE(GM_F32, images.axes[0], length, features));
}

const gm_component gm_patch_embedding = {.name = "patch_embedding",
                                         .doc = "Cuts an image into patches, and gives a vector for each, row by row.",
                                         .kind = &gm_kind_layer,
                                         .size = sizeof(patch_embedding),
                                         .fields = patch_embedding_fields,
                                         .check = patch_embedding_check,
                                         .methods = &(const gm_layer_methods){patch_embedding_apply}};
