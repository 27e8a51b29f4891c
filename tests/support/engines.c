#include "tests/support/engines.h"

#include <stdlib.h>
#include <string.h>

#include "core/backends/cpu/device.h"
#include "core/backends/cuda/module.h"
#include "tests/support/testing.h"

enum { POISON = 0xFF };

bool testing_cuda(void) { return getenv("GIMLET_TEST_CUDA"); }

gm_engine open_engine(engine_setup setup) {
    gm_error err;
    gm_engine engine = {.no_reuse = setup.no_reuse, .variables.seed = 7};
    setenv("GIMLET_ISA", gm_isa_name(setup.isa), 1);
    gm_device **device = &engine.variables.device;
    assert_ok(setup.cuda ? gm_cuda_open(NULL, device, &err) : gm_cpu_open(GM_MAX(setup.threads, 1), device, &err),
              &err);
    unsetenv("GIMLET_ISA");
    return engine;
}

void close_engine(gm_engine *engine) {
    gm_device *device = engine->variables.device;
    gm_engine_free(engine);
    device->close(device);
}

static void check_guard(const unsigned char *arena, gm_arena_place span, int64_t used) {
    for (int64_t at = span.offset + used; at < span.offset + span.size; at++) assert_int_equal(arena[at], POISON);
}

static void check_guards(const gm_device *device, const gm_plan *plan, const unsigned char *arena) {
    for (size_t id = 0; id < plan->graph->values.count; id++)
        check_guard(arena, plan->places[id], gm_bytes(&plan->graph->values.items[id].type));
    for (size_t n = 0; n < plan->count; n++) {
        gm_error err;
        int64_t used;
        assert_ok(device->scratch(&plan->calls[n], &used, &err), &err);
        check_guard(arena, plan->scratch[n], used);
    }
}

gm_results run_job(gm_engine *engine, gm_job job) {
    gm_error err;
    const gm_plan *plan;
    assert_ok(gm_engine_plan(engine, job, &plan, &err), &err);
    assert_ok(gm_engine_allocate(engine, &err), &err);
    gm_device *device = engine->variables.device;
    size_t bytes = (size_t)engine->arena_bytes;
    unsigned char *copy = memset(test_malloc(bytes), POISON, bytes);
    assert_ok(device->upload(device, engine->arena, copy, bytes, &err), &err);
    gm_results results;
    assert_ok(gm_run(engine, job, &results, &err), &err);
    if (engine->no_reuse) {
        assert_ok(device->download(device, copy, engine->arena, bytes, &err), &err);
        assert_ok(device->wait(device, &err), &err);
        check_guards(device, plan, copy);
    }
    test_free(copy);
    return results;
}

gm_error failure_of(gm_job job) {
    gm_engine engine = open_engine((engine_setup){0});
    gm_error err = {{0}};
    const gm_plan *plan;
    assert_int_not_equal(gm_engine_plan(&engine, job, &plan, &err), GM_OK);
    close_engine(&engine);
    return err;
}

gm_array random_array(gm_pool *pool, gm_type type, int32_t ids, uint64_t seed) {
    gm_array array = {type, gm_pool_alloc(pool, (size_t)gm_bytes(&type), 1)};
    assert_non_null(array.data);
    for (int64_t i = 0; i < gm_elements(&type); i++) {
        double uniform = gm_random_real(seed, (uint64_t)i), centred = 1.9 * uniform - 0.95;
        if (type.dtype == GM_F32) {
            ((float *)array.data)[i] = (float)(centred + copysign(0.05, centred));
        } else {
            ((int32_t *)array.data)[i] = (int32_t)(uniform * (ids + 1)) - 1;
        }
    }
    return array;
}

int count_calls(const gm_plan *plan, const char *op) {
    int count = 0;
    for (size_t n = 0; n < plan->count; n++) count += strcmp(plan->calls[n].op->name, op) == 0;
    return count;
}
