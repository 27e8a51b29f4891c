#include "core/train/stage.h"
#include "data/stages/permutation.h"

static gm_status shuffle_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    gm_key key = gm_key_named(stage->options->seed, "shuffle");
    for (gm_pick *pick = picks; pick < picks + count; pick++)
        pick->index = (int64_t)gm_permute(gm_key_with(key, (uint64_t)pick->pass), (uint64_t)pick->index,
                                          (uint64_t)stage->spec.examples);
    return gm_methods_of(stage->before)->read(stage->before, picks, count, columns, err);
}

const gm_component gm_shuffle = {
    .name = "shuffle",
    .doc = "Puts all the examples in a new order for each pass, which the seed decides.",
    .kind = &gm_kind_data,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, .read = shuffle_read},
};
