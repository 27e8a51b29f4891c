#include "core/ops/bag/op.h"

#include "core/graph/record.h"
#include "core/ops/bag/routes.h"
#include "core/ops/embedding/op.h"
#include "core/ops/update/op.h"

/* `attrs` with the fields that follow from the inputs. */
static gm_node emit(gm_graph *g, const gm_op *op, const gm_val in[GM_MAX_INPUTS], gm_bag_attrs attrs,
                    int64_t first_held) {
    attrs.first_held = (int32_t)first_held;
    attrs.held = (int32_t)gm_type_of(g, in[0]).axes[0].size;
    int64_t touched = 0, batch = gm_type_of(g, in[1]).axes[0].size;
    for (gm_bag_table *table = attrs.tables; table < attrs.tables + attrs.count; table++) {
        table->first_touched = (int32_t)touched;
        touched += gm_most_touched(*table, gm_held_ids_of(*table, attrs.first_held, attrs.held), batch);
    }
    return gm_emit(g, op, in, &attrs);
}

static gm_status bag_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_bag_attrs *attrs = call->attrs;
    const gm_type *stack = call->in[0].type, *ids = call->in[1].type;
    const gm_bag_table *last = &attrs->tables[attrs->count - 1];
    if (stack->dtype != GM_F32 || stack->rank != 2 || ids->dtype != GM_I32 || ids->rank != 2 ||
        gm_elements(ids) > INT32_MAX || last->first_slot + last->slots > gm_columns(ids))
        return gm_fail(err, GM_E_SHAPE, "cannot look up %s in %s", gm_show_type(ids).text, gm_show_type(stack).text);
    out[0] = GM_TYPE(GM_F32, ids->axes[0], {"table", attrs->count}, stack->axes[1]);
    return GM_OK;
}

static void bag_grad(gm_tape *tape, const gm_node *node) {
    gm_graph *g = gm_tape_graph(tape);
    gm_val dy = gm_grad_of(tape, node->out[0]);
    gm_node *back = gm_graph_alloc(g, 1, sizeof *back);
    if (!back) return;
    *back = gm_emit(g, &gm_op_bag_back, GM_IN(node->in[0], node->in[1], dy), node->attrs);
    gm_add_sparse_grad(tape, node->in[0],
                       (gm_gradient){back->out[0], back->out[1], .merged = true, .own_rows = true, .of_bags = back});
}

static void bag_layout(const gm_call *call, gm_layout *layout) {
    (void)call;
    layout->crossing = (gm_crossing){.letter = 'b', .with = 'v'};
}

static bool crosses(const gm_parts *parts) {
    gm_part rows = gm_part_of(parts, 'v');
    return rows.ranks > 1 && gm_part_of(parts, 'b').ranks > 1 && gm_part_of(parts, 'b').mesh_axis == rows.mesh_axis;
}

static gm_node bag_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    int64_t first_held = gm_part_of(parts, 'v').first;
    if (!crosses(parts)) return emit(g, node.op, node.in, *(const gm_bag_attrs *)node.attrs, first_held);
    gm_bag_routes routes;
    if (!gm_find_routes(g, node.attrs, parts, &routes)) return node;
    node.in[1] = gm_send_ids(g, &routes, node.in[1]);
    node.out[0] = gm_return_vectors(g, &routes, emit(g, node.op, node.in, routes.own, first_held).out[0]);
    return node;
}

const gm_op gm_op_bag = {.name = "bag",
                         .inputs = 2,
                         .outputs = 1,
                         .attrs_size = sizeof(gm_bag_attrs),
                         .infer = bag_infer,
                         .grad = bag_grad,
                         .axes = "ve,b_->b_e",
                         .layout = bag_layout,
                         .localize = bag_localize,
                         GM_KERNELS(bag)};

gm_val gm_bag(gm_graph *g, gm_val stack, gm_val ids, const gm_bag_attrs *attrs) {
    return emit(g, &gm_op_bag, GM_IN(stack, ids), *attrs, 0).out[0];
}

static gm_status bag_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    gm_axis touched = {"touched", gm_bag_touched(call)};
    out[0] = GM_TYPE(GM_F32, touched, call->in[0].type->axes[1]);
    out[1] = GM_TYPE(GM_I32, touched);
    return GM_OK;
}

/* Two lists to sort between, the uses of each touched row, and the weight of each bag. */
static int64_t bag_back_scratch(const gm_call *call) {
    return 2 * gm_elements(call->in[1].type) * (int64_t)sizeof(gm_id_use) +
           gm_elements(call->out[1].type) * (int64_t)sizeof(gm_use_span) +
           gm_rows(call->in[2].type) * (int64_t)sizeof(float);
}

/* A rank lists only its own rows, so it needs every example's use of them. */
static void bag_back_layout(const gm_call *call, gm_layout *layout) {
    (void)call;
    layout->crossing = (gm_crossing){.letter = 'b', .with = 'v', .only = true};
    layout->joined = 'v';
}

static gm_node bag_back_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    int64_t first_held = gm_part_of(parts, 'v').first;
    if (!crosses(parts)) return emit(g, node.op, node.in, *(const gm_bag_attrs *)node.attrs, first_held);
    gm_bag_routes routes;
    if (!gm_find_routes(g, node.attrs, parts, &routes)) return node;
    node.in[1] = gm_send_ids(g, &routes, node.in[1]);
    node.in[2] = gm_send_vectors(g, &routes, node.in[2]);
    return emit(g, node.op, node.in, routes.own, first_held);
}

const gm_op gm_op_bag_back = {.name = "bag_back",
                              .inputs = 3,
                              .outputs = 2,
                              .attrs_size = sizeof(gm_bag_attrs),
                              .infer = bag_back_infer,
                              .scratch = bag_back_scratch,
                              .axes = "ve,b_,b_e->_e",
                              .layout = bag_back_layout,
                              .localize = bag_back_localize,
                              GM_KERNELS(bag_back)};

static gm_status bag_sgd_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)out;
    GM_TRY(gm_expect(call->in[3], "the factor", GM_SCALAR(GM_F32), err));
    return gm_expect(call->in[4], "the rates", GM_RATES_TYPE, err);
}

const gm_op gm_op_bag_sgd = {.name = "bag_sgd",
                             .inputs = 5,
                             .attrs_size = sizeof(gm_bag_attrs),
                             .updates = GM_BIT(0),
                             .infer = bag_sgd_infer,
                             .axes = "ve,b_,b_e->",
                             .layout = bag_back_layout,
                             .localize = bag_back_localize,
                             GM_KERNELS(bag_sgd)};

void gm_descend_bags(gm_graph *g, const gm_node *bag_back, gm_val factor, gm_val rates) {
    const gm_val *in = bag_back->in;
    gm_emit(g, &gm_op_bag_sgd, GM_IN(in[0], in[1], in[2], factor, rates), bag_back->attrs);
}
