#include "core/train/speed.h"

#include "core/base/clock.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/dense/op.h"
#include "core/parallel/agreement.h"
#include "core/train/learner_parts.h"

static const int64_t sides[] = {128, 256, 512, 1024, 2048, 4096};
static const double long_enough = 0.001, timed_seconds = 0.3;

static void trace_product(const void *context, gm_graph *g, const gm_val *inputs) {
    (void)inputs;
    int64_t side = *(const int64_t *)context;
    gm_val x = gm_fill(g, GM_TYPE(GM_F32, {"rows", side}, {"inner", side}), 1);
    gm_val weight = gm_fill(g, GM_TYPE(GM_F32, {"inner", side}, {"columns", side}), 1);
    gm_output(g, "sum", gm_sum_squares(g, gm_dense(g, x, weight, GM_ABSENT), GM_ABSENT));
}

/* The mean time of a product, over those that fit in `seconds`, and at least one. */
static gm_status time_products(gm_engine *engine, const int64_t *side, double seconds, double *each, gm_error *err) {
    double start = gm_seconds(), spent = 0;
    for (int count = 1; count == 1 || spent < seconds; count++) {
        gm_results results;
        GM_TRY(gm_run(engine, (gm_job){.trace = trace_product, .context = side}, &results, err));
        spent = gm_seconds() - start;
        *each = spent / count;
    }
    return GM_OK;
}

/* A fast device needs a large product to show its speed, and a slow one would take long over that. */
static gm_status measure(gm_engine *engine, gm_world *world, double *speed, gm_error *err) {
    const int64_t *side = sides;
    for (double each = 0; each < long_enough && side + 1 < sides + GM_COUNT(sides); side++)
        for (int run = 0; run < 3; run++) /* The first plans it, and a GPU captures the second. */
            GM_TRY(time_products(engine, side, 0, &each, err));
    double each;
    for (int run = 0; run < 2; run++) GM_TRY(time_products(engine, side, 0, &each, err));
    GM_TRY(gm_vote(world, NULL, err));
    GM_TRY(time_products(engine, side, timed_seconds, &each, err));
    *speed = 2 * (double)(*side * *side * *side) / each;
    return GM_OK;
}

gm_status gm_measure_speed(const gm_learner_options *options, double *speed, gm_error *err) {
    gm_engine engine = {.precision = options->precision};
    GM_TRY(gm_open_device(options, &engine.variables.device, err));
    gm_device *device = engine.variables.device;
    gm_status status = measure(&engine, options->world, speed, err);
    gm_engine_free(&engine);
    device->close(device);
    return status;
}
