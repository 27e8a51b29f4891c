#include "core/ops/attention/op.h"

#include <inttypes.h>

#include "core/ops/axes/op.h"
#include "core/ops/gradient.h"

static gm_status expect_sequences(gm_operand operand, const char *role, gm_error *err) {
    const int64_t most = 1 << 30; /* Kernels count along a sequence, and within a head, in int. */
    const gm_type *type = operand.type;
    if (type->dtype == GM_F32 && type->rank == 3 && type->axes[1].size <= most && type->axes[2].size <= most)
        return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "%s is %s, but should be f32[batch, length, width]", role,
                   gm_show_type(operand.type).text);
}

static gm_status expect_bias(const gm_type *bias, int64_t heads, gm_error *err) {
    if (!bias || (bias->dtype == GM_F32 && bias->rank == 2 && bias->axes[0].size == heads && bias->axes[1].size % 2))
        return GM_OK;
    return gm_fail(err, GM_E_SHAPE,
                   "the bias is %s, but should have an odd number of values for each of %" PRId64 " heads",
                   gm_show_type(bias).text, heads);
}

static gm_status attention_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_attention_attrs *attrs = call->attrs;
    const gm_type *query = call->in[GM_ATTENTION_QUERY].type;
    GM_TRY(expect_sequences(call->in[GM_ATTENTION_QUERY], "the query", err));
    GM_TRY(expect_sequences(call->in[GM_ATTENTION_KEY], "the key", err));
    gm_type key = *call->in[GM_ATTENTION_KEY].type;
    key.axes[0] = query->axes[0];
    GM_TRY(gm_expect(call->in[GM_ATTENTION_KEY], "the key", key, err));
    GM_TRY(gm_expect(call->in[GM_ATTENTION_VALUE], "the value", key, err));
    GM_TRY(gm_expect(call->in[GM_ATTENTION_POSITION], "the position", GM_SCALAR(GM_I32), err));
    GM_TRY(gm_expect(call->in[GM_ATTENTION_KEY_MASK], "the mask", gm_without_last_axis(&key), err));
    GM_TRY(expect_bias(call->in[GM_ATTENTION_BIAS].type, attrs->heads, err));
    if (attrs->heads < 1 || gm_columns(query) % attrs->heads)
        return gm_fail(err, GM_E_SHAPE, "%" PRId64 " heads do not divide the width, %" PRId64, attrs->heads,
                       gm_columns(query));
    if (gm_columns(query) % gm_columns(&key) || attrs->heads % (gm_columns(query) / gm_columns(&key)))
        return gm_fail(err, GM_E_SHAPE,
                       "the heads of the key, %s, cannot be shared among the %" PRId64 " of the query, %s",
                       gm_show_type(&key).text, attrs->heads, gm_show_type(query).text);
    out[0] = *query;
    out[1] = GM_TYPE(GM_F32, query->axes[0], {"heads", attrs->heads}, query->axes[1]);
    return GM_OK;
}

static void attention_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    const gm_val *in = node->in;
    const gm_val *back_in = GM_IN(in[0], in[1], in[2], in[3], in[4], in[5], in[6], node->out[0], node->out[1],
                                  gm_grad_of(tape, node->out[0]));
    gm_node back = gm_emit(g, &gm_op_attention_back, back_in, node->attrs);
    for (int i = GM_ATTENTION_QUERY; i <= GM_ATTENTION_VALUE; i++) gm_add_grad(tape, in[i], back.out[i]);
    gm_val bias = in[GM_ATTENTION_BIAS];
    if (bias.id)
        gm_add_grad(tape, bias, gm_reshape(g, gm_sum_along(g, back.out[GM_ATTENTION_BIAS], 0), gm_type_of(g, bias)));
}

/* Two products forward and four back, over the pairs that the mask lets through. */
static double attention_flops(const gm_call *call) {
    const gm_attention_attrs *attrs = call->attrs;
    const gm_type *query = call->in[GM_ATTENTION_QUERY].type;
    double keys = (double)call->in[GM_ATTENTION_KEY].type->axes[1].size, queries = (double)query->axes[1].size;
    double seen = attrs->causal ? keys - (fmin(queries, keys) - 1) / 2 : keys;
    return (call->op == &gm_op_attention ? 2 : 4) * 2.0 * seen * (double)gm_elements(query);
}

static int64_t attention_scratch(const gm_call *call) {
    gm_attention_sizes n = gm_attention_sizes_of(call);
    return GM_MIN(call->threads, n.examples * n.heads / n.group) * gm_attention_scratch_size(n) *
           (int64_t)sizeof(float);
}

/* A key with one head serves every rank's heads of the query. */
static void attention_layout(const gm_call *call, gm_layout *layout) {
    gm_attention_sizes n = gm_attention_sizes_of(call);
    bool one_key_head = n.group == n.heads;
    const char *key = one_key_head ? "b__" : "b_h";
    if (call->op == &gm_op_attention) {
        gm_label_axes(layout, "b_h,%s,%s,h_,b_->b_h,bh_", key, key);
    } else {
        gm_label_axes(layout, "b_h,%s,%s,h_,b_,,,b_h,bh_,b_h->b_h,%s,%s,%s", key, key, key, key, n.biases ? "bh_" : "");
    }
    bool grouped = n.group > 1 && !one_key_head;
    layout->units = (gm_units){'h', grouped ? n.heads / n.group : n.heads, grouped ? "heads of the key" : "heads"};
}

static gm_node attention_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    gm_attention_attrs *attrs = node.attrs;
    gm_localize_dropout(&attrs->dropout, parts);
    gm_part width = gm_part_of(parts, 'h');
    if (width.ranks > 1) {
        int64_t depth = width.whole / attrs->heads;
        attrs->dropout.first_row = (uint32_t)(width.first / depth);
        attrs->heads = width.count / depth;
    }
    return gm_emit(g, node.op, node.in, attrs);
}

enum {
    OPTIONAL_INPUTS = GM_BIT(GM_ATTENTION_BIAS) | GM_BIT(GM_ATTENTION_KEY_MASK) | GM_BIT(GM_ATTENTION_POSITION) |
                      GM_BIT(GM_ATTENTION_CLOCK)
};

const gm_op gm_op_attention = {.name = "attention",
                               .inputs = GM_ATTENTION_CLOCK + 1,
                               .outputs = 2,
                               .attrs_size = sizeof(gm_attention_attrs),
                               .optional_inputs = OPTIONAL_INPUTS,
                               .optional_outputs = GM_BIT(1),
                               .infer = attention_infer,
                               .grad = attention_grad,
                               .flops = attention_flops,
                               .scratch = attention_scratch,
                               .layout = attention_layout,
                               .localize = attention_localize,
                               GM_KERNELS(attention)};

gm_val gm_attend(gm_graph *g, gm_val query, gm_val key, gm_val value, gm_attention_options options) {
    gm_type type = gm_type_of(g, query);
    int64_t depth = GM_MAX(gm_columns(&type) / GM_MAX(options.heads, 1), 1);
    gm_attention_attrs attrs = {.heads = options.heads,
                                .scale = options.scale != 0 ? (float)options.scale : 1 / sqrtf((float)depth),
                                .causal = options.causal,
                                .tf32 = gm_pass_of(g)->precision != GM_PRECISION_FP32};
    gm_val clock = gm_prepare_dropout(g, options.dropout, &attrs.dropout);
    return gm_emit(g, &gm_op_attention,
                   GM_IN(query, key, value, options.bias, options.key_mask, options.position, clock), &attrs)
        .out[0];
}

static gm_status attention_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    for (int i = GM_ATTENTION_QUERY; i <= GM_ATTENTION_VALUE; i++) out[i] = *call->in[i].type;
    const gm_type *bias = call->in[GM_ATTENTION_BIAS].type;
    out[GM_ATTENTION_BIAS] = bias ? gm_type_prepend(bias, out[GM_ATTENTION_QUERY].axes[0]) : GM_SCALAR(GM_F32);
    return GM_OK;
}

const gm_op gm_op_attention_back = {.name = "attention_back",
                                    .inputs = GM_ATTENTION_DY + 1,
                                    .outputs = 4,
                                    .optional_outputs = GM_BIT(GM_ATTENTION_BIAS),
                                    .attrs_size = sizeof(gm_attention_attrs),
                                    .optional_inputs = OPTIONAL_INPUTS,
                                    .infer = attention_back_infer,
                                    .flops = attention_flops,
                                    .scratch = attention_scratch,
                                    .layout = attention_layout,
                                    .localize = attention_localize,
                                    GM_KERNELS(attention_back)};

static gm_status cache_write_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)out;
    GM_TRY(expect_sequences(call->in[0], "the cache", err));
    GM_TRY(expect_sequences(call->in[1], "the input", err));
    gm_type part = *call->in[0].type;
    part.axes[1] = call->in[1].type->axes[1];
    GM_TRY(gm_expect(call->in[1], "the input", part, err));
    return gm_expect(call->in[2], "the position", GM_SCALAR(GM_I32), err);
}

const gm_op gm_op_cache_write = {.name = "cache_write",
                                 .inputs = 3,
                                 .updates = GM_BIT(0),
                                 .infer = cache_write_infer,
                                 .axes = "b_h,b_h->",
                                 GM_KERNELS(cache_write)};

void gm_cache_write(gm_graph *g, gm_val cache, gm_val x, gm_val position) {
    gm_emit(g, &gm_op_cache_write, GM_IN(cache, x, position), NULL);
}
