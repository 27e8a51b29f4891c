#include "core/base/random.h"
#include "core/config/tree.h"
#include "core/train/stage.h"

typedef struct {
    gm_ints vocab_sizes, multi_hot_sizes;
    int64_t dense_features, examples;
} synthetic_ranking;

static const gm_field ranking_fields[] = {
    {GM_INTS(synthetic_ranking, vocab_sizes), .required = true, .range = "[1, 2147483647]",
     .doc = "For each categorical feature, how many ids it has."},
    {GM_INTS(synthetic_ranking, multi_hot_sizes), .range = "[1, 65536]",
     .doc = "For each, how many of them an example has; empty: one each."},
    {GM_INT(synthetic_ranking, dense_features), .def.i = 13, .range = "[1, 10000]", .doc = "Numbers in an example."},
    {GM_INT(synthetic_ranking, examples), .def.i = 65536, .range = "[1, inf)", .doc = "Examples in one pass."},
    {0},
};

static void ranking_check(const void *object, gm_checker *checker) {
    const synthetic_ranking *self = object;
    if (!self->vocab_sizes.count) gm_complain(checker, "vocab_sizes", "it needs at least one");
    if (self->multi_hot_sizes.count && self->multi_hot_sizes.count != self->vocab_sizes.count)
        gm_complain(checker, "multi_hot_sizes", "expected %zu, one for each of vocab_sizes, got %zu",
                    self->vocab_sizes.count, self->multi_hot_sizes.count);
}

enum { NUMBERS, IDS, TARGET, COLUMNS };

static gm_status ranking_open(gm_stage *stage, gm_error *err) {
    const synthetic_ranking *self = stage->object->self;
    size_t count = self->vocab_sizes.count;
    gm_id_feature *features = GM_NEW(stage->pool, gm_id_feature, count);
    int64_t slots = 0;
    if (!features) return gm_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        features[i] = (gm_id_feature){.name = gm_pool_format(stage->pool, "C%zu", i + 1),
                                      .classes = self->vocab_sizes.items[i],
                                      .slots = self->multi_hot_sizes.count ? self->multi_hot_sizes.items[i] : 1};
        if (!features[i].name) return gm_out_of_memory(err);
        slots += features[i].slots;
    }
    gm_column *columns = stage->spec.columns;
    columns[NUMBERS] = (gm_column){"input", gm_feature_type(&self->dense_features, 1), .high = 1};
    columns[IDS] =
        (gm_column){"ids", GM_TYPE(GM_I32, {"slot", slots}), .features = features, .feature_count = (int64_t)count};
    columns[TARGET] = (gm_column){"target", GM_SCALAR(GM_I32), .classes = 2};
    stage->spec.count = COLUMNS;
    stage->spec.examples = self->examples;
    return GM_OK;
}

/* Gives the sum of the ids over that of their counts. */
static double draw_ids(const gm_column *column, gm_key key, int32_t *ids) {
    int64_t sum = 0, classes = 0;
    uint32_t slot = 0;
    for (const gm_id_feature *f = column->features; f < column->features + column->feature_count; f++) {
        for (int64_t i = 0; i < f->slots; i++, slot++)
            sum += ids[slot] = (int32_t)((uint64_t)gm_random_bits(key, slot) * (uint64_t)f->classes >> 32);
        classes += f->classes;
    }
    return (double)sum / (double)classes;
}

static gm_status ranking_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const synthetic_ranking *self = stage->object->self;
    const gm_column *ids = &stage->spec.columns[IDS];
    gm_key all = gm_key_named(stage->options->seed, "synthetic_ranking");
    for (int64_t i = 0; i < count; i++) {
        gm_key key = gm_key_with(all, (uint64_t)picks[i].index);
        float *numbers = (float *)columns[NUMBERS].data + i * self->dense_features;
        double level = 0;
        for (uint32_t j = 0; j < self->dense_features; j++) level += numbers[j] = gm_random_uniform(key, j);
        level /= (double)self->dense_features;
        double of_ids = draw_ids(ids, gm_key_with(key, 0), (int32_t *)columns[IDS].data + i * gm_elements(&ids->type));
        ((int32_t *)columns[TARGET].data)[i] = (self->multi_hot_sizes.count ? level : (level + of_ids) / 2) >= 0.5;
    }
    return GM_OK;
}

const gm_component gm_synthetic_ranking = {
    .name = "synthetic_ranking",
    .doc = "Uniform numbers and ids for dlrm, made from the seed, with a label that follows from them.",
    .kind = &gm_kind_data,
    .size = sizeof(synthetic_ranking),
    .fields = ranking_fields,
    .check = ranking_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, .open = ranking_open, .read = ranking_read,
                                         .reads_in_parallel = true},
};
