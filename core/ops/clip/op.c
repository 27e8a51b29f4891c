#include "core/ops/clip/op.h"

#include "core/ops/arithmetic/op.h"

static gm_status sum_squares_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = GM_SCALAR(GM_F32);
    GM_TRY(gm_expect(call->in[0], "the input", gm_with_dtype(call->in[0].type, GM_F32), err));
    return gm_expect(call->in[1], "the earlier sum", out[0], err);
}

static int64_t sum_squares_scratch(const gm_call *call) { return call->threads * (int64_t)sizeof(double); }

/* Every rank would add the earlier sum. */
static void sum_squares_layout(const gm_call *call, gm_layout *layout) {
    if (!call->in[1].type) gm_label_axes(layout, call->in[2].type ? "_e,,ve->" : "*->");
}

static bool sum_squares_absorb(gm_node *node, const gm_node *reader) {
    return !node->in[2].id && gm_absorb_add(node, reader, 1);
}

const gm_op gm_op_sum_squares = {.name = "sum_squares",
                                 .inputs = 3,
                                 .outputs = 1,
                                 .optional_inputs = GM_BIT(1) | GM_BIT(2),
                                 .infer = sum_squares_infer,
                                 .scratch = sum_squares_scratch,
                                 .absorb = sum_squares_absorb,
                                 .layout = sum_squares_layout,
                                 GM_KERNELS(sum_squares)};

gm_val gm_sum_own_squares(gm_graph *g, gm_val values, gm_val matrix, gm_val earlier) {
    gm_val sum = gm_emit(g, &gm_op_sum_squares, GM_IN(values, GM_ABSENT, matrix), NULL).out[0];
    return earlier.id ? gm_add(g, sum, earlier) : sum;
}

gm_val gm_sum_squares(gm_graph *g, gm_val x, gm_val earlier) { return gm_sum_own_squares(g, x, GM_ABSENT, earlier); }

static gm_status scale_gradients_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = out[1] = GM_SCALAR(GM_F32);
    GM_TRY(gm_expect(call->in[0], "the count", out[0], err));
    GM_TRY(gm_expect(call->in[1], "the sum of squares", out[0], err));
    return gm_expect(call->in[2], "the loss scale", out[0], err);
}

const gm_op gm_op_scale_gradients = {.name = "scale_gradients",
                                     .inputs = 3,
                                     .outputs = 2,
                                     .attrs_size = sizeof(float),
                                     .optional_inputs = GM_BIT(1) | GM_BIT(2),
                                     .infer = scale_gradients_infer,
                                     GM_KERNELS(scale_gradients)};

gm_scaling gm_scale_gradients(gm_graph *g, gm_val count, gm_val squares, gm_val loss_scale, double limit) {
    gm_node node = gm_emit(g, &gm_op_scale_gradients, GM_IN(count, squares, loss_scale), &(float){(float)limit});
    return (gm_scaling){node.out[0], node.out[1]};
}

static gm_status scalars_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = GM_SCALAR(GM_F32);
    for (int i = 0; i < call->op->inputs; i++) GM_TRY(gm_expect(call->in[i], "an input", GM_SCALAR(GM_F32), err));
    return GM_OK;
}

const gm_op gm_op_limit_factor = {.name = "limit_factor",
                                  .inputs = 2,
                                  .outputs = 1,
                                  .attrs_size = sizeof(float),
                                  .infer = scalars_infer,
                                  GM_KERNELS(limit_factor)};

gm_val gm_limit_factor(gm_graph *g, gm_val factor, gm_val squares, double limit) {
    return gm_emit(g, &gm_op_limit_factor, GM_IN(factor, squares), &(float){(float)limit}).out[0];
}

const gm_op gm_op_adjust_loss_scale = {.name = "adjust_loss_scale",
                                       .inputs = 3,
                                       .updates = GM_BIT(0) | GM_BIT(1),
                                       .infer = scalars_infer,
                                       GM_KERNELS(adjust_loss_scale)};

void gm_adjust_loss_scale(gm_graph *g, gm_val loss_scale, gm_val good_steps, gm_val factor) {
    gm_emit(g, &gm_op_adjust_loss_scale, GM_IN(loss_scale, good_steps, factor), NULL);
}
