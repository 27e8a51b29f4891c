#include "core/ops/rotary/op.h"

#include <inttypes.h>
#include <math.h>

#include "core/ops/gradient.h"

static gm_status angles_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_angles_attrs *attrs = call->attrs;
    out[0] = GM_TYPE(GM_F32, {"length", attrs->length}, {"kv", 2 * attrs->pairs});
    return gm_expect(call->in[0], "the position", GM_SCALAR(GM_I32), err);
}

const gm_op gm_op_angles = {.name = "angles",
                            .inputs = 1,
                            .outputs = 1,
                            .attrs_size = sizeof(gm_angles_attrs),
                            .optional_inputs = GM_BIT(0),
                            .infer = angles_infer,
                            GM_KERNELS(angles)};

static gm_status rotate_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_F32);
    return gm_expect(call->in[0], "the input", out[0], err);
}

static void rotate_grad(gm_tape *tape, const gm_node *node) {
    gm_rotate_attrs back = *(const gm_rotate_attrs *)node->attrs;
    back.direction = -back.direction;
    const gm_val *in = GM_IN(gm_grad_of(tape, node->out[0]), node->in[1]);
    gm_add_grad(tape, node->in[0], gm_emit(gm_tape_graph(tape), &gm_op_rotate, in, &back).out[0]);
}

static void rotate_layout(const gm_call *call, gm_layout *layout) {
    layout->units = (gm_units){'h', gm_columns(call->in[0].type) / gm_columns(call->in[1].type), "heads"};
}

const gm_op gm_op_rotate = {.name = "rotate",
                            .inputs = 2,
                            .outputs = 1,
                            .attrs_size = sizeof(gm_rotate_attrs),
                            .overwrites = GM_BIT(0),
                            .infer = rotate_infer,
                            .grad = rotate_grad,
                            .axes = "b_h->b_h",
                            .layout = rotate_layout,
                            GM_KERNELS(rotate)};

gm_val gm_rotary(gm_graph *g, gm_val x, gm_rotary_options options) {
    gm_type type = gm_type_of(g, x);
    int64_t width = gm_columns(&type);
    if (type.rank != 3 || options.heads < 1 || width % options.heads || width / options.heads % 2)
        return gm_graph_fail(g, GM_E_SHAPE,
                             "the input is %s, but should be f32[batch, length, width] with %" PRId64
                             " heads of even size",
                             gm_show_type(&type).text, options.heads);
    gm_angles_attrs attrs = {type.axes[1].size, width / options.heads / 2, log(options.base)};
    gm_val angles = gm_emit(g, &gm_op_angles, GM_IN(options.position), &attrs).out[0];
    return gm_emit(g, &gm_op_rotate, GM_IN(x, angles), &(gm_rotate_attrs){options.interleaved, 1}).out[0];
}
