#include "core/ops/arithmetic/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/update/op.h"
#include "tests/ops/cases.h"

enum { SGD, MOMENTUM, ADAMW, ADAGRAD, ASSIGN, OPTIMIZERS };

/* Inputs: a dense gradient, or the gradient of an embedding's output and its ids. */
static gm_val update(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_type type = MATRIX(331, 167);
    gm_update u = {
        .weight = gm_declare_cache(g, type), .gradient.values = in[0], .rates = gm_fill(g, GM_RATES_TYPE, 0.5F)};
    if (c->count > 1) u.gradient = gm_merge_rows(g, type, (gm_gradient){.values = in[0], .rows = in[1]});
    gm_val squares = gm_sum_squares(g, u.gradient.values, gm_sum_squares(g, in[0], GM_ABSENT));
    u.factor = gm_scale_gradients(g, gm_fill(g, GM_SCALAR(GM_F32), 2), squares, GM_ABSENT, 50).factor;
    if (c->option != SGD) u.state[0] = gm_declare_cache(g, type);
    if (c->option == ADAMW) u.state[1] = gm_declare_cache(g, type);
    for (int step = 0; step < 2; step++) {
        if (c->option <= MOMENTUM) gm_update_sgd(g, u, (gm_sgd_attrs){0.9F, 0.1F, true});
        if (c->option == ADAMW) gm_update_adamw(g, u, (gm_adamw_attrs){0.9F, 0.99F, 1e-2F, 0.1F, 0.1F, 0.01F});
        if (c->option == ADAGRAD) gm_update_adagrad(g, u, (gm_adagrad_attrs){1e-2F});
        if (c->option != ASSIGN) continue;
        gm_update_state(g, u, u.state[0], gm_make_dense(g, u.weight, u.gradient));
        gm_update_along(g, u, u.state[0]);
    }
    gm_val average = gm_declare_cache(g, type);
    gm_blend(g, average, u.weight, gm_fill(g, GM_BLEND_TYPE, 0.75F));
    return average;
}

OP_TEST(test_updates) {
    for (int option = 0; option < OPTIMIZERS; option++) {
        CHECK(update, INPUTS(MATRIX(331, 167)), .option = option, .no_gradient = true);
        CHECK(update, INPUTS(SEQUENCES(7, 31, 167), IDS(7, 31)), .ids = 331, .option = option, .no_gradient = true);
    }
}
