#include "core/ops/norm/op.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/gradient.h"

static gm_status norm_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_type *x = call->in[0].type;
    if (x->dtype != GM_F32 || x->rank < 1)
        return gm_fail(err, GM_E_SHAPE, "the input is %s, but should hold real vectors", gm_show_type(x).text);
    gm_type vector = GM_TYPE(GM_F32, x->axes[x->rank - 1]);
    out[0] = out[1] = *x;
    out[1].axes[x->rank - 1] = (gm_axis){"stats", sizeof(gm_norm_stats) / sizeof(float)};
    GM_TRY(gm_expect(call->in[1], "the gain", vector, err));
    return gm_expect(call->in[2], "the bias", vector, err);
}

static void norm_grad(gm_tape *tape, const gm_node *node) {
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_node back =
        gm_emit(gm_tape_graph(tape), &gm_op_norm_back, GM_IN(dy, node->in[0], node->in[1], node->out[1]), node->attrs);
    for (int i = 0; i < 3; i++) gm_add_grad(tape, node->in[i], back.out[i]);
}

const gm_op gm_op_norm = {.name = "norm",
                          .inputs = 3,
                          .outputs = 2,
                          .attrs_size = sizeof(gm_norm_attrs),
                          .optional_inputs = GM_BIT(2),
                          .optional_outputs = GM_BIT(1),
                          .overwrites = GM_BIT(0),
                          .infer = norm_infer,
                          .grad = norm_grad,
                          .axes = "*_->*_,*_",
                          GM_KERNELS(norm)};

gm_val gm_normalize(gm_graph *g, gm_val x, gm_val gain, gm_val bias, gm_norm_attrs attrs) {
    return gm_emit(g, &gm_op_norm, GM_IN(x, gain, bias), &attrs).out[0];
}

static gm_status norm_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = *call->in[GM_NORM_X].type;
    out[1] = out[2] = *call->in[GM_NORM_GAIN].type;
    return GM_OK;
}

static bool norm_back_absorb(gm_node *node, const gm_node *reader) {
    return gm_absorb_add(node, reader, GM_NORM_RESIDUAL);
}

static int64_t norm_back_scratch(const gm_call *call) {
    return call->threads * gm_norm_sums_size(gm_columns(call->in[GM_NORM_X].type)) * (int64_t)sizeof(float);
}

const gm_op gm_op_norm_back = {.name = "norm_back",
                               .inputs = GM_NORM_BACK_INPUTS,
                               .outputs = 3,
                               .attrs_size = sizeof(gm_norm_attrs),
                               .optional_inputs = GM_BIT(GM_NORM_RESIDUAL),
                               .overwrites = GM_BIT(GM_NORM_DY) | GM_BIT(GM_NORM_RESIDUAL),
                               .infer = norm_back_infer,
                               .absorb = norm_back_absorb,
                               .scratch = norm_back_scratch,
                               .axes = "*_,*_,,*_,*_->*_",
                               GM_KERNELS(norm_back)};
