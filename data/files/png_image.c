#include <png.h>
#include <string.h>

#include "data/files/image_formats.h"

static void read_bytes(png_structp png, png_bytep bytes, size_t size) {
    gm_span *rest = png_get_io_ptr(png);
    if (size > rest->size) png_error(png, "it is cut off");
    memcpy(bytes, gm_span_take(rest, size).bytes, size);
}

static void fail(png_structp png, png_const_charp message) {
    gm_error_set(png_get_error_ptr(png), "%s", message);
    png_longjmp(png, 1);
}

/* libpng warns only of what leaves the pixels whole, such as a bad colour profile. */
static void ignore(png_structp png, png_const_charp message) { (void)png, (void)message; }

static gm_status read_pixels(png_structp png, png_infop info, gm_stored_image *stored, gm_error *err) {
    png_read_info(png, info);
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    gm_image_shape shape = {png_get_image_height(png, info), png_get_image_width(png, info),
                            png_get_channels(png, info)};
    GM_TRY(gm_allocate_image(&stored->image, shape, err));
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < shape.height; y++)
            png_read_row(png, stored->image.bytes + y * shape.width * shape.channels, NULL);
    png_read_end(png, info);
#ifdef PNG_eXIf_SUPPORTED
    png_bytep exif;
    png_uint_32 size;
    if (png_get_eXIf_1(png, info, &size, &exif)) stored->orientation = gm_exif_orientation(exif, size);
#endif
    return GM_OK;
}

/* libpng fails by jumping back here, over frames that own nothing. */
static gm_status read_guarded(png_structp png, png_infop info, gm_stored_image *stored, gm_error *err) {
    if (setjmp(png_jmpbuf(png))) return GM_E_DATA;
    return read_pixels(png, info, stored, err);
}

gm_status gm_decode_png(gm_span content, gm_stored_image *stored, gm_error *err) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, fail, ignore);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    if (info) png_set_read_fn(png, &content, read_bytes);
    gm_status status = info ? read_guarded(png, info, stored, err) : gm_out_of_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
