/* A router decides which experts of a mixture see each token. */
#pragma once

#include "core/ops/route/op.h"
#include "models/layers/layer.h"

extern const gm_kind gm_kind_router;
extern const gm_component gm_router, gm_mixture_of_experts;

typedef struct {
    gm_routes routes;
    gm_val gates; /* [groups, tokens, experts]: what an expert's result is multiplied by. */
} gm_routing;

typedef struct {
    /* x is [batch, ..., width]. Its tokens, in order, fill the groups; padding fills what is left of the last. */
    gm_routing (*route)(const void *self, gm_graph *g, gm_val x, int64_t experts);
    /* Optional: the experts that a token chooses, to check before anything is traced. */
    int64_t (*k)(const void *self);
} gm_router_methods;

/* Applies a router within the scope `name`. */
gm_routing gm_apply_router(gm_graph *g, const char *name, const gm_object *router, gm_val x, int64_t experts);

/* The rows of x, in order, under the leading axes of `type`: zeros are added at the end, or rows left out there. */
gm_val gm_rearrange_tokens(gm_graph *g, gm_val x, gm_type type);
