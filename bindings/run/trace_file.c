#include "bindings/run/trace_file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/base/files.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"

/* Each span lies within one of the level before, and a layer also within those around it. */
typedef enum { STEP, PHASE, LAYER, OP, LEVELS } level;
static const char *const level_names[LEVELS] = {"step", "phase", "layer", "op"};

enum { ROWS_SHOWN = 12 };

typedef struct {
    const gm_interval *intervals;
    int rank;
    gm_pool pool;
    gm_text events;
    json_t *totals[LEVELS]; /* The seconds under each name. */
} writer;

static const char *phase_name(const gm_node *node) {
    static const char *const names[] = {[GM_PHASE_FORWARD] = "forward",
                                        [GM_PHASE_RECOMPUTE] = "recompute",
                                        [GM_PHASE_BACKWARD] = "backward",
                                        [GM_PHASE_UPDATE] = "update"};
    if (!node) return "data";
    return node->op->communicates ? "communication" : names[node->mark.phase];
}

/* Releases `event`. Each has a line of its own, which starts with a comma. */
static void add_event(writer *w, json_t *event) {
    gm_text_add(&w->events, ",");
    gm_json_write(&w->events, event, GM_JSON_LINE);
    json_decref(event);
}

/* In whole eighths, whose sums are exact, so that no span seems to end after the one around it. */
static double microseconds(const writer *w, double moment) { return round(8e6 * (moment - w->intervals[0].start)) / 8; }

static void add_span(writer *w, level at, const char *name, size_t first, size_t end) {
    w->events.failed |= !name;
    if (!name) return;
    double from = w->intervals[first].start, to = w->intervals[end - 1].end;
    add_event(w, json_pack("{so ss ss sf sf si si}", "name", gm_json_string(name), "cat", level_names[at], "ph", "X",
                           "ts", microseconds(w, from), "dur", microseconds(w, to) - microseconds(w, from), "pid",
                           w->rank, "tid", 0));
    double total = json_number_value(json_object_get(w->totals[at], name)) + to - from;
    w->events.failed |= json_object_set_new_nocheck(w->totals[at], name, json_real(total)) != 0;
}

/* The scopes of all these nodes start with the same `shared` bytes. */
static void add_layers(writer *w, size_t first, size_t end, size_t shared) {
    for (size_t next; first < end; first = next) {
        const gm_node *node = w->intervals[first].node;
        next = first + 1;
        if (!node->scope[shared]) {
            add_span(w, OP, node->op->name, first, next);
            continue;
        }
        size_t size = shared + strcspn(node->scope + shared, "/");
        while (next < end && strncmp(w->intervals[next].node->scope, node->scope, size + 1) == 0) next++;
        add_span(w, LAYER, gm_pool_copy(&w->pool, node->scope, size), first, next);
        add_layers(w, first, next, size + 1);
    }
}

static void add_phases(writer *w, size_t first, size_t end) {
    for (size_t next = first; first < end; first = next) {
        const char *name = phase_name(w->intervals[first].node);
        while (next < end && strcmp(phase_name(w->intervals[next].node), name) == 0) next++;
        add_span(w, PHASE, name, first, next);
        if (w->intervals[first].node) add_layers(w, first, next, 0);
    }
}

static void add_steps(writer *w, size_t count) {
    add_event(w, json_pack("{ss ss si si s{ss}}", "name", "process_name", "ph", "M", "pid", w->rank, "tid", 0, "args",
                           "name", gm_format("rank %d", w->rank).text));
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && w->intervals[next].step == w->intervals[first].step) next++;
        add_span(w, STEP, gm_format("step %" PRId64, w->intervals[first].step).text, first, next);
        add_phases(w, first, next);
    }
}

/* Takes the largest out of `totals`, one by one. */
static void add_table(gm_text *text, level at, json_t *totals, double whole, double steps) {
    gm_text_add(text, "\n  %-36s %10s %7s", level_names[at], "ms a step", "share");
    for (int row = 0; row < ROWS_SHOWN && json_object_size(totals); row++) {
        const char *name, *largest = NULL;
        json_t *total;
        double most = -1;
        json_object_foreach(totals, name, total) {
            if (json_number_value(total) > most) most = json_number_value(total), largest = name;
        }
        gm_text_add(text, "\n    %-34.80s %10.3f %6.1f%%", largest, 1000 * most / steps, 100 * most / whole);
        json_object_del(totals, largest);
    }
    if (json_object_size(totals)) gm_text_add(text, "\n    and %zu more", json_object_size(totals));
}

static void tell_totals(const writer *w, const char *path, const gm_listener *listener) {
    double whole = 0;
    const char *name;
    json_t *total;
    json_object_foreach(w->totals[STEP], name, total) whole += json_number_value(total);
    size_t steps = json_object_size(w->totals[STEP]);
    gm_text text = {0};
    for (level at = PHASE; at < LEVELS; at++) add_table(&text, at, w->totals[at], whole, (double)steps);
    gm_tell(listener, GM_NOTE, "traced %zu step%s of %.3f ms, from step %" PRId64 ", in %s%s", steps,
            steps == 1 ? "" : "s", 1000 * whole / (double)steps, w->intervals[0].step, path, gm_text_get(&text));
    gm_text_free(&text);
}

/* Gives rank 0 the events of all. */
static gm_status gather(writer *w, gm_world *world, const char **events, gm_error *err) {
    *events = gm_text_get(&w->events);
    if (!world) return GM_OK;
    size_t *sizes = GM_NEW(&w->pool, size_t, (size_t)world->size), bytes = 0;
    GM_TRY(sizes ? gm_vote(world, NULL, err) : gm_out_of_memory(err));
    GM_TRY(world->all_gather(world, &w->events.size, sizeof *sizes, sizes, err));
    for (int i = 0; gm_leads(world) && i < world->size; i++) bytes += sizes[i];
    char *all = gm_pool_alloc(&w->pool, bytes + 1, 1);
    GM_TRY(all ? gm_vote(world, NULL, err) : gm_out_of_memory(err));
    *events = all;
    return world->gather(world, w->events.bytes, w->events.size, sizes, all, err);
}

static gm_status publish(writer *w, gm_world *world, const char *folder, const gm_listener *listener, gm_error *err) {
    const char *events;
    GM_TRY(w->events.failed ? gm_out_of_memory(err) : gather(w, world, &events, err));
    if (!gm_leads(world)) return GM_OK;
    const char *path = gm_pool_format(&w->pool, "%s/trace.json", folder);
    const char *text = gm_pool_format(&w->pool, "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n%s]}\n", events + 1);
    GM_TRY(path && text ? gm_write_file_unflushed(path, text, strlen(text), err) : gm_out_of_memory(err));
    tell_totals(w, path, listener);
    return GM_OK;
}

gm_status gm_write_trace(const gm_timeline *timeline, gm_world *world, const char *folder, const gm_listener *listener,
                         gm_error *err) {
    writer w = {.intervals = timeline->intervals.items, .rank = world ? world->rank : 0};
    for (level at = STEP; at < LEVELS; at++) w.totals[at] = json_object();
    add_steps(&w, timeline->intervals.count);
    gm_status status = publish(&w, world, folder, listener, err);
    for (level at = STEP; at < LEVELS; at++) json_decref(w.totals[at]);
    gm_text_free(&w.events);
    gm_pool_free(&w.pool);
    return status;
}
