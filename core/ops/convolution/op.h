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

/* Winograd's F(2 x 2, 3 x 3) makes a patch of 2 x 2 pixels with 16 products for each pair of channels, and not 36. A
 * thread works on so many patches at once. */
enum { GM_WINOGRAD_POINTS = 16, GM_WINOGRAD_PATCHES = 48 };

bool gm_suits_winograd(const gm_call *call);
/* Floats from a thread's patches at one point to those at the next. The excess spreads the points over the cache. */
static inline int64_t gm_winograd_stride(int64_t depth) { return GM_WINOGRAD_PATCHES * GM_ROUND_UP(depth, 16) + 16; }
/* The floats that the threads share, and those of each. */
int64_t gm_winograd_shared_floats(const gm_call *call);
int64_t gm_winograd_own_floats(const gm_call *call);

/* With few channels, each tap of the kernel is too little work. So the CPU copies x with its padding, after which a row
 * of the kernel is one tap. This gives the floats of that copy, or 0. */
int64_t gm_padded_floats(const gm_call *call);

/* Into how many parts the CPU cuts the pixels for the gradient of W, so that all threads have work. */
int64_t gm_convolution_parts(const gm_call *call);
/* The floats of scratch memory that the CPU works in. Widened copies of 16-bit inputs follow them. */
int64_t gm_convolution_work_floats(const gm_call *call);
