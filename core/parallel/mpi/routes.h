/* Collectives as phases, in each of which a rank sends spans of memory to some peers, and gets spans from them.
 *
 * All but all-reduces take one phase, among all the places of the axis. For all-reduces the places form a grid with
 * short sides. The sum is scattered along each side in turn and gathered back, so each element is summed on one rank
 * only, and on 512 ranks each talks to 21 others. */
#pragma once

#include "core/parallel/links.h"

typedef struct {
    const gm_transfer *transfer;
    const char *from;
    char *to;
} gm_started;

enum { GM_MOST_SIDES = 14 }; /* Enough for GM_MOST_RANKS in twos. */

/* An axis of the mesh. */
typedef struct {
    int size, at;
    int sides[GM_MOST_SIDES], side_count;
} gm_itinerary;

typedef struct {
    char *data;
    size_t bytes;
    bool is_added; /* What arrives is float32 to add to `data`. */
} gm_portion;

gm_itinerary gm_make_route(int size, int at);
int gm_count_phases(const gm_itinerary *route);
int gm_count_peers(const gm_itinerary *route, int phase);
/* The place that this one sends to, or gets from, at a turn of a phase. It is the same turn for both. */
int gm_peer_at(const gm_itinerary *route, int phase, int turn, bool sending);
/* May be empty. The span sent and the span got have one size. */
gm_portion gm_span_at(const gm_itinerary *route, int phase, int turn, bool sending, const gm_started *started);
/* What comes before the first phase. */
void gm_copy_own_part(const gm_itinerary *route, const gm_started *started);
