#include <math.h>
#include <stdlib.h>

#include "bindings/cli/console.h"
#include "bindings/cli/plan_ranks.h"
#include "bindings/cli/tensors.h"
#include "bindings/run/restore.h"
#include "bindings/run/setup.h"
#include "core/base/json.h"

typedef struct {
    gm_planned_ranks ranks;
    double device_bytes; /* 0: not given. */
    gm_tensors state;
    int64_t batch_size, nominal_size, accumulate;
    gm_cost cost;
    const char *device;
    enum { UNKNOWN, FITS, TOO_LARGE } verdict;
} plan;

static gm_label show_flops(double flops) {
    static const char prefixes[] = "kMGTPE";
    size_t prefix = 0;
    for (flops /= 1000; flops >= 1000 && prefixes[prefix + 1]; prefix++) flops /= 1000;
    return gm_format("%.2f %cFLOP", flops, prefixes[prefix]);
}

/* A whole number wherever one can hold it. */
static json_t *amount(double value) { return value < 0x1p63 ? json_integer((json_int_t)value) : gm_json_real(value); }

/* The parameters, or all the rest. */
static json_t *state_to_json(const plan *p, bool parameters) {
    json_t *json = json_object();
    for (size_t i = 0; i < p->state.count; i++) {
        const gm_tensor *tensor = p->state.items[i];
        const char *parameter = gm_parameter_path(tensor->path);
        if (parameters != (parameter != NULL)) continue;
        json_t *entry = gm_type_to_json(&tensor->type);
        if (p->ranks.mesh) gm_json_set(&entry, "sharding", gm_sharding_to_json(&p->ranks, tensor));
        gm_json_set(&json, parameters ? parameter : tensor->path, entry);
    }
    return json;
}

static json_t *plan_to_json(const plan *p) {
    const gm_cost *cost = &p->cost;
    json_t *sent = json_object();
    for (int i = 0; i < GM_MESH_AXES; i++)
        gm_json_set(&sent, gm_mesh_axis_names[i], amount(cost->sent_bytes_per_step[i]));
    json_t *json = json_pack(
        "{sI sI so s{so so so so so} so ss so si}", "parameters", (json_int_t)cost->parameters, "trainable_parameters",
        (json_int_t)cost->trainable_parameters, "flops_per_step", amount(cost->flops_per_step), "memory_bytes",
        "weights", amount(cost->weight_bytes), "optimizer", amount(cost->optimizer_bytes), "activations",
        amount(cost->activation_bytes), "program", amount(cost->program_bytes), "total", amount(cost->total_bytes),
        "sent_bytes_per_step", sent, "device", p->device, "fits",
        p->verdict == UNKNOWN ? json_null() : json_boolean(p->verdict == FITS), "ranks", p->ranks.topology.ranks);
    gm_json_set(&json, "ops_per_step", amount(cost->ops_per_step));
    gm_json_set(&json, "moved_bytes_per_step", amount(cost->moved_bytes_per_step));
    gm_json_set(&json, "batch_size", p->nominal_size ? json_integer(p->nominal_size) : json_null());
    gm_json_set(&json, "accumulate", json_integer(p->accumulate));
    if (p->ranks.mesh) gm_json_set(&json, "mesh", gm_mesh_to_json(&p->ranks, p->batch_size));
    gm_json_set(&json, "params", state_to_json(p, true));
    gm_json_set(&json, "state", state_to_json(p, false));
    return json;
}

static void add_parameters(gm_text *text, gm_pool *pool, const plan *p) {
    gm_listed_tensor *listed = GM_NEW(pool, gm_listed_tensor, p->state.count);
    size_t count = 0;
    for (size_t i = 0; listed && i < p->state.count; i++) {
        const gm_tensor *tensor = p->state.items[i];
        const char *path = gm_parameter_path(tensor->path);
        if (!path) continue;
        const char *remark = p->ranks.mesh ? gm_pool_string(pool, gm_show_sharding(tensor).text) : NULL;
        text->failed |= p->ranks.mesh && !remark;
        listed[count++] = (gm_listed_tensor){path, &tensor->type, remark};
    }
    text->failed |= !listed;
    gm_add_tensor_table(text, listed, count);
    gm_text_add(text, "\nparameters  %s", gm_show_count(p->cost.parameters).text);
    if (p->cost.trainable_parameters != p->cost.parameters)
        gm_text_add(text, " (%s trainable)", gm_show_count(p->cost.trainable_parameters).text);
    gm_text_add(text, "\n");
}

static int print_plan(gm_arguments *args, const plan *p) {
    if (args->json) return gm_print_json(args, plan_to_json(p));
    const gm_cost *cost = &p->cost;
    gm_text text = {0};
    add_parameters(&text, &args->pool, p);
    if (p->ranks.mesh) gm_add_mesh_lines(&text, &p->ranks, p->batch_size);
    gm_text_add(&text, "one step    %s%s\n", show_flops(cost->flops_per_step).text,
                p->accumulate > 1 ? gm_format(", in %s batches", gm_show_count(p->accumulate).text).text : "");
    gm_text_add(&text, "moves       %s in %s ops\n", gm_show_bytes(cost->moved_bytes_per_step).text,
                gm_show_count((int64_t)fmin(cost->ops_per_step, 0x1p62)).text);
    if (p->ranks.mesh)
        gm_text_add(&text, "sends       %s along data and %s along model, each step\n",
                    gm_show_bytes(cost->sent_bytes_per_step[GM_MESH_DATA]).text,
                    gm_show_bytes(cost->sent_bytes_per_step[GM_MESH_MODEL]).text);
    gm_text_add(&text, "memory      %s (weights %s, optimizer %s, activations %s, program %s)\n",
                gm_show_bytes(cost->total_bytes).text, gm_show_bytes(cost->weight_bytes).text,
                gm_show_bytes(cost->optimizer_bytes).text, gm_show_bytes(cost->activation_bytes).text,
                gm_show_bytes(cost->program_bytes).text);
    gm_text_add(&text, "device      %s", p->device);
    if (p->device_bytes) gm_text_add(&text, " with %s", gm_show_bytes(p->device_bytes).text);
    gm_text_add(&text, "%s\n", p->verdict == TOO_LARGE ? ", on which it does not fit" : "");
    return gm_print_text(args, &text);
}

/* This machine's free memory says nothing of a cluster's. */
static void judge_memory(const gm_learner *learner, const gm_listener *listener, plan *p) {
    gm_error err;
    if (p->device_bytes) {
        p->verdict = p->cost.total_bytes <= p->device_bytes ? FITS : TOO_LARGE;
        gm_error_set(&err, "a rank needs %s, and its device has %s", gm_show_bytes(p->cost.total_bytes).text,
                     gm_show_bytes(p->device_bytes).text);
    } else if (!p->ranks.mesh) {
        p->verdict = gm_learner_check_memory(learner, &err) == GM_OK ? FITS : TOO_LARGE;
    }
    if (p->verdict == TOO_LARGE) gm_tell(listener, GM_WARNING, "%s", err.text);
}

static gm_status make_plan(gm_arguments *args, const gm_object *train, gm_setup *setup, plan *p, gm_error *err) {
    const gm_train *self = train->self;
    gm_listener listener = gm_console_listener(args);
    if (!p->ranks.topology.ranks)
        GM_TRY(gm_topology_of_hosts(&args->pool, (int)self->num_devices, NULL, &p->ranks.topology, err));
    GM_TRY(gm_plan_mesh(args, self->mesh, &listener, &p->ranks, err));
    if (p->ranks.mesh && !p->ranks.mesh->shares && ((const gm_mesh_config *)self->mesh->self)->measure_shares)
        gm_tell(&listener, GM_NOTE, "shares are measured only when training starts, so this plan has equal ones");
    GM_TRY(gm_setup_open(train, (gm_seat){.mesh = p->ranks.mesh, .plans = true, .device_bytes = p->device_bytes}, NULL,
                         &listener, setup, err));
    p->state = gm_learner_state(setup->learner);
    p->batch_size = gm_stream_spec(setup->data)->batch_size;
    p->nominal_size = gm_stream_spec(setup->data)->nominal_size;
    p->accumulate = gm_batches_in_update(self, gm_stream_spec(setup->data));
    p->cost = gm_learner_cost(setup->learner);
    p->device = gm_learner_device(setup->learner);
    judge_memory(setup->learner, &listener, p);
    return GM_OK;
}

static gm_status read_flags(gm_arguments *args, plan *p, gm_error *err) {
    GM_TRY(gm_read_planned_ranks(args, &p->ranks, err));
    const char *text = gm_flag_value(args, "device-memory");
    if (!text) return GM_OK;
    char *end;
    p->device_bytes = strtod(text, &end) * 0x1p30;
    if (!*end && p->device_bytes > 0 && isfinite(p->device_bytes)) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "--device-memory is '%s', but must be a number of GiB above 0", text);
}

static int run(gm_arguments *args) {
    plan p = {0};
    gm_error err;
    gm_status status = read_flags(args, &p, &err);
    if (status != GM_OK) return gm_report_failure(args, status, err.text);
    gm_experiment *experiment;
    gm_experiment_request request = {
        .files = args->operands, .overrides = args->overrides, .world_size = p.ranks.topology.ranks};
    int exit_status = gm_load_or_report(args, request, &experiment);
    if (exit_status != GM_EXIT_OK) return exit_status;
    gm_setup setup = {0};
    status = make_plan(args, gm_experiment_train(experiment), &setup, &p, &err);
    exit_status = status == GM_OK ? print_plan(args, &p) : gm_report_failure(args, status, err.text);
    gm_setup_close(&setup);
    gm_experiment_free(experiment);
    return exit_status;
}

static const gm_flag flags[] = {
    {"ranks", 0, "N", "Plan for this many ranks, with no launch."},
    {"topology", 0, "SHAPE", "Or for hosts by ranks of each, as 4x8; or for a grid of chips, as 4x4x1x2."},
    {"rank", 0, "R", "The rank to describe; by default the one with the largest parts."},
    {"device-memory", 0, "GIB", "Tell whether a rank fits on a device with this much memory."},
    {0},
};

const gm_command gm_command_plan = {
    .name = "plan",
    .usage = "CONFIG... [NAME=VALUE...] [--ranks N] [--topology SHAPE] [--rank R] [--device-memory GIB]",
    .doc = "Check an experiment, and print its shapes, FLOPs and memory.",
    .details = "No tensor is allocated, so this also works for a model that is too large for this machine.\n"
               "For several ranks it gives each tensor's sharding, and one rank's FLOPs, memory and traffic.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = -1,
    .takes_overrides = true,
    .run = run};
