#include "core/ops/soft_cross_entropy/op.h"

#include "core/ops/exchange/op.h"
#include "core/ops/gradient.h"

static gm_status soft_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_type *logits = call->in[0].type;
    if (logits->dtype != GM_F32 || logits->rank < 1)
        return gm_fail(err, GM_E_SHAPE, "the logits are %s, but should be real vectors", gm_show_type(logits).text);
    out[0] = out[1] = out[2] = gm_without_last_axis(logits);
    return gm_expect(call->in[1], "the teacher's output", *logits, err);
}

static void soft_grad(gm_tape *tape, const gm_node *node) {
    const gm_val *in = GM_IN(node->in[0], node->in[1], node->out[1], node->out[2], gm_grad_of(tape, node->out[0]));
    gm_add_grad(tape, node->in[0],
                gm_emit(gm_tape_graph(tape), &gm_op_soft_cross_entropy_back, in, node->attrs).out[0]);
}

static void soft_layout(const gm_call *call, gm_layout *layout) {
    (void)call;
    layout->joined = 'v';
}

/* With the classes split, ranks exchange a few numbers for each row, and never the logits. */
static gm_node soft_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    gm_part classes = gm_part_of(parts, 'v');
    if (classes.ranks < 2) return gm_emit(g, node.op, node.in, node.attrs);
    gm_val own = gm_emit(g, &gm_op_digest_soft_logits, node.in, node.attrs).out[0];
    return gm_emit(g, &gm_op_join_soft_digests, GM_IN(gm_stack_parts(g, own, classes)), &parts->out[0]);
}

const gm_op gm_op_soft_cross_entropy = {.name = "soft_cross_entropy",
                                        .inputs = 2,
                                        .outputs = 3,
                                        .attrs_size = sizeof(float),
                                        .optional_outputs = GM_BIT(1) | GM_BIT(2),
                                        .infer = soft_infer,
                                        .grad = soft_grad,
                                        .axes = "*v,*v->*,*,*",
                                        .layout = soft_layout,
                                        .localize = soft_localize,
                                        GM_KERNELS(soft_cross_entropy)};

gm_val gm_soft_cross_entropy(gm_graph *g, gm_val logits, gm_val teacher, double temperature) {
    return gm_emit(g, &gm_op_soft_cross_entropy, GM_IN(logits, teacher), &(float){(float)(1 / temperature)}).out[0];
}

static gm_status soft_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = *call->in[0].type;
    return GM_OK;
}

const gm_op gm_op_soft_cross_entropy_back = {.name = "soft_cross_entropy_back",
                                             .inputs = 5,
                                             .outputs = 1,
                                             .attrs_size = sizeof(float),
                                             .overwrites = GM_BIT(0) | GM_BIT(1),
                                             .infer = soft_back_infer,
                                             .axes = "*v,*v,*,*,*->*v",
                                             GM_KERNELS(soft_cross_entropy_back)};

static gm_status digest_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = GM_TYPE(GM_F32, {"rows", gm_rows(call->in[0].type)}, {"digest", sizeof(gm_soft_digest) / sizeof(float)});
    return GM_OK;
}

const gm_op gm_op_digest_soft_logits = {.name = "digest_soft_logits",
                                        .inputs = 2,
                                        .outputs = 1,
                                        .attrs_size = sizeof(float),
                                        .infer = digest_infer,
                                        GM_KERNELS(digest_soft_logits)};

static gm_status join_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = out[1] = out[2] = *(const gm_type *)call->attrs;
    return GM_OK;
}

const gm_op gm_op_join_soft_digests = {.name = "join_soft_digests",
                                       .inputs = 1,
                                       .outputs = 3,
                                       .attrs_size = sizeof(gm_type),
                                       .optional_outputs = GM_BIT(1) | GM_BIT(2),
                                       .infer = join_infer,
                                       GM_KERNELS(join_soft_digests)};
