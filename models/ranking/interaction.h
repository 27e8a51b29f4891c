/* An interaction lets the vectors of a ranking model's features meet. */
#pragma once

#include "core/config/component.h"
#include "core/graph/graph.h"

extern const gm_kind gm_kind_interaction;
extern const gm_component gm_dot_interaction, gm_cross_interaction, gm_multi_layer_dcn;

/* Vectors side by side. */
typedef struct {
    gm_val x; /* f32[batch, features] */
    int64_t count;
    int64_t narrowest, widest;
} gm_vectors;

/* Applies an interaction within the scope `name`. An empty slot gives the vectors as they are. */
gm_val gm_interact(gm_graph *g, const char *name, const gm_object *interaction, gm_vectors vectors);
