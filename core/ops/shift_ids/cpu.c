#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/ops/shift_ids/op.h"

bool GM_CPU(shift_ids)(const gm_call *call) {
    const int32_t *targets = call->in[0].data;
    int32_t *shifted = call->out[0].data;
    int64_t length = gm_columns(call->in[0].type), count = gm_elements(call->in[0].type);
    for (int64_t at = 0; at < count; at += length) {
        shifted[at] = *(const int32_t *)call->attrs;
        memcpy(shifted + at + 1, targets + at, (size_t)(length - 1) * sizeof *shifted);
    }
    return true;
}
