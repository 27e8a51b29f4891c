/* No matrix of scores is stored. Forward, the softmax is rescaled as tiles of keys pass. Backward, one kernel owns
 * queries and another owns keys, and each computes the scores again, so no two blocks add to one value. */
#include "core/ops/attention/tiles.cuh"

#include "core/ops/attention/op.h"
#include "core/ops/scalar.h"

typedef struct {
    gm_attention_sizes n;
    gm_attention_attrs attrs;
    const float *query, *key, *value, *bias, *key_mask, *dy;
    const int32_t *position;
    const gm_clock *clock;
    float *y, *log_sums;
    float *means;     /* dy . y, for each query of each head. */
    float *diagonals; /* If the bias needs its gradient: for each block of queries, that of each of its diagonals. */
} problem;

/* Scores are kept in units of log 2, as a GPU has an instruction for exp2. */
#define LOG2_E 1.44269504F

/* A block's head, first row and chunk of the depth. */
typedef struct {
    int64_t head;
    int first, chunk, chunks;
} work;

static int64_t count_blocks(int64_t heads, int64_t rows, int64_t depth) {
    return heads * GM_CEIL_DIV(rows, ROWS) * GM_CEIL_DIV(depth, CHUNK);
}

GM_DEVICE work find_work(int64_t rows, int64_t depth) {
    int64_t chunks = GM_CEIL_DIV(depth, CHUNK), row_tiles = GM_CEIL_DIV(rows, ROWS), place = blockIdx.x / chunks;
    return {place / row_tiles, (int)(place % row_tiles * ROWS), (int)(blockIdx.x % chunks * CHUNK), (int)chunks};
}

/* Scores need every chunk. The block's own comes last, and so stays in the tiles for the second product. */
GM_DEVICE int chunk_in_turn(work w, int turn) { return (w.chunk + (turn + 1) * CHUNK) % (w.chunks * CHUNK); }

GM_DEVICE int64_t query_at(const problem &p, int64_t head, int64_t first) {
    return gm_query_offset(p.n, head) + first * p.n.query_width;
}
GM_DEVICE int64_t key_at(const problem &p, int64_t head, int64_t first) {
    return gm_key_offset(p.n, head) + first * p.n.key_width;
}

GM_DEVICE vectors of_queries(const problem &p, const float *tensor, int64_t head) {
    return {tensor + query_at(p, head, 0), p.n.query_width, (int)p.n.queries, (int)p.n.depth};
}

GM_DEVICE vectors of_keys(const problem &p, const float *tensor, int64_t head) {
    return {tensor + key_at(p, head, 0), p.n.key_width, (int)p.n.keys, (int)p.n.depth};
}

GM_DEVICE vectors from(vectors v, int first) {
    return {v.first + first * v.stride, v.stride, v.count - first, v.depth};
}

GM_DEVICE int position_of(const problem &p) { return p.position ? GM_MAX(*p.position, 0) : 0; }

/* A query sees the keys up to this far past its own number. */
GM_DEVICE int reach_of(const problem &p) { return p.attrs.causal ? position_of(p) : (int)p.n.keys; }

GM_DEVICE int keys_seen_by(const problem &p, int reach, int query) {
    return (int)GM_MIN(p.n.keys, (int64_t)reach + query + 1);
}

GM_DEVICE gm_key dropout_key(const problem &p, int64_t head) {
    return p.clock ? gm_dropout_row_key(&p.attrs.dropout, p.clock, p.n.heads, head) : 0;
}

GM_DEVICE float dropout_factor(const problem &p, gm_key head_key, int query, int key) {
    return gm_dropout_factor(p.attrs.dropout, head_key, gm_pair_draw(query, key));
}

/* What the bias and the mask add to query . key. */
GM_DEVICE float offset_of(const problem &p, int64_t head, int query, int key) {
    if (key >= p.n.keys || (p.key_mask && p.key_mask[head / p.n.heads * p.n.keys + key] == 0)) return -INFINITY;
    if (!p.bias) return 0;
    return p.bias[head % p.n.heads * p.n.biases + gm_bias_at(p.n, (int64_t)key - query - position_of(p))] /
           p.attrs.scale;
}

/* `first_row` and `first_column` are those of the tile. Its rows are queries, or else keys. */
GM_DEVICE void add_offsets(const problem &p, int64_t head, pairs *products, bool rows_are_queries, int first_row,
                           int first_column) {
    EACH(r, 2) EACH(c, OWN_COLUMNS) {
        int row = first_row + own_row(r), column = first_column + own_column(c);
        products->at[r][c] += rows_are_queries ? offset_of(p, head, row, column) : offset_of(p, head, column, row);
    }
}

/* The softmax so far of one row. Each member of a team has its own part of the total. */
typedef struct {
    float top, total;
} softmax;

/* Turns a row's products into weights, and shrinks its sums to the new top. It sees the first `seen` columns. */
GM_DEVICE void take_in(softmax *s, float weights[OWN_COLUMNS], gm_quad sums[2][2], int seen, float scale) {
    float top = s->top;
    EACH(c, OWN_COLUMNS) {
        weights[c] = own_column(c) < seen ? weights[c] * scale : -INFINITY;
        top = fmaxf(top, weights[c]);
    }
    top = reduce_team(GM_LARGEST, top);
    float shrink = exp2f(s->top - top);
    *s = {top, s->total * shrink};
    EACH(c, OWN_COLUMNS) s->total += weights[c] = exp2f(weights[c] - top);
    EACH(side, 2) EACH(q, 2) GM_EACH(i) sums[side][q].at[i] *= shrink;
}

/* `plain`: with neither bias nor mask, which cost registers. */
template <bool exact, bool plain> static __global__ __launch_bounds__(THREADS, plain ? 3 : 2) void attend(problem p) {
    __shared__ tile tiles[2];
    work w = find_work(p.n.queries, p.n.depth);
    vectors queries = from(of_queries(p, p.query, w.head), w.first);
    vectors keys = of_keys(p, p.key, w.head), values = of_keys(p, p.value, w.head);
    gm_key head_key = dropout_key(p, w.head);
    int reach = reach_of(p), end = keys_seen_by(p, reach, w.first + ROWS - 1);
    int warp_end = warp_row() < queries.count ? keys_seen_by(p, reach, w.first + warp_row() + WARP_ROWS - 1) : 0;
    softmax rows[2] = {{GM_NO_SCORE, 0}, {GM_NO_SCORE, 0}};
    row_chunks own = {}, sums = {};
    for (int first = 0; first < end; first += COLUMNS) {
        pairs weights = {};
        for (int turn = 0; turn < w.chunks; turn++) {
            int chunk = chunk_in_turn(w, turn);
            if (first == 0 || w.chunks > 1) load_rows<exact>(&own, queries, chunk);
            stage<exact>(tiles, from(keys, first), from(values, first), chunk);
            if (first < warp_end) multiply_pairs<exact>(&weights, own, tiles[0], keys.depth - chunk);
        }
        if (first >= warp_end) continue;
        if (!plain) add_offsets(p, w.head, &weights, true, w.first, first);
        EACH(r, 2) {
            int query = w.first + own_row(r);
            take_in(&rows[r], weights.at[r], sums.at[r], keys_seen_by(p, reach, query) - first, p.attrs.scale * LOG2_E);
            if (p.clock)
                EACH(c, OWN_COLUMNS) weights.at[r][c] *= dropout_factor(p, head_key, query, first + own_column(c));
        }
        add_columns<exact>(&sums, weights, tiles[1], keys.depth - w.chunk);
    }
    EACH(r, 2) {
        float total = reduce_team(GM_SUM, rows[r].total);
        EACH(side, 2) EACH(q, 2) GM_EACH(i) sums.at[r][side][q].at[i] *= total == 0 ? 0 : 1 / total;
        if (p.log_sums && w.chunk == 0 && member() == 0 && own_row(r) < queries.count)
            p.log_sums[w.head * p.n.queries + w.first + own_row(r)] =
                total == 0 ? 0 : rows[r].top / LOG2_E + logf(total);
    }
    store_rows(p.y + query_at(p, w.head, w.first), queries, w.chunk, sums);
}

/* One warp for each query of each head. */
static __global__ void find_means(problem p) {
    int64_t index = gm_thread_index() / GM_WARP;
    if (index >= p.n.examples * p.n.heads * p.n.queries) return;
    int64_t at = query_at(p, index / p.n.queries, index % p.n.queries);
    float sum = 0;
    for (int64_t d = threadIdx.x % GM_WARP; d < p.n.depth; d += GM_WARP) sum += p.dy[at + d] * p.y[at + d];
    sum = gm_reduce_warp(GM_SUM, sum);
    if (threadIdx.x % GM_WARP == 0) p.means[index] = sum;
}

/* What the backward pass needs of one query. One past the end sees no key. */
typedef struct {
    float log_sum, mean;
    int keys_seen;
} query_facts;

GM_DEVICE query_facts facts_of(const problem &p, int64_t head, int reach, int query) {
    if (query >= p.n.queries) return {0, 0, 0};
    int64_t index = head * p.n.queries + query;
    return {p.log_sums[index] * LOG2_E, p.means[index], keys_seen_by(p, reach, query)};
}

/* In: a pair's query . key and dy . value. Out: its probability after dropout, and the gradient of query . key. */
GM_DEVICE void differentiate(const problem &p, query_facts facts, gm_key head_key, int query, int key, float *weight,
                             float *dweight) {
    bool is_seen = key < facts.keys_seen;
    float probability = exp2f(*weight * (p.attrs.scale * LOG2_E) - facts.log_sum);
    float kept = p.clock ? dropout_factor(p, head_key, query, key) : 1;
    *weight = is_seen ? probability * kept : 0;
    *dweight = is_seen ? probability * (*dweight * kept - facts.mean) * p.attrs.scale : 0;
}

/* Both backward kernels hold two kinds of rows, and multiply each with its own kind of column. */
typedef struct {
    vectors rows[2];
    row_chunks held[2];
    bool is_loaded;
} two_products;

template <bool exact>
GM_DEVICE void multiply_both(two_products *two, work w, tile tiles[2], vectors a, vectors b, bool is_needed,
                             pairs products[2]) {
    for (int turn = 0; turn < w.chunks; turn++) {
        int chunk = chunk_in_turn(w, turn);
        if (!two->is_loaded) EACH(t, 2) load_rows<exact>(&two->held[t], two->rows[t], chunk);
        stage<exact>(tiles, a, b, chunk);
        if (is_needed) EACH(t, 2) multiply_pairs<exact>(&products[t], two->held[t], tiles[t], a.depth - chunk);
    }
    two->is_loaded = w.chunks == 1;
}

/* In a block of queries, row r and key k lie on diagonal ROWS - 1 + k - r. */
GM_HD int64_t count_diagonals(gm_attention_sizes n) { return GM_ROUND_UP(n.keys, COLUMNS) + ROWS; }

/* By the whole block, which owns its diagonals. */
GM_DEVICE void add_to_diagonals(const problem &p, work w, int first, const pairs &gradients) {
    __shared__ float laid_out[ROWS][COLUMNS + 1];
    EACH(r, 2) EACH(c, OWN_COLUMNS) laid_out[own_row(r)][own_column(c)] = gradients.at[r][c];
    __syncthreads();
    int diagonal = (int)threadIdx.x;
    if (diagonal >= ROWS + COLUMNS) return;
    float sum = 0;
    for (int column = GM_MAX(diagonal - ROWS + 1, 0); column <= GM_MIN(diagonal, COLUMNS - 1); column++)
        sum += laid_out[ROWS - 1 + column - diagonal][column];
    p.diagonals[blockIdx.x / w.chunks * count_diagonals(p.n) + first + diagonal] += sum;
}

static __global__ void clear_diagonals(float *diagonals, int64_t count) {
    if (gm_thread_index() < count) diagonals[gm_thread_index()] = 0;
}

/* One thread for each bias of each head. The first and the last serve every distance beyond them too. */
static __global__ void gather_diagonals(problem p, float *dbias) {
    int64_t index = gm_thread_index(), head = index / p.n.biases, bias = index % p.n.biases;
    if (head >= p.n.examples * p.n.heads) return;
    int64_t blocks = GM_CEIL_DIV(p.n.queries, ROWS), count = count_diagonals(p.n);
    float sum = 0;
    for (int64_t block = 0; block < blocks; block++) {
        int64_t own = bias - p.n.biases / 2 + position_of(p) + block * ROWS + ROWS - 1;
        int64_t end = bias == p.n.biases - 1 ? count : GM_MIN(own + 1, count);
        for (int64_t i = bias == 0 ? 0 : GM_MAX(own, 0); i < end; i++)
            sum += p.diagonals[(head * blocks + block) * count + i];
    }
    dbias[index] = sum / p.attrs.scale;
}

template <bool exact, bool plain>
static __global__ __launch_bounds__(THREADS, 2) void attend_back_to_queries(problem p, float *dquery) {
    __shared__ tile tiles[2];
    work w = find_work(p.n.queries, p.n.depth);
    vectors queries = from(of_queries(p, p.query, w.head), w.first);
    vectors keys = of_keys(p, p.key, w.head), values = of_keys(p, p.value, w.head);
    two_products two = {{queries, from(of_queries(p, p.dy, w.head), w.first)}, {}, false};
    gm_key head_key = dropout_key(p, w.head);
    int reach = reach_of(p), end = keys_seen_by(p, reach, w.first + ROWS - 1);
    int warp_end = warp_row() < queries.count ? keys_seen_by(p, reach, w.first + warp_row() + WARP_ROWS - 1) : 0;
    query_facts facts[2];
    EACH(r, 2) facts[r] = facts_of(p, w.head, reach, w.first + own_row(r));
    row_chunks sums = {};
    for (int first = 0; first < end; first += COLUMNS) {
        pairs products[2] = {};
        multiply_both<exact>(&two, w, tiles, from(keys, first), from(values, first), first < warp_end, products);
        if (first < warp_end) {
            if (!plain) add_offsets(p, w.head, &products[0], true, w.first, first);
            EACH(r, 2) EACH(c, OWN_COLUMNS) {
                differentiate(p, facts[r], head_key, w.first + own_row(r), first + own_column(c), &products[0].at[r][c],
                              &products[1].at[r][c]);
            }
            add_columns<exact>(&sums, products[1], tiles[0], keys.depth - w.chunk);
        }
        if (!plain && p.diagonals && w.chunk == 0) add_to_diagonals(p, w, first, products[1]);
    }
    store_rows(dquery + query_at(p, w.head, w.first), queries, w.chunk, sums);
}

template <bool exact, bool plain>
static __global__ __launch_bounds__(THREADS, 2) void attend_back_to_keys(problem p, float *dkey, float *dvalue) {
    __shared__ tile tiles[2];
    work w = find_work(p.n.keys, p.n.depth);
    w.head *= p.n.group; /* The first of the query's heads that share these keys. */
    vectors keys = from(of_keys(p, p.key, w.head), w.first);
    two_products two = {{keys, from(of_keys(p, p.value, w.head), w.first)}, {}, false};
    int reach = reach_of(p);
    row_chunks key_sums = {}, value_sums = {};
    for (int64_t head = w.head; head < w.head + p.n.group; head++) {
        gm_key head_key = dropout_key(p, head);
        vectors queries = of_queries(p, p.query, head), dy = of_queries(p, p.dy, head);
        for (int first = GM_MAX(w.first - reach, 0); first < queries.count; first += COLUMNS) {
            pairs products[2] = {};
            bool is_needed = w.first + warp_row() < keys_seen_by(p, reach, first + COLUMNS - 1);
            multiply_both<exact>(&two, w, tiles, from(queries, first), from(dy, first), is_needed, products);
            if (!is_needed) continue;
            if (!plain) add_offsets(p, head, &products[0], false, w.first, first);
            EACH(c, OWN_COLUMNS) {
                int query = first + own_column(c);
                query_facts facts = facts_of(p, head, reach, query);
                EACH(r, 2) {
                    differentiate(p, facts, head_key, query, w.first + own_row(r), &products[0].at[r][c],
                                  &products[1].at[r][c]);
                }
            }
            add_columns<exact>(&key_sums, products[1], tiles[0], keys.depth - w.chunk);
            add_columns<exact>(&value_sums, products[0], tiles[1], keys.depth - w.chunk);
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
            .query = gm_floats(in[GM_ATTENTION_QUERY]),
            .key = gm_floats(in[GM_ATTENTION_KEY]),
            .value = gm_floats(in[GM_ATTENTION_VALUE]),
            .bias = gm_floats(in[GM_ATTENTION_BIAS]),
            .key_mask = gm_floats(in[GM_ATTENTION_KEY_MASK]),
            .dy = gm_floats(in[GM_ATTENTION_DY]),
            .position = gm_ints(in[GM_ATTENTION_POSITION]),
            .clock = (const gm_clock *)in[GM_ATTENTION_CLOCK].data,
            .y = gm_floats(y),
            .log_sums = gm_floats(log_sums),
            .means = (float *)call->scratch,
            .diagonals = NULL};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a template's name. */
#define VARIANT(kernel, p)                                                                                             \
    ((p).bias || (p).key_mask ? ((p).attrs.tf32 ? kernel<false, false> : kernel<true, false>)                          \
                              : ((p).attrs.tf32 ? kernel<false, true> : kernel<true, true>))
/* NOLINTEND(bugprone-macro-parentheses) */

static void launch_attention(gm_queue *queue, const gm_call *call) {
    problem p = problem_of(call, call->out[0], call->out[1]);
    auto *kernel = VARIANT(attend, p);
    GM_LAUNCH(queue, kernel, count_blocks(p.n.examples * p.n.heads, p.n.queries, p.n.depth), THREADS, p);
}

GM_CUDA_OP(attention, launch_attention, NULL);

static int64_t all_diagonals(const gm_call *call) {
    gm_attention_sizes n = gm_attention_sizes_of(call);
    return call->out[GM_ATTENTION_BIAS].type ? n.examples * n.heads * GM_CEIL_DIV(n.queries, ROWS) * count_diagonals(n)
                                             : 0;
}

static void launch_attention_back(gm_queue *queue, const gm_call *call) {
    const gm_operand *out = call->out;
    problem p = problem_of(call, call->in[GM_ATTENTION_Y], call->in[GM_ATTENTION_LOG_SUMS]);
    int64_t heads = p.n.examples * p.n.heads;
    GM_LAUNCH(queue, find_means, GM_CEIL_DIV(heads * p.n.queries, GM_THREADS / GM_WARP), GM_THREADS, p);
    if (int64_t count = all_diagonals(call)) {
        p.diagonals = p.means + heads * p.n.queries;
        GM_LAUNCH(queue, clear_diagonals, GM_CEIL_DIV(count, GM_THREADS), GM_THREADS, p.diagonals, count);
    }
    auto *to_queries = VARIANT(attend_back_to_queries, p);
    auto *to_keys = VARIANT(attend_back_to_keys, p);
    GM_LAUNCH(queue, to_queries, count_blocks(heads, p.n.queries, p.n.depth), THREADS, p,
              gm_floats(out[GM_ATTENTION_QUERY]));
    GM_LAUNCH(queue, to_keys, count_blocks(heads / p.n.group, p.n.keys, p.n.depth), THREADS, p,
              gm_floats(out[GM_ATTENTION_KEY]), gm_floats(out[GM_ATTENTION_VALUE]));
    if (p.diagonals)
        GM_LAUNCH(queue, gather_diagonals, GM_CEIL_DIV(heads * p.n.biases, GM_THREADS), GM_THREADS, p,
                  gm_floats(out[GM_ATTENTION_BIAS]));
}

static int64_t attention_back_scratch(const gm_call *call) {
    return gm_bytes(call->in[GM_ATTENTION_LOG_SUMS].type) + all_diagonals(call) * (int64_t)sizeof(float);
}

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
