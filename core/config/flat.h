/* A resolved config as flat paths and values, and the difference between two. */
#pragma once

#include <jansson.h>

#include "core/config/program.h"

/* One field of one instance. A shared instance has its rows under each path that leads to it. */
typedef struct {
    const char *path;
    const gm_instance *instance;
    const gm_field *field;
    const gm_value *value;
    bool may_change;
} gm_flat_row;

typedef GM_ARRAY(gm_flat_row) gm_flat;

gm_status gm_flat_rows(gm_pool *pool, const gm_instance *root, gm_flat *rows, gm_error *err);
/* The value with each instance in it as its component's name. NULL when memory runs out. */
const gm_term *gm_flat_term(gm_pool *pool, const gm_value *value);

/* A new object, in tree order: {"train.optimizer": "adamw", "train.optimizer.lr.peak": 0.002, ...}.
 * NULL when memory runs out. */
json_t *gm_flat_values(const gm_instance *root);

typedef struct {
    const char *path;
    const char *before, *after; /* As Lua text; NULL where that side has no such path. */
    bool may_change;            /* It lies at or below a field that may differ when a run resumes. */
} gm_change;

typedef GM_ARRAY(gm_change) gm_changes;

gm_status gm_compare(gm_pool *pool, const gm_instance *before, const gm_instance *after, gm_changes *changes,
                     gm_error *err);

/* A file that the config names. */
typedef struct {
    const gm_instance *instance;
    const char *field, *file;
    gm_place place;
} gm_named_file;

typedef GM_ARRAY(gm_named_file) gm_named_files;

/* The data files that are named at or below `root`, in tree order. A list of files gives each of its items. */
gm_status gm_list_files(gm_pool *pool, const gm_instance *root, gm_named_files *files, gm_error *err);
