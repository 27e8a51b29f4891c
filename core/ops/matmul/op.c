#include "core/ops/matmul/op.h"

#include "core/ops/cast/op.h"
#include "core/ops/gradient.h"

/* A matrix's rows, or its columns. */
static gm_axis side_of(const gm_type *type, bool columns) { return type->axes[type->rank - 2 + columns]; }

static gm_status matmul_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_matmul_attrs *attrs = call->attrs;
    const gm_type *a = call->in[0].type, *b = call->in[1].type;
    bool fits = a->dtype != GM_I32 && a->dtype == b->dtype && a->rank >= 2 && a->rank == b->rank &&
                side_of(a, !attrs->a_transposed).size == side_of(b, attrs->b_transposed).size;
    for (int i = 0; fits && i < a->rank - 2; i++) fits = a->axes[i].size == b->axes[i].size;
    if (!fits)
        return gm_fail(err, GM_E_SHAPE, "cannot multiply %s by %s: they should be real, [..., m, k] and [..., k, n]",
                       gm_show_type(a).text, gm_show_type(b).text);
    out[0] = gm_with_dtype(a, GM_F32);
    out[0].axes[a->rank - 2] = (gm_axis){attrs->names[0], side_of(a, attrs->a_transposed).size};
    out[0].axes[a->rank - 1] = (gm_axis){attrs->names[1], side_of(b, !attrs->b_transposed).size};
    return GM_OK;
}

static void add_product(gm_tape *tape, gm_val of, gm_val a, gm_val b, gm_matmul_attrs attrs) {
    gm_graph *g = gm_tape_graph(tape);
    gm_type type = gm_type_of(g, of);
    for (int i = 0; i < 2; i++) attrs.names[i] = side_of(&type, i).name;
    gm_add_grad(tape, of, gm_emit(g, &gm_op_matmul, GM_IN(a, b), &attrs).out[0]);
}

static void matmul_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    bool tf32 = ((const gm_matmul_attrs *)node->attrs)->tf32;
    gm_val a = node->in[0], b = node->in[1],
           dc = gm_round_to(g, gm_grad_of(tape, node->out[0]), gm_type_of(g, a).dtype);
    add_product(tape, a, dc, b, (gm_matmul_attrs){.b_transposed = true, .tf32 = tf32});
    add_product(tape, b, a, dc, (gm_matmul_attrs){.a_transposed = true, .tf32 = tf32});
}

static double matmul_flops(const gm_call *call) {
    return 2.0 * (double)gm_elements(call->out[0].type) * (double)gm_sizes_of_matmul(call).k;
}

/* The CPU widens 16-bit factors again before it multiplies them. */
static int64_t matmul_scratch(const gm_call *call) {
    return call->in[0].type->dtype == GM_F32 ? 0 : 2 * (gm_bytes(call->in[0].type) + gm_bytes(call->in[1].type));
}

static void matmul_layout(const gm_call *call, gm_layout *layout) {
    const gm_matmul_attrs *attrs = call->attrs;
    gm_label_axes(layout, "*%s,*%s->*mn", attrs->a_transposed ? "km" : "mk", attrs->b_transposed ? "nk" : "kn");
}

const gm_op gm_op_matmul = {.name = "matmul",
                            .inputs = 2,
                            .outputs = 1,
                            .attrs_size = sizeof(gm_matmul_attrs),
                            .infer = matmul_infer,
                            .grad = matmul_grad,
                            .flops = matmul_flops,
                            .scratch = matmul_scratch,
                            .layout = matmul_layout,
                            GM_KERNELS(matmul)};

gm_val gm_matmul(gm_graph *g, gm_val a, gm_val b) {
    gm_precision precision = gm_pass_of(g)->precision;
    gm_type left = gm_type_of(g, a), right = gm_type_of(g, b);
    gm_matmul_attrs attrs = {.tf32 = precision == GM_PRECISION_TF32};
    if (left.rank >= 2 && right.rank >= 2) {
        attrs.names[0] = side_of(&left, false).name;
        attrs.names[1] = side_of(&right, true).name;
    }
    a = gm_round_to(g, a, gm_factor_dtype(precision));
    return gm_emit(g, &gm_op_matmul, GM_IN(a, gm_round_to(g, b, gm_factor_dtype(precision))), &attrs).out[0];
}
