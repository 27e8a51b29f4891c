#include "core/ops/cross_entropy/op.h"

#include "core/ops/embedding/op.h"
#include "core/ops/exchange/op.h"
#include "core/ops/gradient.h"

static gm_status cross_entropy_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_type *logits = call->in[0].type;
    if (logits->dtype != GM_F32 || logits->rank < 1 || gm_columns(logits) > INT32_MAX)
        return gm_fail(err, GM_E_SHAPE, "the logits are %s, but should be real vectors with fewer than 2^31 classes",
                       gm_show_type(logits).text);
    out[0] = out[1] = out[2] = GM_SCALAR(GM_F32);
    out[3] = gm_without_last_axis(logits);
    return gm_expect(call->in[1], "the target", gm_with_dtype(&out[3], GM_I32), err);
}

static void cross_entropy_grad(gm_tape *tape, const gm_node *node) {
    const gm_val *in = GM_IN(node->in[0], node->in[1], node->out[3], gm_grad_of(tape, node->out[0]));
    gm_graph *g = gm_tape_graph(tape);
    gm_add_grad(tape, node->in[0], gm_emit(g, &gm_op_cross_entropy_back, in, node->attrs).out[0]);
}

static int64_t cross_entropy_scratch(const gm_call *call) {
    return call->threads * (int64_t)sizeof(gm_cross_entropy_part);
}

static void cross_entropy_layout(const gm_call *call, gm_layout *layout) {
    (void)call;
    layout->joined = 'v';
}

/* With the classes split, ranks exchange a few numbers for each row, and never the logits. */
static gm_node cross_entropy_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    gm_part classes = gm_part_of(parts, 'v');
    if (classes.ranks < 2) return gm_emit(g, node.op, node.in, node.attrs);
    ((gm_cross_entropy_attrs *)node.attrs)->classes = classes;
    gm_val own = gm_emit(g, &gm_op_digest_logits, GM_IN(node.in[0], gm_own_ids(g, node.in[1], classes)), NULL).out[0];
    return gm_emit(g, &gm_op_join_digests, GM_IN(gm_stack_parts(g, own, classes), node.in[1]), node.attrs);
}

const gm_op gm_op_cross_entropy = {.name = "cross_entropy",
                                   .inputs = 2,
                                   .outputs = 4,
                                   .attrs_size = sizeof(gm_cross_entropy_attrs),
                                   .optional_outputs = GM_BIT(3),
                                   .infer = cross_entropy_infer,
                                   .grad = cross_entropy_grad,
                                   .scratch = cross_entropy_scratch,
                                   .axes = "*v,*->,,,*",
                                   .layout = cross_entropy_layout,
                                   .localize = cross_entropy_localize,
                                   GM_KERNELS(cross_entropy)};

gm_cross_entropy_sums gm_cross_entropy_with(gm_graph *g, gm_val logits, gm_val labels,
                                            gm_cross_entropy_options options) {
    gm_type type = gm_type_of(g, logits);
    gm_cross_entropy_attrs attrs = {{.count = gm_columns(&type), .whole = gm_columns(&type), .ranks = 1}, options};
    gm_node node = gm_emit(g, &gm_op_cross_entropy, GM_IN(logits, labels), &attrs);
    return (gm_cross_entropy_sums){node.out[0], node.out[1], node.out[2]};
}

gm_cross_entropy_sums gm_cross_entropy(gm_graph *g, gm_val logits, gm_val labels) {
    return gm_cross_entropy_with(g, logits, labels, (gm_cross_entropy_options){0});
}

static gm_status cross_entropy_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = *call->in[0].type;
    return GM_OK;
}

static gm_node cross_entropy_back_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    ((gm_cross_entropy_attrs *)node.attrs)->classes.first += gm_part_of(parts, 'v').first;
    return gm_emit(g, node.op, node.in, node.attrs);
}

const gm_op gm_op_cross_entropy_back = {.name = "cross_entropy_back",
                                        .inputs = 4,
                                        .outputs = 1,
                                        .overwrites = GM_BIT(0),
                                        .infer = cross_entropy_back_infer,
                                        .attrs_size = sizeof(gm_cross_entropy_attrs),
                                        .axes = "*v,*,*->*v",
                                        .localize = cross_entropy_back_localize,
                                        GM_KERNELS(cross_entropy_back)};

static gm_status digest_logits_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = GM_TYPE(GM_F32, {"rows", gm_rows(call->in[0].type)}, {"digest", sizeof(gm_logit_digest) / sizeof(float)});
    return GM_OK;
}

const gm_op gm_op_digest_logits = {
    .name = "digest_logits", .inputs = 2, .outputs = 1, .infer = digest_logits_infer, GM_KERNELS(digest_logits)};

static gm_status join_digests_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = out[1] = out[2] = GM_SCALAR(GM_F32);
    out[3] = gm_with_dtype(call->in[1].type, GM_F32);
    return GM_OK;
}

const gm_op gm_op_join_digests = {.name = "join_digests",
                                  .inputs = 2,
                                  .outputs = 4,
                                  .attrs_size = sizeof(gm_cross_entropy_attrs),
                                  .optional_outputs = GM_BIT(3),
                                  .infer = join_digests_infer,
                                  .scratch = cross_entropy_scratch,
                                  GM_KERNELS(join_digests)};
