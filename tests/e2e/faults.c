/* A library for LD_PRELOAD that makes one call go wrong. It counts the calls that change files, from 1:
 *   FAULT=kill   FAULT_AT=N   SIGKILL at call N; a write gets half its bytes out first
 *   FAULT=full   FAULT_AT=N   call N fails with ENOSPC
 *   FAULT=signal FAULT_AT=N   the signal FAULT_SIGNAL arrives at call N
 *   FAULT=read   FAULT_AT=N   counts calls of pread instead, and fails that one with EIO
 *   FAULT=look   FAULT_AT=N   the same for calls of stat and fopen
 *   FAULT=hold   FAULT_AT=N   counts calls of fdatasync, with which a save starts, and holds that one until there is a
 *                             file named "release"
 * With FAULT_PATH=TEXT, any call counts if the path of its file holds that text, and no other does. A kill comes
 * FAULT_DELAY microseconds after its call, if that is set, and with FAULT_GROUP=1 to the whole process group.
 * It says "fault in NAME" on stderr, so that a test can tell when N is past the last call. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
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

/* The file of a call is a path, or else a descriptor. */
typedef struct {
    const char *name, *path;
    int file;
} call;

static bool is_on_path(call c, const char *text) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", c.file);
    if (!c.path && readlink(link, path, sizeof path - 1) < 0) return false;
    return strstr(c.path ? c.path : path, text);
}

static bool counts(call c) {
    const char *text = getenv("FAULT_PATH");
    if (fault_is("read") != (strcmp(c.name, "pread") == 0)) return false;
    if (fault_is("look") != (!strcmp(c.name, "stat") || !strcmp(c.name, "fopen"))) return false;
    return text ? is_on_path(c, text) : !fault_is("hold") || strcmp(c.name, "fdatasync") == 0;
}

static bool is_due(call c) {
    static _Atomic long calls;
    if (!counts(c) || ++calls != setting("FAULT_AT")) return false;
    fprintf(stderr, "fault in %s\nby %s thread\n", c.name, gettid() == getpid() ? "the main" : "another");
    return true;
}

static void *die(void *unused) {
    if (setting("FAULT_DELAY")) usleep((useconds_t)setting("FAULT_DELAY"));
    kill(setting("FAULT_GROUP") ? 0 : getpid(), SIGKILL);
    return unused;
}

static bool spoils_call(void) { return !fault_is("signal") && !fault_is("hold") && !setting("FAULT_DELAY"); }

/* True if the call is to fail. */
static bool strike(void) {
    if (fault_is("kill") && spoils_call()) die(NULL);
    if (fault_is("kill") && pthread_create(&(pthread_t){0}, NULL, die, NULL) != 0) abort();
    if (fault_is("signal")) raise((int)setting("FAULT_SIGNAL"));
    while (fault_is("hold") && access("release", F_OK) != 0) usleep(2000);
    errno = fault_is("read") || fault_is("look") ? EIO : ENOSPC;
    return spoils_call();
}

ssize_t write(int file, const void *bytes, size_t size) {
    bool due = file > STDERR_FILENO && is_due((call){"write", .file = file});
    if (due && spoils_call() && REAL(write)(file, bytes, size / 2) < 0) return -1;
    return due && strike() ? -1 : REAL(write)(file, bytes, size);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    bool due = is_due((call){"pwrite", .file = file});
    if (due && spoils_call() && REAL(pwrite)(file, bytes, size / 2, offset) < 0) return -1;
    return due && strike() ? -1 : REAL(pwrite)(file, bytes, size, offset);
}

#define CALL(name, target, ...) (is_due((call){#name, target}) && strike() ? -1 : REAL(name)(__VA_ARGS__))

ssize_t pread(int file, void *bytes, size_t size, off_t offset) {
    return CALL(pread, .file = file, file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset) { return pwrite(file, bytes, size, offset); }
ssize_t pread64(int file, void *bytes, size_t size, off64_t offset) { return pread(file, bytes, size, offset); }

FILE *fopen(const char *path, const char *mode) {
    return is_due((call){"fopen", .path = path}) && strike() ? NULL : REAL(fopen)(path, mode);
}

int stat(const char *path, struct stat *info) { return CALL(stat, .path = path, path, info); }
int fsync(int file) { return CALL(fsync, .file = file, file); }
int fdatasync(int file) { return CALL(fdatasync, .file = file, file); }
int ftruncate(int file, off_t size) { return CALL(ftruncate, .file = file, file, size); }
int rename(const char *from, const char *to) { return CALL(rename, .path = from, from, to); }
int unlink(const char *path) { return CALL(unlink, .path = path, path); }
int mkdir(const char *path, mode_t mode) { return CALL(mkdir, .path = path, path, mode); }
