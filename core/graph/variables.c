#include "core/graph/variables.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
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

static gm_status split_axis(gm_cutter *cutter, gm_variable *variable, int index, gm_mesh_axis on, gm_error *err) {
    gm_tensor *tensor = &variable->tensor;
    gm_axis axis = tensor->type.axes[index];
    gm_cut cut = {GM_SPLIT, index, gm_edges_for(cutter, on, axis.name, axis.size)};
    int ranks = cutter->mesh->sizes[on];
    if (cutter->out_of_memory) return gm_out_of_memory(err);
    if (!cut.edges && (ranks == 1 || axis.size == 1 || gm_may_be_uneven(axis.name))) return GM_OK;
    if (!cut.edges)
        return gm_fail(err, GM_E_SHAPE,
                       "'%s' is %s, and the mesh's rules split its %s axis over the %d ranks along %s, which do not "
                       "divide %" PRId64,
                       variable->name, gm_show_type(&tensor->type).text, axis.name, ranks, gm_mesh_axis_names[on],
                       axis.size);
    gm_range own = gm_own_range(cutter->mesh, on, cut, axis.size);
    variable->placement.on[on] = cut;
    tensor->mesh_axes[index] = on;
    tensor->first[index] = own.first;
    tensor->part.axes[index].size = own.count;
    return GM_OK;
}

static gm_status place_on_mesh(gm_cutter *cutter, gm_variable *variable, gm_error *err) {
    const gm_type *type = &variable->tensor.type;
    gm_ruling rulings[GM_MAX_RANK];
    for (int i = 0; i < type->rank; i++) rulings[i] = (gm_ruling){.name = type->axes[i].name};
    gm_apply_rules(cutter->mesh->rules, rulings, type->rank);
    for (int i = 0; i < type->rank; i++)
        if (rulings[i].axis != GM_NO_MESH_AXIS) GM_TRY(split_axis(cutter, variable, i, rulings[i].axis, err));
    return GM_OK;
}

static gm_status create(gm_variables *variables, gm_variable model, gm_variable **variable, gm_error *err) {
    if (variables->cutter.mesh && !model.stays_whole) GM_TRY(place_on_mesh(&variables->cutter, &model, err));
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

gm_status gm_variables_declare(gm_variables *variables, gm_variable model, const gm_type *type, gm_variable **variable,
                               gm_error *err) {
    if (!variables->index) variables->index = json_object();
    gm_text path = {0};
    gm_text_add(&path, "%s/%s", role_folders[model.role], model.name);
    model.tensor = gm_whole_tensor(path.bytes, *type, variables->device);
    gm_status status =
        path.failed || !variables->index ? gm_out_of_memory(err) : find_or_create(variables, model, variable, err);
    gm_text_free(&path);
    return status;
}

/* Each block has its own key, so this size is part of what a seed means. */
enum { BLOCK = 4096 };

/* The inverse of the distribution function at a uniform number, with Giles's polynomial for that of erf. */
static float truncated_normal(float uniform) {
    static const float terms[] = {2.81022636e-08F, 3.43273939e-07F, -3.5233877e-06F, -4.39150654e-06F, 0.00021858087F,
                                  -0.00125372503F, -0.00417768164F, 0.246640727F,    1.50140941F};
    const float share_within = 0.954499736F, x = share_within * (2 * uniform - 1), w = -logf(1 - x * x) - 2.5F;
    float sum = 0;
    for (size_t i = 0; i < GM_COUNT(terms); i++) sum = sum * w + terms[i];
    return (float)M_SQRT2 * sum * x;
}

/* The elements from `index` on, which must lie in one block. */
static void draw(gm_init init, gm_key key, int64_t index, float *values, uint32_t count) {
    float scale = (float)init.scale;
    uint32_t first = (uint32_t)(index % BLOCK);
    key = gm_key_with(key, (uint64_t)(index / BLOCK));
    for (uint32_t i = 0; i < count; i++) {
        switch (init.law) {
        case GM_INIT_CONSTANT: values[i] = scale; break;
        case GM_INIT_UNIFORM: values[i] = scale * (2 * gm_random_uniform(key, first + i) - 1); break;
        case GM_INIT_TRUNCATED_NORMAL: values[i] = scale * truncated_normal(gm_random_uniform(key, first + i)); break;
        case GM_INIT_NORMAL: values[i] = scale * gm_random_normal(key, first + i); break;
        }
    }
}

/* The elements of the whole that are drawn with one key, and counted from `first`. */
typedef struct {
    gm_key key;
    int64_t first, end;
} stretch;

static stretch stretch_at(const gm_variable *variable, uint64_t seed, int64_t index) {
    const gm_type *type = &variable->tensor.type;
    const char *name = variable->name;
    int64_t size = gm_elements(type) / (variable->repeats ? type->axes[0].size : 1), first = index / size * size;
    for (size_t i = 0, end = 0; i < variable->sections.count && (int64_t)end <= index; i++) {
        name = variable->sections.items[i].name;
        size = variable->sections.items[i].rows * gm_columns(type);
        first = (int64_t)end;
        end += (size_t)size;
    }
    return (stretch){gm_key_named(gm_key_named(seed, "init/"), name), first, first + size};
}

/* This rank's elements from `first` up to `end`. */
static void draw_own(const gm_variable *variable, uint64_t seed, int64_t first, int64_t end, float *values) {
    int64_t run = gm_tensor_run(&variable->tensor);
    stretch now = {0};
    for (int64_t place = first, count; place < end; place += count) {
        int64_t at = gm_tensor_index(&variable->tensor, place);
        if (at >= now.end) now = stretch_at(variable, seed, at);
        int64_t index = at - now.first;
        count = GM_MIN(GM_MIN(end - place, now.end - at), GM_MIN(run - place % run, BLOCK - index % BLOCK));
        draw(variable->init, now.key, index, values + (place - first), (uint32_t)count);
    }
}

/* A piece at a time, on all threads if it is a whole one. */
static gm_status initialize(gm_variable *variable, uint64_t seed, gm_error *err) {
    const int64_t piece = 256L * BLOCK;
    gm_tensor *tensor = &variable->tensor;
    int64_t elements = gm_elements(&tensor->part);
    float *values = malloc((size_t)GM_MIN(elements + 1, piece) * sizeof *values);
    gm_status status = values ? GM_OK : gm_out_of_memory(err);
    for (int64_t first = 0; status == GM_OK && first < elements; first += piece) {
        int64_t count = GM_MIN(piece, elements - first);
#pragma omp parallel for num_threads(tensor->device->threads) if (count == piece)
        for (int64_t at = 0; at < count; at += BLOCK)
            draw_own(variable, seed, first + at, first + GM_MIN(at + BLOCK, count), values + at);
        status = gm_tensor_write(tensor, (size_t)first * sizeof *values, values, (size_t)count * sizeof *values, err);
    }
    free(values);
    return status;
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
    gm_pool_free(&variables->cutter.pool);
    gm_pool_free(&variables->pool);
}
