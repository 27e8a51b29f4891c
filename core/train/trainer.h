/* A trainer is the training loop. It knows files and terminals only through the two interfaces here. */
#pragma once

#include "core/graph/timeline.h"
#include "core/train/hook.h"
#include "core/train/meter.h"
#include "core/train/progress.h"
#include "core/train/step_times.h"

/* Keeps what a run produces. */
typedef struct {
    void *context;
    /* `split` is "train" or "eval". */
    gm_status (*log)(void *context, const char *split, const gm_record *record, gm_error *err);
    /* Before a save that more steps will follow. Gives room for a copy of the learner's state, or NULL. */
    gm_status (*offer_room)(void *context, char **room, gm_error *err);
    /* Saves the learner's state with the progress. What was logged before is then safe too. If the state is `copied`
     * into that room, it returns before it is done. */
    gm_status (*save)(void *context, const gm_progress *progress, bool copied, gm_error *err);
    /* Between steps. Fails if such a save has. `saves_ahead`: the cadence brings one before the run ends. */
    gm_status (*tend)(void *context, bool saves_ahead, gm_error *err);
    /* With train.trace, once in each start. The timeline is empty if the run ended too soon. */
    gm_status (*trace)(void *context, const gm_timeline *timeline, gm_error *err);
} gm_recorder;

typedef enum {
    GM_EVENT_STARTED,
    GM_EVENT_STEPPED,
    GM_EVENT_LOGGED,
    GM_EVENT_EVALUATING,
    GM_EVENT_EVALUATED,
    GM_EVENT_SAVING,
    GM_EVENT_SAVED,
} gm_event;

/* Follows a run, and may ask it to stop. Both functions are optional, and are called for every step. */
typedef struct {
    void *context;
    void (*notice)(void *context, gm_event event, const gm_progress *progress);
    bool (*wants_stop)(void *context);
} gm_observer;

typedef struct {
    const gm_train *train;
    gm_learner *learner;         /* With the state that belongs to `progress`, which is saved or is the start. */
    gm_stream *data, *eval_data; /* The first is at the progress's cursor; the second may be NULL. */
    gm_stream *validation_data;  /* For a hook that validates. */
    int64_t stop_at;             /* 0: nowhere. */
    bool measures_at_stop;       /* That step is logged and evaluated. Hooks see only the evaluations at the cadence. */
    gm_recorder recorder;
    gm_observer observer;
    gm_world *world; /* Every rank runs the loop, and gets the same metrics, so it decides alike. */

    /* The trainer updates these. */
    gm_progress progress;
    gm_step_times times;
    int64_t steps_made; /* In this start. */
    double loss_sum;    /* Of those. */
    gm_meter meter;
    gm_range traced;      /* The steps of a trace that is yet to be recorded. */
    gm_timeline timeline; /* Whoever made the training frees its pool. */
    gm_outcome outcome;
    bool stop_agreed;    /* Some rank's observer wants to stop, and all know. */
    gm_label divergence; /* For GM_DIVERGED: what was not finite. */
} gm_training;

typedef struct {
    /* Trains until `outcome` is no longer GM_RUNNING. Divergence is an outcome, not a failure. */
    gm_status (*run)(const void *self, gm_training *training, gm_error *err);
} gm_trainer_methods;

/* The parts of a loop. They hold the rules of resuming and divergence, so a trainer only decides when. Once the outcome
 * is GM_DIVERGED, only gm_training_end may follow. */
void gm_training_begin(gm_training *training);
/* GM_RUNNING if there is another update to make. */
gm_outcome gm_training_decide(gm_training *training);
/* One or more updates, but none past a multiple of `every` (unless that is 0) or of one of train's cadences.
 * A hook's validation follows them where it is due. */
gm_status gm_training_advance(gm_training *training, int64_t every, gm_error *err);
/* Each happens at most once at a step, and hooks hear of it. */
gm_status gm_training_log(gm_training *training, gm_error *err);
gm_status gm_training_evaluate(gm_training *training, gm_error *err);
/* A resumed run starts with the next update, so this comes after all else at its step. */
gm_status gm_training_save(gm_training *training, gm_error *err);
/* Sets the outcome, to GM_STOPPED if the run could go on, and does what is left. `saved`: this step has been. */
gm_status gm_training_end(gm_training *training, bool saved, gm_error *err);

extern const gm_kind gm_kind_trainer;
extern const gm_component gm_standard_trainer;
