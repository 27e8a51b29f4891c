#include "core/ops/move_columns/op.h"

#include "core/graph/record.h"
#include "core/ops/gradient.h"

static gm_status move_columns_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_move_columns_attrs *attrs = call->attrs;
    const gm_type *x = call->in[0].type;
    if (!x->rank || (x->dtype != GM_F32 && !attrs->packs) || GM_MAX(gm_columns(x), attrs->columns.size) > INT32_MAX)
        return gm_fail(err, GM_E_SHAPE, "cannot move the columns of %s", gm_show_type(x).text);
    out[0] = *x;
    out[0].axes[x->rank - 1] = attrs->columns;
    return gm_expect(call->in[1], "the base", out[0], err);
}

static void move_columns_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    const gm_move_columns_attrs *attrs = node->attrs;
    gm_column_block *blocks = gm_graph_alloc(g, (size_t)attrs->count, sizeof *blocks);
    if (!blocks) return;
    for (int64_t i = 0; i < attrs->count; i++)
        blocks[i] = (gm_column_block){attrs->blocks[i].to, attrs->blocks[i].from, attrs->blocks[i].width};
    gm_type x = gm_type_of(g, node->in[0]);
    gm_move_columns_attrs back = {.columns = x.axes[x.rank - 1], .blocks = blocks, .count = attrs->count};
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[0], gm_move_columns(g, dy, GM_ABSENT, back));
    gm_add_grad(tape, node->in[1], dy);
}

const gm_op gm_op_move_columns = {.name = "move_columns",
                                  .inputs = 2,
                                  .outputs = 1,
                                  .attrs_size = sizeof(gm_move_columns_attrs),
                                  .optional_inputs = GM_BIT(1),
                                  .overwrites = GM_BIT(1),
                                  .infer = move_columns_infer,
                                  .grad = move_columns_grad,
                                  .axes = "*_,*_->*_",
                                  GM_KERNELS(move_columns)};

gm_val gm_move_columns(gm_graph *g, gm_val x, gm_val base, gm_move_columns_attrs attrs) {
    return gm_emit(g, &gm_op_move_columns, GM_IN(x, base), &attrs).out[0];
}

gm_val gm_join_columns(gm_graph *g, gm_val a, gm_val b, const char *name) {
    gm_type left = gm_type_of(g, a), right = gm_type_of(g, b);
    gm_column_block *blocks = gm_graph_alloc(g, 2, sizeof *blocks);
    if (!blocks) return GM_ABSENT;
    blocks[0] = (gm_column_block){0, 0, (int32_t)gm_columns(&left)};
    blocks[1] = (gm_column_block){0, blocks[0].width, (int32_t)gm_columns(&right)};
    gm_move_columns_attrs attrs = {{name, gm_columns(&left) + gm_columns(&right)}, blocks, .count = 1};
    gm_val joined = gm_move_columns(g, a, GM_ABSENT, attrs);
    attrs.blocks++;
    return gm_move_columns(g, b, joined, attrs);
}
