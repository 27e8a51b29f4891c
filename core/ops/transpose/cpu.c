#include <string.h>

#include "core/backends/cpu/kernel.h"
#include "core/ops/transpose/op.h"

/* An item is a strip of this many places of the second axis, so that each line of x is read once. */
enum { STRIP = GM_CACHE_LINE / sizeof(float) };

static void transpose_share(const gm_call *call, void *context, gm_share share) {
    const gm_transposition n = *(const gm_transposition *)context;
    int64_t strips = GM_CEIL_DIV(n.second, STRIP), y_step = n.between * n.first * n.after;
    for (int64_t item = share.begin; item < share.end; item++) {
        int64_t start = item % strips * STRIP, count = GM_MIN(STRIP, n.second - start);
        int64_t between = item / strips % n.between, before = item / strips / n.between;
        for (int64_t i = 0; i < n.first; i++) {
            const float *x = gm_floats_at(
                call->in[0], (((before * n.first + i) * n.between + between) * n.second + start) * n.after);
            float *y =
                gm_floats_at(call->out[0], (before * n.second + start) * y_step + (between * n.first + i) * n.after);
            for (int64_t j = 0; j < count; j++) {
                if (n.after == 1)
                    y[j * y_step] = x[j];
                else
                    memcpy(y + j * y_step, x + j * n.after, (size_t)n.after * sizeof *y);
            }
        }
    }
}

bool GM_CPU(transpose)(const gm_call *call) {
    gm_transposition n = gm_transposition_of(call);
    gm_parallel(call, n.before * n.between * GM_CEIL_DIV(n.second, STRIP),
                (double)(n.first * GM_MIN(n.second, STRIP) * n.after), transpose_share, &n);
    return true;
}
