/* Between tokens, [groups, tokens, width], and the experts' slots, [experts, groups, slots, width], by the indices that
 * routing gave. On the CPU nothing writes or reads an empty slot. On CUDA `dispatch` leaves zeros there. */
#pragma once

#include "core/ops/route/op.h"

/* Copies each token into its slots. */
gm_val gm_dispatch(gm_graph *g, gm_val x, const gm_routes *routes);
/* For each token, the sum of its slots, each times its gate; zeros if it has none. `gates` is [groups, tokens,
 * experts]. */
gm_val gm_combine_slots(gm_graph *g, gm_val slots, const gm_routes *routes, gm_val gates);

/* The inputs of all three ops. Each of the first two is the other's gradient, and may do without gates. */
enum { GM_MOVED, GM_MOVED_TOKENS, GM_MOVED_PLACES, GM_MOVED_GATES };

GM_DECLARE_OP(dispatch);
GM_DECLARE_OP(combine);
/* The gradient of the gates. Its last input is that of the combined tokens. */
GM_DECLARE_OP(combine_back);

typedef struct {
    int64_t groups, length, experts, slots, width;
    const int32_t *tokens, *places;
    const float *from, *gates;
    float *to;
} gm_moving;

static inline gm_moving gm_moving_of(const gm_call *call) {
    const gm_type *places = call->in[GM_MOVED_PLACES].type;
    gm_moving m = {places->axes[0].size,
                   places->axes[1].size,
                   places->axes[2].size,
                   gm_columns(call->in[GM_MOVED_TOKENS].type),
                   gm_columns(call->in[GM_MOVED].type),
                   (const int32_t *)call->in[GM_MOVED_TOKENS].data,
                   (const int32_t *)call->in[GM_MOVED_PLACES].data,
                   (const float *)call->in[GM_MOVED].data,
                   (const float *)call->in[GM_MOVED_GATES].data,
                   (float *)call->out[0].data};
    return m;
}

/* Rows are those of the tokens, and of the slots, as matrices. Both give -1 where there is none. */
GM_HD int64_t gm_slot_row(const gm_moving *m, int64_t token_row, int64_t expert) {
    int64_t place = m->places[token_row * m->experts + expert];
    return place < 0 ? -1 : (expert * m->groups + token_row / m->length) * m->slots + place;
}

GM_HD int64_t gm_token_row(const gm_moving *m, int64_t expert, int64_t group, int64_t slot) {
    int64_t token = m->tokens[(group * m->experts + expert) * m->slots + slot];
    return token < 0 ? -1 : group * m->length + token;
}

GM_HD float gm_gate_at(const gm_moving *m, int64_t token_row, int64_t expert) {
    return m->gates ? m->gates[token_row * m->experts + expert] : 1;
}
