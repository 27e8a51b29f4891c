#include "core/ops/expert_product/op.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/cast/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/gradient.h"

static gm_status product_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_expert_attrs *attrs = call->attrs;
    const gm_type *x = call->in[GM_EXPERT_X].type, *weight = call->in[GM_EXPERT_WEIGHT].type;
    if (x->dtype != GM_F32 || x->rank != 4 || weight->dtype != attrs->rounded || weight->rank != 3 ||
        weight->axes[0].size != x->axes[0].size || weight->axes[1 + attrs->transposed].size != gm_columns(x))
        return gm_fail(err, GM_E_SHAPE, "cannot multiply %s by %s", gm_show_type(x).text, gm_show_type(weight).text);
    out[0] = *x;
    out[0].axes[3] = weight->axes[2 - attrs->transposed];
    out[1] = out[0];
    GM_TRY(gm_expect(call->in[GM_EXPERT_FILLED], "the counts", GM_TYPE(GM_F32, x->axes[1], x->axes[0]), err));
    return gm_expect(call->in[GM_EXPERT_BIAS], "the bias", GM_TYPE(GM_F32, x->axes[0], out[0].axes[3]), err);
}

static void experts_first(const gm_call *call, gm_layout *layout) {
    (void)call;
    layout->first = 'e';
}

static gm_status multiply_infer(const gm_call *call, gm_type *out, gm_error *err) {
    return gm_op_multiply.infer(call, out, err);
}

/* The plain `multiply`, but a mesh leaves it with the experts, where fusion then finds it. */
static const gm_op multiply_slots = {.name = "multiply",
                                     .inputs = 2,
                                     .outputs = 1,
                                     .overwrites = GM_BIT(0) | GM_BIT(1),
                                     .infer = multiply_infer,
                                     .axes = "eg_n,eg_n->eg_n",
                                     .layout = experts_first,
                                     GM_KERNELS(multiply)};

static void product_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_expert_attrs back = *(const gm_expert_attrs *)node->attrs;
    const gm_val *in = node->in;
    gm_val dz = gm_grad_of(tape, node->out[0]), filled = in[GM_EXPERT_FILLED];
    if (back.activation != GM_IDENTITY) dz = gm_emit(g, &multiply_slots, GM_IN(dz, node->out[1]), NULL).out[0];
    back.activation = GM_IDENTITY;
    gm_add_grad(tape, in[GM_EXPERT_BIAS], gm_emit(g, &gm_op_expert_sum, GM_IN(dz, filled), NULL).out[0]);
    gm_add_grad(tape, in[GM_EXPERT_WEIGHT],
                gm_emit(g, &gm_op_expert_product_back, GM_IN(in[GM_EXPERT_X], filled, dz), &back).out[0]);
    back.transposed = true;
    gm_add_grad(tape, in[GM_EXPERT_X], gm_emit(g, node->op, GM_IN(dz, filled, in[GM_EXPERT_WEIGHT]), &back).out[0]);
}

/* In the backward pass, this keeps the activation's slopes from costing anything in empty slots. */
static bool product_absorb(gm_node *node, const gm_node *reader) {
    const gm_expert_attrs *attrs = node->attrs;
    if (reader->op != &multiply_slots || !attrs->transposed || node->in[GM_EXPERT_FACTORS].id) return false;
    node->in[GM_EXPERT_FACTORS] = reader->in[reader->in[0].id == node->out[0].id];
    return true;
}

static void product_layout(const gm_call *call, gm_layout *layout) {
    const gm_expert_attrs *attrs = call->attrs;
    char in = attrs->activation == GM_IDENTITY ? 'k' : '_'; /* An activation needs whole sums. */
    gm_label_axes(layout, "eg_%c,ge,e%c%c,en,eg_n->eg_n,eg_n", in, attrs->transposed ? 'n' : in,
                  attrs->transposed ? in : 'n');
    experts_first(call, layout);
}

/* Of the terms of a sum, only the first has the bias. The others read it too, so that all ranks make the same
 * collectives. */
static gm_node product_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    gm_val *bias = &node.in[GM_EXPERT_BIAS];
    if (bias->id && gm_part_of(parts, 'k').first > 0) *bias = gm_affine(g, *bias, 0, 0);
    return gm_emit(g, node.op, node.in, node.attrs);
}

static double product_flops(const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    double rows = (double)(n.experts * n.rows) * ((const gm_expert_attrs *)call->attrs)->most_filled;
    return 2 * rows * (double)n.in * (double)n.out;
}

/* For one expert at a time: the numbers of its filled rows, two packed matrices, and its weight in float32. */
static int64_t product_scratch(const gm_call *call) {
    gm_expert_sizes n = gm_expert_sizes_of(call);
    int64_t weight = ((const gm_expert_attrs *)call->attrs)->rounded == GM_F32 ? 0 : n.in * n.out;
    return GM_ROUND_UP(n.rows, 8) * ((int64_t)sizeof(int64_t) + (n.in + n.out) * (int64_t)sizeof(float)) +
           weight * (int64_t)sizeof(float);
}

const gm_op gm_op_expert_product = {.name = "expert_product",
                                    .inputs = GM_EXPERT_INPUTS,
                                    .outputs = 2,
                                    .attrs_size = sizeof(gm_expert_attrs),
                                    .optional_inputs = GM_BIT(GM_EXPERT_BIAS) | GM_BIT(GM_EXPERT_FACTORS),
                                    .optional_outputs = GM_BIT(1),
                                    .infer = product_infer,
                                    .grad = product_grad,
                                    .absorb = product_absorb,
                                    .flops = product_flops,
                                    .scratch = product_scratch,
                                    .layout = product_layout,
                                    .localize = product_localize,
                                    GM_KERNELS(expert_product)};

gm_val gm_expert_product(gm_graph *g, gm_val x, const gm_routes *routes, gm_val weight, gm_val bias,
                         gm_activation activation) {
    gm_precision precision = gm_pass_of(g)->precision;
    gm_expert_attrs attrs = {.tf32 = precision == GM_PRECISION_TF32,
                             .rounded = precision == GM_PRECISION_BF16   ? GM_BF16
                                        : precision == GM_PRECISION_FP16 ? GM_F16
                                                                         : GM_F32,
                             .activation = activation,
                             .most_filled = routes->most_filled};
    weight = gm_round_to(g, weight, attrs.rounded);
    return gm_emit(g, &gm_op_expert_product, GM_IN(x, routes->filled, weight, bias), &attrs).out[0];
}

static gm_status product_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_type *x = call->in[GM_EXPERT_X].type;
    out[0] = GM_TYPE(GM_F32, x->axes[0], x->axes[3], call->in[GM_EXPERT_DZ].type->axes[3]);
    return GM_OK;
}

const gm_op gm_op_expert_product_back = {.name = "expert_product_back",
                                         .inputs = 3,
                                         .outputs = 1,
                                         .attrs_size = sizeof(gm_expert_attrs),
                                         .infer = product_back_infer,
                                         .flops = product_flops,
                                         .scratch = product_scratch,
                                         .axes = "eg_k,ge,eg_n->ekn",
                                         .layout = experts_first,
                                         GM_KERNELS(expert_product_back)};

static gm_status sum_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_type *x = call->in[GM_EXPERT_X].type;
    out[0] = GM_TYPE(GM_F32, x->axes[0], x->axes[3]);
    return GM_OK;
}

const gm_op gm_op_expert_sum = {.name = "expert_sum",
                                .inputs = 2,
                                .outputs = 1,
                                .infer = sum_infer,
                                .axes = "eg_n,ge->en",
                                .layout = experts_first,
                                GM_KERNELS(expert_sum)};
