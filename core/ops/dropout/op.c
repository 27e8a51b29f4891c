#include "core/ops/dropout/op.h"

#include "core/ops/gradient.h"

static gm_status dropout_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_F32);
    if (out[0].rank < 2)
        return gm_fail(err, GM_E_SHAPE, "the input is %s, but needs a batch axis and another", gm_show_type(out).text);
    GM_TRY(gm_expect(call->in[0], "the input", out[0], err));
    return gm_expect(call->in[1], "the clock", GM_CLOCK_TYPE, err);
}

static void dropout_grad(gm_tape *tape, const gm_node *node) {
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[0], gm_emit(gm_tape_graph(tape), node->op, GM_IN(dy, node->in[1]), node->attrs).out[0]);
}

void gm_localize_dropout(gm_dropout_attrs *attrs, const gm_parts *parts) {
    attrs->first_example = (uint32_t)gm_part_of(parts, 'b').first;
    attrs->first_column = (uint32_t)gm_part_of(parts, 'n').first;
}

static gm_node dropout_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    gm_localize_dropout(node.attrs, parts);
    return gm_emit(g, node.op, node.in, node.attrs);
}

const gm_op gm_op_dropout = {.name = "dropout",
                             .inputs = 2,
                             .outputs = 1,
                             .attrs_size = sizeof(gm_dropout_attrs),
                             .overwrites = GM_BIT(0),
                             .infer = dropout_infer,
                             .grad = dropout_grad,
                             .axes = "b.n->b.n",
                             .localize = dropout_localize,
                             GM_KERNELS(dropout)};

gm_val gm_prepare_dropout(gm_graph *g, double rate, gm_dropout_attrs *attrs) {
    if (!(rate >= 0 && rate < 1)) return gm_graph_fail(g, GM_E_SHAPE, "dropout: the rate %g is not in [0, 1)", rate);
    /* The key is drawn even at rate 0, so that one dropout's rate does not change another's draws. */
    *attrs = (gm_dropout_attrs){
        .key = gm_draw_key(g), .threshold = (int32_t)(rate * 0x1p31), .scale = (float)(1 / (1 - rate))};
    return rate > 0 ? gm_pass_of(g)->clock : GM_ABSENT;
}

gm_val gm_dropout(gm_graph *g, gm_val x, double rate) {
    gm_dropout_attrs attrs;
    gm_val clock = gm_prepare_dropout(g, rate, &attrs);
    return clock.id ? gm_emit(g, &gm_op_dropout, GM_IN(x, clock), &attrs).out[0] : x;
}
