/* Vectors for the categorical features of a column of ids. */
#pragma once

#include "core/graph/graph.h"
#include "core/train/data.h"

extern const gm_kind gm_kind_embedding;
extern const gm_component gm_embedding_tables;

/* One vector for each feature of `column`, side by side in their order: f32[batch, features]. `tables` is an
 * embedding_tables, and its parameters lie in the scope `name`. If `tail` is present, it follows the last vector. */
gm_val gm_embed_features(gm_graph *g, const char *name, const gm_object *tables, const gm_column *column, gm_val ids,
                         gm_val tail);

/* The width of one feature's vector, once gm_embed_features has accepted the column. */
int64_t gm_embedding_width(const gm_object *tables, int64_t feature);
