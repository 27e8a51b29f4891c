/* The ops that users' components call by name, from Lua and from plug-ins alike. Names and options are for good. */
#pragma once

#include "core/config/component.h"
#include "core/graph/graph.h"

enum { GM_MOST_OPERANDS = 3, GM_MOST_OP_OPTIONS = 3, GM_MOST_OP_RESULTS = 3 };

typedef struct gm_op_use gm_op_use;

typedef struct {
    const char *name;
    const char *operands[GM_MOST_OPERANDS + 1]; /* Their names, then NULL. One that ends in '?' may be left out. */
    gm_field options[GM_MOST_OP_OPTIONS + 1];   /* Booleans and numbers. Ends with {0}. */
    const char *doc;
    gm_val (*trace)(gm_op_use *use);
    int variant; /* For a `trace` that serves several. */
} gm_named_op;

/* Ends with {0}. */
extern const gm_named_op gm_named_ops[];

/* An option's value. False and true are 0 and 1. */
typedef struct {
    const char *name;
    double value;
} gm_op_option;

typedef struct {
    const gm_val *operands;
    size_t operand_count;
    const gm_op_option *options;
    size_t option_count;
} gm_op_arguments;

/* Most ops have one; the rest are absent. */
typedef struct {
    gm_val values[GM_MOST_OP_RESULTS];
} gm_op_results;

/* Checks the name, the operands and the options. A fault fails the graph, with the op's name in front. */
gm_op_results gm_call_named_op(gm_graph *g, const char *name, gm_op_arguments arguments);

/* One call, checked: what a `trace` gets. */
struct gm_op_use {
    gm_graph *g;
    int variant;
    gm_val in[GM_MOST_OPERANDS];
    double options[GM_MOST_OP_OPTIONS]; /* In the table's order, defaults included. */
    gm_op_results results;              /* For those after the first. */
};
