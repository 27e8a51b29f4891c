#include "bindings/run/snapshot.h"

#include <sys/mman.h>

#include "checkpoints/writer.h"
#include "core/base/machine.h"

/* A smaller state is written about as soon as the disk has answered at all. */
enum { LEAST_BYTES = 16 << 20, PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

static bool are_whole(gm_tensors tensors) {
    for (size_t i = 0; i < tensors.count; i++)
        if (gm_elements(&tensors.items[i]->part) != gm_elements(&tensors.items[i]->type)) return false;
    return true;
}

void gm_snapshot_free(gm_snapshot *snapshot) {
    if (snapshot->bytes) munmap(snapshot->bytes, snapshot->size);
    snapshot->bytes = NULL;
}

static void map(gm_snapshot *s, size_t size) {
    s->size = GM_ROUND_UP(size, HUGE_PAGE_BYTES);
    void *bytes = mmap(NULL, s->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED) return;
    s->bytes = bytes;
    madvise(bytes, s->size, MADV_HUGEPAGE); /* Only advice, so it may fail. */
}

/* It leaves as much as it takes, for the file's own pages and for whoever else is about to ask. */
static bool fits(size_t size) { return 2 * (double)size <= gm_spare_memory(); }

char *gm_snapshot_room(gm_snapshot *snapshot, gm_tensors tensors) {
    size_t size = gm_tensors_bytes(tensors);
    if (size < LEAST_BYTES || !are_whole(tensors) || !gm_checkpoint_writes_concurrently()) return NULL;
    snapshot->tensors = tensors;
    if (snapshot->bytes && fits(size)) return snapshot->bytes;
    gm_snapshot_free(snapshot); /* It may be what stood in the way. */
    if (fits(size)) map(snapshot, size);
    return snapshot->bytes;
}

static void *run_work(void *context) {
    gm_snapshot *s = context;
    uselocale(s->locale);
    s->status = s->work(s->context, &s->err);
    /* The pages stay for the next copy, unless the system needs them sooner. */
    madvise(s->bytes, s->size, MADV_FREE);
    atomic_store(&s->has_ended, true);
    return NULL;
}

void gm_snapshot_start(gm_snapshot *snapshot, gm_slow_work *work, void *context) {
    snapshot->work = work;
    snapshot->context = context;
    snapshot->locale = uselocale((locale_t)0);
    snapshot->has_thread = pthread_create(&snapshot->thread, NULL, run_work, snapshot) == 0;
    if (!snapshot->has_thread) run_work(snapshot);
}

static gm_status touch(void *context, gm_error *err) {
    (void)err;
    const gm_snapshot *s = context;
    for (size_t at = 0; at < s->size; at += PAGE_BYTES) s->bytes[at] = 0;
    return GM_OK;
}

void gm_snapshot_warm_up(gm_snapshot *snapshot) { gm_snapshot_start(snapshot, touch, snapshot); }

/* The writer asks for the pieces in the order in which they lie. */
static gm_status give_next(void *context, const gm_tensor *tensor, size_t offset, size_t size, const char **piece,
                           gm_error *err) {
    (void)tensor, (void)offset, (void)err;
    const char **next = context;
    *piece = *next;
    *next += size;
    return GM_OK;
}

gm_status gm_snapshot_write(const gm_snapshot *snapshot, const char *path, const gm_checkpoint_header *header,
                            gm_error *err) {
    const char *next = snapshot->bytes;
    return gm_checkpoint_write(path, header, snapshot->tensors, give_next, (void *)&next, err);
}

bool gm_snapshot_has_ended(gm_snapshot *snapshot) { return atomic_load(&snapshot->has_ended); }

gm_status gm_snapshot_wait(gm_snapshot *snapshot, gm_error *err) {
    if (snapshot->has_thread) pthread_join(snapshot->thread, NULL);
    snapshot->has_thread = false;
    if (!atomic_exchange(&snapshot->has_ended, false) || snapshot->status == GM_OK) return GM_OK;
    return gm_fail(err, snapshot->status, "%s", snapshot->err.text);
}
