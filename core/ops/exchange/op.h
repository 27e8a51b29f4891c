/* Collectives as ops. Each is two nodes, so that other work can stand between its start and its end. */
#pragma once

#include "core/graph/op.h"

struct gm_transfer;

/* Inputs: x. Output: where the result will arrive, which for an all-reduce may be x's memory.
 * Attribute: a gm_exchange_attrs. */
extern const gm_op gm_op_start_exchange;
/* Inputs: that output, and x, which is only kept in place; it is absent where the result may take its memory. Output:
 * the result, which must be copied from input 0 unless it has taken that memory. Attribute: the same. */
extern const gm_op gm_op_finish_exchange;

GM_DECLARE_KERNELS(start_exchange);
GM_DECLARE_KERNELS(finish_exchange);

typedef struct {
    struct gm_transfer *transfer; /* Of both nodes. */
    gm_type result;
    int64_t
        nominal_bytes; /* About those of the larger end. The same on every rank, so that all make the same buckets. */
} gm_exchange_attrs;

/* Adds both nodes, with a copy of the transfer. Its edges must last as long as the graph. */
gm_val gm_exchange(gm_graph *g, gm_val x, const struct gm_transfer *transfer, gm_type result, int64_t nominal_bytes);
/* For `localize`: x from each of the ranks that share the part's axis, along a new first axis. */
gm_val gm_stack_parts(gm_graph *g, gm_val x, gm_part part);
/* What a start_exchange sends from this rank, if it goes round a ring. */
double gm_sent_bytes(const gm_call *call, int ranks, int place);
