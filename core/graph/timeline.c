#include "core/graph/timeline.h"

#include "core/base/clock.h"
#include "core/graph/device.h"

gm_status gm_timeline_run(gm_timeline *timeline, const gm_plan *plan, gm_error *err) {
    gm_device *device = plan->graph->variables->device;
    double *moments = GM_NEW(&timeline->pool, double, plan->count + 1);
    if (!moments) return gm_out_of_memory(err);
    GM_TRY(device->run_timed(device, plan->calls, plan->count, moments, err));
    for (size_t i = 0; i <= plan->count; i++) {
        gm_interval next = {timeline->step, i ? plan->nodes[i - 1] : NULL, timeline->reached, moments[i]};
        timeline->reached = next.end = GM_MAX(next.start, next.end); /* A GPU's clock may drift from the host's. */
        if (!GM_PUSH(&timeline->pool, &timeline->intervals, next)) return gm_out_of_memory(err);
    }
    return GM_OK;
}
