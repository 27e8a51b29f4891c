#include "data/files/array_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "data/files/array_formats.h"

gm_status gm_detect_arrays(gm_reader *reader, bool *are_arrays, gm_error *err) {
    static const char *const magics[] = {"\x93NUM", "\x89HDF"};
    gm_span head;
    GM_TRY(gm_reader_peek(reader, 1, &head, err));
    *are_arrays = false;
    for (size_t i = 0; head.size >= 4 && i < GM_COUNT(magics); i++)
        *are_arrays |= memcmp(head.bytes, magics[i], 4) == 0;
    return GM_OK;
}

gm_status gm_array_file_open(gm_array_file *file, gm_error *err) {
    file->label = gm_pool_format(file->pool, "'%s'", file->path);
    if (!file->label) return gm_out_of_memory(err);
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return gm_fail(err, GM_E_IO, "cannot read %s: %s", file->label, strerror(errno));
    char head[2] = {0};
    ssize_t size = pread(descriptor, head, sizeof head, 0);
    close(descriptor);
    if (memcmp(head, "PK", 2) == 0) return gm_open_npz(file, err);
    if (size > 0 && memcmp(head, "\x93N", 2) != 0) GM_TRY(gm_open_hdf5(file, err));
    /* The reader of .npy files also says what is wrong with anything else. */
    return file->load ? GM_OK : gm_open_npy(file, err);
}

gm_status gm_array_file_load(gm_array_file *file, gm_error *err) {
    return file->values ? GM_OK : file->load(file, err);
}

void gm_array_file_close(gm_array_file *file) { gm_bulk_free(&file->bulk); }

int64_t gm_array_file_elements(const gm_array_file *file) {
    gm_type type = {.rank = file->rank};
    for (int i = 0; i < file->rank; i++) type.axes[i].size = file->extents[i];
    return gm_elements(&type);
}

int64_t gm_array_file_stride(const gm_array_file *file, int axis) {
    int64_t stride = 1;
    for (int i = 0; i < file->rank; i++)
        if (file->column_major ? i < axis : i > axis) stride *= file->extents[i];
    return stride;
}

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double size = exponent == 0 ? fraction * 0x1p-24 : (1024 + fraction) * (double)(1 << (exponent - 1)) * 0x1p-24;
    if (exponent == 31) size = fraction > 0 ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

double gm_array_file_value(const gm_array_file *file, int64_t index) {
    gm_element element = file->element;
    const unsigned char *at = file->values + (size_t)index * element.size;
    union {
        uint64_t all;
        float f32;
        double f64;
    } bits = {0};
    /* Constant sizes, so that each copy is one load. */
    switch (element.size) {
    case 1: bits.all = *at; break;
    case 2: memcpy(&bits, at, 2); break;
    case 4: memcpy(&bits, at, 4); break;
    default: memcpy(&bits, at, 8);
    }
    int spare = 64 - 8 * (int)element.size;
    if (element.big_endian) bits.all = __builtin_bswap64(bits.all) >> spare;
    switch (element.kind) {
    case 'b': return bits.all != 0;
    case 'u': return (double)bits.all;
    case 'i': return (double)((int64_t)(bits.all << spare) >> spare);
    default: return element.size == 2 ? half_value(bits.all) : element.size == 4 ? bits.f32 : bits.f64;
    }
}
