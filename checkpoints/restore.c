#include <string.h>

#include "checkpoints/reader.h"

/* Of any stretch of the whole, a rank holds one stretch of its part, so its runs are packed and written at once. */
static gm_status write_piece(void *context, size_t offset, void *bytes, size_t size, gm_error *err) {
    gm_tensor *tensor = context;
    size_t element = gm_dtype_size(tensor->type.dtype);
    int64_t start = (int64_t)(offset / element), run = gm_tensor_run(tensor);
    int64_t first = gm_tensor_place(tensor, start), end = gm_tensor_place(tensor, start + (int64_t)(size / element));
    for (int64_t place = first, count; place < end; place += count) {
        count = GM_MIN(run - place % run, end - place);
        memmove((char *)bytes + (size_t)(place - first) * element,
                (char *)bytes + (size_t)(gm_tensor_index(tensor, place) - start) * element, (size_t)count * element);
    }
    if (first == end) return GM_OK;
    return gm_tensor_write(tensor, (size_t)first * element, bytes, (size_t)(end - first) * element, err);
}

gm_status gm_checkpoint_restore(const gm_checkpoint *checkpoint, const gm_stored_array *array, gm_tensor *tensor,
                                gm_error *err) {
    if (!array->is_tensor || !gm_type_equal(&array->type, &tensor->type))
        return gm_fail(err, GM_E_SHAPE, "'%s' in '%s' does not fit %s", array->path, checkpoint->path,
                       gm_show_type(&tensor->type).text);
    return gm_checkpoint_blame(checkpoint, gm_checkpoint_read_pieces(checkpoint, array, write_piece, tensor, err), err);
}
