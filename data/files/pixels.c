#include "data/files/pixels.h"

#include <math.h>
#include <string.h>

#include "core/train/stage.h"

bool gm_find_image_shape(const gm_type *type, gm_image_shape *shape) {
    *shape = (gm_image_shape){type->axes[0].size, type->axes[1].size, type->rank == 3 ? type->axes[2].size : 1};
    return type->dtype == GM_F32 && (type->rank == 2 || type->rank == 3);
}

gm_type gm_image_type(gm_image_shape shape) {
    return gm_feature_type((int64_t[]){shape.height, shape.width, shape.channels}, 3);
}

void gm_scale_bytes(const unsigned char *bytes, int64_t count, float *values) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) values[i] = gm_scale_byte(bytes[i]);
}

/* A triangle over the old pixels of one axis that make up one new pixel. */
typedef struct {
    int64_t first, end;
    double centre, slope;
} filter;

static filter filter_at(int64_t index, int64_t from, int64_t to) {
    double scale = (double)from / (double)to, reach = GM_MAX(scale, 1), centre = ((double)index + 0.5) * scale;
    return (filter){GM_MAX((int64_t)(centre - reach + 0.5), 0), GM_MIN((int64_t)(centre + reach + 0.5), from),
                    centre - 0.5, 1 / reach};
}

static float weight_of(filter f, int64_t index) {
    return (float)GM_MAX(1 - fabs((double)index - f.centre) * f.slope, 0);
}

/* Gives the sum of the weights. */
static float blend_rows(gm_pixels from, filter f, float *row) {
    int64_t size = from.shape.width * from.shape.channels;
    float total = 0;
    memset(row, 0, (size_t)size * sizeof *row);
    for (int64_t y = f.first; y < f.end; y++) {
        float weight = weight_of(f, y);
        total += weight;
        if (from.bytes) {
#pragma omp simd
            for (int64_t i = 0; i < size; i++) row[i] += weight * (float)from.bytes[y * size + i];
        } else {
#pragma omp simd
            for (int64_t i = 0; i < size; i++) row[i] += weight * from.reals[y * size + i];
        }
    }
    return total;
}

void gm_resize_pixels(gm_pixels from, gm_image_shape shape, float *row, float *to) {
    int64_t channels = shape.channels;
    for (int64_t y = 0; y < shape.height; y++) {
        float row_total = blend_rows(from, filter_at(y, from.shape.height, shape.height), row);
        for (int64_t x = 0; x < shape.width; x++, to += channels) {
            filter f = filter_at(x, from.shape.width, shape.width);
            float total = 0;
            for (int64_t c = 0; c < channels; c++) to[c] = 0;
            for (int64_t i = f.first; i < f.end; i++) {
                float weight = weight_of(f, i);
                total += weight;
                for (int64_t c = 0; c < channels; c++) to[c] += weight * row[i * channels + c];
            }
            for (int64_t c = 0; c < channels; c++) to[c] /= total * row_total;
        }
    }
}

gm_crop gm_central_crop(gm_image_shape from, gm_image_shape to) {
    return (gm_crop){(from.height - to.height) / 2, (from.width - to.width) / 2, to};
}

void gm_crop_pixels(gm_pixels from, gm_crop crop, const gm_preparation *preparation, float *to) {
    int64_t channels = crop.shape.channels, row_size = crop.shape.width * channels;
    int64_t first = GM_MAX(-crop.left, 0), end = GM_MIN(from.shape.width - crop.left, crop.shape.width);
    memset(to, 0, (size_t)gm_image_values(crop.shape) * sizeof *to);
    gm_normalize_values(preparation, to, gm_image_values(crop.shape));
    if (first >= end) return;
    for (int64_t y = GM_MAX(-crop.top, 0); y < GM_MIN(from.shape.height - crop.top, crop.shape.height); y++)
        memcpy(to + y * row_size + first * channels,
               from.reals + ((crop.top + y) * from.shape.width + crop.left + first) * channels,
               (size_t)((end - first) * channels) * sizeof *to);
}

void gm_normalize_values(const gm_preparation *preparation, float *values, int64_t count) {
    gm_reals means = preparation->mean, deviations = preparation->deviation;
    int64_t channels = (int64_t)GM_MAX(means.count, deviations.count);
    for (int64_t c = 0; c < channels; c++) {
        float mean = (float)means.items[means.count > 1 ? c : 0];
        float deviation = (float)deviations.items[deviations.count > 1 ? c : 0];
        for (int64_t i = c; i < count; i += channels) values[i] = (values[i] - mean) / deviation;
    }
}
