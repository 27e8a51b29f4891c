/* A layer maps one value to another. It declares its parameters as it goes, so their shapes come from its input. */
#pragma once

#include "models/layers/initializer.h"

extern const gm_kind gm_kind_layer;

typedef struct {
    gm_val (*apply)(const void *self, gm_graph *g, gm_val x);
} gm_layer_methods;

/* Enters the scope `name`, or for a shared object that of its first use. */
void gm_enter_object(gm_graph *g, const char *name, const gm_object *object);
/* Applies a layer within the scope `name`, or with NULL in the present one. An empty slot gives x. */
gm_val gm_apply(gm_graph *g, const char *name, const gm_object *layer, gm_val x);

typedef struct {
    bool bias;
    const gm_object *init, *bias_init; /* NULL: as the defaults of GM_INIT_FIELDS. */
} gm_linear_options;

/* x W + b along the last axis, with the parameters NAME/weight and NAME/bias. */
gm_val gm_linear_with(gm_graph *g, const char *name, gm_val x, gm_axis features, gm_linear_options options);
/* The same, with the default initializers. */
gm_val gm_linear(gm_graph *g, const char *name, gm_val x, gm_axis features, bool bias);

/* Attention within sequences: causal where the pass is, and in decoding over the earlier runs' keys too. */
gm_val gm_self_attend(gm_graph *g, gm_val query, gm_val key, gm_val value, int64_t heads, double dropout);

gm_axis gm_last_axis(const gm_graph *g, gm_val x);
/* The axis for a layer's output in a chain of layers: "mlp" and "embed" by turns. A tensor cannot have one axis name
 * twice, and taking turns also lets a mesh split each pair of layers. */
gm_axis gm_next_features(const gm_graph *g, gm_val x, int64_t size);
/* Joins all axes after the first `kept` into one. */
gm_val gm_flatten(gm_graph *g, gm_val x, int kept);

extern const gm_component gm_mlp, gm_feed_forward, gm_attention, gm_layer_norm, gm_rms_norm, gm_block, gm_transformer;
extern const gm_component gm_sequential, gm_vision_transformer, gm_matrix_square, gm_recomputed_layer;
