#include "data/files/spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"
#include "data/files/bulk.h"

enum { MOST_TAIL = 1 << 20 };

static gm_status write_tail(gm_spool *spool, gm_error *err) {
    const char *folder = gm_temporary_folder();
    int cause = spool->has_file ? 0 : gm_open_temporary(folder, &spool->file);
    if (cause) return gm_fail(err, GM_E_IO, "cannot make a temporary file in '%s': %s", folder, strerror(cause));
    spool->has_file = true;
    GM_TRY(gm_write_all(spool->file, folder, spool->tail.bytes, spool->tail.size, err));
    spool->filed = gm_spool_size(spool);
    gm_text_clear(&spool->tail);
    return GM_OK;
}

static gm_status file_tail(gm_spool *spool, gm_error *err) {
    return write_tail(spool, err) == GM_OK ? GM_OK
                                           : gm_fail(err, GM_E_IO, "%s; set TMPDIR to a folder with room", err->text);
}

gm_status gm_spool_as_file(gm_spool *spool, gm_pool *pool, const char **path, gm_error *err) {
    GM_TRY(file_tail(spool, err));
    *path = gm_pool_format(pool, "/proc/self/fd/%d", spool->file);
    return *path ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_spool_add(gm_spool *spool, const void *bytes, size_t size, gm_error *err) {
    if (size == 0) return GM_OK;
    if (spool->tail.size && spool->tail.size + size >= MOST_TAIL) GM_TRY(file_tail(spool, err));
    gm_text_append(&spool->tail, bytes, size);
    return spool->tail.failed ? gm_out_of_memory(err) : GM_OK;
}

gm_status gm_spool_read(const gm_spool *spool, int64_t offset, void *bytes, size_t size, gm_error *err) {
    if (size && offset >= spool->filed) {
        memcpy(bytes, spool->tail.bytes + (offset - spool->filed), size);
        return GM_OK;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(spool->file, (char *)bytes + done, size - done, offset + (off_t)done);
        if (got < 0 && errno == EINTR) continue;
        if (got <= 0)
            return gm_fail(err, GM_E_IO, "cannot read a temporary file in '%s': %s", gm_temporary_folder(),
                           got ? strerror(errno) : "it is cut off");
        done += (size_t)got;
    }
    return GM_OK;
}

void gm_spool_free(gm_spool *spool) {
    if (spool->has_file) close(spool->file);
    gm_text_free(&spool->tail);
    *spool = (gm_spool){0};
}
