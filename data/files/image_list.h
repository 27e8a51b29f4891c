/* Finds the image files in folders by their names, and keeps count of all else. */
#pragma once

#include "core/config/component.h"
#include "data/files/span.h"

typedef struct {
    int64_t count;
    const char *first;
} gm_skipped;

/* Empty when zeroed. */
typedef struct {
    GM_ARRAY(const char *) paths;
    gm_skipped litter, others;
} gm_image_list;

/* Whether it ends as the name of a PNG or JPEG file does, in any case. */
bool gm_is_image_name(gm_span name);
/* A hidden file or folder, or one that a file manager leaves behind. */
bool gm_is_litter(const char *path);

/* Adds all the images in or below a folder, in the order of their names. */
gm_status gm_add_images(gm_pool *pool, const char *folder, gm_image_list *list, gm_error *err);
/* The same, for the `list_folder` of a field. */
gm_status gm_list_images(gm_pool *pool, const char *folder, gm_strings *files, gm_error *err);
void gm_skip_file(gm_image_list *list, const char *path);
/* `wanted` completes "files that are not ...". */
void gm_tell_skipped(const gm_image_list *list, const char *wanted, const gm_listener *listener);
