/* From a detector's outputs for one image to the objects that it has found. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"
#include "core/graph/type.h"
#include "core/train/objects.h"

/* Each is [rows, columns, n]: logits of the classes and last of the background; a box; logits of a mask. */
enum { GM_CELL_CLASSES, GM_CELL_BOXES, GM_CELL_MASKS, GM_CELL_OUTPUTS };

/* A box is learned against an anchor: its offset in anchors, and the logarithms of its size in them, times these. */
enum { GM_OFFSET_SCALE = 10, GM_SIZE_SCALE = 5 };

typedef struct {
    double anchor; /* Its side, in cells. */
    double min_score, max_iou;
    int64_t max_objects;
} gm_detection_rule;

gm_status gm_detect(gm_pool *pool, const gm_array *outputs, gm_detection_rule rule, gm_detections *found,
                    gm_error *err);

/* The mask, stretched bilinearly over its box in an image of that size, and cut at one half. */
gm_status gm_paste_mask(gm_pool *pool, const gm_detection *found, int64_t mask_size, const gm_object_list *image,
                        gm_mask *mask, gm_error *err);
