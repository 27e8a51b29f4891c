#include "core/ops/route/op.h"

#include <inttypes.h>

#include "core/ops/route/scalar.h"

/* Slots are counted in floats. */
enum { MOST_TOKENS = 1 << 24 };

static gm_status route_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_route_attrs *attrs = call->attrs;
    const gm_type *logits = call->in[GM_ROUTE_LOGITS].type;
    if (logits->dtype != GM_F32 || logits->rank != 3)
        return gm_fail(err, GM_E_SHAPE, "the logits are %s, but should be real, by group, token and expert",
                       gm_show_type(logits).text);
    gm_axis groups = logits->axes[0], length = logits->axes[1], experts = {"expert", logits->axes[2].size};
    if (attrs->k < 1 || attrs->k > experts.size)
        return gm_fail(err, GM_E_SHAPE, "k is %" PRId64 ", but there are %" PRId64 " experts", attrs->k, experts.size);
    if (length.size > MOST_TOKENS)
        return gm_fail(err, GM_E_SHAPE, "a group has %s tokens, and may have %s", gm_show_count(length.size).text,
                       gm_show_count(MOST_TOKENS).text);
    out[GM_ROUTE_PLACES] = gm_with_dtype(logits, GM_I32);
    out[GM_ROUTE_TOKENS] =
        GM_TYPE(GM_I32, groups, experts, {"slot", gm_capacity_for(*attrs, length.size, experts.size)});
    out[GM_ROUTE_FILLED] = GM_TYPE(GM_F32, groups, logits->axes[2]);
    out[GM_ROUTE_LAST_CHOICE] = GM_TYPE(GM_I32, groups, length);
    GM_TRY(gm_expect(call->in[GM_ROUTE_GATES], "the gates", *logits, err));
    return gm_expect(call->in[GM_ROUTE_MASK], "the mask", GM_TYPE(GM_F32, groups, length), err);
}

const gm_op gm_op_route = {.name = "route",
                           .inputs = 3,
                           .outputs = 4,
                           .attrs_size = sizeof(gm_route_attrs),
                           .optional_inputs = GM_BIT(GM_ROUTE_GATES) | GM_BIT(GM_ROUTE_MASK),
                           .infer = route_infer,
                           .scratch = gm_route_scratch,
                           .axes = "g.,g.,g.->g.,g.,g.,g.",
                           GM_KERNELS(route)};

gm_routes gm_route(gm_graph *g, gm_val logits, gm_val gates, gm_val mask, gm_route_attrs attrs) {
    gm_node node = gm_emit(g, &gm_op_route, GM_IN(logits, gates, mask), &attrs);
    gm_type choosers = gm_type_of(g, node.out[GM_ROUTE_LAST_CHOICE]), slots = gm_type_of(g, node.out[GM_ROUTE_TOKENS]);
    return (gm_routes){node.out[GM_ROUTE_PLACES], node.out[GM_ROUTE_TOKENS], node.out[GM_ROUTE_FILLED],
                       node.out[GM_ROUTE_LAST_CHOICE],
                       fmin(1, (double)gm_elements(&choosers) * (double)attrs.k / (double)gm_elements(&slots))};
}
