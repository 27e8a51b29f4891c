#include "core/train/stage.h"
#include "data/stages/permutation.h"

typedef struct {
    int64_t window;
} shuffle;

static const gm_field shuffle_fields[] = {
    {GM_INT(shuffle, window), .range = "[0, inf)",
     .doc = "Visits runs of this many neighbours in a random order, and mixes only within each; 0: mixes all."},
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

/* The places in the range of as many of the first picks as lie in it, and in one pass. Gives their number. */
static int64_t take_alike(const gm_pick *picks, int64_t count, gm_range range, uint64_t indices[GM_MOST_PERMUTED]) {
    int64_t size = 0;
    for (; size < GM_MIN(count, GM_MOST_PERMUTED) && picks[size].pass == picks->pass; size++)
        if ((indices[size] = (uint64_t)(picks[size].index - range.first)) >= (uint64_t)range.count) break;
    return size;
}

/* Of a source that streams, it mixes the part at hand. */
static void shuffle_choose(const gm_stage *stage, gm_pick *picks, int64_t count) {
    const gm_data_part *part = gm_source_of(stage)->part;
    gm_range range = part ? part->examples : (gm_range){0, stage->spec.examples};
    uint64_t all = (uint64_t)range.count, window = (uint64_t)((const shuffle *)stage->object->self)->window;
    gm_key seed = gm_key_named(stage->options->seed, "shuffle");
    if (part) seed = gm_key_with(seed, (uint64_t)range.first);
    for (int64_t done = 0, size; done < count; done += size) {
        uint64_t indices[GM_MOST_PERMUTED];
        size = take_alike(picks + done, count - done, range, indices);
        if (!size) { /* It lies in another part. */
            size = 1;
            continue;
        }
        gm_key key = gm_key_with(seed, (uint64_t)picks[done].pass);
        if (window && window < all) {
            for (int64_t i = 0; i < size; i++) indices[i] = permute_in_runs(key, indices[i], all, window);
        } else {
            gm_permute_each(key, indices, (int)size, all);
        }
        for (int64_t i = 0; i < size; i++) picks[done + i].index = range.first + (int64_t)indices[i];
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
