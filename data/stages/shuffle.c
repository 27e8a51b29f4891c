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

static void shuffle_choose(const gm_stage *stage, gm_pick *picks, int64_t count) {
    uint64_t all = (uint64_t)stage->spec.examples, window = (uint64_t)((const shuffle *)stage->object->self)->window;
    gm_key seed = gm_key_named(stage->options->seed, "shuffle");
    for (gm_pick *pick = picks; pick < picks + count; pick++) {
        gm_key key = gm_key_with(seed, (uint64_t)pick->pass);
        pick->index = (int64_t)(window && window < all ? permute_in_runs(key, (uint64_t)pick->index, all, window)
                                                       : gm_permute(key, (uint64_t)pick->index, all));
    }
}

const gm_component gm_shuffle = {
    .name = "shuffle",
    .doc = "Puts all the examples in a new order for each pass, which the seed decides.",
    .kind = &gm_kind_data,
    .size = sizeof(shuffle),
    .fields = shuffle_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, .read = gm_read_chosen, .choose = shuffle_choose},
};
