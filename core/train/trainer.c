#include "core/train/trainer.h"

#include <inttypes.h>
#include <math.h>

#include "core/base/clock.h"
#include "core/parallel/agreement.h"
#include "core/train/adaptive_experts.h"
#include "core/train/hook.h"

const gm_kind gm_kind_trainer = {.name = "trainer", .doc = "The training loop."};

enum { STEPS_BEFORE_TRACE = 10, STEPS_IN_TRACE = 4 };

static void announce(gm_training *t, gm_event event) {
    if (t->observer.notice) t->observer.notice(t->observer.context, event, &t->progress);
}

static bool is_due(const gm_training *t, int64_t cadence) { return cadence && t->progress.train.step % cadence == 0; }

static bool check_loss(gm_training *t, const gm_metrics *metrics, const char *name) {
    double loss = metrics->items[0].value;
    if (isfinite(loss)) return true;
    t->outcome = GM_DIVERGED;
    t->divergence = gm_format("the %s is %s", name, isnan(loss) ? "not a number" : "infinite");
    return false;
}

static gm_status log_step(gm_training *t, gm_error *err) {
    gm_progress *progress = &t->progress;
    if (progress->logged.step == progress->train.step) return GM_OK;
    GM_TRY(gm_progress_keep(progress, &progress->logged, progress->train.step, progress->train.metrics, err));
    GM_TRY(gm_meter_read(&t->meter, t->world, &progress->speed, err));
    GM_TRY(t->recorder.log(t->recorder.context, "train", &progress->logged, err));
    announce(t, GM_EVENT_LOGGED);
    return GM_OK;
}

gm_status gm_training_log(gm_training *t, gm_error *err) {
    if (t->progress.logged.step == t->progress.train.step) return GM_OK;
    GM_TRY(log_step(t, err));
    return gm_progress_tell_hooks(&t->progress, t->train, GM_AFTER_LOG, t->world, err);
}

static gm_status evaluate(gm_training *t, bool tells_hooks, gm_error *err) {
    gm_progress *progress = &t->progress;
    gm_record result = {.step = progress->train.step};
    if (!t->eval_data || progress->eval.step == result.step) return GM_OK;
    announce(t, GM_EVENT_EVALUATING);
    GM_TRY(gm_context(err, gm_learner_evaluate(t->learner, t->eval_data, &result.metrics, err),
                      "evaluating at step %" PRId64, result.step));
    GM_TRY(gm_progress_keep(progress, &progress->eval, result.step, result.metrics, err));
    if (!check_loss(t, &result.metrics, "evaluation loss")) return GM_OK;
    if (tells_hooks) GM_TRY(gm_progress_tell_hooks(progress, t->train, GM_AFTER_EVALUATION, t->world, err));
    /* If that ended the run, its last step is logged, and as always before the evaluation. */
    if (gm_progress_outcome(progress, t->train) != GM_RUNNING) GM_TRY(log_step(t, err));
    GM_TRY(t->recorder.log(t->recorder.context, "eval", &progress->eval, err));
    announce(t, GM_EVENT_EVALUATED);
    return GM_OK;
}

gm_status gm_training_evaluate(gm_training *t, gm_error *err) { return evaluate(t, true, err); }

/* The loss is that of the weights before the update, so it says nothing about those that would be saved. */
gm_status gm_training_save(gm_training *t, gm_error *err) {
    bool finite;
    char *copy = NULL;
    announce(t, GM_EVENT_SAVING);
    if (t->train->save && gm_training_decide(t) == GM_RUNNING)
        GM_TRY(t->recorder.offer_room(t->recorder.context, &copy, err));
    GM_TRY(gm_learner_scan_state(t->learner, copy, &finite, err));
    uint32_t diverged = !finite; /* A rank sees only its own part. */
    GM_TRY(gm_vote(t->world, &diverged, err));
    if (diverged) {
        t->outcome = GM_DIVERGED;
        t->divergence = gm_format("the weights or the optimizer's state are no longer finite");
        return GM_OK;
    }
    if (t->train->save) GM_TRY(t->recorder.save(t->recorder.context, &t->progress, copy != NULL, err));
    announce(t, GM_EVENT_SAVED);
    return GM_OK;
}

static bool wants_stop(const gm_training *t) {
    return t->observer.wants_stop && t->observer.wants_stop(t->observer.context);
}

static bool must_stop_at(const gm_training *t, int64_t step) {
    return (t->stop_at && step >= t->stop_at) || (t->world ? t->stop_agreed : wants_stop(t));
}

static bool is_traced(const gm_training *t, int64_t step) {
    return step >= t->traced.first && step - t->traced.first < t->traced.count;
}

static int64_t last_step(const gm_training *t) {
    return t->stop_at ? GM_MIN(t->stop_at, t->train->steps) : t->train->steps;
}

static bool saves_ahead(const gm_training *t) {
    int64_t every = t->train->checkpoint_every, step = t->progress.train.step;
    return t->train->save && every && every - step % every < last_step(t) - step;
}

/* A short start has less of a warm-up. */
static gm_range choose_traced_steps(const gm_training *t) {
    int64_t done = t->progress.train.step, last = last_step(t);
    int64_t count = GM_MIN(GM_MAX(last - done, 0), STEPS_IN_TRACE);
    return (gm_range){done + 1 + GM_MIN(last - done - count, STEPS_BEFORE_TRACE), count};
}

static gm_status record_trace(gm_training *t, gm_error *err) {
    if (!t->traced.count) return GM_OK;
    t->traced.count = 0;
    return t->recorder.trace(t->recorder.context, &t->timeline, err);
}

/* The vote lines the ranks up, so that their rows start together. */
static gm_status start_step(gm_training *t, int64_t step, gm_error *err) {
    if (is_traced(t, step)) {
        GM_TRY(gm_vote(t->world, NULL, err));
        t->timeline.step = step;
        t->timeline.reached = gm_seconds();
        gm_learner_time(t->learner, &t->timeline);
    }
    gm_status status = gm_learner_start_step(t->learner, step, t->data, &t->progress.cursor, err);
    gm_learner_time(t->learner, NULL);
    return status;
}

/* Whether the loop must see this step's results before it starts another. */
static bool must_wait_at(const gm_training *t, int64_t step, int64_t every) {
    if (t->train->timed_steps) return true; /* Steps that are waited for together have no times of their own. */
    if (is_traced(t, step) || is_traced(t, step + 1)) return true;
    const int64_t cadences[] = {every, t->train->log_every, t->train->eval_every, t->train->checkpoint_every,
                                gm_validation_of(t->train).every};
    for (size_t i = 0; i < GM_COUNT(cadences); i++)
        if (cadences[i] && step % cadences[i] == 0) return true;
    return step >= t->train->steps || t->steps_made < GM_WARM_UP_STEPS || must_stop_at(t, step);
}

/* Ranks differ in their clocks and their signals, so they vote after starting each step. It waits for no device. */
static gm_status vote_on_pause(gm_training *t, double deadline, bool *pauses, gm_error *err) {
    enum { PAUSE = 1, STOP = 2 };
    bool goes_on = gm_learner_can_run_ahead(t->learner) && gm_seconds() < deadline;
    uint32_t wishes = (goes_on ? 0 : PAUSE) | (wants_stop(t) ? STOP : 0);
    GM_TRY(gm_vote(t->world, &wishes, err));
    t->stop_agreed = wishes & STOP;
    *pauses = wishes & PAUSE;
    return GM_OK;
}

/* A GPU is fed step after step without a wait, but for no longer than a progress bar should stand still. */
static gm_status start_steps(gm_training *t, int64_t every, double deadline, int64_t *count, gm_error *err) {
    int64_t step = t->progress.train.step;
    bool pauses;
    do {
        step++;
        GM_TRY(gm_context(err, start_step(t, step, err), "step %" PRId64, step));
        GM_TRY(gm_context(err, vote_on_pause(t, deadline, &pauses, err), "step %" PRId64, step));
    } while (!pauses && !must_wait_at(t, step, every));
    *count = step - t->progress.train.step;
    return GM_OK;
}

/* It comes before the evaluation and the checkpoint of its step, so both have the k that it leads to. */
static gm_status validate(gm_training *t, gm_error *err) {
    gm_validation validation = gm_validation_of(t->train);
    if (!is_due(t, validation.every)) return GM_OK;
    gm_metrics metrics;
    GM_TRY(gm_context(err, gm_learner_validate(t->learner, t->validation_data, validation.batches, &metrics, err),
                      "validating at step %" PRId64, t->progress.train.step));
    GM_TRY(gm_progress_tell_validation(&t->progress, t->train, metrics, gm_learner_tasks(t->learner), t->world, err));
    return gm_use_adapted_k(t->progress.hooks, t->learner, err);
}

/* A log line counts towards the time of the steps. */
static gm_status advance(gm_training *t, int64_t every, int64_t log_every, gm_error *err) {
    double start = gm_seconds();
    int64_t count;
    GM_TRY(start_steps(t, every, start + 1, &count, err));
    for (int64_t i = 0; i < count; i++) {
        gm_record result = {.step = t->progress.train.step + 1};
        GM_TRY(gm_context(err, gm_learner_finish_step(t->learner, &result.metrics, err), "step %" PRId64, result.step));
        GM_TRY(gm_progress_keep(&t->progress, &t->progress.train, result.step, result.metrics, err));
        t->steps_made++;
        t->loss_sum += result.metrics.items[0].value;
        if (!check_loss(t, &result.metrics, "loss")) return GM_OK;
        announce(t, GM_EVENT_STEPPED);
    }
    gm_token_counts tokens = gm_stream_take_tokens(t->data);
    if (t->steps_made > GM_WARM_UP_STEPS) gm_meter_add(&t->meter, count, tokens, gm_seconds() - start);
    if (is_due(t, log_every)) GM_TRY(gm_training_log(t, err));
    double seconds = (gm_seconds() - start) / (double)count;
    int64_t step = t->progress.train.step;
    /* Tracing slows a step, so its time counts only for want of any other. */
    if (!is_traced(t, step) || t->times.steps <= GM_WARM_UP_STEPS)
        for (int64_t i = 0; i < count; i++) gm_step_times_add(&t->times, seconds);
    gm_step_times_add_wait(&t->times, seconds * (double)count, gm_stream_take_wait(t->data));
    if (is_traced(t, step) && !is_traced(t, step + 1)) GM_TRY(record_trace(t, err));
    GM_TRY(t->recorder.tend(t->recorder.context, saves_ahead(t), err));
    return validate(t, err);
}

gm_status gm_training_advance(gm_training *t, int64_t every, gm_error *err) { return advance(t, every, 0, err); }

gm_outcome gm_training_decide(gm_training *t) {
    if (t->outcome != GM_RUNNING) return t->outcome;
    gm_outcome outcome = gm_progress_outcome(&t->progress, t->train);
    if (outcome != GM_RUNNING) return outcome;
    return must_stop_at(t, t->progress.train.step) ? GM_STOPPED : GM_RUNNING;
}

/* A mere stop adds no log line and no evaluation, so that it leaves no trace once the run has gone on. */
gm_status gm_training_end(gm_training *t, bool saved, gm_error *err) {
    t->outcome = gm_training_decide(t);
    if (t->outcome == GM_RUNNING) t->outcome = GM_STOPPED;
    GM_TRY(record_trace(t, err));
    if (t->outcome == GM_DIVERGED) return GM_OK;
    bool measures = t->outcome != GM_STOPPED || (t->measures_at_stop && t->progress.train.step == t->stop_at);
    if (measures && !gm_progress_is_complete(&t->progress, t->train)) {
        saved = false;
        GM_TRY(log_step(t, err));
        GM_TRY(evaluate(t, is_due(t, t->train->eval_every), err));
    }
    return saved || t->outcome == GM_DIVERGED ? GM_OK : gm_training_save(t, err);
}

void gm_training_begin(gm_training *t) {
    if (t->train->trace) t->traced = choose_traced_steps(t);
    announce(t, GM_EVENT_STARTED);
}

static gm_status run(const void *self, gm_training *t, gm_error *err) {
    (void)self;
    bool saved = true;
    gm_training_begin(t);
    while (gm_training_decide(t) == GM_RUNNING) {
        GM_TRY(advance(t, 0, t->train->log_every, err));
        if (t->outcome == GM_DIVERGED) break;
        if (is_due(t, t->train->eval_every)) GM_TRY(gm_training_evaluate(t, err));
        saved = gm_training_decide(t) == GM_RUNNING && is_due(t, t->train->checkpoint_every);
        if (saved) GM_TRY(gm_training_save(t, err));
    }
    return gm_training_end(t, saved, err);
}

const gm_component gm_standard_trainer = {
    .name = "standard_trainer",
    .doc = "Makes updates, and logs, evaluates and saves at the cadences that train sets.",
    .kind = &gm_kind_trainer,
    .methods = &(const gm_trainer_methods){.run = run}};
