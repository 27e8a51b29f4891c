#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checkpoints/reader.h"
#include "checkpoints/safetensors.h"
#include "core/base/files.h"
#include "core/base/json.h"

enum { ALIGNMENT = 8 };

static int by_place(const void *a, const void *b) {
    const gm_tensor_layout *x = &((const gm_laid_out_array *)a)->layout, *y = &((const gm_laid_out_array *)b)->layout;
    return strcmp(x->name, y->name) ? strcmp(x->name, y->name) : x->part - y->part;
}

/* In sorted arrays, the parts of a tensor follow each other. */
static gm_status check_parts(gm_laid_out_arrays arrays, gm_error *err) {
    for (size_t first = 0, end = 0; first < arrays.count; first = end) {
        const gm_laid_out_array *lead = &arrays.items[first];
        bool alike = true;
        for (; end < arrays.count && strcmp(arrays.items[end].layout.name, lead->layout.name) == 0; end++)
            alike &= arrays.items[end].layout.part == (int)(end - first) &&
                     arrays.items[end].layout.transposed == lead->layout.transposed &&
                     gm_type_equal(&arrays.items[end].array->type, &lead->array->type);
        if (!alike || end - first != (size_t)lead->layout.parts)
            return gm_fail(err, GM_E_SHAPE, "the parameters that make up '%s' do not fit together", lead->layout.name);
    }
    return GM_OK;
}

/* transformers refuses a file without a format. */
static json_t *describe(gm_laid_out_arrays arrays) {
    json_t *header = json_pack("{s{ss}}", "__metadata__", "format", "pt");
    json_int_t offset = 0;
    for (size_t i = 0; i < arrays.count; i += (size_t)arrays.items[i].layout.parts) {
        gm_type type = gm_laid_out_type(&arrays.items[i].array->type, arrays.items[i].layout);
        json_t *shape = json_array();
        for (int axis = 0; axis < type.rank; axis++) gm_json_append(&shape, json_integer(type.axes[axis].size));
        json_int_t end = offset + gm_bytes(&type);
        gm_json_set(&header, arrays.items[i].layout.name,
                    json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape, "data_offsets", offset, end));
        offset = end;
    }
    return header;
}

typedef struct {
    const gm_checkpoint *checkpoint;
    const char *path;
    int file;
} exporter;

static gm_status write_header(const exporter *e, gm_laid_out_arrays arrays, gm_error *err) {
    json_t *header = describe(arrays);
    gm_text text = {0};
    gm_json_write(&text, header, GM_JSON_LINE);
    json_decref(header);
    gm_text_add(&text, "%*s", (int)(GM_ROUND_UP(text.size, ALIGNMENT) - text.size), "");
    uint64_t length = htole64(text.size);
    gm_status status =
        text.failed ? gm_out_of_memory(err) : gm_write_all(e->file, e->path, &length, sizeof length, err);
    if (status == GM_OK) status = gm_write_all(e->file, e->path, text.bytes, text.size, err);
    gm_text_free(&text);
    return status;
}

static gm_status write_band(const exporter *e, const gm_laid_out_array *parts, gm_band band, gm_error *err) {
    for (int i = 0; i < parts->layout.parts; i++) {
        gm_file_matrix matrix = gm_matrix_in_file(e->checkpoint->file, parts[i].array->offset, &parts[i].array->type);
        if (parts->layout.transposed) matrix = gm_transposed_matrix(matrix);
        gm_band own = band;
        own.values += i * matrix.columns;
        GM_TRY(gm_checkpoint_blame(e->checkpoint, gm_read_band(&matrix, own, err), err));
    }
    return gm_write_all(e->file, e->path, band.values, (size_t)(band.rows * band.stride) * sizeof(float), err);
}

static gm_status write_tensor(const exporter *e, const gm_laid_out_array *parts, gm_error *err) {
    gm_type type = gm_laid_out_type(&parts->array->type, parts->layout);
    if (!gm_elements(&type)) return GM_OK;
    int64_t rows = gm_rows(&type), columns = gm_columns(&type), most = GM_MIN(GM_BAND_VALUES / columns + 1, rows);
    float *values = malloc((size_t)(most * columns) * sizeof *values);
    gm_status status = values ? GM_OK : gm_out_of_memory(err);
    for (int64_t row = 0; status == GM_OK && row < rows; row += most)
        status = write_band(e, parts, (gm_band){row, GM_MIN(most, rows - row), values, columns}, err);
    free(values);
    return status;
}

gm_status gm_write_safetensors(const char *path, const gm_checkpoint *checkpoint, gm_laid_out_arrays arrays,
                               gm_error *err) {
    if (arrays.count) qsort(arrays.items, arrays.count, sizeof *arrays.items, by_place);
    GM_TRY(check_parts(arrays, err));
    exporter e = {checkpoint, path, open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (e.file < 0) return gm_fail_on("write", path, err);
    gm_status status = write_header(&e, arrays, err);
    for (size_t i = 0; status == GM_OK && i < arrays.count; i += (size_t)arrays.items[i].layout.parts)
        status = write_tensor(&e, &arrays.items[i], err);
    if (status == GM_OK && fsync(e.file) != 0) status = gm_fail_on("write", path, err);
    close(e.file);
    return status;
}
