/* What a graph has recorded, for the passes that read it: fusion, gradients and planning. */
#pragma once

#include "core/graph/op.h"
#include "core/graph/variables.h"

typedef struct {
    gm_type type;
    gm_val storage;        /* Itself, or for a reshaped value the one whose memory it views. */
    gm_variable *variable; /* Set when that memory outlives the run. */
    gm_val rounded;        /* Its 16-bit copy, once a product has asked for one. */
} gm_val_info;

typedef struct {
    const char *name;
    gm_val value;
} gm_result;

struct gm_graph {
    gm_pool pool;
    gm_variables *variables;
    GM_ARRAY(gm_val_info) values; /* By id; the first is the absent value. */
    GM_ARRAY(gm_node) nodes;
    GM_ARRAY(gm_val) inputs;
    GM_ARRAY(gm_result) results;
    gm_pass pass;
    gm_mark mark; /* For the next node. */
    int32_t stretches;

    GM_ARRAY(const char *) scopes;  /* Each ends with a slash. */
    struct json_t *variable_values; /* From a variable's path to its id. */
    struct json_t *draws;           /* From a scope to the number of draws in it. */
    int caches;
    const void *tracer; /* For a binding that keeps something for as long as one trace lasts. */

    gm_status status;
    gm_error error;
    bool error_claimed;
};

/* NULL when memory runs out. */
gm_graph *gm_graph_new(gm_variables *variables);
void gm_graph_free(gm_graph *g);

/* A value that the host supplies for each run. */
gm_val gm_input(gm_graph *g, gm_type type);
gm_val gm_new_value(gm_graph *g, gm_val_info info);

static inline gm_val gm_storage(const gm_graph *g, gm_val x) { return g->values.items[x.id].storage; }

/* A call with the node's types and no memory. Valid until the graph gains a value. */
gm_call gm_call_of(const gm_graph *g, const gm_node *node);

/* Lets each node absorb the only reader of its output, where its op can. `kept` is read from outside. */
void gm_fuse(gm_graph *g, gm_val kept);
/* Drops the nodes that no result needs and that change no variable. */
void gm_drop_dead_nodes(gm_graph *g);
