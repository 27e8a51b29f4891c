#include "core/backends/cpu/kernel.h"
#include "core/ops/unpadded/op.h"

bool GM_CPU(unpadded)(const gm_call *call) {
    const int32_t *targets = call->in[0].data;
    int64_t length = gm_columns(call->in[0].type), count = gm_elements(call->in[0].type);
    for (int64_t at = 0; at < count; at += length)
        gm_mark_unpadded(targets + at, gm_floats_at(call->out[0], at), length);
    return true;
}
