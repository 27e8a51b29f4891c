#include "bindings/run/output_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/files.h"

bool gm_has_left_path(int file, const char *path) {
    struct stat opened, named;
    if (stat(path, &named) != 0) return errno == ENOENT || errno == ENOTDIR;
    return fstat(file, &opened) != 0 || opened.st_dev != named.st_dev || opened.st_ino != named.st_ino;
}

/* On a file system without locks it succeeds. A file that has left its path was that of a writer which has just ended,
 * and a third may have made a new one. */
gm_status gm_lock_output(const char *output, gm_output_lock *lock, gm_error *err) {
    errno = ENAMETOOLONG;
    bool fits = snprintf(lock->path, sizeof lock->path, "%s.gimlet-lock", output) < (int)sizeof lock->path;
    lock->file = fits ? open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (lock->file < 0) return gm_fail_on("write", output, err);
    bool taken = flock(lock->file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken && !gm_has_left_path(lock->file, lock->path)) return GM_OK;
    close(lock->file);
    return gm_fail(err, GM_E_IO, "'%s' is in use by another gimlet process", output);
}

void gm_unlock_output(const gm_output_lock *lock) {
    unlink(lock->path);
    close(lock->file);
}
