/* `gimlet infer`: one line of output for each input, written as soon as it is known. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/cli/console.h"
#include "bindings/cli/job.h"
#include "bindings/run/answers.h"
#include "bindings/run/infer_image.h"
#include "core/base/files.h"

static gm_status answer_inputs(const gm_arguments *args, gm_inference *run, gm_text *output, gm_error *err) {
    for (;;) {
        GM_TRY(gm_inference_next(run, fflush(stdout) == 0 && !ferror(stdout), err)); /* main reports a failed write. */
        if (!run->window.examples.count) break;
        GM_TRY(gm_inference_predict(run, err));
        for (size_t i = 0; gm_leads(gm_job_world()) && i < run->window.examples.count; i++) {
            GM_TRY(gm_inference_check(run, i, err));
            gm_text_clear(output);
            (args->json ? gm_add_json_answer : gm_add_plain_answer)(output, run, i);
            if (output->failed) return gm_out_of_memory(err);
            fwrite(output->bytes, 1, output->size, stdout);
        }
    }
    return GM_OK;
}

typedef struct {
    gm_inference *run;
    const char *input, *targets; /* NULL: standard input, and none. */
} opening;

/* It reads the first bytes, which may be long in coming. */
static gm_status open_inputs(void *context, gm_error *err) {
    const opening *o = context;
    if (o->targets) GM_TRY(gm_infer_input_open(&o->run->targets, o->targets, err));
    return gm_inference_open(o->run, o->input, err);
}

static gm_status check_exists(const char *path, gm_error *err) {
    if (!gm_leads(gm_job_world()) || !path || access(path, F_OK) == 0 || errno != ENOENT) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "cannot read '%s': %s", path, gm_is_url(path) ? GM_URL_ADVICE : strerror(ENOENT));
}

static gm_status read_flags(const gm_arguments *args, opening *o, gm_error *err) {
    o->input = gm_flag_value(args, "input");
    if (o->input && strcmp(o->input, "-") == 0) o->input = NULL;
    o->targets = gm_flag_value(args, "targets");
    o->run->scores_targets = o->targets;
    o->run->shows_scores = gm_flag_value(args, "scores");
    o->run->shows_token_scores = gm_flag_value(args, "token-scores");
    if (o->run->shows_token_scores && !o->targets) return gm_fail(err, GM_E_CONFIG, "--token-scores needs --targets");
    GM_TRY(check_exists(o->input, err));
    GM_TRY(check_exists(o->targets, err));
    return gm_flag_int(args, "batch-size", 1, &o->run->batch_size, err);
}

/* Another tool's keys stand in for the flags that the command line lacks. */
static void take_aliased_flags(gm_inference *run) {
    const gm_program *program = gm_experiment_program(run->trained.experiment);
    const char *batch_size = gm_program_flag(program, "batch-size");
    if (batch_size && !run->batch_size) run->batch_size = GM_MAX(strtoll(batch_size, NULL, 10), 0);
    if (!run->scores_targets && gm_program_flag(program, "scores")) run->shows_scores = true;
    if (run->scores_targets && gm_program_flag(program, "token-scores")) run->shows_token_scores = true;
}

static gm_status start(const gm_arguments *args, const gm_listener *listener, gm_inference *run, gm_error *err) {
    opening o = {.run = run};
    gm_world *world = gm_job_world();
    GM_TRY(read_flags(args, &o, err));
    GM_TRY(gm_trained_open_on(world, args->operands.items[0], args->overrides, listener, &run->trained, err));
    take_aliased_flags(run);
    GM_TRY(gm_inference_prepare(run, err));
    bool is_typed = !o.input && isatty(STDIN_FILENO);
    if (is_typed && run->table.schema)
        gm_tell(listener, GM_NOTE, "type a header, then one row on each line, and Ctrl-D to end");
    else if (is_typed)
        gm_tell(listener, GM_NOTE, "type one %s on each line, and Ctrl-D to end",
                run->input.codec                     ? run->input.column->ragged ? "sentence" : "prompt"
                : gm_takes_images(run->input.column) ? "image's path"
                                                     : "example's numbers");
    return gm_work_patiently(world, gm_leads(world) ? open_inputs : NULL, &o, err);
}

static int run_infer(gm_arguments *args) {
    gm_listener listener = gm_console_listener(args);
    gm_inference run = {0};
    gm_text output = {0};
    gm_error err;
    gm_status status = start(args, &listener, &run, &err);
    if (status == GM_OK) status = answer_inputs(args, &run, &output, &err);
    gm_text_free(&output);
    gm_inference_close(&run);
    return status == GM_OK ? GM_EXIT_OK : gm_report_failure(args, status, err.text);
}

static const gm_flag infer_flags[] = {
    {"input", .value = "FILE", .doc = "Read the inputs from this file or folder of images, instead of standard input."},
    {"batch-size", .value = "N", .doc = "Work on this many of a file's inputs at once; 32 by default."},
    {"scores", .doc = "Put the log-probability of each generated sequence before it."},
    {"targets", .value = "FILE",
     .doc = "Generate nothing, but give the cross-entropy of this file's line for each input."},
    {"token-scores", .doc = "With --targets, also give the cross-entropy of each token."},
    {0},
};

const gm_command gm_command_infer = {
    .name = "infer",
    .usage = "RUN|CHECKPOINT [NAME=VALUE...] [--input FILE]",
    .doc = "Run a trained model on new inputs, with one line of output for each.",
    .details =
        "A translation model reads one sentence on each line, and prints its translation.\n"
        "A model of a table reads CSV with a header, or TFRecord, and prints a class or a number for each row.\n"
        "A language model reads one prompt on each line, and prints it with its continuation. Newlines and\n"
        "backslashes are escaped. A classifier reads one example's numbers on each line, or an IDX file, and\n"
        "prints the class. A classifier of images also reads a PNG or JPEG file, a folder of them, or one's path\n"
        "on each line. A detector reads the same, and prints its objects as JSON; multitask.task=NAME chooses among\n"
        "tasks. With --json, each line is an object. The checkpoint is all that it needs.",
    .flags = infer_flags,
    .min_operands = 1,
    .max_operands = 1,
    .takes_overrides = true,
    .run = run_infer,
};
