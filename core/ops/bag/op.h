/* Embedding bags. Several tables of one width lie in one matrix, the stack, so that one node serves them all. */
#pragma once

#include "core/ops/gradient.h"

enum { GM_MOST_STACKED = 64 };

typedef struct {
    int32_t first_row, rows;   /* In the stack. */
    int32_t first_slot, slots; /* The columns of the ids that form its bag. */
    int32_t first_touched;     /* The op sets this: where its rows start in the list of the gradient. */
} gm_bag_table;

/* The tables cover the stack in order, and their slots rise too. */
typedef struct {
    int32_t count;
    int32_t first_held, held; /* The op sets these: the rows of the stack that its input has. */
    bool mean;
    gm_bag_table tables[GM_MOST_STACKED];
} gm_bag_attrs;

/* From ids [batch, slots], the sum or mean of the rows in each bag: [batch, table, width]. An id outside its table
 * leaves the slot empty, and an empty bag gives zeros. The stack's gradient is sparse, and comes merged. */
gm_val gm_bag(gm_graph *g, gm_val stack, gm_val ids, const gm_bag_attrs *attrs);

/* Plain SGD on the stack whose gradient this node of bag_back makes, straight from the gradient of the vectors. If
 * nothing else reads the list of rows, which is as large as all the lookups, it is never made. */
void gm_descend_bags(gm_graph *g, const gm_node *bag_back, gm_val factor, gm_val rates);

GM_DECLARE_OP(bag);
/* Inputs: those of bag, and the gradient of its output. Outputs: the values and rows of the stack's gradient. */
GM_DECLARE_OP(bag_back);
/* Inputs: those of bag_back, then an update's factor and rates. */
GM_DECLARE_OP(bag_sgd);

/* The ids of one table whose rows are held. */
typedef struct {
    int32_t first, count;
} gm_held_ids;

GM_HD gm_held_ids gm_held_ids_of(gm_bag_table table, int32_t first_held, int32_t held) {
    int32_t first = GM_MAX(first_held - table.first_row, 0);
    gm_held_ids ids = {first, GM_MAX(GM_MIN(first_held + held - table.first_row, table.rows), first) - first};
    return ids;
}

GM_HD bool gm_is_held(gm_held_ids ids, int32_t id) { return (uint32_t)id - (uint32_t)ids.first < (uint32_t)ids.count; }

/* The most rows of a table that a batch can touch. */
GM_HD int64_t gm_most_touched(gm_bag_table table, gm_held_ids ids, int64_t batch) {
    return GM_MIN(batch * table.slots, (int64_t)ids.count);
}

/* The length of the gradient's list. */
static inline int64_t gm_bag_touched(const gm_call *call) {
    const gm_bag_attrs *attrs = (const gm_bag_attrs *)call->attrs;
    gm_bag_table last = attrs->tables[attrs->count - 1];
    return last.first_touched +
           gm_most_touched(last, gm_held_ids_of(last, attrs->first_held, attrs->held), gm_rows(call->in[1].type));
}

/* What each row of a bag is multiplied by. */
GM_HD float gm_bag_weight(gm_bag_table table, bool mean, const int32_t *bag) {
    int32_t filled = 0;
    for (int32_t i = 0; mean && i < table.slots; i++) filled += (uint32_t)bag[i] < (uint32_t)table.rows;
    return filled > 1 ? 1 / (float)filled : 1;
}

/* The sorted uses of one touched row. */
typedef struct {
    int32_t begin, end;
} gm_use_span;
