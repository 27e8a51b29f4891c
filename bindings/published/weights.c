#include "bindings/published/weights.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/files.h"
#include "data/tokenizers/tokenizer_json.h"

static int by_name(const void *a, const void *b) {
    return strcmp(((const gm_safetensor *)a)->name, ((const gm_safetensor *)b)->name);
}

const gm_safetensor *gm_find_folder_tensor(gm_safetensors tensors, const char *name) {
    return bsearch(&(gm_safetensor){.name = name}, tensors.items, tensors.count, sizeof *tensors.items, by_name);
}

static gm_status add_shard(gm_pool *pool, const char *folder, const char *file, gm_safetensors *tensors,
                           gm_error *err) {
    const char *path = gm_pool_format(pool, "%s/%s", folder, file);
    if (!path) return gm_out_of_memory(err);
    for (size_t i = 0; i < tensors->count; i++)
        if (strcmp(tensors->items[i].path, path) == 0) return GM_OK;
    return gm_list_safetensors(pool, path, tensors, err);
}

static gm_status add_shards(gm_pool *pool, const char *folder, const char *index, gm_safetensors *tensors,
                            gm_error *err) {
    json_t *json, *value;
    GM_TRY(gm_read_json_object(index, &json, err));
    json_t *map = json_object_get(json, "weight_map");
    gm_status status = json_object_size(map) ? GM_OK : gm_fail(err, GM_E_DATA, "'%s' has no weight_map", index);
    const char *name;
    json_object_foreach(map, name, value) {
        const char *file = json_string_value(value);
        status = file && !strchr(file, '/')
                     ? add_shard(pool, folder, file, tensors, err)
                     : gm_fail(err, GM_E_DATA, "'%s' does not put '%s' in a file of its own folder", index, name);
        if (status != GM_OK) break;
    }
    json_decref(json);
    return status;
}

static gm_status refuse_other_formats(gm_pool *pool, const char *folder, gm_error *err) {
    static const char *const others[] = {"pytorch_model.bin", "pytorch_model.bin.index.json"};
    for (size_t i = 0; i < GM_COUNT(others); i++) {
        const char *path = gm_pool_format(pool, "%s/%s", folder, others[i]);
        if (path && gm_is_file(path))
            return gm_fail(err, GM_E_DATA,
                           "'%s' has only %s, which is in Python's pickle format; download " GM_WEIGHTS_FILE
                           ", or load the model in transformers and write one with save_pretrained",
                           folder, others[i]);
    }
    return gm_fail(err, GM_E_DATA, "'%s' has no " GM_WEIGHTS_FILE ", and no " GM_WEIGHTS_FILE ".index.json", folder);
}

gm_status gm_list_folder_tensors(gm_pool *pool, const char *folder, gm_safetensors *tensors, gm_error *err) {
    const char *whole = gm_pool_format(pool, "%s/" GM_WEIGHTS_FILE, folder);
    const char *index = gm_pool_format(pool, "%s/" GM_WEIGHTS_FILE ".index.json", folder);
    if (!whole || !index) return gm_out_of_memory(err);
    if (!gm_is_file(whole) && !gm_is_file(index)) return refuse_other_formats(pool, folder, err);
    GM_TRY(gm_is_file(whole) ? gm_list_safetensors(pool, whole, tensors, err)
                             : add_shards(pool, folder, index, tensors, err));
    qsort(tensors->items, tensors->count, sizeof *tensors->items, by_name);
    for (const gm_safetensor *tensor = tensors->items + 1; tensor < tensors->items + tensors->count; tensor++)
        if (by_name(tensor - 1, tensor) == 0)
            return gm_fail(err, GM_E_DATA, "'%s' is in both '%s' and '%s'", tensor->name, tensor[-1].path,
                           tensor->path);
    return GM_OK;
}
