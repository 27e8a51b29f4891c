#include "bindings/run/seat.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"
#include "core/base/machine.h"
#include "core/parallel/agreement.h"
#include "core/parallel/mesh_config.h"

/* A launcher binds a rank to cores of its own, or to a socket, or not at all. Ranks that share cores divide them. */
static gm_status share_cores(gm_pool *pool, gm_seat *seat, gm_error *err) {
    gm_world *world = seat->world;
    int mine = gm_first_usable_core(), *firsts = GM_NEW(pool, int, (size_t)world->size), sharers = 1;
    if (!firsts) return gm_out_of_memory(err);
    GM_TRY(gm_vote(world, NULL, err));
    GM_TRY(world->all_gather(world, &mine, sizeof mine, firsts, err));
    for (int i = 0; i < world->size; i++)
        sharers += i != world->rank && world->hosts[i] == world->hosts[world->rank] && firsts[i] == mine;
    if (getenv("OMP_NUM_THREADS")) return GM_OK;
    seat->threads = GM_MAX(1, gm_usable_cores() / sharers);
    /* srun binds to what was asked for, but mpirun by default to less than it has. */
    if (getenv("OMPI_COMM_WORLD_SIZE"))
        seat->idle_cores = gm_cores_of_parent() - gm_usable_cores() * world->local_size / sharers;
    return GM_OK;
}

gm_status gm_take_seat(gm_pool *pool, const gm_train *train, gm_world *world, const gm_listener *listener,
                       gm_seat *seat, gm_error *err) {
    gm_mesh *mesh;
    GM_TRY(gm_make_mesh(pool, train->mesh, gm_rank_count(world), world ? world->hosts : NULL, world ? world->rank : 0,
                        listener, &mesh, err));
    *seat = (gm_seat){.world = world, .mesh = mesh, .listener = listener};
    return world ? share_cores(pool, seat, err) : GM_OK;
}

/* Each rank alone would see all of its host's memory as free. */
static gm_status check_host_memory(const gm_world *world, const gm_learner *learner, gm_error *err) {
    if (!world || strcmp(gm_learner_device(learner), "cpu") != 0) return GM_OK;
    double each = gm_learner_cost(learner).total_bytes, free_bytes = gm_machine_memory();
    if (each * world->local_size <= free_bytes) return GM_OK;
    return gm_fail(err, GM_E_MEMORY,
                   "the model is too large for memory: a host's %d ranks need %s each, and %s is free",
                   world->local_size, gm_show_bytes(each).text, gm_show_bytes(free_bytes).text);
}

gm_status gm_start_learner(const gm_train *train, gm_seat seat, gm_learner *learner, gm_error *err) {
    GM_TRY(gm_check_ranks_alike(seat.world, json_pack("{ss}", "the device", gm_learner_device(learner)), err));
    gm_status fits = gm_learner_check_memory(learner, err);
    GM_TRY(gm_agree(seat.world, fits == GM_OK ? check_host_memory(seat.world, learner, err) : fits, err));
    GM_TRY(gm_agree(seat.world, gm_learner_allocate(learner, err), err));
    if (seat.idle_cores > 0 && !train->threads && strcmp(gm_learner_device(learner), "cpu") == 0)
        gm_tell(seat.listener, GM_NOTE, "mpirun's binding leaves %d of this host's cores idle; try `--bind-to none`",
                seat.idle_cores);
    if (seat.world) seat.world->timeout = ((const gm_mesh_config *)train->mesh->self)->timeout;
    return gm_learner_connect(learner, err);
}

enum { DIFFERENCES_SHOWN = 10 };

static void add_difference(gm_text *lines, int *count, const char *key, const json_t *mine, const json_t *leaders) {
    if (json_equal(mine, leaders) || ++*count > DIFFERENCES_SHOWN) return;
    const json_t *sides[] = {mine, leaders};
    gm_text_add(lines, "\n  %s: ", key);
    for (size_t i = 0; i < GM_COUNT(sides); i++) {
        if (sides[i])
            gm_json_write_plain(lines, sides[i]);
        else
            gm_text_add(lines, "(absent)");
        gm_text_add(lines, "%s", i ? " on rank 0" : " here, ");
    }
}

static gm_status compare_facts(json_t *mine, json_t *leaders, gm_error *err) {
    gm_text lines = {0};
    int count = 0;
    const char *key;
    const json_t *value;
    json_object_foreach(mine, key, value) add_difference(&lines, &count, key, value, json_object_get(leaders, key));
    json_object_foreach(leaders, key, value) {
        if (!json_object_get(mine, key)) add_difference(&lines, &count, key, NULL, value);
    }
    if (count > DIFFERENCES_SHOWN) gm_text_add(&lines, "\n  and %d more", count - DIFFERENCES_SHOWN);
    if (count) gm_error_set(err, "all ranks must run the same experiment, but:%s", gm_text_get(&lines));
    gm_text_free(&lines);
    return count ? GM_E_CONFIG : GM_OK;
}

gm_status gm_check_ranks_alike(gm_world *world, json_t *facts, gm_error *err) {
    json_t *leaders = json_incref(facts);
    gm_status status = facts ? gm_share_json(world, &leaders, err) : gm_out_of_memory(err);
    if (status == GM_OK && !gm_leads(world)) status = compare_facts(facts, leaders, err);
    json_decref(leaders);
    json_decref(facts);
    return gm_agree(world, status, err);
}

gm_status gm_check_configs_alike(gm_world *world, json_t *values, gm_error *err) {
    json_object_del(values, "train.threads");
    return gm_check_ranks_alike(world, values, err);
}

gm_status gm_check_files_alike(gm_world *world, const json_t *files, gm_error *err) {
    json_t *facts = json_object();
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *content = json_deep_copy(json_array_get(files, i));
        const char *path = json_string_value(json_object_get(json_array_get(files, i), "path"));
        json_object_del(content, "path");
        json_object_del(content, "split");
        json_object_del(content, "modified"); /* Each host may have a copy of its own. */
        gm_json_set(&facts, path, content);
    }
    return gm_check_ranks_alike(world, facts, err);
}
