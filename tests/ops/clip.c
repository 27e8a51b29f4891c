#include "core/ops/arithmetic/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/update/op.h"
#include "tests/ops/cases.h"

/* An update that is made and one that overflows, after which the scale is read. */
static gm_val loss_scale(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_type scalar = GM_SCALAR(GM_F32);
    gm_val scale = gm_declare_cache(g, scalar), good_steps = gm_declare_cache(g, scalar),
           weight = gm_declare_cache(g, c->inputs[0]);
    gm_blend(g, scale, gm_fill(g, scalar, 8), gm_fill(g, GM_BLEND_TYPE, 1));
    for (int overflow = 0; overflow < 2; overflow++) {
        gm_val gradient = gm_multiply(g, in[0], gm_fill(g, c->inputs[0], overflow ? INFINITY : 1));
        gm_val factor =
            gm_scale_gradients(g, gm_fill(g, scalar, 2), gm_sum_squares(g, gradient, GM_ABSENT), scale, 0).factor;
        gm_update u = {
            .weight = weight, .gradient.values = gradient, .factor = factor, .rates = gm_fill(g, GM_RATES_TYPE, 1)};
        gm_update_sgd(g, u, (gm_sgd_attrs){0});
        gm_adjust_loss_scale(g, scale, good_steps, factor);
    }
    gm_output(g, "scale", scale);
    return weight;
}

OP_TEST(test_loss_scale) { CHECK(loss_scale, INPUTS(MATRIX(3, 5)), .no_gradient = true); }
