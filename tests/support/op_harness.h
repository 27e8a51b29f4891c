/* The one harness for ops. For each case it checks that
 *   - gradients agree with finite differences;
 *   - every instruction set and thread count, or else CUDA, agrees with the portable kernels on one thread;
 *   - so does a mesh, whichever axes it splits;
 *   - no kernel reads unwritten memory or writes past its outputs;
 *   - sharing memory in the arena changes no bit. */
#pragma once

#include "core/graph/graph.h"

enum { MOST_CASE_INPUTS = 6 };

typedef struct op_case {
    const char *name;
    gm_val (*trace)(const struct op_case *self, gm_graph *g, const gm_val *in);
    int count;
    gm_type inputs[MOST_CASE_INPUTS];
    int32_t ids; /* Integer inputs run from -1 up to this. */
    int option;  /* For `trace`. */
    /* In 16 bits, where rounding defeats finite differences, gradients are checked against those in 32. */
    gm_precision precision;
    bool no_gradient; /* Only the agreement of the results is checked. */
} op_case;

void check_op_case(const op_case *c);

/* Whether a case so far has run this op. */
bool op_was_checked(const char *name);
