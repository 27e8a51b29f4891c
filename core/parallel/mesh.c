#include "core/parallel/mesh.h"

#include <string.h>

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

/* By how many things a taker's count misses its share. */
static double shortfall(int64_t length, const double *shares, const int64_t *counts, int i) {
    return shares[i] * (double)length - (double)counts[i];
}

static void round_shares(int64_t length, int count, const double *shares, int64_t *counts) {
    int64_t left = length;
    for (int i = 0; i < count; i++) left -= counts[i] = (int64_t)(shares[i] * (double)length);
    for (; left > 0; left--) {
        int neediest = 0;
        for (int i = 1; i < count; i++)
            if (shortfall(length, shares, counts, i) >= shortfall(length, shares, counts, neediest)) neediest = i;
        counts[neediest]++;
    }
    for (int i = 0; i < count && length >= count; i++) {
        if (counts[i]) continue;
        int richest = 0;
        for (int other = 1; other < count; other++)
            if (counts[other] > counts[richest]) richest = other;
        counts[richest]--;
        counts[i]++;
    }
}

void gm_share_out(int64_t length, int count, const double *shares, int64_t *edges) {
    int64_t *counts = edges + 1;
    if (shares) round_shares(length, count, shares, counts);
    for (int i = 0; i < count && !shares; i++) counts[i] = length / count + (i >= count - length % count);
    edges[0] = 0;
    for (int i = 0; i < count; i++) edges[i + 1] += edges[i];
}

gm_range gm_own_examples(const gm_mesh *mesh, int64_t batch_size) {
    gm_range all = {0, batch_size};
    if (!mesh) return all;
    gm_ruling batch = {.name = "batch"};
    gm_apply_rules(mesh->rules, &batch, 1);
    if (batch.axis == GM_NO_MESH_AXIS || batch_size < mesh->sizes[batch.axis]) return all;
    int64_t edges[GM_MOST_RANKS + 1];
    gm_share_out(batch_size, mesh->sizes[batch.axis], batch.axis == GM_MESH_DATA ? mesh->shares : NULL, edges);
    int at = mesh->at[batch.axis];
    return (gm_range){edges[at], edges[at + 1] - edges[at]};
}
