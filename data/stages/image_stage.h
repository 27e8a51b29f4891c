/* What the stages share that turn each input image into another, and pass the other columns on. */
#pragma once

#include "core/base/random.h"
#include "core/train/stage.h"
#include "data/files/pixels.h"

/* The state of such a stage. */
typedef struct {
    int input; /* The column's index. */
    gm_image_shape from, to;
    float *image, *row; /* Room for an image as it comes, and for one more row of it. */
} gm_image_stage;

/* For `check`: a size is a height and a width. */
void gm_check_image_size(gm_ints size, gm_checker *checker);

/* Finds the images, and gives them `size` in the spec unless that is empty. */
gm_status gm_image_stage_open(gm_stage *stage, gm_ints size, gm_error *err);
gm_status gm_image_stage_load(gm_stage *stage, gm_error *err);

/* `key` is for this stage's draws on this example in this pass. */
typedef void gm_image_change(const gm_stage *stage, gm_key key, gm_pixels from, float *to);
gm_status gm_image_stage_read(gm_stage *stage, gm_image_change *change, gm_pick *picks, int64_t count,
                              const gm_array *columns, gm_error *err);
