/* The files that a config names: whether they can be read, and whether they are still what they were. */
#pragma once

#include <jansson.h>

#include "core/config/tree.h"

/* Whether a path of the config is `root` or lies below it. */
bool gm_is_within(const char *path, const char *root);

/* Reports every file that cannot be read, one to a line, with its place. `within` is a path such as
 * "train.eval_data", or NULL for all. */
gm_status gm_check_files(const gm_instance *train, const char *within, gm_error *err);
/* Only warns of a list of files, which may be on another machine. A source that needs it for its shapes fails later. */
gm_status gm_check_files_for_plan(const gm_instance *train, const gm_listener *listener, gm_error *err);

/* A new array: [{"path", "split": "train" or "eval", "bytes", "xxh3"}, ...], each file once. A folder
 * or a pattern is one member, which covers the names and contents of its data files. See fingerprint.h. */
gm_status gm_describe_files(const gm_instance *train, json_t **files, gm_error *err);

/* The member of such an array that has the path of `file`, or NULL. */
const json_t *gm_find_same_path(const json_t *files, const json_t *file);

/* Whether `before`, an earlier such array, has the path of `file` with another content. */
bool gm_file_has_changed(const json_t *before, const json_t *file);
/* The first of `files` of which that is so, or NULL. With `split`, only among the files of that split. */
const json_t *gm_find_changed_file(const json_t *before, const json_t *files, const char *split);
/* Whether it has that path with another time, where the hash covers only samples. */
bool gm_file_was_rewritten(const json_t *before, const json_t *file);
