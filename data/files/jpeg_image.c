#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs it. */
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "data/files/image_formats.h"

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    gm_error *err;
} decoder;

static void fail(j_common_ptr jpeg) {
    decoder *d = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    gm_error_set(d->err, "%s", jpeg->err->msg_code == JWRN_JPEG_EOF ? "it is cut off" : message);
    longjmp(d->escape, 1);
}

/* libjpeg only warns of missing or corrupt data, and makes up pixels. The others are quirks of common cameras. */
static void hear(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) fail(jpeg);
}

static int find_orientation(jpeg_saved_marker_ptr marker) {
    static const char start[] = "Exif\0";
    for (; marker; marker = marker->next)
        if (marker->data_length >= sizeof start && memcmp(marker->data, start, sizeof start) == 0)
            return gm_exif_orientation(marker->data + sizeof start, marker->data_length - sizeof start);
    return 0;
}

/* In place. Adobe's programs, which mark their files, store each ink inverted. */
static void cmyk_to_rgb(gm_image *image, bool inverted) {
    int mask = inverted ? 0 : 255;
    for (int64_t i = 0; i < image->shape.height * image->shape.width; i++) {
        int light = image->bytes[4 * i + 3] ^ mask;
        for (int c = 0; c < 3; c++)
            image->bytes[3 * i + c] = (unsigned char)(((image->bytes[4 * i + c] ^ mask) * light + 127) / 255);
    }
    image->shape.channels = 3;
}

static gm_status read_pixels(j_decompress_ptr jpeg, gm_span content, gm_stored_image *stored, gm_error *err) {
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, (const unsigned char *)content.bytes, content.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    stored->orientation = find_orientation(jpeg->marker_list);
    if (jpeg->out_color_space == JCS_UNKNOWN) return gm_fail(err, GM_E_DATA, "it is not grey, RGB or CMYK");
    gm_image_shape shape = {jpeg->image_height, jpeg->image_width, jpeg->num_components};
    GM_TRY(gm_allocate_image(&stored->image, shape, err));
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = stored->image.bytes + jpeg->output_scanline * shape.width * shape.channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (jpeg->out_color_space == JCS_CMYK) cmyk_to_rgb(&stored->image, jpeg->saw_Adobe_marker);
    jpeg_finish_decompress(jpeg);
    return GM_OK;
}

/* libjpeg fails by jumping back here, over frames that own nothing. */
static gm_status read_guarded(decoder *d, gm_span content, gm_stored_image *stored) {
    if (setjmp(d->escape)) return GM_E_DATA;
    return read_pixels(&d->jpeg, content, stored, d->err);
}

gm_status gm_decode_jpeg(gm_span content, gm_stored_image *stored, gm_error *err) {
    decoder d = {.err = err};
    d.jpeg.client_data = &d;
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = fail;
    d.errors.emit_message = hear;
    gm_status status = read_guarded(&d, content, stored);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}
