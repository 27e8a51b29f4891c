/* Dropout keeps no mask: each draw is a function of the key, the step, and the element's place in the whole
 * update's batch. So the backward pass draws it again, and neither threads, ranks, accumulation nor
 * padding change it. */
#pragma once

#include "core/graph/op.h"

/* In training, zeroes this share of x and scales the rest to keep the mean. Otherwise gives x. */
gm_val gm_dropout(gm_graph *g, gm_val x, double rate);

/* The value of gm_pass.clock: when a batch is used, and where it starts within its update. */
typedef struct {
    uint32_t step_low, step_high, first_example;
} gm_clock;

#define GM_CLOCK_TYPE GM_TYPE(GM_I32, {"clock", sizeof(gm_clock) / sizeof(int32_t)})

static inline gm_clock gm_clock_at(int64_t step, int64_t first_example) {
    gm_clock clock = {(uint32_t)step, (uint32_t)(step >> 32), (uint32_t)first_example};
    return clock;
}

typedef struct {
    gm_key key;
    int32_t threshold; /* Of 31 random bits; below it an element is dropped. */
    float scale;
    /* Where this rank's part starts in the whole tensor. */
    uint32_t first_example, first_row, first_column;
} gm_dropout_attrs;

/* For ops that drop by themselves. Gives the clock to pass them, which is absent when nothing is to be dropped. */
gm_val gm_prepare_dropout(gm_graph *g, double rate, gm_dropout_attrs *attrs);

/* For `localize`, where the examples have the label b and the columns n. */
void gm_localize_dropout(gm_dropout_attrs *attrs, const gm_parts *parts);

static inline int64_t gm_rows_per_example(const gm_type *type) { return gm_rows(type) / type->axes[0].size; }

/* The key of one row of a batch that has `rows_per_example` rows for each example. */
GM_HD gm_key gm_dropout_row_key(const gm_dropout_attrs *attrs, const gm_clock *clock, int64_t rows_per_example,
                                int64_t row) {
    gm_key step_key = gm_key_with(attrs->key, (uint64_t)clock->step_high << 32 | clock->step_low);
    uint64_t example = (uint64_t)(row / rows_per_example) + clock->first_example + attrs->first_example;
    return gm_key_with(step_key, (example << 32) + (uint64_t)(row % rows_per_example) + attrs->first_row);
}

GM_HD float gm_dropout_factor(gm_dropout_attrs attrs, gm_key row_key, uint32_t column) {
    return (int32_t)(gm_random_bits(row_key, attrs.first_column + column) >> 1) < attrs.threshold ? 0.0F : attrs.scale;
}

/* Inputs: x, the clock. */
GM_DECLARE_OP(dropout);
