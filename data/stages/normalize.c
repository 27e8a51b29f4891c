#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/files/pixels.h"

typedef struct {
    gm_reals mean, deviation;
} normalize;

static const gm_field normalize_fields[] = {
    {GM_REALS(normalize, mean), .required = true, .range = "[-1e38, 1e38]",
     .doc = "Is subtracted from the input: one number for each channel, or one for all."},
    {GM_REALS(normalize, deviation), .required = true, .range = "[1e-30, 1e38]",
     .doc = "Then divides it: one number for each channel, or one for all."},
    {0},
};

static gm_status check_count(const gm_stage *stage, const char *field, gm_reals given, const gm_type *type,
                             gm_error *err) {
    if (given.count == 1 || (int64_t)given.count == gm_columns(type)) return GM_OK;
    gm_error_set(err, "has %zu numbers, but the input is %s; expected one, or one for each place on its last axis",
                 given.count, gm_show_type(type).text);
    return gm_blame(stage->object, field, GM_E_SHAPE, err);
}

static gm_status find_input(gm_stage *stage, gm_column **input, gm_error *err) {
    int index = gm_find_column(&stage->spec, "input");
    if (index < 0 || stage->spec.columns[index].type.dtype != GM_F32)
        return gm_fail(err, GM_E_SHAPE, "it needs an input of real values");
    *input = &stage->spec.columns[index];
    return (*input)->preparation.mean.count ? gm_fail(err, GM_E_CONFIG, "the input is normalized already") : GM_OK;
}

static gm_status normalize_open(gm_stage *stage, gm_error *err) {
    const normalize *self = stage->object->self;
    gm_column *input;
    gm_status status = find_input(stage, &input, err);
    if (status != GM_OK) return gm_blame(stage->object, NULL, status, err);
    GM_TRY(check_count(stage, "mean", self->mean, &input->type, err));
    GM_TRY(check_count(stage, "deviation", self->deviation, &input->type, err));
    input->preparation.mean = self->mean;
    input->preparation.deviation = self->deviation;
    return GM_OK;
}

static gm_status normalize_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                gm_error *err) {
    GM_TRY(gm_methods_of(stage->before)->read(stage->before, picks, count, columns, err));
    int index = gm_find_column(&stage->spec, "input");
    const gm_column *input = &stage->spec.columns[index];
    int64_t size = gm_elements(&input->type);
    for (int64_t i = 0; i < count; i++)
        gm_normalize_values(&input->preparation, (float *)columns[index].data + i * size, size);
    return GM_OK;
}

const gm_component gm_normalize_stage = {
    .name = "normalize",
    .doc = "Shifts and scales each channel of the input. Prediction does the same to its inputs.",
    .kind = &gm_kind_data,
    .size = sizeof(normalize),
    .fields = normalize_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, .open = normalize_open, .read = normalize_read},
};
