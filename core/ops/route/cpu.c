#include "core/backends/cpu/kernel.h"
#include "core/ops/route/scalar.h"

static void sink(uint64_t *heap, int64_t count, int64_t at) {
    uint64_t key = heap[at];
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] < key) break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

/* Heapsort, as qsort may allocate. */
static void sort_keys(uint64_t *keys, int64_t count) {
    for (int64_t i = count / 2 - 1; i >= 0; i--) sink(keys, count, i);
    while (--count > 0) {
        uint64_t largest = keys[0];
        keys[0] = keys[count];
        keys[count] = largest;
        sink(keys, count, 0);
    }
}

static void route_group(const gm_routing_job *job, int64_t group) {
    int64_t first = group * job->length, real = 0;
    for (int64_t row = first; row < first + job->length; row++) {
        gm_choose_experts(job, row);
        real += gm_is_real_token(job, row);
    }
    if (job->gates) sort_keys(job->keys + first, job->length);

    int64_t capacity = gm_capacity_for(job->attrs, real, job->experts), slots = job->experts * job->slots;
    float *filled = job->filled + group * job->experts;
    gm_fill_floats(filled, 0, job->experts);
    for (int64_t i = 0; i < slots; i++) job->tokens[group * slots + i] = -1;
    for (int64_t j = 0; j < job->attrs.k; j++) {
        for (int64_t turn = 0; turn < job->length; turn++) {
            int64_t token = (uint32_t)job->keys[first + turn],
                    expert = job->choices[(first + token) * job->attrs.k + j];
            if (expert < 0) continue;
            int64_t nth = (int64_t)filled[expert];
            gm_take_slot(job, group, token, expert, nth, capacity);
            if (nth < capacity) filled[expert]++;
        }
    }
}

static void route_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    for (int64_t group = share.begin; group < share.end; group++) route_group(context, group);
}

bool GM_CPU(route)(const gm_call *call) {
    gm_routing_job job = gm_routing_job_of(call);
    gm_parallel(call, job.groups, 4.0 * (double)(job.length * job.experts * job.attrs.k), route_share, &job);
    return true;
}
