#include <string.h>

#include "data/stages/image_stage.h"

typedef struct {
    bool horizontal, vertical;
} random_flip;

static const gm_field random_flip_fields[] = {
    {GM_BOOL(random_flip, horizontal), .def.b = true, .doc = "Swaps left and right in half of the images."},
    {GM_BOOL(random_flip, vertical), .doc = "Swaps top and bottom in half of the images."},
    {0},
};

static gm_status random_flip_open(gm_stage *stage, gm_error *err) {
    return gm_image_stage_open(stage, (gm_ints){0}, err);
}

static void flip_image(const gm_stage *stage, gm_key key, gm_pixels from, float *to) {
    const random_flip *self = stage->object->self;
    bool across = stage->options->training && self->horizontal && gm_random_real(key, 0) < 0.5;
    bool down = stage->options->training && self->vertical && gm_random_real(key, 1) < 0.5;
    int64_t height = from.shape.height, width = from.shape.width, channels = from.shape.channels;
    for (int64_t y = 0; y < height; y++, to += width * channels) {
        const float *row = from.reals + (down ? height - 1 - y : y) * width * channels;
        if (!across) memcpy(to, row, (size_t)(width * channels) * sizeof *to);
        for (int64_t c = 0; across && c < channels; c++)
            for (int64_t x = 0; x < width; x++) to[x * channels + c] = row[(width - 1 - x) * channels + c];
    }
}

static gm_status random_flip_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                  gm_error *err) {
    return gm_image_stage_read(stage, flip_image, picks, count, columns, err);
}

const gm_component gm_random_flip = {
    .name = "random_flip",
    .doc = "Mirrors images at random, anew in each pass; in evaluation, never.",
    .kind = &gm_kind_data,
    .size = sizeof(random_flip),
    .fields = random_flip_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(gm_image_stage), .open = random_flip_open,
                                         .load = gm_image_stage_load, .read = random_flip_read},
};
