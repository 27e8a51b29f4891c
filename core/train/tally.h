/* How any layer adds a loss or reports a metric while it is traced. Both are sums with their own counts, which are
 * divided once for each update or evaluation, so batches and ranks change nothing. Outside a trace of the loss, as in
 * prediction, these calls do nothing.
 *
 * Where the pass has a task, its name and a slash go in front of each name. */
#pragma once

#include "core/base/pool.h"
#include "core/train/scorer.h"

/* Adds sum / count, times the task's weight, to what training minimises. It is reported under `name`, without that
 * weight, and losses of one name add up there. So only those named "loss" enter the metric `loss`.
 * Both are scalars. The count is a whole number, and should follow from the data alone: with accumulation, it is
 * computed ahead for all the batches of an update. */
void gm_add_loss(gm_graph *g, const char *name, gm_val sum, gm_val count);
/* Reports sum / count. Reports of one name pool their sums and their counts. A vector gives NAME/1, NAME/2, and so on.
 * A name whose last word is "perplexity" gives the exponential. */
void gm_report(gm_graph *g, const char *name, gm_val sum, gm_val count);
/* The same, for this layer alone: the scope goes in front of the name, as it does for a parameter. */
void gm_report_here(gm_graph *g, const char *name, gm_val sum, gm_val count);

/* In evaluation, gives values whose first axis is the batch to a scorer on the host, along with `self`. */
void gm_report_scored(gm_graph *g, const gm_scorer *scorer, const void *self, const gm_val *outputs, int count);

/* The rest is for the learner's traces. */
typedef struct {
    const char *name;
    gm_val sum, count;
    bool is_loss;
    double weight;
} gm_tally_entry;

typedef struct gm_tally {
    GM_ARRAY(gm_tally_entry) entries;
    GM_ARRAY(gm_scoring) scorings;
} gm_tally;

/* Adds an entry as it stands, or pools it with an earlier one. */
void gm_tally_enter(gm_graph *g, gm_tally *tally, gm_tally_entry entry);
/* Adds all of a task's tally to the pass's. That of an idle task keeps its names, but adds and computes nothing. */
void gm_tally_merge(gm_graph *g, const gm_tally *part, bool idle);
