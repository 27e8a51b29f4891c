#include <inttypes.h>
#include <string.h>

#include "core/base/files.h"
#include "core/config/tree.h"
#include "data/files/bulk.h"
#include "data/files/folders.h"
#include "data/files/image.h"
#include "data/files/image_list.h"
#include "data/sources/class_names.h"
#include "data/stages/image_stage.h"

typedef struct {
    const char *folder;
    gm_ints size;
    int64_t channels;
    bool cache;
} image_folder;

static const gm_field image_folder_fields[] = {
    {GM_FILE(image_folder, folder), .required = true, .list_folder = gm_list_images,
     .doc = "Holds a folder of PNG or JPEG images for each class, which bears the class's name."},
    {GM_INTS(image_folder, size), .range = "[1, 16384]",
     .doc = "The height and width that every image is resized to; empty: they all have one size."},
    {GM_INT(image_folder, channels), .def.i = 3, .range = "[1, 3]",
     .doc = "Converts every image to grey, 1, or RGB, 3."},
    {GM_BOOL(image_folder, cache), .def.b = true, .may_change = true,
     .doc = "Decodes all the images before the first step; false decodes each one whenever it is read."},
    {0},
};

typedef struct {
    gm_image_list images;
    GM_ARRAY(int32_t) labels;
    gm_image_shape shape;
    gm_bulk cache;
} image_folder_state;

static void image_folder_check(const void *object, gm_checker *checker) {
    const image_folder *self = object;
    gm_check_image_size(self->size, checker);
    if (self->channels == 2) gm_complain(checker, "channels", "is 2; expected 1 for grey, or 3 for RGB");
}

/* Gives the folders' paths and their names. */
static gm_status find_classes(gm_stage *stage, gm_strings *folders, gm_strings *names, gm_error *err) {
    const char *root = ((const image_folder *)stage->object->self)->folder;
    GM_TRY(gm_list_folder(stage->pool, root, folders, err));
    *names = (gm_strings){GM_NEW(stage->pool, const char *, folders->count), 0};
    if (!names->items) return gm_out_of_memory(err);
    for (size_t i = 0; i < folders->count; i++) {
        const char *path = folders->items[i];
        if (gm_is_litter(path) || !gm_is_folder(path)) {
            gm_skip_file(&((image_folder_state *)stage->state)->images, path);
            continue;
        }
        folders->items[names->count] = path;
        names->items[names->count++] = gm_last_name(path);
    }
    folders->count = names->count;
    return names->count ? GM_OK : gm_fail(err, GM_E_DATA, "'%s' holds no folders; expected one for each class", root);
}

/* Images may lie deeper in a class's folder, so the parent of the splits would pass for a set of two or three. */
static void warn_of_splits(const gm_stage *stage, gm_strings names) {
    bool train = false, held_out = false;
    for (size_t i = 0; i < names.count; i++) {
        train |= gm_after(names.items[i], "train") != NULL;
        held_out |= gm_after(names.items[i], "test") || gm_after(names.items[i], "val");
    }
    if (train && held_out && names.count <= 3)
        gm_tell(stage->options->listener, GM_WARNING,
                "the folders in '%s' are read as classes, but their names are those of splits; name one of them",
                ((const image_folder *)stage->object->self)->folder);
}

static gm_status find_examples(gm_stage *stage, gm_column *target, gm_error *err) {
    image_folder_state *state = stage->state;
    gm_strings folders, names;
    GM_TRY(find_classes(stage, &folders, &names, err));
    warn_of_splits(stage, names);
    int32_t *ids = GM_NEW(stage->pool, int32_t, names.count);
    if (!ids) return gm_out_of_memory(err);
    GM_TRY(gm_number_classes(stage, names, target, ids, err));
    for (size_t i = 0; i < folders.count; i++) {
        GM_TRY(gm_add_images(stage->pool, folders.items[i], &state->images, err));
        if (state->labels.count == state->images.paths.count)
            gm_tell(stage->options->listener, GM_WARNING, "the class '%s' has no images", folders.items[i]);
        while (state->labels.count < state->images.paths.count)
            if (!GM_PUSH(stage->pool, &state->labels, ids[i])) return gm_out_of_memory(err);
    }
    gm_tell_skipped(&state->images, "PNG or JPEG images in the folder of a class", stage->options->listener);
    if (state->labels.count > 0) return GM_OK;
    return gm_fail(err, GM_E_DATA, "the folders in '%s' hold no PNG or JPEG images",
                   ((const image_folder *)stage->object->self)->folder);
}

static gm_status find_shape(gm_stage *stage, gm_error *err) {
    const image_folder *self = stage->object->self;
    image_folder_state *state = stage->state;
    if (self->size.count) {
        state->shape = (gm_image_shape){self->size.items[0], self->size.items[1], self->channels};
        return GM_OK;
    }
    gm_image first;
    gm_status status = gm_load_image(state->images.paths.items[0], self->channels, &first, err);
    state->shape = first.shape;
    gm_image_free(&first);
    return status;
}

static gm_status image_folder_open(gm_stage *stage, gm_error *err) {
    const image_folder_state *state = stage->state;
    gm_column target = {"target", .type = GM_SCALAR(GM_I32)};
    GM_TRY(gm_blame(stage->object, "folder", find_examples(stage, &target, err), err));
    GM_TRY(gm_blame(stage->object, "folder", find_shape(stage, err), err));
    gm_column input = {"input", gm_image_type(state->shape), .high = 1};
    /* A model of grey images may have been trained on ones without an axis for the channel. */
    const gm_column *wanted = gm_model_column(stage, "input");
    if (wanted && wanted->type.rank == 2 && state->shape.channels == 1) input.type.rank = 2;
    stage->spec = (gm_data_spec){2, {input, target}, .examples = (int64_t)state->labels.count};
    return GM_OK;
}

/* The caller frees the image, on failure too. */
static gm_status decode_example(const gm_stage *stage, int64_t index, gm_image *image, gm_error *err) {
    const image_folder_state *state = stage->state;
    const char *path = state->images.paths.items[index];
    gm_image_shape shape = state->shape;
    GM_TRY(gm_load_image(path, shape.channels, image, err));
    if (((const image_folder *)stage->object->self)->size.count)
        return gm_resize_image(image, shape.height, shape.width, err);
    if (image->shape.height == shape.height && image->shape.width == shape.width) return GM_OK;
    return gm_fail(err, GM_E_DATA,
                   "'%s' is %" PRId64 " x %" PRId64 ", but '%s' is %" PRId64 " x %" PRId64
                   "; set size = { height, width } to resize them",
                   path, image->shape.height, image->shape.width, state->images.paths.items[0], shape.height,
                   shape.width);
}

static gm_status fill_cache(gm_stage *stage, gm_error *err) {
    image_folder_state *state = stage->state;
    size_t size = (size_t)gm_image_values(state->shape);
    gm_status status = gm_bulk_allocate(&state->cache, state->labels.count * size, err);
    if (status != GM_OK) return gm_fail(err, status, "%s, or set cache = false", err->text);
    for (size_t i = 0; status == GM_OK && i < state->labels.count; i++) {
        gm_image image;
        status = decode_example(stage, (int64_t)i, &image, err);
        if (status == GM_OK) memcpy(state->cache.bytes + i * size, image.bytes, size);
        gm_image_free(&image);
    }
    return status;
}

static gm_status check_starts(gm_stage *stage, gm_error *err) {
    const gm_image_list *images = &((image_folder_state *)stage->state)->images;
    for (size_t i = 0; i < images->paths.count; i++) GM_TRY(gm_check_image_start(images->paths.items[i], err));
    return GM_OK;
}

static gm_status image_folder_load(gm_stage *stage, gm_error *err) {
    const image_folder *self = stage->object->self;
    return gm_blame(stage->object, "folder", (self->cache ? fill_cache : check_starts)(stage, err), err);
}

static gm_status image_folder_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                   gm_error *err) {
    const image_folder_state *state = stage->state;
    int64_t size = gm_image_values(state->shape);
    gm_status status = GM_OK;
    for (int64_t i = 0; status == GM_OK && i < count; i++) {
        gm_image image = {0};
        if (!state->cache.bytes) status = decode_example(stage, picks[i].index, &image, err);
        if (status == GM_OK)
            gm_scale_bytes(image.bytes ? image.bytes : state->cache.bytes + picks[i].index * size, size,
                           (float *)columns[0].data + i * size);
        gm_image_free(&image);
        ((int32_t *)columns[1].data)[i] = state->labels.items[picks[i].index];
    }
    return gm_blame(stage->object, "folder", status, err);
}

static void image_folder_close(gm_stage *stage) { gm_bulk_free(&((image_folder_state *)stage->state)->cache); }

const gm_component gm_image_folder = {
    .name = "image_folder",
    .doc = "PNG and JPEG images, from one folder for each class.",
    .kind = &gm_kind_data,
    .size = sizeof(image_folder),
    .fields = image_folder_fields,
    .check = image_folder_check,
    .methods =
        &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(image_folder_state), .open = image_folder_open,
                                  .load = image_folder_load, .read = image_folder_read, .close = image_folder_close},
};
