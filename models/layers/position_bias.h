/* A position bias adds to attention's scores what the distance from query to key is worth. */
#pragma once

#include "models/layers/layer.h"

extern const gm_kind gm_kind_position_bias;
extern const gm_component gm_relative_buckets;

/* The `bias` of gm_attention_options, traced within the scope `name`. An empty slot gives an absent value. */
gm_val gm_position_bias(gm_graph *g, const char *name, const gm_object *bias, int64_t heads);
