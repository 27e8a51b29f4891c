#include "core/parallel/waiting.h"

#include <math.h>

#include "core/base/clock.h"

/* Spinning lasts about as long as the shortest sleep. After that, sleep adds a small share to the time waited. */
static const double spin_seconds = 50e-6, longest_sleep = 1e-3, sleep_share = 1.0 / 32;

gm_waiting gm_begin_waiting(double timeout) {
    double now = gm_seconds();
    return (gm_waiting){.timeout = timeout, .began = now, .last_news = now};
}

bool gm_keep_waiting(gm_waiting *waiting, bool news) {
    double now = gm_seconds();
    if (news) waiting->last_news = now;
    if (waiting->timeout > 0 && now - waiting->began > waiting->timeout) return false;
    double quiet = now - waiting->last_news;
    if (quiet > spin_seconds)
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(quiet * sleep_share, longest_sleep))}, NULL);
    return true;
}

const char *gm_describe_collective(gm_collective collective) {
    static const char *const names[] = {[GM_ALL_REDUCE] = "an all-reduce",
                                        [GM_REDUCE_SCATTER] = "a reduce-scatter",
                                        [GM_ALL_GATHER] = "an all-gather",
                                        [GM_ALL_TO_ALL] = "an all-to-all"};
    return names[collective];
}
