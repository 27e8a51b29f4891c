#include "core/ops/adafactor/op.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/clip/op.h"
#include "core/optim/optimizer.h"
#include "tests/ops/cases.h"

enum { R = GM_FACTOR_ROW, C = GM_FACTOR_COLUMN, B = GM_FACTOR_BATCH };
enum { MOMENTUM = 1, PLAIN = 2, SKIPPED = 4, OPTIONS = 8 };

static const struct {
    gm_type type;
    int roles[4];
    bool factored;
} weights[] = {
    {{GM_F32, 2, {{"a", 166}, {"b", 330}}}, {R, C}, true},
    {{GM_F32, 2, {{"a", 37}, {"b", 6}}}, {C, R}, true},
    {{GM_F32, 2, {{"a", 2}, {"b", 8402}}}, {R, C}, true},
    {{GM_F32, 3, {{"a", 4}, {"b", 6}, {"c", 9}}}, {B, R, C}, true},
    {{GM_F32, 4, {{"a", 3}, {"b", 4}, {"c", 6}, {"d", 2}}}, {C, R, C, B}, true},
    {{GM_F32, 4, {{"a", 3}, {"b", 3}, {"c", 4}, {"d", 10}}}, {R, R, R, C}, true},
    {{GM_F32, 2, {{"a", 166}, {"b", 331}}}, {C, C}, false},
    {{GM_F32, 2, {{"a", 6}, {"b", 14}}}, {B, C}, false},
    {{GM_F32, 0, {{0}}}, {0}, false},
};

/* The harness gives only buffers their first values. */
static gm_val means(gm_graph *g, gm_update u, const char *name, gm_type type) {
    gm_val summary = gm_optimizer_summary(g, "w", name, type);
    u.factor = gm_fill(g, GM_SCALAR(GM_F32), 1);
    gm_update_state(g, u, summary, gm_fill(g, type, 0));
    return summary;
}

/* Three updates, from two gradients. */
static gm_val adafactor(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_type type = weights[c->option / OPTIONS].type;
    gm_adafactor_attrs attrs = {.epsilon1 = 1e-3F, .epsilon2 = 0.1F, .beta1 = 0.6F, .rest1 = 0.4F};
    for (int i = 0; i < type.rank; i++) attrs.roles[i] = (gm_factor_role)weights[c->option / OPTIONS].roles[i];
    attrs.scales = !(c->option & PLAIN);
    attrs.clipping_threshold = c->option & PLAIN ? 0 : 0.9F;
    gm_update u = {.weight = gm_declare_cache(g, type), .rates = gm_fill(g, GM_RATES_TYPE, 0.5F)};
    gm_adafactor_state state = {0};
    if (weights[c->option / OPTIONS].factored) {
        state.by_row = means(g, u, "v_row", gm_factor_type(&type, attrs.roles, GM_FACTOR_ROW));
        state.by_column = means(g, u, "v_col", gm_factor_type(&type, attrs.roles, GM_FACTOR_COLUMN));
    } else {
        state.mean_square = gm_declare_cache(g, type);
    }
    if (c->option & MOMENTUM) state.momentum = gm_declare_cache(g, type);
    for (int step = 0; step < 3; step++) {
        u.gradient.values = in[step % 2];
        u.factor = gm_fill(g, GM_SCALAR(GM_F32), step == 1 && c->option & SKIPPED ? GM_SKIP_UPDATE : 0.5F);
        u.factor = gm_limit_factor(g, u.factor, gm_sum_squares(g, u.gradient.values, GM_ABSENT), 20);
        gm_update_adafactor(g, u, state, attrs);
    }
    return gm_add(g, u.weight, u.weight);
}

OP_TEST(test_adafactor) {
    static const int options[] = {0, MOMENTUM | SKIPPED, PLAIN};
    for (int i = 0; i < (int)GM_COUNT(weights); i++) {
        for (size_t o = 0; o < GM_COUNT(options) && (o == 0 || gm_elements(&weights[i].type) < 1000); o++)
            CHECK(adafactor, INPUTS(weights[i].type, weights[i].type), .option = i * OPTIONS + options[o],
                  .no_gradient = true);
    }
}
