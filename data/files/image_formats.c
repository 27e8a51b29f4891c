#include "data/files/image_formats.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MOST_PIXELS = 1 << 28 };

gm_status gm_allocate_image(gm_image *image, gm_image_shape shape, gm_error *err) {
    if (shape.height * shape.width > MOST_PIXELS)
        return gm_fail(err, GM_E_DATA, "it is %" PRId64 " x %" PRId64 ", which is more than %s pixels", shape.height,
                       shape.width, gm_show_count(MOST_PIXELS).text);
    *image = (gm_image){shape, calloc((size_t)gm_image_values(shape), 1)};
    return image->bytes ? GM_OK : gm_out_of_memory(err);
}

static size_t number_at(const unsigned char *tiff, size_t at, size_t size) {
    size_t number = 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | tiff[tiff[0] == 'M' ? at + i : at + size - 1 - i];
    return number;
}

int gm_exif_orientation(const unsigned char *tiff, size_t size) {
    enum { HEADER = 8, ENTRY = 12, VALUE_AT = 8, ORIENTATION = 0x112, LONG = 4 };
    if (size < HEADER) return 0;
    size_t at = number_at(tiff, 4, 4);
    if (at > size - 2) return 0;
    size_t entries = GM_MIN(number_at(tiff, at, 2), (size - at - 2) / ENTRY);
    for (at += 2; entries > 0; entries--, at += ENTRY) {
        if (number_at(tiff, at, 2) != ORIENTATION) continue;
        size_t value = number_at(tiff, at + VALUE_AT, number_at(tiff, at + 2, 2) == LONG ? 4 : 2);
        return value <= 8 ? (int)value : 0;
    }
    return 0;
}
