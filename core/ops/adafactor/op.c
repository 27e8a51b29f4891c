#include "core/ops/adafactor/op.h"

#include <string.h>

enum {
    ROWS = GM_BIT(GM_FACTOR_ROW),
    COLUMNS = GM_BIT(GM_FACTOR_COLUMN),
    BATCHES = GM_BIT(GM_FACTOR_BATCH),
    ALL = ROWS | COLUMNS | BATCHES,
};

static const gm_factor_role *roles_of(const gm_call *call) { return ((const gm_adafactor_attrs *)call->attrs)->roles; }

static gm_type axes_of(const gm_type *weight, const gm_factor_role *roles, unsigned wanted) {
    gm_type type = GM_SCALAR(GM_F32);
    for (int i = 0; i < weight->rank; i++)
        if (wanted & GM_BIT(roles[i])) type.axes[type.rank++] = weight->axes[i];
    return type;
}

gm_type gm_factor_type(const gm_type *weight, const gm_factor_role *roles, gm_factor_role role) {
    return axes_of(weight, roles, GM_BIT(role) | BATCHES);
}

static int64_t count_of(const gm_type *weight, const gm_factor_role *roles, unsigned wanted) {
    gm_type type = axes_of(weight, roles, wanted);
    return gm_elements(&type);
}

/* Which of the weight's axes an input of the three passes has. */
static unsigned input_axes(const gm_call *call, int input) {
    switch (input) {
    case GM_ADAFACTOR_FACTOR:
    case GM_ADAFACTOR_RATES: return 0;
    case GM_ADAFACTOR_FIRST: return call->in[GM_ADAFACTOR_SECOND].type ? ROWS | BATCHES : ALL;
    case GM_ADAFACTOR_SECOND: return COLUMNS | BATCHES;
    case GM_ADAFACTOR_NORMS: return BATCHES;
    default: return ALL;
    }
}

/* Each pass gives later ones these inputs. */
static int input_for(const gm_op *op, int output) {
    return op == &gm_op_adafactor_norms ? GM_ADAFACTOR_NORMS : GM_ADAFACTOR_FIRST + output;
}

static unsigned output_axes(const gm_op *op, int output) {
    return op == &gm_op_adafactor_norms ? BATCHES : output ? COLUMNS | BATCHES : ROWS | BATCHES;
}

static gm_type operand_type(const gm_call *call, int input, unsigned axes) {
    gm_type type = axes_of(call->in[GM_ADAFACTOR_WEIGHT].type, roles_of(call), axes);
    if (input == GM_ADAFACTOR_NORMS) type.axes[type.rank++] = (gm_axis){"norms", 2};
    return input == GM_ADAFACTOR_RATES ? GM_RATES_TYPE : type;
}

static gm_status pass_infer(const gm_call *call, gm_type *out, gm_error *err) {
    if (axes_of(call->in[GM_ADAFACTOR_WEIGHT].type, roles_of(call), BATCHES).rank == GM_MAX_RANK)
        return gm_fail(err, GM_E_SHAPE, "at most %d axes can have the role batch", GM_MAX_RANK - 1);
    for (int i = 0; i < call->op->inputs; i++)
        GM_TRY(gm_expect(call->in[i], "an input", operand_type(call, i, input_axes(call, i)), err));
    for (int i = 0; i < call->op->outputs; i++)
        out[i] = operand_type(call, input_for(call->op, i), output_axes(call->op, i));
    return GM_OK;
}

/* Each axis of the weight has a letter, so a sum over a split axis is a term of the whole sum. */
static char *label(char *at, const char *before, const gm_call *call, int input, unsigned axes) {
    at = stpcpy(at, before);
    for (int i = 0; i < call->in[GM_ADAFACTOR_WEIGHT].type->rank; i++)
        if (axes & GM_BIT(roles_of(call)[i])) *at++ = (char)('a' + i);
    return stpcpy(at, input == GM_ADAFACTOR_NORMS ? "_" : "");
}

static void pass_layout(const gm_call *call, gm_layout *layout) {
    char *at = layout->axes;
    for (int i = 0; i < call->op->inputs; i++) at = label(at, i ? "," : "", call, i, input_axes(call, i));
    at = stpcpy(at, "->");
    for (int i = 0; i < call->op->outputs; i++)
        at = label(at, i ? "," : "", call, input_for(call->op, i), output_axes(call->op, i));
}

/* Each thread sums into doubles of its own. */
static int64_t pass_scratch(const gm_call *call) {
    int64_t sums = 0;
    for (int i = 0; i < call->op->outputs; i++) sums += gm_elements(call->out[i].type);
    return call->threads * sums * (int64_t)sizeof(double);
}

#define PASS(op_name)                                                                                                  \
    .name = #op_name, .attrs_size = sizeof(gm_adafactor_attrs), .infer = pass_infer, .layout = pass_layout,            \
    .scratch = pass_scratch

const gm_op gm_op_adafactor_sums = {PASS(adafactor_sums), .inputs = GM_ADAFACTOR_FACTOR + 1, .outputs = 2,
                                    GM_KERNELS(adafactor_sums)};

const gm_op gm_op_adafactor_norms = {PASS(adafactor_norms), .inputs = GM_ADAFACTOR_SECOND + 1, .outputs = 1,
                                     .optional_inputs = GM_BIT(GM_ADAFACTOR_SECOND), GM_KERNELS(adafactor_norms)};

const gm_op gm_op_adafactor_factored = {PASS(adafactor_factored), .inputs = GM_ADAFACTOR_MOMENTUM + 1,
                                        .optional_inputs = GM_BIT(GM_ADAFACTOR_NORMS) | GM_BIT(GM_ADAFACTOR_MOMENTUM),
                                        .updates = GM_BIT(GM_ADAFACTOR_WEIGHT) | GM_BIT(GM_ADAFACTOR_MOMENTUM),
                                        GM_KERNELS(adafactor_factored)};

const gm_op gm_op_adafactor_unfactored = {
    PASS(adafactor_unfactored), .inputs = GM_ADAFACTOR_MOMENTUM + 1,
    .optional_inputs = GM_BIT(GM_ADAFACTOR_SECOND) | GM_BIT(GM_ADAFACTOR_NORMS) | GM_BIT(GM_ADAFACTOR_MOMENTUM),
    .updates = GM_BIT(GM_ADAFACTOR_WEIGHT) | GM_BIT(GM_ADAFACTOR_FIRST) | GM_BIT(GM_ADAFACTOR_MOMENTUM),
    GM_KERNELS(adafactor_unfactored)};

static gm_status renew_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_F32);
    GM_TRY(gm_expect(call->in[0], "the means", out[0], err));
    GM_TRY(gm_expect(call->in[1], "the sums", out[0], err));
    GM_TRY(gm_expect(call->in[GM_ADAFACTOR_FACTOR], "the factor", GM_SCALAR(GM_F32), err));
    return gm_expect(call->in[GM_ADAFACTOR_RATES], "the rates", GM_RATES_TYPE, err);
}

/* It has no labels: every rank keeps all the means. */
const gm_op gm_op_adafactor_renew = {.name = "adafactor_renew",
                                     .inputs = GM_ADAFACTOR_RATES + 1,
                                     .outputs = 1,
                                     .attrs_size = sizeof(gm_adafactor_attrs),
                                     .updates = GM_BIT(0),
                                     .infer = renew_infer,
                                     GM_KERNELS(adafactor_renew)};

/* The attributes get the roles of the axes of the means. */
static gm_val renew(gm_graph *g, gm_update u, gm_val means, gm_val sums, gm_factor_role role,
                    gm_adafactor_attrs attrs) {
    gm_type weight = gm_type_of(g, u.weight);
    gm_adafactor_attrs own = attrs;
    own.count = (float)count_of(&weight, attrs.roles, (ROWS | COLUMNS) & ~GM_BIT(role));
    for (int i = 0, kept = 0; i < weight.rank; i++)
        if (attrs.roles[i] == role || attrs.roles[i] == GM_FACTOR_BATCH) own.roles[kept++] = attrs.roles[i];
    own.relative = role == GM_FACTOR_ROW;
    return gm_emit(g, &gm_op_adafactor_renew, GM_IN(means, sums, u.factor, u.rates), &own).out[0];
}

void gm_update_adafactor(gm_graph *g, gm_update update, gm_adafactor_state state, gm_adafactor_attrs attrs) {
    gm_type weight = gm_type_of(g, update.weight);
    gm_val in[GM_MAX_INPUTS] = {update.weight, update.gradient.values, update.factor, update.rates, state.mean_square};
    if (state.by_row.id) {
        gm_node sums = gm_emit(g, &gm_op_adafactor_sums, in, &attrs);
        in[GM_ADAFACTOR_FIRST] = renew(g, update, state.by_row, sums.out[0], GM_FACTOR_ROW, attrs);
        in[GM_ADAFACTOR_SECOND] = renew(g, update, state.by_column, sums.out[1], GM_FACTOR_COLUMN, attrs);
    }
    if (attrs.scales || attrs.clipping_threshold > 0)
        in[GM_ADAFACTOR_NORMS] = gm_emit(g, &gm_op_adafactor_norms, in, &attrs).out[0];
    in[GM_ADAFACTOR_MOMENTUM] = state.momentum;
    attrs.count = (float)count_of(&weight, attrs.roles, ROWS | COLUMNS);
    gm_emit(g, state.by_row.id ? &gm_op_adafactor_factored : &gm_op_adafactor_unfactored, in, &attrs);
}
