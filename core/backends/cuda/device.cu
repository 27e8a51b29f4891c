/* One GPU as a gm_device. A failure there may have poisoned the whole process, so after one every call fails, and no
 * checkpoint can be written from what is left. */
#include <stdlib.h>
#include <string.h>

#include "core/backends/cuda/peers.cuh"
#include "core/backends/cuda/transfers.cuh"

extern "C" {
#include "core/backends/cuda/module.h"
#include "core/base/clock.h"
#include "core/base/version.h"
}

/* What cuBLAS's manual advises for Hopper, and more than it does for older cards. */
static const size_t workspace_bytes = 32 << 20;

typedef struct captured_plan {
    cudaGraphExec_t graph; /* NULL until the plan's second run. */
    struct captured_plan *next;
} captured_plan;

typedef struct {
    gm_device device;
    int card;
    size_t reserved_bytes; /* For what is allocated later. */
    captured_plan *plans;
    gm_queue queue;
    gm_transfers transfers;
    void *workspace;
} gpu;

static gm_queue *queue_of(gm_device *device) { return &((gpu *)device)->queue; }

static void destroy_graph(gm_queue *queue, captured_plan *plan) {
    if (plan->graph) gm_check(queue, cudaGraphExecDestroy(plan->graph), "cudaGraphExecDestroy");
    plan->graph = NULL;
}

static void leave_peers(gpu *g) {
    if (!g->queue.peers) return;
    for (captured_plan *plan = g->plans; plan; plan = plan->next) destroy_graph(&g->queue, plan);
    g->queue.peers->close(&g->queue);
}

/* A failure ends the transfers at once, which frees this GPU and tells the other ranks. */
static gm_status status_of(gm_device *device, gm_error *err) {
    const gm_queue *queue = queue_of(device);
    if (queue->status == GM_OK) return GM_OK;
    leave_peers((gpu *)device);
    *err = queue->error;
    return queue->status;
}

/* Waits until nothing uses the GPU's memory, even after a failure. */
static void settle(gm_device *device) {
    gm_queue *queue = queue_of(device);
    if (gm_await(queue, NULL)) return;
    leave_peers((gpu *)device);
    if (queue->stream) cudaDeviceSynchronize();
}

static double free_bytes(const gm_device *device) {
    size_t unused = 0, total = 0;
    GM_CUDA(queue_of((gm_device *)device), cudaMemGetInfo, &unused, &total);
    return fmax(0, (double)unused - (double)((const gpu *)device)->reserved_bytes);
}

static gm_status allocate(gm_device *device, size_t bytes, void **memory, gm_error *err) {
    gm_queue *queue = queue_of(device);
    if (!gm_await_peers(queue)) return status_of(device, err);
    cudaError_t result = cudaMalloc(memory, bytes);
    if (result != cudaSuccess) *memory = NULL;
    if (result != cudaErrorMemoryAllocation)
        return gm_check(queue, result, "cudaMalloc") ? GM_OK : status_of(device, err);
    cudaGetLastError(); /* Running out harms nothing, so the next launch must not report it. */
    return gm_fail(err, GM_E_MEMORY, "out of the GPU's memory: %s is needed, and %s is free",
                   gm_show_bytes((double)bytes).text, gm_show_bytes(free_bytes(device)).text);
}

static void release(gm_device *device, void *memory) {
    if (!memory) return;
    settle(device); /* cudaFree only may wait. */
    gm_check(queue_of(device), cudaFree(memory), "cudaFree");
}

static gm_status upload(gm_device *device, void *to, const void *host, size_t bytes, gm_error *err) {
    gm_upload(&((gpu *)device)->transfers, queue_of(device), to, host, bytes);
    return status_of(device, err);
}

static gm_status download(gm_device *device, void *host, const void *from, size_t bytes, gm_error *err) {
    gm_download(&((gpu *)device)->transfers, queue_of(device), host, from, bytes);
    return status_of(device, err);
}

static gm_status wait_for_gpu(gm_device *device, gm_error *err) {
    gm_wait(&((gpu *)device)->transfers, queue_of(device));
    return status_of(device, err);
}

/* Every call passes through here when it is planned, so a missing kernel is found before anything runs. */
static gm_status scratch(const gm_call *call, int64_t *bytes, gm_error *err) {
    const gm_cuda_op *op = gm_find_cuda_op(call->op);
    if (!op) return gm_fail(err, GM_E_DEVICE, "the op '%s' has no CUDA kernel", call->op->name);
    *bytes = op->scratch ? op->scratch(call) : 0;
    return GM_OK;
}

static void launch_all(gm_queue *queue, const gm_call *calls, size_t count) {
    for (size_t i = 0; i < count && queue->status == GM_OK; i++) {
        gm_find_cuda_op(calls[i].op)->launch(queue, &calls[i]);
        gm_error_prefix(&queue->error, queue->status, "%s", calls[i].op->name);
    }
}

static void capture(gm_queue *queue, const gm_call *calls, size_t count, cudaGraphExec_t *replay) {
    if (!GM_CUDA(queue, cudaStreamBeginCapture, queue->stream, cudaStreamCaptureModeThreadLocal)) return;
    queue->is_capturing = true;
    launch_all(queue, calls, count);
    queue->is_capturing = false;
    cudaGraph_t graph = NULL;
    gm_check(queue, cudaStreamEndCapture(queue->stream, &graph), "cudaStreamEndCapture");
    GM_CUDA(queue, cudaGraphInstantiateWithFlags, replay, graph, 0);
    if (graph) gm_check(queue, cudaGraphDestroy(graph), "cudaGraphDestroy");
}

/* A plan's first run is launched call by call, which lets cuBLAS load its kernels and spares a plan that runs once.
 * The second captures a CUDA graph, and from then on a run is one launch. */
static gm_status run(gm_device *device, const gm_call *calls, size_t count, void **replay, gm_error *err) {
    gpu *g = (gpu *)device;
    gm_queue *queue = &g->queue;
    captured_plan *plan = (captured_plan *)*replay;
    if (!plan) {
        *replay = plan = (captured_plan *)calloc(1, sizeof *plan);
        if (!plan) return gm_out_of_memory(err);
        plan->next = g->plans;
        g->plans = plan;
        if (gm_await_peers(queue)) launch_all(queue, calls, count);
    } else if (count) {
        if (!plan->graph && gm_await_peers(queue)) capture(queue, calls, count, &plan->graph);
        if (queue->peers) queue->peers->pace(queue);
        GM_CUDA(queue, cudaGraphLaunch, plan->graph, queue->stream);
    }
    return status_of(device, err);
}

/* Call by call, with an event between each two. The GPU is idle at the first, which ties its clock to the host's. */
static gm_status run_timed(gm_device *device, const gm_call *calls, size_t count, double *moments, gm_error *err) {
    gm_queue *queue = queue_of(device);
    cudaEvent_t *events = (cudaEvent_t *)calloc(count + 1, sizeof *events);
    if (!events) return gm_out_of_memory(err);
    for (size_t i = 0; i <= count; i++) GM_CUDA(queue, cudaEventCreateWithFlags, &events[i], cudaEventDefault);
    wait_for_gpu(device, err);
    moments[0] = gm_seconds();
    for (size_t i = 0; i <= count; i++)
        if (GM_CUDA(queue, cudaEventRecord, events[i], queue->stream) && i < count) launch_all(queue, &calls[i], 1);
    wait_for_gpu(device, err);
    for (size_t i = 1; i <= count; i++) {
        float milliseconds = 0;
        GM_CUDA(queue, cudaEventElapsedTime, &milliseconds, events[i - 1], events[i]);
        moments[i] = moments[i - 1] + 1e-3 * milliseconds;
    }
    for (size_t i = 0; i <= count && events[i]; i++) gm_check(queue, cudaEventDestroy(events[i]), "cudaEventDestroy");
    free(events);
    return status_of(device, err);
}

static void forget(gm_device *device, void *replay) {
    captured_plan *plan = (captured_plan *)replay, **link = &((gpu *)device)->plans;
    if (!plan) return;
    if (plan->graph) settle(device); /* It may be running. */
    destroy_graph(queue_of(device), plan);
    while (*link != plan) link = &(*link)->next;
    *link = plan->next;
    free(plan);
}

static gm_status connect_gpu(gm_device *device, gm_world *world, const gm_mesh *mesh, gm_error *err) {
    gm_connect_peers(queue_of(device), ((gpu *)device)->card, world, mesh);
    return status_of(device, err);
}

static void close_gpu(gm_device *device) {
    gpu *g = (gpu *)device;
    gm_queue *queue = &g->queue;
    settle(device);
    leave_peers(g);
    if (queue->blas) gm_check(queue, cublasDestroy(queue->blas), "cublasDestroy");
    release(device, g->workspace);
    gm_free_transfers(&g->transfers, queue);
    if (queue->stream) gm_check(queue, cudaStreamDestroy(queue->stream), "cudaStreamDestroy");
    free(g);
}

/* Ranks that see the same cards take one each. A launcher may instead show each rank only its own. */
static int choose_card(gm_queue *queue, int local_rank) {
    int count = 1, major = 0, minor = 0;
    GM_CUDA(queue, cudaGetDeviceCount, &count); /* With none, this fails. */
    int card = local_rank % GM_MAX(count, 1);
    GM_CUDA(queue, cudaDeviceGetAttribute, &major, cudaDevAttrComputeCapabilityMajor, card);
    if (GM_CUDA(queue, cudaDeviceGetAttribute, &minor, cudaDevAttrComputeCapabilityMinor, card) && major < 8)
        queue->status = gm_fail(&queue->error, GM_E_DEVICE,
                                "the GPU has compute capability %d.%d, and gimlet needs 8.0", major, minor);
    return card;
}

static void start_up(gpu *g, int local_rank) {
    gm_queue *queue = &g->queue;
    g->card = choose_card(queue, local_rank);
    GM_CUDA(queue, cudaSetDevice, g->card);
    GM_CUDA(queue, cudaStreamCreateWithFlags, &queue->stream, cudaStreamNonBlocking);
    GM_CUDA(queue, cublasCreate, &queue->blas);
    /* With a workspace of its own, cuBLAS allocates nothing during capture, and repeats bit for bit. Setting the stream
     * resets the workspace, so that comes first. */
    GM_CUDA(queue, cublasSetStream, queue->blas, queue->stream);
    GM_CUDA(queue, cudaMalloc, &g->workspace, workspace_bytes);
    GM_CUDA(queue, cublasSetWorkspace, queue->blas, g->workspace, workspace_bytes);
}

extern "C" __attribute__((visibility("default"))) gm_cuda_entry gm_cuda_module_open;

gm_status gm_cuda_module_open(const char *version, const gm_world *world, gm_device **device, gm_error *err) {
    if (strcmp(version, gm_version()) != 0)
        return gm_fail(err, GM_E_DEVICE, "the CUDA module is that of gimlet %s, not of %s", gm_version(), version);
    gpu *g = (gpu *)calloc(1, sizeof *g);
    if (!g) return gm_out_of_memory(err);
    g->device = {.name = "cuda",
                 .threads = 1,
                 .alignment = 256,   /* As cudaMalloc's, so that cuBLAS picks the same kernel wherever a tensor lies. */
                 .program_bytes = 0, /* The context has its memory before any is counted as free. */
                 .runs_ahead = true,
                 .links = NULL,
                 .connect = connect_gpu,
                 .free_bytes = free_bytes,
                 .allocate = allocate,
                 .release = release,
                 .upload = upload,
                 .download = download,
                 .wait = wait_for_gpu,
                 .scratch = scratch,
                 .run = run,
                 .run_timed = run_timed,
                 .forget = forget,
                 .close = close_gpu};
    g->reserved_bytes = gm_transfers_device_bytes() + (world ? gm_peers_device_bytes : 0);
    start_up(g, world ? world->local_rank : 0);
    gm_status status = status_of(&g->device, err);
    if (status != GM_OK) close_gpu(&g->device);
    *device = status == GM_OK ? &g->device : NULL;
    return status;
}
