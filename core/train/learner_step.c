/* Running a learner: updates, evaluation and prediction. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/train/learner_parts.h"
#include "core/train/notebook.h"
#include "core/train/tally.h"

static void add_input(gm_learner *l, gm_job *job, gm_type type, void *data) {
    l->inputs[job->count++] = (gm_array){type, data};
}

static gm_job start_job(gm_learner *l, gm_trace *trace, const gm_batch *batch) {
    gm_job job = {.trace = trace, .context = l->current, .inputs = l->inputs};
    for (int i = 0; batch && i < l->options.spec->count; i++) l->inputs[job.count++] = batch->columns[i];
    return job;
}

static void add_update_inputs(gm_learner *l, gm_job *job) {
    add_input(l, job, GM_BLEND_TYPE, l->average_blend);
    for (size_t i = 0; i < gm_optimizer_count(&l->recipe.grouping); i++) add_input(l, job, GM_RATES_TYPE, &l->rates[i]);
}

gm_job gm_loss_job(gm_learner *learner, const gm_batch *batch, bool averaged) {
    return start_job(learner, averaged ? gm_trace_averaged_loss : gm_trace_loss, batch);
}

static gm_job accumulating_job(gm_learner *l, gm_trace *trace, const gm_batch *batch) {
    gm_job job = start_job(l, trace, batch);
    add_input(l, &job, GM_CLOCK_TYPE, &l->clock);
    add_input(l, &job, GM_BLEND_TYPE, l->accumulation_blend);
    return job;
}

gm_job gm_batch_job(gm_learner *learner, const gm_batch *batch) {
    if (learner->options.accumulate > 1) return accumulating_job(learner, gm_trace_accumulation, batch);
    gm_job job = start_job(learner, gm_trace_step, batch);
    add_input(learner, &job, GM_CLOCK_TYPE, &learner->clock);
    add_update_inputs(learner, &job);
    return job;
}

gm_job gm_counts_job(gm_learner *learner, const gm_batch *batch) {
    return accumulating_job(learner, gm_trace_counts, batch);
}

gm_job gm_accumulated_update_job(gm_learner *learner) {
    gm_job job = start_job(learner, gm_trace_accumulated_update, NULL);
    add_update_inputs(learner, &job);
    return job;
}

/* Where the numbers of one step or one batch of an evaluation will arrive. */
typedef struct {
    float *at, *end;
} row;

static gm_status next_row(gm_learner *l, const gm_readout *readout, row *r, gm_error *err) {
    if (l->started == GM_MOST_PENDING) return gm_fail(err, GM_E_DEVICE, "too many steps are unfinished");
    r->at = l->pending + (size_t)l->started * l->width;
    r->end = r->at + readout->numbers.count;
    return GM_OK;
}

/* Moves `r` past the job's numbers. The last job of a row must fill it. */
static gm_status start(gm_learner *l, gm_job job, row *r, bool last, gm_error *err) {
    const gm_plan *plan;
    GM_TRY(gm_engine_plan(&l->engine, job, &plan, err));
    size_t numbers = gm_result_numbers(plan->graph), room = (size_t)(r->end - r->at);
    if (last ? numbers != room : numbers > room)
        return gm_fail(err, GM_E_SHAPE, "the model reports other metrics for this batch than it did at first");
    l->started += last;
    r->at += numbers;
    return gm_engine_start(&l->engine, job, r->at - numbers, err);
}

/* Adds the numbers of the oldest unfinished row to the sums. */
static gm_status finish(gm_learner *l, gm_error *err) {
    if (l->finished == l->started) return gm_fail(err, GM_E_DEVICE, "no step has been started");
    gm_device *device = l->engine.variables.device;
    if (l->finished == 0) GM_TRY(device->wait(device, err));
    for (size_t i = 0; i < l->width; i++) l->sums[i] += l->pending[(size_t)l->finished * l->width + i];
    if (++l->finished == l->started) l->finished = l->started = 0;
    return GM_OK;
}

void gm_learner_time(gm_learner *learner, gm_timeline *timeline) { learner->engine.timeline = timeline; }

bool gm_learner_can_run_ahead(const gm_learner *learner) {
    if (learner->last_step_pending) return false;
    return learner->engine.variables.device->runs_ahead && learner->started < GM_MOST_PENDING && !learner->finished;
}

/* The average starts as the weights after the first update, and forgets quickly while the run is young. */
static double average_decay(double decay, int64_t step) {
    return step == 1 ? 0 : fmin(decay, (1.0 + (double)step) / (10.0 + (double)step));
}

static gm_status set_rates(gm_learner *l, int64_t step, gm_error *err) {
    err->text[0] = '\0';
    for (size_t i = 0; i < gm_optimizer_count(&l->recipe.grouping); i++) {
        const gm_object *optimizer = gm_optimizer_at(&l->recipe.grouping, i);
        const gm_optimizer_methods *methods = optimizer->component->methods;
        l->rates[i] = methods->rates(optimizer->self, (gm_moment){step, l->options.steps, err});
        if (err->text[0]) return GM_E_CONFIG;
    }
    double decay = average_decay(l->options.moving_average, step);
    l->average_blend[0] = (float)decay;
    l->average_blend[1] = 1 - l->average_blend[0]; /* After rounding: weights that miss 1 would add up to a bias. */
    return GM_OK;
}

static void prepare_batch(gm_learner *l, int64_t step, int64_t examples_before) {
    l->clock = gm_clock_at(step, examples_before);
    l->accumulation_blend[0] = examples_before > 0;
    l->accumulation_blend[1] = 1;
}

static gm_status next_batch(gm_stream *data, gm_batch *batch, gm_error *err) {
    GM_TRY(gm_stream_next(data, batch, err));
    return batch->size ? GM_OK : gm_fail(err, GM_E_DATA, "the training data has ended");
}

/* Reads all the batches of an update, counts their losses, and keeps them. */
static gm_status count_ahead(gm_learner *l, int64_t step, gm_stream *data, gm_error *err) {
    gm_pool_free(&l->kept_columns);
    for (int64_t i = 0, examples = 0; i < l->options.accumulate; i++) {
        gm_batch *batch = &l->kept_batches[i];
        GM_TRY(next_batch(data, batch, err));
        prepare_batch(l, step, examples);
        GM_TRY(gm_engine_start(&l->engine, gm_counts_job(l, batch), NULL, err));
        examples += batch->size;
        for (int c = 0; c < l->options.spec->count; c++) {
            gm_array *column = &batch->columns[c];
            column->data = gm_pool_copy(&l->kept_columns, column->data, (size_t)gm_bytes(&column->type));
            if (!column->data) return gm_out_of_memory(err);
        }
        if (gm_is_end(&batch->next)) break;
    }
    return GM_OK;
}

gm_status gm_learner_start_step(gm_learner *learner, int64_t step, gm_stream *data, gm_cursor *next, gm_error *err) {
    GM_TRY(set_rates(learner, step, err));
    row whole, rest;
    GM_TRY(next_row(learner, &learner->train_readout, &whole, err));
    *--whole.end = learner->rates[0].lr;
    rest = whole;
    bool accumulates = learner->options.accumulate > 1;
    if (learner->kept_batches) GM_TRY(count_ahead(learner, step, data, err));
    for (int64_t i = 0, examples = 0; i < learner->options.accumulate; i++) {
        gm_batch batch;
        if (learner->kept_batches) {
            batch = learner->kept_batches[i];
        } else {
            GM_TRY(next_batch(data, &batch, err));
        }
        *next = batch.next;
        prepare_batch(learner, step, examples);
        rest = whole; /* Each batch gives the sums so far, and so replaces those of the last. */
        GM_TRY(start(learner, gm_batch_job(learner, &batch), &rest, !accumulates, err));
        examples += batch.size;
        if ((learner->last_step_pending = gm_is_end(next))) break;
    }
    return accumulates ? start(learner, gm_accumulated_update_job(learner), &rest, true, err) : GM_OK;
}

gm_status gm_learner_finish_step(gm_learner *learner, gm_metrics *metrics, gm_error *err) {
    memset(learner->sums, 0, learner->width * sizeof *learner->sums);
    learner->last_step_pending = false;
    GM_TRY(finish(learner, err));
    if (gm_readout_count(&learner->train_readout, learner->sums) == 0)
        return gm_fail(err, GM_E_DATA, "its examples have no target to predict");
    *metrics = gm_read_out(&learner->train_readout, learner->sums);
    return GM_OK;
}

/* One pass over some data. */
typedef struct {
    gm_stream *data;
    bool averaged;
    int64_t most_batches;          /* Of each task; 0: all. */
    const gm_tally *tally;         /* The first trace's. */
    gm_notebook *books;            /* One for each of its scorings; NULL if those are left out. */
    int64_t batches[GM_MAX_TASKS]; /* So far. */
} evaluation;

/* A job with values for scorers is waited for. */
static gm_status run_scored(gm_learner *l, evaluation *e, gm_job job, const gm_tally *tally, const gm_batch *batch,
                            gm_error *err) {
    while (l->started) GM_TRY(finish(l, err));
    gm_results results;
    GM_TRY(gm_run(&l->engine, job, &results, err));
    const gm_array *result = results.arrays;
    for (size_t at = 0; at < l->eval_readout.numbers.count; result++)
        for (int64_t i = 0; i < gm_elements(&result->type); i++) l->sums[at++] += ((const float *)result->data)[i];
    for (size_t i = 0; e->books && i < tally->scorings.count; i++) {
        const gm_scoring *scoring = &tally->scorings.items[i];
        if (scoring->idle) continue;
        GM_TRY(gm_take_notes(&e->books[i], scoring, result, gm_stream_spec(e->data), batch, l->options.mesh, err));
        result += scoring->count;
    }
    return GM_OK;
}

static gm_status start_evaluating(gm_learner *l, evaluation *e, const gm_batch *batch, gm_error *err) {
    gm_batch read = {0}; /* The data may have columns that only scorers need. */
    for (int i = 0; i < l->options.spec->count; i++)
        read.columns[i] = batch->columns[gm_find_column(gm_stream_spec(e->data), l->options.spec->columns[i].name)];
    GM_TRY(gm_choose_recipe(l, batch->task, err));
    gm_job job = gm_loss_job(l, &read, e->averaged);
    const gm_plan *plan;
    GM_TRY(gm_engine_plan(&l->engine, job, &plan, err));
    const gm_tally *tally = plan->graph->pass.tally;
    if (tally->scorings.count && gm_result_numbers(plan->graph) == l->eval_readout.numbers.count)
        return run_scored(l, e, job, tally, batch, err);
    row r;
    GM_TRY(next_row(l, &l->eval_readout, &r, err));
    return start(l, job, &r, true, err);
}

/* Tasks take turns, so once one has had its batches, so have all. */
static bool is_wanted(const gm_learner *l, evaluation *e, const gm_batch *batch) {
    const gm_tasks *tasks = &l->recipe.tasks;
    int task = 0;
    while (batch->task && task + 1 < tasks->count && strcmp(tasks->items[task].name, batch->task) != 0) task++;
    return batch->size && (!e->most_batches || ++e->batches[task] <= e->most_batches);
}

static gm_status evaluate(gm_learner *l, evaluation *e, gm_metrics *metrics, gm_error *err) {
    GM_TRY(gm_stream_seek(e->data, &(gm_cursor){0}, err));
    memset(l->sums, 0, l->width * sizeof *l->sums);
    for (bool goes_on = true; goes_on;) {
        gm_batch batch;
        GM_TRY(gm_stream_next(e->data, &batch, err));
        goes_on = is_wanted(l, e, &batch);
        if (goes_on) GM_TRY(start_evaluating(l, e, &batch, err));
        if (goes_on && gm_learner_can_run_ahead(l)) continue;
        while (l->started) GM_TRY(finish(l, err));
    }
    if (gm_readout_count(&l->eval_readout, l->sums) == 0)
        return gm_fail(err, GM_E_DATA, "the evaluation data has no target to predict");
    *metrics = gm_read_out(&l->eval_readout, l->sums);
    for (size_t i = 0; e->books && i < e->tally->scorings.count; i++)
        GM_TRY(gm_score_notes(&e->books[i], &e->tally->scorings.items[i], l->options.world, *metrics, err));
    return gm_choose_recipe(l, NULL, err);
}

static gm_status score_text(gm_learner *l, gm_stream *data, gm_metrics metrics, gm_error *err) {
    gm_translations_free(&l->translations);
    /* A run that has diverged is told so by its loss, not by a failure to decode. */
    if (!l->options.scorers.count || !isfinite(metrics.items[0].value)) return GM_OK;
    GM_TRY(gm_start_translations(data, &l->translations, err));
    GM_TRY(l->options.translate(l, l->options.spec, &l->translations, err));
    return gm_score_translations(l->options.scorers, &l->translations, metrics, err);
}

const gm_translations *gm_learner_translations(const gm_learner *learner) { return &learner->translations; }

gm_status gm_learner_evaluate(gm_learner *learner, gm_stream *data, gm_metrics *metrics, gm_error *err) {
    evaluation e = {data, learner->recipe.keeps_average, .tally = learner->first_trace->pass.tally};
    size_t count = e.tally->scorings.count;
    if (count && !(e.books = calloc(count, sizeof *e.books))) return gm_out_of_memory(err);
    gm_status status = evaluate(learner, &e, metrics, err);
    for (size_t i = 0; i < count; i++) gm_text_free(&e.books[i].entries);
    free(e.books);
    return status == GM_OK ? score_text(learner, data, *metrics, err) : status;
}

gm_status gm_learner_validate(gm_learner *learner, gm_stream *data, int64_t batches, gm_metrics *metrics,
                              gm_error *err) {
    return evaluate(learner, &(evaluation){data, .most_batches = batches}, metrics, err);
}

gm_status gm_learner_predict(gm_learner *learner, gm_questions questions, gm_error *err) {
    gm_predictor *predictor = &learner->predictor;
    gm_pool_free(&predictor->pool);
    predictor->key = gm_key_named(learner->options.seed, "predict");
    predictor->averaged = learner->recipe.keeps_average;
    return ((const gm_model_methods *)learner->options.model->component->methods)->predict(predictor, questions, err);
}
