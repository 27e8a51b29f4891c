/* For the CPU kernels of sparse gradients. */
#pragma once

#include "core/ops/embedding/op.h"

/* A radix sort. It is stable, so each row's sum has a fixed order. Gives the list that holds the result. */
static inline gm_id_use *gm_sort_by_id(gm_id_use *uses, gm_id_use *spare, int32_t count, int64_t rows) {
    for (int shift = 0; shift < 32 && (rows - 1) >> shift; shift += 8) {
        int32_t starts[257] = {0};
        for (int32_t i = 0; i < count; i++) starts[(uses[i].id >> shift & 255) + 1]++;
        for (int digit = 1; digit < 256; digit++) starts[digit] += starts[digit - 1];
        for (int32_t i = 0; i < count; i++) spare[starts[uses[i].id >> shift & 255]++] = uses[i];
        gm_id_use *sorted = spare;
        spare = uses;
        uses = sorted;
    }
    return uses;
}
