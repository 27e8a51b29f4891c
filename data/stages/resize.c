#include "data/stages/image_stage.h"

typedef struct {
    gm_ints size;
} resize;

static const gm_field resize_fields[] = {
    {GM_INTS(resize, size), .required = true, .range = "[1, 16384]", .doc = "The new height and width."},
    {0},
};

static void resize_check(const void *object, gm_checker *checker) {
    const resize *self = object;
    if (self->size.count == 0) gm_complain(checker, "size", "is empty; expected a height and a width");
    gm_check_image_size(self->size, checker);
}

static gm_status resize_open(gm_stage *stage, gm_error *err) {
    const gm_image_stage *state = stage->state;
    GM_TRY(gm_image_stage_open(stage, ((const resize *)stage->object->self)->size, err));
    /* Prediction resizes first, and an earlier crop must still take the same share of the image. */
    int64_t *uncropped = stage->spec.columns[state->input].preparation.uncropped;
    uncropped[0] = GM_CEIL_DIV(uncropped[0] * state->to.height, state->from.height);
    uncropped[1] = GM_CEIL_DIV(uncropped[1] * state->to.width, state->from.width);
    return GM_OK;
}

static void resize_image(const gm_stage *stage, gm_key key, gm_pixels from, float *to) {
    (void)key;
    const gm_image_stage *state = stage->state;
    gm_resize_pixels(from, state->to, state->row, to);
}

static gm_status resize_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    return gm_image_stage_read(stage, resize_image, picks, count, columns, err);
}

const gm_component gm_resize = {
    .name = "resize",
    .doc = "Stretches or shrinks each image to one size, with a bilinear filter.",
    .kind = &gm_kind_data,
    .size = sizeof(resize),
    .fields = resize_fields,
    .check = resize_check,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(gm_image_stage), .open = resize_open,
                                         .load = gm_image_stage_load, .read = resize_read},
};
