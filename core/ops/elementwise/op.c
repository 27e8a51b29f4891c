#include "core/ops/elementwise/op.h"

#include <string.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/gradient.h"

static gm_status map_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = out[1] = gm_with_dtype(call->in[0].type, GM_F32);
    return gm_expect(call->in[0], "the input", out[0], err);
}

static void map_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    const gm_map_attrs *attrs = node->attrs;
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[0],
                attrs->function == GM_MAP_AFFINE ? gm_affine(g, dy, attrs->a, 0) : gm_multiply(g, dy, node->out[1]));
}

static void map_layout(const gm_call *call, gm_layout *layout) {
    const gm_map_attrs *attrs = call->attrs;
    if (attrs->function == GM_MAP_AFFINE && attrs->b == 0) layout->linear = GM_BIT(0);
}

const gm_op gm_op_map = {.name = "map",
                         .inputs = 1,
                         .outputs = 2,
                         .attrs_size = sizeof(gm_map_attrs),
                         .optional_outputs = GM_BIT(1),
                         .overwrites = GM_BIT(0),
                         .infer = map_infer,
                         .grad = map_grad,
                         .axes = "*->*,*",
                         .layout = map_layout,
                         GM_KERNELS(map)};

gm_val gm_map(gm_graph *g, gm_val x, gm_map_attrs attrs) {
    if (attrs.function == GM_MAP_POWER && attrs.a == 2) return gm_multiply(g, x, x); /* Far quicker than powf. */
    return gm_emit(g, &gm_op_map, GM_IN(x), &attrs).out[0];
}

gm_val gm_affine(gm_graph *g, gm_val x, double scale, double shift) {
    if (scale == 1 && shift == 0 && gm_type_of(g, x).dtype == GM_F32) return x;
    return gm_map(g, x, (gm_map_attrs){GM_MAP_AFFINE, (float)scale, (float)shift});
}

static void no_grad(gm_tape *tape, const gm_node *node) { (void)tape, (void)node; }

const gm_op gm_op_stop_gradient = {.name = "stop_gradient",
                                   .inputs = 1,
                                   .outputs = 1,
                                   .overwrites = GM_BIT(0),
                                   .infer = map_infer,
                                   .grad = no_grad,
                                   .axes = "*->*",
                                   GM_KERNELS(stop_gradient)};

gm_val gm_stop_gradient(gm_graph *g, gm_val x) { return gm_emit(g, &gm_op_stop_gradient, GM_IN(x), NULL).out[0]; }

static gm_status to_real_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_F32);
    return gm_expect(call->in[0], "the input", gm_with_dtype(out, GM_I32), err);
}

const gm_op gm_op_to_real = {
    .name = "to_real", .inputs = 1, .outputs = 1, .infer = to_real_infer, .axes = "*->*", GM_KERNELS(to_real)};

gm_val gm_to_real(gm_graph *g, gm_val ids) { return gm_emit(g, &gm_op_to_real, GM_IN(ids), NULL).out[0]; }

/* NULL, or why the operands do not go together. */
static const char *match_axes(const gm_type *a, const gm_type *b, gm_type *result) {
    const gm_type *shorter = b->rank > a->rank ? a : b;
    *result = b->rank > a->rank ? *b : *a;
    if (a->dtype != GM_F32 || b->dtype != GM_F32) return "both must be real";
    gm_axis *matched = &result->axes[result->rank - shorter->rank];
    /* It would pass unnoticed wherever the batch happens to have that axis's extent. */
    if (shorter->rank && !strcmp(shorter->axes[0].name, "batch") && strcmp(matched->name, "batch") != 0 &&
        shorter->rank < result->rank)
        return "axes are matched from the last, which puts the batch against another axis";
    for (int i = 0; i < shorter->rank; i++) {
        if (shorter->axes[i].size == 1 || shorter->axes[i].size == matched[i].size) continue;
        if (matched[i].size != 1) return "axes are matched from the last, and must have the same extent, or 1";
        matched[i] = shorter->axes[i];
    }
    return NULL;
}

static gm_status broadcast_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_type *a = call->in[0].type, *b = call->in[1].type;
    const char *why = match_axes(a, b, out);
    if (!why) return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "cannot compute %s %c %s: %s", gm_show_type(a).text,
                   "+-*/"[*(const gm_operator *)call->attrs], gm_show_type(b).text, why);
}

/* Sums over the axes along which the operand was repeated. */
static gm_val sum_like(gm_graph *g, gm_val x, gm_val operand) {
    gm_type have = gm_type_of(g, x), want = gm_type_of(g, operand);
    for (int i = 1; i <= have.rank; i++)
        if (have.axes[have.rank - i].size > 1 && (i > want.rank || want.axes[want.rank - i].size == 1))
            x = gm_sum_along(g, x, have.rank - i);
    return x;
}

static void broadcast_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_operator how = *(const gm_operator *)node->attrs;
    gm_val a = node->in[0], b = node->in[1], da = gm_grad_of(tape, node->out[0]), db = da;
    if (how == GM_TIMES || how == GM_OVER) {
        da = gm_broadcast(g, da, how, b);
        db = how == GM_TIMES ? gm_broadcast(g, db, GM_TIMES, a) : gm_multiply(g, da, node->out[0]);
    }
    gm_add_grad(tape, a, sum_like(g, da, a));
    gm_add_grad(tape, b, gm_affine(g, sum_like(g, db, b), how == GM_MINUS || how == GM_OVER ? -1 : 1, 0));
}

const gm_op gm_op_broadcast = {.name = "broadcast",
                               .inputs = 2,
                               .outputs = 1,
                               .attrs_size = sizeof(gm_operator),
                               .infer = broadcast_infer,
                               .grad = broadcast_grad,
                               .axes = "*,*->*",
                               GM_KERNELS(broadcast)};

gm_val gm_broadcast(gm_graph *g, gm_val a, gm_operator how, gm_val b) {
    gm_type first = gm_type_of(g, a), second = gm_type_of(g, b);
    /* The plain ops work in place, and fuse. */
    bool plain = first.dtype == GM_F32 && gm_type_equal(&first, &second);
    if (plain && how == GM_PLUS) return gm_add(g, a, b);
    if (plain && how == GM_TIMES) return gm_multiply(g, a, b);
    return gm_emit(g, &gm_op_broadcast, GM_IN(a, b), &how).out[0];
}
