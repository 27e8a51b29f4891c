/* A file of COCO's object annotations, such as instances_val2017.json. */
#pragma once

#include <jansson.h>

#include "core/config/component.h"
#include "core/train/objects.h"

typedef struct {
    int64_t category; /* Its place among the file's. */
    bool is_crowd;
    gm_box box;
    json_t *segmentation;
} gm_coco_object;

typedef struct {
    int64_t id;
    const char *file_name;
    gm_object_list list;
    GM_ARRAY(gm_coco_object) objects;
    int64_t words; /* The most that its column "objects" can take. */
} gm_coco_image;

/* Images and categories are in the order of their ids. Empty when zeroed. */
typedef struct {
    json_t *root;
    GM_LIST_OF(gm_coco_image) images;
    gm_strings categories;
} gm_coco_file;

/* Reads and checks all of it. The caller closes it, on failure too. */
gm_status gm_coco_open(gm_pool *pool, const char *path, gm_coco_file *file, gm_error *err);
/* `labels` has the class of each category. */
void gm_coco_write_objects(const gm_coco_image *image, const int32_t *labels, gm_object_list *list);
void gm_coco_close(gm_coco_file *file);
