/* Scaled dot-product attention over heads that lie side by side along the last axis. */
#pragma once

#include "core/ops/dropout/op.h"

typedef struct {
    int64_t heads;
    bool causal;
    double dropout;  /* Of the probabilities. */
    gm_val position; /* Optional i32 scalar: the number of keys before the first query. */
    gm_val key_mask; /* Optional f32[batch, keys]: no query sees a key that has 0. One that sees none gives zeros. */
    /* Optional f32[heads, 2 R + 1]. A score gains the one at R + the key's position - the query's, or the nearest. */
    gm_val bias;
    double scale; /* Of query . key; 0: one over the root of a head's depth. */
} gm_attention_options;

/* `query` is [batch, queries, width]; `key` and `value` are [batch, keys, width]. They may be narrower by a whole
 * factor: each of their heads then serves that many neighbouring heads of the query. */
gm_val gm_attend(gm_graph *g, gm_val query, gm_val key, gm_val value, gm_attention_options options);
/* Writes x, [batch, length, width], into a longer buffer from `position` on. What does not fit is left out. */
void gm_cache_write(gm_graph *g, gm_val cache, gm_val x, gm_val position);

typedef struct {
    int64_t heads;
    float scale;
    bool causal;
    bool tf32;                /* A GPU may round the factors of its products to 11 bits. */
    gm_dropout_attrs dropout; /* Applies when the clock is present. */
} gm_attention_attrs;

/* The first seven are the inputs of `attention`. */
enum {
    GM_ATTENTION_QUERY,
    GM_ATTENTION_KEY,
    GM_ATTENTION_VALUE,
    GM_ATTENTION_BIAS,
    GM_ATTENTION_KEY_MASK,
    GM_ATTENTION_POSITION,
    GM_ATTENTION_CLOCK,
    GM_ATTENTION_Y,
    GM_ATTENTION_LOG_SUMS,
    GM_ATTENTION_DY,
};

/* Outputs: y, and the log-sum-exps, [batch, heads, queries], if a gradient needs them. */
GM_DECLARE_OP(attention);
/* Outputs: the gradients of the query, the key and the value, and each example's of the bias if it is needed. */
GM_DECLARE_OP(attention_back);
GM_DECLARE_OP(cache_write);

typedef struct {
    int64_t examples, queries, keys;
    int64_t heads, group, depth; /* `group` heads of the query share one of the key. */
    int64_t query_width, key_width;
    int64_t biases; /* Of one head. */
} gm_attention_sizes;

static inline gm_attention_sizes gm_attention_sizes_of(const gm_call *call) {
    const gm_axis *query = call->in[GM_ATTENTION_QUERY].type->axes, *key = call->in[GM_ATTENTION_KEY].type->axes;
    const gm_type *bias = call->in[GM_ATTENTION_BIAS].type;
    int64_t heads = ((const gm_attention_attrs *)call->attrs)->heads;
    gm_attention_sizes n = {query[0].size,
                            query[1].size,
                            key[1].size,
                            heads,
                            query[2].size / key[2].size,
                            query[2].size / heads,
                            query[2].size,
                            key[2].size,
                            bias ? bias->axes[1].size : 0};
    return n;
}

/* Where a head's first query and first key stand. `head` counts through all examples. */
GM_HD int64_t gm_query_offset(gm_attention_sizes n, int64_t head) {
    return head / n.heads * n.queries * n.query_width + head % n.heads * n.depth;
}

GM_HD int64_t gm_key_offset(gm_attention_sizes n, int64_t head) {
    return head / n.heads * n.keys * n.key_width + head % n.heads / n.group * n.depth;
}

/* Which of a head's biases belongs to a key that is `distance` places after the query. */
GM_HD int64_t gm_bias_at(gm_attention_sizes n, int64_t distance) {
    return GM_MIN(GM_MAX(distance + n.biases / 2, 0), n.biases - 1);
}

/* The number of a pair's draw for dropout. It does not depend on the lengths, so padding changes none. */
GM_HD uint32_t gm_pair_draw(int64_t query, int64_t key) { return ((uint32_t)key << 16) + (uint32_t)query; }

/* The largest score before any is seen. It is finite, so that hidden keys, at minus infinity, get no weight. */
#define GM_NO_SCORE (-1e30F)

/* A CPU thread works on at most this many queries at once, in this many floats: two blocks of scores, one of
 * queries, and a number for each diagonal of a block. So memory grows with the length, not with its square. */
enum { GM_MOST_QUERIES = 32 };
static inline int64_t gm_attention_scratch_size(gm_attention_sizes n) {
    return (2 * n.keys + n.depth + 1 + GM_CEIL_DIV(n.keys, GM_MOST_QUERIES)) * GM_MOST_QUERIES;
}
