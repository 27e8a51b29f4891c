/* Puts a sweep's result in the form of a report, whose table it shares. */
#include "bindings/cli/sweep_table.h"

#include <string.h>

#include "bindings/report/table.h"
#include "core/base/files.h"
#include "core/base/json.h"

static json_t *row_json(const json_t *point) {
    const char *folder = json_string_value(json_object_get(point, "output_dir"));
    json_t *row = json_deep_copy(point);
    gm_json_set(&row, "name", json_string(gm_last_name(folder)));
    gm_json_set(&row, "values", json_incref(json_object_get(point, "overrides")));
    return row;
}

/* Points with no rank come last, in the order of the sweep. */
static json_t *ranked_rows(const json_t *points) {
    json_t *rows = json_array();
    size_t count = json_array_size(points), unranked = 0;
    for (size_t i = 0; i < count; i++) {
        gm_json_append(&rows, json_null());
        unranked += json_is_integer(json_object_get(json_array_get(points, i), "rank"));
    }
    for (size_t i = 0; i < count && rows; i++) {
        const json_t *point = json_array_get(points, i), *rank = json_object_get(point, "rank");
        size_t place = json_is_integer(rank) ? (size_t)json_integer_value(rank) - 1 : unranked++;
        if (json_array_set_new(rows, place, row_json(point)) == 0) continue;
        json_decref(rows);
        return NULL;
    }
    return rows;
}

/* The sweep's metric, then the others that the best point's evaluation gave; over seeds, each with its spread. */
static json_t *list_metrics(const json_t *result, bool spread) {
    const char *first = json_string_value(json_object_get(result, "metric")), *name;
    json_t *names = json_pack("[s]", first), *value;
    if (spread)
        gm_json_append(&names,
                       json_sprintf("%.*s_std%s", (int)strcspn(first, "."), first, first + strcspn(first, ".")));
    json_object_foreach(json_object_get(json_object_get(result, "best"), "eval"), name, value) {
        if (strcmp(gm_format("eval.%s", name).text, first) == 0) continue;
        gm_json_append(&names, json_sprintf("eval.%s", name));
        if (spread) gm_json_append(&names, json_sprintf("eval_std.%s", name));
    }
    return names;
}

void gm_add_sweep_table(gm_text *text, const json_t *result) {
    const json_t *groups = json_object_get(result, "groups");
    json_t *report = json_pack("{so so sO}", "runs", ranked_rows(groups ? groups : json_object_get(result, "trials")),
                               "metrics", list_metrics(result, groups), "columns", json_object_get(result, "swept"));
    if (report) gm_report_text(text, report);
    text->failed |= !report;
    json_decref(report);
}
