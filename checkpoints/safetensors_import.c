#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checkpoints/safetensors.h"
#include "checkpoints/storage.h"
#include "checkpoints/writer.h"
#include "core/base/files.h"

gm_type gm_laid_out_type(const gm_type *parameter, gm_tensor_layout layout) {
    gm_type type = *parameter;
    if (layout.transposed) type = GM_TYPE(type.dtype, {"", gm_columns(parameter)}, {"", gm_rows(parameter)});
    if (type.rank) type.axes[type.rank - 1].size *= layout.parts;
    return type;
}

static gm_status read_band(const gm_safetensor *source, gm_tensor_layout layout, gm_band band, gm_error *err) {
    int file = open(source->path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return gm_fail_on("read", source->path, err);
    gm_file_matrix matrix =
        gm_part_of_matrix(gm_matrix_in_file(file, source->offset, &source->type), layout.part, layout.parts);
    if (layout.transposed) matrix = gm_transposed_matrix(matrix);
    gm_status status = gm_read_band(&matrix, band, err);
    close(file);
    return gm_context(err, status, "cannot read '%s' of '%s'", source->name, source->path);
}

typedef struct {
    gm_tensors tensors;
    const gm_safetensor *const *sources;
    const gm_tensor_layout *layouts;
    size_t index; /* Of the tensor that the band is of. */
    gm_band band;
} importer;

/* A band holds any piece, wherever in a row that starts and ends. */
static int64_t rows_in_band(const gm_type *type) {
    _Static_assert(GM_BAND_VALUES * sizeof(float) >= GM_PIECE_BYTES, "a band is no smaller than a piece");
    return GM_MIN(GM_BAND_VALUES / gm_columns(type) + 2, gm_rows(type));
}

static gm_status give_piece(void *context, const gm_tensor *tensor, size_t offset, size_t size, const char **piece,
                            gm_error *err) {
    importer *im = context;
    gm_band *band = &im->band;
    while (im->tensors.items[im->index] != tensor) im->index++;
    int64_t columns = gm_columns(&tensor->type), start = (int64_t)(offset / sizeof(float));
    if (offset == 0 || start + (int64_t)(size / sizeof(float)) > (band->first + band->rows) * columns) {
        band->first = start / columns;
        band->rows = GM_MIN(rows_in_band(&tensor->type), gm_rows(&tensor->type) - band->first);
        band->stride = columns;
        GM_TRY(read_band(im->sources[im->index], im->layouts[im->index], *band, err));
    }
    *piece = (const char *)(band->values + start - band->first * columns);
    return GM_OK;
}

gm_status gm_checkpoint_from_safetensors(const char *path, const gm_checkpoint_header *header, gm_tensors tensors,
                                         const gm_safetensor *const *sources, const gm_tensor_layout *layouts,
                                         gm_error *err) {
    int64_t most = 1;
    for (size_t i = 0; i < tensors.count; i++)
        most = GM_MAX(most, rows_in_band(&tensors.items[i]->type) * gm_columns(&tensors.items[i]->type));
    importer im = {tensors, sources, layouts, .band.values = malloc((size_t)most * sizeof(float))};
    if (!im.band.values) return gm_out_of_memory(err);
    gm_status status = gm_checkpoint_write(path, header, tensors, give_piece, &im, err);
    free(im.band.values);
    return status;
}

gm_status gm_compare_safetensors(const gm_safetensor *a, const gm_safetensor *b, bool *same, gm_error *err) {
    gm_type type = a->type;
    type.dtype = b->type.dtype;
    *same = a->is_float && b->is_float && gm_type_equal(&type, &b->type);
    if (!*same || !gm_elements(&type)) return GM_OK;
    int64_t columns = gm_columns(&type), rows = rows_in_band(&type);
    float *first = malloc(2 * (size_t)(rows * columns) * sizeof(float));
    if (!first) return gm_out_of_memory(err);
    float *second = first + rows * columns;
    gm_tensor_layout whole = {.parts = 1};
    gm_status status = GM_OK;
    for (int64_t row = 0; *same && row < gm_rows(&type); row += rows) {
        int64_t count = GM_MIN(rows, gm_rows(&type) - row);
        status = read_band(a, whole, (gm_band){row, count, first, columns}, err);
        if (status == GM_OK) status = read_band(b, whole, (gm_band){row, count, second, columns}, err);
        *same = status == GM_OK && memcmp(first, second, (size_t)(count * columns) * sizeof(float)) == 0;
    }
    free(first);
    return status;
}
