/* A loss scores what a model gave against the target. */
#pragma once

#include "core/train/model.h"

extern const gm_kind gm_kind_loss;

typedef struct {
    gm_objective (*apply)(const void *self, gm_graph *g, gm_val output, gm_val target);
} gm_loss_methods;

/* Applies a loss within the scope `name`. */
gm_objective gm_apply_loss(gm_graph *g, const char *name, const gm_object *loss, gm_val output, gm_val target);

/* Real, in the shape of the ids: 1 for each, and 0 for padding. */
gm_val gm_target_mask(gm_graph *g, gm_val ids);
/* Sums and counts `losses`, which has one for each id of the target, leaving out padding; if `output` holds their
 * logits, it gives the accuracy too. For a real target, `losses` may have any shape. */
gm_objective gm_sum_losses(gm_graph *g, gm_val losses, gm_val output, gm_val target);
/* The sum of gm_soft_cross_entropy over the ids of the target that are not padding. */
gm_val gm_distillation_loss(gm_graph *g, gm_val logits, gm_val teacher, gm_val target, double temperature);

extern const gm_component gm_cross_entropy_loss;
