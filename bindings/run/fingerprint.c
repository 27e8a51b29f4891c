#include "bindings/run/fingerprint.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/text.h"

/* Stored runs are compared by these: they must never change. */
enum { HASHED_WHOLE = 256 << 20, SAMPLES = 1024, SAMPLE_BYTES = 16 << 10 };

static gm_status cannot_read(const char *path, int cause, gm_error *err) {
    return gm_fail(err, GM_E_IO, "cannot read '%s': %s", path, strerror(cause));
}

/* Gives 0, or errno. */
static int hash_stretch(int file, int64_t from, int64_t until, XXH3_state_t *state) {
    while (from < until) {
        char block[1 << 16];
        ssize_t got = pread(file, block, (size_t)GM_MIN(until - from, (int64_t)sizeof block), from);
        if (got == 0) break;
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return errno;
        XXH3_64bits_update(state, block, (size_t)got);
        from += got;
    }
    return 0;
}

/* The first sample starts the file, and the last of several ends it. */
static int hash_samples(int file, int64_t size, int64_t samples, XXH3_state_t *state) {
    int64_t last = GM_MAX(size - SAMPLE_BYTES, 0), step = last / GM_MAX(samples - 1, 1);
    for (int64_t i = 0; i < samples; i++) {
        int64_t from = i > 0 && i == samples - 1 ? last : i * step;
        int cause = hash_stretch(file, from, from + SAMPLE_BYTES, state);
        if (cause) return cause;
    }
    return 0;
}

/* With no `samples`, all of it. */
static gm_status hash_file(const char *path, int64_t size, int64_t samples, XXH3_state_t *state, gm_error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return cannot_read(path, errno, err);
    int cause = samples ? hash_samples(file, size, samples, state) : hash_stretch(file, 0, size, state);
    close(file);
    return cause ? cannot_read(path, cause, err) : GM_OK;
}

typedef struct {
    gm_pool pool;
    int64_t *sizes, bytes;
    uint64_t times;
    XXH3_state_t *state;
} fingerprint;

static gm_status measure(fingerprint *f, gm_strings files, gm_error *err) {
    if (!(f->sizes = GM_NEW(&f->pool, int64_t, files.count))) return gm_out_of_memory(err);
    for (size_t i = 0; i < files.count; i++) {
        struct stat info;
        if (stat(files.items[i], &info) != 0) return cannot_read(files.items[i], errno, err);
        f->bytes += f->sizes[i] = info.st_size;
        f->times = XXH3_64bits_withSeed(&info.st_mtim, sizeof info.st_mtim, f->times);
    }
    return GM_OK;
}

static gm_status hash_files(fingerprint *f, gm_strings files, int name_start, gm_error *err) {
    int64_t count = (int64_t)files.count;
    for (int64_t i = 0; i < count; i++) {
        const char *path = files.items[i];
        if (name_start >= 0) XXH3_64bits_update(f->state, path + name_start, strlen(path + name_start) + 1);
        if (f->bytes <= HASHED_WHOLE) {
            GM_TRY(hash_file(path, f->sizes[i], 0, f->state, err));
            continue;
        }
        XXH3_64bits_update(f->state, &(uint64_t){htole64((uint64_t)f->sizes[i])}, sizeof(uint64_t));
        int64_t samples = (i + 1) * SAMPLES / count - i * SAMPLES / count;
        if (samples) GM_TRY(hash_file(path, f->sizes[i], samples, f->state, err));
    }
    return GM_OK;
}

static gm_status describe(fingerprint *f, json_t *entry, gm_strings files, int name_start, gm_error *err) {
    if (!f->state) return gm_out_of_memory(err);
    XXH3_64bits_reset(f->state);
    GM_TRY(measure(f, files, err));
    GM_TRY(hash_files(f, files, name_start, err));
    gm_label hash = gm_format("%016" PRIx64, (uint64_t)XXH3_64bits_digest(f->state));
    gm_label times = gm_format("%016" PRIx64, f->times);
    json_t *content = json_pack("{sI ss ss*}", "bytes", (json_int_t)f->bytes, "xxh3", hash.text, "modified",
                                f->bytes > HASHED_WHOLE ? times.text : NULL);
    return json_object_update_new(entry, content) == 0 ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_add_fingerprint(json_t *entry, gm_strings files, int name_start, gm_error *err) {
    fingerprint f = {.state = XXH3_createState()};
    gm_status status = describe(&f, entry, files, name_start, err);
    XXH3_freeState(f.state);
    gm_pool_free(&f.pool);
    return status;
}
