#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/bag/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/move_columns/op.h"
#include "core/ops/update/op.h"
#include "tests/ops/cases.h"

enum { SUM, MEAN };

/* Three tables of unequal rows. The ids have a slot between two bags that belongs to none, and run past the end of the
 * smaller tables. */
static gm_val bag(const op_case *c, gm_graph *g, const gm_val *in) {
    int32_t rows = (int32_t)c->inputs[0].axes[0].size, slots = (int32_t)c->inputs[1].axes[1].size;
    int32_t first = rows / 4, second = rows / 2;
    gm_bag_attrs attrs = {.count = 3,
                          .mean = c->option == MEAN,
                          .tables = {{0, first, 0, .slots = 2},
                                     {first, second, 3, .slots = slots - 4},
                                     {first + second, rows - first - second, slots - 1, .slots = 1}}};
    return gm_bag(g, in[0], in[1], &attrs);
}

OP_TEST(test_bags) {
    for (int option = SUM; option <= MEAN; option++) {
        CHECK(bag, INPUTS(MATRIX(13, 5), IDS(9, 7)), .ids = 6, .option = option);
        CHECK(bag, INPUTS(MATRIX(83, 3), IDS(8, 6)), .ids = 22, .option = option); /* Fewer ids than rows. */
    }
    CHECK(bag, INPUTS(MATRIX(1201, 37), IDS(211, 11)), .ids = 600, .option = MEAN);
}

/* The stack has the name of the ids' first axis, so the same ranks split both. */
static gm_val bag_across_ranks(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_type stack = gm_type_of(g, in[0]);
    stack.axes[0].name = gm_type_of(g, in[1]).axes[0].name;
    return bag(c, g, (gm_val[]){gm_reshape(g, in[0], stack), in[1]});
}

OP_TEST(test_bags_across_ranks) {
    CHECK(bag_across_ranks, INPUTS(MATRIX(13, 5), IDS(9, 7)), .ids = 6, .option = MEAN);
    CHECK(bag_across_ranks, INPUTS(MATRIX(83, 3), IDS(8, 6)), .ids = 22, .option = SUM);
}

/* Inputs: the stack's shape, the ids, and what the loss weighs the vectors by. Gives the stack after a step from 0. */
static gm_val descend(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_val stack = gm_declare_cache(g, gm_type_of(g, in[0]));
    gm_blend(g, stack, in[0], gm_fill(g, GM_BLEND_TYPE, 0));
    gm_gradient gradient;
    gm_backward(g, gm_sum_all(g, gm_multiply(g, bag(c, g, (gm_val[]){stack, in[1]}), in[2])), &stack, 1, &gradient);
    gm_descend_bags(g, gradient.of_bags, gm_fill(g, GM_SCALAR(GM_F32), 0.5F), gm_fill(g, GM_RATES_TYPE, 0.25F));
    return gm_affine(g, stack, 1, 0);
}

OP_TEST(test_bags_descend) {
    CHECK(descend, INPUTS(MATRIX(13, 5), IDS(9, 7), SEQUENCES(9, 3, 5)), .ids = 6, .option = MEAN, .no_gradient = true);
    for (int64_t width = 16; width <= 64; width *= 2)
        CHECK(descend, INPUTS(MATRIX(1201, width), IDS(211, 11), SEQUENCES(211, 3, width)), .ids = 600,
              .no_gradient = true);
}

static gm_val join_columns(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_join_columns(g, in[0], in[1], "joined");
}

/* Two blocks meet in the result, and two in the input. */
static gm_val move_columns(const op_case *c, gm_graph *g, const gm_val *in) {
    static const gm_column_block blocks[] = {{0, 4, 3}, {2, 0, 2}, {4, 5, 1}};
    gm_move_columns_attrs attrs = {{"moved", 8}, blocks, .count = GM_COUNT(blocks)};
    return gm_move_columns(g, in[0], c->count > 1 ? in[1] : GM_ABSENT, attrs);
}

OP_TEST(test_moving_columns) {
    CHECK(move_columns, INPUTS(MATRIX(7, 6)));
    CHECK(move_columns, INPUTS(MATRIX(7, 6), MATRIX(7, 8)));
    CHECK(join_columns, INPUTS(MATRIX(301, 97), MATRIX(301, 35)));
}

/* Inputs: the values and rows of two sparse gradients. The lists have room for longer ones, and for a third. */
static gm_val keep_rows(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_type table = MATRIX(c->ids, 5);
    gm_gradient lists = {.values = gm_declare_cache(g, GM_TYPE(GM_F32, {"touched", 39}, {"columns", 5}))};
    lists.rows = gm_declare_cache(g, GM_TYPE(GM_I32, {"touched", 39}));
    for (size_t i = 0; i < 2; i++) {
        gm_gradient merged = gm_merge_rows(g, table, (gm_gradient){.values = in[2 * i], .rows = in[2 * i + 1]});
        gm_keep_rows(g, lists, 3, merged, gm_fill(g, GM_SCALAR(GM_F32), (float)i + 1));
    }
    return gm_scatter_rows(g, table, lists);
}

OP_TEST(test_keeping_rows) {
    CHECK(keep_rows, INPUTS(SEQUENCES(3, 4, 5), IDS(3, 4), SEQUENCES(3, 4, 5), IDS(3, 4)), .ids = 17,
          .no_gradient = true);
}
