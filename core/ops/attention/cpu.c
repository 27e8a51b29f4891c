/* A block of queries lies across the vector lanes: scores are [keys, BLOCK]. The softmax then runs down the columns
 * with no sums across lanes, however short the rows. The backward pass computes the scores again. */
#include <string.h>

#include "core/backends/cpu/small_product.h"
#include "core/backends/cpu/vector.h"
#include "core/ops/attention/op.h"
#include "core/ops/scalar.h"

enum { BLOCK = 2 * GM_LANES, FEW_QUERIES = 4 };
_Static_assert((int)BLOCK <= (int)GM_MOST_QUERIES, "the scratch memory must hold a block");

/* One head of one example, and the block of its queries that is being worked on. */
typedef struct {
    const gm_call *call;
    const gm_attention_attrs *attrs;
    gm_attention_sizes n;
    int64_t position;
    float *scores, *dscores, *packed, *diagonals; /* Scratch. */

    int64_t index;              /* Of the head, among all examples' heads. */
    int64_t query_at, key_at;   /* Offsets of the block's first query and of the head's first key. */
    int64_t first, count;       /* The block's queries. */
    int64_t seen;               /* The keys that any of them sees. */
    const float *mask, *biases; /* The example's and the head's, or NULL. */
} block;

static block start_share(const gm_call *call, gm_share share) {
    const int32_t *position = call->in[GM_ATTENTION_POSITION].data;
    block b = {.call = call,
               .attrs = call->attrs,
               .n = gm_attention_sizes_of(call),
               .position = position ? GM_MAX(*position, 0) : 0};
    b.scores = (float *)call->scratch + share.index * gm_attention_scratch_size(b.n);
    b.dscores = b.scores + b.n.keys * BLOCK;
    b.packed = b.dscores + b.n.keys * BLOCK;
    b.diagonals = b.packed + b.n.depth * BLOCK;
    return b;
}

static void move_to(block *b, int64_t index, int64_t first) {
    b->index = index;
    b->first = first;
    b->count = GM_MIN(b->n.queries - first, (int64_t)BLOCK);
    b->seen = b->attrs->causal ? GM_MIN(b->n.keys, b->position + first + b->count) : b->n.keys;
    b->mask = gm_optional_floats_at(b->call->in[GM_ATTENTION_KEY_MASK], index / b->n.heads * b->n.keys);
    b->biases = gm_optional_floats_at(b->call->in[GM_ATTENTION_BIAS], index % b->n.heads * b->n.biases);
    while (b->mask && b->seen > 0 && b->mask[b->seen - 1] == 0) b->seen--;
    b->query_at = gm_query_offset(b->n, index) + first * b->n.query_width;
    b->key_at = gm_key_offset(b->n, index);
}

/* products[key, query] = scale * of_keys[key] . of_queries[query], and zero in the lanes left over. */
static void multiply_pairs(const block *b, int of_keys, int of_queries, float scale, float *products) {
    const float *rows = gm_floats_at(b->call->in[of_queries], b->query_at);
    if (b->count < BLOCK) gm_fill_floats(b->packed, 0, b->n.depth * BLOCK);
    gm_transpose_floats(b->packed, BLOCK, rows, b->n.query_width, b->count, b->n.depth);
    if (scale != 1) GM_SIMD for (int64_t i = 0; i < b->n.depth * BLOCK; i++) b->packed[i] *= scale;
    gm_multiply_small((gm_small_product){.a = gm_floats_at(b->call->in[of_keys], b->key_at),
                                         .b = b->packed,
                                         .c = products,
                                         .m = b->seen,
                                         .n = BLOCK,
                                         .k = b->n.depth,
                                         .a_row = b->n.key_width,
                                         .a_column = 1,
                                         .b_row = BLOCK,
                                         .c_row = BLOCK});
}

/* to[query] = the sum over keys of weights[key, query] * of_keys[key]. */
static void sum_over_keys(const block *b, const float *weights, int of_keys, gm_operand to) {
    gm_multiply_small((gm_small_product){.a = weights,
                                         .b = gm_floats_at(b->call->in[of_keys], b->key_at),
                                         .c = gm_floats_at(to, b->query_at),
                                         .m = b->count,
                                         .n = b->n.depth,
                                         .k = b->seen,
                                         .a_row = 1,
                                         .a_column = BLOCK,
                                         .b_row = b->n.key_width,
                                         .c_row = b->n.query_width});
}

/* to[key] += the sum over queries of weights[key, query] * of_queries[query]. */
static void add_over_queries(const block *b, const float *weights, int of_queries, gm_operand to) {
    gm_multiply_small((gm_small_product){.a = weights,
                                         .b = gm_floats_at(b->call->in[of_queries], b->query_at),
                                         .c = gm_floats_at(to, b->key_at),
                                         .m = b->seen,
                                         .n = b->n.depth,
                                         .k = b->count,
                                         .a_row = BLOCK,
                                         .a_column = 1,
                                         .b_row = b->n.query_width,
                                         .c_row = b->n.key_width,
                                         .accumulate = true});
}

/* The pairs on one diagonal of a block share a bias. A key's pairs lie on BLOCK diagonals, from this one on. */
static float *diagonals_of(const block *b, int64_t key) { return b->diagonals + b->seen - 1 - key; }

static int64_t bias_of_diagonal(const block *b, int64_t diagonal) {
    return gm_bias_at(b->n, b->seen - 1 - diagonal - b->position - b->first);
}

static void add_biases(const block *b) {
    for (int64_t i = 0; i < b->seen + BLOCK; i++) b->diagonals[i] = b->biases[bias_of_diagonal(b, i)];
    for (int64_t key = 0; key < b->seen; key++) gm_add_floats(b->scores + key * BLOCK, diagonals_of(b, key), BLOCK);
}

/* `dscores` holds the gradients of query . key, which have the scale in them. */
static void add_bias_gradients(const block *b, float *gradients) {
    gm_fill_floats(b->diagonals, 0, b->seen + BLOCK);
    for (int64_t key = 0; key < b->seen; key++) gm_add_floats(diagonals_of(b, key), b->dscores + key * BLOCK, b->count);
    for (int64_t i = 0; i < b->seen + BLOCK; i++)
        gradients[bias_of_diagonal(b, i)] += b->diagonals[i] / b->attrs->scale;
}

static void compute_scores(const block *b) {
    multiply_pairs(b, GM_ATTENTION_KEY, GM_ATTENTION_QUERY, b->attrs->scale, b->scores);
    if (b->biases) add_biases(b);
    for (int64_t key = 0; b->mask && key < b->seen; key++)
        if (b->mask[key] == 0) gm_fill_floats(b->scores + key * BLOCK, -INFINITY, BLOCK);
    for (int64_t key = b->position + b->first + 1; b->attrs->causal && key < b->seen; key++) {
        int32_t blind = (int32_t)(key - b->position - b->first);
        float *row = b->scores + key * BLOCK;
        GM_SIMD for (int32_t i = 0; i < BLOCK; i++) row[i] = i < blind ? -INFINITY : row[i];
    }
}

static void drop(const block *b, float *weights) {
    const gm_clock *clock = b->call->in[GM_ATTENTION_CLOCK].data;
    if (!clock) return;
    gm_dropout_attrs dropout = b->attrs->dropout;
    gm_key head_key = gm_dropout_row_key(&dropout, clock, b->attrs->heads, b->index);
    for (int64_t key = 0; key < b->seen; key++) {
        uint32_t first = gm_pair_draw(b->first, key);
        float *row = weights + key * BLOCK;
        GM_SIMD for (int32_t i = 0; i < BLOCK; i++) row[i] *= gm_dropout_factor(dropout, head_key, first + i);
    }
}

/* Divides query i's weighted sum of values by the sum of the weights. */
static void finish_query(const block *b, int64_t i, float top, float sum) {
    float *y = gm_floats_at(b->call->out[0], b->query_at + i * b->n.query_width), scale = sum == 0 ? 0 : 1 / sum;
    GM_ALONG_ROW(d, b->n.depth, y[d] *= scale);
    float *log_sum = gm_optional_floats_at(b->call->out[1], b->index * b->n.queries + b->first + i);
    if (log_sum) *log_sum = sum == 0 ? 0 : top + logf(sum);
}

static void forward_block(const block *b) {
    compute_scores(b);
    float tops[BLOCK], sums[BLOCK] = {0};
    gm_fill_floats(tops, GM_NO_SCORE, BLOCK);
    for (float *row = b->scores; row < b->scores + b->seen * BLOCK; row += BLOCK)
        GM_SIMD for (int i = 0; i < BLOCK; i++) tops[i] = gm_larger(row[i], tops[i]);
    for (float *row = b->scores; row < b->scores + b->seen * BLOCK; row += BLOCK)
        GM_SIMD for (int i = 0; i < BLOCK; i++) sums[i] += row[i] = gm_exp(row[i] - tops[i]);
    drop(b, b->scores);
    sum_over_keys(b, b->scores, GM_ATTENTION_VALUE, b->call->out[0]);
    for (int64_t i = 0; i < b->count; i++) finish_query(b, i, tops[i], sums[i]);
}

static float score_of(const block *b, int64_t i, int64_t key) {
    if (b->mask && b->mask[key] == 0) return -INFINITY;
    const float *q = gm_floats_at(b->call->in[GM_ATTENTION_QUERY], b->query_at + i * b->n.query_width);
    const float *k = gm_floats_at(b->call->in[GM_ATTENTION_KEY], b->key_at + key * b->n.key_width);
    float product = 0;
    GM_SIMD_REDUCE(+ : product) for (int64_t d = 0; d < b->n.depth; d++) product += q[d] * k[d];
    return product * b->attrs->scale + (b->biases ? b->biases[gm_bias_at(b->n, key - b->position - b->first - i)] : 0);
}

/* Decoding has too few queries to fill the lanes, so there they go one by one. */
static void forward_queries(const block *b) {
    for (int64_t i = 0; i < b->count; i++) {
        int64_t seen = b->attrs->causal ? GM_MIN(b->seen, b->position + b->first + i + 1) : b->seen;
        float top = GM_NO_SCORE, sum = 0, *scores = b->scores;
        for (int64_t key = 0; key < seen; key++) top = gm_larger(scores[key] = score_of(b, i, key), top);
        GM_SIMD_REDUCE(+ : sum) for (int64_t key = 0; key < seen; key++) sum += scores[key] = gm_exp(scores[key] - top);
        gm_multiply_small((gm_small_product){.a = scores,
                                             .b = gm_floats_at(b->call->in[GM_ATTENTION_VALUE], b->key_at),
                                             .c = gm_floats_at(b->call->out[0], b->query_at + i * b->n.query_width),
                                             .m = 1,
                                             .n = b->n.depth,
                                             .k = seen,
                                             .a_column = 1,
                                             .b_row = b->n.key_width});
        finish_query(b, i, top, sum);
    }
}

static void backward_block(const block *b) {
    const gm_call *call = b->call;
    float log_sums[BLOCK] = {0}, means[BLOCK] = {0}; /* dy . y is the mean of the probabilities' gradient. */
    for (int64_t i = 0; i < b->count; i++) {
        const float *y = gm_floats_at(call->in[GM_ATTENTION_Y], b->query_at + i * b->n.query_width);
        const float *dy = gm_floats_at(call->in[GM_ATTENTION_DY], b->query_at + i * b->n.query_width);
        float mean = 0;
        GM_ALONG_ROW_WITH(reduction(+ : mean), d, b->n.depth, mean += dy[d] * y[d]);
        means[i] = mean;
        log_sums[i] = *gm_floats_at(call->in[GM_ATTENTION_LOG_SUMS], b->index * b->n.queries + b->first + i);
    }
    compute_scores(b);
    multiply_pairs(b, GM_ATTENTION_VALUE, GM_ATTENTION_DY, 1, b->dscores);
    drop(b, b->dscores);
    for (int64_t key = 0; key < b->seen; key++) {
        float *p = b->scores + key * BLOCK, *ds = b->dscores + key * BLOCK, scale = b->attrs->scale;
        GM_SIMD for (int i = 0; i < BLOCK; i++) {
            p[i] = gm_exp(p[i] - log_sums[i]);
            ds[i] = p[i] * (ds[i] - means[i]) * scale;
        }
    }
    drop(b, b->scores);
    sum_over_keys(b, b->dscores, GM_ATTENTION_KEY, call->out[GM_ATTENTION_QUERY]);
    add_over_queries(b, b->dscores, GM_ATTENTION_QUERY, call->out[GM_ATTENTION_KEY]);
    add_over_queries(b, b->scores, GM_ATTENTION_DY, call->out[GM_ATTENTION_VALUE]);
    float *dbias = gm_optional_floats_at(call->out[GM_ATTENTION_BIAS], b->index * b->n.biases);
    if (dbias && b->first == 0) gm_fill_floats(dbias, 0, b->n.biases);
    if (dbias) add_bias_gradients(b, dbias);
}

static void clear_key_gradients(const block *b) {
    for (int out = GM_ATTENTION_KEY; out <= GM_ATTENTION_VALUE; out++)
        for (int64_t key = 0; key < b->n.keys; key++)
            gm_fill_floats(gm_floats_at(b->call->out[out], b->key_at + key * b->n.key_width), 0, b->n.depth);
}

/* A share is of the key's heads, so that one thread makes all of a key's gradient. */
static void attend_share(const gm_call *call, void *context, gm_share share) {
    (void)context;
    bool backward = call->op == &gm_op_attention_back;
    block b = start_share(call, share);
    bool few = b.n.queries <= FEW_QUERIES && !call->in[GM_ATTENTION_CLOCK].data;
    for (int64_t index = share.begin * b.n.group; index < share.end * b.n.group; index++) {
        for (int64_t first = 0; first < b.n.queries; first += BLOCK) {
            move_to(&b, index, first);
            if (backward && first == 0 && index % b.n.group == 0) clear_key_gradients(&b);
            (backward ? backward_block : few ? forward_queries : forward_block)(&b);
        }
    }
}

bool GM_CPU(attention)(const gm_call *call) {
    gm_attention_sizes n = gm_attention_sizes_of(call);
    int64_t heads = n.examples * n.heads / n.group;
    gm_parallel(call, heads, call->op->flops(call) / 4 / (double)heads, attend_share, NULL);
    return true;
}

bool GM_CPU(attention_back)(const gm_call *call) { return GM_CPU(attention)(call); }

bool GM_CPU(cache_write)(const gm_call *call) {
    const gm_type *cache = call->in[0].type;
    int64_t capacity = cache->axes[1].size, width = gm_columns(cache), length = call->in[1].type->axes[1].size;
    int64_t position = *(const int32_t *)call->in[2].data, fitting = GM_MIN(length, capacity - position);
    for (int64_t example = 0; position >= 0 && fitting > 0 && example < cache->axes[0].size; example++)
        memcpy(gm_floats_at(call->in[0], (example * capacity + position) * width),
               gm_floats_at(call->in[1], example * length * width), (size_t)(fitting * width) * sizeof(float));
    return true;
}
