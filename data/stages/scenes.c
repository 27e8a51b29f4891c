#include <inttypes.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/train/objects.h"
#include "data/stages/image_stage.h"

typedef struct {
    int64_t size, max_objects, min_side, max_side;
    double threshold;
} scenes;

static const gm_field scenes_fields[] = {
    {GM_INT(scenes, size), .def.i = 48, .range = "[1, 16384]", .doc = "The height and width of a scene."},
    {GM_INT(scenes, max_objects), .def.i = 3, .range = "[1, 100]", .doc = "A scene has from one to this many."},
    {GM_INT(scenes, min_side), .def.i = 14, .range = "[1, 16384]", .doc = "The least that an image is resized to."},
    {GM_INT(scenes, max_side), .def.i = 28, .range = "[1, 16384]", .doc = "The most that an image is resized to."},
    {GM_REAL(scenes, threshold), .def.r = 0.1, .doc = "An object's mask is where some channel is above this."},
    {0},
};

/* An object that finds no free place in so many draws is left out. */
enum { ATTEMPTS = 20 };

typedef struct {
    gm_image_shape from;
    float *image, *row, *sprite;
} scenes_state;

static void scenes_check(const void *object, gm_checker *checker) {
    const scenes *self = object;
    if (self->min_side > self->max_side || self->max_side > self->size)
        gm_complain(checker, "max_side", "is %" PRId64 "; expected from min_side, %" PRId64 ", up to size, %" PRId64,
                    self->max_side, self->min_side, self->size);
}

static gm_status describe(gm_stage *stage, gm_error *err) {
    const scenes *self = stage->object->self;
    gm_column *input = &stage->spec.columns[0], *target = &stage->spec.columns[1];
    if (stage->spec.count != 2 || !gm_find_image_shape(&input->type, &((scenes_state *)stage->state)->from) ||
        target->type.dtype != GM_I32 || target->type.rank != 0)
        return gm_fail(err, GM_E_SHAPE, "it needs images with one class each");
    if (input->preparation.mean.count) return gm_fail(err, GM_E_CONFIG, "it must come before normalize");
    input->type.axes[0].size = input->type.axes[1].size = self->size;
    input->preparation = (gm_preparation){0};
    int64_t each = GM_OBJECT_WORDS + self->max_side * (self->max_side + 1);
    target->name = "objects";
    target->type = GM_TYPE(GM_I32, {"words", GM_LIST_WORDS + self->max_objects * each});
    return GM_OK;
}

static gm_status scenes_open(gm_stage *stage, gm_error *err) {
    return gm_blame(stage->object, NULL, describe(stage, err), err);
}

static gm_status scenes_load(gm_stage *stage, gm_error *err) {
    scenes_state *state = stage->state;
    int64_t side = ((const scenes *)stage->object->self)->max_side;
    state->image = GM_NEW(stage->pool, float, (size_t)gm_image_values(state->from));
    state->row = GM_NEW(stage->pool, float, (size_t)(state->from.width * state->from.channels));
    state->sprite = GM_NEW(stage->pool, float, (size_t)(side * side * state->from.channels));
    return state->image && state->row && state->sprite ? GM_OK
                                                       : gm_blame(stage->object, NULL, gm_out_of_memory(err), err);
}

/* From `low` to `high`, both included. */
static int64_t draw(gm_key *key, int64_t low, int64_t high) {
    *key = gm_key_with(*key, 0);
    return low + (int64_t)(*key % (uint64_t)(high - low + 1));
}

/* A resized image, and the tight bounds of its mask within it. */
typedef struct {
    const float *pixels;
    int64_t side, channels;
    double threshold;
    int64_t left, top, right, bottom;
} sprite;

static const float *pixel_of(const sprite *s, int64_t x, int64_t y) {
    return s->pixels + (y * s->side + x) * s->channels;
}

static bool covers(const sprite *s, int64_t x, int64_t y) {
    for (int64_t c = 0; c < s->channels; c++)
        if (pixel_of(s, x, y)[c] > s->threshold) return true;
    return false;
}

static sprite make_sprite(const scenes *self, const scenes_state *state, int64_t side) {
    sprite s = {state->sprite, side, state->from.channels, self->threshold, .left = side, .top = side};
    gm_resize_pixels((gm_pixels){state->from, .reals = state->image}, (gm_image_shape){side, side, s.channels},
                     state->row, state->sprite);
    for (int64_t y = 0; y < side; y++) {
        for (int64_t x = 0; x < side; x++) {
            if (!covers(&s, x, y)) continue;
            s.left = GM_MIN(s.left, x);
            s.top = GM_MIN(s.top, y);
            s.right = GM_MAX(s.right, x + 1);
            s.bottom = y + 1;
        }
    }
    return s;
}

/* Where the next object goes, or NULL if the box meets an earlier one. Boxes that only touch may seem to overlap. */
static gm_image_object *find_room(const gm_object_list *list, gm_box box) {
    gm_image_object *object = gm_first_object(list);
    for (int32_t i = 0; i < list->count; i++, object = gm_next_object(object))
        if (gm_box_overlap(object->box, box) * list->height * list->width > 0.5) return NULL;
    return object;
}

static void paste(const sprite *s, int64_t left, int64_t top, int64_t size, float *canvas, gm_image_object *object) {
    for (int64_t x = s->left; x < s->right; x++) {
        for (int64_t y = s->top; y < s->bottom; y++) {
            memcpy(canvas + ((top + y) * size + left + x) * s->channels, pixel_of(s, x, y),
                   (size_t)s->channels * sizeof *canvas);
            int64_t pixel = (left + x) * size + top + y;
            if (covers(s, x, y))
                object->edge_count = (int32_t)gm_add_run(object->edges, object->edge_count, pixel, pixel + 1);
        }
    }
}

static void place(const sprite *s, int32_t label, gm_key key, float *canvas, gm_object_list *list) {
    float size = (float)list->width;
    for (int attempt = 0; s->left < s->right && attempt < ATTEMPTS; attempt++) {
        int64_t left = draw(&key, 0, list->width - s->side), top = draw(&key, 0, list->height - s->side);
        gm_box box = {(float)(left + s->left) / size, (float)(top + s->top) / size, (float)(s->right - s->left) / size,
                      (float)(s->bottom - s->top) / size};
        gm_image_object *object = find_room(list, box);
        if (!object) continue;
        *object = (gm_image_object){label, .box = box};
        paste(s, left, top, list->width, canvas, object);
        list->count++;
        return;
    }
}

/* No seed enters, so that all runs are judged on the same scenes. Stored runs resume through this key. */
static gm_status compose(gm_stage *stage, gm_pick scene, float *canvas, gm_object_list *list, gm_error *err) {
    const scenes *self = stage->object->self;
    const scenes_state *state = stage->state;
    gm_key key = gm_key_with(gm_key_named(0, "scenes"), (uint64_t)scene.index);
    *list = (gm_object_list){(int32_t)self->size, (int32_t)self->size, 0};
    for (int64_t i = 0, count = draw(&key, 1, self->max_objects); i < count; i++) {
        int32_t label;
        gm_pick pick = {scene.pass, i ? draw(&key, 0, stage->spec.examples - 1) : scene.index};
        gm_array example[GM_MAX_COLUMNS] = {
            {gm_type_prepend(&stage->before->spec.columns[0].type, (gm_axis){"batch", 1}), state->image},
            {GM_TYPE(GM_I32, {"batch", 1}), &label}};
        GM_TRY(gm_methods_of(stage->before)->read(stage->before, &pick, 1, example, err));
        sprite s = make_sprite(self, state, draw(&key, self->min_side, self->max_side));
        if (label >= 0) place(&s, label, gm_key_named(key, "place"), canvas, list);
    }
    return GM_OK;
}

static gm_status scenes_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    int64_t values = gm_elements(&stage->spec.columns[0].type), words = gm_elements(&stage->spec.columns[1].type);
    memset(columns[0].data, 0, (size_t)(count * values) * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        GM_TRY(compose(stage, picks[i], (float *)columns[0].data + i * values,
                       (gm_object_list *)((int32_t *)columns[1].data + i * words), err));
    return GM_OK;
}

const gm_component gm_scenes = {
    .name = "scenes",
    .doc = "Makes data for a detector: pastes images of single things, side by side, on a black canvas.",
    .kind = &gm_kind_data,
    .size = sizeof(scenes),
    .fields = scenes_fields,
    .check = scenes_check,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(scenes_state), .open = scenes_open,
                                         .load = scenes_load, .read = scenes_read},
};
