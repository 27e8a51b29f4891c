/* Average precision of boxes and of masks, by COCO's rules. */
#pragma once

#include "models/detection/detections.h"

/* Matches one image's detections with its objects, and appends what the score needs of that. */
gm_status gm_match_detections(gm_pool *pool, const gm_detections *found, const gm_object_list *truth, gm_text *notes,
                              gm_error *err);

/* From the notes of all images: for boxes and then masks, at an IoU of 0.5 and then the mean from 0.5 to 0.95. */
gm_status gm_average_precision(const void *self, void *notes, size_t size, double *values, gm_error *err);
