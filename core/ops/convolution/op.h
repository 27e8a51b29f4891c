/* y = activation(x * W + bias): the cross-correlation of images [batch, height, width, channels] with a kernel
 * [kernel height, kernel width, channels, features]. Layers emit the plain convolution, and fusion brings the
 * activation into it. x and W are first rounded to the pass's precision. */
#pragma once

#include "core/ops/activation/op.h"

/* The images get `padding` zeros on every side. `bias` may be absent. */
gm_val gm_convolve(gm_graph *g, gm_val x, gm_val weight, gm_val bias, int64_t stride, int64_t padding);

typedef enum { GM_CONVOLUTION_Y, GM_CONVOLUTION_DX, GM_CONVOLUTION_DW } gm_convolution_result;

typedef struct {
    int64_t stride, padding;
    bool tf32; /* A GPU may round float32 factors to 11 bits. */
    gm_activation activation;
    gm_convolution_result result;
    gm_axis area[2]; /* For a gradient: the height and width of the images or the kernel that it is of. */
} gm_convolution_attrs;

/* Inputs: x, W, the bias. Outputs: y, and the activation's slopes if a gradient needs them. */
GM_DECLARE_OP(convolution);
/* Inputs: the gradient of x * W, and W. Output: the gradient of x. */
GM_DECLARE_OP(convolution_back_input);
/* Inputs: x, and the gradient of x * W. Output: the gradient of W. */
GM_DECLARE_OP(convolution_back_weight);

typedef struct {
    int64_t height, width, depth;
} gm_volume;

typedef struct {
    int64_t batch, kernel_height, kernel_width, stride, padding;
    gm_volume x, y;
} gm_convolution_sizes;

static inline gm_volume gm_volume_of(const gm_type *images) {
    gm_volume volume = {images->axes[1].size, images->axes[2].size, images->axes[3].size};
    return volume;
}

/* For a call of any of the three. */
static inline gm_convolution_sizes gm_sizes_of_convolution(const gm_call *call) {
    const gm_convolution_attrs *attrs = (const gm_convolution_attrs *)call->attrs;
    const gm_type *x = call->in[0].type, *weight = call->in[1].type, *y = call->out[0].type;
    if (attrs->result == GM_CONVOLUTION_DX) x = call->out[0].type, y = call->in[0].type;
    if (attrs->result == GM_CONVOLUTION_DW) weight = call->out[0].type, y = call->in[1].type;
    gm_convolution_sizes n = {x->axes[0].size, weight->axes[0].size, weight->axes[1].size, attrs->stride,
                              attrs->padding,  gm_volume_of(x),      gm_volume_of(y)};
    return n;
}

/* The CPU works on blocks of the kernel, which it packs. A block has at most this many channels and features. */
enum { GM_KERNEL_BLOCK = 64 };

/* Into how many parts the CPU cuts the pixels for the gradient of W, so that all threads have work. */
int64_t gm_convolution_parts(const gm_call *call);
/* The floats of scratch memory for packed kernels. Widened copies of 16-bit inputs follow them. */
int64_t gm_convolution_packed_floats(const gm_call *call);
