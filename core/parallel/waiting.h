/* Polling for other ranks, with a deadline. */
#pragma once

#include "core/parallel/links.h"

typedef struct {
    double timeout; /* 0: none. */
    double began, last_news;
} gm_waiting;

gm_waiting gm_begin_waiting(double timeout);
/* Call it after each poll; `news` says whether that brought any. False once the time is up. It sleeps when nothing has
 * happened for a while, as the rank that is awaited may need this core. */
bool gm_keep_waiting(gm_waiting *waiting, bool news);

/* "an all-reduce" */
const char *gm_describe_collective(gm_collective collective);
/* What follows "waited N s for WHAT" in an error. */
#define GM_TIMEOUT_ADVICE "a rank has died or is stuck, or the network is down"
