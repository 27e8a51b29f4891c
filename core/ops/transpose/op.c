#include "core/ops/transpose/op.h"

#include "core/ops/gradient.h"

static gm_status transpose_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_transpose_attrs *attrs = call->attrs;
    const gm_type *x = call->in[0].type;
    if (attrs->first < 0 || attrs->second >= x->rank)
        return gm_fail(err, GM_E_SHAPE, "%s has too few axes", gm_show_type(x).text);
    out[0] = *x;
    out[0].axes[attrs->first] = x->axes[attrs->second];
    out[0].axes[attrs->second] = x->axes[attrs->first];
    return gm_expect(call->in[0], "the input", gm_with_dtype(x, GM_F32), err);
}

static void transpose_grad(gm_tape *tape, const gm_node *node) {
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[0], gm_emit(gm_tape_graph(tape), &gm_op_transpose, GM_IN(dy), node->attrs).out[0]);
}

static void transpose_layout(const gm_call *call, gm_layout *layout) {
    const gm_transpose_attrs *attrs = call->attrs;
    const char before[GM_MAX_RANK + 1] = "abcdef";
    char after[GM_MAX_RANK + 1] = "abcdef";
    after[attrs->first] = before[attrs->second];
    after[attrs->second] = before[attrs->first];
    int rank = call->in[0].type->rank;
    gm_label_axes(layout, "%.*s->%.*s", rank, before, rank, after);
}

const gm_op gm_op_transpose = {.name = "transpose",
                               .inputs = 1,
                               .outputs = 1,
                               .attrs_size = sizeof(gm_transpose_attrs),
                               .infer = transpose_infer,
                               .grad = transpose_grad,
                               .linear = GM_BIT(0),
                               .layout = transpose_layout,
                               GM_KERNELS(transpose)};

gm_val gm_transpose(gm_graph *g, gm_val x, int first, int second) {
    gm_transpose_attrs attrs = {GM_MIN(first, second), GM_MAX(first, second)};
    return first == second ? x : gm_emit(g, &gm_op_transpose, GM_IN(x), &attrs).out[0];
}
