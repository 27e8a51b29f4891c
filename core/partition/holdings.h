/* Which local values stand for each value of the traced graph. */
#pragma once

#include "core/partition/move.h"

/* Ready when zeroed, once it has the graph. */
typedef struct {
    gm_graph *g;
    GM_ARRAY(struct gm_held) by_storage;
    int era; /* Of the copies that are still used. */
} gm_holdings;

/* Records what a node or the host gives. */
void gm_hold(gm_holdings *h, gm_val x, gm_holding holding);
/* How x was given, or how its terms were first summed. */
gm_placement gm_placement_of(gm_holdings *h, gm_val x);
/* x in this placement, converted unless that has been done before. */
gm_val gm_fetch(gm_holdings *h, gm_val x, const gm_placement *placement);
/* For a variable, or a view of one, that is about to change. */
void gm_forget_copies_of(gm_holdings *h, gm_val x);
/* Later fetches convert again, so that the copies so far need not stay in memory. */
static inline void gm_forget_copies(gm_holdings *h) { h->era++; }
