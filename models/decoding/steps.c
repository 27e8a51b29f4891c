#include "models/decoding/steps.h"

#include <math.h>
#include <string.h>

#include "core/ops/top_k/op.h"
#include "models/decoding/plans.h"

enum { TOKENS, POSITION, SOURCES, SOURCE, INPUTS };
enum { TOP_IDS, TOP_LOGITS, LOG_SUMS };
enum { FILLING, FIRST_STEP, LATER_STEP };

/* All that tells one plan from another, but for the shapes of its inputs. It has no padding. */
typedef struct {
    const gm_predictor *predictor;
    gm_next_logits *logits;
    int64_t phase, capacity, candidates, classes, has_source;
} step_settings;

static void trace_step(const void *context, gm_graph *g, const gm_val *inputs) {
    const step_settings *s = context;
    gm_type type = gm_type_of(g, inputs[TOKENS]);
    gm_pass *pass = gm_pass_of(g);
    pass->causal = true;
    pass->position = inputs[POSITION];
    pass->capacity = s->capacity;
    pass->beams = type.axes[1].size;
    pass->forks = s->phase == LATER_STEP && pass->beams > 1 ? inputs[SOURCES] : GM_ABSENT;
    pass->memory_cached = s->phase == LATER_STEP;
    gm_type rows = GM_TYPE(GM_I32, {"batch", gm_rows(&type)}, type.axes[2]);
    gm_val logits =
        s->logits(s->predictor, g, gm_reshape(g, inputs[TOKENS], rows), s->has_source ? inputs[SOURCE] : GM_ABSENT);
    if (s->phase == FILLING) return; /* With no result, only what the caches need is computed. */
    gm_top top = gm_top_k(g, logits, (gm_top_k_attrs){GM_MAX(s->candidates, 1), s->classes});
    gm_output(g, "ids", top.ids);
    gm_output(g, "logits", s->candidates ? top.logits : logits);
    gm_output(g, "log_sums", top.log_sums);
}

static int64_t rows_of(const gm_stepper *s) { return s->batch * s->search.beams; }

static gm_status run(gm_stepper *s, int phase, int32_t *tokens, int64_t length, gm_results *results, gm_error *err) {
    gm_axis batch = {"batch", s->batch}, beams = {"beams", s->search.beams};
    gm_array inputs[] = {[TOKENS] = {GM_TYPE(GM_I32, batch, beams, {"length", length}), tokens},
                         [POSITION] = {GM_SCALAR(GM_I32), &s->position},
                         [SOURCES] = {GM_TYPE(GM_I32, batch, beams), s->decoding.sources},
                         [SOURCE] = s->source};
    bool has_source = s->source.data != NULL;
    step_settings settings = {s->predictor, s->logits, phase, s->capacity, GM_MIN(s->search.candidates, s->classes),
                              s->classes,   has_source};
    gm_job job = {trace_step, &settings, inputs, has_source ? INPUTS : SOURCE};
    return gm_run_prediction(s->predictor, job, sizeof settings, results, err);
}

enum { LEAST_PIECE = 8, MOST_PIECE = 128 };

/* Puts the first `count` tokens of the history into the caches. They go in pieces whose sizes are powers of two, so
 * that few plans serve all prompts. What a last piece has too many is overwritten before anything attends to it. */
static gm_status fill_caches(gm_stepper *s, int64_t count, gm_error *err) {
    gm_pool pool = {0};
    int32_t *piece = GM_NEW(&pool, int32_t, (size_t)rows_of(s) * MOST_PIECE);
    gm_status status = piece ? GM_OK : gm_out_of_memory(err);
    for (s->position = 0; status == GM_OK && s->position < count;) {
        int64_t size = GM_MAX(gm_power_of_two(count - s->position, MOST_PIECE), LEAST_PIECE);
        while (s->position + size > s->capacity) size /= 2;
        for (int64_t row = 0; row < rows_of(s); row++)
            memcpy(piece + row * size, s->history + row * s->capacity + s->position, (size_t)size * sizeof *piece);
        gm_results none;
        status = run(s, FILLING, piece, size, &none, err);
        s->position = (int32_t)GM_MIN(s->position + size, count);
    }
    gm_pool_free(&pool);
    return status;
}

static void fork_history(gm_stepper *s) {
    for (int64_t row = 0; row < rows_of(s); row++) {
        int32_t source = s->decoding.sources[row];
        if (source < 0) continue;
        memcpy(s->history + row * s->capacity, s->history + (row - row % s->search.beams + source) * s->capacity,
               (size_t)s->position * sizeof *s->history);
    }
}

/* Positions are learned, so a full cache cannot slide. It starts again from its latter half. */
static gm_status start_again(gm_stepper *s, gm_error *err) {
    int64_t kept = GM_MAX(s->capacity / 2, 1) - 1;
    for (int32_t *row = s->history; row < s->history + rows_of(s) * s->capacity; row += s->capacity)
        memmove(row, row + s->capacity - kept, (size_t)kept * sizeof *row);
    return fill_caches(s, kept, err);
}

static gm_status read_candidates(gm_stepper *s, const gm_array *results, gm_error *err) {
    int64_t width = gm_columns(&results[TOP_LOGITS].type);
    for (int64_t row = 0; row < s->decoding.examples * s->search.beams; row++) {
        gm_candidates *c = &s->decoding.candidates[row];
        c->logits = (gm_logits){(float *)results[TOP_LOGITS].data + row * width, GM_MIN(width, s->classes)};
        c->ids = s->search.candidates ? (const int32_t *)results[TOP_IDS].data + row * width : NULL;
        c->log_sum = ((const float *)results[LOG_SUMS].data)[row];
        if (!isfinite(c->log_sum)) return gm_fail(err, GM_E_DATA, "the model's output is not a finite number");
    }
    return GM_OK;
}

static gm_status step(gm_decoding *decoding, gm_error *err) {
    gm_stepper *s = (gm_stepper *)decoding;
    fork_history(s);
    if (s->position == s->capacity) GM_TRY(start_again(s, err));
    for (int64_t row = 0; row < rows_of(s); row++) s->history[row * s->capacity + s->position] = decoding->chosen[row];
    gm_results results;
    GM_TRY(run(s, s->source.data && s->position == 0 ? FIRST_STEP : LATER_STEP, decoding->chosen, 1, &results, err));
    s->position++;
    return read_candidates(s, results.arrays, err);
}

gm_status gm_start_steps(gm_stepper *s, const int32_t *starts, int64_t length, gm_error *err) {
    gm_decoding *d = &s->decoding;
    size_t rows = (size_t)rows_of(s);
    d->step = step;
    d->candidates = GM_NEW(&d->scratch, gm_candidates, rows);
    d->chosen = GM_NEW(&d->scratch, int32_t, rows);
    d->sources = GM_NEW(&d->scratch, int32_t, rows);
    s->history = GM_NEW(&d->scratch, int32_t, rows * (size_t)s->capacity);
    if (!d->candidates || !d->chosen || !d->sources || !s->history) return gm_out_of_memory(err);
    for (int64_t row = 0; row < rows_of(s); row++) {
        const int32_t *start = starts + GM_MIN(row / s->search.beams, d->examples - 1) * length;
        memcpy(s->history + row * s->capacity, start, (size_t)length * sizeof *start);
        d->chosen[row] = start[length - 1];
        d->sources[row] = -1;
    }
    return fill_caches(s, length - 1, err);
}
