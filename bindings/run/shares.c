#include "bindings/run/shares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/run/setup.h"
#include "bindings/run/stored.h"
#include "core/parallel/agreement.h"
#include "core/parallel/mesh_config.h"
#include "core/train/speed.h"

static const gm_mesh_config *mesh_config(const gm_experiment *experiment) {
    return ((const gm_train *)gm_experiment_train(experiment)->self)->mesh->self;
}

/* A row goes at the pace of its slowest rank. The fastest row gets 1, and two digits are more than a timing has. */
static void weigh_rows(const gm_mesh *mesh, const double *speeds, double *weights) {
    int rows = mesh->sizes[GM_MESH_DATA], columns = mesh->sizes[GM_MESH_MODEL];
    double fastest = 0;
    for (int row = 0; row < rows; row++) {
        weights[row] = INFINITY;
        for (int i = 0; i < columns; i++) weights[row] = fmin(weights[row], speeds[mesh->ranks[row * columns + i]]);
        fastest = fmax(fastest, weights[row]);
    }
    for (int row = 0; row < rows; row++)
        weights[row] = strtod(gm_format("%.2g", fmax(weights[row] / fastest, 1e-6)).text, NULL);
}

static gm_status measure(gm_pool *pool, const gm_object *train, gm_seat seat, double *weights, gm_error *err) {
    gm_learner_options options = gm_model_options(train, NULL, NULL, NULL);
    gm_seat_learner(&options, seat);
    double speed, *speeds = GM_NEW(pool, double, (size_t)seat.world->size);
    if (!speeds) return gm_out_of_memory(err);
    GM_TRY(gm_measure_speed(&options, &speed, err));
    GM_TRY(gm_vote(seat.world, NULL, err));
    GM_TRY(seat.world->all_gather(seat.world, &speed, sizeof speed, speeds, err));
    weigh_rows(seat.mesh, speeds, weights);
    return GM_OK;
}

/* Leaves `override` empty if there is nothing to settle. */
static gm_status find_shares(gm_pool *pool, gm_world *world, const gm_experiment *experiment,
                             const gm_experiment *earlier, const gm_listener *listener, gm_text *override,
                             gm_error *err) {
    const gm_object *train = gm_experiment_train(experiment);
    gm_seat seat;
    GM_TRY(gm_take_seat(pool, train->self, world, NULL, &seat, err));
    size_t rows = (size_t)seat.mesh->sizes[GM_MESH_DATA];
    if (seat.mesh->shares || rows == 1) return GM_OK;
    double *weights = GM_NEW(pool, double, rows);
    if (!weights) return gm_out_of_memory(err);
    const gm_mesh_config *before = earlier ? mesh_config(earlier) : NULL;
    uint32_t kept = before && before->measure_shares && before->shares.count == rows;
    if (kept) memcpy(weights, before->shares.items, rows * sizeof *weights);
    GM_TRY(gm_vote(world, &kept, err));
    GM_TRY(kept ? gm_share_bytes(world, weights, rows * sizeof *weights, err)
                : measure(pool, train, seat, weights, err));
    for (size_t i = 0; i < rows; i++)
        gm_text_add(override, "%s%s", i ? "," : "train.mesh.shares=[", gm_show_real(weights[i]).text);
    gm_text_add(override, "]");
    gm_tell(listener, GM_NOTE, "%s %s", kept ? "keeping the run's measured" : "measured", gm_text_get(override));
    return override->failed ? gm_out_of_memory(err) : GM_OK;
}

gm_status gm_settle_shares(gm_world *world, const gm_experiment *experiment, const gm_experiment *earlier,
                           const gm_listener *listener, gm_experiment **settled, gm_error *err) {
    *settled = NULL;
    if (gm_rank_count(world) == 1 || !mesh_config(experiment)->measure_shares) return GM_OK;
    gm_pool pool = {0};
    gm_text override = {0};
    gm_status status = find_shares(&pool, world, experiment, earlier, listener, &override, err);
    if (status == GM_OK && override.size)
        status = gm_reload_experiment(experiment, (gm_strings){(const char *[]){gm_text_get(&override)}, 1}, listener,
                                      settled, err);
    gm_text_free(&override);
    gm_pool_free(&pool);
    return status;
}
