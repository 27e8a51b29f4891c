#include "core/backends/cpu/kernel.h"
#include "core/ops/adafactor/scalar.h"
#include "core/ops/clip/op.h"

/* Floats are summed within a run, for speed, and doubles across runs. */
enum { LONGEST_RUN = 1024 };

/* A piece of one line. */
typedef struct {
    gm_factor_offsets at;
    int64_t count;
    bool across_rows;
    float factor;
    const float *gradient;
    double *sums; /* This share's, for all outputs end to end. */
} run;

typedef struct {
    void (*visit)(const gm_call *call, const run *r);
    gm_factor_lines lines;
    int64_t sum_count;
} pass;

static float factor_of(const gm_call *call) { return *(const float *)call->in[GM_ADAFACTOR_FACTOR].data; }
static gm_rates rates_of(const gm_call *call) { return *(const gm_rates *)call->in[GM_ADAFACTOR_RATES].data; }

static void visit_share(const gm_call *call, void *context, gm_share share) {
    const pass *p = context;
    run r = {.across_rows = p->lines.across_rows, .factor = factor_of(call)};
    if (p->sum_count) r.sums = (double *)call->scratch + share.index * p->sum_count;
    for (int64_t i = 0; i < p->sum_count; i++) r.sums[i] = 0;
    for (int64_t first = share.begin; first < share.end; first += r.count) {
        int64_t along = first % p->lines.length;
        r.count = GM_MIN(GM_MIN(p->lines.length - along, share.end - first), LONGEST_RUN);
        r.at = gm_factor_at(&p->lines.starts, first / p->lines.length);
        r.at.element = first;
        *(r.across_rows ? &r.at.row : &r.at.column) += along;
        r.gradient = gm_floats_at(call->in[GM_ADAFACTOR_GRADIENT], first);
        p->visit(call, &r);
    }
}

static bool run_pass(const gm_call *call, void (*visit)(const gm_call *, const run *)) {
    pass p = {visit, gm_factor_lines_of(call), 0};
    for (int i = 0; i < call->op->outputs; i++) p.sum_count += gm_elements(call->out[i].type);
    int shares = gm_parallel_elements(call, gm_elements(call->in[GM_ADAFACTOR_WEIGHT].type), 3, visit_share, &p);
    const double *sums = call->scratch;
    for (int i = 0; i < call->op->outputs; i++) {
        for (int64_t at = 0, count = gm_elements(call->out[i].type); at < count; at++, sums++) {
            double total = 0;
            for (int share = 0; share < shares; share++) total += sums[share * p.sum_count];
            *gm_floats_at(call->out[i], at) = (float)total;
        }
    }
    return true;
}

static void sum_run(const gm_call *call, const run *r) {
    double *row = r->sums + r->at.row, *column = r->sums + gm_elements(call->out[0].type) + r->at.column;
    double *along = r->across_rows ? row : column;
    float squares[LONGEST_RUN], sum = 0, factor = r->factor;
    const float *gradient = r->gradient;
    GM_SIMD_REDUCE(+ : sum) for (int64_t i = 0; i < r->count; i++) {
        squares[i] = (factor * gradient[i]) * (factor * gradient[i]);
        sum += squares[i];
    }
    GM_SIMD for (int64_t i = 0; i < r->count; i++) along[i] += squares[i];
    *(r->across_rows ? column : row) += sum;
}

bool GM_CPU(adafactor_sums)(const gm_call *call) { return run_pass(call, sum_run); }

/* Fills `directions`. With `keeps`, a whole mean square is updated too. */
GM_INLINE void direct(const gm_call *call, const run *r, bool keeps, float *directions) {
    const gm_operand *in = call->in;
    const float *gradient = r->gradient, factor = r->factor;
    if (in[GM_ADAFACTOR_SECOND].data) {
        const float *row = gm_floats_at(in[GM_ADAFACTOR_FIRST], r->at.row);
        const float *column = gm_floats_at(in[GM_ADAFACTOR_SECOND], r->at.column);
        const float *along = r->across_rows ? row : column, shared = r->across_rows ? *column : *row;
        GM_SIMD for (int64_t i = 0; i < r->count; i++) directions[i] = factor * gradient[i] * along[i] * shared;
        return;
    }
    gm_adafactor_attrs a = *(const gm_adafactor_attrs *)call->attrs;
    float *mean = gm_floats_at(in[GM_ADAFACTOR_FIRST], r->at.element), renewal = rates_of(call).renewal;
    GM_SIMD for (int64_t i = 0; i < r->count; i++) {
        float g = factor * gradient[i], fresh = gm_renewed(mean[i], g * g, a.epsilon1, renewal);
        directions[i] = g * gm_inverse_root(fresh);
        if (keeps) mean[i] = gm_unless_nan(a.skips_nans, fresh, mean[i]);
    }
}

static void measure_run(const gm_call *call, const run *r) {
    const float *weight = gm_floats_at(call->in[GM_ADAFACTOR_WEIGHT], r->at.element);
    float directions[LONGEST_RUN], of_directions = 0, of_weights = 0;
    direct(call, r, false, directions);
    GM_SIMD_REDUCE(+ : of_directions, of_weights) for (int64_t i = 0; i < r->count; i++) {
        of_directions += directions[i] * directions[i];
        of_weights += weight[i] * weight[i];
    }
    r->sums[2 * r->at.batch] += of_directions;
    r->sums[2 * r->at.batch + 1] += of_weights;
}

bool GM_CPU(adafactor_norms)(const gm_call *call) { return run_pass(call, measure_run); }

static void step_run(const gm_call *call, const run *r) {
    gm_adafactor_attrs a = *(const gm_adafactor_attrs *)call->attrs;
    gm_rates rates = rates_of(call);
    float *weight = gm_floats_at(call->in[GM_ADAFACTOR_WEIGHT], r->at.element), directions[LONGEST_RUN];
    float *momentum = gm_optional_floats_at(call->in[GM_ADAFACTOR_MOMENTUM], r->at.element);
    float size =
        gm_adafactor_step_size(&a, rates.lr, gm_optional_floats_at(call->in[GM_ADAFACTOR_NORMS], 2 * r->at.batch));
    direct(call, r, true, directions);
    if (momentum) {
        GM_SIMD for (int64_t i = 0; i < r->count; i++) {
            float moved = momentum[i];
            weight[i] = gm_adafactor_at(&a, rates.shrinkage, weight[i], size * directions[i], &moved);
            momentum[i] = moved;
        }
    } else {
        GM_SIMD for (int64_t i = 0; i < r->count; i++) weight[i] =
            gm_adafactor_at(&a, rates.shrinkage, weight[i], size * directions[i], NULL);
    }
}

bool GM_CPU(adafactor_factored)(const gm_call *call) {
    return factor_of(call) == GM_SKIP_UPDATE || run_pass(call, step_run);
}

bool GM_CPU(adafactor_unfactored)(const gm_call *call) { return GM_CPU(adafactor_factored)(call); }

bool GM_CPU(adafactor_renew)(const gm_call *call) {
    const gm_adafactor_attrs *a = call->attrs;
    const gm_type *type = call->in[0].type;
    const float *sums = call->in[1].data, renewal = rates_of(call).renewal;
    float *means = call->in[0].data, *scales = call->out[0].data;
    bool keeps = factor_of(call) != GM_SKIP_UPDATE;
    int64_t count = gm_elements(type);
    GM_SIMD for (int64_t i = 0; i < count; i++) {
        float fresh = gm_renewed(means[i], sums[i] / a->count, a->epsilon1, renewal);
        means[i] = keeps ? gm_unless_nan(a->skips_nans, fresh, means[i]) : means[i];
        scales[i] = a->relative ? fresh : gm_inverse_root(fresh);
    }
    gm_factor_walk batches = gm_factor_walk_of(type, a->roles, GM_BIT(GM_FACTOR_BATCH));
    gm_factor_walk rows = gm_factor_walk_of(type, a->roles, GM_BIT(GM_FACTOR_ROW));
    for (int64_t batch = 0; a->relative && batch < batches.count; batch++) {
        float *first = scales + gm_factor_at(&batches, batch).element;
        double total = 0;
        for (int64_t i = 0; i < rows.count; i++) total += first[gm_factor_at(&rows, i).element];
        float root = sqrtf((float)(total / (double)rows.count));
        for (int64_t i = 0; i < rows.count; i++) {
            float *scale = first + gm_factor_at(&rows, i).element;
            *scale = root * gm_inverse_root(*scale);
        }
    }
    return true;
}
