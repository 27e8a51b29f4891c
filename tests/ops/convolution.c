#include "core/ops/convolution/op.h"
#include "tests/ops/cases.h"
#include "tests/support/engines.h"

#define IMAGES(batch, height, width, depth)                                                                            \
    GM_TYPE(GM_F32, {"batch", batch}, {"height", height}, {"width", width}, {"embed", depth})
#define KERNEL(height, width, from, to)                                                                                \
    GM_TYPE(GM_F32, {"kernel_height", height}, {"kernel_width", width}, {"embed", from}, {"mlp", to})
#define BIAS(to) GM_TYPE(GM_F32, {"mlp", to})
#define STEPS(stride, padding) .option = ((stride)*10 + (padding))

/* With a bias it also has an activation. */
static gm_val convolution(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_val y = gm_convolve(g, in[0], in[1], c->count > 2 ? in[2] : GM_ABSENT, c->option / 10, c->option % 10);
    return c->count > 2 ? gm_activate(g, y, GM_SILU) : y;
}

OP_TEST(test_convolution) {
    for (int stride = 1; stride <= 3; stride++)
        for (int padding = 0; padding <= 2; padding++)
            CHECK(convolution, INPUTS(IMAGES(2, 7, 5, 3), KERNEL(3, 2, 3, 5), BIAS(5)), STEPS(stride, padding));
    CHECK(convolution, INPUTS(IMAGES(1, 1, 1, 1), KERNEL(1, 1, 1, 1)), STEPS(1, 0));
    CHECK(convolution, INPUTS(IMAGES(3, 1, 2, 4), KERNEL(3, 3, 4, 41)), STEPS(1, 1));
    /* Several panels and blocks of channels, then several tiles and parts of the pixels. */
    CHECK(convolution, INPUTS(IMAGES(2, 3, 4, 67), KERNEL(2, 3, 67, 83), BIAS(83)), STEPS(1, 1));
    CHECK(convolution, INPUTS(IMAGES(2, 4, 8, 20), KERNEL(4, 4, 20, 7)), STEPS(4, 0));
    CHECK(convolution, INPUTS(IMAGES(5, 19, 17, 4), KERNEL(3, 3, 4, 6), BIAS(6)), STEPS(1, 1));
}

/* Odd sides leave half patches. Then several blocks of channels, and several runs and parts of the patches. */
OP_TEST(test_convolution_by_winograd) {
    for (int padding = 0; padding <= 2; padding++)
        CHECK(convolution, INPUTS(IMAGES(3, 9, 8, 17), KERNEL(3, 3, 17, 21), BIAS(21)), STEPS(1, padding));
    CHECK(convolution, INPUTS(IMAGES(3, 6, 6, 67), KERNEL(3, 3, 67, 80), BIAS(80)), STEPS(1, 1));
    CHECK(convolution, INPUTS(IMAGES(3, 16, 15, 16), KERNEL(3, 3, 16, 16)), STEPS(1, 1));
    CHECK(convolution, INPUTS(IMAGES(2, 8, 8, 16), KERNEL(3, 3, 16, 19)), STEPS(1, 1), .precision = GM_PRECISION_BF16);
}

OP_TEST(test_convolution_in_16_bits) {
    for (gm_precision precision = GM_PRECISION_BF16; precision <= GM_PRECISION_FP16; precision++) {
        CHECK(convolution, INPUTS(IMAGES(2, 7, 5, 3), KERNEL(3, 2, 3, 5)), STEPS(2, 1), .precision = precision);
        CHECK(convolution, INPUTS(IMAGES(2, 4, 5, 8), KERNEL(3, 3, 8, 19)), STEPS(1, 1), .precision = precision);
    }
}

/* A GPU lays out the patches in two runs, and the second starts within an image. */
OP_TEST(test_convolution_in_runs) {
    if (testing_cuda()) CHECK(convolution, INPUTS(IMAGES(3, 41, 37, 48), KERNEL(9, 9, 48, 1)), STEPS(1, 4));
}
