/* Peers over NCCL, which is loaded only when ranks connect. Communicators are non-blocking, so that setting up a
 * connection has a deadline too. Both axes share one stream: all ranks then run their transfers in one order, without
 * which two communicators can deadlock. */
#include "core/backends/cuda/peers.cuh"

#ifndef GM_HAS_NCCL

void gm_connect_peers(gm_queue *queue, int, gm_world *, const gm_mesh *) {
    queue->status = gm_fail(&queue->error, GM_E_DEVICE,
                            "several GPUs need NCCL, and nccl.h was not found when gimlet was built; install NCCL and "
                            "build again, or set train.device=cpu");
}

#else

#include <dlfcn.h>
#include <nccl.h>
#include <stdlib.h>
#include <string.h>

extern "C" {
#include "core/parallel/waiting.h"
}

// clang-format off
#define NCCL_FUNCTIONS(each)                                                                                           \
    each(GetUniqueId) each(CommInitRankConfig) each(CommFinalize) each(CommDestroy) each(CommAbort)                    \
    each(CommGetAsyncError) each(GetErrorString) each(GetLastError) each(GroupStart) each(GroupEnd) each(AllReduce)    \
    each(ReduceScatter) each(Reduce) each(AllGather) each(Broadcast) each(Send) each(Recv)
// clang-format on

#define DECLARE(name) decltype(nccl##name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct { NCCL_FUNCTIONS(DECLARE) } nccl;

typedef struct {
    gm_peers peers;
    gm_world *world;
    const gm_mesh *mesh;
    ncclComm_t comms[GM_MESH_AXES];
    cudaStream_t stream;
    cudaEvent_t ready, done[GM_MOST_OPEN_BUCKETS], runs[2];
    bool is_pending[GM_MOST_OPEN_BUCKETS];
    bool is_in_group;
    int turn; /* Of `runs`. */
} nccl_peers;

static nccl_peers *peers_of(gm_queue *queue) { return (nccl_peers *)queue->peers; }

static bool check(gm_queue *queue, ncclResult_t result, const char *call) {
    if (result != ncclSuccess && result != ncclInProgress && queue->status == GM_OK) {
        const char *detail = nccl.GetLastError(NULL);
        queue->status =
            gm_fail(&queue->error, GM_E_RANKS, "NCCL failed on rank %d, in %s: %s%s%s", peers_of(queue)->world->rank,
                    call, nccl.GetErrorString(result), *detail ? "; " : "", detail);
    }
    return queue->status == GM_OK;
}

#define GM_NCCL(queue, name, ...) ((queue)->status == GM_OK && check(queue, nccl.name(__VA_ARGS__), "nccl" #name))

/* Whether a communicator is still at its last call. Takes note of their failures. */
static bool is_nccl_busy(gm_queue *queue, const char *what) {
    bool is_busy = false;
    for (ncclComm_t comm : peers_of(queue)->comms) {
        ncclResult_t state = ncclSuccess;
        if (comm && GM_NCCL(queue, CommGetAsyncError, comm, &state)) check(queue, state, what);
        is_busy = is_busy || state == ncclInProgress;
    }
    return is_busy;
}

static bool keep_waiting(gm_queue *queue, gm_waiting *waiting, const char *what) {
    if (queue->status == GM_OK && !gm_keep_waiting(waiting, false))
        queue->status =
            gm_fail(&queue->error, GM_E_RANKS, "rank %d waited %g s for the other ranks, in %s: " GM_TIMEOUT_ADVICE,
                    peers_of(queue)->world->rank, waiting->timeout, what);
    return queue->status == GM_OK;
}

static void await_nccl(gm_queue *queue, const char *what) {
    gm_waiting waiting = gm_begin_waiting(peers_of(queue)->world->timeout);
    while (is_nccl_busy(queue, what) && keep_waiting(queue, &waiting, what)) {
    }
}

static void await_gpu(gm_queue *queue, cudaEvent_t event) {
    const char *what = "the transfers between GPUs";
    gm_waiting waiting = gm_begin_waiting(peers_of(queue)->world->timeout);
    do {
        cudaError_t state = event ? cudaEventQuery(event) : cudaStreamQuery(queue->stream);
        is_nccl_busy(queue, what); /* Work that has failed may also end, with wrong results. */
        if (state == cudaErrorNotReady) continue;
        gm_check(queue, state, event ? "cudaEventQuery" : "cudaStreamQuery");
        return;
    } while (keep_waiting(queue, &waiting, what));
}

static void pace(gm_queue *queue) {
    nccl_peers *self = peers_of(queue);
    GM_CUDA(queue, cudaEventRecord, self->runs[self->turn], queue->stream);
    self->turn = 1 - self->turn;
    gm_await(queue, self->runs[self->turn]);
}

/* One transfer, with its parts in bytes. */
struct transfer_call {
    const gm_transfer *transfer;
    const char *from;
    char *to;
    ncclComm_t comm;
    cudaStream_t stream;
    int places;

    size_t offset(const int64_t *edges, int part) const { return (size_t)edges[part] * transfer->element_size; }
    size_t bytes(const int64_t *edges, int part) const { return offset(edges, part + 1) - offset(edges, part); }
    bool is_even(const int64_t *edges) const {
        for (int i = 1; i < places; i++)
            if (bytes(edges, i) != bytes(edges, 0)) return false;
        return true;
    }
};

static void reduce_scatter(gm_queue *queue, const transfer_call &c) {
    const int64_t *edges = c.transfer->from_edges;
    if (c.is_even(edges)) {
        GM_NCCL(queue, ReduceScatter, c.from, c.to, (size_t)edges[1], ncclFloat32, ncclSum, c.comm, c.stream);
        return;
    }
    for (int i = 0; i < c.places; i++)
        GM_NCCL(queue, Reduce, c.from + c.offset(edges, i), c.to, (size_t)(edges[i + 1] - edges[i]), ncclFloat32,
                ncclSum, i, c.comm, c.stream);
}

static void all_gather(gm_queue *queue, const transfer_call &c) {
    const int64_t *edges = c.transfer->to_edges;
    if (c.is_even(edges)) {
        GM_NCCL(queue, AllGather, c.from, c.to, c.bytes(edges, 0), ncclUint8, c.comm, c.stream);
        return;
    }
    for (int i = 0; i < c.places; i++)
        GM_NCCL(queue, Broadcast, c.from, c.to + c.offset(edges, i), c.bytes(edges, i), ncclUint8, i, c.comm, c.stream);
}

static void all_to_all(gm_queue *queue, const transfer_call &c) {
    const int64_t *sent = c.transfer->from_edges, *got = c.transfer->to_edges;
    for (int i = 0; i < c.places; i++) {
        GM_NCCL(queue, Send, c.from + c.offset(sent, i), c.bytes(sent, i), ncclUint8, i, c.comm, c.stream);
        GM_NCCL(queue, Recv, c.to + c.offset(got, i), c.bytes(got, i), ncclUint8, i, c.comm, c.stream);
    }
}

static void add_to_group(gm_queue *queue, const transfer_call &c) {
    switch (c.transfer->collective) {
    case GM_ALL_REDUCE:
        GM_NCCL(queue, AllReduce, c.from, c.to, (size_t)c.transfer->count, ncclFloat32, ncclSum, c.comm, c.stream);
        break;
    case GM_REDUCE_SCATTER: reduce_scatter(queue, c); break;
    case GM_ALL_GATHER: all_gather(queue, c); break;
    case GM_ALL_TO_ALL: all_to_all(queue, c); break;
    }
}

/* The stream must wait before the group's first call: that is when NCCL looks whether it is being captured. */
static bool open_bucket(gm_queue *queue) {
    nccl_peers *self = peers_of(queue);
    GM_CUDA(queue, cudaEventRecord, self->ready, queue->stream);
    GM_CUDA(queue, cudaStreamWaitEvent, self->stream, self->ready, 0);
    return self->is_in_group = GM_NCCL(queue, GroupStart);
}

static void close_bucket(gm_queue *queue, const gm_transfer *last) {
    nccl_peers *self = peers_of(queue);
    check(queue, nccl.GroupEnd(), "ncclGroupEnd"); /* Even after a failure. */
    self->is_in_group = false;
    await_nccl(queue, gm_describe_collective(last->collective)); /* Until then, it is not on the stream. */
    self->is_pending[last->bucket] = GM_CUDA(queue, cudaEventRecord, self->done[last->bucket], self->stream);
    /* Launching a kernel may block: to load it, or when too many are queued. Launching a graph is paced instead. */
    if (!queue->is_capturing) gm_await(queue, self->done[last->bucket]);
}

static void start(gm_queue *queue, const gm_transfer *transfer, const void *from, void *to) {
    nccl_peers *self = peers_of(queue);
    if (!self->is_in_group && !open_bucket(queue)) return;
    add_to_group(queue, {transfer, (const char *)from, (char *)to, self->comms[transfer->axis], self->stream,
                         self->mesh->sizes[transfer->axis]});
    if (transfer->closes_bucket || queue->status != GM_OK) close_bucket(queue, transfer);
}

static void finish(gm_queue *queue, int bucket) {
    nccl_peers *self = peers_of(queue);
    if (self->is_pending[bucket]) GM_CUDA(queue, cudaStreamWaitEvent, queue->stream, self->done[bucket], 0);
    self->is_pending[bucket] = false;
}

static void destroy_event(gm_queue *queue, cudaEvent_t event) {
    if (event) gm_check(queue, cudaEventDestroy(event), "cudaEventDestroy");
}

static void close_peers(gm_queue *queue) {
    nccl_peers *self = peers_of(queue);
    for (ncclComm_t comm : self->comms)
        if (comm && GM_NCCL(queue, CommFinalize, comm)) await_nccl(queue, "ncclCommFinalize");
    for (ncclComm_t comm : self->comms)
        if (comm) (queue->status == GM_OK ? nccl.CommDestroy : nccl.CommAbort)(comm);
    destroy_event(queue, self->ready);
    for (cudaEvent_t event : self->done) destroy_event(queue, event);
    for (cudaEvent_t event : self->runs) destroy_event(queue, event);
    if (self->stream) gm_check(queue, cudaStreamDestroy(self->stream), "cudaStreamDestroy");
    free(self);
    queue->peers = NULL;
}

/* The library is never closed: it keeps threads. */
static void load_nccl(gm_queue *queue) {
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library;
#define LOAD(name) is_whole = is_whole && (nccl.name = (decltype(nccl.name))dlsym(library, "nccl" #name));
    NCCL_FUNCTIONS(LOAD)
    if (!is_whole)
        queue->status = gm_fail(&queue->error, GM_E_DEVICE,
                                "several GPUs need NCCL 2.14 or later, which cannot be loaded (%s)", dlerror());
}

static void make_stream(gm_queue *queue, nccl_peers *self) {
    int least = 0, greatest = 0; /* Other ranks wait for a transfer, so it goes before waiting kernels. */
    GM_CUDA(queue, cudaDeviceGetStreamPriorityRange, &least, &greatest);
    GM_CUDA(queue, cudaStreamCreateWithPriority, &self->stream, cudaStreamNonBlocking, greatest);
    GM_CUDA(queue, cudaEventCreateWithFlags, &self->ready, cudaEventDisableTiming);
    for (cudaEvent_t &event : self->done) GM_CUDA(queue, cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
    for (cudaEvent_t &event : self->runs) GM_CUDA(queue, cudaEventCreateWithFlags, &event, cudaEventDisableTiming);
}

/* What each rank tells the others before they connect. */
typedef struct {
    bool is_ready;
    cudaUUID_t card;
    ncclUniqueId ids[GM_MESH_AXES]; /* From the first place along each axis. */
} greeting;

static greeting make_greeting(gm_queue *queue, int card, const gm_mesh *mesh) {
    greeting own = {};
    cudaDeviceProp properties;
    if (GM_CUDA(queue, cudaGetDeviceProperties, &properties, card)) own.card = properties.uuid;
    for (int axis = 0; axis < GM_MESH_AXES; axis++)
        if (mesh->at[axis] == 0) GM_NCCL(queue, GetUniqueId, &own.ids[axis]);
    own.is_ready = queue->status == GM_OK;
    return own;
}

/* Every rank comes to the same end, so none is left waiting in NCCL. */
static gm_status check_greetings(const gm_world *world, const greeting *all, gm_error *err) {
    for (int rank = 0; rank < world->size; rank++) {
        if (!all[rank].is_ready) return gm_fail(err, GM_E_DEVICE, "rank %d cannot start NCCL", rank);
        for (int other = 0; other < rank; other++)
            if (world->hosts[other] == world->hosts[rank] &&
                memcmp(&all[other].card, &all[rank].card, sizeof(cudaUUID_t)) == 0)
                return gm_fail(err, GM_E_CONFIG,
                               "ranks %d and %d have the same GPU, but each needs its own; start no more ranks on a "
                               "host than it has visible GPUs, or set train.device=cpu",
                               other, rank);
    }
    return GM_OK;
}

static void join_axis(gm_queue *queue, nccl_peers *self, int axis, const greeting *all) {
    const gm_mesh *mesh = self->mesh;
    int first = axis == GM_MESH_DATA ? mesh->at[GM_MESH_MODEL] : mesh->at[GM_MESH_DATA] * mesh->sizes[GM_MESH_MODEL];
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    if (GM_NCCL(queue, CommInitRankConfig, &self->comms[axis], mesh->sizes[axis], all[mesh->ranks[first]].ids[axis],
                mesh->at[axis], &config))
        await_nccl(queue, "connecting the GPUs");
}

void gm_connect_peers(gm_queue *queue, int card, gm_world *world, const gm_mesh *mesh) {
    nccl_peers *self = (nccl_peers *)calloc(1, sizeof *self);
    greeting *all = (greeting *)calloc((size_t)world->size, sizeof *all);
    if (!self || !all) {
        free(self);
        free(all);
        queue->status = gm_out_of_memory(&queue->error);
        return;
    }
    self->peers = {start, finish, await_gpu, pace, close_peers};
    self->world = world;
    self->mesh = mesh;
    queue->peers = &self->peers;
    load_nccl(queue);
    make_stream(queue, self);
    greeting own = make_greeting(queue, card, mesh);
    gm_error err;
    gm_status status = world->all_gather(world, &own, sizeof own, all, &err);
    if (status == GM_OK) status = check_greetings(world, all, &err);
    if (status != GM_OK && queue->status == GM_OK) queue->status = gm_fail(&queue->error, status, "%s", err.text);
    for (int axis = 0; axis < GM_MESH_AXES; axis++) join_axis(queue, self, axis, all);
    free(all);
}

#endif
