#include "core/train/train.h"

#include "core/parallel/mesh_config.h"
#include "core/train/hook.h"
#include "core/train/trainer.h"
#include "core/train/warm_start.h"

const gm_kind gm_kind_train = {.name = "train", .doc = "The root of an experiment."};

static const char *const devices[] = {
    [GM_DEVICE_AUTO] = "auto", [GM_DEVICE_CPU] = "cpu", [GM_DEVICE_CUDA] = "cuda", NULL};
static const char *const precisions[] = {[GM_PRECISION_FP32] = "fp32",
                                         [GM_PRECISION_BF16] = "bf16",
                                         [GM_PRECISION_FP16] = "fp16",
                                         [GM_PRECISION_TF32] = "tf32",
                                         NULL};

static const gm_field train_fields[] = {
    {GM_SLOT(gm_train, model, gm_kind_model), .required = true, .doc = "The model to train."},
    {GM_PIPELINE(gm_train, data, gm_kind_data), .required = true, .doc = "The training data."},
    {GM_PIPELINE(gm_train, eval_data, gm_kind_data), .optional = true, .scope = "eval", .may_change = true,
     .doc = "The data to evaluate on; each evaluation covers every example."},
    {GM_SLOTS(gm_train, scorers, gm_kind_scorer), .may_change = true,
     .doc = "Each evaluation translates its data, and these compare that with the targets."},
    {GM_SLOT(gm_train, optimizer, gm_kind_optimizer), .def.s = "adamw",
     .doc = "Updates every parameter that is in no group and is not frozen."},
    {GM_SLOTS(gm_train, optimizer_groups, gm_kind_optimizer_group), .doc = "Other optimizers for some parameters."},
    {GM_STRINGS(gm_train, freeze), .doc = "Patterns of the paths of parameters that are not trained."},
    {GM_SLOT(gm_train, warm_start, gm_kind_warm_start), .def.s = "warm_start",
     .doc = "Another run's weights to start from, once its `from` is set."},
    {GM_INT(gm_train, steps), .required = true, .range = "[1, inf)", .may_change = true,
     .doc = "Updates in the whole run."},
    {GM_INT(gm_train, seed), .range = "[0, inf)", .doc = "Decides initial weights, shuffling, dropout and sampling."},
    {GM_INT(gm_train, accumulate), .def.i = 1, .range = "[1, inf)", .doc = "Batches in one update."},
    {GM_INT(gm_train, effective_batch_size), .range = "[0, 1e12]",
     .doc = "In place of accumulate: the least size of an update, in the batch's unit; 0: not set."},
    {GM_REAL(gm_train, clip_norm), .range = "[0, inf)",
     .doc = "Gradients are scaled down to this global norm; 0: never."},
    {GM_REAL(gm_train, moving_average), .range = "[0, 1)",
     .doc = "Decay of a moving average of the weights, which evaluation then uses; 0: none."},
    {GM_INT(gm_train, log_every), .def.i = 100, .range = "[0, inf)", .may_change = true,
     .doc = "Steps between log lines; 0: only at the end."},
    {GM_INT(gm_train, eval_every), .def.i = 1000, .range = "[0, inf)", .may_change = true,
     .doc = "Steps between evaluations; 0: only at the end."},
    {GM_INT(gm_train, checkpoint_every), .def.i = 1000, .range = "[0, inf)", .may_change = true,
     .doc = "Steps between checkpoints; 0: only at the end."},
    {GM_BOOL(gm_train, save), .def.b = true, .may_change = true,
     .doc = "false writes no checkpoint, not even at the end or at a stop, so the weights are lost."},
    {GM_INT(gm_train, keep), .def.i = 3, .range = "[0, inf)", .may_change = true,
     .doc = "How many of the newest checkpoints are kept; 0: all."},
    {GM_INT(gm_train, average_last_checkpoints), .range = "[0, 256]", .may_change = true,
     .doc = "At the end, write the mean of this many of the newest checkpoints to avg/; 0: do not."},
    {GM_STRING(gm_train, export_on_best), .optional = true, .may_change = true,
     .doc = "An evaluation metric: each time it is the best so far, the weights go to export/."},
    {GM_INT(gm_train, keep_exports), .def.i = 5, .range = "[0, inf)", .may_change = true,
     .doc = "How many of the newest exports are kept; 0: all."},
    {GM_INT(gm_train, timed_steps), .range = "[0, 2048]", .may_change = true,
     .doc = "Report the mean and the deviation of the time of this many of the latest steps; 0: do not."},
    {GM_BOOL(gm_train, trace), .may_change = true,
     .doc = "Time each op of a few steps, write trace.json, and print where the time went."},
    {GM_INT(gm_train, threads), .range = "[0, 1024]", .may_change = true,
     .doc = "Threads on the CPU; 0: one for each core."},
    {GM_CHOICE(gm_train, device, devices), .def.s = "auto", .may_change = true,
     .doc = "Where the arithmetic runs; auto: on a GPU if there is a usable one."},
    {GM_CHOICE(gm_train, precision, precisions), .def.s = "fp32",
     .doc = "What the factors of dense products are rounded to; weights and sums stay float32."},
    {GM_INT(gm_train, num_devices), .def.i = 1, .range = "[1, 1024]", .may_change = true,
     .doc = "Starts this many ranks on this machine, with no launcher."},
    {GM_SLOT(gm_train, mesh, gm_kind_mesh), .def.s = "mesh", .may_change = true,
     .doc = "How the work is spread over the ranks, if there are several."},
    {GM_SLOTS(gm_train, hooks, gm_kind_hook), .doc = "Additions to the loop, such as early stopping."},
    {GM_SLOT(gm_train, trainer, gm_kind_trainer), .def.s = "standard_trainer", .doc = "The loop itself."},
    {0},
};

static void check_train(const void *self, gm_checker *checker) {
    const gm_train *train = self;
    if (train->data.count) gm_check_pipeline(train->data, "data", checker);
    if (train->eval_data.count) gm_check_pipeline(train->eval_data, "eval_data", checker);
    if (train->export_on_best && !train->eval_data.count)
        gm_complain(checker, "export_on_best", "follows evaluations, so it needs train.eval_data");
    if (train->effective_batch_size && train->accumulate > 1)
        gm_complain(checker, "effective_batch_size",
                    "decides how many batches accumulate, so leave train.accumulate at 1");
    if (train->average_last_checkpoints && !train->save)
        gm_complain(checker, "average_last_checkpoints", "needs checkpoints, but train.save is false");
    int validators = 0;
    for (size_t i = 0; i < train->hooks.count; i++) {
        const gm_component *hook = train->hooks.items[i]->component;
        const gm_hook_methods *methods = hook->methods;
        if (methods->after_log && !train->log_every)
            gm_complain(checker, "hooks", "%s follows log lines, so it needs train.log_every above 0", hook->name);
        if (methods->validation && ++validators == 2)
            gm_complain(checker, "hooks", "a run can have only one %s", hook->name);
        if (methods->validation && !gm_validation_of(train).data.count && !train->eval_data.count)
            gm_complain(checker, "hooks", "%s needs data of its own, or train.eval_data", hook->name);
        if (!methods->after_evaluation) continue;
        if (!train->eval_data.count)
            gm_complain(checker, "hooks", "%s follows evaluations, so it needs train.eval_data", hook->name);
        else if (!train->eval_every)
            gm_complain(checker, "hooks", "%s follows evaluations, so it needs train.eval_every above 0", hook->name);
    }
}

const gm_component gm_train_component = {.name = "train",
                                         .doc = "Trains a model on data.",
                                         .kind = &gm_kind_train,
                                         .size = sizeof(gm_train),
                                         .fields = train_fields,
                                         .check = check_train};
