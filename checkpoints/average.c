#include "checkpoints/average.h"

#include <string.h>

#include "checkpoints/reader.h"
#include "checkpoints/storage.h"
#include "checkpoints/writer.h"
#include "core/base/text.h"

typedef struct {
    gm_averaging averaging;
    float *piece;
    double *sums;
} averager;

/* Where a run had no moving average yet, its weights stand in. */
static gm_status read_piece(const gm_checkpoint *source, const gm_tensor *tensor, size_t offset, size_t size,
                            void *piece, gm_error *err) {
    const gm_stored_array *array = gm_checkpoint_find(source, tensor->path);
    const char *name = gm_after(tensor->path, "average/");
    if (!array && name) {
        gm_error path; /* Roomier than a label. */
        gm_error_set(&path, "params/%s", name);
        array = gm_checkpoint_find(source, path.text);
    }
    if (!array || !array->is_tensor || !gm_type_equal(&array->type, &tensor->type))
        return gm_fail(err, GM_E_SHAPE, "'%s' has no '%s' of %s", source->path, tensor->path,
                       gm_show_type(&tensor->type).text);
    return gm_checkpoint_blame(source, gm_checkpoint_read_at(source, array, offset, piece, size, err), err);
}

static gm_status give_mean(void *context, const gm_tensor *tensor, size_t offset, size_t size, const char **piece,
                           gm_error *err) {
    averager *a = context;
    bool is_weight = gm_after(tensor->path, "params/") || gm_after(tensor->path, "average/");
    size_t sources = is_weight && tensor->type.dtype == GM_F32 ? a->averaging.count : 1, count = size / sizeof(float);
    *piece = (const char *)a->piece;
    for (size_t s = 0; s < sources; s++) {
        GM_TRY(read_piece(a->averaging.sources[s], tensor, offset, size, a->piece, err));
        if (sources == 1) return GM_OK;
        for (size_t i = 0; i < count; i++) a->sums[i] = s ? a->sums[i] + a->piece[i] : a->piece[i];
    }
    for (size_t i = 0; i < count; i++) a->piece[i] = (float)(a->sums[i] / (double)sources);
    return GM_OK;
}

static gm_status average(gm_pool *pool, gm_averaging averaging, const char *path, gm_error *err) {
    enum { PIECE_VALUES = GM_PIECE_BYTES / sizeof(float) };
    averager a = {averaging, GM_NEW(pool, float, PIECE_VALUES), GM_NEW(pool, double, PIECE_VALUES)};
    gm_stored_arrays arrays = gm_checkpoint_arrays(averaging.sources[0]);
    gm_tensor *tensors = GM_NEW(pool, gm_tensor, arrays.count), **listed = GM_NEW(pool, gm_tensor *, arrays.count);
    if (!a.piece || !a.sums || !tensors || !listed) return gm_out_of_memory(err);
    size_t count = 0;
    for (const gm_stored_array *array = arrays.items; array < arrays.items + arrays.count; array++) {
        if (!array->is_tensor || (averaging.leaves_out && averaging.leaves_out(array->path))) continue;
        tensors[count] = gm_whole_tensor(array->path, array->type, NULL);
        listed[count] = &tensors[count];
        count++;
    }
    return gm_checkpoint_write(path, averaging.header, (gm_tensors){listed, count}, give_mean, &a, err);
}

gm_status gm_checkpoint_average(gm_averaging averaging, const char *path, gm_error *err) {
    gm_pool pool = {0};
    gm_status status = average(&pool, averaging, path, err);
    gm_pool_free(&pool);
    return status;
}
