#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/files/array_file.h"
#include "data/files/pixels.h"

typedef struct {
    const char *inputs, *input_name, *targets, *target_name;
    int64_t classes;
    bool real_targets, channels_first, scale_bytes;
} arrays;

static const gm_field arrays_fields[] = {
    {GM_FILE(arrays, inputs), .required = true,
     .doc = "A .npy, .npz or HDF5 file with an array whose first axis counts the examples."},
    {GM_STRING(arrays, input_name), .optional = true, .doc = "Which of that file's arrays; none: its only one."},
    {GM_FILE(arrays, targets), .optional = true,
     .doc = "The same for the targets; none: the file of the inputs, or without target_name, no targets."},
    {GM_STRING(arrays, target_name), .optional = true, .doc = "Which of that file's arrays; none: its only one."},
    {GM_INT(arrays, classes), .range = "[0, 2147483647]",
     .doc = "Targets are classes below this; 0: integers are classes, and floats are real values."},
    {GM_BOOL(arrays, real_targets), .doc = "Reads integer targets as real values."},
    {GM_BOOL(arrays, channels_first), .doc = "The inputs' second axis is their channels, and is moved to the end."},
    {GM_BOOL(arrays, scale_bytes), .def.b = true, .doc = "Divides inputs by 255 if they are unsigned bytes."},
    {0},
};

/* Value i of example e is element e * stride + places[i] of the file. */
typedef struct {
    gm_array_file file;
    bool channels_first, scaled;
    int64_t size, stride;
    int64_t *places;
} part;

typedef struct {
    part inputs, targets;
} arrays_state;

static void arrays_check(const void *object, gm_checker *checker) {
    const arrays *self = object;
    if (self->classes > 0 && self->real_targets) gm_complain(checker, NULL, "set either classes or real_targets");
    if ((self->classes > 0 || self->real_targets) && !self->targets && !self->target_name)
        gm_complain(checker, NULL, "there are no targets; set targets or target_name");
}

/* The file's axis for one of an example's. */
static int stored_axis(const part *p, int axis) {
    if (!p->channels_first) return axis + 1;
    return axis == p->file.rank - 2 ? 1 : axis + 2;
}

static gm_status open_part(part *p, gm_type *type, gm_error *err) {
    GM_TRY(gm_array_file_open(&p->file, err));
    if (p->channels_first && p->file.rank < 3)
        return gm_fail(err, GM_E_DATA, "channels_first needs 3 or more dimensions, but %s has %d", p->file.label,
                       p->file.rank);
    int64_t extents[GM_MAX_RANK];
    for (int i = 0; i < p->file.rank - 1; i++) extents[i] = p->file.extents[stored_axis(p, i)];
    *type = gm_feature_type(extents, p->file.rank - 1);
    p->size = gm_elements(type);
    p->stride = gm_array_file_stride(&p->file, 0);
    if (p->size <= INT32_MAX) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s has examples of %s, which are too large", p->file.label,
                   gm_show_type(type).text);
}

static gm_status load_part(part *p, gm_error *err) {
    GM_TRY(gm_array_file_load(&p->file, err));
    p->places = GM_NEW(p->file.pool, int64_t, (size_t)p->size);
    if (!p->places) return gm_out_of_memory(err);
    int64_t run = 1; /* Values in a row that share their place on this axis. */
    for (int axis = p->file.rank - 2; axis >= 0; axis--) {
        int64_t extent = p->file.extents[stored_axis(p, axis)],
                stride = gm_array_file_stride(&p->file, stored_axis(p, axis));
        for (int64_t i = 0; i < p->size; i++) p->places[i] += i / run % extent * stride;
        run *= extent;
    }
    return GM_OK;
}

/* "'x.npy': the value at [3, 0, 5] is nan, but ...", with the index as NumPy would take it. */
static gm_status refuse_value(const gm_array_file *file, int64_t index, const char *wanted, gm_error *err) {
    gm_label place = {{0}};
    for (int i = 0; i < file->rank; i++)
        place = gm_format("%s%s%" PRId64, place.text, i ? ", " : "",
                          index / gm_array_file_stride(file, i) % file->extents[i]);
    return gm_fail(err, GM_E_DATA, "%s: the value at [%s] is %.10g, but %s", file->label, place.text,
                   gm_array_file_value(file, index), wanted);
}

/* `bounds` may be NULL. */
static gm_status check_reals(const part *p, const gm_column *bounds, gm_error *err) {
    bool bounded = bounds && bounds->low < bounds->high;
    if (p->scaled || (p->file.element.kind != 'f' && !bounded)) return GM_OK;
    for (int64_t i = 0, count = gm_array_file_elements(&p->file); i < count; i++) {
        double value = gm_array_file_value(&p->file, i);
        if (!(fabs(value) <= FLT_MAX)) return refuse_value(&p->file, i, "values must be finite as 32-bit floats", err);
        if (bounded && (value < bounds->low || value > bounds->high))
            return refuse_value(
                &p->file, i, gm_format("the model was trained on values from %g to %g", bounds->low, bounds->high).text,
                err);
    }
    return GM_OK;
}

/* `limit` is the number of classes, or 0 if that is not known. Where an example has several, -1 is padding. */
static gm_status count_classes(const part *p, int64_t limit, int64_t *classes, gm_error *err) {
    gm_label wanted = limit > 0 ? gm_format("classes go from 0 to %" PRId64, limit - 1)
                                : gm_format("classes are 0, 1, 2, ...; for other targets, set real_targets = true");
    *classes = GM_MAX(limit, 1);
    for (int64_t i = 0, count = gm_array_file_elements(&p->file); i < count; i++) {
        double label = gm_array_file_value(&p->file, i);
        if (!(label >= (p->size > 1 ? -1 : 0) && label < (limit > 0 ? (double)limit : INT32_MAX) &&
              label == floor(label)))
            return refuse_value(&p->file, i, wanted.text, err);
        *classes = GM_MAX(*classes, (int64_t)label + 1);
    }
    return GM_OK;
}

static gm_status open_real_targets(gm_stage *stage, gm_column *target, gm_error *err) {
    const part *p = &((arrays_state *)stage->state)->targets;
    if (target->type.rank == 1) target->type.axes[0].name = "output";
    GM_TRY(check_reals(p, NULL, err));
    bool whole = p->size == 1 && stage->options->training && !((const arrays *)stage->object->self)->real_targets;
    for (int64_t i = 0; whole && i < p->file.extents[0]; i++)
        whole = gm_array_file_value(&p->file, i) == floor(gm_array_file_value(&p->file, i));
    if (whole)
        gm_tell(stage->options->listener, GM_WARNING,
                "%s holds whole numbers as floats, which are read as real values; set classes or real_targets",
                p->file.label);
    return GM_OK;
}

static gm_status open_targets(gm_stage *stage, gm_column *target, gm_error *err) {
    const arrays *self = stage->object->self;
    arrays_state *state = stage->state;
    part *p = &state->targets;
    p->file = (gm_array_file){stage->pool, self->targets ? self->targets : self->inputs, .name = self->target_name};
    GM_TRY(open_part(p, &target->type, err));
    if (p->file.extents[0] != stage->spec.examples)
        return gm_fail(err, GM_E_DATA, "there are %s inputs in %s, but %s targets in %s",
                       gm_show_count(stage->spec.examples).text, state->inputs.file.label,
                       gm_show_count(p->file.extents[0]).text, p->file.label);
    GM_TRY(load_part(p, err));
    const gm_column *wanted = gm_model_column(stage, "target");
    bool real = wanted ? wanted->type.dtype == GM_F32 : p->file.element.kind == 'f';
    if (self->real_targets || (real && self->classes == 0)) return open_real_targets(stage, target, err);
    target->type.dtype = GM_I32;
    if (p->size == 1) target->type.rank = 0;
    return count_classes(p, self->classes == 0 && wanted ? wanted->classes : self->classes, &target->classes, err);
}

static gm_status arrays_open(gm_stage *stage, gm_error *err) {
    const arrays *self = stage->object->self;
    part *inputs = &((arrays_state *)stage->state)->inputs;
    gm_column *columns = stage->spec.columns;
    *inputs = (part){{stage->pool, self->inputs, .name = self->input_name}, .channels_first = self->channels_first};
    GM_TRY(gm_blame(stage->object, "inputs", open_part(inputs, &columns[0].type, err), err));
    inputs->scaled = self->scale_bytes && inputs->file.element.kind == 'u' && inputs->file.element.size == 1;
    columns[0].name = "input";
    columns[0].high = inputs->scaled ? 1 : 0;
    if (columns[0].type.rank == 0) columns[0].type = gm_feature_type((int64_t[]){1}, 1);
    stage->spec.examples = inputs->file.extents[0];
    stage->spec.count = self->targets || self->target_name ? 2 : 1;
    if (stage->spec.count == 1) return GM_OK;
    columns[1].name = "target";
    return gm_blame(stage->object, self->targets ? "targets" : "target_name", open_targets(stage, &columns[1], err),
                    err);
}

static gm_status arrays_load(gm_stage *stage, gm_error *err) {
    part *inputs = &((arrays_state *)stage->state)->inputs;
    GM_TRY(gm_blame(stage->object, "inputs", load_part(inputs, err), err));
    return gm_blame(stage->object, "inputs", check_reals(inputs, gm_model_column(stage, "input"), err), err);
}

static void read_example(const part *p, int64_t example, const gm_array *column, int64_t row) {
    gm_element element = p->file.element;
    int64_t first = example * p->stride;
    float *reals = (float *)column->data + row * p->size;
    int32_t *ids = (int32_t *)column->data + row * p->size;
    if (p->scaled)
        for (int64_t i = 0; i < p->size; i++) reals[i] = gm_scale_byte(p->file.values[first + p->places[i]]);
    else if (column->type.dtype == GM_F32 && element.kind == 'f' && element.size == sizeof *reals &&
             !element.big_endian)
        for (int64_t i = 0; i < p->size; i++)
            memcpy(&reals[i], p->file.values + (size_t)(first + p->places[i]) * sizeof *reals, sizeof *reals);
    else if (column->type.dtype == GM_F32)
        for (int64_t i = 0; i < p->size; i++) reals[i] = (float)gm_array_file_value(&p->file, first + p->places[i]);
    else
        for (int64_t i = 0; i < p->size; i++) ids[i] = (int32_t)gm_array_file_value(&p->file, first + p->places[i]);
}

static gm_status arrays_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const arrays_state *state = stage->state;
    for (int64_t i = 0; i < count; i++) {
        read_example(&state->inputs, picks[i].index, &columns[0], i);
        if (stage->spec.count > 1) read_example(&state->targets, picks[i].index, &columns[1], i);
    }
    return GM_OK;
}

static void arrays_close(gm_stage *stage) {
    arrays_state *state = stage->state;
    gm_array_file_close(&state->inputs.file);
    gm_array_file_close(&state->targets.file);
}

const gm_component gm_arrays_source = {
    .name = "arrays",
    .doc = "Inputs with classes or real targets, from NumPy's .npy and .npz files or from HDF5 datasets.",
    .kind = &gm_kind_data,
    .size = sizeof(arrays),
    .fields = arrays_fields,
    .check = arrays_check,
    .methods =
        &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(arrays_state), .open = arrays_open, .load = arrays_load,
                                  .read = arrays_read, .reads_in_parallel = true, .close = arrays_close},
};
