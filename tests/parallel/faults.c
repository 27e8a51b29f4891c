#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/parallel/transport.h"

static const double short_timeout = 0.5;

/* Leaves as gimlet does: with no wait for the others, whom the launcher then ends. */
static void report_and_leave(const gm_error *err) {
    printf("failure: %s\n", err->text);
    world->close(world, false);
    exit(3);
}

/* Steps as the trainer does, running ahead of the device, until a call fails. Rank 1 stops short after `its_steps`. */
static void step_until_failure(int64_t count, int its_steps) {
    rig r;
    open_rig(&r, world->size);
    exchange e = all_reduce_of(count);
    plan_exchanges(&r, &e, 1);
    gm_error err;
    gm_status status = GM_OK;
    for (int step = 0; step < 20 && status == GM_OK; step++) {
        if (world->rank == 1 && step == its_steps && r.device->wait(r.device, &err) == GM_OK) pause();
        if (step == 3) world->timeout = short_timeout;
        status = run_rig(&r, &err);
    }
    assert_int_equal(status, GM_E_RANKS);
    gm_error again;
    assert_int_equal(run_rig(&r, &again), GM_E_RANKS);
    assert_string_equal(again.text, err.text);
    close_rig(&r);
    report_and_leave(&err);
}

void fault_of_a_skipped_step(void **state) {
    (void)state;
    step_until_failure(1000, 4);
}

void fault_of_unequal_counts(void **state) {
    (void)state;
    step_until_failure(1000 + 2 * world->rank, -1);
}

/* For the faults that the emulator injects. */
void fault_from_outside(void **state) {
    (void)state;
    step_until_failure(1000, -1);
}

void fault_of_a_skipped_broadcast(void **state) {
    (void)state;
    if (world->rank == 1) pause();
    world->timeout = short_timeout;
    int value = 0, all[2];
    gm_error err, again;
    assert_int_equal(world->broadcast(world, &value, sizeof value, 1, &err), GM_E_RANKS);
    assert_int_equal(world->all_gather(world, &value, sizeof value, all, &again), GM_E_RANKS);
    assert_string_equal(again.text, err.text);
    report_and_leave(&err);
}
