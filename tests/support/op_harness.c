#include "tests/support/op_harness.h"

#include <string.h>

#include "core/backends/cpu/device.h"
#include "core/ops/dense/op.h"
#include "core/ops/gradient.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"
#include "tests/support/thread_mesh.h"

static const gm_op *checked_ops[256];

bool op_was_checked(const char *name) {
    for (const gm_op **op = checked_ops; *op; op++)
        if (strcmp((*op)->name, name) == 0) return true;
    return false;
}

/* After the case's own inputs come a clock, and for the backward pass the weights that make its result a scalar. */
static gm_val trace_case(const op_case *c, gm_graph *g, const gm_val *in) {
    gm_pass_of(g)->clock = in[c->count];
    gm_val y = c->trace(c, g, in);
    gm_pass_of(g)->precision = GM_PRECISION_FP32;
    gm_output(g, "y", y);
    return y;
}

static void trace_forward(const void *context, gm_graph *g, const gm_val *in) { trace_case(context, g, in); }

static void trace_backward(const void *context, gm_graph *g, const gm_val *in) {
    const op_case *c = context;
    gm_val y = trace_case(c, g, in), weights = in[c->count + 1];
    gm_val row = gm_reshape(g, y, GM_TYPE(GM_F32, gm_type_of(g, weights).axes[0]));
    gm_gradient gradients[MOST_CASE_INPUTS];
    gm_backward(g, gm_reshape(g, gm_dense(g, row, weights, GM_ABSENT), GM_SCALAR(GM_F32)), in, (size_t)c->count,
                gradients);
    for (int i = 0; i < c->count; i++)
        if (c->inputs[i].dtype == GM_F32) gm_output(g, "gradient", gm_make_dense(g, in[i], gradients[i]));
}

typedef struct {
    const op_case *c;
    gm_pool pool;
    gm_array inputs[MOST_CASE_INPUTS + 2];
    gm_job forward, whole;
    gm_engine reference;
    gm_results expected;
} trial;

static void note_ops(trial *t) {
    gm_error err;
    const gm_plan *plan;
    assert_ok(gm_engine_plan(&t->reference, t->whole, &plan, &err), &err);
    size_t count = 0;
    while (checked_ops[count]) count++;
    for (size_t n = 0; n < plan->count; n++)
        if (!op_was_checked(plan->calls[n].op->name)) checked_ops[count++] = plan->calls[n].op;
}

static void check_close(const trial *t, gm_results got, gm_results expected, double tolerance) {
    for (size_t r = 0; r < expected.count; r++) {
        const float *a = got.arrays[r].data, *b = expected.arrays[r].data;
        int64_t count = gm_elements(&expected.arrays[r].type);
        double scale = 1;
        for (int64_t i = 0; i < count; i++) scale = fmax(scale, fabsf(b[i]));
        for (int64_t i = 0; i < count; i++)
            if (!(fabsf(a[i] - b[i]) <= tolerance * scale))
                fail_msg("%s: result %zu, element %ld: %.9g against %.9g", t->c->name, r, (long)i, a[i], b[i]);
    }
}

static void check_agreement(trial *t, engine_setup setup) {
    gm_engine packed = open_engine(setup);
    setup.no_reuse = true;
    gm_engine apart = open_engine(setup);
    packed.precision = apart.precision = t->c->precision;
    gm_results results = run_job(&apart, t->whole);
    check_close(t, results, t->expected, setup.cuda && t->c->precision == GM_PRECISION_TF32 ? 2e-3 : 1e-5);
    check_close(t, run_job(&packed, t->whole), results, 0);
    close_engine(&apart);
    close_engine(&packed);
}

typedef struct {
    double slope, noise;
} difference;

/* Summed in doubles, and only where the result moved, so that rounding elsewhere does not hide a fault. */
static difference differentiate(trial *t, float *x) {
    const float step = 1.0F / 256, original = *x, *weights = t->inputs[t->c->count + 1].data;
    *x = original + step;
    gm_array y = run_job(&t->reference, t->forward).arrays[0];
    gm_pool pool = {0};
    const float *above = gm_pool_copy(&pool, y.data, (size_t)gm_bytes(&y.type));
    *x = original - step;
    const float *below = run_job(&t->reference, t->forward).arrays[0].data;
    *x = original;
    difference d = {0};
    double squares = 0;
    for (int64_t i = 0; i < gm_elements(&y.type); i++) {
        d.slope += weights[i] * ((double)above[i] - below[i]) / (2 * step);
        if (above[i] != below[i]) squares += (double)above[i] * above[i];
    }
    d.noise = 3e-7 * sqrt(squares) / step;
    gm_pool_free(&pool);
    return d;
}

static void check_gradient(trial *t, int input, const float *gradient) {
    const int64_t probes = 24, count = gm_elements(&t->inputs[input].type);
    int moved = 0;
    for (int64_t probe = 0; probe < GM_MIN(probes, count); probe++) {
        int64_t i = count <= probes ? probe : (int64_t)(gm_random_real(3, (uint64_t)probe) * (double)count);
        if (probe == probes - 1) i = count - 1; /* Remainder loops go wrong at the end. */
        difference d = differentiate(t, (float *)t->inputs[input].data + i);
        moved += d.slope != 0;
        if (!(fabs(d.slope - gradient[i]) <= 1e-3 * (0.2 + fabs(d.slope)) + d.noise))
            fail_msg("%s: input %d, element %ld: the gradient is %g, and the finite difference %g", t->c->name, input,
                     (long)i, gradient[i], d.slope);
    }
    if (!moved) fail_msg("%s: no probe of input %d changed the result", t->c->name, input);
}

static void prepare(trial *t) {
    const op_case *c = t->c;
    static gm_clock clock = {.step_low = 5, .first_example = 2};
    for (int i = 0; i < c->count; i++) t->inputs[i] = random_array(&t->pool, c->inputs[i], c->ids, (uint64_t)i + 1);
    t->inputs[c->count] = (gm_array){GM_CLOCK_TYPE, &clock};
    t->forward = t->whole = (gm_job){trace_forward, c, t->inputs, (size_t)c->count + 1};
    t->reference = open_engine((engine_setup){GM_ISA_PORTABLE, 1, .no_reuse = false});
    t->reference.precision = c->precision;
    if (!c->no_gradient) {
        gm_axis all = {"all", gm_elements(&run_job(&t->reference, t->forward).arrays[0].type)};
        t->inputs[c->count + 1] = random_array(&t->pool, GM_TYPE(GM_F32, all, {"one", 1}), 0, 99);
        t->whole = (gm_job){trace_backward, c, t->inputs, (size_t)c->count + 2};
    }
    t->expected = run_job(&t->reference, t->whole);
}

static void check_against_fp32(trial *t) {
    gm_engine exact = open_engine((engine_setup){0});
    check_close(t, t->expected, run_job(&exact, t->whole), t->c->precision == GM_PRECISION_BF16 ? 1e-2 : 2e-3);
    close_engine(&exact);
}

/* Axes of these extents take the two names that split unevenly, so that any shape can be split. */
static void check_on_mesh(trial *t, int64_t on_data, int64_t on_model) {
    static const gm_rule rules[] = {{"batch", GM_MESH_DATA}, {"vocab", GM_MESH_MODEL}};
    static const double shares[] = {0.7, 0.3};
    gm_array inputs[GM_COUNT(t->inputs)];
    memcpy(inputs, t->inputs, sizeof inputs);
    for (int i = 0; i < t->c->count; i++)
        for (gm_axis *axis = inputs[i].type.axes; axis < inputs[i].type.axes + inputs[i].type.rank; axis++)
            axis->name = axis->size == on_model ? "vocab" : axis->size == on_data ? "batch" : axis->name;
    gm_job job = t->whole;
    job.inputs = inputs;
    thread_mesh m;
    open_thread_mesh(&m, (gm_mesh){.sizes = {2, 3}, .rules = {rules, 2}, .shares = shares}, t->c->precision);
    gm_error err;
    gm_status status = run_on_thread_mesh(&m, job, &err);
    /* In 16 bits, another order of sums can round a factor the other way. */
    if (status == GM_OK) check_close(t, m.results[0], t->expected, t->c->precision == GM_PRECISION_FP32 ? 1e-5 : 1e-3);
    bool is_refusal =
        status == GM_E_SHAPE && (strstr(err.text, "do not divide") || strstr(err.text, "the batch against"));
    if (status != GM_OK && !is_refusal) fail_msg("%s: %s", t->c->name, err.text);
    close_thread_mesh(&m);
}

/* Each extent of the inputs has a turn on each axis of the mesh. */
static void check_on_meshes(trial *t) {
    int64_t extents[MOST_CASE_INPUTS * GM_MAX_RANK];
    int count = 0;
    for (const gm_type *type = t->c->inputs; type < t->c->inputs + t->c->count; type++) {
        for (int axis = 0; axis < type->rank; axis++) {
            int known = 0;
            while (known < count && extents[known] != type->axes[axis].size) known++;
            if (known == count && type->axes[axis].size > 1) extents[count++] = type->axes[axis].size;
        }
    }
    for (int i = 0; i < count; i++) check_on_mesh(t, extents[(i + 1) % count], extents[i]);
}

static void check_on_cpu(trial *t) {
    const op_case *c = t->c;
    for (int isa = 0; isa < GM_ISA_COUNT; isa++)
        for (int threads = 1; threads <= 3 && gm_cpu_supports(isa); threads += 2)
            check_agreement(t, (engine_setup){.isa = isa, .threads = threads});
    check_on_meshes(t);
    if (c->precision != GM_PRECISION_FP32) check_against_fp32(t);
    for (int i = 0, result = 1; i < c->count && !c->no_gradient && c->precision == GM_PRECISION_FP32; i++)
        if (c->inputs[i].dtype == GM_F32) check_gradient(t, i, t->expected.arrays[result++].data);
}

void check_op_case(const op_case *c) {
    trial t = {.c = c};
    prepare(&t);
    note_ops(&t);
    if (testing_cuda()) {
        check_agreement(&t, (engine_setup){.cuda = true});
    } else {
        check_on_cpu(&t);
    }
    close_engine(&t.reference);
    gm_pool_free(&t.pool);
}
