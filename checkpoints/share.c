/* Tells the other ranks what is in rank 0's checkpoint, so that they need not see the file. */
#include <stdlib.h>

#include "checkpoints/reader.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"

static json_t *array_to_json(const gm_stored_array *array) {
    json_t *axes = json_array();
    for (int i = 0; array->is_tensor && i < array->type.rank; i++)
        gm_json_append(
            &axes, json_pack("[o I]", gm_json_string(array->type.axes[i].name), (json_int_t)array->type.axes[i].size));
    return json_pack("[o b i o I I]", gm_json_string(array->path), array->is_tensor, (int)array->type.dtype, axes,
                     (json_int_t)array->bytes, (json_int_t)array->crc32c);
}

static json_t *index_to_json(const gm_checkpoint *checkpoint) {
    if (!checkpoint) return json_null();
    json_t *arrays = json_array();
    for (size_t i = 0; i < checkpoint->arrays.count; i++)
        gm_json_append(&arrays, array_to_json(&checkpoint->arrays.items[i]));
    return json_pack("[o I o]", gm_json_string(checkpoint->path), (json_int_t)checkpoint->header.step, arrays);
}

static const char *text_at(gm_pool *pool, const json_t *list, size_t index) {
    return gm_pool_string(pool, json_string_value(json_array_get(list, index)));
}

static int64_t number_at(const json_t *list, size_t index) { return json_integer_value(json_array_get(list, index)); }

static bool add_array(gm_checkpoint *checkpoint, const json_t *json) {
    const json_t *axes = json_array_get(json, 3);
    gm_stored_array array = {.path = text_at(&checkpoint->pool, json, 0),
                             .is_tensor = json_is_true(json_array_get(json, 1)),
                             .type = {.dtype = (gm_dtype)number_at(json, 2), .rank = (int)json_array_size(axes)},
                             .bytes = number_at(json, 4),
                             .crc32c = (uint32_t)number_at(json, 5)};
    for (int i = 0; i < array.type.rank; i++) {
        const json_t *axis = json_array_get(axes, (size_t)i);
        array.type.axes[i] = (gm_axis){text_at(&checkpoint->pool, axis, 0), number_at(axis, 1)};
        if (!array.type.axes[i].name) return false;
    }
    return array.path && GM_PUSH(&checkpoint->pool, &checkpoint->arrays, array);
}

static gm_status index_from_json(const json_t *index, gm_checkpoint **checkpoint, gm_error *err) {
    if (json_is_null(index)) return GM_OK;
    gm_checkpoint *copy = *checkpoint = calloc(1, sizeof *copy);
    if (!copy) return gm_out_of_memory(err);
    copy->file = -1;
    copy->path = text_at(&copy->pool, index, 0);
    copy->header.step = number_at(index, 1);
    const json_t *arrays = json_array_get(index, 2);
    for (size_t i = 0; i < json_array_size(arrays); i++)
        if (!add_array(copy, json_array_get(arrays, i))) return gm_out_of_memory(err);
    return copy->path ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_checkpoint_share(gm_world *world, gm_checkpoint **checkpoint, gm_error *err) {
    if (!world) return GM_OK;
    json_t *index = gm_leads(world) ? index_to_json(*checkpoint) : NULL;
    gm_status status = gm_share_json(world, &index, err);
    if (status == GM_OK && !gm_leads(world)) status = index_from_json(index, checkpoint, err);
    json_decref(index);
    if (status != GM_OK || !*checkpoint) return status;
    (*checkpoint)->world = world;
    return gm_checkpoint_blame(*checkpoint, gm_checkpoint_read_header(*checkpoint, err), err);
}
