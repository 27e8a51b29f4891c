/* PNG and JPEG images as bytes, upright by their EXIF orientation. Transparency and colour profiles are dropped. */
#pragma once

#include "data/files/pixels.h"
#include "data/files/reader.h"

/* Empty when zeroed. The caller frees it, on failure too. */
typedef struct {
    gm_image_shape shape;
    unsigned char *bytes;
} gm_image;

/* Whether these bytes, or those that lie ahead, start as a PNG or a JPEG does, and as no text does. */
bool gm_starts_image(gm_span head);
gm_status gm_detect_image(gm_reader *reader, bool *is_image, gm_error *err);

/* `channels` is 1 for grey or 3 for RGB, whatever the image has. `name` starts any message: "'a.png'", "record 5". */
gm_status gm_decode_image(gm_span content, const char *name, int64_t channels, gm_image *image, gm_error *err);
/* The same for all that lies ahead in a reader, and for a file. */
gm_status gm_read_image(gm_reader *reader, int64_t channels, gm_image *image, gm_error *err);
gm_status gm_load_image(const char *path, int64_t channels, gm_image *image, gm_error *err);
/* Reads only the file's first bytes. */
gm_status gm_check_image_start(const char *path, gm_error *err);

/* Stretches or shrinks it as gm_resize_pixels does, unless it has that size. */
gm_status gm_resize_image(gm_image *image, int64_t height, int64_t width, gm_error *err);
void gm_image_free(gm_image *image);
