/* The methods of plug-ins' layers, losses, models and optimizers. */
#include "bindings/c/data.h"
#include "bindings/c/recording.h"
#include "core/graph/record.h"
#include "core/ops/elementwise/op.h"
#include "models/decoding/decoder.h"
#include "models/decoding/generation.h"
#include "models/models.h"
#include "models/predict.h"

/* The spec and the columns are NULL unless `self` is a model. */
static gm_val call_apply(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns, gm_val x) {
    gm_recorded_call call;
    const gimlet_component *given = gm_recording_start(&call, self, "apply", g);
    call.recording.spec = spec;
    call.recording.columns = columns;
    gimlet_value input = gm_recording_give(&call.host, x);
    return gm_recording_finish(&call, call.host.status == GM_OK ? given->apply(&call.host.table, input) : 0);
}

static gm_objective call_loss(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns,
                              gm_val output, gm_val target) {
    gm_recorded_call call;
    const gimlet_component *given = gm_recording_start(&call, self, "loss", g);
    call.recording.spec = spec;
    call.recording.columns = columns;
    gimlet_value a = gm_recording_give(&call.host, output), b = gm_recording_give(&call.host, target);
    gm_val losses = gm_recording_finish(&call, call.host.status == GM_OK ? given->loss(&call.host.table, a, b) : 0);
    return losses.id ? gm_sum_losses(g, losses, output, target) : (gm_objective){0};
}

static gm_val layer_apply(const void *self, gm_graph *g, gm_val x) { return call_apply(self, g, NULL, NULL, x); }

const gm_layer_methods gm_plugin_layer_methods = {layer_apply};

static gm_objective loss_apply(const void *self, gm_graph *g, gm_val output, gm_val target) {
    return call_loss(self, g, NULL, NULL, output, target);
}

const gm_loss_methods gm_plugin_loss_methods = {loss_apply};

/* Registration has checked the types of the fields that gimlet reads. NULL if there is no such field. */
static const gm_object *slot_of(const void *self, const char *name) {
    const gm_component *component = gm_plugin_object(self)->component;
    int index = gm_find_field(component, name);
    return index < 0 ? NULL : *(const gm_object *const *)((const char *)self + component->fields[index].offset);
}

static gm_objective model_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    int input = gm_find_column(spec, "input"), target = gm_find_column(spec, "target");
    bool decodes = slot_of(self, "decoding");
    gm_column_roles roles;
    if (input < 0 || target < 0) gm_graph_fail(g, GM_E_SHAPE, "it needs data with an input and a target");
    if (input < 0 || target < 0 || (decodes && !gm_find_roles(g, spec, GM_I32, 1, "sequences of tokens", &roles)))
        return (gm_objective){0};
    gm_pass_of(g)->causal = decodes;
    gm_val output = call_apply(self, g, spec, columns, columns[input]);
    if (((const gm_adapter *)gm_plugin_object(self)->component)->given.loss)
        return call_loss(self, g, spec, columns, output, columns[target]);
    gm_objective objective = gm_apply_loss(g, "loss", slot_of(self, "loss"), output, columns[target]);
    objective.has_perplexity &= decodes;
    return objective;
}

static gm_val trace_logits(const gm_predictor *predictor, gm_graph *g, gm_val x, gm_val source) {
    (void)source;
    const gm_data_spec *spec = predictor->spec;
    gm_val logits = call_apply(predictor->self, g, spec, NULL, x);
    gm_type have = gm_type_of(g, logits), in = gm_type_of(g, x);
    gm_axis classes = {"classes", spec->columns[gm_find_column(spec, "target")].classes};
    gm_axis rows = {"batch", slot_of(predictor->self, "decoding") ? gm_elements(&in) : in.axes[0].size};
    if (have.dtype != GM_F32 || gm_columns(&have) != classes.size || gm_rows(&have) != rows.size)
        gm_graph_fail(g, GM_E_SHAPE, "it gives %s, but prediction needs logits for %ld classes",
                      gm_show_type(&have).text, (long)classes.size);
    gm_blame_in_graph(g, gm_plugin_object(predictor->self));
    return gm_reshape(g, logits, GM_TYPE(GM_F32, rows, classes));
}

static void trace_classes(const void *context, gm_graph *g, const gm_val *inputs) {
    gm_output(g, "logits", trace_logits(context, g, gm_given_column(context, inputs, "input"), GM_ABSENT));
}

static gm_status model_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    const gm_object *decoder = slot_of(predictor->self, "decoding");
    if (decoder)
        return gm_predict_tokens(predictor, (gm_token_model){trace_logits, .decoder = decoder}, questions, err);
    const gm_type *target = &predictor->spec->columns[gm_find_column(predictor->spec, "target")].type;
    if (target->dtype == GM_I32 && target->rank == 0)
        return gm_predict_rows(predictor, trace_classes, gm_read_class, questions, err);
    gm_error_set(err, "only classes and, with a decoder, tokens can be predicted, but the target is %s",
                 gm_show_type(target).text);
    return gm_blame(gm_plugin_object(predictor->self), NULL, GM_E_CONFIG, err);
}

const gm_model_methods gm_plugin_model_methods = {.objective = model_objective, .predict = model_predict};

static gm_rates optimizer_rates(const void *self, gm_moment now) {
    return (gm_rates){.lr = (float)gm_schedule_at(slot_of(self, "lr"), now)};
}

/* The weight and the states change in place, so a value that is one of them is copied first. */
static gm_val detached(gm_graph *g, gm_val x) {
    return g->values.items[x.id].variable ? gm_map(g, x, (gm_map_attrs){GM_MAP_AFFINE, 1, 0}) : x;
}

static void optimizer_trace(const void *self, gm_graph *g, const char *parameter, gm_update update) {
    gm_recorded_call call;
    gm_host *host = &call.host;
    gm_recording *r = &call.recording;
    gm_val scaled = gm_broadcast(g, update.gradient.values, GM_TIMES, update.factor);
    const gimlet_component *given = gm_recording_start(&call, self, "update", g);
    r->parameter = parameter;
    gimlet_value weight = gm_recording_give(host, update.weight), gradient = gm_recording_give(host, scaled);
    gimlet_value result = host->status == GM_OK ? given->update(&host->table, parameter, weight, gradient) : 0;
    gm_val direction = detached(g, gm_recording_finish(&call, result));
    gm_type have = gm_type_of(g, direction), want = gm_type_of(g, update.weight);
    if (!gm_type_equal(&have, &want))
        gm_graph_fail(g, GM_E_SHAPE, "it gives the direction %s for '%s', which is %s", gm_show_type(&have).text,
                      parameter, gm_show_type(&want).text);
    for (size_t i = 0; i < r->state_count; i++) r->states[i].next = detached(g, r->states[i].next);
    gm_update_along(g, update, direction);
    for (size_t i = 0; i < r->state_count; i++)
        if (r->states[i].next.id) gm_update_state(g, update, r->states[i].now, r->states[i].next);
    gm_blame_in_graph(g, gm_plugin_object(self));
}

const gm_optimizer_methods gm_plugin_optimizer_methods = {.rates = optimizer_rates, .trace = optimizer_trace};
