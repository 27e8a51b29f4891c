/* The pass over a learner's whole state that comes before a save. Training stands still meanwhile. */
#include "core/backends/cpu/finite.h"
#include "core/backends/cpu/parallel.h"
#include "core/graph/device.h"
#include "core/train/learner_parts.h"

/* A GPU is waited for once for each. */
enum { PIECE_BYTES = 1 << 20 };

typedef struct {
    bool finite;
    gm_status status;
    gm_error err;
} finding;

typedef struct {
    gm_tensors state;
    char *copy;
    char *piece;       /* Where a GPU's values are checked if there is no copy. NULL for the CPU, whose are at hand. */
    finding *findings; /* One for each share. */
} scan;

static void scan_piece(const scan *s, const gm_tensor *tensor, size_t offset, char *copy, size_t size, finding *found) {
    size_t count = size / sizeof(float);
    if (s->piece) {
        void *to = copy ? copy : s->piece;
        found->status = gm_tensor_read(tensor, offset, to, size, &found->err);
        found->finite = found->status == GM_OK && gm_are_finite(to, count);
        return;
    }
    const float *values = (const float *)((const char *)tensor->data + offset);
    found->finite = copy ? gm_copy_finite((float *)copy, values, count) : gm_are_finite(values, count);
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
        size_t size = GM_MIN(GM_MIN(stop, end) - at, (size_t)PIECE_BYTES);
        scan_piece(s, tensor, at - start, s->copy ? s->copy + at : NULL, size, found);
        at += size;
    }
}

static gm_status run_scan(scan *s, int threads, bool *finite, gm_error *err) {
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
    scan s = {gm_learner_state(learner), .findings = GM_NEW(&pool, finding, (size_t)threads)};
    s.copy = copy;
    if (device->runs_ahead) s.piece = gm_pool_alloc(&pool, 1, PIECE_BYTES);
    bool has_room = s.findings && (s.piece || !device->runs_ahead);
    gm_status status = has_room ? run_scan(&s, threads, finite, err) : gm_out_of_memory(err);
    gm_pool_free(&pool);
    return status;
}
