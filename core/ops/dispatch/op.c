#include "core/ops/dispatch/op.h"

#include "core/ops/gradient.h"

static gm_axis width_of(const gm_call *call) {
    const gm_type *moved = call->in[GM_MOVED].type;
    return moved->rank ? moved->axes[moved->rank - 1] : (gm_axis){"embed", 1};
}

static gm_type type_of_tokens(const gm_call *call) {
    const gm_type *places = call->in[GM_MOVED_PLACES].type;
    return GM_TYPE(GM_F32, places->axes[0], places->axes[1], width_of(call));
}

static gm_type type_of_slots(const gm_call *call) {
    const gm_type *tokens = call->in[GM_MOVED_TOKENS].type;
    return GM_TYPE(GM_F32, tokens->axes[1], tokens->axes[0], tokens->axes[2], width_of(call));
}

static gm_type type_of_gates(const gm_call *call) { return gm_with_dtype(call->in[GM_MOVED_PLACES].type, GM_F32); }

static gm_status dispatch_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = type_of_slots(call);
    GM_TRY(gm_expect(call->in[GM_MOVED], "the tokens", type_of_tokens(call), err));
    return gm_expect(call->in[GM_MOVED_GATES], "the gates", type_of_gates(call), err);
}

static gm_status combine_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = type_of_tokens(call);
    GM_TRY(gm_expect(call->in[GM_MOVED], "the slots", type_of_slots(call), err));
    return gm_expect(call->in[GM_MOVED_GATES], "the gates", type_of_gates(call), err);
}

static gm_status combine_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = type_of_gates(call);
    GM_TRY(gm_expect(call->in[GM_MOVED], "the slots", type_of_slots(call), err));
    return gm_expect(call->in[GM_MOVED_GATES], "the gradient", type_of_tokens(call), err);
}

/* An op on the same routes as a node. */
static gm_val emit_beside(gm_graph *g, const gm_op *op, const gm_node *node, gm_val moved, gm_val last) {
    return gm_emit(g, op, GM_IN(moved, node->in[GM_MOVED_TOKENS], node->in[GM_MOVED_PLACES], last), NULL).out[0];
}

static void dispatch_grad(gm_tape *tape, const gm_node *node) {
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_add_grad(tape, node->in[GM_MOVED], emit_beside(gm_tape_graph(tape), &gm_op_combine, node, dy, GM_ABSENT));
}

static void combine_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_val dy = gm_grad_of(tape, node->out[0]), slots = node->in[GM_MOVED], gates = node->in[GM_MOVED_GATES];
    gm_add_grad(tape, gates, emit_beside(g, &gm_op_combine_back, node, slots, dy));
    gm_add_grad(tape, slots, emit_beside(g, &gm_op_dispatch, node, dy, gates));
}

/* Tokens stay with their groups. Where the experts lie on the same axis of the mesh, it is the slots that travel. */
static void groups_first(const gm_call *call, gm_layout *layout) {
    (void)call;
    layout->first = 'g';
}

const gm_op gm_op_dispatch = {.name = "dispatch",
                              .inputs = 4,
                              .outputs = 1,
                              .optional_inputs = GM_BIT(GM_MOVED_GATES),
                              .infer = dispatch_infer,
                              .grad = dispatch_grad,
                              .axes = "g_d,ge_,g_e,g_e->eg_d",
                              .layout = groups_first,
                              GM_KERNELS(dispatch)};

const gm_op gm_op_combine = {.name = "combine",
                             .inputs = 4,
                             .outputs = 1,
                             .optional_inputs = GM_BIT(GM_MOVED_GATES),
                             .infer = combine_infer,
                             .grad = combine_grad,
                             .axes = "eg_d,ge_,g_e,g_e->g_d",
                             .linear = GM_BIT(GM_MOVED),
                             .layout = groups_first,
                             GM_KERNELS(combine)};

const gm_op gm_op_combine_back = {.name = "combine_back",
                                  .inputs = 4,
                                  .outputs = 1,
                                  .infer = combine_back_infer,
                                  .axes = "eg_d,ge_,g_e,g_d->g_e",
                                  .linear = GM_BIT(GM_MOVED),
                                  .layout = groups_first,
                                  GM_KERNELS(combine_back)};

gm_val gm_dispatch(gm_graph *g, gm_val x, const gm_routes *routes) {
    return gm_emit(g, &gm_op_dispatch, GM_IN(x, routes->tokens, routes->places), NULL).out[0];
}

gm_val gm_combine_slots(gm_graph *g, gm_val slots, const gm_routes *routes, gm_val gates) {
    return gm_emit(g, &gm_op_combine, GM_IN(slots, routes->tokens, routes->places, gates), NULL).out[0];
}
