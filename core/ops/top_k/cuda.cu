#include "core/backends/cuda/kernel.cuh"
#include "core/ops/scalar.h"
#include "core/ops/top_k/op.h"

typedef struct {
    float logit;
    int32_t id; /* -1: none. */
} entry;

GM_DEVICE bool precedes(entry a, entry b) { return a.logit > b.logit || (a.logit == b.logit && a.id < b.id); }

/* The first of the threads' entries. Every thread of the block must call it, and each gets the same result. */
GM_DEVICE entry first_in_block(entry own) {
    __shared__ entry entries[GM_THREADS];
    __syncthreads(); /* The last call may still be reading. */
    entries[threadIdx.x] = own;
    for (unsigned distance = GM_THREADS / 2; distance > 0; distance /= 2) {
        __syncthreads();
        if (threadIdx.x >= distance) continue;
        entry other = entries[threadIdx.x + distance];
        if (other.id >= 0 && (own.id < 0 || precedes(other, own))) entries[threadIdx.x] = own = other;
    }
    __syncthreads();
    return entries[0];
}

/* The first of this thread's logits that come after `last`. */
GM_DEVICE entry next_of_thread(const float *x, int64_t width, entry last) {
    entry best = {-INFINITY, -1};
    for (int64_t i = threadIdx.x; i < width; i += GM_THREADS) {
        entry e = {x[i], (int32_t)i};
        if (precedes(last, e) && (best.id < 0 || precedes(e, best))) best = e;
    }
    return best;
}

/* One block for each row. After each round, only the thread that won it looks again. */
static __global__ void top_k_rows(int64_t width, gm_top_k_attrs attrs, const float *all_x, int32_t *ids, float *logits,
                                  float *log_sums) {
    const float *x = all_x + blockIdx.x * width;
    entry own = next_of_thread(x, attrs.among, {INFINITY, -1});
    float top = 0, sum = 0;
    for (int64_t round = 0; round < attrs.k; round++) {
        entry first = first_in_block(own);
        if (round == 0) top = first.logit;
        if (threadIdx.x == 0) {
            ids[blockIdx.x * attrs.k + round] = first.id;
            logits[blockIdx.x * attrs.k + round] = first.logit;
        }
        if (own.id >= 0 && own.id == first.id) own = next_of_thread(x, attrs.among, first);
    }
    for (int64_t i = threadIdx.x; i < width; i += GM_THREADS) sum += gm_exp(x[i] - top);
    sum = gm_reduce_block(GM_SUM, sum);
    if (threadIdx.x == 0) log_sums[blockIdx.x] = top + logf(sum);
}

static void launch_top_k(gm_queue *queue, const gm_call *call) {
    gm_extent x = gm_as_matrix(call->in[0].type);
    GM_LAUNCH(queue, top_k_rows, x.rows, GM_THREADS, x.width, *(const gm_top_k_attrs *)call->attrs,
              gm_floats(call->in[0]), gm_ints(call->out[0]), gm_floats(call->out[1]), gm_floats(call->out[2]));
}

GM_CUDA_OP(top_k, launch_top_k, NULL);
