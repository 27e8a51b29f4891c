/* The methods of each kind that Lua can define. They hand over to language/tracing.lua. */
#include <math.h>
#include <string.h>

#include "bindings/lua/modules.h"
#include "core/config/tree.h"
#include "core/graph/record.h"
#include "core/ops/cross_entropy/op.h"
#include "core/optim/schedule.h"
#include "models/decoding/generation.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/predict.h"

static const gm_object *object_of(const void *self) { return ((const gm_lua_self *)self)->object; }

typedef struct {
    gm_val at[3];
} traced;

/* The first trace, which neither trains nor predicts, decides what is initialised, trained and saved. */
static void refuse_late_parameters(gm_graph *g, size_t known) {
    for (size_t i = known; i < g->variables->all.count; i++)
        if (g->variables->all.items[i]->role == GM_ROLE_PARAMETER)
            gm_graph_fail(g, GM_E_SHAPE, "the parameter '%s' exists only in %s; declare it in every pass",
                          g->variables->all.items[i]->name, g->pass.clock.id ? "training" : "prediction");
}

static traced trace(gm_lua_call call) {
    gm_graph *g = call.g;
    traced values = {0};
    if (g->status != GM_OK) return values;
    double ids[GM_COUNT(values.at)] = {0};
    call.results = ids;
    call.result_count = GM_COUNT(ids);
    size_t known = g->variables->all.count;
    bool causal = g->pass.causal;
    gm_error err;
    gm_status status = gm_call_lua(&call, &err);
    g->pass.causal = causal;
    if (status != GM_OK) gm_graph_fail(g, status, "%s", err.text);
    if (g->pass.clock.id || g->pass.position.id) refuse_late_parameters(g, known);
    for (size_t i = 0; i < GM_COUNT(ids) && g->status == GM_OK; i++) values.at[i].id = (int32_t)ids[i];
    return values;
}

static gm_val layer_apply(const void *self, gm_graph *g, gm_val x) {
    return trace((gm_lua_call){"layer", object_of(self), g, .arguments = {x.id}, .count = 1}).at[0];
}

static gm_objective objective_of(const gm_graph *g, traced sums) {
    gm_objective objective = {.loss = sums.at[0], .count = sums.at[1], .correct = sums.at[2]};
    for (size_t i = 0; i < g->nodes.count; i++) {
        const gm_node *node = &g->nodes.items[i];
        if (node->op != &gm_op_cross_entropy || node->out[0].id != objective.loss.id) continue;
        objective.has_perplexity = gm_is_plain_cross_entropy(((const gm_cross_entropy_attrs *)node->attrs)->options);
        objective.output = node->in[0];
        objective.target = node->in[1];
    }
    return objective;
}

static gm_objective loss_apply(const void *self, gm_graph *g, gm_val output, gm_val target) {
    return objective_of(
        g, trace((gm_lua_call){"loss", object_of(self), g, .arguments = {output.id, target.id}, .count = 2}));
}

/* Whether the data is tokens, each with the next as its target. */
static bool continues_tokens(const gm_data_spec *spec) {
    int input = gm_find_column(spec, "input"), target = gm_find_column(spec, "target");
    if (input < 0 || target < 0) return false;
    const gm_type *type = &spec->columns[input].type;
    return type->dtype == GM_I32 && type->rank == 1 && gm_type_equal(type, &spec->columns[target].type);
}

static gm_objective model_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    gm_lua_call call = {"objective", object_of(self), g, spec, .count = spec->count};
    for (int i = 0; i < spec->count; i++) call.arguments[i] = columns[i].id;
    g->pass.causal = continues_tokens(spec);
    gm_objective objective = objective_of(g, trace(call));
    objective.has_perplexity &= continues_tokens(spec);
    return objective;
}

static gm_val trace_logits(const gm_predictor *predictor, gm_graph *g, gm_val input, gm_val source) {
    (void)source;
    const gm_data_spec *spec = predictor->spec;
    size_t known = g->variables->all.count;
    gm_val logits = trace((gm_lua_call){"predict", object_of(predictor->self), g, spec, {input.id}, .count = 1}).at[0];
    refuse_late_parameters(g, known);
    gm_type from = gm_type_of(g, input), have = gm_type_of(g, logits);
    gm_axis classes = {"classes", spec->columns[gm_find_column(spec, "target")].classes};
    gm_type want = continues_tokens(spec) ? GM_TYPE(GM_F32, from.axes[0], from.axes[1], classes)
                                          : GM_TYPE(GM_F32, from.axes[0], classes);
    if (!gm_type_equal(&have, &want))
        gm_graph_fail(g, GM_E_SHAPE, "predict gives %s, but should give the logits, %s", gm_show_type(&have).text,
                      gm_show_type(&want).text);
    gm_blame_in_graph(g, object_of(predictor->self));
    return logits;
}

static void trace_classes(const void *context, gm_graph *g, const gm_val *inputs) {
    gm_output(g, "logits", trace_logits(context, g, gm_given_column(context, inputs, "input"), GM_ABSENT));
}

static const gm_object *find_decoder(const gm_object *model) {
    int index = gm_find_field(model->component, "decoding");
    const gm_field *field = index < 0 ? NULL : &model->component->fields[index];
    if (!field || field->kind != &gm_kind_decoding || field->list) return NULL;
    return *(gm_object *const *)((const char *)model->self + field->offset);
}

static gm_status model_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    const gm_object *model = object_of(predictor->self), *decoder = find_decoder(model);
    int target = gm_find_column(predictor->spec, "target");
    if (target < 0 || predictor->spec->columns[target].classes < 1)
        return gm_blame(model, NULL, gm_fail(err, GM_E_CONFIG, "it can predict only a target that has classes"), err);
    if (!continues_tokens(predictor->spec))
        return gm_predict_rows(predictor, trace_classes, gm_read_class, questions, err);
    if (decoder)
        return gm_predict_tokens(predictor, (gm_token_model){trace_logits, .decoder = decoder}, questions, err);
    gm_error_set(
        err, "to continue a prompt, it needs the parameter { \"decoding\", \"decoding\", default = sample {}, ... }");
    return gm_blame(model, NULL, GM_E_CONFIG, err);
}

/* Starting a state takes longer than a small model's step, so a schedule is worked out for a run of steps at once.
 * The runs are always the same ones, so a value does not depend on where training resumed. */
enum { RUN_OF_STEPS = 1024 };

typedef struct {
    gm_lua_self head;
    int64_t first, last, steps;
    double values[RUN_OF_STEPS];
} schedule_self;

static gm_status work_out(const gm_object *object, int64_t first, int64_t last, int64_t steps, double *values,
                          gm_error *err) {
    gm_lua_call call = {"schedule", object, .arguments = {first, last, steps}, .count = 3};
    call.results = values;
    call.result_count = (size_t)(last - first + 1);
    return gm_call_lua(&call, err);
}

static gm_status look_up(schedule_self *s, gm_moment now, double *value, gm_error *err) {
    const gm_object *object = s->head.object;
    if (((const gm_definition *)object->component)->modules->running || now.step < 1)
        return work_out(object, now.step, now.step, now.steps, value, err);
    if (now.step < s->first || now.step > s->last || now.steps != s->steps) {
        int64_t first = now.step - (now.step - 1) % RUN_OF_STEPS;
        int64_t last = first + GM_MIN(RUN_OF_STEPS - 1, GM_MAX(now.steps, now.step) - first);
        s->last = 0;
        GM_TRY(gm_blame(object, NULL, work_out(object, first, last, now.steps, s->values, err), err));
        s->first = first;
        s->last = last;
        s->steps = now.steps;
    }
    *value = s->values[now.step - s->first];
    return GM_OK;
}

static double schedule_at(const void *self, gm_moment now) {
    double value;
    gm_error unheard;
    return look_up((schedule_self *)self, now, &value, now.fault ? now.fault : &unheard) == GM_OK ? value : NAN;
}

static void check(const void *self, gm_checker *checker) {
    gm_error err;
    if (gm_call_lua(&(gm_lua_call){.entry = "check", .object = object_of(self)}, &err) != GM_OK)
        gm_complain(checker, NULL, "%s", err.text);
}

static void introduce(void *self, const gm_object *object) { ((gm_lua_self *)self)->object = object; }

static const struct {
    const gm_kind *kind;
    const void *methods;
    size_t size;
} kinds[] = {
    {&gm_kind_layer, &(const gm_layer_methods){layer_apply}, sizeof(gm_lua_self)},
    {&gm_kind_loss, &(const gm_loss_methods){loss_apply}, sizeof(gm_lua_self)},
    {&gm_kind_model, &(const gm_model_methods){.objective = model_objective, .predict = model_predict},
     sizeof(gm_lua_self)},
    {&gm_kind_schedule, &(const gm_schedule_methods){schedule_at}, sizeof(schedule_self)},
    {&gm_kind_decoding, NULL, 0},
};

const gm_kind *gm_lua_slot_kind(const char *type) {
    for (size_t i = 0; i < GM_COUNT(kinds); i++)
        if (strcmp(kinds[i].kind->name, type) == 0) return kinds[i].kind;
    return NULL;
}

void gm_set_lua_kind(gm_component *component, const char *kind, bool has_check) {
    for (size_t i = 0; i < GM_COUNT(kinds); i++) {
        if (strcmp(kinds[i].kind->name, kind) != 0) continue;
        component->kind = kinds[i].kind;
        component->methods = kinds[i].methods;
        component->size = kinds[i].size;
    }
    component->introduce = introduce;
    component->check = has_check ? check : NULL;
}

bool gm_is_lua_component(const gm_component *component) { return component->introduce == introduce; }
