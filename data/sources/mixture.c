/* Stored runs resume through this order: it must never change. */
#include "data/sources/mixture.h"

__extension__ typedef __int128 wide;

gm_status gm_weigh_mixture(gm_pool *pool, gm_mixture *mixture, gm_reals weights, gm_error *err) {
    const int64_t *edges = mixture->edges;
    mixture->quotas = mixture->edges;
    if (!weights.count) return GM_OK;
    double *shares = GM_NEW(pool, double, weights.count), sum = 0;
    mixture->quotas = GM_NEW(pool, int64_t, weights.count + 1);
    if (!shares || !mixture->quotas) return gm_out_of_memory(err);
    for (int i = 0; i < mixture->count; i++) sum += shares[i] = weights.items[i] * (double)(edges[i + 1] - edges[i]);
    for (int i = 0; i < mixture->count; i++) shares[i] /= sum;
    gm_share_out(edges[mixture->count], mixture->count, shares, mixture->quotas);
    return GM_OK;
}

/* Each set takes evenly spaced places among those that the sets before it have left. */
int64_t gm_pick_from_mixture(const gm_mixture *mixture, gm_pick pick) {
    const int64_t *quotas = mixture->quotas, *edges = mixture->edges;
    for (int i = 0;; i++) {
        int64_t quota = quotas[i + 1] - quotas[i], places = quotas[mixture->count] - quotas[i];
        int64_t taken = (int64_t)((wide)pick.index * quota / places);
        if ((wide)(pick.index + 1) * quota / places > taken)
            return edges[i] + (int64_t)(((wide)pick.pass * quota + taken) % (edges[i + 1] - edges[i]));
        pick.index -= taken;
    }
}
