#include "core/graph/variables.h"

#include <jansson.h>
#include <string.h>

#include "core/graph/device.h"

static const char *const role_folders[] = {"params", "optimizer", "average", "loss_scale", "buffers"};

/* In a checkpoint, a name is a tensor's or a folder's, never both. The index holds null for a folder. */
static gm_status claim_folders(gm_variables *variables, const char *path, gm_error *err) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        size_t size = (size_t)(slash - path);
        if (json_is_integer(json_object_getn(variables->index, path, size)))
            return gm_fail(err, GM_E_SHAPE, "'%s' cannot be declared, as '%.*s' is a tensor", path, (int)size, path);
        if (json_object_setn_new_nocheck(variables->index, path, size, json_null()) != 0) return gm_out_of_memory(err);
    }
    return GM_OK;
}

static gm_status create(gm_variables *variables, gm_variable model, gm_variable **variable, gm_error *err) {
    GM_TRY(claim_folders(variables, model.tensor.path, err));
    const char *path = gm_pool_string(&variables->pool, model.tensor.path);
    *variable = gm_pool_copy(&variables->pool, &model, sizeof model);
    if (!path || !*variable || !GM_PUSH(&variables->pool, &variables->all, *variable)) return gm_out_of_memory(err);
    (*variable)->tensor.path = path;
    (*variable)->name = strchr(path, '/') + 1;
    json_t *place = json_integer((json_int_t)variables->all.count - 1);
    return json_object_set_new_nocheck(variables->index, path, place) == 0 ? GM_OK : gm_out_of_memory(err);
}

static gm_status find_or_create(gm_variables *variables, gm_variable model, gm_variable **variable, gm_error *err) {
    json_t *place = json_object_get(variables->index, model.tensor.path);
    if (!place) return create(variables, model, variable, err);
    if (json_is_null(place))
        return gm_fail(err, GM_E_SHAPE, "'%s' cannot be declared, as other tensors lie below it", model.tensor.path);
    *variable = variables->all.items[json_integer_value(place)];
    const gm_type *earlier = &(*variable)->tensor.type;
    if (gm_type_equal(earlier, &model.tensor.type)) return GM_OK;
    return gm_fail(err, GM_E_SHAPE, "'%s' is %s in one use and %s in another", (*variable)->name,
                   gm_show_type(earlier).text, gm_show_type(&model.tensor.type).text);
}

gm_status gm_variables_declare(gm_variables *variables, gm_role role, const char *name, const gm_type *type,
                               gm_init init, gm_variable **variable, gm_error *err) {
    if (!variables->index) variables->index = json_object();
    gm_text path = {0};
    gm_text_add(&path, "%s/%s", role_folders[role], name);
    gm_variable model = {.tensor = gm_whole_tensor(path.bytes, *type, variables->device), .role = role, .init = init};
    gm_status status =
        path.failed || !variables->index ? gm_out_of_memory(err) : find_or_create(variables, model, variable, err);
    gm_text_free(&path);
    return status;
}

/* Each block has its own key, so this size is part of what a seed means. */
enum { BLOCK = 4096 };

static void draw_block(gm_init init, gm_key key, float *values, uint32_t count) {
    float scale = (float)init.scale;
    for (uint32_t i = 0; i < count; i++) {
        switch (init.law) {
        case GM_INIT_CONSTANT: values[i] = scale; break;
        case GM_INIT_UNIFORM: values[i] = scale * (2 * gm_random_uniform(key, i) - 1); break;
        case GM_INIT_NORMAL: values[i] = scale * gm_random_normal(key, i); break;
        }
    }
}

static gm_status initialize(gm_variable *variable, uint64_t seed, gm_error *err) {
    gm_key key = gm_key_named(gm_key_named(seed, "init/"), variable->name);
    size_t elements = (size_t)gm_elements(&variable->tensor.type);
    for (size_t first = 0; first < elements; first += BLOCK) {
        float values[BLOCK];
        size_t count = GM_MIN(elements - first, (size_t)BLOCK);
        draw_block(variable->init, gm_key_with(key, first / BLOCK), values, (uint32_t)count);
        GM_TRY(gm_tensor_write(&variable->tensor, first * sizeof(float), values, count * sizeof(float), err));
    }
    return GM_OK;
}

gm_status gm_variables_allocate(gm_variables *variables, gm_error *err) {
    gm_device *device = variables->device;
    for (size_t i = 0; i < variables->all.count; i++) {
        gm_variable *variable = variables->all.items[i];
        gm_tensor *tensor = &variable->tensor;
        if (tensor->data) continue;
        gm_status status = device->allocate(device, (size_t)gm_bytes(&tensor->part), &tensor->data, err);
        GM_TRY(gm_context(err, status, "allocating '%s'", tensor->path));
        if (variable->role == GM_ROLE_BUFFER) GM_TRY(initialize(variable, variables->seed, err));
    }
    return GM_OK;
}

gm_status gm_variables_initialize(gm_variables *variables, gm_error *err) {
    for (size_t i = 0; i < variables->all.count; i++) GM_TRY(initialize(variables->all.items[i], variables->seed, err));
    return GM_OK;
}

void gm_variables_free(gm_variables *variables) {
    for (size_t i = 0; i < variables->all.count; i++)
        variables->device->release(variables->device, variables->all.items[i]->tensor.data);
    json_decref(variables->index);
    gm_pool_free(&variables->pool);
}
