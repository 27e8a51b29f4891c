/* Named results, and how they follow from the numbers that a trace gives. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"
#include "core/graph/graph.h"

typedef struct {
    const char *name;
    double value;
} gm_metric;

/* "loss" first, then "accuracy", "perplexity", those of the layers, "lr", "grad_norm", ... as they apply.
 * It owns nothing: those from a learner last until it next gives metrics of the same split. */
typedef struct {
    int count;
    gm_metric *items;
} gm_metrics;

/* NULL if there is none. */
gm_metric *gm_find_metric(gm_metrics metrics, const char *name);
/* Refuses a name that is none of theirs. */
gm_status gm_check_metric(gm_metrics metrics, const char *name, gm_error *err);

/* Whether a metric belongs in short lines and tables. Those of one layer, with two slashes or more, do not. */
bool gm_is_headline(const char *name);

/* True of losses, perplexities and the share of dropped tokens, of any task or layer. */
bool gm_lower_is_better(const char *name);

/* A trace's results are groups of sums, each followed by their count under this name. Results after the last count are
 * taken as they are. */
#define GM_COUNT_RESULT "#count"
/* Results of this name come last. They go to scorers, and are not among the numbers. */
#define GM_SCORED_RESULT "#scored"

/* One number of those results, laid end to end. */
typedef struct {
    int metric;   /* Which it adds to; -1 for a count. */
    int count_at; /* The number that divides it, or -1. */
} gm_reading;

/* Ready when zeroed. */
typedef struct {
    GM_ARRAY(gm_reading) numbers;
    GM_ARRAY(gm_metric) metrics;
} gm_readout;

/* Appends the results of a trace. */
gm_status gm_readout_add_results(gm_readout *readout, gm_pool *pool, const gm_graph *g, gm_error *err);
/* Appends one number that the host knows. Its metric goes ahead of the others that have no count. */
gm_status gm_readout_add_first(gm_readout *readout, gm_pool *pool, const char *name, gm_error *err);
/* Appends a metric that no number adds to. */
gm_status gm_readout_add_metric(gm_readout *readout, gm_pool *pool, const char *name, gm_error *err);
/* How many numbers a trace gives. */
size_t gm_result_numbers(const gm_graph *g);

gm_metrics gm_readout_metrics(const gm_readout *readout);
/* The count of the model's own loss. */
double gm_readout_count(const gm_readout *readout, const double *numbers);
gm_metrics gm_read_out(gm_readout *readout, const double *numbers);
