#include "core/ops/rotary/op.h"
#include "tests/ops/cases.h"

static gm_val rotary(const op_case *c, gm_graph *g, const gm_val *in) {
    return gm_rotary(g, in[0], (gm_rotary_options){3, 100, c->option, c->count > 1 ? in[1] : GM_ABSENT});
}

OP_TEST(test_rotary) {
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        CHECK(rotary, INPUTS(SEQUENCES(2, 5, 6)), .option = interleaved);
        CHECK(rotary, INPUTS(SEQUENCES(3, 67, 3 * 38), GM_SCALAR(GM_I32)), .ids = 100000, .option = interleaved);
    }
}
