/* Between the two ways in which the CPU convolves. */
#pragma once

#include "core/ops/cast/cpu.h"
#include "core/ops/convolution/op.h"

static inline const float *gm_convolution_input(const gm_call *call, int input) {
    if (call->in[input].type->dtype == GM_F32) return call->in[input].data;
    float *wide = (float *)call->scratch + gm_convolution_work_floats(call);
    return GM_CPU(widen)(call, call->in[input], wide + (input ? gm_elements(call->in[0].type) : 0));
}

/* For a call of any of the three ops that gm_suits_winograd. */
void GM_CPU(convolve_by_winograd)(const gm_call *call);
