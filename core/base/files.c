#include "core/base/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"

static void drop_empty_parts(char *path) {
    char *end = path;
    for (const char *part = path; *part;) {
        size_t size = strcspn(part, "/");
        if (size > 1 || (size == 1 && *part != '.')) {
            *end++ = '/';
            memmove(end, part, size);
            end += size;
        }
        part += size ? size : 1;
    }
    if (end == path) end++;
    *end = '\0';
}

char *gm_absolute_path(gm_pool *pool, const char *base, const char *path) {
    if (path[0] == '/') base = "";
    if (!base) return gm_absolute_from(pool, NULL, path);
    char *joined = gm_pool_format(pool, "/%s/%s", base, path);
    if (joined) drop_empty_parts(joined);
    return joined;
}

char *gm_absolute_from(gm_pool *pool, const char *working, const char *path) {
    char base[PATH_MAX] = "";
    if (working) snprintf(base, sizeof base, "%s", working);
    if (!working && path[0] != '/' && !getcwd(base, sizeof base)) return NULL;
    /* A working folder holds no links, so going up from it is only a matter of text. */
    for (char *slash; strncmp(path, "../", 3) == 0 && (slash = strrchr(base, '/')); *slash = '\0')
        path += 2 + strspn(path + 2, "/");
    return gm_absolute_path(pool, base, path);
}

bool gm_is_url(const char *name) {
    size_t scheme = 0;
    while (isalnum((unsigned char)name[scheme]) || name[scheme] == '+' || name[scheme] == '-') scheme++;
    return scheme > 0 && strncmp(name + scheme, "://", 3) == 0;
}

char *gm_parent_folder(gm_pool *pool, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) return gm_pool_string(pool, ".");
    return gm_pool_copy(pool, path, slash == path ? 1 : (size_t)(slash - path));
}

char *gm_free_name_beside(gm_pool *pool, const char *path, const char *label) {
    char *name = gm_pool_format(pool, "%s.%s", path, label);
    for (int number = 2; name && access(name, F_OK) == 0; number++)
        name = gm_pool_format(pool, "%s.%s-%d", path, label, number);
    return name;
}

const char *gm_last_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool gm_is_file(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && !S_ISDIR(info.st_mode);
}

bool gm_is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

gm_status gm_make_folders(const char *path, gm_error *err) {
    char part[PATH_MAX];
    size_t size = strlen(path);
    errno = size ? ENAMETOOLONG : ENOENT;
    if (size == 0 || size >= sizeof part) return gm_fail_on("make the folder", path, err);
    for (size_t end = 1; end <= size; end++) {
        if (path[end] != '/' && path[end] != '\0') continue;
        memcpy(part, path, end);
        part[end] = '\0';
        if (mkdir(part, 0777) == 0) continue;
        int cause = errno == EEXIST ? ENOTDIR : errno;
        if (gm_is_folder(part)) continue;
        errno = cause;
        return gm_fail_on("make the folder", part, err);
    }
    return GM_OK;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void gm_remove_tree(const char *path) { nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static gm_status too_large(const char *path, size_t limit, gm_error *err) {
    return gm_fail(err, GM_E_IO, "cannot read '%s': it is larger than the limit of %s", path,
                   gm_show_bytes((double)limit).text);
}

static gm_status read_to_end(int file, const char *path, size_t limit, gm_text *text, gm_error *err) {
    struct stat info;
    if (fstat(file, &info) == 0 && (size_t)info.st_size > limit) return too_large(path, limit, err);
    for (;;) {
        char block[1 << 16];
        ssize_t got = read(file, block, sizeof block);
        if (got == 0) return GM_OK;
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return gm_fail_on("read", path, err);
        gm_text_append(text, block, (size_t)got);
        if (text->failed) return gm_out_of_memory(err);
        if (text->size > limit) return too_large(path, limit, err);
    }
}

gm_status gm_read_file(gm_pool *pool, const char *path, size_t limit, char **bytes, size_t *size, gm_error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return gm_fail_on("read", path, err);
    gm_text text = {0};
    gm_status status = read_to_end(file, path, limit, &text, err);
    close(file);
    if (status == GM_OK) {
        *size = text.size;
        *bytes = gm_pool_copy(pool, text.bytes, text.size);
        if (!*bytes) status = gm_out_of_memory(err);
    }
    gm_text_free(&text);
    return status;
}

gm_status gm_write_all(int file, const char *path, const void *bytes, size_t size, gm_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(file, (const char *)bytes + done, size - done);
        if (wrote < 0 && errno != EINTR) return gm_fail_on("write", path, err);
        if (wrote > 0) done += (size_t)wrote;
    }
    return GM_OK;
}

static gm_status flush_to_disk(const char *path, gm_error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return gm_fail_on("open", path, err);
    /* EINVAL: some file systems cannot flush a folder. */
    gm_status status = fsync(file) == 0 || errno == EINVAL ? GM_OK : gm_fail_on("write", path, err);
    close(file);
    return status;
}

gm_status gm_commit_file(const char *temporary, const char *path, gm_error *err) {
    gm_status status = flush_to_disk(temporary, err);
    if (status == GM_OK && rename(temporary, path) != 0) status = gm_fail_on("replace", path, err);
    if (status != GM_OK) {
        unlink(temporary);
        return status;
    }
    gm_pool pool = {0};
    const char *folder = gm_parent_folder(&pool, path);
    status = folder ? flush_to_disk(folder, err) : gm_out_of_memory(err);
    gm_pool_free(&pool);
    return status;
}

static gm_status rename_over(const char *temporary, const char *path, gm_error *err) {
    if (rename(temporary, path) == 0) return GM_OK;
    gm_status status = gm_fail_on("replace", path, err);
    unlink(temporary);
    return status;
}

static gm_status write_beside(const char *path, const void *bytes, size_t size, bool flush, gm_error *err) {
    char temporary[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(temporary, sizeof temporary, "%s.tmp", path) >= (int)sizeof temporary)
        return gm_fail_on("write", path, err);
    int file = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file < 0) return gm_fail_on("write", path, err);
    gm_status status = gm_write_all(file, path, bytes, size, err);
    if (close(file) != 0 && status == GM_OK) status = gm_fail_on("write", path, err);
    if (status == GM_OK) return flush ? gm_commit_file(temporary, path, err) : rename_over(temporary, path, err);
    unlink(temporary);
    return status;
}

gm_status gm_write_file(const char *path, const void *bytes, size_t size, gm_error *err) {
    return write_beside(path, bytes, size, true, err);
}

gm_status gm_write_file_unflushed(const char *path, const void *bytes, size_t size, gm_error *err) {
    return write_beside(path, bytes, size, false, err);
}
