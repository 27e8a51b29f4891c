/* No matrix of scores is stored. Forward, the softmax is rescaled as tiles of keys pass. Backward, one kernel owns
 * queries and another owns keys, and each computes the scores again, so no two blocks add to one value. */
#include "core/ops/attention/tiles.cuh"

#include "core/ops/attention/op.h"
#include "core/ops/scalar.h"

typedef struct {
    gm_attention_sizes n;
    gm_attention_attrs attrs;
    float scale;
    const float *query, *key, *value, *dy;
    const int32_t *position;
    const gm_clock *clock;
    float *y, *log_sums;
    float *means; /* dy . y, for each query of each head. */
} problem;

/* A block's head, first row and chunk of the depth. */
typedef struct {
    int64_t head, first, chunk;
} work;

static int64_t count_blocks(int64_t heads, int64_t rows, int64_t depth) {
    return heads * GM_CEIL_DIV(rows, ROWS) * GM_CEIL_DIV(depth, CHUNK);
}

GM_DEVICE work find_work(int64_t rows, int64_t depth) {
    int64_t chunks = GM_CEIL_DIV(depth, CHUNK), row_tiles = GM_CEIL_DIV(rows, ROWS), tile = blockIdx.x / chunks;
    return {tile / row_tiles, tile % row_tiles * ROWS, blockIdx.x % chunks * CHUNK};
}

GM_DEVICE int64_t query_at(const problem &p, int64_t head, int64_t first) {
    return gm_query_offset(p.n, head) + first * p.n.query_width;
}
GM_DEVICE int64_t key_at(const problem &p, int64_t head, int64_t first) {
    return gm_key_offset(p.n, head) + first * p.n.key_width;
}

GM_DEVICE vectors of_queries(const problem &p, const float *tensor, int64_t head, int64_t first) {
    return {tensor + query_at(p, head, first), p.n.queries - first, p.n.depth, p.n.query_width};
}

GM_DEVICE vectors of_keys(const problem &p, const float *tensor, int64_t head, int64_t first) {
    return {tensor + key_at(p, head, first), p.n.keys - first, p.n.depth, p.n.key_width};
}

GM_DEVICE int64_t keys_before_queries(const problem &p) { return p.position ? GM_MAX(*p.position, 0) : 0; }

GM_DEVICE int64_t keys_seen_by(const problem &p, int64_t query) {
    return p.attrs.causal ? GM_MIN(p.n.keys, keys_before_queries(p) + query + 1) : p.n.keys;
}

GM_DEVICE gm_key dropout_key(const problem &p, int64_t head) {
    return p.clock ? gm_dropout_row_key(&p.attrs.dropout, p.clock, p.n.heads, head) : 0;
}

GM_DEVICE float dropout_factor(const problem &p, gm_key head_key, int64_t query, int64_t key) {
    return p.clock ? gm_dropout_factor(p.attrs.dropout, head_key, (uint32_t)(key * p.n.queries + query)) : 1;
}

static __global__ __launch_bounds__(THREADS, 3) void attend(problem p) {
    __shared__ tiles t;
    work w = find_work(p.n.queries, p.n.depth);
    vectors queries = of_queries(p, p.query, w.head, w.first);
    gm_key head_key = dropout_key(p, w.head);
    float tops[OWN], totals[OWN] = {}, weights[OWN];
    gm_quad sums[OWN] = {};
    EACH_OWN(r) tops[r] = -INFINITY;
    for (int64_t first = 0; first < keys_seen_by(p, w.first + ROWS - 1); first += COLUMNS) {
        multiply_pairs(&t, queries, of_keys(p, p.key, w.head, first), weights);
        EACH_OWN(r) {
            int64_t query = w.first + own_row(r), key = first + lane();
            float score = key < keys_seen_by(p, query) ? weights[r] * p.scale : -INFINITY;
            float top = fmaxf(tops[r], gm_reduce_warp(GM_LARGEST, score)), shrink = gm_exp(tops[r] - top);
            weights[r] = gm_exp(score - top);
            totals[r] = totals[r] * shrink + weights[r];
            weights[r] *= dropout_factor(p, head_key, query, key);
            GM_EACH(i) sums[r].at[i] *= shrink;
            tops[r] = top;
        }
        add_columns(&t, weights, of_keys(p, p.value, w.head, first), w.chunk, sums);
    }
    EACH_OWN(r) {
        float total = gm_reduce_warp(GM_SUM, totals[r]);
        GM_EACH(i) sums[r].at[i] /= total;
        if (p.log_sums && w.chunk == 0 && lane() == 0 && own_row(r) < queries.count)
            p.log_sums[w.head * p.n.queries + w.first + own_row(r)] = tops[r] + logf(total);
    }
    store_rows(p.y + query_at(p, w.head, w.first), queries, w.chunk, sums);
}

/* One warp for each query of each head. */
static __global__ void find_means(problem p) {
    int64_t index = gm_thread_index() / GM_WARP;
    if (index >= p.n.examples * p.n.heads * p.n.queries) return;
    int64_t at = query_at(p, index / p.n.queries, index % p.n.queries);
    float sum = 0;
    for (int64_t d = lane(); d < p.n.depth; d += GM_WARP) sum += p.dy[at + d] * p.y[at + d];
    sum = gm_reduce_warp(GM_SUM, sum);
    if (lane() == 0) p.means[index] = sum;
}

/* In: a pair's query . key and dy . value. Out: its probability after dropout, and the gradient of query . key. */
GM_DEVICE void differentiate(const problem &p, int64_t head, gm_key head_key, int64_t query, int64_t key, float *weight,
                             float *dweight) {
    if (query >= p.n.queries || key >= keys_seen_by(p, query)) {
        *weight = *dweight = 0;
        return;
    }
    int64_t index = head * p.n.queries + query;
    float probability = gm_exp(*weight * p.scale - p.log_sums[index]), kept = dropout_factor(p, head_key, query, key);
    *weight = probability * kept;
    *dweight = probability * (*dweight * kept - p.means[index]) * p.scale;
}

static __global__ __launch_bounds__(THREADS, 3) void attend_back_to_queries(problem p, float *dquery) {
    __shared__ tiles t;
    work w = find_work(p.n.queries, p.n.depth);
    vectors queries = of_queries(p, p.query, w.head, w.first);
    gm_key head_key = dropout_key(p, w.head);
    gm_quad sums[OWN] = {};
    for (int64_t first = 0; first < keys_seen_by(p, w.first + ROWS - 1); first += COLUMNS) {
        float weights[OWN], dweights[OWN];
        vectors keys = of_keys(p, p.key, w.head, first);
        multiply_pairs(&t, queries, keys, weights);
        multiply_pairs(&t, of_queries(p, p.dy, w.head, w.first), of_keys(p, p.value, w.head, first), dweights);
        EACH_OWN(r) differentiate(p, w.head, head_key, w.first + own_row(r), first + lane(), &weights[r], &dweights[r]);
        add_columns(&t, dweights, keys, w.chunk, sums);
    }
    store_rows(dquery + query_at(p, w.head, w.first), queries, w.chunk, sums);
}

static __global__ __launch_bounds__(THREADS, 3) void attend_back_to_keys(problem p, float *dkey, float *dvalue) {
    __shared__ tiles t;
    work w = find_work(p.n.keys, p.n.depth);
    w.head *= p.n.group; /* The first of the query's heads that share these keys. */
    vectors keys = of_keys(p, p.key, w.head, w.first), values = of_keys(p, p.value, w.head, w.first);
    int64_t first_seeing = p.attrs.causal ? GM_MAX(w.first - keys_before_queries(p), (int64_t)0) : 0;
    gm_quad key_sums[OWN] = {}, value_sums[OWN] = {};
    for (int64_t head = w.head; head < w.head + p.n.group; head++) {
        gm_key head_key = dropout_key(p, head);
        for (int64_t first = first_seeing; first < p.n.queries; first += COLUMNS) {
            float weights[OWN], dweights[OWN];
            vectors queries = of_queries(p, p.query, head, first), dy = of_queries(p, p.dy, head, first);
            multiply_pairs(&t, keys, queries, weights);
            multiply_pairs(&t, values, dy, dweights);
            EACH_OWN(r)
            differentiate(p, head, head_key, first + lane(), w.first + own_row(r), &weights[r], &dweights[r]);
            add_columns(&t, dweights, queries, w.chunk, key_sums);
            add_columns(&t, weights, dy, w.chunk, value_sums);
        }
    }
    store_rows(dkey + key_at(p, w.head, w.first), keys, w.chunk, key_sums);
    store_rows(dvalue + key_at(p, w.head, w.first), keys, w.chunk, value_sums);
}

static problem problem_of(const gm_call *call, gm_operand y, gm_operand log_sums) {
    const gm_operand *in = call->in;
    gm_attention_sizes n = gm_attention_sizes_of(call);
    return {.n = n,
            .attrs = *(const gm_attention_attrs *)call->attrs,
            .scale = 1 / sqrtf((float)n.depth),
            .query = gm_floats(in[GM_ATTENTION_QUERY]),
            .key = gm_floats(in[GM_ATTENTION_KEY]),
            .value = gm_floats(in[GM_ATTENTION_VALUE]),
            .dy = gm_floats(in[GM_ATTENTION_DY]),
            .position = gm_ints(in[GM_ATTENTION_POSITION]),
            .clock = (const gm_clock *)in[GM_ATTENTION_CLOCK].data,
            .y = gm_floats(y),
            .log_sums = gm_floats(log_sums),
            .means = (float *)call->scratch};
}

static void launch_attention(gm_queue *queue, const gm_call *call) {
    problem p = problem_of(call, call->out[0], call->out[1]);
    GM_LAUNCH(queue, attend, count_blocks(p.n.examples * p.n.heads, p.n.queries, p.n.depth), THREADS, p);
}

GM_CUDA_OP(attention, launch_attention, NULL);

static void launch_attention_back(gm_queue *queue, const gm_call *call) {
    const gm_operand *out = call->out;
    problem p = problem_of(call, call->in[GM_ATTENTION_Y], call->in[GM_ATTENTION_LOG_SUMS]);
    int64_t heads = p.n.examples * p.n.heads;
    GM_LAUNCH(queue, find_means, GM_CEIL_DIV(heads * p.n.queries, GM_THREADS / GM_WARP), GM_THREADS, p);
    GM_LAUNCH(queue, attend_back_to_queries, count_blocks(heads, p.n.queries, p.n.depth), THREADS, p,
              gm_floats(out[GM_ATTENTION_QUERY]));
    GM_LAUNCH(queue, attend_back_to_keys, count_blocks(heads / p.n.group, p.n.keys, p.n.depth), THREADS, p,
              gm_floats(out[GM_ATTENTION_KEY]), gm_floats(out[GM_ATTENTION_VALUE]));
}

static int64_t attention_back_scratch(const gm_call *call) { return gm_bytes(call->in[GM_ATTENTION_LOG_SUMS].type); }

GM_CUDA_OP(attention_back, launch_attention_back, attention_back_scratch);

static __global__ void write_cache(gm_extent extent, int64_t length, int64_t capacity, const int32_t *position,
                                   const float *x, float *cache) {
    gm_spot spot = gm_spot_in(extent);
    int64_t place = *position + spot.row % length;
    if (spot.left > 0 && *position >= 0 && place < capacity)
        gm_store(cache + (spot.row / length * capacity + place) * extent.width + spot.column, spot.left,
                 gm_load(x + spot.at, spot.left));
}

static void launch_cache_write(gm_queue *queue, const gm_call *call) {
    gm_operand cache = call->in[0], x = call->in[1];
    GM_LAUNCH_QUADS(queue, write_cache, gm_as_matrix(x.type), x.type->axes[1].size, cache.type->axes[1].size,
                    gm_ints(call->in[2]), gm_floats(x), gm_floats(cache));
}

GM_CUDA_OP(cache_write, launch_cache_write, NULL);
