#include <inttypes.h>
#include <string.h>

#include "core/config/tree.h"
#include "data/files/bulk.h"
#include "data/files/coco_file.h"
#include "data/files/image.h"
#include "data/files/image_list.h"
#include "data/sources/class_names.h"
#include "data/stages/image_stage.h"

typedef struct {
    const char *annotations, *images;
    gm_ints size;
    int64_t channels;
    bool cache;
} coco;

static const gm_field coco_fields[] = {
    {GM_FILE(coco, annotations), .required = true, .doc = "A JSON file in the format of COCO's instances."},
    {GM_FILE(coco, images), .required = true, .list_folder = gm_list_images,
     .doc = "The folder in which that file's names of PNG or JPEG images start."},
    {GM_INTS(coco, size), .required = true, .range = "[1, 16384]",
     .doc = "The height and width that every image is resized to."},
    {GM_INT(coco, channels), .def.i = 3, .range = "[1, 3]", .doc = "Converts every image to grey, 1, or RGB, 3."},
    {GM_BOOL(coco, cache), .def.b = true, .may_change = true,
     .doc = "Decodes all the images before the first step; false decodes each one whenever it is read."},
    {0},
};

typedef struct {
    gm_coco_file file;
    int32_t *labels;    /* Of each category. */
    const char **paths; /* Of each image. */
    gm_image_shape shape;
    gm_bulk cache;
} coco_state;

static void coco_check(const void *object, gm_checker *checker) {
    const coco *self = object;
    if (self->size.count == 0) gm_complain(checker, "size", "is empty; expected a height and a width");
    gm_check_image_size(self->size, checker);
    if (self->channels == 2) gm_complain(checker, "channels", "is 2; expected 1 for grey, or 3 for RGB");
}

static gm_status read_annotations(gm_stage *stage, gm_error *err) {
    const coco *self = stage->object->self;
    coco_state *state = stage->state;
    GM_TRY(gm_coco_open(stage->pool, self->annotations, &state->file, err));
    state->labels = GM_NEW(stage->pool, int32_t, state->file.categories.count);
    state->paths = GM_NEW(stage->pool, const char *, state->file.images.count);
    if (!state->labels || !state->paths) return gm_out_of_memory(err);
    int64_t words = 0;
    for (size_t i = 0; i < state->file.images.count; i++) {
        const gm_coco_image *image = &state->file.images.items[i];
        words = GM_MAX(words, image->words);
        state->paths[i] = gm_pool_format(stage->pool, "%s/%s", self->images, image->file_name);
        if (!state->paths[i]) return gm_out_of_memory(err);
    }
    /* The model knows its classes by the column that cell_targets makes. */
    gm_column objects = {"target", .type = GM_TYPE(GM_I32, {"words", words})};
    GM_TRY(gm_number_classes(stage, state->file.categories, &objects, state->labels, err));
    objects.name = "objects";
    state->shape = (gm_image_shape){self->size.items[0], self->size.items[1], self->channels};
    gm_column input = {"input", gm_image_type(state->shape), .high = 1};
    const gm_column *wanted = gm_model_column(stage, "input");
    if (wanted && wanted->type.rank == 2 && self->channels == 1) input.type.rank = 2; /* As scenes of idx images are. */
    stage->spec = (gm_data_spec){2, {input, objects}, .examples = (int64_t)state->file.images.count};
    return GM_OK;
}

static gm_status coco_open(gm_stage *stage, gm_error *err) {
    return gm_blame(stage->object, "annotations", read_annotations(stage, err), err);
}

/* The caller frees the image, on failure too. */
static gm_status decode(const coco_state *state, size_t index, gm_image *image, gm_error *err) {
    const gm_object_list *annotated = &state->file.images.items[index].list;
    GM_TRY(gm_load_image(state->paths[index], state->shape.channels, image, err));
    if (image->shape.height != annotated->height || image->shape.width != annotated->width)
        return gm_fail(
            err, GM_E_DATA, "'%s' is %" PRId64 " x %" PRId64 " when upright, but its annotations are for %d x %d",
            state->paths[index], image->shape.height, image->shape.width, annotated->height, annotated->width);
    return gm_resize_image(image, state->shape.height, state->shape.width, err);
}

static gm_status coco_load(gm_stage *stage, gm_error *err) {
    coco_state *state = stage->state;
    size_t size = (size_t)gm_image_values(state->shape), count = state->file.images.count;
    bool caches = ((const coco *)stage->object->self)->cache;
    gm_status status = caches ? gm_bulk_allocate(&state->cache, count * size, err) : GM_OK;
    if (status != GM_OK) gm_error_set(err, "%s, or set cache = false", err->text);
    for (size_t i = 0; status == GM_OK && i < count; i++) {
        gm_image image = {0};
        status = caches ? decode(state, i, &image, err) : gm_check_image_start(state->paths[i], err);
        if (caches && status == GM_OK) memcpy(state->cache.bytes + i * size, image.bytes, size);
        gm_image_free(&image);
    }
    return gm_blame(stage->object, "images", status, err);
}

static gm_status coco_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    const coco_state *state = stage->state;
    int64_t size = gm_image_values(state->shape), words = gm_elements(&stage->spec.columns[1].type);
    gm_status status = GM_OK;
    for (int64_t i = 0; status == GM_OK && i < count; i++) {
        int64_t index = picks[i].index;
        gm_coco_write_objects(&state->file.images.items[index], state->labels,
                              (gm_object_list *)((int32_t *)columns[1].data + i * words));
        gm_image decoded = {0};
        if (!state->cache.bytes) status = decode(state, (size_t)index, &decoded, err);
        const unsigned char *bytes = state->cache.bytes ? state->cache.bytes + index * size : decoded.bytes;
        if (status == GM_OK) gm_scale_bytes(bytes, size, (float *)columns[0].data + i * size);
        gm_image_free(&decoded);
    }
    return gm_blame(stage->object, "images", status, err);
}

static void coco_close(gm_stage *stage) {
    coco_state *state = stage->state;
    gm_bulk_free(&state->cache);
    gm_coco_close(&state->file);
}

const gm_component gm_coco = {
    .name = "coco",
    .doc = "Images with the boxes and masks of their objects, in COCO's format.",
    .kind = &gm_kind_data,
    .size = sizeof(coco),
    .fields = coco_fields,
    .check = coco_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(coco_state), .open = coco_open, .load = coco_load,
                                         .read = coco_read, .close = coco_close},
};
