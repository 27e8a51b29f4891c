#include "core/ops/convolution/op.h"

#include <inttypes.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/cast/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/gradient.h"

int64_t gm_convolution_parts(const gm_call *call) {
    const int64_t least_pixels = 512, shares_for_balance = 4;
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    int64_t blocks = GM_CEIL_DIV(n.x.depth, GM_KERNEL_BLOCK) * GM_CEIL_DIV(n.y.depth, GM_KERNEL_BLOCK);
    if (call->op != &gm_op_convolution_back_weight || blocks % call->threads == 0) return 1;
    int64_t wanted = GM_MIN(call->threads, GM_CEIL_DIV(shares_for_balance * call->threads, blocks));
    return GM_MIN(wanted, GM_CEIL_DIV(n.batch * n.y.height * n.y.width, least_pixels));
}

/* The costs are in products for each pair of channels. */
bool gm_suits_winograd(const gm_call *call) {
    const int64_t least_depth = 16, to_transform_the_kernel = 256;
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    if (n.kernel_height != 3 || n.kernel_width != 3 || n.stride != 1 || n.padding > 2) return false;
    int64_t patches = n.batch * GM_CEIL_DIV(n.y.height, 2) * GM_CEIL_DIV(n.y.width, 2);
    int64_t direct = n.batch * (3 * n.y.height - 2 * n.padding) * (3 * n.y.width - 2 * n.padding);
    return GM_MIN(n.x.depth, n.y.depth) >= least_depth &&
           (GM_WINOGRAD_POINTS * patches + to_transform_the_kernel) * 5 < direct * 4;
}

/* For each tap or point, the kernel's matrix with whole blocks of columns. */
static int64_t packed_floats(const gm_call *call, int64_t taps) {
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    bool reversed = call->op == &gm_op_convolution_back_input;
    int64_t from = reversed ? n.y.depth : n.x.depth, to = reversed ? n.x.depth : n.y.depth;
    return taps * from * GM_ROUND_UP(to, GM_KERNEL_BLOCK);
}

int64_t gm_winograd_shared_floats(const gm_call *call) {
    return packed_floats(call, call->op == &gm_op_convolution_back_weight ? 9 * gm_convolution_parts(call)
                                                                          : GM_WINOGRAD_POINTS);
}

int64_t gm_winograd_own_floats(const gm_call *call) {
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    int64_t block = gm_winograd_stride(GM_KERNEL_BLOCK);
    if (call->op == &gm_op_convolution_back_weight)
        return GM_WINOGRAD_POINTS * (2 * block + GM_KERNEL_BLOCK * GM_KERNEL_BLOCK + 16);
    return GM_WINOGRAD_POINTS * (gm_winograd_stride(call->op == &gm_op_convolution ? n.x.depth : n.y.depth) + block);
}

int64_t gm_padded_floats(const gm_call *call) {
    const int64_t most_depth = 8;
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    if (call->op == &gm_op_convolution_back_input || !n.padding || n.x.depth > most_depth) return 0;
    return n.batch * (n.x.height + 2 * n.padding) * (n.x.width + 2 * n.padding) * n.x.depth;
}

int64_t gm_convolution_work_floats(const gm_call *call) {
    if (gm_suits_winograd(call)) return gm_winograd_shared_floats(call) + call->threads * gm_winograd_own_floats(call);
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    return packed_floats(call, gm_convolution_parts(call) * n.kernel_height * n.kernel_width) + gm_padded_floats(call);
}

static int64_t convolution_scratch(const gm_call *call) {
    int64_t floats = gm_convolution_work_floats(call);
    if (call->in[0].type->dtype != GM_F32) floats += gm_elements(call->in[0].type) + gm_elements(call->in[1].type);
    return floats * (int64_t)sizeof(float);
}

static double convolution_flops(const gm_call *call) {
    gm_convolution_sizes n = gm_sizes_of_convolution(call);
    return 2.0 * (double)(n.batch * n.y.height * n.y.width * n.y.depth) *
           (double)(n.kernel_height * n.kernel_width * n.x.depth);
}

static gm_status convolution_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_convolution_attrs *attrs = call->attrs;
    const gm_type *x = call->in[0].type, *weight = call->in[1].type;
    if (x->dtype == GM_I32 || x->rank != 4)
        return gm_fail(err, GM_E_SHAPE, "the input is %s, but should be real images [batch, height, width, channels]",
                       gm_show_type(x).text);
    if (weight->dtype != x->dtype || weight->rank != 4 || weight->axes[2].size != gm_columns(x))
        return gm_fail(err, GM_E_SHAPE,
                       "the kernel is %s, but for %s it should be [height, width, %" PRId64 ", features]",
                       gm_show_type(weight).text, gm_show_type(x).text, gm_columns(x));
    out[0] = gm_with_dtype(x, GM_F32);
    out[0].axes[3] = weight->axes[3];
    for (int i = 0; i < 2; i++) {
        int64_t room = x->axes[i + 1].size + 2 * attrs->padding - weight->axes[i].size;
        if (room < 0)
            return gm_fail(err, GM_E_SHAPE,
                           "a kernel of %" PRId64 " by %" PRId64 " does not fit in %s with a padding of %" PRId64,
                           weight->axes[0].size, weight->axes[1].size, gm_show_type(x).text, attrs->padding);
        out[0].axes[i + 1].size = room / attrs->stride + 1;
    }
    out[1] = out[0];
    return gm_expect(call->in[2], "the bias", GM_TYPE(GM_F32, weight->axes[3]), err);
}

static void convolution_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_convolution_attrs attrs = *(const gm_convolution_attrs *)node->attrs;
    gm_val x = node->in[0], weight = node->in[1], dz = gm_grad_of(tape, node->out[0]);
    gm_type images = gm_type_of(g, x), kernel = gm_type_of(g, weight);
    if (attrs.activation != GM_IDENTITY) dz = gm_multiply(g, dz, node->out[1]);
    gm_add_grad(tape, node->in[2], gm_emit(g, &gm_op_sum_rows, GM_IN(dz), NULL).out[0]);
    dz = gm_round_to(g, dz, images.dtype);

    attrs = (gm_convolution_attrs){attrs.stride, attrs.padding, attrs.tf32, .result = GM_CONVOLUTION_DW,
                                   .area = {kernel.axes[0], kernel.axes[1]}};
    gm_add_grad(tape, weight, gm_emit(g, &gm_op_convolution_back_weight, GM_IN(x, dz), &attrs).out[0]);
    attrs.result = GM_CONVOLUTION_DX;
    attrs.area[0] = images.axes[1];
    attrs.area[1] = images.axes[2];
    gm_add_grad(tape, x, gm_emit(g, &gm_op_convolution_back_input, GM_IN(dz, weight), &attrs).out[0]);
}

static bool convolution_absorb(gm_node *node, const gm_node *reader) {
    gm_convolution_attrs *attrs = node->attrs;
    if (reader->op != &gm_op_activate || attrs->activation != GM_IDENTITY) return false;
    attrs->activation = *(const gm_activation *)reader->attrs;
    return true;
}

static bool convolution_unfuse(gm_graph *g, const gm_node *node, gm_val *out) {
    gm_convolution_attrs plain = *(const gm_convolution_attrs *)node->attrs;
    gm_activation activation = plain.activation;
    if (!node->in[2].id && activation == GM_IDENTITY) return false;
    plain.activation = GM_IDENTITY;
    out[0] = gm_emit(g, &gm_op_convolution, GM_IN(node->in[0], node->in[1]), &plain).out[0];
    if (node->in[2].id) out[0] = gm_broadcast(g, out[0], GM_PLUS, node->in[2]);
    if (activation == GM_IDENTITY) return true;
    gm_node activated = gm_emit(g, &gm_op_activate, GM_IN(out[0]), &activation);
    out[0] = activated.out[0];
    out[1] = activated.out[1];
    return true;
}

const gm_op gm_op_convolution = {.name = "convolution",
                                 .inputs = 3,
                                 .outputs = 2,
                                 .attrs_size = sizeof(gm_convolution_attrs),
                                 .optional_inputs = GM_BIT(2),
                                 .optional_outputs = GM_BIT(1),
                                 .infer = convolution_infer,
                                 .grad = convolution_grad,
                                 .absorb = convolution_absorb,
                                 .flops = convolution_flops,
                                 .scratch = convolution_scratch,
                                 .axes = "b__c,__cf,f->b__f,b__f",
                                 .unfuse = convolution_unfuse,
                                 GM_KERNELS(convolution)};

gm_val gm_convolve(gm_graph *g, gm_val x, gm_val weight, gm_val bias, int64_t stride, int64_t padding) {
    gm_precision precision = gm_pass_of(g)->precision;
    gm_convolution_attrs attrs = {stride, padding, .tf32 = precision == GM_PRECISION_TF32};
    x = gm_round_to(g, x, gm_factor_dtype(precision));
    return gm_emit(g, &gm_op_convolution, GM_IN(x, gm_round_to(g, weight, gm_factor_dtype(precision)), bias), &attrs)
        .out[0];
}

static gm_status back_input_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_axis *area = ((const gm_convolution_attrs *)call->attrs)->area;
    out[0] = GM_TYPE(GM_F32, call->in[0].type->axes[0], area[0], area[1], call->in[1].type->axes[2]);
    return GM_OK;
}

const gm_op gm_op_convolution_back_input = {.name = "convolution_back_input",
                                            .inputs = 2,
                                            .outputs = 1,
                                            .attrs_size = sizeof(gm_convolution_attrs),
                                            .infer = back_input_infer,
                                            .flops = convolution_flops,
                                            .scratch = convolution_scratch,
                                            .axes = "b__f,__cf->b__c",
                                            GM_KERNELS(convolution_back_input)};

static gm_status back_weight_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_axis *area = ((const gm_convolution_attrs *)call->attrs)->area;
    out[0] = GM_TYPE(GM_F32, area[0], area[1], call->in[0].type->axes[3], call->in[1].type->axes[3]);
    return GM_OK;
}

const gm_op gm_op_convolution_back_weight = {.name = "convolution_back_weight",
                                             .inputs = 2,
                                             .outputs = 1,
                                             .attrs_size = sizeof(gm_convolution_attrs),
                                             .infer = back_weight_infer,
                                             .flops = convolution_flops,
                                             .scratch = convolution_scratch,
                                             .axes = "b__c,b__f->__cf",
                                             GM_KERNELS(convolution_back_weight)};
