#include <inttypes.h>

#include "core/config/tree.h"
#include "data/stages/image_stage.h"

typedef struct {
    gm_ints size;
    int64_t padding;
} random_crop;

static const gm_field random_crop_fields[] = {
    {GM_INTS(random_crop, size), .range = "[1, 16384]",
     .doc = "The height and width of the window; empty: those of the image."},
    {GM_INT(random_crop, padding), .range = "[0, 16384]", .doc = "Black pixels that are first added on every side."},
    {0},
};

static void random_crop_check(const void *object, gm_checker *checker) {
    const random_crop *self = object;
    gm_check_image_size(self->size, checker);
}

static gm_status random_crop_open(gm_stage *stage, gm_error *err) {
    const random_crop *self = stage->object->self;
    const gm_image_stage *state = stage->state;
    GM_TRY(gm_image_stage_open(stage, self->size, err));
    int64_t *uncropped = stage->spec.columns[state->input].preparation.uncropped;
    if (uncropped[0] == 0) {
        uncropped[0] = state->from.height;
        uncropped[1] = state->from.width;
    }
    int64_t height = state->from.height + 2 * self->padding, width = state->from.width + 2 * self->padding;
    if (state->to.height <= height && state->to.width <= width) return GM_OK;
    gm_error_set(err, "is %" PRId64 " x %" PRId64 ", but with their padding the images are only %" PRId64 " x %" PRId64,
                 state->to.height, state->to.width, height, width);
    return gm_blame(stage->object, "size", GM_E_SHAPE, err);
}

/* From -padding up to slack + padding. */
static int64_t draw_offset(double uniform, int64_t slack, int64_t padding) {
    return (int64_t)(uniform * (double)(slack + 2 * padding + 1)) - padding;
}

static void crop_image(const gm_stage *stage, gm_key key, gm_pixels from, float *to) {
    const gm_image_stage *state = stage->state;
    int64_t padding = ((const random_crop *)stage->object->self)->padding;
    gm_crop crop = gm_central_crop(from.shape, state->to);
    if (stage->options->training) {
        crop.top = draw_offset(gm_random_real(key, 0), from.shape.height - state->to.height, padding);
        crop.left = draw_offset(gm_random_real(key, 1), from.shape.width - state->to.width, padding);
    }
    gm_crop_pixels(from, crop, &stage->spec.columns[state->input].preparation, to);
}

static gm_status random_crop_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                  gm_error *err) {
    return gm_image_stage_read(stage, crop_image, picks, count, columns, err);
}

const gm_component gm_random_crop = {
    .name = "random_crop",
    .doc = "Takes a window of each image, at a new random place in each pass; in evaluation, at the centre.",
    .kind = &gm_kind_data,
    .size = sizeof(random_crop),
    .fields = random_crop_fields,
    .check = random_crop_check,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(gm_image_stage), .open = random_crop_open,
                                         .load = gm_image_stage_load, .read = random_crop_read},
};
