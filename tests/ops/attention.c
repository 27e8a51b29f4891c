#include "core/ops/attention/op.h"
#include "tests/ops/cases.h"

enum { CAUSAL = 1, DROPPED = 2 };

static gm_val attention(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_attention_options options = {.heads = 3, .causal = c->option & CAUSAL, .dropout = c->option & DROPPED ? 0.2 : 0};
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
