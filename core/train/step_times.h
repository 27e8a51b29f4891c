/* The time of a step: its median, from an even sample of bounded size, and its mean and spread over the last steps. */
#pragma once

#include <stdint.h>

enum { GM_WARM_UP_STEPS = 2, GM_TIME_SAMPLES = 2048 };

/* Ready when zeroed. */
typedef struct {
    int64_t steps;
    double samples[GM_TIME_SAMPLES];
    double latest[GM_TIME_SAMPLES]; /* A ring. */
    double total, waited;           /* Of all steps past the warm-up: their time, and how much went by without data. */
} gm_step_times;

typedef struct {
    int64_t steps;       /* 0: none was timed, and the others are NaN. */
    double mean, spread; /* The second is the standard deviation of the population. */
} gm_recent_times;

void gm_step_times_add(gm_step_times *times, double seconds);
/* For the steps that were added last, which took `seconds` together. */
void gm_step_times_add_wait(gm_step_times *times, double seconds, double waited);
/* NaN unless a step followed the warm-up. */
double gm_step_times_wait_share(const gm_step_times *times);
/* These leave out the warm-up steps, unless there were no others. */
/* NaN when no step was timed. */
double gm_step_times_median(gm_step_times *times);
/* Over the last `most` steps, or as many as there were; at most GM_TIME_SAMPLES. */
gm_recent_times gm_step_times_recent(const gm_step_times *times, int64_t most);
