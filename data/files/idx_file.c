#include "data/files/idx_file.h"

#include <endian.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/train/stage.h"
#include "data/files/pixels.h"

static size_t element_size(int element) {
    switch (element) {
    case GM_IDX_U8:
    case GM_IDX_I8: return 1;
    case GM_IDX_I16: return 2;
    case GM_IDX_I32:
    case GM_IDX_F32: return 4;
    case GM_IDX_F64: return 8;
    default: return 0;
    }
}

static uint32_t read_u32(const void *bytes) {
    uint32_t bits;
    memcpy(&bits, bytes, sizeof bits);
    return be32toh(bits);
}

gm_status gm_idx_detect(gm_reader *reader, bool *is_idx, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_peek(reader, 1, &head, err));
    if (head.size > 0 && head.bytes[0] == 0) GM_TRY(gm_reader_peek(reader, 3, &head, err));
    *is_idx = head.size >= 3 && head.bytes[0] == 0 && head.bytes[1] == 0 && element_size(head.bytes[2]) > 0;
    return GM_OK;
}

static gm_status wrong_size(const gm_idx_file *file, const char *fault, gm_label found, gm_error *err) {
    return gm_fail(err, GM_E_DATA, "%s is %s: its header promises %s examples of %s bytes, but %s", file->name, fault,
                   gm_show_count(file->examples).text, gm_show_count((int64_t)file->example_size).text, found.text);
}

static gm_status cut_off(const gm_idx_file *file, int64_t whole, gm_error *err) {
    return wrong_size(file, "cut off", gm_format("it holds %s", gm_show_count(whole).text), err);
}

static gm_status too_long(const gm_idx_file *file, gm_error *err) {
    return wrong_size(file, "too long", gm_format("more bytes follow them"), err);
}

static gm_status check_size(const gm_idx_file *file, gm_error *err) {
    const gm_file_facts *facts = gm_reader_facts(file->reader);
    if (facts->size < 0) return GM_OK;
    int64_t each = (int64_t)file->example_size;
    if (facts->gzip) {
        if (facts->size * GM_BEST_PACKING / each >= file->examples) return GM_OK;
        return wrong_size(file, "cut off", gm_format("it is too small to hold them"), err);
    }
    int64_t body = facts->size - (int64_t)file->header_size;
    if (body / each < file->examples) return cut_off(file, body / each, err);
    return body > file->examples * each ? too_long(file, err) : GM_OK;
}

static gm_status peek_header(const gm_idx_file *file, size_t size, const unsigned char **header, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_peek(file->reader, size, &head, err));
    *header = (const unsigned char *)head.bytes;
    if (head.size == 0) return gm_fail(err, GM_E_DATA, "%s is empty", file->name);
    if (head.bytes[0] != 0 || (head.size > 1 && head.bytes[1] != 0))
        return gm_fail(err, GM_E_DATA, "%s is not an IDX file: those start with two zero bytes", file->name);
    return head.size < size ? gm_fail(err, GM_E_DATA, "%s is cut off inside its header", file->name) : GM_OK;
}

gm_status gm_idx_read_header(gm_reader *reader, gm_idx_file *file, gm_error *err) {
    *file = (gm_idx_file){reader, .name = gm_reader_facts(reader)->name};
    const unsigned char *header;
    GM_TRY(peek_header(file, 4, &header, err));
    size_t size = element_size(header[2]);
    int rank = header[3];
    if (size == 0)
        return gm_fail(err, GM_E_DATA, "%s is not an IDX file: 0x%02X is no element type", file->name, header[2]);
    if (rank < 1 || rank > GM_MAX_RANK)
        return gm_fail(err, GM_E_DATA, "%s has %d dimensions; expected 1 to %d", file->name, rank, GM_MAX_RANK);
    file->element = header[2];
    file->header_size = 4 + 4 * (size_t)rank;
    GM_TRY(peek_header(file, file->header_size, &header, err));
    int64_t extents[GM_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) extents[i] = read_u32(header + 4 + 4 * (size_t)i);
    gm_reader_skip(reader, file->header_size);

    file->examples = extents[0];
    file->type = gm_feature_type(extents + 1, rank - 1);
    int64_t elements = gm_elements(&file->type);
    if (file->examples == 0) return gm_fail(err, GM_E_DATA, "%s holds no examples", file->name);
    if (elements < 1 || elements > INT32_MAX)
        return gm_fail(err, GM_E_DATA, "%s is damaged: its header makes one example %s", file->name,
                       gm_show_type(&file->type).text);
    file->example_size = (size_t)elements * size;
    return check_size(file, err);
}

gm_status gm_idx_read(const gm_idx_file *file, int64_t first, int64_t count, void *bytes, gm_error *err) {
    size_t size = (size_t)count * file->example_size, got;
    GM_TRY(gm_reader_read(file->reader, bytes, size, &got, err));
    if (got < size) return cut_off(file, first + (int64_t)(got / file->example_size), err);
    if (first + count < file->examples) return GM_OK;
    /* This is also where gzip's checksum is verified. */
    gm_span rest;
    GM_TRY(gm_reader_peek(file->reader, 1, &rest, err));
    return rest.size > 0 ? too_long(file, err) : GM_OK;
}

gm_status gm_idx_load(const gm_idx_file *file, gm_bulk *bulk, const unsigned char **examples, gm_error *err) {
    const gm_file_facts *facts = gm_reader_facts(file->reader);
    size_t size = (size_t)file->examples * file->example_size;
    if (!facts->gzip && size > GM_BULK_IN_MEMORY) {
        GM_TRY(gm_bulk_map(bulk, facts->descriptor, file->header_size + size, err));
        *examples = bulk->bytes + file->header_size;
        return GM_OK;
    }
    GM_TRY(gm_bulk_allocate(bulk, size, err));
    *examples = bulk->bytes;
    return gm_idx_read(file, 0, file->examples, bulk->bytes, err);
}

bool gm_idx_holds_bytes(const gm_idx_file *file) { return element_size(file->element) == 1; }

double gm_idx_value(const gm_idx_file *file, const unsigned char *elements, int64_t index) {
    const unsigned char *at = elements + (size_t)index * element_size(file->element);
    union {
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } bits;
    switch (file->element) {
    case GM_IDX_U8: return *at;
    case GM_IDX_I8: return (int8_t)*at;
    case GM_IDX_I16: return (int16_t)(at[0] << 8 | at[1]);
    case GM_IDX_I32: return (int32_t)read_u32(at);
    case GM_IDX_F32: bits.u32 = read_u32(at); return bits.f32;
    default: bits.u64 = (uint64_t)read_u32(at) << 32 | read_u32(at + 4); return bits.f64;
    }
}

void gm_idx_features(const gm_idx_file *file, const unsigned char *example, float *features) {
    int64_t count = gm_elements(&file->type);
    if (!gm_idx_holds_bytes(file)) {
        for (int64_t i = 0; i < count; i++) features[i] = (float)gm_idx_value(file, example, i);
        return;
    }
    unsigned char sign = file->element == GM_IDX_I8 ? 0x80 : 0;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) features[i] = gm_scale_byte(example[i] ^ sign);
}

gm_status gm_idx_check(const gm_idx_file *file, const unsigned char *example, int64_t index, double low, double high,
                       gm_error *err) {
    if (gm_idx_holds_bytes(file)) return GM_OK;
    for (int64_t i = 0, count = gm_elements(&file->type); i < count; i++) {
        double value = gm_idx_value(file, example, i);
        bool finite = fabs(value) <= FLT_MAX;
        if (finite && (low >= high || (value >= low && value <= high))) continue;
        gm_label wanted = finite ? gm_format("the model was trained on values from %g to %g", low, high)
                                 : gm_format("values must be finite as 32-bit floats");
        return gm_fail(err, GM_E_DATA, "%s, example %" PRId64 ": value %" PRId64 " is %g, but %s", file->name,
                       index + 1, i + 1, value, wanted.text);
    }
    return GM_OK;
}
