#include "bindings/cli/console.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bindings/cli/job.h"
#include "bindings/lua/idle_macros.h"
#include "core/base/json.h"
#include "core/parallel/launch.h"

bool gm_use_color(int descriptor) {
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(descriptor) && !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Puts the label before each line, except those that are indented: they continue the line above. */
static void print_labelled(const char *label, const char *color, const char *text) {
    gm_label start =
        gm_use_color(STDERR_FILENO) ? gm_format("\033[1;%sm%s:\033[0m ", color, label) : gm_format("%s: ", label);
    do {
        size_t size = strcspn(text, "\n");
        fprintf(stderr, "%s%.*s\n", *text == ' ' ? "" : start.text, (int)size, text);
        text += size + (text[size] == '\n');
    } while (*text);
}

static void hear(void *context, gm_severity severity, const char *text) {
    const gm_arguments *args = context;
    if (!gm_leads(gm_job_world())) return;
    if (severity == GM_WARNING)
        print_labelled("warning", "33", text);
    else if (!args->quiet)
        fprintf(stderr, "%s\n", text);
}

gm_listener gm_console_listener(gm_arguments *args) { return (gm_listener){hear, args}; }

/* Leaves the check for write errors to main, which makes it once for every command. */
static bool write_and_free(gm_text *text) {
    bool whole = !text->failed;
    if (whole) fwrite(gm_text_get(text), 1, text->size, stdout);
    gm_text_free(text);
    return whole;
}

void gm_print_error(const char *text) {
    if (gm_speaks_for_job()) print_labelled("error", "31", text);
}

static void print_failure(const gm_arguments *args, const char *text) {
    gm_print_error(text);
    if (args->json) {
        size_t size = strlen(text);
        json_t *document = json_pack("{so}", "error", gm_json_bytes(text, size - (size && text[size - 1] == '\n')));
        gm_text printed = {0};
        gm_json_write(&printed, document, GM_JSON_LINE);
        json_decref(document);
        write_and_free(&printed);
    }
}

int gm_report_failure(const gm_arguments *args, gm_status status, const char *text) {
    gm_error own, agreed;
    gm_error_set(&own, "%s", text);
    agreed = own;
    status = gm_agree(gm_job_world(), status, &agreed);
    /* `text` may be longer than an error has room for. */
    print_failure(args, strcmp(own.text, agreed.text) ? agreed.text : text);
    return gm_is_config_fault(status) ? GM_EXIT_USAGE : GM_EXIT_FAILURE;
}

int gm_print_text(const gm_arguments *args, gm_text *text) {
    return write_and_free(text) ? GM_EXIT_OK : gm_report_failure(args, GM_E_MEMORY, "out of memory");
}

int gm_print_json(const gm_arguments *args, json_t *document) {
    gm_text text = {0};
    gm_json_write(&text, document, GM_JSON_INDENTED);
    json_decref(document);
    return gm_print_text(args, &text);
}

int gm_load_or_report(gm_arguments *args, gm_experiment_request request, gm_experiment **experiment) {
    gm_listener listener = gm_console_listener(args);
    if (!request.listener) request.listener = &listener;
    request.trace_listener = listener;
    if (!request.world_size && gm_is_launched()) request.world_size = gm_launched_size();
    gm_text problems = {0};
    gm_status status = gm_experiment_load(&request, experiment, &problems);
    const char *text = problems.failed ? "out of memory" : gm_text_get(&problems);
    int exit_status = status == GM_OK ? GM_EXIT_OK : gm_report_failure(args, status, text);
    gm_text_free(&problems);
    if (status == GM_OK && !request.unresolved) gm_warn_of_idle_macros(*experiment, request.listener);
    return exit_status;
}
