#include <string.h>

#include "bindings/cli/display.h"
#include "bindings/cli/tensors.h"
#include "bindings/cli/vocabulary.h"
#include "bindings/published/export.h"
#include "bindings/published/import.h"
#include "bindings/run/derived.h"
#include "bindings/run/restore.h"
#include "bindings/run/stored.h"
#include "core/base/files.h"
#include "core/base/json.h"

typedef struct {
    GM_ARRAY(gm_listed_tensor) tensors;
    int64_t parameters, bytes;
    gm_progress progress;
} contents;

static gm_status read_contents(gm_pool *pool, const gm_checkpoint *checkpoint, contents *found, gm_error *err) {
    gm_stored_arrays arrays = gm_checkpoint_arrays(checkpoint);
    for (const gm_stored_array *array = arrays.items; array < arrays.items + arrays.count; array++) {
        found->bytes += array->bytes;
        if (!array->is_tensor) continue;
        if (gm_parameter_path(array->path)) found->parameters += gm_elements(&array->type);
        if (!GM_PUSH(pool, &found->tensors, (gm_listed_tensor){.path = array->path, .type = &array->type}))
            return gm_out_of_memory(err);
    }
    return gm_context(err, gm_progress_from_json(gm_checkpoint_get_header(checkpoint)->state, &found->progress, err),
                      "'%s'", gm_checkpoint_path(checkpoint));
}

static int print_contents(const gm_arguments *args, const gm_checkpoint *checkpoint, const contents *found) {
    const gm_checkpoint_header *header = gm_checkpoint_get_header(checkpoint);
    json_t *json =
        json_pack("{so si sI sI sb so so so so}", "path", gm_json_string(gm_checkpoint_path(checkpoint)),
                  "format_version", GM_CHECKPOINT_FORMAT, "step", (json_int_t)header->step, "parameters",
                  (json_int_t)found->parameters, "moving_average", gm_has_moving_average(checkpoint), "train",
                  gm_metrics_to_json(&found->progress.train.metrics), "eval",
                  gm_metrics_to_json(&found->progress.eval.metrics), "config", gm_json_string(header->config),
                  "tensors", gm_tensors_to_json(found->tensors.items, found->tensors.count));
    if (args->json) return gm_print_json(args, json);
    gm_text text = {.failed = !json};
    gm_add_tensor_table(&text, found->tensors.items, found->tensors.count);
    gm_text_add(&text, "\nfile        %s\nformat      %d\nsize        %s\nstep        %s\nparameters  %s\n",
                gm_checkpoint_path(checkpoint), GM_CHECKPOINT_FORMAT, gm_show_bytes((double)found->bytes).text,
                gm_show_count(header->step).text, gm_show_count(found->parameters).text);
    gm_text_add(&text, "train       %s\n", gm_show_metrics(json_object_get(json, "train")).text);
    if (found->progress.eval.step)
        gm_text_add(&text, "eval        %s (step %s)\n", gm_show_metrics(json_object_get(json, "eval")).text,
                    gm_show_count(found->progress.eval.step).text);
    for (int i = 0; i < header->spec->count; i++) {
        const gm_column *column = &header->spec->columns[i];
        gm_text_add(&text, "%-10s  %s", column->name, gm_show_type(&column->type).text);
        if (column->classes)
            gm_text_add(&text, ", %s %s", gm_show_count(column->classes).text,
                        column->vocabulary ? column->vocabulary->tokenizer : "classes");
        gm_text_add(&text, "\n");
    }
    json_decref(json);
    return gm_print_text(args, &text);
}

static int inspect(gm_arguments *args) {
    if (args->operands.count > 2)
        return gm_report_failure(args, GM_E_CONFIG, "checkpoint inspect takes one run or checkpoint");
    gm_listener listener = gm_console_listener(args);
    gm_checkpoint *checkpoint;
    gm_error err;
    contents found = {0};
    gm_status status = gm_open_newest_checkpoint(args->operands.items[1], &listener, &checkpoint, &err);
    if (status == GM_OK) status = read_contents(&args->pool, checkpoint, &found, &err);
    int exit_status =
        status == GM_OK ? print_contents(args, checkpoint, &found) : gm_report_failure(args, status, err.text);
    gm_progress_free(&found.progress);
    gm_checkpoint_close(checkpoint);
    return exit_status;
}

typedef struct {
    json_t *list;
    gm_text lines;
    bool all_whole;
} verdicts;

/* A checkpoint that its run has pruned meanwhile gets no verdict. */
static void verify_one(gm_series_item item, verdicts *found) {
    gm_checkpoint *checkpoint;
    gm_error err;
    bool whole = gm_series_open(item, &checkpoint, &err) == GM_OK;
    gm_checkpoint_close(checkpoint);
    if (!whole && item.step >= 0 && gm_series_has_lost(item)) return;
    found->all_whole &= whole;
    gm_json_append(&found->list, json_pack("{so sb so}", "path", gm_json_string(item.path), "ok", whole, "error",
                                           gm_json_string(whole ? NULL : err.text)));
    gm_text_add(&found->lines, "%s: %s\n", item.path, whole ? "ok" : "FAILED");
    if (!whole) gm_print_error(err.text);
}

static gm_status verify_path(gm_pool *pool, const char *path, verdicts *found, gm_error *err) {
    size_t before = json_array_size(found->list);
    for (int listings = 0; listings < GM_MOST_LISTINGS; listings++) {
        gm_series series;
        GM_TRY(gm_list_checkpoints(pool, path, &series, err));
        for (size_t left = series.count; left > 0; left--) verify_one(series.items[left - 1], found);
        if (!found->list) return gm_out_of_memory(err);
        if (json_array_size(found->list) > before) return GM_OK;
    }
    return gm_fail(err, GM_E_CHECKPOINT, "each checkpoint of '%s' was removed before it could be verified", path);
}

static int print_verdicts(const gm_arguments *args, verdicts *found) {
    int exit_status =
        args->json ? gm_print_json(args, json_pack("{sb sO}", "ok", found->all_whole, "checkpoints", found->list))
                   : gm_print_text(args, &found->lines);
    return found->all_whole ? exit_status : GM_EXIT_FAILURE;
}

static int verify(gm_arguments *args) {
    gm_error err;
    gm_status status = GM_OK;
    /* A misspelt path should not have to wait for the others. */
    for (size_t i = 1; status == GM_OK && i < args->operands.count; i++)
        status = gm_list_checkpoints(&args->pool, args->operands.items[i], &(gm_series){0}, &err);
    verdicts found = {.list = json_array(), .all_whole = true};
    for (size_t i = 1; status == GM_OK && i < args->operands.count; i++)
        status = verify_path(&args->pool, args->operands.items[i], &found, &err);
    int exit_status = status == GM_OK ? print_verdicts(args, &found) : gm_report_failure(args, status, err.text);
    json_decref(found.list);
    gm_text_free(&found.lines);
    return exit_status;
}

enum { USUALLY_AVERAGED = 8 };

/* One folder stands for its newest few; in a list, each must be a file. */
static gm_status choose_inputs(gm_arguments *args, gm_derivation *d, gm_error *err) {
    const char *first = args->operands.items[1];
    if (args->operands.count == 2 && gm_is_folder(first)) {
        d->run = first;
        d->most = USUALLY_AVERAGED;
        GM_TRY(gm_flag_int(args, "last", 1, &d->most, err));
        if (!d->output && !(d->output = gm_pool_format(&args->pool, "%s/avg", first))) return gm_out_of_memory(err);
        return GM_OK;
    }
    for (size_t i = 1; i < args->operands.count; i++) {
        const char *path = args->operands.items[i];
        if (gm_is_folder(path))
            return gm_fail(err, GM_E_CONFIG, "'%s' is a folder; give one run, or a list of checkpoints", path);
        gm_series one;
        GM_TRY(gm_list_checkpoints(&args->pool, path, &one, err));
        if (!GM_PUSH(&args->pool, &d->inputs, one.items[0])) return gm_out_of_memory(err);
    }
    if (gm_flag_value(args, "last")) return gm_fail(err, GM_E_CONFIG, "--last is for a run; a list is averaged whole");
    return d->output ? GM_OK : gm_fail(err, GM_E_CONFIG, "a list of checkpoints needs -o, to say where the mean goes");
}

static int average(gm_arguments *args) {
    gm_listener listener = gm_console_listener(args);
    gm_derivation derivation = {.output = gm_flag_value(args, "output"), .listener = &listener};
    json_t *result;
    gm_error err;
    gm_status status = choose_inputs(args, &derivation, &err);
    if (status == GM_OK) status = gm_derive_checkpoint(derivation, &result, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    if (args->json) return gm_print_json(args, result);
    gm_text text = {0};
    gm_text_add(&text, "%s: the mean of steps ", json_string_value(json_object_get(result, "path")));
    gm_json_write(&text, json_object_get(result, "steps"), GM_JSON_LINE);
    json_decref(result);
    return gm_print_text(args, &text);
}

typedef gm_status converter(const char *input, const char *output, const gm_listener *listener, json_t **result,
                            gm_error *err);

static int convert(gm_arguments *args, converter *action, const char *usage) {
    const char *output = gm_flag_value(args, "output");
    if (args->operands.count > 2 || !output || !*output) return gm_report_failure(args, GM_E_CONFIG, usage);
    gm_listener listener = gm_console_listener(args);
    json_t *result;
    gm_error err;
    gm_status status = action(args->operands.items[1], output, &listener, &result, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    if (args->json) return gm_print_json(args, result);
    const char *type = json_string_value(json_object_get(result, "model_type"));
    gm_text text = {.failed = !result};
    gm_text_add(&text, "%s: %s, %s parameters\n", output, type ? type : "plain safetensors",
                gm_show_count(json_integer_value(json_object_get(result, "parameters"))).text);
    json_decref(result);
    return gm_print_text(args, &text);
}

static int import(gm_arguments *args) {
    return convert(args, gm_import_model, "checkpoint import takes one model folder, and -o FILE.h5");
}

static int export(gm_arguments *args) {
    return convert(args, gm_export_model, "checkpoint export takes one run or checkpoint, and -o FOLDER");
}

static int run(gm_arguments *args) {
    static const struct {
        const char *name;
        int (*run)(gm_arguments *args);
        bool writes;
    } actions[] = {{"inspect", inspect, false}, {"verify", verify, false},
                   {"average", average, true},  {"vocabulary", gm_write_vocabularies, true},
                   {"import", import, true},    {"export", export, true}};
    gm_nearest nearest = {.wanted = args->operands.items[0]};
    for (size_t i = 0; i < GM_COUNT(actions); i++) {
        gm_nearest_offer(&nearest, actions[i].name);
        if (strcmp(actions[i].name, nearest.wanted) != 0) continue;
        if (actions[i].run != average && gm_flag_value(args, "last"))
            return gm_report_failure(args, GM_E_CONFIG, "--last is only for checkpoint average");
        if (!actions[i].writes && gm_flag_value(args, "output"))
            return gm_report_failure(args, GM_E_CONFIG,
                                     "--output is only for checkpoint average, vocabulary, import and export");
        return actions[i].run(args);
    }
    gm_error err;
    gm_error_set(&err, "checkpoint has no action '%s', only inspect, verify, average, vocabulary, import and export%s",
                 nearest.wanted, gm_nearest_hint(&nearest).text);
    return gm_report_failure(args, GM_E_CONFIG, err.text);
}

static const gm_flag flags[] = {
    {"output", 'o', "PATH", "What is written. For average, a folder or a file that ends in .h5; by default RUN/avg."},
    {"last", 0, "N", "For average: how many of a run's newest checkpoints; 8 by default."},
    {0},
};

const gm_command gm_command_checkpoint = {
    .name = "checkpoint",
    .usage = "inspect|verify|average|vocabulary|import|export RUN|CHECKPOINT... [-o PATH] [--last N]",
    .doc = "Describe, check, average, import or export checkpoints.",
    .details = "For inspect, a run stands for its newest whole checkpoint; for verify, for all of them.\n"
               "average writes the mean of the weights, with the newest's step and optimizer state.\n"
               "vocabulary writes the files that the tokenizers words and sentencepiece load, into a folder.\n"
               "import FOLDER -o FILE.h5 reads a Hugging Face folder of T5 or GPT-2.\n"
               "export -o FOLDER writes the weights as safetensors; for T5 and GPT-2, as a Hugging Face folder.",
    .flags = flags,
    .min_operands = 2,
    .max_operands = -1,
    .run = run};
