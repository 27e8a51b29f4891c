/* A cache calls its length "cached", as that must be whole, whatever a mesh does with the axis "length". */
#include "models/layers/caches.h"

#include "core/ops/attention/op.h"
#include "core/ops/cache_fork/op.h"

gm_val gm_with_past(gm_graph *g, gm_val x) {
    const gm_pass *pass = gm_pass_of(g);
    if (!pass->position.id) return x;
    gm_type type = gm_type_of(g, x);
    if (type.rank != 3 || type.axes[0].size % pass->beams)
        return gm_graph_fail(g, GM_E_SHAPE, "decoding cannot keep keys or values of %s", gm_show_type(&type).text);
    type.axes[1] = (gm_axis){"cached", pass->capacity};
    /* The beams have an axis of their own, so that a mesh never parts those of one example. */
    gm_axis examples = {type.axes[0].name, type.axes[0].size / pass->beams};
    gm_val cache = gm_declare_cache(g, GM_TYPE(GM_F32, examples, {"beams", pass->beams}, type.axes[1], type.axes[2]));
    if (pass->forks.id) gm_cache_fork(g, cache, pass->forks, pass->position);
    cache = gm_reshape(g, cache, type);
    gm_cache_write(g, cache, x, pass->position);
    return cache;
}

gm_val gm_computed_once(gm_graph *g, gm_val x) {
    const gm_pass *pass = gm_pass_of(g);
    if (!pass->position.id) return x;
    gm_type type = gm_type_of(g, x);
    type.axes[1].name = "cached";
    gm_val cache = gm_declare_cache(g, type);
    if (!pass->memory_cached) gm_cache_write(g, cache, x, pass->position);
    return cache;
}
