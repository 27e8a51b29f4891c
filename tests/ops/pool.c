#include "core/ops/pool/op.h"
#include "tests/ops/cases.h"

#define IMAGES(batch, height, width, depth)                                                                            \
    GM_TYPE(GM_F32, {"batch", batch}, {"height", height}, {"width", width}, {"embed", depth})

static const gm_windows windows[] = {{2, 2, 0}, {3, 2, 1}, {2, 3, 1}, {3, 1, 0}, {1, 1, 0}};

static gm_val largest(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_pool_largest(g, in[0], windows[c->option]);
}

static gm_val mean(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_pool_mean(g, in[0], windows[c->option]);
}

static gm_val to_size(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_pool_to_size(g, in[0], c->option, c->option + 1);
}

OP_TEST(test_pool) {
    for (int i = 0; i < (int)GM_COUNT(windows); i++) {
        CHECK(largest, INPUTS(IMAGES(2, 7, 5, 5)), .option = i);
        CHECK(mean, INPUTS(IMAGES(2, 7, 5, 5)), .option = i);
    }
    for (int height = 1; height <= 10; height += 3) CHECK(to_size, INPUTS(IMAGES(2, 7, 3, 5)), .option = height);
    CHECK(to_size, INPUTS(IMAGES(2, 1, 1, 3)), .option = 7);
    CHECK(largest, INPUTS(IMAGES(5, 19, 17, 37)), .option = 0);
    CHECK(mean, INPUTS(IMAGES(5, 19, 17, 37)), .option = 1);
}
