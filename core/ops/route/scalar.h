#pragma once

#include <math.h>

#include "core/ops/cast/scalar.h"
#include "core/ops/route/op.h"

/* A token chooses an expert at most once, so no expert needs more slots than there are tokens. */
GM_HD int64_t gm_capacity_for(gm_route_attrs attrs, int64_t tokens, int64_t experts) {
    if (attrs.capacity) return GM_MIN(attrs.capacity, tokens);
    /* A factor such as 1.1 is stored a little too large, which must not cost a slot. */
    double share = (double)(tokens * attrs.k) * attrs.factor / (double)experts * (1 - 1e-12);
    int64_t slots = GM_ROUND_UP((int64_t)ceil(fmin(share, (double)tokens)), attrs.multiple);
    return GM_MIN(slots, tokens);
}

/* Keys rise as values fall, and then with the index. No two are equal, whatever the values, NaNs included. */
GM_HD uint64_t gm_falling_key(float value, int64_t index) {
    uint32_t bits = gm_bits_of(value + 0.0F);
    return (uint64_t)(bits >> 31 ? bits : bits ^ 0x7FFFFFFFU) << 32 | (uint32_t)index;
}

/* One call's operands. Its scratch memory is a key and k choices for each token. */
typedef struct {
    gm_route_attrs attrs;
    int64_t groups, length, experts, slots;
    const float *logits, *gates, *mask;
    int32_t *places, *tokens, *last_choice;
    float *filled;
    uint64_t *keys;
    int32_t *choices;
} gm_routing_job;

static inline int64_t gm_route_scratch(const gm_call *call) {
    int64_t k = ((const gm_route_attrs *)call->attrs)->k;
    return gm_rows(call->in[GM_ROUTE_LOGITS].type) * ((int64_t)sizeof(uint64_t) + k * (int64_t)sizeof(int32_t));
}

static inline gm_routing_job gm_routing_job_of(const gm_call *call) {
    const gm_type *type = call->in[GM_ROUTE_LOGITS].type;
    gm_routing_job job = {*(const gm_route_attrs *)call->attrs,
                          type->axes[0].size,
                          type->axes[1].size,
                          type->axes[2].size,
                          gm_columns(call->out[GM_ROUTE_TOKENS].type),
                          (const float *)call->in[GM_ROUTE_LOGITS].data,
                          (const float *)call->in[GM_ROUTE_GATES].data,
                          (const float *)call->in[GM_ROUTE_MASK].data,
                          (int32_t *)call->out[GM_ROUTE_PLACES].data,
                          (int32_t *)call->out[GM_ROUTE_TOKENS].data,
                          (int32_t *)call->out[GM_ROUTE_LAST_CHOICE].data,
                          (float *)call->out[GM_ROUTE_FILLED].data,
                          (uint64_t *)call->scratch,
                          (int32_t *)((uint64_t *)call->scratch + gm_rows(type))};
    return job;
}

GM_HD bool gm_is_real_token(const gm_routing_job *job, int64_t row) { return !job->mask || job->mask[row] != 0; }

/* Makes the choices of the token in this row of all the groups, and gives it its key in the queue. */
GM_HD void gm_choose_experts(const gm_routing_job *job, int64_t row) {
    const float *logits = job->logits + row * job->experts;
    int32_t *choices = job->choices + row * job->attrs.k;
    bool real = gm_is_real_token(job, row);
    uint64_t least = 0;
    for (int64_t j = 0; j < job->attrs.k; j++) {
        uint64_t best = UINT64_MAX;
        for (int64_t e = 0; real && e < job->experts; e++) {
            uint64_t key = gm_falling_key(logits[e], e);
            best = key >= least && key < best ? key : best;
        }
        choices[j] = (int32_t)best;
        least = best + 1;
    }
    for (int64_t e = 0; e < job->experts; e++) job->places[row * job->experts + e] = GM_NOT_CHOSEN;
    job->last_choice[row] = choices[job->attrs.k - 1];
    job->keys[row] =
        gm_falling_key(real && job->gates ? job->gates[row * job->experts + choices[0]] : 0, row % job->length);
}

/* The token of a group is the expert's `nth` taker there, from 0. */
GM_HD void gm_take_slot(const gm_routing_job *job, int64_t group, int64_t token, int64_t expert, int64_t nth,
                        int64_t capacity) {
    job->places[(group * job->length + token) * job->experts + expert] = nth < capacity ? (int32_t)nth : GM_DROPPED;
    if (nth < capacity) job->tokens[(group * job->experts + expert) * job->slots + nth] = (int32_t)token;
}
