#include "core/train/tally.h"

#include <string.h>

#include "core/graph/record.h"
#include "core/ops/arithmetic/op.h"
#include "core/train/metrics.h"

static bool check_shape(gm_graph *g, const char *name, const char *role, gm_val x, int most_axes) {
    gm_type type = gm_type_of(g, x);
    if (x.id && type.dtype == GM_F32 && type.rank <= most_axes) return true;
    gm_graph_fail(g, GM_E_SHAPE, "the %s of '%s' is %s, but should be one number%s", role, name,
                  x.id ? gm_show_type(&type).text : "missing", most_axes ? " or a vector" : "");
    return false;
}

static bool check_name(gm_graph *g, const char *name) {
    static const char *const taken[] = {"", "step", "split", "lr", "grad_norm", "loss_scale", GM_COUNT_RESULT};
    for (size_t i = 0; i < GM_COUNT(taken); i++)
        if (strcmp(name, taken[i]) == 0) gm_graph_fail(g, GM_E_SHAPE, "a metric cannot be named '%s'", name);
    return g->status == GM_OK;
}

static void pool_reports(gm_graph *g, gm_tally_entry *earlier, gm_tally_entry entry) {
    gm_type have = gm_type_of(g, earlier->sum), more = gm_type_of(g, entry.sum);
    if (!gm_type_equal(&have, &more))
        gm_graph_fail(g, GM_E_SHAPE, "the metric '%s' is %s in one place and %s in another", entry.name,
                      gm_show_type(&have).text, gm_show_type(&more).text);
    earlier->sum = gm_add(g, earlier->sum, entry.sum);
    earlier->count = gm_add(g, earlier->count, entry.count);
}

void gm_tally_enter(gm_graph *g, gm_tally *tally, gm_tally_entry entry) {
    for (size_t i = 0; i < tally->entries.count; i++) {
        gm_tally_entry *earlier = &tally->entries.items[i];
        if (strcmp(earlier->name, entry.name) != 0 || (earlier->is_loss && entry.is_loss)) continue;
        if (earlier->is_loss || entry.is_loss)
            gm_graph_fail(g, GM_E_SHAPE, "'%s' is the name of a loss and of a metric", entry.name);
        pool_reports(g, earlier, entry);
        return;
    }
    if (!GM_PUSH(&g->pool, &tally->entries, entry)) gm_graph_out_of_memory(g);
}

static void enter(gm_graph *g, const char *scope, gm_tally_entry entry) {
    const gm_model_task *task = g->pass.task;
    if (!g->pass.tally || !check_name(g, entry.name) || !check_shape(g, entry.name, "sum", entry.sum, !entry.is_loss) ||
        !check_shape(g, entry.name, "count", entry.count, 0))
        return;
    entry.name = gm_pool_format(&g->pool, "%s%s%s%s", task ? task->name : "", task ? "/" : "", scope, entry.name);
    entry.weight = task ? task->weight : 1;
    if (entry.name) {
        gm_tally_enter(g, g->pass.tally, entry);
    } else {
        gm_graph_out_of_memory(g);
    }
}

void gm_add_loss(gm_graph *g, const char *name, gm_val sum, gm_val count) {
    enter(g, "", (gm_tally_entry){name, sum, count, .is_loss = true});
}

void gm_report(gm_graph *g, const char *name, gm_val sum, gm_val count) {
    enter(g, "", (gm_tally_entry){name, sum, count, .is_loss = false});
}

void gm_report_here(gm_graph *g, const char *name, gm_val sum, gm_val count) {
    enter(g, g->scopes.items[g->scopes.count - 1], (gm_tally_entry){name, sum, count, .is_loss = false});
}

void gm_report_scored(gm_graph *g, const gm_scorer *scorer, const void *self, const gm_val *outputs, int count) {
    if (!g->pass.tally) return;
    gm_scoring scoring = {scorer, self, g->pass.task ? gm_pool_format(&g->pool, "%s/", g->pass.task->name) : "",
                          .count = count};
    memcpy(scoring.outputs, outputs, (size_t)count * sizeof *outputs);
    if (!scoring.prefix || !GM_PUSH(&g->pool, &g->pass.tally->scorings, scoring)) gm_graph_out_of_memory(g);
}

void gm_tally_merge(gm_graph *g, const gm_tally *part, bool idle) {
    gm_val zero = GM_ABSENT;
    for (size_t i = 0; g->pass.tally && i < part->entries.count; i++) {
        gm_tally_entry entry = part->entries.items[i];
        if (idle) {
            /* Counts are shared just where they were, so that the results lie as in any other batch. */
            if (i == 0 || entry.count.id != part->entries.items[i - 1].count.id)
                zero = gm_fill(g, GM_SCALAR(GM_F32), 0);
            entry.sum = gm_fill(g, gm_type_of(g, entry.sum), 0);
            entry.count = zero;
        }
        gm_tally_enter(g, g->pass.tally, entry);
    }
    for (size_t i = 0; g->pass.tally && i < part->scorings.count; i++) {
        gm_scoring scoring = part->scorings.items[i];
        scoring.idle |= idle;
        if (!GM_PUSH(&g->pool, &g->pass.tally->scorings, scoring)) gm_graph_out_of_memory(g);
    }
}
