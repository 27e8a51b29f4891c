/* The "segmentation" of a COCO annotation: polygons, or run lengths as a list or as a string. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "core/train/objects.h"

/* Finds every fault, and gives the most edges that drawing it can take. `image` gives the size. */
gm_status gm_check_coco_mask(const json_t *segmentation, const gm_object_list *image, int64_t *room, gm_error *err);
/* Draws one that has passed, with the very pixels that COCO's own tools give it. Gives the number of edges. */
int64_t gm_draw_coco_mask(const json_t *segmentation, const gm_object_list *image, int32_t *edges);
