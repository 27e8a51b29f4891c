#include "core/ops/pool/op.h"

#include <inttypes.h>

#include "core/ops/gradient.h"

static gm_status count_windows(const gm_type *x, gm_windows w, gm_type *y, gm_error *err) {
    if (2 * w.padding > w.size)
        return gm_fail(err, GM_E_SHAPE, "the padding is %" PRId64 ", but should be at most half the size, %" PRId64,
                       w.padding, w.size);
    for (int i = 1; i <= 2; i++) {
        int64_t room = x->axes[i].size + 2 * w.padding - w.size;
        if (room < 0)
            return gm_fail(err, GM_E_SHAPE,
                           "a window of size %" PRId64 " does not fit in %s with a padding of %" PRId64, w.size,
                           gm_show_type(x).text, w.padding);
        y->axes[i].size = room / w.stride + 1;
    }
    return GM_OK;
}

static gm_type with_area(const gm_call *call) {
    const gm_pool_attrs *attrs = call->attrs;
    gm_type type = *call->in[0].type;
    for (int i = 0; i < 2; i++) type.axes[i + 1].size = attrs->area[i];
    return type;
}

static gm_status pool_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_pool_attrs *attrs = call->attrs;
    const gm_type *x = call->in[0].type;
    if (x->dtype != GM_F32 || x->rank != 4)
        return gm_fail(err, GM_E_SHAPE, "the input is %s, but should be real images [batch, height, width, channels]",
                       gm_show_type(x).text);
    if (x->axes[1].size * x->axes[2].size > INT32_MAX)
        return gm_fail(err, GM_E_SHAPE, "the images of %s have 2^31 pixels or more", gm_show_type(x).text);
    out[0] = with_area(call);
    if (attrs->how != GM_POOL_ADAPTIVE) GM_TRY(count_windows(x, attrs->windows, out, err));
    out[1] = gm_with_dtype(out, GM_I32);
    return GM_OK;
}

static void pool_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_pool_attrs attrs = *(const gm_pool_attrs *)node->attrs;
    for (int i = 0; i < 2; i++) attrs.area[i] = gm_type_of(g, node->in[0]).axes[i + 1].size;
    gm_val dy = gm_grad_of(tape, node->out[0]), winners = attrs.how == GM_POOL_LARGEST ? node->out[1] : GM_ABSENT;
    gm_add_grad(tape, node->in[0], gm_emit(g, &gm_op_pool_back, GM_IN(dy, winners), &attrs).out[0]);
}

const gm_op gm_op_pool = {.name = "pool",
                          .inputs = 1,
                          .outputs = 2,
                          .attrs_size = sizeof(gm_pool_attrs),
                          .optional_outputs = GM_BIT(1),
                          .infer = pool_infer,
                          .grad = pool_grad,
                          .axes = "b__c->b__c,b__c",
                          GM_KERNELS(pool)};

static gm_val emit_pool(gm_graph *g, gm_val x, gm_pool_attrs attrs) {
    if (!attrs.windows.stride) attrs.windows.stride = attrs.windows.size;
    return gm_emit(g, &gm_op_pool, GM_IN(x), &attrs).out[0];
}

gm_val gm_pool_largest(gm_graph *g, gm_val x, gm_windows windows) {
    return emit_pool(g, x, (gm_pool_attrs){GM_POOL_LARGEST, .windows = windows});
}

gm_val gm_pool_mean(gm_graph *g, gm_val x, gm_windows windows) {
    return emit_pool(g, x, (gm_pool_attrs){GM_POOL_MEAN, .windows = windows});
}

gm_val gm_pool_to_size(gm_graph *g, gm_val x, int64_t height, int64_t width) {
    return emit_pool(g, x, (gm_pool_attrs){GM_POOL_ADAPTIVE, .area = {height, width}});
}

static gm_status pool_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = with_area(call);
    return GM_OK;
}

const gm_op gm_op_pool_back = {.name = "pool_back",
                               .inputs = 2,
                               .outputs = 1,
                               .attrs_size = sizeof(gm_pool_attrs),
                               .optional_inputs = GM_BIT(1),
                               .infer = pool_back_infer,
                               .axes = "b__c,b__c->b__c",
                               .linear = GM_BIT(0),
                               GM_KERNELS(pool_back)};
