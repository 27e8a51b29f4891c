#include "core/ops/arithmetic/op.h"

#include "core/ops/gradient.h"

static gm_status pair_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_F32);
    GM_TRY(gm_expect(call->in[0], "the first operand", out[0], err));
    return gm_expect(call->in[1], "the second operand", out[0], err);
}

static void add_grad(gm_tape *tape, const gm_node *node) {
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[0], dy);
    gm_add_grad(tape, node->in[1], dy);
}

const gm_op gm_op_add = {.name = "add",
                         .inputs = 2,
                         .outputs = 1,
                         .overwrites = GM_BIT(0) | GM_BIT(1),
                         .infer = pair_infer,
                         .grad = add_grad,
                         .axes = "*,*->*",
                         .linear = GM_BIT(0) | GM_BIT(1),
                         GM_KERNELS(add)};

gm_val gm_add(gm_graph *g, gm_val a, gm_val b) { return gm_emit(g, &gm_op_add, GM_IN(a, b), NULL).out[0]; }

bool gm_absorb_add(gm_node *node, const gm_node *reader, int residual) {
    if (reader->op != &gm_op_add || node->in[residual].id) return false;
    node->in[residual] = reader->in[reader->in[0].id == node->out[0].id];
    return true;
}

static void multiply_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[0], gm_multiply(g, dy, node->in[1]));
    gm_add_grad(tape, node->in[1], gm_multiply(g, dy, node->in[0]));
}

const gm_op gm_op_multiply = {.name = "multiply",
                              .inputs = 2,
                              .outputs = 1,
                              .overwrites = GM_BIT(0) | GM_BIT(1),
                              .infer = pair_infer,
                              .grad = multiply_grad,
                              .axes = "*,*->*",
                              GM_KERNELS(multiply)};

gm_val gm_multiply(gm_graph *g, gm_val a, gm_val b) { return gm_emit(g, &gm_op_multiply, GM_IN(a, b), NULL).out[0]; }

static gm_status multiply_add_infer(const gm_call *call, gm_type *out, gm_error *err) {
    GM_TRY(pair_infer(call, out, err));
    return gm_expect(call->in[2], "the third operand", out[0], err);
}

static void multiply_add_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[2], dy);
    gm_add_grad(tape, node->in[0], gm_multiply_add(g, dy, node->in[1], GM_ABSENT));
    gm_add_grad(tape, node->in[1], gm_multiply_add(g, dy, node->in[0], GM_ABSENT));
}

static bool multiply_add_absorb(gm_node *node, const gm_node *reader) { return gm_absorb_add(node, reader, 2); }

const gm_op gm_op_multiply_add = {.name = "multiply_add",
                                  .inputs = 3,
                                  .outputs = 1,
                                  .optional_inputs = GM_BIT(2),
                                  .overwrites = GM_BIT(0) | GM_BIT(1) | GM_BIT(2),
                                  .infer = multiply_add_infer,
                                  .grad = multiply_add_grad,
                                  .absorb = multiply_add_absorb,
                                  .axes = "*,*,*->*",
                                  GM_KERNELS(multiply_add)};

gm_val gm_multiply_add(gm_graph *g, gm_val a, gm_val b, gm_val c) {
    return gm_emit(g, &gm_op_multiply_add, GM_IN(a, b, c), NULL).out[0];
}

static gm_status fill_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = ((const gm_fill_attrs *)call->attrs)->type;
    return out[0].dtype == GM_F32 ? GM_OK : gm_fail(err, GM_E_SHAPE, "%s is not real", gm_show_type(out).text);
}

static gm_node fill_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    ((gm_fill_attrs *)node.attrs)->type = parts->out[0];
    return gm_emit(g, node.op, node.in, node.attrs);
}

const gm_op gm_op_fill = {.name = "fill",
                          .outputs = 1,
                          .attrs_size = sizeof(gm_fill_attrs),
                          .infer = fill_infer,
                          .axes = "->*",
                          .localize = fill_localize,
                          GM_KERNELS(fill)};

gm_val gm_fill(gm_graph *g, gm_type type, float value) {
    return gm_emit(g, &gm_op_fill, GM_IN(GM_ABSENT), &(gm_fill_attrs){type, value}).out[0];
}

static gm_status blend_infer(const gm_call *call, gm_type *out, gm_error *err) {
    GM_TRY(pair_infer(call, out, err));
    return gm_expect(call->in[2], "the weights", GM_BLEND_TYPE, err);
}

const gm_op gm_op_blend = {.name = "blend",
                           .inputs = 3,
                           .updates = GM_BIT(0),
                           .infer = blend_infer,
                           .axes = "*,*->",
                           .linear = GM_BIT(0) | GM_BIT(1),
                           GM_KERNELS(blend)};

void gm_blend(gm_graph *g, gm_val target, gm_val x, gm_val weights) {
    gm_emit(g, &gm_op_blend, GM_IN(target, x, weights), NULL);
}
