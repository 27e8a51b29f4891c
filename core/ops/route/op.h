/* Top-k routing. Each token of a group chooses the k experts with the largest logits, the lowest among equals. All the
 * first choices take their slots, then all the second ones, and so on; a choice that meets a full expert is dropped. */
#pragma once

#include "core/graph/op.h"

typedef struct {
    int64_t k;
    /* An expert's slots in a group: `capacity`, or if that is 0, tokens * k * factor / experts, raised to a multiple.
     * Padding does not count among those tokens. */
    int64_t capacity, multiple;
    double factor;
} gm_route_attrs;

/* In `places`, where there is no slot. */
enum { GM_NOT_CHOSEN = -2, GM_DROPPED = -1 };

typedef struct {
    gm_val places;      /* i32[groups, tokens, experts]: the token's slot with that expert. */
    gm_val tokens;      /* i32[groups, experts, slots]: the token in that slot, or -1. The filled ones come first. */
    gm_val filled;      /* f32[groups, experts]: how many are filled. */
    gm_val last_choice; /* i32[groups, tokens]: the k-th expert, or -1 for padding. */
    double most_filled; /* The largest share of all the slots that can be filled. */
} gm_routes;

/* `logits` is [groups, tokens, experts]. With `gates`, of the same shape, tokens go by the falling gate of their first
 * choice, and otherwise by position. `mask`, if present, is [groups, tokens], and 0 for padding. */
gm_routes gm_route(gm_graph *g, gm_val logits, gm_val gates, gm_val mask, gm_route_attrs attrs);

enum { GM_ROUTE_LOGITS, GM_ROUTE_GATES, GM_ROUTE_MASK };
enum { GM_ROUTE_PLACES, GM_ROUTE_TOKENS, GM_ROUTE_FILLED, GM_ROUTE_LAST_CHOICE };

GM_DECLARE_OP(route);
