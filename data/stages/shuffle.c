#include "core/train/stage.h"
#include "data/stages/permutation.h"

typedef struct {
    int64_t window;
} shuffle;

static const gm_field shuffle_fields[] = {
    {GM_INT(shuffle, window), .range = "[0, inf)",
     .doc = "If above 0, visits runs of this many neighbours in a random order, and mixes only within each."},
    {0},
};

/* The runs are cut from a ring, at other places in each pass. Those of full size are visited in a random order, and
 * the short one comes anywhere between them. Stored runs resume through this: it must never change. */
static uint64_t permute_in_runs(gm_key key, uint64_t index, uint64_t count, uint64_t window) {
    uint64_t full = count / window, rest = count % window;
    uint64_t rest_start = gm_key_named(key, "rest") % (full + 1) * window, run = full, size = rest;
    if (index >= rest_start && index < rest_start + rest) {
        index -= rest_start;
    } else {
        if (index >= rest_start) index -= rest;
        run = gm_permute(gm_key_named(key, "runs"), index / window, full);
        index %= window;
        size = window;
    }
    return (gm_key_named(key, "cut") % count + run * window + gm_permute(gm_key_with(key, run), index, size)) % count;
}

static gm_status shuffle_open(gm_stage *stage, gm_error *err) {
    (void)err;
    gm_data_part *part = gm_source_of(stage)->part;
    if (part) part->shuffled = true;
    return GM_OK;
}

/* Of a source that streams, it mixes the part at hand. */
static void shuffle_choose(const gm_stage *stage, gm_pick *picks, int64_t count) {
    const gm_data_part *part = gm_source_of(stage)->part;
    gm_range range = part ? part->examples : (gm_range){0, stage->spec.examples};
    uint64_t all = (uint64_t)range.count, window = (uint64_t)((const shuffle *)stage->object->self)->window;
    gm_key seed = gm_key_named(stage->options->seed, "shuffle");
    if (part) seed = gm_key_with(seed, (uint64_t)range.first);
    for (gm_pick *pick = picks; pick < picks + count; pick++) {
        gm_key key = gm_key_with(seed, (uint64_t)pick->pass);
        uint64_t index = (uint64_t)(pick->index - range.first);
        if (index >= all) continue;
        index = window && window < all ? permute_in_runs(key, index, all, window) : gm_permute(key, index, all);
        pick->index = range.first + (int64_t)index;
    }
}

const gm_component gm_shuffle = {
    .name = "shuffle",
    .doc = "Puts all the examples in a new order for each pass, which the seed decides.",
    .kind = &gm_kind_data,
    .size = sizeof(shuffle),
    .fields = shuffle_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, .open = shuffle_open, .read = gm_read_chosen,
                                         .choose = shuffle_choose},
};
