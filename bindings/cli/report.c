/* gimlet report: a ranked table of runs, and a page about them. */
#include "bindings/report/report.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/cli/console.h"
#include "bindings/report/page.h"
#include "bindings/report/printable.h"
#include "bindings/report/table.h"
#include "core/base/files.h"

/* Messages name folders that were found, not typed. */
static gm_error printable(const char *message) {
    gm_text text = {0};
    gm_error shown;
    gm_add_printable(&text, message, SIZE_MAX);
    gm_error_set(&shown, "%s", text.failed ? "out of memory" : gm_text_get(&text));
    gm_text_free(&text);
    return shown;
}

static void hear(void *console, gm_severity severity, const char *text) {
    gm_tell(console, severity, "%s", printable(text).text);
}

static gm_status read_flags(const gm_arguments *args, gm_report_request *request, gm_error *err) {
    const char *minimize = gm_flag_value(args, "minimize"), *maximize = gm_flag_value(args, "maximize");
    if (minimize && maximize) return gm_fail(err, GM_E_CONFIG, "give --minimize or --maximize, not both");
    if (args->json && gm_flag_value(args, "csv")) return gm_fail(err, GM_E_CONFIG, "give --csv or --json, not both");
    request->metric = maximize ? maximize : minimize;
    request->maximize = maximize != NULL;
    request->unfolded = gm_flag_value(args, "all") != NULL;
    request->for_page = gm_flag_value(args, "html") != NULL;
    return GM_OK;
}

/* A link or a device is written in place. A file is replaced, so that a full disk leaves the earlier page. */
static gm_status write_page(const char *path, const gm_text *page, gm_error *err) {
    if (page->failed) return gm_out_of_memory(err);
    struct stat info;
    if (lstat(path, &info) != 0 || S_ISREG(info.st_mode))
        return gm_write_file_unflushed(path, page->bytes, page->size, err);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    gm_status status = file < 0 ? GM_OK : gm_write_all(file, path, page->bytes, page->size, err);
    if ((file >= 0 && close(file) == 0) || status != GM_OK) return status;
    return gm_fail_on("write", path, err);
}

static gm_status publish(const char *path, json_t *report, const gm_listener *listener, gm_error *err) {
    gm_text page = {0};
    gm_report_page(&page, report);
    gm_status status = write_page(path, &page, err);
    gm_text_free(&page);
    gm_report_drop_page_parts(report);
    if (status == GM_OK) gm_tell(listener, GM_NOTE, "wrote %s", path);
    return status;
}

static int print_report(const gm_arguments *args, json_t *report) {
    if (args->json) return gm_print_json(args, json_incref(report));
    gm_text text = {0};
    (gm_flag_value(args, "csv") ? gm_report_csv : gm_report_text)(&text, report);
    return gm_print_text(args, &text);
}

static int run(gm_arguments *args) {
    gm_listener console = gm_console_listener(args), listener = {hear, &console};
    gm_report_request request = {.folders = args->operands, .listener = &listener};
    json_t *report = NULL;
    gm_error err;
    gm_status status = read_flags(args, &request, &err);
    if (status == GM_OK) status = gm_report_make(&request, &report, &err);
    if (status == GM_OK && request.for_page) status = publish(gm_flag_value(args, "html"), report, &listener, &err);
    int exit_status =
        status == GM_OK ? print_report(args, report) : gm_report_failure(args, status, printable(err.text).text);
    json_decref(report);
    return exit_status;
}

static const gm_flag flags[] = {
    {"minimize", 0, "METRIC", "Rank by this, lowest first; by default a sweep's own metric, or eval.loss."},
    {"maximize", 0, "METRIC", "Rank by this, highest first."},
    {"all", 0, NULL, "Also show the values that only follow from others."},
    {"csv", 0, NULL, "Print the table as CSV."},
    {"html", 0, "FILE", "Also write one page with curves, plots and config differences."},
    {0},
};

const gm_command gm_command_report = {
    .name = "report",
    .usage = "DIR... [--minimize METRIC | --maximize METRIC] [--all] [--csv] [--html FILE]",
    .doc = "Rank runs, and show the values in which they differ.",
    .details = "Each DIR is a run, a sweep, or a folder with either at any depth. Only what the runs stored is read.\n"
               "A METRIC is eval.NAME (or just NAME), train.NAME, step, step_seconds or parameters.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = -1,
    .run = run};
