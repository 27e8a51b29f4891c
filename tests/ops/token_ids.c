#include "core/ops/distance_buckets/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/shift_ids/op.h"
#include "tests/ops/cases.h"

static gm_val shifted(const op_case *c, gm_graph *g, const gm_val *in) {
    (void)c;
    return gm_embed(g, in[0], gm_shift_ids(g, in[1], 2));
}

OP_TEST(test_shift_ids) {
    CHECK(shifted, INPUTS(MATRIX(5, 3), IDS(3, 1)), .ids = 5);
    CHECK(shifted, INPUTS(MATRIX(5, 3), IDS(41, 23)), .ids = 5);
}

static gm_val bucketed(const op_case *c, gm_graph *g, const gm_val *in) {
    int32_t buckets = (int32_t)c->inputs[0].axes[0].size;
    return gm_embed(g, in[0], gm_distance_buckets(g, (gm_distance_buckets_attrs){buckets, 5 * buckets, buckets < 8}));
}

OP_TEST(test_distance_buckets) {
    CHECK(bucketed, INPUTS(MATRIX(7, 3)));
    CHECK(bucketed, INPUTS(MATRIX(32, 2)));
}

OP_TEST(test_buckets_start_where_those_of_t5_do) {
    static const int32_t encoder[] = {8, 12, 16, 23, 32, 46, 64, 91, 129};
    static const int32_t decoder[] = {16, 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113, 129};
    gm_distance_buckets_attrs both_ways = {32, 128, false}, causal = {32, 128, true};
    for (int32_t distance = 1, e = 0, d = 0; distance <= 128; distance++) {
        e += distance == encoder[e];
        d += distance == decoder[d];
        assert_int_equal(gm_bucket_of(both_ways, -distance), e ? 7 + e : distance);
        assert_int_equal(gm_bucket_of(both_ways, distance), 16 + (e ? 7 + e : distance));
        assert_int_equal(gm_bucket_of(causal, -distance), d ? 15 + d : distance);
        assert_int_equal(gm_bucket_of(causal, distance), 0);
    }
}
