#include "core/backends/cuda/kernel.cuh"
#include "core/ops/regroup/op.h"

template <typename Word> static __global__ void copy_rows(int64_t rows, gm_strided_copy copy) {
    int64_t index = gm_thread_index(), words = copy.width / (int64_t)sizeof(Word), row = index / words;
    if (row < rows)
        ((Word *)(copy.to + row * copy.to_step))[index % words] =
            ((const Word *)(copy.from + row * copy.from_step))[index % words];
}

/* False if the copy does not go in whole, aligned words. */
template <typename Word> static bool copy_in(gm_queue *queue, int64_t rows, gm_strided_copy copy) {
    int64_t word = sizeof(Word);
    if (((intptr_t)copy.from | (intptr_t)copy.to | copy.width | copy.from_step | copy.to_step) % word) return false;
    GM_LAUNCH(queue, copy_rows<Word>, GM_CEIL_DIV(rows * (copy.width / word), GM_THREADS), GM_THREADS, rows, copy);
    return true;
}

static void launch(gm_queue *queue, const gm_call *call) {
    const gm_regroup_attrs *attrs = (const gm_regroup_attrs *)call->attrs;
    for (int part = 0; part < attrs->parts; part++) {
        gm_strided_copy copy = gm_copy_of_part(call, part);
        if (!copy_in<uint4>(queue, attrs->rows, copy) && !copy_in<uint32_t>(queue, attrs->rows, copy))
            copy_in<uint16_t>(queue, attrs->rows, copy);
    }
}

GM_CUDA_OP(regroup, launch, NULL);
