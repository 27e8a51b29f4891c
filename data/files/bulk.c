#include "data/files/bulk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/text.h"

/* Not /tmp, which is often in memory. */
const char *gm_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

int gm_open_temporary(const char *folder, int *file) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/gimlet-data-XXXXXX", folder) >= (int)sizeof path) return ENAMETOOLONG;
    *file = mkostemp(path, O_CLOEXEC);
    if (*file < 0) return errno;
    unlink(path);
    return 0;
}

/* These two give an errno, or 0. */
static int map_file(gm_bulk *bulk, int descriptor, size_t size, int protection) {
    void *bytes = mmap(NULL, size, protection, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) return errno;
    *bulk = (gm_bulk){bytes, size, .mapped = true};
    return 0;
}

static int spill(gm_bulk *bulk, const char *folder, size_t size) {
    int file, cause = gm_open_temporary(folder, &file);
    if (cause) return cause;
    /* The space is claimed now: a full disk under a mapping would be a SIGBUS. */
    cause = EINTR;
    while (cause == EINTR) cause = posix_fallocate(file, 0, (off_t)size);
    if (cause == 0) cause = map_file(bulk, file, size, PROT_READ | PROT_WRITE);
    close(file);
    return cause;
}

/* On small pages, each shuffled example would miss the TLB. */
static void *allocate(size_t size) {
    const size_t huge_page = 2 << 20;
    if (size < huge_page) return malloc(GM_MAX(size, 1));
    void *bytes;
    if (posix_memalign(&bytes, huge_page, size) != 0) return NULL;
    madvise(bytes, size / huge_page * huge_page, MADV_HUGEPAGE); /* Only advice, so it may fail. */
    return bytes;
}

gm_status gm_bulk_allocate(gm_bulk *bulk, size_t size, gm_error *err) {
    if (size <= GM_BULK_IN_MEMORY) {
        *bulk = (gm_bulk){allocate(size), size, .mapped = false};
        return bulk->bytes ? GM_OK : gm_out_of_memory(err);
    }
    const char *folder = gm_temporary_folder();
    int cause = spill(bulk, folder, size);
    if (cause == 0) return GM_OK;
    return gm_fail(err, GM_E_IO, "cannot make a temporary file of %s in '%s': %s; set TMPDIR to a folder with room",
                   gm_show_bytes((double)size).text, folder, strerror(cause));
}

gm_status gm_bulk_map(gm_bulk *bulk, int descriptor, size_t size, gm_error *err) {
    int cause = map_file(bulk, descriptor, size, PROT_READ);
    if (cause == 0) return GM_OK;
    return gm_fail(err, GM_E_IO, "cannot map %s: %s", gm_show_bytes((double)size).text, strerror(cause));
}

void gm_bulk_free(gm_bulk *bulk) {
    if (bulk->mapped) munmap(bulk->bytes, bulk->size);
    if (!bulk->mapped) free(bulk->bytes);
    *bulk = (gm_bulk){0};
}
