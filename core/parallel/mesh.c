#include "core/parallel/mesh.h"

#include <string.h>

#include "core/base/macros.h"

const char *const gm_mesh_axis_names[GM_MESH_AXES] = {"data", "model"};

static bool is_taken(gm_mesh_axis axis, const gm_ruling *rulings, int count) {
    for (int i = 0; i < count && axis != GM_NO_MESH_AXIS; i++)
        if (rulings[i].axis == axis) return true;
    return false;
}

void gm_apply_rules(gm_rules rules, gm_ruling *rulings, int count) {
    for (int i = 0; i < count; i++)
        if (!rulings[i].decided) rulings[i].axis = GM_NO_MESH_AXIS;
    for (const gm_rule *rule = rules.items; rule < rules.items + rules.count; rule++) {
        for (int i = 0; i < count; i++) {
            if (rulings[i].decided || strcmp(rulings[i].name, rule->name) != 0) continue;
            if (!is_taken(rule->axis, rulings, count)) rulings[i] = (gm_ruling){rulings[i].name, true, rule->axis};
            break;
        }
    }
}

gm_mesh_axis gm_batch_axis(const gm_mesh *mesh) {
    gm_ruling batch = {.name = "batch"};
    gm_apply_rules(mesh->rules, &batch, 1);
    return batch.axis;
}

/* By how much a taker's share is rounded down, in units of 2^-62. */
static int64_t shortfall(int64_t length, double share) {
    double exact = share * (double)length;
    return (int64_t)((exact - (double)(int64_t)exact) * 0x1p62);
}

static int64_t count_as_short(int64_t length, int count, const double *shares, int64_t least) {
    int64_t found = 0;
    for (int i = 0; i < count; i++) found += shortfall(length, shares[i]) >= least;
    return found;
}

/* This runs in every step, so it neither allocates nor searches once for each thing that is left. */
static void round_shares(int64_t length, int count, const double *shares, int64_t *counts) {
    int64_t left = length, bar = 0; /* The highest shortfall that at least `left` takers have. */
    for (int i = 0; i < count; i++) left -= counts[i] = (int64_t)(shares[i] * (double)length);
    for (int64_t bit = INT64_C(1) << 61; bit; bit /= 2)
        if (count_as_short(length, count, shares, bar + bit) >= left) bar += bit;
    int64_t at_bar = left - count_as_short(length, count, shares, bar + 1);
    for (int i = count - 1; i >= 0; i--) {
        int64_t missed = shortfall(length, shares[i]);
        counts[i] += missed > bar || (missed == bar && at_bar-- > 0);
    }
}

/* Each who has nothing gets one from whoever has most, the first among equals. */
static void leave_nobody_out(int count, int64_t *counts) {
    int64_t owed = 0, most = 0;
    for (int i = 0; i < count; i++) {
        owed += !counts[i];
        counts[i] = GM_MAX(counts[i], 1);
        most = GM_MAX(most, counts[i]);
    }
    for (; owed; most--) {
        for (int i = 0; i < count && owed; i++) {
            if (counts[i] < most) continue;
            counts[i]--;
            owed--;
        }
    }
}

void gm_share_out(int64_t length, int count, const double *shares, int64_t *edges) {
    int64_t *counts = edges + 1;
    if (shares) round_shares(length, count, shares, counts);
    if (shares && length >= count) leave_nobody_out(count, counts);
    for (int i = 0; i < count && !shares; i++) counts[i] = length / count + (i >= count - length % count);
    edges[0] = 0;
    for (int i = 0; i < count; i++) edges[i + 1] += edges[i];
}

gm_range gm_own_examples(const gm_mesh *mesh, int64_t batch_size) {
    gm_range all = {0, batch_size};
    gm_mesh_axis on = mesh ? gm_batch_axis(mesh) : GM_NO_MESH_AXIS;
    if (on == GM_NO_MESH_AXIS || batch_size < mesh->sizes[on]) return all;
    int64_t edges[GM_MOST_RANKS + 1];
    gm_share_out(batch_size, mesh->sizes[on], on == GM_MESH_DATA ? mesh->shares : NULL, edges);
    int at = mesh->at[on];
    return (gm_range){edges[at], edges[at + 1] - edges[at]};
}
