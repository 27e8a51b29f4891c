#include "core/ops/activation/op.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/gradient.h"

const char *const gm_activation_names[] = {"identity", "relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh", NULL};

static gm_status activate_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = out[1] = gm_with_dtype(call->in[0].type, GM_F32);
    return gm_expect(call->in[0], "the input", out[0], err);
}

static void activate_grad(gm_tape *tape, const gm_node *node) {
    gm_add_grad(tape, node->in[0], gm_multiply(gm_tape_graph(tape), gm_grad_of(tape, node->out[0]), node->out[1]));
}

const gm_op gm_op_activate = {.name = "activate",
                              .inputs = 1,
                              .outputs = 2,
                              .attrs_size = sizeof(gm_activation),
                              .optional_outputs = GM_BIT(1),
                              .overwrites = GM_BIT(0),
                              .infer = activate_infer,
                              .grad = activate_grad,
                              .axes = "*->*,*",
                              GM_KERNELS(activate)};

gm_val gm_activate(gm_graph *g, gm_val x, gm_activation activation) {
    return activation == GM_IDENTITY ? x : gm_emit(g, &gm_op_activate, GM_IN(x), &activation).out[0];
}
