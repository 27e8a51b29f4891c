#include "core/ops/noise/op.h"

#include "core/ops/gradient.h"

static gm_status add_noise_infer(const gm_call *call, gm_type *out, gm_error *err) {
    return gm_op_dropout.infer(call, out, err);
}

static void add_noise_grad(gm_tape *tape, const gm_node *node) {
    gm_add_grad(tape, node->in[0], gm_grad_of(tape, node->out[0]));
}

static gm_node add_noise_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    return gm_op_dropout.localize(g, node, parts);
}

const gm_op gm_op_add_noise = {.name = "add_noise",
                               .inputs = 2,
                               .outputs = 1,
                               .attrs_size = sizeof(gm_dropout_attrs),
                               .overwrites = GM_BIT(0),
                               .infer = add_noise_infer,
                               .grad = add_noise_grad,
                               .axes = "b.n->b.n",
                               .localize = add_noise_localize,
                               GM_KERNELS(add_noise)};

gm_val gm_add_noise(gm_graph *g, gm_val x, double deviation) {
    gm_dropout_attrs attrs = {.key = gm_draw_key(g), .scale = (float)deviation};
    gm_val clock = gm_pass_of(g)->clock;
    return clock.id && deviation > 0 ? gm_emit(g, &gm_op_add_noise, GM_IN(x, clock), &attrs).out[0] : x;
}
