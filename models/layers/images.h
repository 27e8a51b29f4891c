/* Layers for images, which are [batch, height, width, channels]. */
#pragma once

#include "models/layers/layer.h"

/* x as images: a grey batch [batch, height, width] gets one channel. Anything else fails the graph. */
gm_val gm_as_images(gm_graph *g, gm_val x);

typedef struct {
    int64_t size, stride, padding;
    bool bias;
    const gm_object *init, *bias_init; /* Without the second, biases start at 0. */
} gm_conv_options;

/* A convolution of images, with the parameters `weight` and `bias` of the current scope. */
gm_val gm_conv_with(gm_graph *g, gm_val x, gm_axis features, gm_conv_options options);

extern const gm_component gm_conv, gm_patch_embedding, gm_max_pool, gm_average_pool, gm_adaptive_average_pool, gm_vgg;
