/* What is done to images in memory. Pixels lie row by row, with their channels together. */
#pragma once

#include "core/train/data.h"

typedef struct {
    int64_t height, width, channels;
} gm_image_shape;

static inline int64_t gm_image_values(gm_image_shape shape) { return shape.height * shape.width * shape.channels; }

/* False unless the type is f32[height, width] or f32[height, width, channels]. */
bool gm_find_image_shape(const gm_type *type, gm_image_shape *shape);
gm_type gm_image_type(gm_image_shape shape);

/* For every byte these two products give the same bits as a division by 255, which one product does not. */
static inline float gm_scale_byte(unsigned char byte) { return (float)(byte * 3) * (1.0F / 765); }
void gm_scale_bytes(const unsigned char *bytes, int64_t count, float *values);

/* An image to read from: either bytes or reals. */
typedef struct {
    gm_image_shape shape;
    const unsigned char *bytes;
    const float *reals;
} gm_pixels;

/* Bilinear, and averaging over all the pixels that it covers when it shrinks, as Pillow does. The result has the same
 * channels and scale. `row` is room for one row of `from`. */
void gm_resize_pixels(gm_pixels from, gm_image_shape shape, float *row, float *to);

/* A window on an image. Its corner may lie outside. */
typedef struct {
    int64_t top, left;
    gm_image_shape shape;
} gm_crop;

gm_crop gm_central_crop(gm_image_shape from, gm_image_shape to);
/* Fills what lies outside `from` with black, as `preparation` has left that. */
void gm_crop_pixels(gm_pixels from, gm_crop crop, const gm_preparation *preparation, float *to);

/* Applies the mean and the deviation, if there are any, to values that start with a first channel. */
void gm_normalize_values(const gm_preparation *preparation, float *values, int64_t count);
