/* What the parts of test_transport share. Every rank runs every test. */
#pragma once

#include "core/base/pool.h"
#include "core/graph/device.h"
#include "core/ops/exchange/op.h"
#include "core/parallel/launch.h"
#include "tests/support/testing.h"

extern gm_world *world;

/* A connected device, and one list of calls for it. */
typedef struct {
    gm_pool pool;
    gm_mesh mesh;
    gm_device *device;
    gm_call *calls;
    size_t call_count;
    void **buffers, *replay;
    size_t buffer_count;
} rig;

/* A transfer with its memory. A kernel copies `source` to `from` before, and `to` to `result` after. */
typedef struct {
    gm_transfer transfer;
    gm_exchange_attrs attrs;
    gm_type from_type, to_type;
    void *source, *from, *to, *result;
} exchange;

/* The ranks stand in the mesh in reverse order. */
void open_rig(rig *r, int rows);
void close_rig(rig *r);
int rank_at(const rig *r, gm_mesh_axis axis, int place);
/* Gives memory to exchanges that have their transfers and types, and lists the calls that start all, then finish all.
 */
void plan_exchanges(rig *r, exchange *exchanges, size_t count);
gm_status run_rig(rig *r, gm_error *err);
exchange all_reduce_of(int64_t count);

void test_broadcasts(void **state);
void test_all_gathers(void **state);
void test_gathers_of_uneven_sizes(void **state);
void test_one_host(void **state);
void test_collectives_give_plain_sums_and_copies(void **state);
void test_sums_have_the_same_bits_everywhere_and_every_time(void **state);
void test_a_bucket_moves_before_it_is_awaited(void **state);
void huge_counts(void **state);
/* Each prints the failure that it meets. That ruins the world, so each needs a launch of its own. */
void fault_of_a_skipped_step(void **state);
void fault_of_a_skipped_broadcast(void **state);
void fault_of_unequal_counts(void **state);
void fault_from_outside(void **state);
