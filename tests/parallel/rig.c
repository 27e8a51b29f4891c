#include "core/backends/cpu/device.h"
#include "core/backends/cuda/module.h"
#include "tests/parallel/transport.h"
#include "tests/support/engines.h"

void open_rig(rig *r, int rows) {
    int columns = world->size / rows, place = world->size - 1 - world->rank;
    *r = (rig){.mesh = {.sizes = {rows, columns}, .at = {place / columns, place % columns}}};
    int *ranks = GM_NEW(&r->pool, int, (size_t)world->size);
    for (int i = 0; i < world->size; i++) ranks[i] = world->size - 1 - i;
    r->mesh.ranks = ranks;
    gm_error err;
    assert_ok(testing_cuda() ? gm_cuda_open(world, &r->device, &err) : gm_cpu_open(1, &r->device, &err), &err);
    assert_ok(r->device->connect(r->device, world, &r->mesh, &err), &err);
}

void close_rig(rig *r) {
    for (size_t i = 0; i < r->buffer_count; i++) r->device->release(r->device, r->buffers[i]);
    r->device->forget(r->device, r->replay);
    r->device->close(r->device);
    gm_pool_free(&r->pool);
}

int rank_at(const rig *r, gm_mesh_axis axis, int place) {
    int row = axis == GM_MESH_DATA ? place : r->mesh.at[GM_MESH_DATA];
    int column = axis == GM_MESH_MODEL ? place : r->mesh.at[GM_MESH_MODEL];
    return r->mesh.ranks[row * r->mesh.sizes[GM_MESH_MODEL] + column];
}

static void *new_buffer(rig *r, const gm_type *type) {
    gm_error err;
    assert_ok(r->device->allocate(r->device, (size_t)gm_bytes(type), &r->buffers[r->buffer_count], &err), &err);
    return r->buffers[r->buffer_count++];
}

static gm_call call_of(const rig *r, const gm_op *op, const exchange *e, gm_operand in, gm_operand out) {
    return (gm_call){.op = op, .in = {in}, .out = {out}, .attrs = &e->attrs, .threads = 1, .device = r->device};
}

void plan_exchanges(rig *r, exchange *exchanges, size_t count) {
    r->buffers = GM_NEW(&r->pool, void *, 4 * count);
    r->calls = GM_NEW(&r->pool, gm_call, r->call_count = 3 * count);
    for (size_t i = 0; i < count; i++) {
        exchange *e = &exchanges[i];
        bool in_place = e->transfer.collective == GM_ALL_REDUCE && i % 3 == 0;
        e->attrs = (gm_exchange_attrs){.transfer = &e->transfer, .result = e->to_type};
        e->source = new_buffer(r, &e->from_type);
        e->from = new_buffer(r, &e->from_type);
        e->to = in_place ? e->from : new_buffer(r, &e->to_type);
        e->result = new_buffer(r, &e->to_type);
        gm_operand from = {&e->from_type, e->from}, to = {&e->to_type, e->to};
        /* With no bucket open, finishing only copies. */
        r->calls[i] = call_of(r, &gm_op_finish_exchange, e, (gm_operand){&e->from_type, e->source}, from);
        r->calls[count + i] = call_of(r, &gm_op_start_exchange, e, from, to);
        r->calls[3 * count - 1 - i] = call_of(r, &gm_op_finish_exchange, e, to, (gm_operand){&e->to_type, e->result});
    }
}

gm_status run_rig(rig *r, gm_error *err) { return r->device->run(r->device, r->calls, r->call_count, &r->replay, err); }

exchange all_reduce_of(int64_t count) {
    gm_type type = GM_TYPE(GM_F32, {"x", count});
    return (exchange){
        .transfer = {.collective = GM_ALL_REDUCE, .element_size = 4, .count = count, .closes_bucket = true},
        .from_type = type,
        .to_type = type};
}
