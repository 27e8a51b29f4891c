/* The pass over a learner's whole state that comes before a save. Training stands still meanwhile. */
#include "core/backends/cpu/parallel.h"
#include "core/graph/device.h"
#include "core/train/learner_parts.h"

/* On the CPU a piece is checked while it is still in the cache. A GPU is waited for once for each. */
enum { CPU_PIECE_BYTES = 64 << 10, GPU_PIECE_BYTES = 1 << 20 };

typedef struct {
    bool finite;
    gm_status status;
    gm_error err;
} finding;

typedef struct {
    gm_tensors state;
    size_t piece_bytes;
    char *copy;
    char *pieces;      /* Without a copy: one for each share. */
    finding *findings; /* One for each share. */
} scan;

static bool are_finite(const float *values, size_t count) {
    int strays = 0;
#pragma omp simd reduction(| : strays) simdlen(16)
    for (size_t i = 0; i < count; i++) strays |= values[i] * 0 != 0; /* Only a finite one gives 0. */
    return !strays;
}

/* A share is a stretch of the floats of all the tensors, end to end. */
static void scan_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    const scan *s = context;
    finding *found = &s->findings[share.index];
    size_t at = (size_t)share.begin * sizeof(float), end = (size_t)share.end * sizeof(float), start = 0;
    found->finite = true;
    for (size_t i = 0; at < end && found->finite;) {
        const gm_tensor *tensor = s->state.items[i];
        size_t stop = start + (size_t)gm_bytes(&tensor->part);
        if (at >= stop) {
            start = stop, i++;
            continue;
        }
        size_t size = GM_MIN(GM_MIN(stop, end) - at, s->piece_bytes);
        void *piece = s->copy ? s->copy + at : s->pieces + (size_t)share.index * s->piece_bytes;
        found->status = gm_tensor_read(tensor, at - start, piece, size, &found->err);
        found->finite = found->status == GM_OK && are_finite(piece, size / sizeof(float));
        at += size;
    }
}

static gm_status run_scan(scan *s, int threads, bool *finite, gm_error *err) {
    if (!s->findings || (!s->copy && !s->pieces)) return gm_out_of_memory(err);
    int64_t floats = (int64_t)(gm_tensors_bytes(s->state) / sizeof(float));
    int shares = gm_parallel_elements(&(gm_call){.threads = threads}, floats, 1, scan_share, s);
    *finite = true;
    for (const finding *found = s->findings; found < s->findings + shares; found++) {
        if (found->status != GM_OK) return gm_fail(err, found->status, "%s", found->err.text);
        *finite &= found->finite;
    }
    return GM_OK;
}

gm_status gm_learner_scan_state(gm_learner *learner, char *copy, bool *finite, gm_error *err) {
    const gm_device *device = learner->engine.variables.device;
    int threads = device->runs_ahead ? 1 : device->threads; /* A GPU takes orders from one thread. */
    gm_pool pool = {0};
    scan s = {.state = gm_learner_state(learner),
              .piece_bytes = device->runs_ahead ? GPU_PIECE_BYTES : CPU_PIECE_BYTES};
    s.copy = copy;
    s.pieces = copy ? NULL : gm_pool_alloc(&pool, (size_t)threads, s.piece_bytes);
    s.findings = GM_NEW(&pool, finding, (size_t)threads);
    gm_status status = run_scan(&s, threads, finite, err);
    gm_pool_free(&pool);
    return status;
}
