#include "core/backends/cpu/kernel.h"
#include "core/ops/clip/op.h"
#include "core/ops/update/scalar.h"

/* A run of elements to update: a share of a dense gradient, or one row of a sparse one. */
typedef struct {
    float *weight, *state[2];
    const float *gradient;
    int64_t count;
    float factor;
    gm_rates rates;
} run;

typedef struct {
    void (*apply)(const void *attrs, run r);
} rule;

GM_INLINE run run_at(const gm_call *call, int64_t weight_at, int64_t gradient_at, int64_t count) {
    const gm_operand *in = call->in;
    return (run){.weight = gm_floats_at(in[GM_UPDATE_WEIGHT], weight_at),
                 .state = {gm_optional_floats_at(in[GM_UPDATE_STATE], weight_at),
                           gm_optional_floats_at(in[GM_UPDATE_STATE + 1], weight_at)},
                 .gradient = gm_floats_at(in[GM_UPDATE_GRADIENT], gradient_at),
                 .count = count,
                 .factor = *(const float *)in[GM_UPDATE_FACTOR].data,
                 .rates = *(const gm_rates *)in[GM_UPDATE_RATES].data};
}

static void dense_share(const gm_call *call, void *context, gm_share share) {
    ((const rule *)context)->apply(call->attrs, run_at(call, share.begin, share.begin, share.end - share.begin));
}

/* Rows lie all over memory, so each is asked for ahead of its turn. */
static void sparse_share(const gm_call *call, void *context, gm_share share) {
    const int64_t ahead = 16, width = gm_columns(call->in[GM_UPDATE_WEIGHT].type);
    const int32_t *rows = call->in[GM_UPDATE_ROWS].data;
    for (int64_t i = share.begin; i < share.end; i++) {
        if (i + ahead < share.end && rows[i + ahead] >= 0) {
            run later = run_at(call, rows[i + ahead] * width, 0, width);
            gm_prefetch_floats(later.weight, width);
            for (int s = 0; s < 2 && later.state[s]; s++) gm_prefetch_floats(later.state[s], width);
        }
        if (rows[i] >= 0) ((const rule *)context)->apply(call->attrs, run_at(call, rows[i] * width, i * width, width));
    }
}

static bool update(const gm_call *call, rule how) {
    const gm_type *gradient = call->in[GM_UPDATE_GRADIENT].type;
    if (*(const float *)call->in[GM_UPDATE_FACTOR].data == GM_SKIP_UPDATE) return true;
    if (call->in[GM_UPDATE_ROWS].data) {
        gm_parallel(call, gm_rows(gradient), 4.0 * gm_columns(gradient), sparse_share, &how);
    } else {
        gm_parallel_elements(call, gm_elements(gradient), 4, dense_share, &how);
    }
    return true;
}

static void apply_sgd(const void *attrs, run r) {
    gm_sgd_attrs a = *(const gm_sgd_attrs *)attrs;
    if (r.state[0]) {
        GM_SIMD for (int64_t i = 0; i < r.count; i++) r.weight[i] =
            gm_momentum_at(a, r.rates.lr, r.weight[i], r.factor * r.gradient[i], &r.state[0][i]);
    } else {
        GM_SIMD for (int64_t i = 0; i < r.count; i++) r.weight[i] =
            gm_sgd_at(a, r.rates.lr, r.weight[i], r.factor * r.gradient[i]);
    }
}

bool GM_CPU(sgd)(const gm_call *call) { return update(call, (rule){apply_sgd}); }

static void apply_adamw(const void *attrs, run r) {
    gm_adamw_attrs a = *(const gm_adamw_attrs *)attrs;
    GM_SIMD for (int64_t i = 0; i < r.count; i++) r.weight[i] =
        gm_adamw_at(a, r.rates, r.weight[i], r.factor * r.gradient[i], &r.state[0][i], &r.state[1][i]);
}

bool GM_CPU(adamw)(const gm_call *call) { return update(call, (rule){apply_adamw}); }

static void apply_adagrad(const void *attrs, run r) {
    gm_adagrad_attrs a = *(const gm_adagrad_attrs *)attrs;
    GM_SIMD for (int64_t i = 0; i < r.count; i++) r.weight[i] =
        gm_adagrad_at(a, r.rates.lr, r.weight[i], r.factor * r.gradient[i], &r.state[0][i]);
}

bool GM_CPU(adagrad)(const gm_call *call) { return update(call, (rule){apply_adagrad}); }

static void apply_assign(const void *attrs, run r) {
    gm_assign_attrs a = *(const gm_assign_attrs *)attrs;
    GM_SIMD for (int64_t i = 0; i < r.count; i++) r.weight[i] = gm_assign_at(a, r.rates.lr, r.weight[i], r.gradient[i]);
}

bool GM_CPU(assign)(const gm_call *call) { return update(call, (rule){apply_assign}); }
