#include "bindings/run/infer_image.h"

#include <stdlib.h>

bool gm_takes_images(const gm_column *column) {
    gm_image_shape shape;
    return gm_find_image_shape(&column->type, &shape) && (shape.channels == 1 || shape.channels == 3) &&
           column->low == 0 && column->high == 1;
}

static gm_status take_centre(const gm_image *image, gm_image_shape shape, float *values, gm_error *err) {
    float *scaled = malloc((size_t)gm_image_values(image->shape) * sizeof *scaled);
    if (!scaled) return gm_out_of_memory(err);
    gm_scale_bytes(image->bytes, gm_image_values(image->shape), scaled);
    /* Normalizing comes later, as for every kind of input. */
    gm_crop_pixels((gm_pixels){image->shape, .reals = scaled}, gm_central_crop(image->shape, shape),
                   &(gm_preparation){0}, values);
    free(scaled);
    return GM_OK;
}

gm_status gm_read_image_input(gm_reader *reader, const gm_column *column, float *values, gm_error *err) {
    gm_image_shape shape;
    gm_find_image_shape(&column->type, &shape);
    const int64_t *uncropped = column->preparation.uncropped;
    gm_image image;
    gm_status status = gm_read_image(reader, shape.channels, &image, err);
    if (status == GM_OK)
        status = gm_resize_image(&image, uncropped[0] ? uncropped[0] : shape.height,
                                 uncropped[1] ? uncropped[1] : shape.width, err);
    if (status == GM_OK) status = take_centre(&image, shape, values, err);
    gm_image_free(&image);
    return status;
}
