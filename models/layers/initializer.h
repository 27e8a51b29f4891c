/* An initializer is the law by which a layer's parameter starts. */
#pragma once

#include "core/config/component.h"
#include "core/graph/graph.h"

extern const gm_kind gm_kind_initializer;
extern const gm_component gm_filled, gm_random_uniform_law, gm_random_normal_law, gm_scaled_uniform, gm_scaled_normal;
extern const gm_component gm_truncated_normal, gm_scaled_truncated_normal, gm_glorot_uniform;

/* How many inputs reach one output of a layer, and how many outputs one input reaches. A convolution's kernel counts
 * in both; the number of experts in neither. A bias has the fans of its weight. */
typedef struct {
    int64_t in, out;
} gm_fans;

/* What to give gm_declare. */
gm_init gm_initial(const gm_object *initializer, gm_fans fans);

/* The two fields of a layer whose struct T has `gm_object *init, *bias_init`. */
/* clang-format off */
#define GM_INIT_FIELDS(T) \
    {GM_SLOT(T, init, gm_kind_initializer), .def.s = "scaled_uniform", .doc = "How the weights start."}, \
    {GM_SLOT(T, bias_init, gm_kind_initializer), .doc = "How the biases start."}
/* The same for a model's last dense layer: `gm_object *head_init, *head_bias_init`. */
#define GM_HEAD_INIT_FIELDS(T) \
    {GM_SLOT(T, head_init, gm_kind_initializer), .def.s = "scaled_uniform", .doc = "How the head's weights start."}, \
    {GM_SLOT(T, head_bias_init, gm_kind_initializer), .doc = "How the head's biases start."}
/* clang-format on */
