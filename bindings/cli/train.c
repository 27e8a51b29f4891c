#include "bindings/cli/train.h"

#include <stdio.h>
#include <string.h>

#include "bindings/cli/display.h"
#include "bindings/cli/job.h"
#include "bindings/cli/local_ranks.h"
#include "bindings/cli/signals.h"
#include "core/train/adaptive_experts.h"

static bool wants_stop(void *context) {
    (void)context;
    return gm_stop_signal() != 0;
}

/* Another tool's file may name the run's folder. */
static const char *choose_folder(const gm_run_request *request, const gm_listener *listener) {
    const char *aliased = gm_program_flag(gm_experiment_program(request->experiment), "output-dir");
    if (request->folder && aliased && strcmp(request->folder, aliased) != 0)
        gm_tell(listener, GM_NOTE, "the run's folder is '%s', as given, and not '%s'", request->folder, aliased);
    return request->folder ? request->folder : aliased;
}

gm_status gm_train_on_console(gm_arguments *args, gm_run_request request, gm_run_result *result, gm_error *err) {
    const gm_train *train = gm_experiment_train(request.experiment)->self;
    gm_display display = gm_display_for(args, train->steps, request.stop_at);
    gm_listener listener = gm_display_listener(&display);
    request.listener = &listener;
    request.folder = choose_folder(&request, &listener);
    request.observer = (gm_observer){&display, gm_display_notice, wants_stop};
    gm_catch_stop_signals(display.live);
    gm_status status = gm_run_on_ranks(request, result, err);
    gm_display_clear(&display);
    return status;
}

/* Appends `word` and `suffix` so that a POSIX shell reads them as one word. */
static void add_quoted(gm_text *text, const char *word, const char *suffix) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@%+,";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    gm_text_add(text, " %s", quote);
    for (; *word; word++) gm_text_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    gm_text_add(text, "%s%s", suffix, quote);
}

/* The saved config works whatever has become of the original files and the environment. */
static void print_resume_command(const gm_arguments *args, const char *folder) {
    gm_text line = {0};
    add_quoted(&line, args->argv.items[0], "");
    gm_text_add(&line, " train");
    add_quoted(&line, folder, "/config.lua");
    gm_text_add(&line, " -o");
    add_quoted(&line, folder, "");
    for (size_t i = 0; i < args->plugins.count; i++) {
        gm_text_add(&line, " --plugin");
        add_quoted(&line, args->plugins.items[i], "");
    }
    fprintf(stderr, "to resume%s:%s%s\n", gm_job_world() ? ", under the launcher" : "", gm_text_get(&line),
            gm_flag_value(args, "allow-changes") ? " --allow-changes" : "");
    gm_text_free(&line);
}

static int print_summary(const gm_arguments *args, const gm_run_result *result) {
    const json_t *summary = result->summary, *seconds = json_object_get(summary, "step_seconds");
    const json_t *train = json_object_get(summary, "train"), *eval = json_object_get(summary, "eval");
    int64_t step = json_integer_value(json_object_get(summary, "step"));
    const char *outcome = result->outcome == GM_EARLY_STOPPED ? "stopped early" : gm_outcome_name(result->outcome);
    gm_text text = {0};
    gm_text_add(&text, "%s at step %s\n", outcome, gm_show_count(step).text);
    if (json_object_size(train)) gm_text_add(&text, "  train       %s\n", gm_show_metrics(train).text);
    if (json_object_size(eval))
        gm_text_add(&text, "  eval        %s%s\n", gm_show_metrics(eval).text,
                    result->eval_step == step ? ""
                                              : gm_format(" (step %s)", gm_show_count(result->eval_step).text).text);
    gm_text_add(&text, "  parameters  %s\n",
                gm_show_count(json_integer_value(json_object_get(summary, "parameters"))).text);
    int ranks, rows, columns;
    if (json_unpack(result->summary, "{si s{si si}}", "ranks", &ranks, "mesh", "data", &rows, "model", &columns) == 0 &&
        ranks > 1)
        gm_text_add(&text, "  ranks       %d (data %d x model %d)\n", ranks, rows, columns);
    if (json_is_number(seconds)) gm_text_add(&text, "  step time   %.3f ms\n", 1000 * json_number_value(seconds));
    double mean, spread;
    if (json_unpack(result->summary, "{sF sF}", "step_seconds_mean", &mean, "step_seconds_std", &spread) == 0)
        gm_text_add(&text, "  last steps  %.3f +- %.3f ms\n", 1000 * mean, 1000 * spread);
    gm_text_add(&text, "  folder      %s\n", result->folder);
    return gm_print_text(args, &text);
}

static int report(const gm_arguments *args, const gm_train *train, gm_status status, const gm_run_result *result,
                  const gm_error *err) {
    if (!result->summary) return status == GM_OK ? GM_EXIT_OK : gm_report_failure(args, status, err->text);
    int exit_status = GM_EXIT_OK;
    if (status != GM_OK || result->outcome == GM_DIVERGED) {
        gm_print_error(err->text);
        exit_status = GM_EXIT_FAILURE;
    }
    if (result->outcome == GM_STOPPED && gm_stop_signal()) exit_status = GM_EXIT_SIGNAL + gm_stop_signal();
    bool resumable = train->save && (result->outcome == GM_STOPPED || result->outcome == GM_FAILED);
    if (resumable && !(args->quiet && gm_flag_value(args, "output-dir"))) print_resume_command(args, result->folder);
    int printed = args->json ? gm_print_json(args, json_incref(result->summary)) : print_summary(args, result);
    return exit_status ? exit_status : printed;
}

/* In V-MoE's trainer the flag turns the selection on. Here only the config does. */
static void warn_of_idle_aes(gm_arguments *args, const gm_train *train) {
    bool adapts = false;
    for (size_t i = 0; i < train->hooks.count; i++) adapts |= train->hooks.items[i]->component == &gm_adaptive_experts;
    gm_listener listener = gm_console_listener(args);
    if (args->aes && !adapts)
        gm_tell(&listener, GM_WARNING,
                "--aes has no effect: to adapt k in training, put adaptive_experts in train.hooks");
}

static int run(gm_arguments *args) {
    gm_error err;
    gm_run_request request = {.files = args->operands,
                              .overrides = args->overrides,
                              .command = args->argv,
                              .folder = gm_flag_value(args, "output-dir"),
                              .allow_changes = gm_flag_value(args, "allow-changes") != NULL};
    gm_status status = gm_flag_int(args, "stop-at", 1, &request.stop_at, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    gm_experiment *experiment;
    int exit_status = gm_load_or_report(
        args, (gm_experiment_request){.files = args->operands, .overrides = args->overrides}, &experiment);
    if (exit_status != GM_EXIT_OK) return exit_status;
    request.experiment = experiment;
    warn_of_idle_aes(args, gm_experiment_train(experiment)->self);
    gm_run_result result;
    status = gm_train_on_console(args, request, &result, &err);
    exit_status = report(args, gm_experiment_train(experiment)->self, status, &result, &err);
    json_decref(result.summary);
    gm_experiment_free(experiment);
    return exit_status;
}

static const gm_flag flags[] = {
    {"output-dir", 'o', "DIR", "The run's folder; by default a new one under runs/."},
    {"stop-at", 0, "STEP", "Save and stop after this step."},
    {"allow-changes", 0, NULL, "Resume even though the config or the training files have changed."},
    {0},
};

const gm_command gm_command_train = {
    .name = "train",
    .usage = "CONFIG... [NAME=VALUE...] [-o DIR] [--stop-at STEP] [--allow-changes]",
    .doc = "Train a model, or resume a run.",
    .details = "With -o, the same command again resumes the run, and prints only the summary once it has finished.\n"
               "SIGINT, SIGTERM, SIGHUP and SIGUSR1 save and stop after the current step.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = -1,
    .takes_overrides = true,
    .run = run};
