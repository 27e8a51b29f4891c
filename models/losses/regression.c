#include "models/losses/regression.h"

#include <math.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/elementwise/op.h"
#include "core/train/tally.h"
#include "models/losses/loss.h"

typedef struct {
    float error, target;
} note;

static gm_status note_example(const void *self, const gm_scored_example *example, gm_text *notes, gm_error *err) {
    (void)self, (void)err;
    note n = {*(const float *)example->outputs[0].data, *(const float *)example->outputs[1].data};
    gm_text_append(notes, &n, sizeof n);
    return GM_OK;
}

static gm_status score(const void *self, void *notes, size_t size, double *values, gm_error *err) {
    (void)self, (void)err;
    const note *first = notes, *end = first + size / sizeof *first;
    double count = (double)(end - first), squares = 0, distances = 0, sum = 0, spread = 0;
    for (const note *n = first; n < end; n++) {
        squares += (double)n->error * n->error;
        distances += fabsf(n->error);
        sum += n->target;
    }
    for (const note *n = first; n < end; n++) spread += pow(n->target - sum / count, 2);
    values[0] = sqrt(squares / count);
    values[1] = distances / count;
    values[2] = spread > 0 ? 1 - squares / spread : NAN;
    return GM_OK;
}

static double deviation_of(const gm_column *column) {
    return column->preparation.deviation.count ? column->preparation.deviation.items[0] : 1;
}

gm_objective gm_regression_objective(gm_graph *g, const gm_column *column, gm_val output, gm_val target) {
    static const gm_scorer errors = {{"rmse", "mae", "r2"}, .truth = "target", .note = note_example, .score = score};
    gm_val error = gm_broadcast(g, output, GM_MINUS, target);
    /* The mean is left off, as it would only cost digits. */
    gm_val scaled[] = {gm_affine(g, error, deviation_of(column), 0), gm_affine(g, target, deviation_of(column), 0)};
    gm_report_scored(g, &errors, NULL, scaled, 2);
    return gm_sum_losses(g, gm_multiply(g, error, error), output, target);
}

gm_val gm_in_own_units(gm_graph *g, const gm_column *column, gm_val output) {
    return gm_affine(g, output, deviation_of(column),
                     column->preparation.mean.count ? *column->preparation.mean.items : 0);
}
