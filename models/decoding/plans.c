#include "models/decoding/plans.h"

#include <string.h>

/* Plans are found by their context's address, so each of these lasts as long as the predictor. */
typedef struct gm_variant {
    const gm_predictor *predictor;
    gm_trace *trace;
    const void *context;
} variant;

static void trace_variant(const void *context, gm_graph *g, const gm_val *inputs) {
    const variant *v = context;
    const gm_model_task *task = v->predictor->task;
    gm_pass_of(g)->averaged = v->predictor->averaged;
    gm_pass_of(g)->predicting = true;
    gm_pass_of(g)->task = task;
    if (task) gm_enter(g, task->name);
    v->trace(v->context, g, inputs);
    if (task) gm_leave(g);
}

/* NULL when memory runs out. */
static const variant *find_variant(gm_predictor *p, gm_job job, size_t size) {
    for (size_t i = 0; i < p->variants.count; i++) {
        const variant *v = p->variants.items[i];
        if (v->trace == job.trace && (size ? memcmp(v->context, job.context, size) == 0 : v->context == job.context))
            return v;
    }
    variant *v = GM_NEW(&p->variant_pool, variant, 1);
    if (!v) return NULL;
    *v = (variant){p, job.trace, size ? gm_pool_copy(&p->variant_pool, job.context, size) : job.context};
    return v->context && GM_PUSH(&p->variant_pool, &p->variants, v) ? v : NULL;
}

gm_status gm_run_prediction(gm_predictor *predictor, gm_job job, size_t context_size, gm_results *results,
                            gm_error *err) {
    const variant *v = find_variant(predictor, job, context_size);
    if (!v) return gm_out_of_memory(err);
    return gm_run(predictor->engine, (gm_job){trace_variant, v, job.inputs, job.count}, results, err);
}

int64_t gm_power_of_two(int64_t count, int64_t most) {
    int64_t power = 1;
    while (power < count) power *= 2;
    return GM_MIN(power, most);
}
