#include "checkpoints/file_matrix.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/ops/cast/scalar.h"

gm_status gm_read_at(int file, void *bytes, size_t size, int64_t offset, gm_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, (char *)bytes + done, size - done, offset + (off_t)done);
        if (got == 0) return gm_fail(err, GM_E_CHECKPOINT, "it is cut off");
        if (got < 0 && errno != EINTR) return gm_fail(err, GM_E_IO, "%s", strerror(errno));
        if (got > 0) done += (size_t)got;
    }
    return GM_OK;
}

gm_file_matrix gm_matrix_in_file(int file, int64_t offset, const gm_type *type) {
    return (gm_file_matrix){file, offset, type->dtype, gm_rows(type), gm_columns(type), .stride = gm_columns(type)};
}

gm_file_matrix gm_transposed_matrix(gm_file_matrix m) {
    return (gm_file_matrix){m.file, m.offset, m.dtype, m.columns, m.rows, m.stride, !m.transposed};
}

gm_file_matrix gm_part_of_matrix(gm_file_matrix m, int part, int parts) {
    m.columns /= parts;
    m.offset += part * m.columns * (m.transposed ? m.stride : 1) * (int64_t)gm_dtype_size(m.dtype);
    return m;
}

/* Narrow values are widened in place, from the last to the first. */
static gm_status read_values(const gm_file_matrix *m, int64_t index, int64_t count, float *out, gm_error *err) {
    size_t size = gm_dtype_size(m->dtype);
    GM_TRY(gm_read_at(m->file, out, (size_t)count * size, m->offset + index * (int64_t)size, err));
    for (int64_t i = count - 1; size < sizeof *out && i >= 0; i--) {
        uint16_t narrow;
        memcpy(&narrow, (const char *)out + (size_t)i * size, sizeof narrow);
        out[i] = m->dtype == GM_BF16 ? gm_from_bf16(narrow) : gm_from_f16(narrow);
    }
    return GM_OK;
}

static gm_status read_across(const gm_file_matrix *m, gm_band band, gm_error *err) {
    float values[4096] = {0};
    for (int64_t column = 0; column < m->columns; column++) {
        for (int64_t done = 0; done < band.rows; done += (int64_t)GM_COUNT(values)) {
            int64_t count = GM_MIN(band.rows - done, (int64_t)GM_COUNT(values));
            GM_TRY(read_values(m, column * m->stride + band.first + done, count, values, err));
            for (int64_t i = 0; i < count; i++) band.values[(done + i) * band.stride + column] = values[i];
        }
    }
    return GM_OK;
}

gm_status gm_read_band(const gm_file_matrix *m, gm_band band, gm_error *err) {
    if (m->transposed) return read_across(m, band, err);
    if (m->stride == m->columns && band.stride == m->columns)
        return read_values(m, band.first * m->stride, band.rows * m->columns, band.values, err);
    for (int64_t row = 0; row < band.rows; row++)
        GM_TRY(read_values(m, (band.first + row) * m->stride, m->columns, band.values + row * band.stride, err));
    return GM_OK;
}
