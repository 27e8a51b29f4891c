#include "core/train/metrics.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/graph/record.h"

gm_status gm_check_metric(gm_metrics metrics, const char *name, gm_error *err) {
    if (gm_find_metric(metrics, name)) return GM_OK;
    gm_nearest nearest = {.wanted = name};
    gm_label names = {{0}};
    for (int i = 0; i < metrics.count; i++) {
        const char *offered = metrics.items[i].name;
        gm_nearest_offer(&nearest, offered);
        if (gm_is_headline(offered)) names = gm_format("%s%s%s", names.text, i ? ", " : "", offered);
    }
    return gm_fail(err, GM_E_CONFIG, "this model has no metric '%s' (it has %s)%s", name, names.text,
                   gm_nearest_hint(&nearest).text);
}

bool gm_is_headline(const char *name) { return strchr(name, '/') == strrchr(name, '/'); }

static bool ends_with_word(const char *name, const char *word) {
    size_t size = strlen(name), start = size - strlen(word);
    return start <= size && strcmp(name + start, word) == 0 && (start == 0 || strchr("/_", name[start - 1]));
}

bool gm_lower_is_better(const char *name) {
    return ends_with_word(name, "loss") || ends_with_word(name, "perplexity") || ends_with_word(name, "dropped") ||
           ends_with_word(name, "rmse") || ends_with_word(name, "mae");
}

gm_metric *gm_find_metric(gm_metrics metrics, const char *name) {
    for (int i = 0; i < metrics.count; i++)
        if (strcmp(metrics.items[i].name, name) == 0) return &metrics.items[i];
    return NULL;
}

gm_status gm_readout_add_metric(gm_readout *readout, gm_pool *pool, const char *name, gm_error *err) {
    gm_metric metric = {gm_pool_string(pool, name), 0};
    return metric.name && GM_PUSH(pool, &readout->metrics, metric) ? GM_OK : gm_out_of_memory(err);
}

static gm_status add_number(gm_readout *readout, gm_pool *pool, const char *name, gm_error *err) {
    size_t at = 0;
    while (at < readout->metrics.count && strcmp(readout->metrics.items[at].name, name) != 0) at++;
    if (at == readout->metrics.count) GM_TRY(gm_readout_add_metric(readout, pool, name, err));
    return GM_PUSH(pool, &readout->numbers, (gm_reading){(int)at, -1}) ? GM_OK : gm_out_of_memory(err);
}

static gm_status add_count(gm_readout *readout, gm_pool *pool, gm_error *err) {
    int at = (int)readout->numbers.count;
    for (int i = at - 1; i >= 0 && readout->numbers.items[i].metric >= 0; i--) readout->numbers.items[i].count_at = at;
    return GM_PUSH(pool, &readout->numbers, (gm_reading){-1, -1}) ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_readout_add_results(gm_readout *readout, gm_pool *pool, const gm_graph *g, gm_error *err) {
    for (size_t i = 0; i < g->results.count; i++) {
        const char *name = g->results.items[i].name;
        gm_type type = gm_type_of(g, g->results.items[i].value);
        if (strcmp(name, GM_SCORED_RESULT) == 0) break;
        if (strcmp(name, GM_COUNT_RESULT) == 0) {
            GM_TRY(add_count(readout, pool, err));
            continue;
        }
        for (int64_t element = 1; element <= gm_elements(&type); element++) {
            const char *full = type.rank ? gm_pool_format(pool, "%s/%" PRId64, name, element) : name;
            GM_TRY(full ? add_number(readout, pool, full, err) : gm_out_of_memory(err));
        }
    }
    return GM_OK;
}

gm_status gm_readout_add_first(gm_readout *readout, gm_pool *pool, const char *name, gm_error *err) {
    GM_TRY(add_number(readout, pool, name, err));
    gm_metric *metrics = readout->metrics.items;
    gm_reading *last = &readout->numbers.items[readout->numbers.count - 1];
    for (gm_reading *other = last - 1; other->metric >= 0; other--) {
        gm_metric moved = metrics[other->metric];
        metrics[other->metric] = metrics[last->metric];
        metrics[last->metric] = moved;
        last->metric = other->metric++;
    }
    return GM_OK;
}

size_t gm_result_numbers(const gm_graph *g) {
    size_t count = 0;
    for (size_t i = 0; i < g->results.count && strcmp(g->results.items[i].name, GM_SCORED_RESULT) != 0; i++)
        count += (size_t)gm_elements(&g->values.items[g->results.items[i].value.id].type);
    return count;
}

gm_metrics gm_readout_metrics(const gm_readout *readout) {
    return (gm_metrics){(int)readout->metrics.count, readout->metrics.items};
}

double gm_readout_count(const gm_readout *readout, const double *numbers) {
    return numbers[readout->numbers.items[0].count_at];
}

gm_metrics gm_read_out(gm_readout *readout, const double *numbers) {
    gm_metrics metrics = gm_readout_metrics(readout);
    for (int i = 0; i < metrics.count; i++) metrics.items[i].value = 0;
    for (size_t i = 0; i < readout->numbers.count; i++) {
        gm_reading reading = readout->numbers.items[i];
        double count = reading.count_at < 0 ? 1 : numbers[reading.count_at];
        /* The mean of nothing is zero, but the model's own loss must have something to count. */
        if (reading.metric >= 0 && (count != 0 || i == 0)) metrics.items[reading.metric].value += numbers[i] / count;
    }
    for (int i = 0; i < metrics.count; i++)
        if (ends_with_word(metrics.items[i].name, "perplexity")) metrics.items[i].value = exp(metrics.items[i].value);
    return metrics;
}
