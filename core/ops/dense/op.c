#include "core/ops/dense/op.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/cast/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/gradient.h"

static gm_status dense_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_dense_attrs *attrs = call->attrs;
    const gm_type *x = call->in[GM_DENSE_X].type, *weight = call->in[GM_DENSE_WEIGHT].type;
    if (x->dtype == GM_I32 || weight->dtype != x->dtype || x->rank < 1 || weight->rank != 2 ||
        gm_columns(x) != weight->axes[attrs->transposed].size)
        return gm_fail(err, GM_E_SHAPE, "cannot multiply %s by %s%s", gm_show_type(x).text, gm_show_type(weight).text,
                       attrs->transposed ? " transposed" : "");
    gm_axis features = weight->axes[!attrs->transposed];
    out[0] = gm_with_dtype(x, GM_F32);
    out[0].axes[x->rank - 1] = features;
    out[1] = out[0];
    return gm_expect(call->in[GM_DENSE_BIAS], "the bias", GM_TYPE(GM_F32, features), err);
}

static gm_val emit_dense(gm_graph *g, gm_val x, gm_val weight, gm_val bias, bool transposed) {
    gm_precision precision = gm_pass_of(g)->precision;
    gm_dtype dtype = gm_factor_dtype(precision);
    gm_dense_attrs attrs = {
        .transposed = transposed, .tf32 = precision == GM_PRECISION_TF32, .by_rows = gm_pass_of(g)->predicting};
    x = gm_round_to(g, x, dtype);
    return gm_emit(g, &gm_op_dense, GM_IN(x, gm_round_to(g, weight, dtype), bias), &attrs).out[0];
}

static void dense_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    const gm_dense_attrs *attrs = node->attrs;
    const gm_val *in = node->in;
    gm_val dz = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, in[GM_DENSE_RESIDUAL], dz);
    if (in[GM_DENSE_CLOCK].id) dz = gm_emit(g, &gm_op_dropout, GM_IN(dz, in[GM_DENSE_CLOCK]), &attrs->dropout).out[0];
    if (attrs->activation != GM_IDENTITY) dz = gm_multiply(g, dz, node->out[1]);

    gm_add_grad(tape, in[GM_DENSE_BIAS], gm_emit(g, &gm_op_sum_rows, GM_IN(dz), NULL).out[0]);
    dz = gm_round_to(g, dz, gm_type_of(g, in[GM_DENSE_X]).dtype);
    gm_add_grad(tape, in[GM_DENSE_WEIGHT], gm_emit(g, &gm_op_dense_back, GM_IN(in[GM_DENSE_X], dz), attrs).out[0]);
    gm_dense_attrs reversed = {.transposed = !attrs->transposed, .tf32 = attrs->tf32};
    gm_add_grad(tape, in[GM_DENSE_X], gm_emit(g, &gm_op_dense, GM_IN(dz, in[GM_DENSE_WEIGHT]), &reversed).out[0]);
}

/* The epilogue has a fixed order, so each part can join only while no later one has. */
static bool dense_absorb(gm_node *node, const gm_node *reader) {
    gm_dense_attrs *attrs = node->attrs;
    bool drops = node->in[GM_DENSE_CLOCK].id, adds = node->in[GM_DENSE_RESIDUAL].id;
    if (reader->op == &gm_op_activate && attrs->activation == GM_IDENTITY && !drops && !adds) {
        attrs->activation = *(const gm_activation *)reader->attrs;
        return true;
    }
    if (reader->op == &gm_op_dropout && !drops && !adds) {
        attrs->dropout = *(const gm_dropout_attrs *)reader->attrs;
        node->in[GM_DENSE_CLOCK] = reader->in[1];
        return true;
    }
    return gm_absorb_add(node, reader, GM_DENSE_RESIDUAL);
}

static bool dense_unfuse(gm_graph *g, const gm_node *node, gm_val *out) {
    const gm_dense_attrs *attrs = node->attrs;
    const gm_val *in = node->in;
    bool activates = attrs->activation != GM_IDENTITY;
    if (!in[GM_DENSE_BIAS].id && !activates && !in[GM_DENSE_CLOCK].id && !in[GM_DENSE_RESIDUAL].id) return false;
    gm_dense_attrs plain = {.transposed = attrs->transposed, .tf32 = attrs->tf32, .by_rows = attrs->by_rows};
    gm_val y = gm_emit(g, &gm_op_dense, GM_IN(in[GM_DENSE_X], in[GM_DENSE_WEIGHT]), &plain).out[0];
    if (in[GM_DENSE_BIAS].id) y = gm_broadcast(g, y, GM_PLUS, in[GM_DENSE_BIAS]);
    if (activates) {
        gm_node activation = gm_emit(g, &gm_op_activate, GM_IN(y), &attrs->activation);
        y = activation.out[0];
        out[1] = activation.out[1];
    }
    if (in[GM_DENSE_CLOCK].id) y = gm_emit(g, &gm_op_dropout, GM_IN(y, in[GM_DENSE_CLOCK]), &attrs->dropout).out[0];
    out[0] = in[GM_DENSE_RESIDUAL].id ? gm_add(g, y, in[GM_DENSE_RESIDUAL]) : y;
    return true;
}

static const char *weight_labels(const gm_call *call) {
    return ((const gm_dense_attrs *)call->attrs)->transposed ? "nk" : "kn";
}

static void dense_layout(const gm_call *call, gm_layout *layout) {
    const char *rows = call->in[GM_DENSE_CLOCK].type ? "b." : "*";
    gm_label_axes(layout, "%sk,%s,n,,%sn->%sn,%sn", rows, weight_labels(call), rows, rows, rows);
}

static gm_node dense_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    gm_localize_dropout(&((gm_dense_attrs *)node.attrs)->dropout, parts);
    return gm_emit(g, node.op, node.in, node.attrs);
}

static double dense_flops(const gm_call *call) {
    return 2.0 * (double)gm_rows(call->in[0].type) *
           (double)gm_elements(call->op == &gm_op_dense ? call->in[GM_DENSE_WEIGHT].type : call->out[0].type);
}

/* The CPU widens 16-bit factors again before it multiplies them. */
static int64_t dense_scratch(const gm_call *call) {
    return call->in[0].type->dtype == GM_F32 ? 0 : 2 * (gm_bytes(call->in[0].type) + gm_bytes(call->in[1].type));
}

const gm_op gm_op_dense = {.name = "dense",
                           .inputs = GM_DENSE_INPUTS,
                           .outputs = 2,
                           .attrs_size = sizeof(gm_dense_attrs),
                           .optional_inputs =
                               GM_BIT(GM_DENSE_BIAS) | GM_BIT(GM_DENSE_CLOCK) | GM_BIT(GM_DENSE_RESIDUAL),
                           .optional_outputs = GM_BIT(1),
                           .infer = dense_infer,
                           .grad = dense_grad,
                           .absorb = dense_absorb,
                           .flops = dense_flops,
                           .scratch = dense_scratch,
                           .layout = dense_layout,
                           .localize = dense_localize,
                           .unfuse = dense_unfuse,
                           GM_KERNELS(dense)};

gm_val gm_dense(gm_graph *g, gm_val x, gm_val weight, gm_val bias) { return emit_dense(g, x, weight, bias, false); }

gm_val gm_dense_transposed(gm_graph *g, gm_val x, gm_val weight, gm_val bias) {
    return emit_dense(g, x, weight, bias, true);
}

static gm_status dense_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_dense_attrs *attrs = call->attrs;
    const gm_type *x = call->in[0].type, *dz = call->in[1].type;
    gm_axis from = x->axes[x->rank - 1], to = dz->axes[dz->rank - 1];
    out[0] = attrs->transposed ? GM_TYPE(GM_F32, to, from) : GM_TYPE(GM_F32, from, to);
    return GM_OK;
}

static void dense_back_layout(const gm_call *call, gm_layout *layout) {
    gm_label_axes(layout, "*k,*n->%s", weight_labels(call));
}

const gm_op gm_op_dense_back = {.name = "dense_back",
                                .inputs = 2,
                                .outputs = 1,
                                .attrs_size = sizeof(gm_dense_attrs),
                                .infer = dense_back_infer,
                                .flops = dense_flops,
                                .scratch = dense_scratch,
                                .layout = dense_back_layout,
                                GM_KERNELS(dense_back)};

static gm_status sum_rows_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_type *x = call->in[0].type;
    out[0] = GM_TYPE(GM_F32, x->axes[x->rank - 1]);
    return GM_OK;
}

static int64_t sum_rows_scratch(const gm_call *call) {
    return call->threads * gm_sums_stride(call) * (int64_t)sizeof(float);
}

const gm_op gm_op_sum_rows = {.name = "sum_rows",
                              .inputs = 1,
                              .outputs = 1,
                              .infer = sum_rows_infer,
                              .scratch = sum_rows_scratch,
                              .axes = "*n->n",
                              GM_KERNELS(sum_rows)};
