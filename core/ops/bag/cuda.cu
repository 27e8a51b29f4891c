#include "core/backends/cuda/kernel.cuh"
#include "core/ops/bag/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/embedding/sort.cuh"
#include "core/ops/update/op.h"

/* One thread for each quad of each bag. */
static __global__ void pool(gm_extent extent, gm_bag_attrs a, int64_t slots, const float *stack, const int32_t *ids,
                            float *y) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0) return;
    gm_bag_table table = a.tables[spot.row % a.count];
    gm_held_ids held = gm_held_ids_of(table, a.first_held, a.held);
    const int32_t *bag = ids + spot.row / a.count * slots + table.first_slot;
    float weight = gm_bag_weight(table, a.mean, bag);
    gm_quad sum = {};
    for (int32_t slot = 0; slot < table.slots; slot++) {
        if (!gm_is_held(held, bag[slot])) continue;
        int64_t row = (int64_t)table.first_row - a.first_held + bag[slot];
        gm_quad x = gm_load(stack + row * extent.width + spot.column, spot.left);
        GM_EACH(i) sum.at[i] += weight * x.at[i];
    }
    gm_store(y + spot.at, spot.left, sum);
}

static void launch_bag(gm_queue *queue, const gm_call *call) {
    GM_LAUNCH_QUADS(queue, pool, gm_as_matrix(call->out[0].type), *(const gm_bag_attrs *)call->attrs,
                    gm_columns(call->in[1].type), gm_floats(call->in[0]), gm_ints(call->in[1]),
                    gm_floats(call->out[0]));
}

GM_CUDA_OP(bag, launch_bag, NULL);

/* One thread for each bag: its weight, and in place of each id its row in the stack. */
static __global__ void find_rows(gm_extent ids_extent, gm_bag_attrs a, const int32_t *ids, int32_t *rows,
                                 float *weights) {
    int64_t bag = gm_thread_index();
    if (bag >= ids_extent.rows * a.count) return;
    gm_bag_table table = a.tables[bag % a.count];
    gm_held_ids held = gm_held_ids_of(table, a.first_held, a.held);
    int64_t first = bag / a.count * ids_extent.width + table.first_slot;
    weights[bag] = gm_bag_weight(table, a.mean, ids + first);
    for (int64_t i = first; i < first + table.slots; i++)
        if (gm_is_held(held, ids[i])) rows[i] = table.first_row + ids[i];
}

/* One thread for each place in the list. Where a table has a place for each of its rows, that is the row's; otherwise
 * it has one for each use, and a row takes that of its first. So no thread needs to know what the others found. */
static __global__ void list_rows(int64_t places, gm_extent ids_extent, gm_bag_attrs a, const gm_use *uses,
                                 int32_t *rows, int32_t *starts, int32_t *tables) {
    int64_t place = gm_thread_index(), count = ids_extent.rows * ids_extent.width;
    if (place >= places) return;
    int index = 0;
    while (index + 1 < a.count && a.tables[index + 1].first_touched <= place) index++;
    gm_bag_table table = a.tables[index];
    gm_held_ids held = gm_held_ids_of(table, a.first_held, a.held);
    int64_t first = table.first_row + held.first, offset = place - table.first_touched;
    bool by_row = gm_most_touched(table, held, ids_extent.rows) == held.count;
    int64_t start =
        gm_uses_below(uses, 0, count, (gm_use)(by_row ? first + offset : first) << 32) + (by_row ? 0 : offset);
    bool found = start < count && gm_starts_row(uses, start) &&
                 gm_id_of(uses[start]) < first + (by_row ? offset + 1 : held.count);
    rows[place] = found ? (int32_t)gm_id_of(uses[start]) : -1;
    starts[place] = (int32_t)(found ? start : count);
    tables[place] = index;
}

/* The uses of the ids, grouped by the places in the list of touched rows. */
typedef struct {
    gm_extent ids;
    int64_t table_count;
    const gm_use *uses;
    int32_t *rows, *starts, *tables; /* Of each place. */
    float *weights;                  /* Of each bag. */
} grouping;

static int64_t grouping_scratch(const gm_call *call) {
    return gm_elements(call->in[1].type) * (int64_t)(2 * sizeof(gm_use) + sizeof(int32_t)) +
           3 * gm_bag_touched(call) * (int64_t)sizeof(int32_t) + gm_rows(call->in[2].type) * (int64_t)sizeof(float);
}

/* The rows go to the output, if there is one. */
static grouping group_ids(gm_queue *queue, const gm_call *call) {
    const gm_bag_attrs *attrs = (const gm_bag_attrs *)call->attrs;
    gm_extent ids = gm_as_matrix(call->in[1].type);
    int64_t count = ids.rows * ids.width, places = gm_bag_touched(call);
    gm_use *lists = (gm_use *)call->scratch;
    int32_t *used_rows = (int32_t *)(lists + 2 * count), *starts = used_rows + count, *tables = starts + places;
    int32_t *rows = call->out[1].data ? gm_ints(call->out[1]) : tables + places;
    float *weights = (float *)(tables + 2 * places);
    GM_CUDA(queue, cudaMemsetAsync, used_rows, 0xFF, (size_t)count * sizeof *used_rows, queue->stream);
    GM_LAUNCH(queue, find_rows, GM_CEIL_DIV(ids.rows * attrs->count, GM_THREADS), GM_THREADS, ids, *attrs,
              gm_ints(call->in[1]), used_rows, weights);
    const gm_use *uses = gm_sort_uses(queue, used_rows, count, INT32_MAX, lists);
    GM_LAUNCH(queue, list_rows, GM_CEIL_DIV(places, GM_THREADS), GM_THREADS, places, ids, *attrs, uses, rows, starts,
              tables);
    return {ids, attrs->count, uses, rows, starts, tables, weights};
}

GM_DEVICE gm_quad sum_of_uses(grouping groups, gm_spot spot, int64_t width, const float *dy) {
    int64_t count = groups.ids.rows * groups.ids.width;
    uint32_t row = (uint32_t)groups.rows[spot.row];
    gm_quad sum = {};
    for (int64_t u = groups.starts[spot.row]; u < count && gm_id_of(groups.uses[u]) == row; u++) {
        int64_t example = (uint32_t)groups.uses[u] / (uint32_t)groups.ids.width;
        int64_t bag = example * groups.table_count + groups.tables[spot.row];
        gm_quad x = gm_load(dy + bag * width + spot.column, spot.left);
        GM_EACH(i) sum.at[i] += groups.weights[bag] * x.at[i];
    }
    return sum;
}

static __global__ void sum_uses(gm_extent extent, grouping groups, const float *dy, float *values) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left > 0) gm_store(values + spot.at, spot.left, sum_of_uses(groups, spot, extent.width, dy));
}

static void launch_bag_back(gm_queue *queue, const gm_call *call) {
    grouping groups = group_ids(queue, call);
    GM_LAUNCH_QUADS(queue, sum_uses, gm_as_matrix(call->out[0].type), groups, gm_floats(call->in[2]),
                    gm_floats(call->out[0]));
}

GM_CUDA_OP(bag_back, launch_bag_back, grouping_scratch);

static __global__ void descend(gm_extent extent, grouping groups, int64_t first_held, const float *dy,
                               const float *factor, const gm_rates *rates, float *stack) {
    gm_spot spot = gm_spot_in(extent);
    if (spot.left <= 0 || groups.rows[spot.row] < 0 || *factor == GM_SKIP_UPDATE) return;
    float *row = stack + (groups.rows[spot.row] - first_held) * extent.width + spot.column;
    gm_quad w = gm_load(row, spot.left), sum = sum_of_uses(groups, spot, extent.width, dy);
    GM_EACH(i) w.at[i] -= *factor * rates->lr * sum.at[i];
    gm_store(row, spot.left, w);
}

static void launch_bag_sgd(gm_queue *queue, const gm_call *call) {
    const gm_operand *in = call->in;
    grouping groups = group_ids(queue, call);
    gm_extent touched = {gm_bag_touched(call), gm_columns(in[0].type)};
    GM_LAUNCH_QUADS(queue, descend, touched, groups, ((const gm_bag_attrs *)call->attrs)->first_held, gm_floats(in[2]),
                    gm_floats(in[3]), (const gm_rates *)in[4].data, gm_floats(in[0]));
}

GM_CUDA_OP(bag_sgd, launch_bag_sgd, grouping_scratch);
