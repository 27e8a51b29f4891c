#include "core/train/step_times.h"

#include <stdlib.h>

#include "core/base/random.h"

/* Reservoir sampling. During the warm-up, each step replaces the one before. */
void gm_step_times_add(gm_step_times *times, double seconds) {
    uint64_t slot = (uint64_t)GM_MAX(times->steps - GM_WARM_UP_STEPS, 0);
    times->latest[times->steps++ % GM_TIME_SAMPLES] = seconds;
    if (slot >= GM_TIME_SAMPLES) slot = gm_mix64(slot) % (slot + 1);
    if (slot < GM_TIME_SAMPLES) times->samples[slot] = seconds;
}

void gm_step_times_add_wait(gm_step_times *times, double seconds, double waited) {
    if (times->steps <= GM_WARM_UP_STEPS) return;
    times->total += seconds;
    times->waited += waited;
}

double gm_step_times_wait_share(const gm_step_times *times) {
    return times->total > 0 ? times->waited / times->total : NAN;
}

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static int64_t steps_that_count(const gm_step_times *times) {
    return times->steps ? GM_MIN(GM_MAX(times->steps - GM_WARM_UP_STEPS, 1), GM_TIME_SAMPLES) : 0;
}

double gm_step_times_median(gm_step_times *times) {
    if (!times->steps) return NAN;
    size_t count = (size_t)steps_that_count(times);
    qsort(times->samples, count, sizeof *times->samples, ascending);
    return (times->samples[(count - 1) / 2] + times->samples[count / 2]) / 2;
}

gm_recent_times gm_step_times_recent(const gm_step_times *times, int64_t most) {
    int64_t count = GM_MIN(most, steps_that_count(times));
    if (!count) return (gm_recent_times){0, NAN, NAN};
    double sum = 0, squares = 0;
    for (int64_t i = times->steps - count; i < times->steps; i++) sum += times->latest[i % GM_TIME_SAMPLES];
    double mean = sum / (double)count;
    for (int64_t i = times->steps - count; i < times->steps; i++)
        squares += pow(times->latest[i % GM_TIME_SAMPLES] - mean, 2);
    return (gm_recent_times){count, mean, sqrt(squares / (double)count)};
}
