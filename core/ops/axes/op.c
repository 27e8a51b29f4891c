#include "core/ops/axes/op.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/gradient.h"

/* The type of input 0, which must be real and have the axis. */
static gm_status real_with_axis(const gm_call *call, int axis, gm_type *out, gm_error *err) {
    *out = gm_with_dtype(call->in[0].type, GM_F32);
    if (axis < 0 || axis >= out->rank)
        return gm_fail(err, GM_E_SHAPE, "%s has too few axes", gm_show_type(call->in[0].type).text);
    return gm_expect(call->in[0], "the input", *out, err);
}

static gm_status sum_infer(const gm_call *call, gm_type *out, gm_error *err) {
    int axis = *(const int *)call->attrs;
    GM_TRY(real_with_axis(call, axis, out, err));
    out->axes[axis].size = 1;
    return GM_OK;
}

static void sum_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_type type = gm_type_of(g, node->in[0]);
    for (int i = 0; i < type.rank; i++)
        if (i != *(const int *)node->attrs) type.axes[i].size = 1;
    gm_add_grad(tape, node->in[0], gm_broadcast(g, gm_grad_of(tape, node->out[0]), GM_TIMES, gm_fill(g, type, 1)));
}

const gm_op gm_op_sum = {.name = "sum",
                         .inputs = 1,
                         .outputs = 1,
                         .attrs_size = sizeof(int),
                         .infer = sum_infer,
                         .grad = sum_grad,
                         .axes = "*->*",
                         .linear = GM_BIT(0),
                         GM_KERNELS(sum)};

gm_val gm_sum_along(gm_graph *g, gm_val x, int axis) { return gm_emit(g, &gm_op_sum, GM_IN(x), &axis).out[0]; }

/* Axis by axis, which shares the work among threads and keeps each float sum short. */
gm_val gm_sum_all(gm_graph *g, gm_val x) {
    for (int axis = gm_type_of(g, x).rank - 1; axis >= 0; axis--) x = gm_sum_along(g, x, axis);
    return gm_reshape(g, x, GM_SCALAR(GM_F32));
}

static gm_status softmax_infer(const gm_call *call, gm_type *out, gm_error *err) {
    return real_with_axis(call, 0, out, err);
}

static void softmax_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_val y = node->out[0], dy = gm_grad_of(tape, y);
    bool logarithm = *(const bool *)node->attrs;
    gm_val probabilities = logarithm ? gm_map(g, y, (gm_map_attrs){.function = GM_MAP_EXP}) : y;
    gm_val dlog = logarithm ? dy : gm_multiply(g, dy, y), total = gm_sum_along(g, dlog, gm_type_of(g, y).rank - 1);
    gm_add_grad(tape, node->in[0], gm_broadcast(g, dlog, GM_MINUS, gm_broadcast(g, probabilities, GM_TIMES, total)));
}

const gm_op gm_op_softmax = {.name = "softmax",
                             .inputs = 1,
                             .outputs = 1,
                             .attrs_size = sizeof(bool),
                             .overwrites = GM_BIT(0),
                             .infer = softmax_infer,
                             .grad = softmax_grad,
                             .axes = "*_->*_",
                             GM_KERNELS(softmax)};

gm_val gm_softmax_of(gm_graph *g, gm_val x, bool logarithm) {
    return gm_emit(g, &gm_op_softmax, GM_IN(x), &logarithm).out[0];
}

static gm_status slice_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_slice_attrs *attrs = call->attrs;
    GM_TRY(real_with_axis(call, attrs->axis, out, err));
    out->axes[attrs->axis].size = attrs->count;
    return GM_OK;
}

static void slice_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    const gm_slice_attrs *attrs = node->attrs;
    gm_slice_attrs back = {attrs->axis, -attrs->first, gm_type_of(g, node->in[0]).axes[attrs->axis].size};
    gm_add_grad(tape, node->in[0], gm_slice(g, gm_grad_of(tape, node->out[0]), back));
}

static void slice_layout(const gm_call *call, gm_layout *layout) {
    char labels[] = "abcdef";
    labels[((const gm_slice_attrs *)call->attrs)->axis] = '_';
    labels[call->in[0].type->rank] = '\0';
    gm_label_axes(layout, "%s->%s", labels, labels);
}

const gm_op gm_op_slice = {.name = "slice",
                           .inputs = 1,
                           .outputs = 1,
                           .attrs_size = sizeof(gm_slice_attrs),
                           .infer = slice_infer,
                           .grad = slice_grad,
                           .layout = slice_layout,
                           GM_KERNELS(slice)};

gm_val gm_slice(gm_graph *g, gm_val x, gm_slice_attrs attrs) {
    return gm_emit(g, &gm_op_slice, GM_IN(x), &attrs).out[0];
}

gm_val gm_concat(gm_graph *g, gm_val a, gm_val b, int axis) {
    gm_type first = gm_type_of(g, a), second = gm_type_of(g, b), fitting = first;
    bool has_axis = axis >= 0 && axis < first.rank;
    if (has_axis) fitting.axes[axis] = second.axes[axis];
    if (!has_axis || !gm_type_equal(&fitting, &second))
        return gm_graph_fail(g, GM_E_SHAPE, "cannot join %s and %s along axis %d", gm_show_type(&first).text,
                             gm_show_type(&second).text, axis + 1);
    int64_t before = first.axes[axis].size, count = before + second.axes[axis].size;
    gm_val left = gm_slice(g, a, (gm_slice_attrs){axis, 0, count});
    return gm_add(g, left, gm_slice(g, b, (gm_slice_attrs){axis, -before, count}));
}

static gm_status pick_infer(const gm_call *call, gm_type *out, gm_error *err) {
    GM_TRY(real_with_axis(call, 0, out, err));
    *out = gm_without_last_axis(out);
    gm_type ids = gm_with_dtype(out, GM_I32);
    if (gm_type_equal(call->in[1].type, &ids)) return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "the ids are %s, but for %s they should be %s", gm_show_type(call->in[1].type).text,
                   gm_show_type(call->in[0].type).text, gm_show_type(&ids).text);
}

static void pick_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_type x = gm_type_of(g, node->in[0]);
    gm_add_grad(tape, node->in[0], gm_spread(g, gm_grad_of(tape, node->out[0]), node->in[1], x.axes[x.rank - 1]));
}

const gm_op gm_op_pick = {.name = "pick",
                          .inputs = 2,
                          .outputs = 1,
                          .infer = pick_infer,
                          .grad = pick_grad,
                          .axes = "*v,*->*",
                          .localize = gm_localize_ids,
                          GM_KERNELS(pick)};

gm_val gm_pick(gm_graph *g, gm_val x, gm_val ids) { return gm_emit(g, &gm_op_pick, GM_IN(x, ids), NULL).out[0]; }

static gm_status spread_infer(const gm_call *call, gm_type *out, gm_error *err) {
    *out = gm_with_dtype(call->in[1].type, GM_F32);
    if (out->rank == GM_MAX_RANK) return gm_fail(err, GM_E_SHAPE, "%s has too many axes", gm_show_type(out).text);
    GM_TRY(gm_expect(call->in[1], "the ids", gm_with_dtype(out, GM_I32), err));
    GM_TRY(gm_expect(call->in[0], "the values", *out, err));
    out->axes[out->rank++] = *(const gm_axis *)call->attrs;
    return GM_OK;
}

static void spread_grad(gm_tape *tape, const gm_node *node) {
    gm_add_grad(tape, node->in[0], gm_pick(gm_tape_graph(tape), gm_grad_of(tape, node->out[0]), node->in[1]));
}

static gm_node spread_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    ((gm_axis *)node.attrs)->size = gm_columns(&parts->out[0]);
    return gm_localize_ids(g, node, parts);
}

const gm_op gm_op_spread = {.name = "spread",
                            .inputs = 2,
                            .outputs = 1,
                            .attrs_size = sizeof(gm_axis),
                            .infer = spread_infer,
                            .grad = spread_grad,
                            .axes = "*,*->*v",
                            .localize = spread_localize,
                            GM_KERNELS(spread)};

gm_val gm_spread(gm_graph *g, gm_val values, gm_val ids, gm_axis axis) {
    return gm_emit(g, &gm_op_spread, GM_IN(values, ids), &axis).out[0];
}
