#include "core/backends/cpu/finite.h"

#include <string.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "core/backends/cpu/parallel.h"

bool gm_are_finite(const float *values, size_t count) {
    int strays = 0;
#pragma omp simd reduction(| : strays) simdlen(16)
    for (size_t i = 0; i < count; i++) strays |= values[i] * 0 != 0; /* Only a finite one gives 0. */
    return !strays;
}

/* Stores that pass the cache by spare the reading of `to`, which is a third of the traffic. */
bool gm_copy_finite(float *to, const float *from, size_t count) {
    size_t done = 0;
#ifdef __x86_64__
    enum { LINE = GM_CACHE_LINE / sizeof(float), AHEAD = 1024 };
    __m128 strays = _mm_setzero_ps();
    size_t head = GM_MIN(count, -(uintptr_t)to % GM_CACHE_LINE / sizeof(float));
    memcpy(to, from, head * sizeof *to);
    for (done = head; done + LINE <= count; done += LINE) {
        __builtin_prefetch(from + GM_MIN(done + AHEAD, count), 0, 2);
        for (size_t i = done; i < done + LINE; i += 4) {
            __m128 x = _mm_loadu_ps(from + i);
            strays = _mm_or_ps(strays, _mm_sub_ps(x, x));
            _mm_stream_ps(to + i, x);
        }
    }
    _mm_sfence();
    if (_mm_movemask_ps(_mm_cmpunord_ps(strays, strays)) || !gm_are_finite(from, head)) return false;
#endif
    memcpy(to + done, from + done, (count - done) * sizeof *to);
    return gm_are_finite(from + done, count - done);
}
