#include "bindings/cli/console.h"
#include "bindings/cli/tensors.h"
#include "bindings/run/restore.h"
#include "bindings/run/setup.h"
#include "core/base/json.h"

typedef struct {
    GM_ARRAY(gm_listed_tensor) params;
    gm_cost cost;
    const char *device;
    bool fits;
} plan;

static gm_label show_flops(double flops) {
    static const char prefixes[] = "kMGTPE";
    size_t prefix = 0;
    for (flops /= 1000; flops >= 1000 && prefixes[prefix + 1]; prefix++) flops /= 1000;
    return gm_format("%.2f %cFLOP", flops, prefixes[prefix]);
}

/* A whole number wherever one can hold it. */
static json_t *amount(double value) { return value < 0x1p63 ? json_integer((json_int_t)value) : gm_json_real(value); }

static int print_plan(const gm_arguments *args, const plan *p) {
    const gm_cost *cost = &p->cost;
    if (args->json)
        return gm_print_json(
            args, json_pack("{sI sI so s{so so so so} ss sb so}", "parameters", (json_int_t)cost->parameters,
                            "trainable_parameters", (json_int_t)cost->trainable_parameters, "flops_per_step",
                            amount(cost->flops_per_step), "memory_bytes", "weights", amount(cost->weight_bytes),
                            "optimizer", amount(cost->optimizer_bytes), "activations", amount(cost->activation_bytes),
                            "total", amount(cost->total_bytes), "device", p->device, "fits", p->fits, "params",
                            gm_tensors_to_json(p->params.items, p->params.count)));
    gm_text text = {0};
    gm_add_tensor_table(&text, p->params.items, p->params.count);
    gm_text_add(&text, "\nparameters  %s", gm_show_count(cost->parameters).text);
    if (cost->trainable_parameters != cost->parameters)
        gm_text_add(&text, " (%s trainable)", gm_show_count(cost->trainable_parameters).text);
    gm_text_add(&text, "\none step    %s\n", show_flops(cost->flops_per_step).text);
    gm_text_add(&text, "memory      %s (weights %s, optimizer %s, activations %s)\n",
                gm_show_bytes(cost->total_bytes).text, gm_show_bytes(cost->weight_bytes).text,
                gm_show_bytes(cost->optimizer_bytes).text, gm_show_bytes(cost->activation_bytes).text);
    gm_text_add(&text, "device      %s%s\n", p->device, p->fits ? "" : ", on which it does not fit");
    return gm_print_text(args, &text);
}

static gm_status make_plan(gm_pool *pool, const gm_learner *learner, const gm_listener *listener, plan *p,
                           gm_error *err) {
    *p = (plan){.cost = gm_learner_cost(learner), .device = gm_learner_device(learner)};
    p->fits = gm_learner_check_memory(learner, err) == GM_OK;
    if (!p->fits) gm_tell(listener, GM_WARNING, "%s", err->text);
    gm_tensors state = gm_learner_state(learner);
    for (size_t i = 0; i < state.count; i++) {
        const gm_tensor *tensor = state.items[i];
        const char *path = gm_parameter_path(tensor->path);
        if (path && !GM_PUSH(pool, &p->params, (gm_listed_tensor){path, &tensor->type})) return gm_out_of_memory(err);
    }
    return GM_OK;
}

static int run(gm_arguments *args) {
    gm_experiment *experiment;
    int exit_status = gm_load_or_report(
        args, (gm_experiment_request){.files = args->operands, .overrides = args->overrides}, &experiment);
    if (exit_status != GM_EXIT_OK) return exit_status;
    gm_listener listener = gm_console_listener(args);
    gm_setup setup;
    gm_error err;
    plan p;
    gm_status status = gm_setup_open(gm_experiment_train(experiment), (gm_seat){0}, &listener, &setup, &err);
    if (status == GM_OK) status = make_plan(&args->pool, setup.learner, &listener, &p, &err);
    exit_status = status == GM_OK ? print_plan(args, &p) : gm_report_failure(args, status, err.text);
    gm_setup_close(&setup);
    gm_experiment_free(experiment);
    return exit_status;
}

const gm_command gm_command_plan = {
    .name = "plan",
    .usage = "CONFIG... [NAME=VALUE...]",
    .doc = "Check an experiment, and print its shapes, FLOPs and memory.",
    .details = "No tensor is allocated, so this also works for a model that is too large for this machine.",
    .min_operands = 1,
    .max_operands = -1,
    .takes_overrides = true,
    .run = run};
