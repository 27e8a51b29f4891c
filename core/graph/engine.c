#include "core/graph/engine.h"

#include <string.h>

/* A plan, with the job that it answers and the host's copy of its results. */
typedef struct gm_program {
    gm_trace *trace;
    const void *context;
    gm_type *input_types; /* Whole, as the job gives them. */
    gm_key digest;        /* Of those. */
    gm_plan plan;
    size_t bytes; /* Of the host's memory; 0 if it is never to be dropped. */
    bool bound;
    void *replay; /* The device's. */
    const char **names;
    gm_array *results;
} program;

static gm_key digest_of(gm_job job) {
    gm_key digest = 0;
    for (const gm_array *input = job.inputs; input < job.inputs + job.count; input++)
        for (int i = 0; i < input->type.rank; i++) digest = gm_mix64(digest + (uint64_t)input->type.axes[i].size);
    return digest;
}

static bool answers(const program *p, gm_job job) {
    const gm_graph *g = p->plan.graph;
    if (p->trace != job.trace || p->context != job.context || g->inputs.count != job.count) return false;
    for (size_t i = 0; i < job.count; i++)
        if (!gm_type_equal(&p->input_types[i], &job.inputs[i].type)) return false;
    return true;
}

static program *compile(gm_engine *engine, gm_graph *g, gm_job job) {
    program *p = gm_graph_alloc(g, 1, sizeof *p);
    for (size_t i = 0; i < job.count; i++) gm_input(g, job.inputs[i].type);
    gm_type *types = gm_graph_alloc(g, job.count, sizeof *types);
    if (!p || g->status != GM_OK) return NULL;
    for (size_t i = 0; i < job.count; i++) types[i] = job.inputs[i].type;
    *p = (program){.trace = job.trace, .context = job.context, .input_types = types, .digest = digest_of(job)};
    g->pass.precision = engine->precision;
    job.trace(job.context, g, g->inputs.items);
    if (engine->partition) engine->partition(g);
    gm_plan_graph(&p->plan, g, !engine->no_reuse);
    p->names = gm_graph_alloc(g, g->results.count, sizeof *p->names);
    p->results = gm_graph_alloc(g, g->results.count, sizeof *p->results);
    if (g->status == GM_OK && !GM_PUSH(&engine->pool, &engine->programs, p)) gm_graph_out_of_memory(g);
    if (g->status != GM_OK) return NULL;
    p->bytes = gm_pool_bytes(&g->pool);
    engine->planned_bytes = GM_MAX(engine->planned_bytes, p->plan.arena_bytes);
    return p;
}

static void free_program(gm_engine *engine, program *p) {
    engine->variables.device->forget(engine->variables.device, p->replay);
    gm_graph_free(p->plan.graph);
}

static void drop_old_programs(gm_engine *engine) {
    size_t budget = engine->plan_budget ? engine->plan_budget : GM_PLAN_BUDGET, bytes = 0, kept = 0;
    program **all = engine->programs.items;
    size_t count = engine->programs.count;
    for (size_t i = 0; i < count; i++) bytes += all[i]->bytes;
    for (size_t i = 0; i < count; i++) {
        if (bytes > budget && all[i]->bytes && count - i > GM_RECENT_PLANS) {
            bytes -= all[i]->bytes;
            free_program(engine, all[i]);
        } else {
            all[kept++] = all[i];
        }
    }
    engine->programs.count = kept;
}

static program *recall(gm_engine *engine, gm_job job) {
    gm_key digest = digest_of(job);
    program **all = engine->programs.items;
    for (size_t count = engine->programs.count, i = count; i-- > 0;) {
        program *p = all[i];
        if (p->digest != digest || !answers(p, job)) continue;
        memmove((void *)(all + i), (const void *)(all + i + 1), (count - 1 - i) * sizeof(program *));
        return all[count - 1] = p;
    }
    return NULL;
}

static gm_status find_program(gm_engine *engine, gm_job job, program **found, gm_error *err) {
    if ((*found = recall(engine, job))) return GM_OK;
    drop_old_programs(engine);
    gm_graph *g = gm_graph_new(&engine->variables);
    if (!g) return gm_out_of_memory(err);
    *found = compile(engine, g, job);
    if (*found) return GM_OK;
    gm_status status = g->status == GM_OK ? GM_E_MEMORY : g->status;
    *err = g->error;
    gm_graph_free(g);
    return status;
}

gm_status gm_engine_plan(gm_engine *engine, gm_job job, const gm_plan **plan, gm_error *err) {
    program *p;
    GM_TRY(find_program(engine, job, &p, err));
    *plan = &p->plan;
    return GM_OK;
}

void gm_engine_keep_plan(gm_engine *engine) { engine->programs.items[engine->programs.count - 1]->bytes = 0; }

int64_t gm_engine_arena_bytes(const gm_engine *engine) { return engine->planned_bytes; }

gm_status gm_engine_allocate(gm_engine *engine, gm_error *err) {
    GM_TRY(gm_variables_allocate(&engine->variables, err));
    int64_t bytes = gm_engine_arena_bytes(engine);
    if (bytes <= engine->arena_bytes) return GM_OK;

    gm_device *device = engine->variables.device;
    device->release(device, engine->arena);
    engine->arena = NULL;
    engine->arena_bytes = 0;
    for (size_t i = 0; i < engine->programs.count; i++) engine->programs.items[i]->bound = false;
    void *arena = NULL;
    GM_TRY(gm_context(err, device->allocate(device, (size_t)bytes, &arena, err), "allocating the activations"));
    engine->arena = arena;
    engine->arena_bytes = bytes;
    return GM_OK;
}

static gm_status bind(gm_engine *engine, program *p, gm_error *err) {
    GM_TRY(gm_engine_allocate(engine, err));
    gm_graph *g = p->plan.graph;
    for (size_t i = 0; i < g->results.count; i++) {
        gm_array *result = &p->results[i];
        p->names[i] = g->results.items[i].name;
        result->type = gm_type_of(g, g->results.items[i].value);
        if (!result->data) result->data = gm_pool_alloc(&g->pool, (size_t)gm_bytes(&result->type), 1);
        if (!result->data) return gm_out_of_memory(err);
    }
    engine->variables.device->forget(engine->variables.device, p->replay);
    p->replay = NULL;
    gm_plan_bind(&p->plan, engine->arena);
    p->bound = true;
    return GM_OK;
}

/* Of a batch that is split, only this rank's examples are read. */
static gm_status upload(gm_engine *engine, const program *p, gm_val input, gm_array array, gm_error *err) {
    gm_type held = gm_type_of(p->plan.graph, input);
    int64_t bytes = gm_bytes(&held), skipped = 0;
    if (!gm_type_equal(&held, &array.type)) {
        gm_range own = gm_own_examples(engine->variables.cutter.mesh, array.type.axes[0].size);
        skipped = bytes / own.count * own.first;
    }
    gm_device *device = engine->variables.device;
    void *to = gm_plan_address(&p->plan, engine->arena, input);
    return device->upload(device, to, (const char *)array.data + skipped, (size_t)bytes, err);
}

static gm_status start(gm_engine *engine, gm_job job, program **started, gm_error *err) {
    GM_TRY(find_program(engine, job, started, err));
    program *p = *started;
    if (!p->bound) GM_TRY(bind(engine, p, err));
    gm_device *device = engine->variables.device;
    for (size_t i = 0; i < job.count; i++)
        GM_TRY(upload(engine, p, p->plan.graph->inputs.items[i], job.inputs[i], err));
    if (!engine->timeline) return device->run(device, p->plan.calls, p->plan.count, &p->replay, err);
    gm_engine_keep_plan(engine); /* The timeline points to its nodes. */
    return gm_timeline_run(engine->timeline, &p->plan, err);
}

static gm_status fetch(gm_engine *engine, const program *p, size_t result, void *host, gm_error *err) {
    gm_device *device = engine->variables.device;
    const void *from = gm_plan_address(&p->plan, engine->arena, p->plan.graph->results.items[result].value);
    return device->download(device, host, from, (size_t)gm_bytes(&p->results[result].type), err);
}

gm_status gm_engine_start(gm_engine *engine, gm_job job, float *numbers, gm_error *err) {
    program *p;
    GM_TRY(start(engine, job, &p, err));
    for (size_t i = 0; i < p->plan.graph->results.count; i++) {
        const gm_type *type = &p->results[i].type;
        GM_TRY(gm_expect((gm_operand){.type = type}, p->names[i], gm_with_dtype(type, GM_F32), err));
        GM_TRY(fetch(engine, p, i, numbers, err));
        numbers += gm_elements(type);
    }
    return GM_OK;
}

gm_status gm_run(gm_engine *engine, gm_job job, gm_results *results, gm_error *err) {
    program *p;
    GM_TRY(start(engine, job, &p, err));
    *results = (gm_results){p->names, p->results, p->plan.graph->results.count};
    for (size_t i = 0; i < results->count; i++) GM_TRY(fetch(engine, p, i, p->results[i].data, err));
    return engine->variables.device->wait(engine->variables.device, err);
}

void gm_engine_free(gm_engine *engine) {
    gm_device *device = engine->variables.device;
    for (size_t i = 0; i < engine->programs.count; i++) free_program(engine, engine->programs.items[i]);
    if (engine->arena) device->release(device, engine->arena);
    gm_variables_free(&engine->variables);
    gm_pool_free(&engine->pool);
}
