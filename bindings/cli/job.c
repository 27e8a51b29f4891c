#include "bindings/cli/job.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bindings/cli/signals.h"
#include "bindings/run/seat.h"
#include "core/base/version.h"
#include "core/parallel/launch.h"

static gm_world *world;

gm_world *gm_job_world(void) { return world; }

gm_status gm_join_job(gm_arguments *args, gm_error *err) {
    args->quiet |= gm_launched_rank() > 0;
    if (gm_launched_rank() > 0 && !freopen("/dev/null", "w", stdout))
        return gm_fail(err, GM_E_IO, "cannot open /dev/null: %s", strerror(errno));
    GM_TRY(gm_world_open(&world, err));
    if (!world) return GM_OK;
    return gm_check_ranks_alike(
        world, json_pack("{ss ss}", "gimlet's version", gm_version(), "the command", args->command->name), err);
}

static bool has_failed_alone(void) { return world->verdict.status != GM_OK && !world->verdict.shared; }

bool gm_speaks_for_job(void) { return gm_leads(world) || has_failed_alone(); }

int gm_leave_job(int exit_status) {
    if (!world) return exit_status;
    bool speaks = gm_speaks_for_job();
    world->close(world, !has_failed_alone());
    world = NULL;
    return speaks ? exit_status : GM_EXIT_OK;
}

gm_status gm_share_stop_signal(gm_error *err) {
    uint32_t signals = gm_stop_signal() ? 1U << gm_stop_signal() : 0;
    GM_TRY(gm_vote(world, &signals, err));
    if (signals) gm_note_stop_signal(__builtin_ctz(signals));
    return GM_OK;
}
