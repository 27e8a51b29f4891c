#include "tests/support/thread_mesh.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "core/ops/exchange/op.h"
#include "core/partition/partition.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

enum { MOST_IN_BUCKET = 256 };

typedef struct {
    const gm_transfer *transfer;
    const char *from;
    char *to;
} parcel;

typedef struct {
    gm_links links;
    thread_mesh *m;
    int rank;
    parcel parcels[GM_MOST_OPEN_BUCKETS][MOST_IN_BUCKET];
    int counts[GM_MOST_OPEN_BUCKETS];
    int filling; /* The bucket that has not been closed, or -1. */
    gm_job job;
    gm_status status;
    gm_error error;
} thread_rank;

typedef struct thread_network {
    thread_rank ranks[MOST_THREAD_RANKS];
    pthread_barrier_t barrier;
    atomic_bool misused;
    bool initialized;
} thread_network;

static size_t arriving_bytes(const gm_mesh *mesh, const gm_transfer *t) {
    int at = mesh->at[t->axis];
    if (t->collective == GM_REDUCE_SCATTER)
        return (size_t)(t->from_edges[at + 1] - t->from_edges[at]) * t->element_size;
    return (size_t)(t->collective == GM_ALL_REDUCE ? t->count : t->to_edges[mesh->sizes[t->axis]]) * t->element_size;
}

static bool start(gm_links *links, const gm_transfer *transfer, const void *from, void *to) {
    thread_rank *r = (thread_rank *)links;
    int *count = &r->counts[transfer->bucket];
    if (r->filling < 0 ? *count != 0 : r->filling != transfer->bucket) r->m->network->misused = true;
    if (*count == MOST_IN_BUCKET) abort();
    r->filling = transfer->closes_bucket ? -1 : transfer->bucket;
    r->parcels[transfer->bucket][(*count)++] = (parcel){transfer, from, to};
    if (from != to) memset(to, 0xFF, arriving_bytes(&r->m->meshes[r->rank], transfer));
    return true;
}

/* Adds or copies what the rank at `place` has for this one. False if the two disagree about it. */
static bool receive(const gm_mesh *mesh, const gm_transfer *own, parcel peer, int place, char *result) {
    const gm_transfer *t = peer.transfer;
    if (!t || t->collective != own->collective || t->axis != own->axis) return false;
    int at = mesh->at[own->axis];
    int64_t sent = t->from_edges ? t->from_edges[at + 1] - t->from_edges[at] : t->count;
    if (t->collective == GM_ALL_GATHER) sent = t->to_edges[place + 1] - t->to_edges[place];
    const char *from = peer.from + (t->from_edges ? (size_t)t->from_edges[at] * t->element_size : 0);
    if (own->to_edges) {
        if (sent < 1 || sent != own->to_edges[place + 1] - own->to_edges[place]) return false;
        memcpy(result + (size_t)own->to_edges[place] * t->element_size, from, (size_t)sent * t->element_size);
        return true;
    }
    if (sent != (own->from_edges ? own->from_edges[at + 1] - own->from_edges[at] : own->count)) return false;
    for (int64_t i = 0; i < sent; i++) ((float *)result)[i] += ((const float *)from)[i];
    return true;
}

static bool finish(gm_links *links, int bucket) {
    thread_rank *r = (thread_rank *)links;
    thread_network *network = r->m->network;
    const gm_mesh *mesh = &r->m->meshes[r->rank];
    for (int i = 0; i < r->counts[bucket]; i++) {
        parcel own = r->parcels[bucket][i];
        gm_mesh_axis on = own.transfer->axis;
        size_t bytes = arriving_bytes(mesh, own.transfer);
        char *result = calloc(bytes, 1);
        pthread_barrier_wait(&network->barrier);
        for (int place = 0; place < mesh->sizes[on]; place++) {
            int peer = r->rank + (place - mesh->at[on]) * (on == GM_MESH_DATA ? mesh->sizes[GM_MESH_MODEL] : 1);
            if (!receive(mesh, own.transfer, network->ranks[peer].parcels[bucket][i], place, result))
                network->misused = true;
        }
        pthread_barrier_wait(&network->barrier);
        memcpy(own.to, result, bytes);
        free(result);
    }
    r->counts[bucket] = 0;
    return true;
}

static void do_nothing(gm_links *links) { (void)links; }

void open_thread_mesh(thread_mesh *m, gm_mesh shape, gm_precision precision) {
    *m = (thread_mesh){.size = shape.sizes[GM_MESH_DATA] * shape.sizes[GM_MESH_MODEL],
                       .network = calloc(1, sizeof *m->network)};
    assert_true(m->network && m->size <= MOST_THREAD_RANKS);
    pthread_barrier_init(&m->network->barrier, NULL, (unsigned)m->size);
    for (int rank = 0; rank < m->size; rank++) {
        shape.at[GM_MESH_DATA] = rank / shape.sizes[GM_MESH_MODEL];
        shape.at[GM_MESH_MODEL] = rank % shape.sizes[GM_MESH_MODEL];
        m->meshes[rank] = shape;
        m->network->ranks[rank] =
            (thread_rank){.links = {.start = start, .finish = finish, .progress = do_nothing, .close = do_nothing},
                          .m = m,
                          .rank = rank,
                          .filling = -1};
        gm_engine *engine = &m->engines[rank];
        *engine = open_engine((engine_setup){0});
        engine->precision = precision;
        engine->partition = gm_partition;
        engine->variables.cutter.mesh = &m->meshes[rank];
        engine->variables.device->links = &m->network->ranks[rank].links;
    }
}

void close_thread_mesh(thread_mesh *m) {
    for (int rank = 0; rank < m->size; rank++) close_engine(&m->engines[rank]);
    pthread_barrier_destroy(&m->network->barrier);
    free(m->network);
}

static void *run_rank(void *context) {
    thread_rank *r = context;
    r->status = gm_run(&r->m->engines[r->rank], r->job, &r->m->results[r->rank], &r->error);
    return NULL;
}

static void check_same_results(gm_results a, gm_results b) {
    for (size_t i = 0; i < a.count; i++)
        assert_memory_equal(a.arrays[i].data, b.arrays[i].data, (size_t)gm_bytes(&a.arrays[i].type));
}

/* Of the starts and ends of its transfers, in their order. */
static gm_key outline_transfers(const gm_plan *plan) {
    gm_key key = 0;
    for (const gm_call *call = plan->calls; call < plan->calls + plan->count; call++) {
        if (!call->op->communicates) continue;
        const gm_exchange_attrs *attrs = call->attrs;
        const gm_transfer *t = attrs->transfer;
        const int64_t facts[] = {t->collective, t->axis, t->bucket, t->closes_bucket, attrs->nominal_bytes};
        key = gm_key_named(key, call->op->name);
        for (size_t i = 0; i < GM_COUNT(facts); i++) key = gm_key_with(key, (uint64_t)facts[i]);
    }
    return key;
}

gm_status run_on_thread_mesh(thread_mesh *m, gm_job job, gm_error *err) {
    thread_network *network = m->network;
    const gm_plan *first;
    GM_TRY(gm_engine_plan(m->engines, job, &first, err));
    for (gm_engine *engine = m->engines; engine < m->engines + m->size; engine++) {
        const gm_plan *plan;
        GM_TRY(gm_engine_plan(engine, job, &plan, err));
        if (outline_transfers(plan) != outline_transfers(first)) /* Running it might never end. */
            return gm_fail(err, GM_E_RANKS, "rank %td plans other transfers than rank 0", engine - m->engines);
        GM_TRY(gm_engine_allocate(engine, err));
        if (!network->initialized) GM_TRY(gm_variables_initialize(&engine->variables, err));
        if (engine->arena) memset(engine->arena, 0xFF, (size_t)engine->arena_bytes);
    }
    network->initialized = true;
    pthread_t threads[MOST_THREAD_RANKS];
    for (int rank = 0; rank < m->size; rank++) {
        network->ranks[rank].job = job;
        assert_int_equal(pthread_create(&threads[rank], NULL, run_rank, &network->ranks[rank]), 0);
    }
    for (int rank = 0; rank < m->size; rank++) pthread_join(threads[rank], NULL);
    assert_false(network->misused);
    for (int rank = 0; rank < m->size; rank++) {
        assert_ok(network->ranks[rank].status, &network->ranks[rank].error);
        check_same_results(m->results[rank], m->results[0]);
    }
    return GM_OK;
}
