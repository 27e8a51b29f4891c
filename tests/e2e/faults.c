/* A library for LD_PRELOAD that makes one call go wrong. It counts the calls that change files, from 1:
 *   FAULT=kill   FAULT_AT=N   SIGKILL at call N; a write gets half its bytes out first
 *   FAULT=full   FAULT_AT=N   call N fails with ENOSPC
 *   FAULT=signal FAULT_AT=N   the signal FAULT_SIGNAL arrives at call N
 *   FAULT=read   FAULT_AT=N   counts calls of pread instead, and fails that one with EIO
 *   FAULT=hold   FAULT_AT=N   counts calls of fdatasync, with which a save starts, and holds that one until there is a
 *                             file named "release"
 * It says "fault in NAME" on stderr, so that a test can tell when N is past the last call. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static bool fault_is(const char *kind) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, kind) == 0;
}

/* HDF5 1.10 leaks a buffer when it cannot read an object header. LeakSanitizer asks for this by name. */
const char *__lsan_default_suppressions(void); /* NOLINT(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void) { return fault_is("read") ? "leak:H5FL__malloc" : ""; }

static long setting(const char *name) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

static bool is_due(const char *name, bool reading) {
    static _Atomic long calls;
    if (fault_is("hold") && strcmp(name, "fdatasync") != 0) return false;
    if (reading != fault_is("read") || ++calls != setting("FAULT_AT")) return false;
    fprintf(stderr, "fault in %s\n", name);
    return true;
}

/* True if the call is to fail. */
static bool strike(void) {
    if (fault_is("kill")) raise(SIGKILL);
    if (fault_is("signal")) raise((int)setting("FAULT_SIGNAL"));
    if (fault_is("hold")) fprintf(stderr, "held %s thread\n", gettid() == getpid() ? "the main" : "another");
    while (fault_is("hold") && access("release", F_OK) != 0) usleep(2000);
    errno = fault_is("read") ? EIO : ENOSPC;
    return !fault_is("signal") && !fault_is("hold");
}

ssize_t write(int file, const void *bytes, size_t size) {
    bool due = file > STDERR_FILENO && is_due("write", false);
    if (due && !fault_is("signal") && REAL(write)(file, bytes, size / 2) < 0) return -1;
    return due && strike() ? -1 : REAL(write)(file, bytes, size);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    bool due = is_due("pwrite", false);
    if (due && !fault_is("signal") && REAL(pwrite)(file, bytes, size / 2, offset) < 0) return -1;
    return due && strike() ? -1 : REAL(pwrite)(file, bytes, size, offset);
}

ssize_t pread(int file, void *bytes, size_t size, off_t offset) {
    return is_due("pread", true) && strike() ? -1 : REAL(pread)(file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) { return pwrite(file, bytes, size, offset); }
ssize_t pread64(int file, void *bytes, size_t size, off64_t offset) { return pread(file, bytes, size, offset); }

#define CHANGE(name, ...) (is_due(#name, false) && strike() ? -1 : REAL(name)(__VA_ARGS__))

int fsync(int file) { return CHANGE(fsync, file); }
int fdatasync(int file) { return CHANGE(fdatasync, file); }
int ftruncate(int file, off_t size) { return CHANGE(ftruncate, file, size); }
int rename(const char *from, const char *to) { return CHANGE(rename, from, to); }
int unlink(const char *path) { return CHANGE(unlink, path); }
int mkdir(const char *path, mode_t mode) { return CHANGE(mkdir, path, mode); }
