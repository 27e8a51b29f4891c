/* Opening a learner: its device, its plans, its state, and what they will cost. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/backends/cpu/device.h"
#include "core/backends/cuda/module.h"
#include "core/config/tree.h"
#include "core/graph/traffic.h"
#include "core/ops/exchange/op.h"
#include "core/partition/partition.h"
#include "core/train/learner_parts.h"
#include "core/train/outline.h"
#include "core/train/tally.h"

gm_status gm_open_device(const gm_learner_options *options, gm_device **device, gm_error *err) {
    if (options->device != GM_DEVICE_CPU) {
        gm_status status = gm_cuda_open(options->world, device, err);
        if (status == GM_OK) return GM_OK;
        if (options->device == GM_DEVICE_CUDA)
            return gm_blame(options->owner, "device", gm_context(err, status, "there is no usable GPU"), err);
        gm_tell(options->listener, GM_NOTE, "running on the CPU: %s", err->text);
    }
    if (options->precision == GM_PRECISION_TF32) {
        gm_tell(options->listener, GM_NOTE, "on the CPU, tf32 is the same as fp32");
    } else if (options->precision != GM_PRECISION_FP32) {
        gm_tell(options->listener, GM_NOTE, "on the CPU, 16-bit precision rounds as a GPU does, but is no faster");
    }
    return gm_cpu_open(options->threads, device, err);
}

static bool same_tasks(const gm_tasks *a, const gm_tasks *b) {
    for (int i = 0; i < a->count; i++)
        if (a->items[i].k != b->items[i].k) return false;
    return a->idle == b->idle;
}

gm_status gm_choose_recipe(gm_learner *l, const char *task, gm_error *err) {
    gm_recipe wanted = l->recipe;
    if (!wanted.tasks.count) return GM_OK;
    for (int i = 0; task && i < wanted.tasks.count; i++)
        if (strcmp(wanted.tasks.items[i].name, task) != 0) wanted.tasks.idle |= 1U << i;
    for (size_t i = 0; i < l->variants.count; i++) {
        l->current = l->variants.items[i];
        if (same_tasks(&l->current->tasks, &wanted.tasks)) return GM_OK;
    }
    gm_recipe *copy = gm_pool_copy(&l->pool, &wanted, sizeof wanted);
    if (!copy || !GM_PUSH(&l->pool, &l->variants, copy)) return gm_out_of_memory(err);
    l->current = copy;
    return GM_OK;
}

const gm_tasks *gm_learner_tasks(const gm_learner *learner) { return &learner->recipe.tasks; }

gm_status gm_learner_set_tasks(gm_learner *learner, const gm_tasks *tasks, gm_error *err) {
    learner->recipe.tasks = *tasks;
    return gm_choose_recipe(learner, NULL, err);
}

static gm_status name_scored_metrics(gm_learner *l, const gm_tally *tally, gm_error *err) {
    for (size_t i = 0; i < tally->scorings.count; i++) {
        const gm_scoring *scoring = &tally->scorings.items[i];
        for (const char *const *name = scoring->scorer->metrics; *name; name++)
            GM_TRY(
                gm_readout_add_metric(&l->eval_readout, &l->pool, gm_format("%s%s", scoring->prefix, *name).text, err));
    }
    return GM_OK;
}

/* The first trace of the model declares its parameters and names its metrics. Those that only training declares, as
 * a teacher's, are saved with the others but never change. */
static gm_status discover_model(gm_learner *l, gm_error *err) {
    gm_batch batch = gm_outline_example(l->options.spec);
    const gm_plan *plan;
    GM_TRY(gm_engine_plan(&l->engine, gm_loss_job(l, &batch, false), &plan, err));
    gm_engine_keep_plan(&l->engine);
    l->first_trace = plan->graph;
    GM_TRY(gm_readout_add_results(&l->eval_readout, &l->pool, plan->graph, err));
    GM_TRY(name_scored_metrics(l, plan->graph->pass.tally, err));
    if (!l->options.eval_spec) l->options.scorers.count = 0;
    GM_TRY(gm_name_text_scores(l->options.scorers, l->options.eval_spec, &l->eval_readout, &l->pool, err));
    for (size_t i = 0; i < l->engine.variables.all.count; i++) {
        gm_variable *variable = l->engine.variables.all.items[i];
        if (variable->role == GM_ROLE_PARAMETER && !GM_PUSH(&l->pool, &l->recipe.parameters, variable))
            return gm_out_of_memory(err);
    }
    return gm_choose_recipe(l, NULL, err);
}

static void add_to_step(gm_learner *l, const gm_plan *plan, int64_t runs) {
    l->step_cost.flops_per_step += plan->flops * (double)runs;
    l->step_cost.ops_per_step += (double)plan->count * (double)runs;
    l->step_cost.moved_bytes_per_step += gm_moved_bytes(plan) * (double)runs;
    for (const gm_call *call = plan->calls; call < plan->calls + plan->count; call++) {
        if (call->op != &gm_op_start_exchange) continue;
        gm_mesh_axis on = ((const gm_exchange_attrs *)call->attrs)->transfer->axis;
        double bytes = gm_sent_bytes(call, l->options.mesh->sizes[on], l->options.mesh->at[on]);
        l->step_cost.sent_bytes_per_step[on] += bytes * (double)runs;
    }
}

static gm_status plan_accumulation(gm_learner *l, const gm_batch *batch, gm_error *err) {
    const gm_plan *plan;
    GM_TRY(gm_engine_plan(&l->engine, gm_counts_job(l, batch), &plan, err));
    if (plan->count && !(l->kept_batches = GM_NEW(&l->pool, gm_batch, (size_t)l->options.accumulate)))
        return gm_out_of_memory(err);
    GM_TRY(gm_engine_plan(&l->engine, gm_accumulated_update_job(l), &plan, err));
    add_to_step(l, plan, 1);
    return gm_readout_add_results(&l->train_readout, &l->pool, plan->graph, err);
}

static int ranks_sharing_batches(const gm_mesh *mesh) {
    gm_mesh_axis on = mesh ? gm_batch_axis(mesh) : GM_NO_MESH_AXIS;
    return on == GM_NO_MESH_AXIS ? 1 : mesh->sizes[on];
}

/* `dearest` gets the full batch that takes the most arithmetic. */
static gm_status plan_training_batches(gm_learner *l, gm_batch *dearest, gm_error *err) {
    gm_outlines outlines = {l->options.spec, .data = l->options.spec};
    const gm_plan *plan;
    double most = -1;
    for (size_t i = 0; i < gm_outline_count(outlines); i++) {
        gm_batch batch = gm_outline_full(outlines, i);
        GM_TRY(gm_engine_plan(&l->engine, gm_batch_job(l, &batch), &plan, err));
        if (plan->flops > most) *dearest = batch;
        most = fmax(most, plan->flops);
    }
    gm_batch undivided = gm_outline_short(outlines, ranks_sharing_batches(l->options.mesh));
    return undivided.size ? gm_engine_plan(&l->engine, gm_batch_job(l, &undivided), &plan, err) : GM_OK;
}

static gm_status plan_training(gm_learner *l, gm_error *err) {
    GM_TRY(gm_check_grouping(&l->recipe.grouping, l->recipe.parameters.items, l->recipe.parameters.count, err));
    int64_t size = INT64_MAX; /* Of the task with the smallest batch. */
    for (int i = 0; i < l->options.spec->count; i++) size = GM_MIN(size, gm_rows_in_batch(l->options.spec, i));
    if (size < ranks_sharing_batches(l->options.mesh))
        gm_tell(l->options.listener, GM_WARNING,
                "a batch of %s is too small to divide among %d ranks, so each works on all of it",
                gm_show_count(size).text, ranks_sharing_batches(l->options.mesh));
    gm_batch batch;
    GM_TRY(plan_training_batches(l, &batch, err));
    const gm_plan *plan;
    GM_TRY(gm_engine_plan(&l->engine, gm_batch_job(l, &batch), &plan, err));
    add_to_step(l, plan, l->options.accumulate);
    GM_TRY(gm_readout_add_results(&l->train_readout, &l->pool, plan->graph, err));
    if (l->options.accumulate > 1) GM_TRY(plan_accumulation(l, &batch, err));
    return gm_readout_add_first(&l->train_readout, &l->pool, "lr", err);
}

/* A last batch that is too small to divide goes whole to every rank, and may be far more than its part of the others.
 */
static gm_status plan_last_batch(gm_learner *l, gm_outlines outlines, bool averaged, gm_error *err) {
    int ranks = ranks_sharing_batches(l->options.mesh);
    gm_batch batch = gm_outline_short(outlines, ranks);
    int64_t rows = batch.size, before = gm_engine_arena_bytes(&l->engine);
    if (rows == 0) return GM_OK;
    const gm_plan *plan;
    GM_TRY(gm_engine_plan(&l->engine, gm_loss_job(l, &batch, averaged), &plan, err));
    if (rows > 1 && plan->arena_bytes > before && outlines.data->short_rows != GM_ANY_ROWS)
        gm_tell(l->options.listener, GM_WARNING,
                "an evaluation ends with a batch of %s, too small to divide among %d ranks, so each needs %s for "
                "activations, not %s; another batch size avoids that",
                gm_show_count(rows).text, ranks, gm_show_bytes((double)plan->arena_bytes).text,
                gm_show_bytes((double)before).text);
    return GM_OK;
}

static gm_status plan_evaluation(gm_learner *l, const gm_data_spec *data, bool averaged, gm_error *err) {
    const gm_tasks *tasks = &l->recipe.tasks;
    for (int i = 0; data && i < GM_MAX(tasks->count, 1); i++) {
        gm_outlines outlines = {l->options.spec, data, tasks->items[i].name};
        GM_TRY(gm_choose_recipe(l, outlines.task, err));
        for (size_t shape = 0; shape < gm_outline_count(outlines); shape++) {
            gm_batch batch = gm_outline_full(outlines, shape);
            const gm_plan *plan;
            GM_TRY(gm_engine_plan(&l->engine, gm_loss_job(l, &batch, averaged), &plan, err));
        }
        GM_TRY(plan_last_batch(l, outlines, averaged, err));
    }
    return gm_choose_recipe(l, NULL, err);
}

static gm_status plan_evaluations(gm_learner *l, gm_error *err) {
    GM_TRY(plan_evaluation(l, l->options.eval_spec, l->recipe.keeps_average, err));
    return plan_evaluation(l, l->options.validation_spec, false, err);
}

/* So that a run which would not fit later is refused now. */
static gm_status plan_largest_k(gm_learner *l, gm_error *err) {
    gm_tasks first = l->recipe.tasks, largest = first;
    for (int i = 0; i < largest.count; i++)
        if (largest.items[i].k) largest.items[i].k = GM_MAX(largest.items[i].k, l->options.max_k);
    GM_TRY(gm_learner_set_tasks(l, &largest, err));
    gm_batch dearest;
    GM_TRY(plan_training_batches(l, &dearest, err));
    GM_TRY(plan_evaluations(l, err));
    return gm_learner_set_tasks(l, &first, err);
}

static gm_status list_state(gm_learner *l, gm_error *err) {
    for (gm_role role = GM_ROLE_PARAMETER; role < GM_ROLE_BUFFER; role++) {
        for (size_t i = 0; i < l->engine.variables.all.count; i++) {
            gm_variable *variable = l->engine.variables.all.items[i];
            if (variable->role == role && !GM_PUSH(&l->pool, &l->state, &variable->tensor))
                return gm_out_of_memory(err);
        }
    }
    return GM_OK;
}

static gm_status set_up(gm_learner *l, gm_error *err) {
    const gm_learner_options *o = &l->options;
    l->recipe = (gm_recipe){.model = o->model,
                            .spec = o->spec,
                            .grouping = {o->owner, o->optimizer, o->optimizer_groups, o->freeze},
                            .accumulate = o->accumulate,
                            .clip_norm = o->clip_norm,
                            .keeps_average = o->optimizer && o->moving_average > 0};
    l->predictor =
        (gm_predictor){.self = o->model->self, .spec = o->spec, .engine = &l->engine, .tasks = &l->recipe.tasks};
    const gm_multitask_methods *multitask = ((const gm_model_methods *)o->model->component->methods)->multitask;
    if (multitask) multitask->list(o->model->self, &l->recipe.tasks);
    l->current = &l->recipe;
    size_t optimizers = gm_optimizer_count(&l->recipe.grouping);
    l->rates = GM_NEW(&l->pool, gm_rates, optimizers);
    l->inputs = GM_NEW(&l->pool, gm_array, GM_MAX_COLUMNS + 1 + GM_INPUT_RATES + optimizers);
    if (!l->rates || !l->inputs) return gm_out_of_memory(err);

    l->engine.precision = o->precision;
    l->engine.variables.seed = o->seed;
    l->engine.variables.cutter.mesh = o->mesh;
    l->engine.partition = o->mesh ? gm_partition : NULL;
    GM_TRY(gm_open_device(o, &l->engine.variables.device, err));
    GM_TRY(discover_model(l, err));
    if (o->optimizer) GM_TRY(plan_training(l, err));
    GM_TRY(plan_evaluations(l, err));
    if (o->max_k) GM_TRY(gm_context(err, plan_largest_k(l, err), "once k has grown to max_k = %d", (int)o->max_k));
    l->width = GM_MAX(l->eval_readout.numbers.count, l->train_readout.numbers.count);
    l->pending = GM_NEW(&l->pool, float, GM_MOST_PENDING * l->width);
    l->sums = GM_NEW(&l->pool, double, l->width);
    return l->pending && l->sums ? list_state(l, err) : gm_out_of_memory(err);
}

gm_status gm_learner_open(const gm_learner_options *options, gm_learner **learner, gm_error *err) {
    gm_learner *l = calloc(1, sizeof *l);
    if (!l) return gm_out_of_memory(err);
    l->options = *options;
    gm_status status = set_up(l, err);
    if (status != GM_OK) gm_learner_close(l);
    *learner = status == GM_OK ? l : NULL;
    return status;
}

void gm_learner_close(gm_learner *learner) {
    if (!learner) return;
    gm_device *device = learner->engine.variables.device;
    gm_engine_free(&learner->engine);
    if (device) device->close(device);
    gm_translations_free(&learner->translations);
    gm_predictor_free(&learner->predictor);
    gm_pool_free(&learner->kept_columns);
    gm_pool_free(&learner->pool);
    free(learner);
}

const char *gm_learner_device(const gm_learner *learner) { return learner->engine.variables.device->name; }

int gm_learner_threads(const gm_learner *learner) { return learner->engine.variables.device->threads; }

gm_metrics gm_learner_eval_metrics(const gm_learner *learner) { return gm_readout_metrics(&learner->eval_readout); }

gm_metrics gm_learner_train_metrics(const gm_learner *learner) { return gm_readout_metrics(&learner->train_readout); }

gm_tensors gm_learner_state(const gm_learner *learner) {
    return (gm_tensors){learner->state.items, learner->state.count};
}

static void add_up_to_limit(int64_t *sum, int64_t more) { *sum = more > INT64_MAX - *sum ? INT64_MAX : *sum + more; }

gm_cost gm_learner_cost(const gm_learner *learner) {
    gm_cost cost = learner->step_cost;
    cost.activation_bytes = (double)gm_engine_arena_bytes(&learner->engine);
    for (size_t i = 0; i < learner->engine.variables.all.count; i++) {
        const gm_variable *variable = learner->engine.variables.all.items[i];
        const gm_type *type = &variable->tensor.type;
        bool is_weight = variable->role == GM_ROLE_PARAMETER;
        *(is_weight ? &cost.weight_bytes : &cost.optimizer_bytes) += (double)gm_bytes(&variable->tensor.part);
        if (is_weight) add_up_to_limit(&cost.parameters, gm_elements(type));
    }
    for (size_t i = 0; i < learner->recipe.parameters.count; i++) {
        const gm_variable *parameter = learner->recipe.parameters.items[i];
        if (gm_optimizer_for(&learner->recipe.grouping, parameter->name) != GM_FROZEN)
            add_up_to_limit(&cost.trainable_parameters, gm_elements(&parameter->tensor.type));
    }
    cost.program_bytes = learner->engine.variables.device->program_bytes;
    cost.total_bytes = cost.weight_bytes + cost.optimizer_bytes + cost.activation_bytes + cost.program_bytes;
    return cost;
}

double gm_learner_free_bytes(const gm_learner *learner) {
    return learner->engine.variables.device->free_bytes(learner->engine.variables.device);
}

gm_status gm_learner_check_memory(const gm_learner *learner, gm_error *err) {
    const gm_device *device = learner->engine.variables.device;
    gm_cost cost = gm_learner_cost(learner);
    double free_bytes = gm_learner_free_bytes(learner);
    if (cost.total_bytes <= free_bytes) return GM_OK;
    return gm_fail(
        err, GM_E_MEMORY,
        "the model is too large for %smemory: it needs %s (weights %s, optimizer %s, activations %s), and %s is free",
        device->runs_ahead ? "the GPU's " : "", gm_show_bytes(cost.total_bytes).text,
        gm_show_bytes(cost.weight_bytes).text, gm_show_bytes(cost.optimizer_bytes).text,
        gm_show_bytes(cost.activation_bytes).text, gm_show_bytes(free_bytes).text);
}

gm_status gm_learner_allocate(gm_learner *learner, gm_error *err) {
    GM_TRY(gm_learner_check_memory(learner, err));
    return gm_engine_allocate(&learner->engine, err);
}

gm_status gm_learner_connect(gm_learner *learner, gm_error *err) {
    const gm_learner_options *o = &learner->options;
    gm_device *device = learner->engine.variables.device;
    return o->mesh ? device->connect(device, o->world, o->mesh, err) : GM_OK;
}

gm_status gm_learner_initialize(gm_learner *learner, gm_error *err) {
    return gm_variables_initialize(&learner->engine.variables, err);
}
