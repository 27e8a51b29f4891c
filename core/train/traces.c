#include "core/train/traces.h"

#include "core/graph/record.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/clip/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/train/metrics.h"
#include "core/train/sparse_sums.h"
#include "core/train/tally.h"

/* The model's own loss is the first entry, unless the graph has failed. */
static gm_tally trace_objective(const gm_recipe *recipe, gm_graph *g, const gm_val *columns) {
    const gm_model_methods *methods = recipe->model->component->methods;
    gm_tally of_layers = {0}, all = {0};
    gm_pass *pass = gm_pass_of(g);
    pass->tally = &of_layers;
    if (!methods->multitask && recipe->spec->columns[0].batch_size)
        gm_graph_fail(g, GM_E_SHAPE, "the data is by_task, so the model must be multitask");
    gm_objective objective = methods->multitask ? methods->multitask->objective(recipe->model->self, g, recipe->spec,
                                                                                columns, &recipe->tasks)
                                                : methods->objective(recipe->model->self, g, recipe->spec, columns);

    pass->task = NULL;
    pass->tally = &all;
    gm_enter_objective(g, objective);
    gm_tally_merge(g, &of_layers, false);
    pass->tally = NULL;
    gm_blame_in_graph(g, recipe->model);
    return g->status == GM_OK ? all : (gm_tally){0};
}

static gm_val buffer(gm_graph *g, const char *role, size_t entry, gm_type type) {
    return gm_variable_value(g, GM_ROLE_BUFFER, gm_format("%s %zu", role, entry).text, type, GM_ZEROS);
}

static gm_val accumulate(gm_graph *g, const char *role, size_t entry, gm_val x, gm_val blend) {
    if (!blend.id) return x;
    gm_val total = buffer(g, role, entry, gm_type_of(g, x));
    gm_blend(g, total, x, blend);
    return total;
}

/* With a `blend`, the results are the sums over the batches so far. Neighbours with one count give it once. */
static void output_sums(gm_graph *g, const gm_tally *tally, gm_val blend) {
    for (size_t i = 0, first = 0; i < tally->entries.count; i++) {
        const gm_tally_entry *entry = &tally->entries.items[i];
        gm_output(g, entry->name, accumulate(g, "sum", i, entry->sum, blend));
        if (i + 1 < tally->entries.count && entry[1].count.id == entry->count.id) continue;
        gm_output(g, GM_COUNT_RESULT, accumulate(g, "count", first, entry->count, blend));
        first = i + 1;
    }
}

static gm_val count_in_update(gm_graph *g, const gm_tally *tally, size_t entry, bool accumulates) {
    return accumulates ? buffer(g, "whole count", entry, GM_SCALAR(GM_F32)) : tally->entries.items[entry].count;
}

/* The update divides by the count of the model's own loss, so each other loss is weighed by that count over its own. */
static gm_val total_loss(gm_graph *g, const gm_tally *tally, bool accumulates) {
    gm_val total = tally->entries.items[0].sum;
    for (size_t i = 1; i < tally->entries.count; i++) {
        const gm_tally_entry *entry = &tally->entries.items[i];
        if (!entry->is_loss) continue;
        gm_val own = gm_map(g, count_in_update(g, tally, i, accumulates), (gm_map_attrs){GM_MAP_CLAMP, 1, INFINITY});
        gm_val ratio = gm_stop_gradient(g, gm_broadcast(g, count_in_update(g, tally, 0, accumulates), GM_OVER, own));
        total = gm_add(g, total, gm_multiply(g, entry->sum, gm_affine(g, ratio, entry->weight, 0)));
    }
    return total;
}

void gm_trace_loss(const void *context, gm_graph *g, const gm_val *inputs) {
    gm_tally tally = trace_objective(context, g, inputs);
    output_sums(g, &tally, GM_ABSENT);
    for (size_t i = 0; i < tally.scorings.count; i++) {
        const gm_scoring *scoring = &tally.scorings.items[i];
        for (int j = 0; !scoring->idle && j < scoring->count; j++) gm_output(g, GM_SCORED_RESULT, scoring->outputs[j]);
    }
    if (!(g->pass.tally = gm_pool_copy(&g->pool, &tally, sizeof tally))) gm_graph_out_of_memory(g);
}

void gm_trace_averaged_loss(const void *context, gm_graph *g, const gm_val *inputs) {
    gm_pass_of(g)->averaged = true;
    gm_trace_loss(context, g, inputs);
}

/* Small gradients would vanish in fp16, so the loss is scaled up. bf16 has float32's range, and needs none. */
static gm_val loss_scale(gm_graph *g) {
    if (gm_pass_of(g)->precision != GM_PRECISION_FP16) return GM_ABSENT;
    return gm_variable_value(g, GM_ROLE_LOSS_SCALE, "scale", GM_SCALAR(GM_F32), (gm_init){GM_INIT_CONSTANT, 0x1p15});
}

/* The parameter's own value, or the tensor of the same name and shape in another role. */
static gm_val value_as(gm_graph *g, gm_role role, const gm_variable *parameter) {
    return gm_variable_value(g, role, parameter->name, parameter->tensor.type,
                             role == GM_ROLE_BUFFER ? GM_ZEROS : parameter->init);
}

/* The parameters that are not frozen. */
typedef struct {
    size_t count;
    const gm_variable **variables;
    gm_val *weights;
    gm_gradient *gradients;
} trained;

static trained list_trained(const gm_recipe *recipe, gm_graph *g) {
    size_t most = recipe->parameters.count;
    trained t = {0, gm_graph_alloc(g, most, sizeof *t.variables), gm_graph_alloc(g, most, sizeof *t.weights),
                 gm_graph_alloc(g, most, sizeof *t.gradients)};
    for (size_t i = 0; i < most && g->status == GM_OK; i++) {
        const gm_variable *parameter = recipe->parameters.items[i];
        if (gm_optimizer_for(&recipe->grouping, parameter->name) == GM_FROZEN) continue;
        t.variables[t.count] = parameter;
        t.weights[t.count++] = value_as(g, GM_ROLE_PARAMETER, parameter);
    }
    return t;
}

static bool takes_sparse(const gm_recipe *recipe, const gm_variable *parameter) {
    const gm_grouping *grouping = &recipe->grouping;
    const gm_object *optimizer = gm_optimizer_at(grouping, (size_t)gm_optimizer_for(grouping, parameter->name));
    const gm_optimizer_methods *methods = optimizer->component->methods;
    return methods->takes_sparse && methods->takes_sparse(optimizer->self);
}

static trained trace_gradients(const gm_recipe *recipe, gm_graph *g, gm_val loss) {
    trained t = list_trained(recipe, g);
    gm_val scale = loss_scale(g);
    gm_backward(g, scale.id ? gm_multiply(g, loss, scale) : loss, t.weights, t.count, t.gradients);
    for (size_t i = 0; i < t.count; i++) {
        if (!t.gradients[i].values.id)
            gm_graph_fail(g, GM_E_SHAPE, "the loss does not depend on '%s'; freeze it or remove it",
                          t.variables[i]->name);
        if (!takes_sparse(recipe, t.variables[i]))
            t.gradients[i] = (gm_gradient){.values = gm_make_dense(g, t.weights[i], t.gradients[i])};
    }
    return t;
}

static gm_val add_squares(gm_graph *g, trained t, size_t i, gm_val earlier) {
    t.gradients[i].of_bags = NULL; /* The list has to be made now, so the update may as well use it. */
    return gm_sum_own_squares(g, t.gradients[i].values, t.gradients[i].own_rows ? t.weights[i] : GM_ABSENT, earlier);
}

static gm_val trace_factor(const gm_recipe *recipe, gm_graph *g, trained t, gm_val count) {
    gm_val squares = GM_ABSENT, scale = loss_scale(g);
    for (size_t i = 0; (recipe->clip_norm > 0 || scale.id) && i < t.count; i++) squares = add_squares(g, t, i, squares);
    gm_scaling scaling = gm_scale_gradients(g, count, squares, scale, recipe->clip_norm);
    if (recipe->clip_norm > 0) gm_output(g, "grad_norm", scaling.norm);
    if (scale.id) {
        gm_val good_steps = gm_variable_value(g, GM_ROLE_LOSS_SCALE, "good_steps", GM_SCALAR(GM_F32), GM_ZEROS);
        gm_adjust_loss_scale(g, scale, good_steps, scaling.factor);
        gm_output(g, "loss_scale", scale);
    }
    return scaling.factor;
}

/* An optimizer may have a limit of its own on the norm. */
static gm_val own_factor(const gm_recipe *recipe, gm_graph *g, trained t, size_t index, gm_val factor) {
    const gm_object *optimizer = gm_optimizer_at(&recipe->grouping, index);
    const gm_optimizer_methods *methods = optimizer->component->methods;
    double limit = methods->clip_norm ? methods->clip_norm(optimizer->self) : 0;
    gm_val squares = GM_ABSENT;
    for (size_t i = 0; limit > 0 && i < t.count; i++)
        if (gm_optimizer_for(&recipe->grouping, t.variables[i]->name) == (int)index)
            squares = add_squares(g, t, i, squares);
    return squares.id ? gm_limit_factor(g, factor, squares, limit) : factor;
}

static void trace_update(const gm_recipe *recipe, gm_graph *g, trained t, gm_val count, const gm_val *inputs) {
    for (size_t i = 0; i < t.count; i++)
        if (t.gradients[i].rows.id) t.gradients[i] = gm_merge_rows(g, t.variables[i]->tensor.type, t.gradients[i]);
    size_t optimizers = gm_optimizer_count(&recipe->grouping);
    gm_val factor = trace_factor(recipe, g, t, count), *factors = gm_graph_alloc(g, optimizers, sizeof *factors);
    if (!factors) return;
    for (size_t i = 0; i < optimizers; i++) factors[i] = own_factor(recipe, g, t, i, factor);
    for (size_t i = 0; i < t.count; i++) {
        const char *name = t.variables[i]->name;
        size_t index = (size_t)gm_optimizer_for(&recipe->grouping, name);
        const gm_object *optimizer = gm_optimizer_at(&recipe->grouping, index);
        gm_update update = {.weight = t.weights[i],
                            .gradient = t.gradients[i],
                            .factor = factors[index],
                            .rates = inputs[GM_INPUT_RATES + index]};
        ((const gm_optimizer_methods *)optimizer->component->methods)->trace(optimizer->self, g, name, update);
    }
    for (size_t i = 0; recipe->keeps_average && i < recipe->parameters.count; i++) {
        const gm_variable *parameter = recipe->parameters.items[i];
        gm_val average = value_as(g, GM_ROLE_AVERAGE, parameter);
        gm_blend(g, average, value_as(g, GM_ROLE_PARAMETER, parameter), inputs[GM_INPUT_BLEND]);
    }
}

void gm_trace_step(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_recipe *recipe = context;
    gm_pass_of(g)->clock = inputs[recipe->spec->count];
    gm_tally tally = trace_objective(recipe, g, inputs);
    if (!tally.entries.count) return;
    output_sums(g, &tally, GM_ABSENT);
    trained t = trace_gradients(recipe, g, total_loss(g, &tally, false));
    trace_update(recipe, g, t, tally.entries.items[0].count, inputs + recipe->spec->count + 1);
}

void gm_trace_counts(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_recipe *recipe = context;
    gm_pass_of(g)->clock = inputs[recipe->spec->count];
    gm_pass_of(g)->counts_only = true;
    gm_tally tally = trace_objective(recipe, g, inputs);
    size_t losses = 0;
    for (size_t i = 0; i < tally.entries.count; i++) losses += tally.entries.items[i].is_loss;
    for (size_t i = 0; losses > 1 && i < tally.entries.count; i++)
        if (tally.entries.items[i].is_loss)
            accumulate(g, "whole count", i, tally.entries.items[i].count, inputs[recipe->spec->count + 1]);
}

/* Lists of rows can be kept only if they are as long in every batch. */
static bool shapes_vary(const gm_data_spec *spec) {
    for (int i = 0; i < spec->count; i++)
        if (spec->columns[i].ragged) return true;
    return false;
}

void gm_trace_accumulation(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_recipe *recipe = context;
    gm_pass_of(g)->clock = inputs[recipe->spec->count];
    gm_val blend = inputs[recipe->spec->count + 1];
    gm_tally tally = trace_objective(recipe, g, inputs);
    if (!tally.entries.count) return;
    output_sums(g, &tally, blend);
    trained t = trace_gradients(recipe, g, total_loss(g, &tally, true));
    gm_val number = GM_ABSENT;
    for (size_t i = 0; i < t.count; i++) {
        if (t.gradients[i].rows.id && !shapes_vary(recipe->spec)) {
            if (!number.id) number = accumulate(g, "batches", 0, gm_fill(g, GM_SCALAR(GM_F32), 1), blend);
            gm_keep_sparse(g, t.variables[i], t.gradients[i], number, recipe->accumulate);
        } else {
            gm_val sum = value_as(g, GM_ROLE_BUFFER, t.variables[i]);
            gm_blend(g, sum, gm_make_dense(g, t.weights[i], t.gradients[i]), blend);
        }
    }
}

void gm_trace_accumulated_update(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_recipe *recipe = context;
    g->mark.phase = GM_PHASE_UPDATE;
    trained t = list_trained(recipe, g);
    for (size_t i = 0; i < t.count; i++) {
        t.gradients[i] = gm_kept_sparse(g, t.variables[i]);
        if (!t.gradients[i].rows.id) t.gradients[i].values = value_as(g, GM_ROLE_BUFFER, t.variables[i]);
    }
    trace_update(recipe, g, t, buffer(g, "count", 0, GM_SCALAR(GM_F32)), inputs);
}
