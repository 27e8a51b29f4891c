/* State: {"metric": "loss", "values": [...]}, the last evaluations + 1 values. A value that is not finite is null. */
#include <math.h>
#include <string.h>

#include "core/base/json.h"
#include "core/config/tree.h"
#include "core/train/hook.h"

typedef struct {
    const char *metric;
    int64_t evaluations;
    double min_improvement;
} early_stopping;

static const gm_field early_stopping_fields[] = {
    {GM_STRING(early_stopping, metric), .def.s = "loss",
     .doc = "The evaluation metric to watch. Lower is better for losses, perplexity, dropped, rmse and mae."},
    {GM_INT(early_stopping, evaluations), .def.i = 3, .range = "[1, inf)",
     .doc = "Stops when none of the last this many evaluations beats the one just before them."},
    {GM_REAL(early_stopping, min_improvement), .range = "[0, inf)", .doc = "A gain must exceed this to count."},
    {0},
};

static gm_status prepare(const gm_object *hook, const gm_metrics *metrics, gm_error *err) {
    const early_stopping *stopping = hook->self;
    return gm_blame(hook, "metric", gm_check_metric(*metrics, stopping->metric, err), err);
}

/* NULL when the state is new, or was made for another metric. */
static json_t *history(const early_stopping *stopping, const json_t *state) {
    const char *metric = json_string_value(json_object_get(state, "metric"));
    return metric && strcmp(metric, stopping->metric) == 0 ? json_object_get(state, "values") : NULL;
}

static gm_status after_evaluation(const void *self, const gm_hook_event *event, gm_error *err) {
    const early_stopping *stopping = self;
    const gm_metrics *metrics = &event->progress->eval.metrics;
    json_t *state = event->state;
    if (!json_is_array(history(stopping, state)) &&
        json_object_update_new(state, json_pack("{s:s, s:[]}", "metric", stopping->metric, "values")) != 0)
        return gm_out_of_memory(err);
    double value = NAN;
    for (int i = 0; i < metrics->count; i++)
        if (strcmp(metrics->items[i].name, stopping->metric) == 0) value = metrics->items[i].value;
    json_t *values = history(stopping, state);
    if (json_array_append_new(values, gm_json_real(value)) != 0) return gm_out_of_memory(err);
    while ((int64_t)json_array_size(values) - 1 > stopping->evaluations) json_array_remove(values, 0);
    return GM_OK;
}

/* Higher is better. */
static double score(const early_stopping *stopping, const json_t *value) {
    if (!json_is_number(value)) return -INFINITY;
    bool lower_is_better = gm_lower_is_better(stopping->metric);
    return lower_is_better ? -json_number_value(value) : json_number_value(value);
}

static bool wants_stop(const void *self, const json_t *state) {
    const early_stopping *stopping = self;
    const json_t *values = history(stopping, state);
    size_t count = json_array_size(values), recent = (size_t)stopping->evaluations;
    if (count <= recent) return false;
    double reference = score(stopping, json_array_get(values, count - recent - 1));
    for (size_t i = count - recent; i < count; i++)
        if (score(stopping, json_array_get(values, i)) - reference > stopping->min_improvement) return false;
    return true;
}

const gm_component gm_early_stopping = {
    .name = "early_stopping",
    .doc = "Ends the run when an evaluation metric no longer improves.",
    .kind = &gm_kind_hook,
    .size = sizeof(early_stopping),
    .fields = early_stopping_fields,
    .methods =
        &(const gm_hook_methods){.prepare = prepare, .after_evaluation = after_evaluation, .wants_stop = wants_stop}};
