/* y = activation(x * W + bias): the cross-correlation of images [batch, height, width, channels] with a kernel
 * [kernel height, kernel width, channels, features]. Layers emit the plain convolution, and fusion brings the
 * activation into it. x and W are first rounded to the pass's precision. */
#pragma once

#include "core/ops/activation/op.h"

/* The images get `padding` zeros on every side. `bias` may be absent. */
gm_val gm_convolve(gm_graph *g, gm_val x, gm_val weight, gm_val bias, int64_t stride, int64_t padding);

typedef struct {
    int64_t stride, padding;
    bool tf32; /* A GPU may round float32 factors to 11 bits. */
    gm_activation activation;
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

/* For a call of any of the three. */
gm_convolution_sizes gm_sizes_of_convolution(const gm_call *call);

/* The CPU works on blocks of the kernel, which it packs. A block has at most this many channels and features. */
enum { GM_KERNEL_BLOCK = 64 };

/* Into how many parts the CPU cuts the pixels for the gradient of W, so that all threads have work. */
int64_t gm_convolution_parts(const gm_call *call);
/* The floats of scratch memory for packed kernels. Widened copies of 16-bit inputs follow them. */
int64_t gm_convolution_packed_floats(const gm_call *call);
