#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/config/tree.h"
#include "data/files/tf_features.h"
#include "data/sources/id_bags.h"
#include "data/sources/record_stream.h"
#include "data/stages/image_stage.h"

typedef struct {
    const char *files, *label;
    gm_strings input, ids;
    gm_ints shape, size, vocab_sizes, multi_hot_sizes;
    int64_t channels, classes, buffer_bytes;
} tfrecord;

static const gm_field tfrecord_fields[] = {
    {GM_FILE_LIST(tfrecord, files), .required = true, .doc = "TFRecord files of tf.Example, plain or gzip."},
    {GM_STRINGS(tfrecord, input),
     .doc = "Features whose numbers or plain bytes are joined, or one with a PNG or JPEG; empty: the image, if any."},
    {GM_INTS(tfrecord, shape), .range = "[1, 2147483647]", .doc = "The extents of the joined input; empty: one axis."},
    {GM_INTS(tfrecord, size), .range = "[1, 16384]",
     .doc = "The height and width that every image is resized to; empty: they all have one size."},
    {GM_INT(tfrecord, channels), .def.i = 3, .range = "[1, 3]", .doc = "Converts every image to grey, 1, or RGB, 3."},
    {GM_STRINGS(tfrecord, ids), .doc = "Features that hold ids, or strings, which are hashed to ids."},
    {GM_INTS(tfrecord, vocab_sizes), .range = "[1, 2147483647]", .doc = "For each of those, its ids run up to this."},
    {GM_INTS(tfrecord, multi_hot_sizes), .range = "[1, 65536]",
     .doc = "For each of those, the most values in an example; empty: one each."},
    {GM_STRING(tfrecord, label), .optional = true,
     .doc = "The feature to predict: a class if it is int64, and reals if float; none: the one called label, if any."},
    {GM_INT(tfrecord, classes), .range = "[0, 2147483647]",
     .doc = "The label is one of this many classes, even as a float; 0: as the data shows, unless it streams."},
    GM_BUFFER_FIELD(tfrecord),
    {0},
};

typedef struct {
    gm_record_stream stream;
    gm_tf_example example;
    int input, ids, target; /* The index of each column, or -1. */
    const char *image, *target_name;
    gm_image_shape shape;
} tfrecord_state;

static void tfrecord_check(const void *object, gm_checker *checker) {
    const tfrecord *self = object;
    gm_check_image_size(self->size, checker);
    if (self->channels == 2) gm_complain(checker, "channels", "is 2; expected 1 for grey, or 3 for RGB");
    if (self->shape.count >= GM_MAX_RANK) gm_complain(checker, "shape", "may have at most %d extents", GM_MAX_RANK - 1);
    if (self->ids.count && !self->vocab_sizes.count)
        gm_complain(checker, "ids", "needs vocab_sizes, with an item for each");
    gm_check_one_for_each(self->vocab_sizes, "vocab_sizes", self->ids.count, checker);
    gm_check_one_for_each(self->multi_hot_sizes, "multi_hot_sizes", self->ids.count, checker);
}

static gm_column *add_column(gm_stage *stage, int *index) { return &stage->spec.columns[*index = stage->spec.count++]; }

/* These describe a column by the first example, which has been decoded. */

static gm_status describe_image(gm_stage *stage, gm_error *err) {
    const tfrecord *self = stage->object->self;
    tfrecord_state *state = stage->state;
    if (self->shape.count) return gm_fail(err, GM_E_CONFIG, "'%s' is an image, so set size, not shape", state->image);
    gm_image first;
    gm_status status = gm_tf_image(&state->example, state->image, self->channels, &first, err);
    state->shape = first.shape;
    gm_image_free(&first);
    GM_TRY(status);
    if (self->size.count) state->shape = (gm_image_shape){self->size.items[0], self->size.items[1], self->channels};
    gm_column *input = add_column(stage, &state->input);
    *input = (gm_column){"input", gm_image_type(state->shape), .high = 1};
    /* A model of grey images may have been trained on ones without an axis for the channel. */
    const gm_column *wanted = gm_model_column(stage, "input");
    if (wanted && wanted->type.rank == 2 && self->channels == 1) input->type.rank = 2;
    return GM_OK;
}

static gm_status describe_input(gm_stage *stage, gm_error *err) {
    const tfrecord *self = stage->object->self;
    tfrecord_state *state = stage->state;
    const gm_tf_feature *image = self->input.count == 1 ? gm_find_tf_feature(&state->example, self->input.items[0])
                                 : self->input.count    ? NULL
                                                        : gm_only_tf_feature(&state->example, gm_is_tf_image);
    if (image && gm_is_tf_image(&state->example, image)) {
        state->image = gm_pool_copy(stage->pool, image->name.bytes, image->name.size);
        return state->image ? describe_image(stage, err) : gm_out_of_memory(err);
    }
    if (self->size.count) return gm_fail(err, GM_E_CONFIG, "size is for PNG and JPEG images, and the input is none");
    if (!self->input.count && self->ids.count) return GM_OK;
    if (!self->input.count)
        return gm_fail(err, GM_E_CONFIG, "set input or ids; the features are %s",
                       gm_list_tf_features(&state->example).text);
    int64_t count;
    GM_TRY(gm_tf_numbers(&state->example, self->input, NULL, 0, &count, err));
    if (count == 0) return gm_fail(err, GM_E_DATA, "the input has no values");
    gm_type type =
        self->shape.count ? gm_feature_type(self->shape.items, (int)self->shape.count) : gm_feature_type(&count, 1);
    *add_column(stage, &state->input) = (gm_column){"input", .type = type};
    if (gm_elements(&type) == count) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "the input has %" PRId64 " values, but shape makes it %s", count,
                   gm_show_type(&type).text);
}

static gm_status describe_ids(gm_stage *stage, gm_error *err) {
    const tfrecord *self = stage->object->self;
    if (!self->ids.count) return GM_OK;
    gm_id_feature *features = GM_NEW(stage->pool, gm_id_feature, self->ids.count);
    if (!features) return gm_out_of_memory(err);
    for (size_t i = 0; i < self->ids.count; i++) {
        const gm_tf_feature *feature;
        GM_TRY(gm_need_tf_feature(&((tfrecord_state *)stage->state)->example, self->ids.items[i], &feature, err));
        features[i] = (gm_id_feature){self->ids.items[i], self->vocab_sizes.items[i],
                                      self->multi_hot_sizes.count ? self->multi_hot_sizes.items[i] : 1};
    }
    gm_column *column = add_column(stage, &((tfrecord_state *)stage->state)->ids);
    return gm_describe_ids(stage, features, (int64_t)self->ids.count, column, err);
}

/* "label", or "image/class/label". */
static bool is_label(const gm_tf_example *example, const gm_tf_feature *feature) {
    (void)example;
    const char *slash = memrchr(feature->name.bytes, '/', feature->name.size);
    const char *last = slash ? slash + 1 : feature->name.bytes;
    return feature->name.bytes + feature->name.size - last == 5 && memcmp(last, "label", 5) == 0;
}

static gm_status describe_target(gm_stage *stage, gm_error *err) {
    const tfrecord *self = stage->object->self;
    tfrecord_state *state = stage->state;
    const gm_tf_feature *feature = gm_only_tf_feature(&state->example, is_label);
    if (self->label) GM_TRY(gm_need_tf_feature(&state->example, self->label, &feature, err));
    if (!feature && self->classes)
        return gm_fail(err, GM_E_CONFIG, "set label; the features are %s", gm_list_tf_features(&state->example).text);
    if (!feature) return GM_OK;
    if (!(state->target_name = gm_pool_copy(stage->pool, feature->name.bytes, feature->name.size)))
        return gm_out_of_memory(err);
    if (feature->kind == GM_TF_BYTES)
        return gm_fail(err, GM_E_CONFIG, "the label '%s' holds strings; the source tabular reads those",
                       state->target_name);
    const gm_column *wanted = gm_model_column(stage, "target");
    gm_column *target = add_column(stage, &state->target);
    *target =
        (gm_column){"target", GM_SCALAR(GM_I32), .classes = self->classes || !wanted ? self->classes : wanted->classes};
    if (target->classes || feature->kind != GM_TF_FLOATS) return GM_OK;
    target->type = feature->count > 1 ? gm_feature_type(&(int64_t){(int64_t)feature->count}, 1) : GM_SCALAR(GM_F32);
    return GM_OK;
}

static gm_status decode(tfrecord_state *state, const gm_held_record *held, gm_error *err) {
    return gm_read_tf_example(gm_content_of(&state->stream, held), &state->example, err);
}

static gm_status describe_columns(gm_stage *stage, gm_error *err) {
    tfrecord_state *state = stage->state;
    GM_TRY(decode(state, state->stream.held.items, err));
    GM_TRY(describe_input(stage, err));
    GM_TRY(describe_ids(stage, err));
    return describe_target(stage, err);
}

static gm_status count_classes(gm_stage *stage, gm_column *target, gm_error *err) {
    tfrecord_state *state = stage->state;
    if (stage->part)
        return gm_fail(err, GM_E_CONFIG, "set classes: the data is larger than buffer_bytes, so they are not counted");
    for (size_t i = 0; i < state->stream.held.count; i++) {
        int32_t label = 0;
        gm_status status = decode(state, &state->stream.held.items[i], err);
        if (status == GM_OK) status = gm_tf_class(&state->example, state->target_name, INT32_MAX, &label, err);
        GM_TRY(gm_blame_held(&state->stream, &state->stream.held.items[i], -1, status, err));
        target->classes = GM_MAX(target->classes, label + 1);
    }
    return GM_OK;
}

static gm_status tfrecord_open(gm_stage *stage, gm_error *err) {
    const tfrecord *self = stage->object->self;
    tfrecord_state *state = stage->state;
    *state = (tfrecord_state){{self->files, .buffer_bytes = self->buffer_bytes}, .input = -1, .ids = -1, .target = -1};
    GM_TRY(gm_blame(stage->object, "files", gm_record_stream_open(stage, err), err));
    gm_status status = gm_blame_held(&state->stream, state->stream.held.items, -1, describe_columns(stage, err), err);
    gm_column *target = state->target < 0 ? NULL : &stage->spec.columns[state->target];
    if (status == GM_OK && target && target->type.dtype == GM_I32 && !target->classes)
        status = count_classes(stage, target, err);
    return gm_blame(stage->object, NULL, status, err);
}

static gm_status read_image(const gm_stage *stage, float *values, gm_error *err) {
    const tfrecord_state *state = stage->state;
    gm_image_shape shape = state->shape;
    gm_image image;
    gm_status status = gm_tf_image(&state->example, state->image, shape.channels, &image, err);
    if (status == GM_OK && ((const tfrecord *)stage->object->self)->size.count)
        status = gm_resize_image(&image, shape.height, shape.width, err);
    if (status == GM_OK && (image.shape.height != shape.height || image.shape.width != shape.width))
        status = gm_fail(err, GM_E_DATA,
                         "the image is %" PRId64 " x %" PRId64 ", but the first is %" PRId64 " x %" PRId64
                         "; set size = { height, width } to resize them",
                         image.shape.height, image.shape.width, shape.height, shape.width);
    if (status == GM_OK) gm_scale_bytes(image.bytes, gm_image_values(shape), values);
    gm_image_free(&image);
    return status;
}

static gm_status read_numbers(const gm_tf_example *example, gm_strings names, gm_array to, gm_error *err) {
    int64_t count, wanted = gm_elements(&to.type);
    GM_TRY(gm_tf_numbers(example, names, to.data, wanted, &count, err));
    if (count == wanted) return GM_OK;
    return gm_fail(err, GM_E_DATA,
                   "'%s'%s: expected %" PRId64 " values, as in the first record, but there are %" PRId64,
                   names.items[0], names.count > 1 ? " and the features after it" : "", wanted, count);
}

static gm_status read_example(const gm_stage *stage, const gm_array *columns, int64_t row, gm_error *err) {
    tfrecord_state *state = stage->state;
    if (state->input >= 0) {
        gm_array input = gm_example_of(columns[state->input], row);
        GM_TRY(state->image
                   ? read_image(stage, input.data, err)
                   : read_numbers(&state->example, ((const tfrecord *)stage->object->self)->input, input, err));
    }
    if (state->ids >= 0) {
        const gm_column *ids = &stage->spec.columns[state->ids];
        int32_t *bag = gm_example_of(columns[state->ids], row).data;
        for (int64_t i = 0; i < ids->feature_count; bag += ids->features[i++].slots)
            GM_TRY(gm_tf_bag(&state->example, &ids->features[i], bag, err));
    }
    if (state->target < 0) return GM_OK;
    gm_array target = gm_example_of(columns[state->target], row);
    if (target.type.dtype == GM_F32)
        return read_numbers(&state->example, (gm_strings){&state->target_name, 1}, target, err);
    return gm_tf_class(&state->example, state->target_name, stage->spec.columns[state->target].classes, target.data,
                       err);
}

static gm_status tfrecord_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    tfrecord_state *state = stage->state;
    gm_status status = GM_OK;
    for (int64_t i = 0; status == GM_OK && i < count; i++) {
        const gm_held_record *held;
        GM_TRY(gm_blame(stage->object, NULL, gm_held_record_of(&state->stream, picks + i, count - i, &held, err), err));
        status = decode(state, held, err);
        if (status == GM_OK) status = read_example(stage, columns, i, err);
        status = gm_blame_held(&state->stream, held, -1, status, err);
    }
    return gm_blame(stage->object, "files", status, err);
}

static void tfrecord_close(gm_stage *stage) {
    gm_pool_free(&((tfrecord_state *)stage->state)->example.pool);
    gm_record_stream_close(stage);
}

const gm_component gm_tfrecord = {
    .name = "tfrecord",
    .doc = "Examples from TFRecord files of any size: numbers, encoded images and ids, chosen by their names.",
    .kind = &gm_kind_data,
    .size = sizeof(tfrecord),
    .fields = tfrecord_fields,
    .check = tfrecord_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(tfrecord_state), .open = tfrecord_open,
                                         .load = gm_record_stream_load, .read = tfrecord_read,
                                         .take = gm_record_stream_take, .close = tfrecord_close},
};
