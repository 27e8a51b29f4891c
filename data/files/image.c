#include "data/files/image.h"

#include <stdlib.h>
#include <string.h>

#include "data/files/image_formats.h"

enum { SIGNATURE_SIZE = 12, LARGEST_FILE = 256 << 20 };

static bool has_at(gm_span head, size_t offset, const char *magic) {
    return head.size >= offset + strlen(magic) && memcmp(head.bytes + offset, magic, strlen(magic)) == 0;
}

static bool is_png(gm_span head) { return has_at(head, 0, "\x89PNG"); }
static bool is_jpeg(gm_span head) { return has_at(head, 0, "\xFF\xD8\xFF"); }

bool gm_starts_image(gm_span head) { return is_png(head) || is_jpeg(head); }

gm_status gm_detect_image(gm_reader *reader, bool *is_image, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_peek(reader, 1, &head, err));
    if (has_at(head, 0, "\x89") || has_at(head, 0, "\xFF")) GM_TRY(gm_reader_peek(reader, 4, &head, err));
    *is_image = gm_starts_image(head);
    return GM_OK;
}

/* Images from the web often bear the name of another format than their own. */
static gm_status check_format(gm_span head, const char *name, gm_error *err) {
    static const struct {
        const char *name, *magic;
        size_t offset;
    } others[] = {
        {"GIF", "GIF8", 0}, {"WebP", "WEBP", 8}, {"HEIF or AVIF", "ftyp", 4}, {"BMP", "BM", 0}, {"TIFF", "II*", 0}};
    if (gm_starts_image(head)) return GM_OK;
    for (size_t i = 0; i < GM_COUNT(others); i++)
        if (has_at(head, others[i].offset, others[i].magic))
            return gm_fail(err, GM_E_DATA, "%s is a %s image; convert it to PNG or JPEG", name, others[i].name);
    return gm_fail(err, GM_E_DATA, "%s is not a PNG or JPEG image", name);
}

/* Grey is the luma of ITU-R BT.601, in 16-bit fixed point. */
static void convert_pixel(const unsigned char *from, int64_t has, unsigned char *to, int64_t channels) {
    if (has > channels)
        *to = (unsigned char)((from[0] * 19595 + from[1] * 38470 + from[2] * 7471 + 0x8000) >> 16);
    else
        for (int64_t c = 0; c < channels; c++) to[c] = from[has > 1 ? c : 0];
}

static gm_status make_upright(const gm_stored_image *stored, int64_t channels, gm_image *image, gm_error *err) {
    gm_image_shape from = stored->image.shape;
    int turn = stored->orientation;
    bool transposed = turn >= 5, from_right = turn == 2 || turn == 3 || turn >= 7;
    bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    gm_image_shape shape = {transposed ? from.width : from.height, transposed ? from.height : from.width, channels};
    GM_TRY(gm_allocate_image(image, shape, err));
    for (int64_t y = 0; y < from.height; y++) {
        const unsigned char *row =
            stored->image.bytes + (from_bottom ? from.height - 1 - y : y) * from.width * from.channels;
        for (int64_t x = 0; x < from.width; x++)
            convert_pixel(row + (from_right ? from.width - 1 - x : x) * from.channels, from.channels,
                          image->bytes + (transposed ? x * shape.width + y : y * shape.width + x) * channels, channels);
    }
    return GM_OK;
}

gm_status gm_decode_image(gm_span content, const char *name, int64_t channels, gm_image *image, gm_error *err) {
    *image = (gm_image){0};
    GM_TRY(check_format(content, name, err));
    gm_stored_image stored = {0};
    gm_status status = (is_png(content) ? gm_decode_png : gm_decode_jpeg)(content, &stored, err);
    if (status == GM_OK && stored.orientation <= 1 && stored.image.shape.channels == channels) {
        *image = stored.image;
        return GM_OK;
    }
    if (status == GM_OK) status = make_upright(&stored, channels, image, err);
    gm_image_free(&stored.image);
    return gm_context(err, status, "%s cannot be read as a %s image", name, is_png(content) ? "PNG" : "JPEG");
}

static gm_status read_rest(gm_reader *reader, gm_text *content, gm_error *err) {
    const gm_file_facts *facts = gm_reader_facts(reader);
    for (;;) {
        gm_span ahead;
        GM_TRY(gm_reader_peek(reader, 1, &ahead, err));
        if (ahead.size == 0) return GM_OK;
        if (facts->size > LARGEST_FILE || content->size + ahead.size > LARGEST_FILE)
            return gm_fail(err, GM_E_DATA, "%s is larger than the limit of %s for an image", facts->name,
                           gm_show_bytes(LARGEST_FILE).text);
        gm_text_append(content, ahead.bytes, ahead.size);
        if (content->failed) return gm_out_of_memory(err);
        gm_reader_skip(reader, ahead.size);
    }
}

gm_status gm_read_image(gm_reader *reader, int64_t channels, gm_image *image, gm_error *err) {
    *image = (gm_image){0};
    gm_text content = {0};
    gm_status status = read_rest(reader, &content, err);
    if (status == GM_OK)
        status = gm_decode_image((gm_span){gm_text_get(&content), content.size}, gm_reader_facts(reader)->name,
                                 channels, image, err);
    gm_text_free(&content);
    return status;
}

gm_status gm_load_image(const char *path, int64_t channels, gm_image *image, gm_error *err) {
    *image = (gm_image){0};
    gm_reader *reader;
    GM_TRY(gm_reader_open(path, &reader, err));
    gm_status status = gm_read_image(reader, channels, image, err);
    gm_reader_close(reader);
    return status;
}

gm_status gm_check_image_start(const char *path, gm_error *err) {
    gm_reader *reader;
    gm_span head;
    GM_TRY(gm_reader_open(path, &reader, err));
    gm_status status = gm_reader_peek(reader, SIGNATURE_SIZE, &head, err);
    if (status == GM_OK) status = check_format(head, gm_reader_facts(reader)->name, err);
    gm_reader_close(reader);
    return status;
}

gm_status gm_resize_image(gm_image *image, int64_t height, int64_t width, gm_error *err) {
    if (image->shape.height == height && image->shape.width == width) return GM_OK;
    gm_image resized;
    GM_TRY(gm_allocate_image(&resized, (gm_image_shape){height, width, image->shape.channels}, err));
    int64_t count = gm_image_values(resized.shape);
    float *values = malloc((size_t)(count + image->shape.width * image->shape.channels) * sizeof *values);
    if (!values) {
        gm_image_free(&resized);
        return gm_out_of_memory(err);
    }
    gm_resize_pixels((gm_pixels){image->shape, .bytes = image->bytes}, resized.shape, values + count, values);
    for (int64_t i = 0; i < count; i++) resized.bytes[i] = (unsigned char)GM_MIN(values[i] + 0.5F, 255);
    free(values);
    gm_image_free(image);
    *image = resized;
    return GM_OK;
}

void gm_image_free(gm_image *image) {
    free(image->bytes);
    *image = (gm_image){0};
}
