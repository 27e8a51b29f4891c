#include <math.h>

#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/stages/permutation.h"

extern const gm_component gm_shuffle;

typedef struct {
    double from, to;
    int64_t max_examples;
    bool scatter;
} subset;

static const gm_field subset_fields[] = {
    {GM_REAL(subset, from), .def.r = 0, .range = "[0, 1)", .doc = "Where to start, as a share of the examples."},
    {GM_REAL(subset, to), .def.r = 1, .range = "(0, 1]", .doc = "Where to end, as a share of the examples."},
    {GM_INT(subset, max_examples), .range = "[0, inf)", .doc = "Keeps only the first this many of those; 0: all."},
    {GM_BOOL(subset, scatter),
     .doc = "First mixes the examples, in one order that no seed changes; for data that is sorted by class."},
    {0},
};

typedef struct {
    int64_t first;
} subset_state;

static void subset_check(const void *object, gm_checker *checker) {
    const subset *self = object;
    if (self->from >= self->to)
        gm_complain(checker, "from", "is %s, which is not below to, %s", gm_show_real(self->from).text,
                    gm_show_real(self->to).text);
}

static gm_status limit_stream(gm_stage *stage, gm_data_part *part, gm_error *err) {
    const subset *self = stage->object->self;
    if (self->from > 0 || self->to < 1 || self->scatter)
        return gm_fail(err, GM_E_CONFIG,
                       "the data is larger than the buffer_bytes of %s, so its examples are not counted; set only "
                       "max_examples, name other files, or raise buffer_bytes",
                       gm_source_of(stage)->object->component->name);
    if (self->max_examples > 0) part->limit = stage->spec.examples = GM_MIN(self->max_examples, stage->spec.examples);
    return GM_OK;
}

static gm_status find_range(gm_stage *stage, gm_error *err) {
    const subset *self = stage->object->self;
    for (const gm_stage *earlier = stage->before; earlier; earlier = earlier->before)
        if (earlier->object->component == &gm_shuffle)
            return gm_fail(
                err, GM_E_CONFIG,
                "after shuffle it would take other examples in each pass; put it before, with scatter = true");
    if (gm_source_of(stage)->part) return limit_stream(stage, gm_source_of(stage)->part, err);
    if (gm_source_of(stage)->renumbers && (self->from > 0 || self->to < 1))
        return gm_fail(err, GM_E_CONFIG,
                       "%s drops or mixes examples for training alone, so this share would overlap the one that is "
                       "held out; put those in files of their own",
                       gm_source_of(stage)->object->component->name);
    int64_t all = stage->spec.examples, first = llround(self->from * (double)all);
    int64_t count = llround(self->to * (double)all) - first;
    if (count < 1)
        return gm_fail(err, GM_E_DATA, "none of the %s examples lies between from and to", gm_show_count(all).text);
    ((subset_state *)stage->state)->first = first;
    stage->spec.examples = self->max_examples > 0 ? GM_MIN(self->max_examples, count) : count;
    return GM_OK;
}

static gm_status subset_open(gm_stage *stage, gm_error *err) {
    return gm_blame(stage->object, NULL, find_range(stage, err), err);
}

static void subset_choose(const gm_stage *stage, gm_pick *picks, int64_t count) {
    const subset *self = stage->object->self;
    uint64_t all = (uint64_t)stage->before->spec.examples;
    gm_key key = gm_key_named(0, "subset");
    for (gm_pick *pick = picks; pick < picks + count; pick++) {
        pick->index += ((const subset_state *)stage->state)->first;
        if (self->scatter) pick->index = (int64_t)gm_permute(key, (uint64_t)pick->index, all);
    }
}

const gm_component gm_subset = {
    .name = "subset",
    .doc = "Keeps a range of the examples: to hold some out, or to repeat one batch for ever.",
    .kind = &gm_kind_data,
    .size = sizeof(subset),
    .fields = subset_fields,
    .check = subset_check,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(subset_state), .open = subset_open,
                                         .read = gm_read_chosen, .choose = subset_choose},
};
