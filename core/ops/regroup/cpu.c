#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/ops/regroup/op.h"

static void regroup_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    for (int part = 0; part < ((const gm_regroup_attrs *)call->attrs)->parts; part++) {
        gm_strided_copy copy = gm_copy_of_part(call, part);
        for (int64_t row = share.begin; row < share.end; row++)
            memcpy(copy.to + row * copy.to_step, copy.from + row * copy.from_step, (size_t)copy.width);
    }
}

bool GM_CPU(regroup)(const gm_call *call) {
    int64_t rows = ((const gm_regroup_attrs *)call->attrs)->rows;
    gm_parallel(call, rows, (double)gm_elements(call->out[0].type) / (double)rows, regroup_share, NULL);
    return true;
}
