#include "core/train/traces.h"

#include "core/graph/record.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/clip/op.h"

enum { MOST_SUMS = 4 };

typedef struct {
    gm_result items[MOST_SUMS];
    size_t count;
} sums;

static sums trace_objective(const gm_recipe *recipe, gm_graph *g, const gm_val *columns) {
    const gm_model_methods *methods = recipe->model->component->methods;
    gm_objective objective = methods->objective(recipe->model->self, g, recipe->spec, columns);
    sums s = {{[GM_RESULT_LOSS] = {"loss", objective.loss}, [GM_RESULT_COUNT] = {"count", objective.count}}, 2};
    if (objective.correct.id) s.items[s.count++] = (gm_result){"accuracy", objective.correct};
    if (objective.has_perplexity) s.items[s.count++] = (gm_result){"perplexity", objective.loss};
    for (size_t i = 0; i < s.count; i++) {
        gm_type type = gm_type_of(g, s.items[i].value);
        if (!s.items[i].value.id || !gm_type_equal(&type, &GM_SCALAR(GM_F32)))
            gm_graph_fail(g, GM_E_SHAPE, "its %s is %s, but should be one number", s.items[i].name,
                          s.items[i].value.id ? gm_show_type(&type).text : "missing");
    }
    gm_blame_in_graph(g, recipe->model);
    return s;
}

static void output_sums(gm_graph *g, const sums *s) {
    for (size_t i = 0; i < s->count; i++) gm_output(g, s->items[i].name, s->items[i].value);
}

void gm_trace_loss(const void *context, gm_graph *g, const gm_val *inputs) {
    sums s = trace_objective(context, g, inputs);
    output_sums(g, &s);
}

void gm_trace_averaged_loss(const void *context, gm_graph *g, const gm_val *inputs) {
    gm_pass_of(g)->averaged = true;
    gm_trace_loss(context, g, inputs);
}

static gm_val accumulated_sum(gm_graph *g, const char *name) {
    return gm_variable_value(g, GM_ROLE_BUFFER, gm_format("sum of %s", name).text, GM_SCALAR(GM_F32), GM_ZEROS);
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

static gm_val trace_factor(const gm_recipe *recipe, gm_graph *g, trained t, gm_val count) {
    gm_val squares = GM_ABSENT, scale = loss_scale(g);
    for (size_t i = 0; (recipe->clip_norm > 0 || scale.id) && i < t.count; i++)
        squares = gm_sum_squares(g, t.gradients[i].values, squares);
    gm_scaling scaling = gm_scale_gradients(g, count, squares, scale, recipe->clip_norm);
    if (recipe->clip_norm > 0) gm_output(g, "grad_norm", scaling.norm);
    if (scale.id) {
        gm_val good_steps = gm_variable_value(g, GM_ROLE_LOSS_SCALE, "good_steps", GM_SCALAR(GM_F32), GM_ZEROS);
        gm_adjust_loss_scale(g, scale, good_steps, scaling.factor);
        gm_output(g, "loss_scale", scale);
    }
    return scaling.factor;
}

static void trace_update(const gm_recipe *recipe, gm_graph *g, trained t, gm_val count, const gm_val *inputs) {
    gm_val factor = trace_factor(recipe, g, t, count);
    for (size_t i = 0; i < t.count; i++) {
        const char *name = t.variables[i]->name;
        size_t index = (size_t)gm_optimizer_for(&recipe->grouping, name);
        const gm_object *optimizer = gm_optimizer_at(&recipe->grouping, index);
        gm_update update = {.weight = t.weights[i],
                            .gradient = t.gradients[i],
                            .factor = factor,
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
    sums s = trace_objective(recipe, g, inputs);
    output_sums(g, &s);
    trained t = trace_gradients(recipe, g, s.items[GM_RESULT_LOSS].value);
    trace_update(recipe, g, t, s.items[GM_RESULT_COUNT].value, inputs + recipe->spec->count + 1);
}

void gm_trace_accumulation(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_recipe *recipe = context;
    gm_pass_of(g)->clock = inputs[recipe->spec->count];
    gm_val blend = inputs[recipe->spec->count + 1];
    sums s = trace_objective(recipe, g, inputs);
    for (size_t i = 0; i < s.count; i++) gm_blend(g, accumulated_sum(g, s.items[i].name), s.items[i].value, blend);
    trained t = trace_gradients(recipe, g, s.items[GM_RESULT_LOSS].value);
    for (size_t i = 0; i < t.count; i++) {
        gm_val sum = value_as(g, GM_ROLE_BUFFER, t.variables[i]);
        gm_blend(g, sum, gm_make_dense(g, t.weights[i], t.gradients[i]), blend);
    }
}

void gm_trace_accumulated_update(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_recipe *recipe = context;
    for (size_t i = 0; i < recipe->first_trace->results.count; i++) {
        const char *name = recipe->first_trace->results.items[i].name;
        gm_output(g, name, accumulated_sum(g, name));
    }
    trained t = list_trained(recipe, g);
    for (size_t i = 0; i < t.count; i++) t.gradients[i].values = value_as(g, GM_ROLE_BUFFER, t.variables[i]);
    trace_update(recipe, g, t, accumulated_sum(g, "count"), inputs);
}
