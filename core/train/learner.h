/* A model with its weights and optimizer on a device: the arithmetic of training, without the loop or any file. */
#pragma once

#include "core/graph/tensor.h"
#include "core/optim/group.h"
#include "core/parallel/world.h"
#include "core/train/metrics.h"
#include "core/train/model.h"
#include "core/train/text_scores.h"

typedef enum { GM_DEVICE_AUTO, GM_DEVICE_CPU, GM_DEVICE_CUDA } gm_device_choice;

/* Everything that it points to must outlive the learner. */
typedef struct {
    const gm_object *owner; /* The `train` object, to blame for faults in the fields of the same names. */
    const gm_object *model;
    const gm_data_spec *spec;
    uint64_t seed;
    gm_device_choice device;
    gm_precision precision;
    const gm_listener *listener; /* Hears which device was chosen. */
    int threads;                 /* 0: one for each core that the process may use. */
    const gm_mesh *mesh;
    gm_world *world; /* With a mesh but no world, the learner can only tell its costs. */

    /* Without an optimizer the learner only evaluates and predicts, and its state is the weights alone. */
    const gm_object *optimizer;
    gm_objects optimizer_groups;
    gm_strings freeze;
    int64_t steps;         /* Of the whole run, for schedules. */
    int64_t accumulate;    /* Batches in one update, at least 1. */
    double clip_norm;      /* 0: no clipping. */
    double moving_average; /* Its decay; 0: none. */

    /* They apply if there is an `eval_spec`, to what `translate` gives. */
    gm_objects scorers;
    gm_translator *translate;

    /* For the memory plan, and only read while the learner opens. Each is optional. */
    const gm_data_spec *eval_spec, *validation_spec;
    int64_t max_k; /* What the k of a task may grow to. */
} gm_learner_options;

/* What a run will cost, known before anything is allocated. Parameters are the whole model's; all else is this rank's.
 */
typedef struct {
    int64_t parameters, trainable_parameters;
    double flops_per_step, ops_per_step, moved_bytes_per_step;
    double weight_bytes, optimizer_bytes, activation_bytes; /* The second includes averages and accumulators. */
    double program_bytes, total_bytes;
    double sent_bytes_per_step[GM_MESH_AXES]; /* If collectives go round a ring. */
} gm_cost;

typedef struct gm_learner gm_learner;
struct gm_timeline;

/* Traces the model and plans its memory. Finds every fault of shape, and allocates no tensor. */
gm_status gm_learner_open(const gm_learner_options *options, gm_learner **learner, gm_error *err);
void gm_learner_close(gm_learner *learner);

gm_cost gm_learner_cost(const gm_learner *learner);
const char *gm_learner_device(const gm_learner *learner);
int gm_learner_threads(const gm_learner *learner);
/* The names that evaluation will give. */
gm_metrics gm_learner_eval_metrics(const gm_learner *learner);
/* The names that an update will give. */
gm_metrics gm_learner_train_metrics(const gm_learner *learner);

/* The model's tasks, each with the k that is in use. */
const gm_tasks *gm_learner_tasks(const gm_learner *learner);
/* Takes the same tasks with other values of k. Each new set is traced anew. */
gm_status gm_learner_set_tasks(gm_learner *learner, const gm_tasks *tasks, gm_error *err);

double gm_learner_free_bytes(const gm_learner *learner);
/* Refuses a model that is too large for the device, with the size that it needs. */
gm_status gm_learner_check_memory(const gm_learner *learner, gm_error *err);
/* Checks, then allocates. The state is undefined until it is initialised, or every tensor of it is written. */
gm_status gm_learner_allocate(gm_learner *learner, gm_error *err);
/* Joins the other ranks, which all call it together, before the first step or evaluation. From then on they all make
 * the same calls that compute, and get the same results. */
gm_status gm_learner_connect(gm_learner *learner, gm_error *err);
gm_status gm_learner_initialize(gm_learner *learner, gm_error *err);

/* The tensors that a checkpoint holds: "params/body/1/weight", "optimizer/body/1/weight/mean" and
 * "average/body/1/weight", in a fixed order. Known once the learner is open. */
gm_tensors gm_learner_state(const gm_learner *learner);
/* `finite` is false when an update has left an infinity or a NaN anywhere in this rank's part of the state.
 * Unless `copy` is NULL, the same pass leaves those parts there, end to end. */
gm_status gm_learner_scan_state(gm_learner *learner, char *copy, bool *finite, gm_error *err);

/* Starts update number `step`, counted from 1, from the next batches of `data`. `next` is the position after them.
 * If the data ends among them, the update is made from those that there are. */
gm_status gm_learner_start_step(gm_learner *learner, int64_t step, gm_stream *data, gm_cursor *next, gm_error *err);
/* Adds what runs from now on to a timeline, until that is NULL again. */
void gm_learner_time(gm_learner *learner, struct gm_timeline *timeline);
/* Whether another step may start before those so far are finished. Never on the CPU, where it would gain nothing. */
bool gm_learner_can_run_ahead(const gm_learner *learner);
/* Gives the metrics of the oldest unfinished step, first waiting for the device if need be. Its loss is that of the
 * weights before the update. Every step must be finished before the learner is used for anything else. */
gm_status gm_learner_finish_step(gm_learner *learner, gm_metrics *metrics, gm_error *err);
/* One pass over `data` from its start, with the moving average of the weights if the learner keeps one. */
gm_status gm_learner_evaluate(gm_learner *learner, gm_stream *data, gm_metrics *metrics, gm_error *err);
/* What the last of those gave to the scorers; none without scorers. */
const gm_translations *gm_learner_translations(const gm_learner *learner);
/* An evaluation with the live weights, without scorers, and on the first `batches` of each task unless that is 0. */
gm_status gm_learner_validate(gm_learner *learner, gm_stream *data, int64_t batches, gm_metrics *metrics,
                              gm_error *err);

/* Answers with the weights that evaluation uses. All ranks give all the examples. The predictions last until the next
 * call on the learner. */
gm_status gm_learner_predict(gm_learner *learner, gm_questions questions, gm_error *err);
