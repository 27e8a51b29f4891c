/* Paths, whole files, and replacing a file so that a crash leaves the old one or the new one. */
#pragma once

#include <errno.h>
#include <string.h>

#include "core/base/error.h"
#include "core/base/pool.h"

/* These give NULL when memory runs out. */
/* `path` made absolute against `base` (NULL: the working folder), without "." parts or doubled slashes.
 * Links are not followed, so ".." stays unless it leads the path and the base is the working folder. */
char *gm_absolute_path(gm_pool *pool, const char *base, const char *path);
/* The same, against what is or once was a working folder (NULL: the present one), so leading ".." parts go. */
char *gm_absolute_from(gm_pool *pool, const char *working, const char *path);
char *gm_parent_folder(gm_pool *pool, const char *path);
/* PATH.LABEL or, if that is taken, PATH.LABEL-2 and so on. */
char *gm_free_name_beside(gm_pool *pool, const char *path, const char *label);

/* What follows the last slash. */
const char *gm_last_name(const char *path);

/* "gs://...", "https://..." */
bool gm_is_url(const char *name);
#define GM_URL_ADVICE "gimlet reads no URLs: mount it, or copy it to a local folder"

bool gm_is_file(const char *path);
bool gm_is_folder(const char *path);
gm_status gm_make_folders(const char *path, gm_error *err);
/* Removes as much as it can of a folder and of all in it. Follows no link. */
void gm_remove_tree(const char *path);

/* After a call that set errno: "cannot ACTION 'PATH': CAUSE". */
#define gm_fail_on(action, path, err) gm_fail(err, GM_E_IO, "cannot %s '%s': %s", action, path, strerror(errno))

/* Reads a whole file or pipe of at most `limit` bytes, and adds a NUL. */
gm_status gm_read_file(gm_pool *pool, const char *path, size_t limit, char **bytes, size_t *size, gm_error *err);

/* Writes all the bytes, through interruptions. `path` is for the message. */
gm_status gm_write_all(int file, const char *path, const void *bytes, size_t size, gm_error *err);
/* Flushes `temporary` to disk, renames it over `path`, and flushes the folder. Removes it on failure. */
gm_status gm_commit_file(const char *temporary, const char *path, gm_error *err);
/* Writes `path`.tmp and commits it. */
gm_status gm_write_file(const char *path, const void *bytes, size_t size, gm_error *err);
/* The same without waiting for the disk: safe when the process is killed, but not when the power fails. */
gm_status gm_write_file_unflushed(const char *path, const void *bytes, size_t size, gm_error *err);
