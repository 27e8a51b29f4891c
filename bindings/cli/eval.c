#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/cli/display.h"
#include "bindings/cli/job.h"
#include "bindings/cli/signals.h"
#include "bindings/run/evaluation.h"
#include "core/base/files.h"
#include "core/base/json.h"

static void show(void *context, const json_t *result) {
    const gm_arguments *args = context;
    if (args->json && args->quiet) return;
    FILE *stream = args->json ? stderr : stdout;
    fprintf(stream, "step %s  %s\n", gm_show_count(json_integer_value(json_object_get(result, "step"))).text,
            gm_show_metrics(json_object_get(result, "eval")).text);
    fflush(stream);
}

/* Output that nobody reads any more ends a watch too. */
static bool wants_stop(void *context) {
    (void)context;
    return gm_stop_signal() || ferror(stdout);
}

static json_t *step_and_metrics(const json_t *result) {
    return json_pack("{sO? sO?}", "step", json_object_get(result, "step"), "eval", json_object_get(result, "eval"));
}

static int evaluate_one(gm_arguments *args, const gm_evaluation *evaluation) {
    json_t *result;
    gm_error err;
    gm_status status = gm_evaluate_one(evaluation, args->operands.items[0], &result, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    if (!args->json) show(args, result);
    int exit_status = args->json ? gm_print_json(args, step_and_metrics(result)) : GM_EXIT_OK;
    json_decref(result);
    return exit_status;
}

/* Releases `results`. `failure` may be NULL. */
static json_t *describe_series(json_t *results, const gm_follower *follower, const char *failure) {
    json_t *document = step_and_metrics(json_array_get(results, json_array_size(results) - 1));
    gm_json_set(&document, "evaluations", results);
    const char *ending = gm_stop_signal() ? "interrupted" : follower->ending.text;
    if (*ending) gm_json_set(&document, "status", json_string(ending));
    if (failure) gm_json_set(&document, "error", gm_json_string(failure));
    return document;
}

static int evaluate_series(gm_arguments *args, const gm_evaluation *evaluation, gm_follower *follower) {
    json_t *results = json_array();
    gm_error err;
    gm_catch_stop_signals(false);
    gm_status status = gm_evaluate_series(evaluation, follower, results, &err);
    if (status == GM_OK) status = gm_share_stop_signal(&err);
    int exit_status = gm_stop_signal() ? GM_EXIT_SIGNAL + gm_stop_signal() : GM_EXIT_OK;
    if (status != GM_OK) {
        gm_print_error(err.text);
        exit_status = gm_is_config_fault(status) ? GM_EXIT_USAGE : GM_EXIT_FAILURE;
    }
    json_t *document = describe_series(results, follower, status == GM_OK ? NULL : err.text);
    int printed = args->json ? gm_print_json(args, json_incref(document)) : GM_EXIT_OK;
    json_decref(document);
    gm_follower_free(follower);
    return exit_status ? exit_status : printed;
}

static gm_status read_weights(const gm_arguments *args, gm_weights *weights, gm_error *err) {
    const char *name = gm_flag_value(args, "weights");
    if (!name) return GM_OK;
    for (*weights = GM_WEIGHTS_LIVE; *weights <= GM_WEIGHTS_AVERAGED; ++*weights)
        if (strcmp(name, gm_weights_names[*weights]) == 0) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "--weights is '%s', but must be live or averaged", name);
}

static gm_status read_series(const gm_arguments *args, gm_step_range *range, gm_follower *follower, gm_error *err) {
    *range = (gm_step_range){0, INT64_MAX, 1};
    GM_TRY(gm_flag_int(args, "from", 0, &range->first, err));
    GM_TRY(gm_flag_int(args, "to", range->first, &range->last, err));
    GM_TRY(gm_flag_int(args, "every", 1, &range->interval, err));
    if (gm_flag_value(args, "from") || gm_flag_value(args, "to") || gm_flag_value(args, "every"))
        follower->range = range;
    follower->watches =
        gm_flag_value(args, "watch") || (args->names_output_dir && !follower->range && !gm_is_file(follower->path));
    const char *timeout = gm_flag_value(args, "timeout");
    if (!timeout) return GM_OK;
    if (!follower->watches) return gm_fail(err, GM_E_CONFIG, "--timeout needs --watch");
    char *end;
    follower->timeout = strtod(timeout, &end);
    if (!*end && follower->timeout > 0) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "--timeout is '%s', but must be a number of seconds above 0", timeout);
}

static int run(gm_arguments *args) {
    gm_listener listener = gm_console_listener(args);
    gm_evaluation evaluation = {.overrides = args->overrides,
                                .load.aes = args->aes,
                                .listener = &listener,
                                .world = gm_job_world(),
                                .context = args,
                                .show = show,
                                .wants_stop = wants_stop};
    gm_follower follower = {.path = args->operands.items[0], .listener = &listener};
    gm_step_range range;
    gm_error err;
    gm_status status = read_weights(args, &evaluation.load.weights, &err);
    if (status == GM_OK) status = read_series(args, &range, &follower, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    if (follower.range || follower.watches) return evaluate_series(args, &evaluation, &follower);
    return evaluate_one(args, &evaluation);
}

static const gm_flag flags[] = {
    {"watch", 0, NULL, "Follow the run, and evaluate what it saves until it has ended."},
    {"timeout", 0, "SECONDS", "Give up a watch after this long without a new checkpoint."},
    {"from", 0, "STEP", "Evaluate each checkpoint from this step on; 0: all."},
    {"to", 0, "STEP", "Evaluate each checkpoint up to this step."},
    {"every", 0, "STEPS", "Evaluate only at this distance from step to step, counted from --from."},
    {"weights", 0, "live|averaged", "By default, the moving average if the run keeps one."},
    {0},
};

const gm_command gm_command_eval = {
    .name = "eval",
    .usage = "RUN|CHECKPOINT [NAME=VALUE...] [--watch] [--from STEP] [--to STEP] [--every STEPS]",
    .doc = "Evaluate a checkpoint, a range of them, or a live run, on train.eval_data.",
    .details = "A run stands for its newest whole checkpoint. Overrides apply to the files that the run was started "
               "from,\nas it stored them, so macros work. The training data need not exist.\n"
               "A range or a watch adds its results to the run's evaluations.jsonl and tensorboard/.\n"
               "With --output_dir and no range, it watches.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .takes_overrides = true,
    .run = run};
