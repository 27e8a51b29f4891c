#include "core/backends/cuda/kernel.cuh"
#include "core/ops/route/scalar.h"

static __global__ void choose(gm_routing_job job) {
    int64_t row = gm_thread_index();
    if (row < job.groups * job.length) gm_choose_experts(&job, row);
}

/* Each token counts those ahead of it in its group, and so finds its turn. */
static __global__ void line_up(gm_routing_job job, int32_t *order) {
    int64_t row = gm_thread_index(), first = row - row % job.length, turn = 0;
    if (row >= job.groups * job.length) return;
    uint64_t own = job.keys[row];
    for (int64_t other = first; other < first + job.length; other++) turn += job.keys[other] < own;
    order[first + turn] = (int32_t)(row - first);
}

/* Of the warp's lanes that are flagged: how many come before this one, and how many there are. */
GM_DEVICE int count_ahead(bool flagged, int *total) {
    float ahead = 0, all = flagged;
    for (int distance = 1; distance < GM_WARP; distance *= 2) {
        float others = __shfl_xor_sync(~0U, all, distance);
        if (threadIdx.x & distance) ahead += others;
        all += others;
    }
    *total = (int)all;
    return (int)ahead;
}

/* One warp for each expert of each group walks the queue, and numbers those that have chosen it. */
static __global__ void fill_slots(gm_routing_job job, const int32_t *order) {
    int64_t group = blockIdx.x / job.experts, expert = blockIdx.x % job.experts, first = group * job.length, taken = 0;
    float real = 0;
    for (int64_t token = threadIdx.x; token < job.length; token += GM_WARP)
        real += gm_is_real_token(&job, first + token);
    int64_t capacity = gm_capacity_for(job.attrs, (int64_t)gm_reduce_warp(GM_SUM, real), job.experts);
    for (int64_t j = 0; j < job.attrs.k; j++) {
        for (int64_t start = 0; start < job.length; start += GM_WARP) {
            int64_t turn = start + threadIdx.x, token = order && turn < job.length ? order[first + turn] : turn;
            bool chose = turn < job.length && job.choices[(first + token) * job.attrs.k + j] == expert;
            int total, ahead = count_ahead(chose, &total);
            if (chose) gm_take_slot(&job, group, token, expert, taken + ahead, capacity);
            taken += total;
        }
    }
    taken = GM_MIN(taken, capacity);
    for (int64_t slot = taken + threadIdx.x; slot < job.slots; slot += GM_WARP)
        job.tokens[blockIdx.x * job.slots + slot] = -1;
    if (threadIdx.x == 0) job.filled[blockIdx.x] = (float)taken;
}

static void launch_route(gm_queue *queue, const gm_call *call) {
    gm_routing_job job = gm_routing_job_of(call);
    int64_t rows = job.groups * job.length;
    int32_t *order = job.gates ? job.choices + rows * job.attrs.k : NULL;
    GM_LAUNCH(queue, choose, GM_CEIL_DIV(rows, GM_THREADS), GM_THREADS, job);
    if (order) GM_LAUNCH(queue, line_up, GM_CEIL_DIV(rows, GM_THREADS), GM_THREADS, job, order);
    GM_LAUNCH(queue, fill_slots, job.groups * job.experts, GM_WARP, job, order);
}

static int64_t route_scratch(const gm_call *call) {
    return gm_route_scratch(call) + gm_rows(call->in[GM_ROUTE_LOGITS].type) * (int64_t)sizeof(int32_t);
}

GM_CUDA_OP(route, launch_route, route_scratch);
