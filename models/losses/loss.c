#include "models/losses/loss.h"

#include "core/config/tree.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/soft_cross_entropy/op.h"
#include "models/layers/layer.h"

const gm_kind gm_kind_loss = {.name = "loss", .doc = "Scores a model's output against the target."};

gm_objective gm_apply_loss(gm_graph *g, const char *name, const gm_object *loss, gm_val output, gm_val target) {
    if (gm_graph_status(g) != GM_OK) return (gm_objective){0};
    gm_enter_object(g, name, loss);
    gm_objective objective = ((const gm_loss_methods *)loss->component->methods)->apply(loss->self, g, output, target);
    gm_leave(g);
    gm_blame_in_graph(g, loss);
    objective.output = output;
    objective.target = target;
    return objective;
}

gm_val gm_target_mask(gm_graph *g, gm_val ids) {
    return gm_map(g, gm_affine(g, gm_to_real(g, ids), 1, 1), (gm_map_attrs){GM_MAP_CLAMP, 0, 1});
}

gm_objective gm_sum_losses(gm_graph *g, gm_val losses, gm_val output, gm_val target) {
    gm_type have = gm_type_of(g, losses), ids = gm_type_of(g, target), logits = gm_type_of(g, output);
    gm_type want = gm_with_dtype(&ids, GM_F32), rows = gm_without_last_axis(&logits);
    if (ids.dtype == GM_F32 ? have.dtype != GM_F32 || !have.rank : !gm_type_equal(&have, &want))
        gm_graph_fail(g, GM_E_SHAPE, "it gives %s, but should give one loss for each target, %s, or a sum and a count",
                      gm_show_type(&have).text, gm_show_type(&want).text);
    if (ids.dtype == GM_F32)
        return (gm_objective){.loss = gm_sum_all(g, losses),
                              .count = gm_fill(g, GM_SCALAR(GM_F32), (float)gm_elements(&have))};
    gm_val mask = gm_target_mask(g, target);
    gm_objective objective = {.loss = gm_sum_all(g, gm_multiply(g, losses, mask)), .count = gm_sum_all(g, mask)};
    if (gm_columns(&logits) > 1 && gm_type_equal(&rows, &want))
        objective.correct = gm_cross_entropy(g, output, target).correct;
    return objective;
}

gm_val gm_distillation_loss(gm_graph *g, gm_val logits, gm_val teacher, gm_val target, double temperature) {
    gm_val losses = gm_soft_cross_entropy(g, logits, teacher, temperature);
    return gm_sum_all(g, gm_multiply(g, losses, gm_target_mask(g, target)));
}

typedef struct {
    double label_smoothing, z_loss;
} cross_entropy;

static const gm_field cross_entropy_fields[] = {
    {GM_REAL(cross_entropy, label_smoothing), .range = "[0, 1)",
     .doc = "In training, the share of the target's probability that goes to the other classes, in equal parts."},
    {GM_REAL(cross_entropy, z_loss), .range = "[0, 1e6]",
     .doc = "In training, adds this times the square of the logarithm of the softmax's denominator."},
    {0},
};

static gm_objective cross_entropy_apply(const void *self, gm_graph *g, gm_val logits, gm_val target) {
    const cross_entropy *c = self;
    gm_cross_entropy_options options = {0};
    if (gm_pass_of(g)->clock.id) options = (gm_cross_entropy_options){(float)c->label_smoothing, (float)c->z_loss};
    gm_cross_entropy_sums sums = gm_cross_entropy_with(g, logits, target, options);
    if (gm_pass_of(g)->counts_only) sums.count = gm_sum_all(g, gm_target_mask(g, target));
    return (gm_objective){.loss = sums.loss,
                          .count = sums.count,
                          .correct = sums.correct,
                          .has_perplexity = gm_is_plain_cross_entropy(options)};
}

const gm_component gm_cross_entropy_loss = {
    .name = "cross_entropy",
    .doc = "The negative logarithm of the probability that the softmax gives the target.",
    .kind = &gm_kind_loss,
    .size = sizeof(cross_entropy),
    .fields = cross_entropy_fields,
    .methods = &(const gm_loss_methods){cross_entropy_apply}};
