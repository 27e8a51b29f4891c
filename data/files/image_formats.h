/* The decoders behind image.h. Each gives grey or RGB, as stored, and a message that does not name the image. */
#pragma once

#include "data/files/image.h"

typedef struct {
    gm_image image;
    int orientation; /* EXIF's, from 1 to 8; 0 if there is none. */
} gm_stored_image;

gm_status gm_decode_png(gm_span content, gm_stored_image *stored, gm_error *err);
gm_status gm_decode_jpeg(gm_span content, gm_stored_image *stored, gm_error *err);

/* Refuses a size that only a damaged header would give. */
gm_status gm_allocate_image(gm_image *image, gm_image_shape shape, gm_error *err);
/* `tiff` is an EXIF block from its byte-order mark on. Gives 0 for one that is damaged or has no orientation. */
int gm_exif_orientation(const unsigned char *tiff, size_t size);
