#include "core/ops/attention/op.h"
#include "core/ops/elementwise/op.h"
#include "tests/ops/cases.h"

enum { CAUSAL = 1, DROPPED = 2 };

static gm_val attention(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_attention_options options = {.heads = 3, .causal = c->option & CAUSAL, .dropout = c->option & DROPPED ? 0.2 : 0};
    return gm_attend(g, in[0], in[1], in[2], options);
}

/* An id of -1 hides its key. */
static gm_val masked_attention(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_attention_options options = {
        .heads = 3,
        .causal = c->option & CAUSAL,
        .dropout = c->option & DROPPED ? 0.2 : 0,
        .key_mask = gm_map(g, gm_affine(g, gm_to_real(g, in[3]), 1, 1), (gm_map_attrs){GM_MAP_CLAMP, 0, 1}),
        .bias = c->count > 4 ? in[4] : GM_ABSENT,
        .position = c->count > 5 ? in[5] : GM_ABSENT,
        .scale = 0.4};
    return gm_attend(g, in[0], in[1], in[2], options);
}

static gm_val cached_attention(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    gm_val cache = gm_declare_cache(g, SEQUENCES(2, 50, 12));
    gm_cache_write(g, cache, in[0], in[1]);
    return gm_attend(g, in[0], cache, cache, (gm_attention_options){.heads = 2, .causal = true, .position = in[1]});
}

OP_TEST(test_attention) {
    const int options[] = {0, CAUSAL, DROPPED, CAUSAL | DROPPED};
    for (size_t i = 0; i < GM_COUNT(options); i++) {
        gm_type small = SEQUENCES(2, 5, 9), large = SEQUENCES(2, 37, 3 * 59);
        CHECK(attention, INPUTS(small, small, small), .option = options[i]);
        CHECK(attention, INPUTS(large, large, large), .option = options[i]);
    }
    CHECK(attention, INPUTS(SEQUENCES(1, 3, 48), SEQUENCES(1, 35, 48), SEQUENCES(1, 35, 48)));
    CHECK(attention, INPUTS(SEQUENCES(3, 35, 51), SEQUENCES(3, 35, 17), SEQUENCES(3, 35, 17)),
          .option = CAUSAL | DROPPED);
    CHECK(attention, INPUTS(SEQUENCES(1, 6, 3 * 150), SEQUENCES(1, 6, 3 * 150), SEQUENCES(1, 6, 3 * 150)),
          .option = CAUSAL);
    gm_type several_tiles = SEQUENCES(1, 133, 3 * 24);
    CHECK(attention, INPUTS(several_tiles, several_tiles, several_tiles), .option = CAUSAL | DROPPED);
    CHECK(attention, INPUTS(several_tiles, several_tiles, several_tiles), .option = CAUSAL,
          .precision = GM_PRECISION_TF32);
    CHECK(attention, INPUTS(SEQUENCES(1, 70, 3 * 8), SEQUENCES(1, 97, 8), SEQUENCES(1, 97, 8)));
    CHECK(cached_attention, INPUTS(SEQUENCES(2, 3, 12), GM_SCALAR(GM_I32)), .ids = 47, .no_gradient = true);
}

static gm_type key_ids(int64_t batch, int64_t keys) { return GM_TYPE(GM_I32, {"batch", batch}, {"length", keys}); }
static gm_type biases(int64_t count) { return GM_TYPE(GM_F32, {"heads", 3}, {"distance", count}); }

OP_TEST(test_attention_with_masks_and_biases) {
    gm_type small = SEQUENCES(4, 5, 9), large = SEQUENCES(2, 70, 3 * 8), deep = SEQUENCES(1, 9, 3 * 70);
    for (int option = 0; option <= (CAUSAL | DROPPED); option++) {
        CHECK(masked_attention, INPUTS(small, small, small, key_ids(4, 5)), .ids = 1, .option = option);
        CHECK(masked_attention, INPUTS(small, small, small, key_ids(4, 5), biases(13)), .ids = 1, .option = option);
    }
    CHECK(masked_attention, INPUTS(large, large, large, key_ids(2, 70), biases(21)), .ids = 3, .option = DROPPED);
    CHECK(masked_attention, INPUTS(large, large, large, key_ids(2, 70), biases(3)), .ids = 3, .option = CAUSAL);
    CHECK(masked_attention, INPUTS(deep, deep, deep, key_ids(1, 9), biases(5)), .ids = 3,
          .precision = GM_PRECISION_TF32);
    gm_type keys = SEQUENCES(2, 40, 17);
    CHECK(masked_attention, INPUTS(SEQUENCES(2, 3, 51), keys, keys, key_ids(2, 40), biases(9)), .ids = 1);
    CHECK(masked_attention, INPUTS(small, SEQUENCES(4, 2, 9), SEQUENCES(4, 2, 9), key_ids(4, 2)), .no_gradient = true);
    for (int64_t queries = 1; queries <= 7; queries += 3)
        CHECK(masked_attention,
              INPUTS(SEQUENCES(2, queries, 51), keys, keys, key_ids(2, 40), biases(9), GM_SCALAR(GM_I32)), .ids = 200,
              .option = CAUSAL);
}
