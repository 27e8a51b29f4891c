#include "bindings/cli/display.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/base/clock.h"

enum { REDRAWS_A_SECOND = 10, WIDEST_BAR = 40, NARROWEST_BAR = 8 };

static bool locale_is_utf8(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < GM_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value) return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
    }
    return false;
}

gm_display gm_display_for(gm_arguments *args, int64_t steps, int64_t stop_at) {
    return (gm_display){.console = gm_console_listener(args),
                        .quiet = args->quiet,
                        .live = !args->quiet && isatty(STDERR_FILENO),
                        .color = gm_use_color(STDERR_FILENO),
                        .unicode = locale_is_utf8(),
                        .last_step = steps,
                        .stop_step = stop_at ? GM_MIN(stop_at, steps) : steps};
}

gm_error gm_show_metrics(const json_t *metrics) {
    gm_error text = {{0}};
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)metrics, name, value) {
        if (!gm_is_headline(name)) continue;
        gm_label number = json_is_number(value) ? gm_format("%.4g", json_number_value(value)) : gm_format("not finite");
        gm_error_set(&text, "%s%s%s %s", text.text, text.text[0] ? ", " : "", name, number.text);
    }
    return text;
}

static gm_label show_duration(double seconds) {
    long long whole = (long long)fmin(ceil(seconds), 1e12);
    if (whole >= 48 * 3600) return gm_format("%lldd %lldh", whole / 86400, whole / 3600 % 24);
    if (whole >= 3600) return gm_format("%lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
    return gm_format("%lld:%02lld", whole / 60, whole % 60);
}

/* So many steps stand for a run that ends with its data, at a step that is not known. */
static bool is_open_ended(int64_t steps) { return steps >= 1000000000; }

/* By the wall clock since the start, so that evaluations and saves count towards the time left. */
static gm_label show_pace(const gm_display *display, int64_t step) {
    if (step <= display->first_step) return (gm_label){{0}};
    double each = (gm_seconds() - display->started_at) / (double)(step - display->first_step);
    gm_label speed = each > 1 ? gm_format("%.1f s/step", each) : gm_format("%.*f steps/s", each > 0.01, 1 / each);
    if (is_open_ended(display->stop_step)) return speed;
    return gm_format("%s  %s left", speed.text, show_duration(each * (double)(display->stop_step - step)).text);
}

static gm_label show_tokens(gm_speed speed) {
    gm_label source = gm_show_count(llround(speed.source_tokens)), target = gm_show_count(llround(speed.target_tokens));
    if (speed.source_tokens && speed.target_tokens)
        return gm_format("%s source and %s target tokens/s  ", source.text, target.text);
    if (!speed.source_tokens && !speed.target_tokens) return (gm_label){{0}};
    return gm_format("%s tokens/s  ", speed.target_tokens ? target.text : source.text);
}

static gm_label show_position(const gm_display *display, int64_t step) {
    if (is_open_ended(display->last_step)) return gm_format("step %s", gm_show_count(step).text);
    gm_label total = gm_show_count(display->last_step);
    return gm_format("step %*s/%s", (int)strlen(total.text), gm_show_count(step).text, total.text);
}

static int terminal_columns(void) {
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

static void add_bar(gm_text *line, const gm_display *display, int width, double share) {
    int done = (int)(width * fmin(share, 1));
    gm_text_add(line, " %s", display->color ? "\033[32m" : "");
    for (int i = 0; i < done; i++) gm_text_add(line, "%s", display->unicode ? "━" : "#");
    if (display->color) gm_text_add(line, "\033[0;2m");
    for (int i = done; i < width; i++) gm_text_add(line, "%s", display->unicode ? "─" : "-");
    if (display->color) gm_text_add(line, "\033[0m");
}

/* The bar has room for one number: that of the target's tokens, as of the last log line. */
static gm_label show_bar_pace(const gm_display *display, const gm_progress *progress) {
    gm_speed speed = progress->speed;
    if (speed.target_tokens) speed.source_tokens = 0;
    return gm_format("%s%s", show_tokens(speed).text, show_pace(display, progress->train.step).text);
}

/* The line never reaches the last column, as a terminal that wraps could not go back to its start. */
static void draw(gm_display *display, const gm_progress *progress, const char *activity) {
    const gm_record *record = &progress->train;
    /* Room is kept for this much, so that the bar's width holds still. */
    int usual_details = progress->speed.source_tokens || progress->speed.target_tokens ? 56 : 44;
    double last = record->metrics.count ? record->metrics.items[0].value : 0;
    double loss = display->loss_count ? display->loss_sum / (double)display->loss_count : last;
    gm_label position = show_position(display, record->step);
    gm_label details =
        gm_format("  loss %-#6.4g  %s", loss, activity ? activity : show_bar_pace(display, progress).text);
    int room = terminal_columns() - 1, used = GM_MIN((int)strlen(position.text), room);
    int width = GM_MIN(room - used - 1 - GM_MAX((int)strlen(details.text), usual_details), WIDEST_BAR);
    gm_text line = {0};
    gm_text_add(&line, "\r%.*s", used, position.text);
    if (width >= NARROWEST_BAR && !is_open_ended(display->last_step)) {
        add_bar(&line, display, width, (double)record->step / (double)display->last_step);
        used += 1 + width;
    }
    int rest = GM_MIN(GM_MAX((int)strlen(details.text), display->drawn_columns - used), room - used);
    gm_text_add(&line, "%-*.*s", rest, rest, details.text);
    fputs(gm_text_get(&line), stderr);
    gm_text_free(&line);
    display->drawn_columns = used + rest;
    display->drawn_at = gm_seconds();
    display->loss_sum = 0;
    display->loss_count = 0;
}

void gm_display_clear(gm_display *display) {
    if (!display->drawn_columns) return;
    fprintf(stderr, "\r%*s\r", GM_MIN(display->drawn_columns, terminal_columns() - 1), "");
    display->drawn_columns = 0;
    display->drawn_at = 0;
}

static void print_line(gm_display *display, const char *split, const gm_record *record, const char *pace) {
    json_t *metrics = gm_metrics_to_json(&record->metrics);
    gm_display_clear(display);
    fprintf(stderr, "%s  %-5s  %s%s%s\n", show_position(display, record->step).text, split,
            gm_show_metrics(metrics).text, *pace ? "  " : "", pace);
    json_decref(metrics);
}

void gm_display_notice(void *context, gm_event event, const gm_progress *progress) {
    gm_display *display = context;
    const gm_record *train = &progress->train;
    if (display->quiet) return;
    if (event == GM_EVENT_STARTED) {
        display->first_step = train->step;
        display->started_at = gm_seconds();
    }
    if (event == GM_EVENT_EVALUATED) print_line(display, "eval", &progress->eval, "");
    if (event == GM_EVENT_LOGGED && !display->live)
        print_line(display, "train", train,
                   gm_format("%s%s", show_tokens(progress->speed).text, show_pace(display, train->step).text).text);
    if (!display->live) return;
    if (event == GM_EVENT_EVALUATING) draw(display, progress, "evaluating");
    if (event == GM_EVENT_SAVING) draw(display, progress, "saving");
    if (event == GM_EVENT_SAVED) draw(display, progress, NULL);
    if (event == GM_EVENT_STEPPED) {
        display->loss_sum += train->metrics.items[0].value;
        display->loss_count++;
        if (gm_seconds() - display->drawn_at >= 1.0 / REDRAWS_A_SECOND) draw(display, progress, NULL);
    }
}

static void hear(void *context, gm_severity severity, const char *text) {
    gm_display *display = context;
    gm_display_clear(display);
    display->console.hear(display->console.context, severity, text);
}

gm_listener gm_display_listener(gm_display *display) { return (gm_listener){hear, display}; }
