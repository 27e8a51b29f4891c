/* Adafactor (Shazeer and Stern, arXiv 1804.04235), with the options of T5X and under its names. */
#include <math.h>
#include <string.h>

#include "core/config/axis_choice.h"
#include "core/config/tree.h"
#include "core/graph/record.h"
#include "core/ops/adafactor/op.h"
#include "core/optim/optimizer.h"

typedef struct {
    const gm_object *object;
    gm_object *lr;
    bool factored, multiply_by_parameter_scale, skip_nan_updates;
    double beta1, decay_rate, clipping_threshold, epsilon1, epsilon2, max_parameter_scale;
    double weight_decay_rate, weight_decay_rate_lr_exponent, global_norm_clip_threshold;
    int64_t step_offset, min_dim_size_to_factor;
    gm_strings logical_factor_rules;
} adafactor;

static const gm_field adafactor_fields[] = {
    {GM_SLOT(adafactor, lr, gm_kind_schedule), .required = true, .doc = "The learning rate."},
    {GM_BOOL(adafactor, factored), .def.b = true,
     .doc = "Keeps the mean square of a matrix's gradient only by row and by column."},
    {GM_INT(adafactor, min_dim_size_to_factor), .def.i = 128, .range = "[1, inf)",
     .doc = "A matrix with a side shorter than this is not factored."},
    {GM_STRINGS(adafactor, logical_factor_rules),
     .doc = "Roles of axes, which win over the standard ones: \"NAME=row\", or column, batch or none."},
    {GM_REAL(adafactor, decay_rate), .def.r = 0.8, .range = "(0, 1]",
     .doc = "At step t, the mean square decays by 1 - t^-decay_rate."},
    {GM_INT(adafactor, step_offset), .range = "[-1e15, 1e15]", .doc = "Is taken from the step for that decay."},
    {GM_REAL(adafactor, epsilon1), .def.r = 1e-30, .range = "[1e-37, inf)", .doc = "Added to the gradient's squares."},
    {GM_REAL(adafactor, clipping_threshold), .def.r = 1, .range = "[0, inf)",
     .doc = "The direction of each parameter is scaled down to this root mean square; 0: never."},
    {GM_BOOL(adafactor, multiply_by_parameter_scale), .def.b = true,
     .doc = "Multiplies each step by the root mean square of the parameter."},
    {GM_REAL(adafactor, epsilon2), .def.r = 1e-3, .range = "[0, inf)", .doc = "The least that this scale can be."},
    {GM_REAL(adafactor, max_parameter_scale), .range = "[0, inf)", .doc = "The most that it can be; 0: no limit."},
    {GM_REAL(adafactor, beta1), .range = "[0, 1)", .doc = "Decay of a moving average of the steps; 0: none is kept."},
    {GM_REAL(adafactor, weight_decay_rate), .range = "[0, inf)",
     .doc = "Each step shrinks the weights by this share, whatever the learning rate."},
    {GM_REAL(adafactor, weight_decay_rate_lr_exponent), .range = "[0, inf)",
     .doc = "That share (or 1, if it is 0) is multiplied by the learning rate to this power; 0: it is not."},
    {GM_REAL(adafactor, global_norm_clip_threshold), .range = "[0, inf)",
     .doc = "As train.clip_norm, but for the gradients of this optimizer's parameters alone; 0: never."},
    {GM_BOOL(adafactor, skip_nan_updates),
     .doc = "An element of a weight or its state that would be NaN stays as it is."},
    {0},
};

enum { ROW = GM_FACTOR_ROW, COLUMN = GM_FACTOR_COLUMN, BATCH = GM_FACTOR_BATCH, NONE, ROLES };

static const char *const role_names[] = {[ROW] = "row", [COLUMN] = "column", [BATCH] = "batch", [NONE] = "none", NULL};

/* For each role, T5X's names and then those of gimlet's own layers. */
static const char *const standard_names[ROLES] = {
    [ROW] = " embed"
            " features feature feature_2 feature_3 feature_4 feature_5 height width channels kernel_height kernel_width"
            " table_columns small_table_columns ",
    [COLUMN] = " vocab mlp heads kv joined_kv mlp_activations q_wi_fused o_wo_fused multiquery_heads kv_fused"
               " classes abspos_buckets route box mask output table_rows small_table_rows ",
    [BATCH] = " layers stack"
              " expert ",
    [NONE] = " relpos_buckets layer_norm_scale ",
};

/* ROLES if it has none. */
static int standard_role(const char *axis) {
    for (int role = 0; role < ROLES && !strchr(axis, ' '); role++)
        if (strstr(standard_names[role], gm_format(" %s ", axis).text)) return role;
    return ROLES;
}

static gm_status find_role(const adafactor *a, gm_pool *pool, const char *axis, int *role, gm_error *err) {
    for (size_t i = a->logical_factor_rules.count; i-- > 0;) {
        const char *name;
        GM_TRY(gm_read_axis_choice(pool, a->logical_factor_rules.items[i], role_names, &name, role, err));
        if (strcmp(name, axis) == 0) return GM_OK;
    }
    *role = standard_role(axis);
    if (*role < ROLES) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "its axis '%s' has no role; add \"%s=row\", or column, batch or none", axis, axis);
}

static gm_status choose_roles(const adafactor *a, gm_pool *pool, const gm_type *type, gm_factor_role *roles,
                              bool *factored, gm_error *err) {
    bool has[ROLES] = {false};
    for (int i = 0, role; i < type->rank; i++) {
        GM_TRY(find_role(a, pool, type->axes[i].name, &role, err));
        has[role] = true;
        roles[i] = role == NONE ? GM_FACTOR_COLUMN : (gm_factor_role)role;
    }
    if (has[ROW] && has[COLUMN] && has[NONE])
        return gm_fail(err, GM_E_CONFIG, "it has axes of the roles row and column, so no other can have the role none");
    *factored = a->factored && has[ROW] && has[COLUMN];
    if (type->rank == 2 && !has[BATCH]) {
        int row = type->axes[1].size < type->axes[0].size;
        roles[row] = GM_FACTOR_ROW;
        roles[!row] = GM_FACTOR_COLUMN;
        *factored = a->factored && type->axes[row].size >= a->min_dim_size_to_factor;
    }
    for (int i = 0; i < type->rank && !*factored; i++)
        if (roles[i] == GM_FACTOR_ROW) roles[i] = GM_FACTOR_COLUMN;
    return GM_OK;
}

static void adafactor_trace(const void *self, gm_graph *g, const char *parameter, gm_update update) {
    const adafactor *a = self;
    gm_adafactor_attrs attrs = {.epsilon1 = (float)a->epsilon1,
                                .epsilon2 = (float)a->epsilon2,
                                .beta1 = (float)a->beta1,
                                .rest1 = (float)(1 - a->beta1),
                                .clipping_threshold = (float)a->clipping_threshold,
                                .max_scale = (float)a->max_parameter_scale,
                                .scales = a->multiply_by_parameter_scale,
                                .skips_nans = a->skip_nan_updates};
    gm_type type = gm_type_of(g, update.weight);
    bool factored = false;
    gm_error err;
    gm_status status = choose_roles(a, &g->pool, &type, attrs.roles, &factored, &err);
    if (status != GM_OK) {
        gm_error_prefix(&err, status, "'%s' is %s", parameter, gm_show_type(&type).text);
        gm_graph_fail(g, gm_blame(a->object, "logical_factor_rules", status, &err), "%s", err.text);
        return;
    }
    gm_adafactor_state state = {0};
    if (factored) {
        state.by_row = gm_optimizer_summary(g, parameter, "v_row", gm_factor_type(&type, attrs.roles, GM_FACTOR_ROW));
        state.by_column =
            gm_optimizer_summary(g, parameter, "v_col", gm_factor_type(&type, attrs.roles, GM_FACTOR_COLUMN));
    } else {
        state.mean_square = gm_optimizer_state(g, parameter, "v", update.weight, 0);
    }
    if (a->beta1 > 0) state.momentum = gm_optimizer_state(g, parameter, "m", update.weight, 0);
    gm_update_adafactor(g, update, state, attrs);
}

static gm_rates adafactor_rates(const void *self, gm_moment now) {
    const adafactor *a = self;
    double lr = gm_schedule_at(a->lr, now), shrinkage = a->weight_decay_rate;
    if (a->weight_decay_rate_lr_exponent > 0)
        shrinkage = (shrinkage > 0 ? shrinkage : 1) * pow(lr, a->weight_decay_rate_lr_exponent);
    if (now.step <= a->step_offset && now.fault) {
        gm_error_set(now.fault, "it must be below the step, which is %s", gm_show_count(now.step).text);
        gm_blame(a->object, "step_offset", GM_E_CONFIG, now.fault);
    }
    return (gm_rates){.lr = (float)lr,
                      .renewal = (float)pow((double)(now.step - a->step_offset), -a->decay_rate),
                      .shrinkage = (float)shrinkage};
}

static double adafactor_clip_norm(const void *self) { return ((const adafactor *)self)->global_norm_clip_threshold; }

static void check_adafactor(const void *self, gm_checker *checker) {
    gm_strings rules = ((const adafactor *)self)->logical_factor_rules;
    gm_pool pool = {0};
    for (size_t i = 0; i < rules.count; i++) {
        const char *name;
        int role;
        gm_error err;
        if (gm_read_axis_choice(&pool, rules.items[i], role_names, &name, &role, &err) != GM_OK)
            gm_complain(checker, "logical_factor_rules", "%s", err.text);
    }
    gm_pool_free(&pool);
}

/* Standard names pass, as no model has them all. */
static gm_status check_rule_name(gm_pool *pool, const char *rule, gm_variable *const *parameters, size_t count,
                                 gm_error *err) {
    gm_nearest nearest = {0};
    int role;
    GM_TRY(gm_read_axis_choice(pool, rule, role_names, &nearest.wanted, &role, err));
    if (standard_role(nearest.wanted) < ROLES) return GM_OK;
    for (size_t i = 0; i < count; i++)
        if (gm_seek_axis(&parameters[i]->tensor.type, &nearest)) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "no parameter has an axis named '%s'%s", nearest.wanted,
                   gm_nearest_hint(&nearest).text);
}

static gm_status check_parameters(const void *self, gm_variable *const *parameters, size_t count, gm_error *err) {
    const adafactor *a = self;
    gm_pool pool = {0};
    gm_status status = GM_OK;
    for (size_t i = 0; status == GM_OK && i < a->logical_factor_rules.count; i++)
        status = check_rule_name(&pool, a->logical_factor_rules.items[i], parameters, count, err);
    gm_pool_free(&pool);
    return gm_blame(a->object, "logical_factor_rules", status, err);
}

static void introduce(void *self, const gm_object *object) { ((adafactor *)self)->object = object; }

const gm_component gm_adafactor = {
    .name = "adafactor",
    .doc = "Like Adam, but with state for only the rows and columns of a matrix, and steps relative to its size.",
    .kind = &gm_kind_optimizer,
    .size = sizeof(adafactor),
    .fields = adafactor_fields,
    .check = check_adafactor,
    .introduce = introduce,
    .methods = &(const gm_optimizer_methods){.rates = adafactor_rates,
                                             .trace = adafactor_trace,
                                             .clip_norm = adafactor_clip_norm,
                                             .check_parameters = check_parameters}};
