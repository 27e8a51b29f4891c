#include <inttypes.h>
#include <math.h>

#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/files/idx_file.h"

typedef struct {
    const char *images, *labels;
} idx;

static const gm_field idx_fields[] = {
    {GM_FILE(idx, images), .required = true, .doc = "An IDX file of examples. Bytes are scaled to [0, 1]."},
    {GM_FILE(idx, labels), .required = true, .doc = "An IDX file with the class of each example, counted from 0."},
    {0},
};

typedef struct {
    gm_reader *reader;
    gm_idx_file file;
    gm_bulk bulk;
    const unsigned char *examples;
} idx_part;

typedef struct {
    idx_part images, labels;
} idx_state;

static gm_status open_part(idx_part *part, const char *path, gm_error *err) {
    GM_TRY(gm_reader_open(path, &part->reader, err));
    return gm_idx_read_header(part->reader, &part->file, err);
}

static gm_status check_pair(const gm_idx_file *images, const gm_idx_file *labels, gm_error *err) {
    bool images_hold_labels = images->type.rank == 0, labels_hold_images = gm_elements(&labels->type) > 1;
    if (images_hold_labels && labels_hold_images)
        return gm_fail(err, GM_E_DATA, "images and labels are swapped: %s holds labels, and %s holds images",
                       images->name, labels->name);
    if (images_hold_labels)
        return gm_fail(err, GM_E_DATA, "images needs 2 or more dimensions, but %s has 1, as labels do", images->name);
    if (labels_hold_images)
        return gm_fail(err, GM_E_DATA, "labels needs one number for each example, but %s has %s", labels->name,
                       gm_show_count(gm_elements(&labels->type)).text);
    if (images->examples != labels->examples)
        return gm_fail(err, GM_E_DATA, "%s holds %s images, but %s holds %s labels", images->name,
                       gm_show_count(images->examples).text, labels->name, gm_show_count(labels->examples).text);
    return GM_OK;
}

static gm_status count_classes(idx_part *labels, int64_t *classes, gm_error *err) {
    GM_TRY(gm_idx_load(&labels->file, &labels->bulk, &labels->examples, err));
    for (int64_t i = 0; i < labels->file.examples; i++) {
        double label = gm_idx_value(&labels->file, labels->examples, i);
        if (!(label >= 0 && label < INT32_MAX && label == floor(label)))
            return gm_fail(err, GM_E_DATA, "%s, example %" PRId64 ": the label is %g; expected a class: 0, 1, 2, ...",
                           labels->file.name, i + 1, label);
        *classes = GM_MAX(*classes, (int64_t)label + 1);
    }
    return GM_OK;
}

static gm_status idx_open(gm_stage *stage, gm_error *err) {
    const idx *self = stage->object->self;
    idx_state *state = stage->state;
    const gm_idx_file *images = &state->images.file;
    int64_t classes = 0;
    GM_TRY(gm_blame(stage->object, "images", open_part(&state->images, self->images, err), err));
    GM_TRY(gm_blame(stage->object, "labels", open_part(&state->labels, self->labels, err), err));
    GM_TRY(gm_blame(stage->object, NULL, check_pair(images, &state->labels.file, err), err));
    GM_TRY(gm_blame(stage->object, "labels", count_classes(&state->labels, &classes, err), err));
    stage->spec = (gm_data_spec){
        .count = 2,
        .columns = {{"input", images->type, .high = gm_idx_holds_bytes(images) ? 1 : 0},
                    {"target", GM_SCALAR(GM_I32), .classes = classes}},
        .examples = images->examples,
    };
    return GM_OK;
}

static gm_status load_images(idx_part *images, const gm_column *bounds, gm_error *err) {
    const gm_idx_file *file = &images->file;
    GM_TRY(gm_idx_load(file, &images->bulk, &images->examples, err));
    for (int64_t i = 0; i < file->examples; i++)
        GM_TRY(
            gm_idx_check(file, images->examples + (size_t)i * file->example_size, i, bounds->low, bounds->high, err));
    return GM_OK;
}

static gm_status idx_load(gm_stage *stage, gm_error *err) {
    idx_state *state = stage->state;
    const gm_data_spec *spec = stage->options->model_spec ? stage->options->model_spec : &stage->spec;
    int input = gm_find_column(spec, "input");
    const gm_column *bounds = input < 0 ? &stage->spec.columns[0] : &spec->columns[input];
    return gm_blame(stage->object, "images", load_images(&state->images, bounds, err), err);
}

/* Shuffled examples lie where the processor cannot guess. It follows a long one by itself. */
static void fetch_early(const idx_part *images, int64_t index) {
    size_t size = images->file.example_size;
    for (size_t at = 0; at < GM_MIN(size, 1024); at += 64)
        __builtin_prefetch(images->examples + (size_t)index * size + at);
}

static gm_status idx_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const idx_part *images = &((idx_state *)stage->state)->images, *labels = &((idx_state *)stage->state)->labels;
    int64_t width = gm_elements(&images->file.type);
    float *inputs = columns[0].data;
    int32_t *targets = columns[1].data;
    for (int64_t i = 0; i < count; i++) {
        if (i + 2 < count) fetch_early(images, picks[i + 2].index);
        const unsigned char *example = images->examples + (size_t)picks[i].index * images->file.example_size;
        gm_idx_features(&images->file, example, inputs + i * width);
    }
    /* In a loop of their own, their cache misses overlap. */
    for (int64_t i = 0; i < count; i++)
        targets[i] = (int32_t)gm_idx_value(&labels->file, labels->examples, picks[i].index);
    return GM_OK;
}

static void close_part(idx_part *part) {
    gm_bulk_free(&part->bulk);
    gm_reader_close(part->reader);
}

static void idx_close(gm_stage *stage) {
    idx_state *state = stage->state;
    close_part(&state->images);
    close_part(&state->labels);
}

const gm_component gm_idx = {
    .name = "idx",
    .doc = "Examples and their classes from two IDX files, plain or gzip, as MNIST is published.",
    .kind = &gm_kind_data,
    .size = sizeof(idx),
    .fields = idx_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(idx_state), .open = idx_open, .load = idx_load,
                                         .read = idx_read, .reads_in_parallel = true, .close = idx_close},
};
