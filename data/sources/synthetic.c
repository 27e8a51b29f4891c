#include <string.h>

#include "core/base/random.h"
#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/files/lines.h"

typedef struct {
    gm_ints shape;
    gm_strings axes;
    int64_t classes, vocab_size, examples;
    double low, high;
} synthetic;

static const gm_field synthetic_fields[] = {
    {GM_INTS(synthetic, shape), .required = true, .range = "[1, 2147483647]",
     .doc = "The extents of one example; for tokens, one length."},
    {GM_STRINGS(synthetic, axes), .doc = "The logical name of each extent of the features; empty: the usual ones."},
    {GM_REAL(synthetic, low), .range = "[-1e38, 1e38]", .doc = "The least value of a feature."},
    {GM_REAL(synthetic, high), .def.r = 1, .range = "[-1e38, 1e38]", .doc = "Features are uniform, up to this value."},
    {GM_INT(synthetic, classes), .range = "[0, 2147483647]",
     .doc = "The features have one of this many classes as their target; 0: no target."},
    {GM_INT(synthetic, vocab_size), .range = "[0, 2147483647]",
     .doc = "Examples are ids below this, each with the next one as its target; 0: they are features."},
    {GM_INT(synthetic, examples), .def.i = 65536, .range = "[1, inf)", .doc = "Examples in one pass."},
    {0},
};

/* An example's features are a window on one random sequence, so a batch costs a copy and never slows a benchmark.
 * This many windows differ. */
enum { WINDOWS = 1 << 16 };

typedef struct {
    gm_key key;
    float *sequence;
} synthetic_state;

static void synthetic_check(const void *object, gm_checker *checker) {
    const synthetic *self = object;
    if (self->low >= self->high)
        gm_complain(checker, "low", "is %s, which is not below high, %s", gm_show_real(self->low).text,
                    gm_show_real(self->high).text);
    if (self->axes.count > 0 && self->axes.count != self->shape.count)
        gm_complain(checker, "axes", "expected %zu names, one for each extent, got %zu", self->shape.count,
                    self->axes.count);
    gm_error fault;
    for (const char *const *name = self->axes.items; name && name < self->axes.items + self->axes.count; name++)
        if (gm_check_utf8((gm_span){*name, strlen(*name)}, &fault) != GM_OK)
            gm_complain(checker, "axes", "%s", fault.text);
    if (self->vocab_size > 0 && (self->axes.count > 0 || self->low != 0 || self->high != 1))
        gm_complain(checker, "vocab_size", "makes tokens, but axes, low and high are for features");
    if (self->classes > 0 && self->vocab_size > 0)
        gm_complain(checker, NULL, "set either classes, for features, or vocab_size, for tokens");
    else if (self->vocab_size > 0 && self->shape.count != 1)
        gm_complain(checker, "shape", "tokens have one extent, their length, but there are %zu", self->shape.count);
    if (self->shape.count < 1 || self->shape.count >= GM_MAX_RANK) {
        gm_complain(checker, "shape", "expected 1 to %d extents, got %zu", GM_MAX_RANK - 1, self->shape.count);
        return;
    }
    gm_type type = gm_feature_type(self->shape.items, (int)self->shape.count);
    if (gm_elements(&type) > INT32_MAX)
        gm_complain(checker, "shape", "one example may hold at most %s values", gm_show_count(INT32_MAX).text);
}

static gm_status synthetic_open(gm_stage *stage, gm_error *err) {
    (void)err;
    const synthetic *self = stage->object->self;
    ((synthetic_state *)stage->state)->key = gm_key_named(stage->options->seed, "synthetic");
    gm_column *columns = stage->spec.columns;
    stage->spec.count = self->classes > 0 || self->vocab_size > 0 ? 2 : 1;
    stage->spec.examples = self->examples;
    if (self->vocab_size == 0) {
        gm_type type = gm_feature_type(self->shape.items, (int)self->shape.count);
        for (size_t i = 0; i < self->axes.count; i++) type.axes[i].name = self->axes.items[i];
        columns[0] = (gm_column){"input", type, .low = self->low, .high = self->high};
        columns[1] = (gm_column){"target", GM_SCALAR(GM_I32), .classes = self->classes};
    } else {
        gm_type ids = GM_TYPE(GM_I32, {"length", self->shape.items[0]});
        columns[0] = (gm_column){"input", ids, .classes = self->vocab_size};
        columns[1] = (gm_column){"target", ids, .classes = self->vocab_size};
    }
    return GM_OK;
}

static gm_status synthetic_load(gm_stage *stage, gm_error *err) {
    const synthetic *self = stage->object->self;
    synthetic_state *state = stage->state;
    if (self->vocab_size > 0) return GM_OK;
    int64_t count = gm_elements(&stage->spec.columns[0].type) + GM_MIN(self->examples, WINDOWS) - 1;
    state->sequence = GM_NEW(stage->pool, float, (size_t)count);
    if (!state->sequence) return gm_blame(stage->object, "shape", gm_out_of_memory(err), err);
    for (int64_t i = 0; i < count; i++)
        state->sequence[i] = (float)(self->low + (self->high - self->low) * gm_random_uniform(state->key, (uint32_t)i));
    return GM_OK;
}

static int32_t random_id(gm_key key, int64_t index, int64_t count) {
    return (int32_t)((uint64_t)gm_random_bits(key, (uint32_t)index) * (uint64_t)count >> 32);
}

static gm_status synthetic_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                gm_error *err) {
    (void)err;
    const synthetic *self = stage->object->self;
    const synthetic_state *state = stage->state;
    int64_t width = gm_elements(&stage->spec.columns[0].type);
    int32_t *targets = columns[stage->spec.count - 1].data;
    for (int64_t i = 0; i < count; i++) {
        gm_key key = gm_key_with(state->key, (uint64_t)picks[i].index);
        if (self->vocab_size == 0) {
            memcpy((float *)columns[0].data + i * width, state->sequence + picks[i].index % WINDOWS,
                   (size_t)width * sizeof(float));
            if (self->classes > 0) targets[i] = random_id(key, 0, self->classes);
            continue;
        }
        int32_t *input = (int32_t *)columns[0].data + i * width, *target = targets + i * width;
        for (int64_t j = 0; j < width; j++) target[j] = random_id(key, j + 1, self->vocab_size);
        input[0] = random_id(key, 0, self->vocab_size);
        memcpy(input + 1, target, (size_t)(width - 1) * sizeof *input);
    }
    return GM_OK;
}

const gm_component gm_synthetic = {
    .name = "synthetic",
    .doc = "Random features, with or without classes, or random tokens, made from the seed: for benchmarks and tests.",
    .kind = &gm_kind_data,
    .size = sizeof(synthetic),
    .fields = synthetic_fields,
    .check = synthetic_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(synthetic_state), .open = synthetic_open,
                                         .load = synthetic_load, .read = synthetic_read, .reads_in_parallel = true},
};
