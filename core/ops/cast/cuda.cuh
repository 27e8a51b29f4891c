#pragma once

#include "core/backends/cuda/kernel.cuh"

/* Writes a float32 operand in a 16-bit type. `to` must be aligned to 8 bytes. */
void gm_launch_rounding(gm_queue *queue, gm_operand x, gm_dtype dtype, void *to);
