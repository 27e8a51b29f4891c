#include "core/backends/cpu/kernel.h"
#include "core/ops/bag/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/embedding/sort.h"
#include "core/ops/update/op.h"

/* Rows lie all over memory, so each is asked for this many lookups before its turn. */
enum { LOOKUPS_AHEAD = 32 };

/* One table's part of a call. */
typedef struct {
    gm_bag_table table;
    gm_held_ids held;
    int64_t first_row; /* That of id 0, counted in the input: it may lie before the start. */
} lookup;

static lookup lookup_of(const gm_bag_attrs *attrs, int index) {
    gm_bag_table table = attrs->tables[index];
    return (lookup){table, gm_held_ids_of(table, attrs->first_held, attrs->held), table.first_row - attrs->first_held};
}

GM_INLINE void add_multiple(float *to, const float *from, float factor, int64_t count) {
    GM_SIMD for (int64_t i = 0; i < count; i++) to[i] += factor * from[i];
}

/* What one thread does of a forward pass or of a descent: some examples, or some rows of each table. */
typedef struct {
    int64_t begin, end; /* Of the examples. */
    lookup lookups[GM_MOST_STACKED];
    float step; /* For a descent: what the gradient is multiplied by. */
} walk;

/* Example by example, so that only the rows are out of order. */
GM_INLINE void walk_bags(const gm_call *call, const walk *w, bool descends, int64_t width) {
    const gm_bag_attrs *attrs = call->attrs;
    gm_operand stack = call->in[0];
    int64_t slots = gm_columns(call->in[1].type), ahead = GM_CEIL_DIV(LOOKUPS_AHEAD, slots);
    for (int64_t example = w->begin; example < w->end; example++) {
        const int32_t *ids = (const int32_t *)call->in[1].data + example * slots;
        const int32_t *later = example + ahead < w->end ? ids + ahead * slots : ids;
        for (int index = 0; index < attrs->count; index++) {
            lookup l = w->lookups[index];
            float *vector =
                gm_floats_at(descends ? call->in[2] : call->out[0], (example * attrs->count + index) * width);
            if (!descends) gm_fill_floats(vector, 0, width);
            if (!l.held.count) continue;
            float weight = gm_bag_weight(l.table, attrs->mean, ids + l.table.first_slot) * (descends ? w->step : 1);
            for (int32_t i = l.table.first_slot; i < l.table.first_slot + l.table.slots; i++) {
                if (gm_is_held(l.held, later[i]))
                    gm_prefetch_floats(gm_floats_at(stack, (l.first_row + later[i]) * width), width);
                if (!gm_is_held(l.held, ids[i])) continue;
                float *row = gm_floats_at(stack, (l.first_row + ids[i]) * width);
                add_multiple(descends ? row : vector, descends ? vector : row, weight, width);
            }
        }
    }
}

/* At a width that the compiler knows, a row is a few instructions without a loop. */
GM_INLINE void walk_at_width(const gm_call *call, const walk *w, bool descends) {
    int64_t width = gm_columns(call->in[0].type);
    switch (width) {
    case 16: walk_bags(call, w, descends, 16); break;
    case 32: walk_bags(call, w, descends, 32); break;
    case 64: walk_bags(call, w, descends, 64); break;
    default: walk_bags(call, w, descends, width);
    }
}

static void pool_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    const gm_bag_attrs *attrs = call->attrs;
    walk w = {.begin = share.begin, .end = share.end};
    for (int index = 0; index < attrs->count; index++) w.lookups[index] = lookup_of(attrs, index);
    walk_at_width(call, &w, false);
}

bool GM_CPU(bag)(const gm_call *call) {
    const gm_type *ids = call->in[1].type;
    gm_parallel(call, gm_rows(ids), (double)(gm_columns(ids) * gm_columns(call->in[0].type)), pool_share, NULL);
    return true;
}

/* The items are the slots of the ids. A share with part of a table's slots takes that part of its rows instead, so no
 * two threads change one row, and each row's changes come in the order of the examples. */
static void descend_share(const gm_call *call, void *context, gm_share share) {
    const gm_bag_attrs *attrs = call->attrs;
    walk w = {.end = gm_rows(call->in[1].type), .step = *(const float *)context};
    for (int index = 0; index < attrs->count; index++) {
        lookup l = lookup_of(attrs, index);
        int64_t slots = l.table.slots, rows = l.held.count;
        int64_t first = rows * GM_MIN(GM_MAX(share.begin - l.table.first_slot, 0), slots) / slots;
        int64_t end = rows * GM_MIN(GM_MAX(share.end - l.table.first_slot, 0), slots) / slots;
        l.held = (gm_held_ids){l.held.first + (int32_t)first, (int32_t)(end - first)};
        w.lookups[index] = l;
    }
    walk_at_width(call, &w, true);
}

bool GM_CPU(bag_sgd)(const gm_call *call) {
    const gm_type *ids = call->in[1].type;
    float factor = *(const float *)call->in[3].data, step = -factor * ((const gm_rates *)call->in[4].data)->lr;
    if (factor != GM_SKIP_UPDATE)
        gm_parallel(call, gm_columns(ids), (double)(gm_rows(ids) * gm_columns(call->in[0].type)), descend_share, &step);
    return true;
}

/* The scratch memory. A use's place is its example. */
typedef struct {
    gm_id_use *uses;
    gm_use_span *spans;
    float *weights;
    const gm_id_use *sorted[GM_MOST_STACKED];
} grouping;

static int32_t list_uses(const gm_call *call, int index, float *weights, gm_id_use *uses) {
    const gm_bag_attrs *attrs = call->attrs;
    lookup l = lookup_of(attrs, index);
    int64_t batch = gm_rows(call->in[1].type), slots = gm_columns(call->in[1].type);
    int32_t count = 0;
    for (int64_t example = 0; example < batch; example++) {
        const int32_t *bag = (const int32_t *)call->in[1].data + example * slots + l.table.first_slot;
        weights[index * batch + example] = gm_bag_weight(l.table, attrs->mean, bag);
        for (int32_t i = 0; i < l.table.slots; i++)
            if (gm_is_held(l.held, bag[i])) uses[count++] = (gm_id_use){bag[i], (int32_t)example};
    }
    return count;
}

/* Each table is sorted by itself, which stays in the cache. */
static void group_table(const gm_call *call, grouping *groups, int index) {
    lookup l = lookup_of(call->attrs, index);
    int64_t batch = gm_rows(call->in[1].type);
    gm_id_use *uses = groups->uses + 2 * batch * l.table.first_slot;
    int32_t count = list_uses(call, index, groups->weights, uses);
    uses = gm_sort_by_id(uses, uses + batch * l.table.slots, count, l.table.rows);

    int32_t *rows = (int32_t *)call->out[1].data + l.table.first_touched, touched = 0;
    gm_use_span *spans = groups->spans + l.table.first_touched;
    for (int32_t i = 0, end = 0; i < count; i = end) {
        while (end < count && uses[end].id == uses[i].id) end++;
        rows[touched] = l.table.first_row + uses[i].id;
        spans[touched++] = (gm_use_span){i, end};
    }
    for (int64_t most = gm_most_touched(l.table, l.held, batch); touched < most; touched++) {
        rows[touched] = -1;
        spans[touched] = (gm_use_span){0, 0};
    }
    groups->sorted[index] = uses;
}

/* The items are the slots of the ids, which spreads the tables by their work. */
static void group_share(const gm_call *call, void *context, gm_share share) {
    const gm_bag_attrs *attrs = call->attrs;
    for (int index = 0; index < attrs->count; index++) {
        int64_t middle = attrs->tables[index].first_slot + attrs->tables[index].slots / 2;
        if (middle >= share.begin && middle < share.end) group_table(call, context, index);
    }
}

static void sum_share(const gm_call *call, void *context, gm_share share) {
    const gm_bag_attrs *attrs = call->attrs;
    const grouping *groups = context;
    int64_t width = gm_columns(call->out[0].type), batch = gm_rows(call->in[1].type);
    for (int64_t row = share.begin, index = 0; row < share.end; row++) {
        while (index + 1 < attrs->count && attrs->tables[index + 1].first_touched <= row) index++;
        float *sum = gm_floats_at(call->out[0], row * width);
        gm_fill_floats(sum, 0, width);
        for (int32_t i = groups->spans[row].begin; i < groups->spans[row].end; i++) {
            int64_t example = groups->sorted[index][i].place;
            const float *dy = gm_floats_at(call->in[2], (example * attrs->count + index) * width);
            add_multiple(sum, dy, groups->weights[index * batch + example], width);
        }
    }
}

bool GM_CPU(bag_back)(const gm_call *call) {
    const gm_type *ids = call->in[1].type;
    int64_t touched = gm_elements(call->out[1].type);
    grouping groups = {.uses = call->scratch};
    groups.spans = (gm_use_span *)(groups.uses + 2 * gm_elements(ids));
    groups.weights = (float *)(groups.spans + touched);
    gm_parallel(call, gm_columns(ids), 16.0 * (double)gm_rows(ids), group_share, &groups);
    double cost = (double)gm_elements(ids) * (double)gm_columns(call->out[0].type) / (double)touched;
    gm_parallel(call, touched, cost, sum_share, &groups);
    return true;
}
