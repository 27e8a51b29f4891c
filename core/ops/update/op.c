#include "core/ops/update/op.h"

#include "core/ops/embedding/op.h"

static gm_status update_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)out;
    gm_type weight = gm_with_dtype(call->in[GM_UPDATE_WEIGHT].type, GM_F32), gradient = weight;
    const gm_type *rows = call->in[GM_UPDATE_ROWS].type;
    if (rows) gradient = GM_TYPE(GM_F32, {"touched", gm_elements(rows)}, {"columns", gm_columns(&weight)});
    GM_TRY(gm_expect(call->in[GM_UPDATE_WEIGHT], "the weight", weight, err));
    GM_TRY(gm_expect(call->in[GM_UPDATE_GRADIENT], "the gradient", gradient, err));
    GM_TRY(gm_expect(call->in[GM_UPDATE_FACTOR], "the factor", GM_SCALAR(GM_F32), err));
    GM_TRY(gm_expect(call->in[GM_UPDATE_RATES], "the rates", GM_RATES_TYPE, err));
    for (int i = GM_UPDATE_STATE; i < call->op->inputs; i++) GM_TRY(gm_expect(call->in[i], "the state", weight, err));
    return GM_OK;
}

static void update_layout(const gm_call *call, gm_layout *layout) {
    gm_label_axes(layout, call->in[GM_UPDATE_ROWS].type ? "vc,_c,,,,vc,vc->" : "*,*,,,,*,*->");
}

static gm_node update_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    node.in[GM_UPDATE_ROWS] = gm_own_ids(g, node.in[GM_UPDATE_ROWS], gm_part_of(parts, 'v'));
    return gm_emit(g, node.op, node.in, node.attrs);
}

static void emit_update(gm_graph *g, const gm_op *op, gm_update u, const void *attrs) {
    gm_emit(g, op, GM_IN(u.weight, u.gradient.values, u.gradient.rows, u.factor, u.rates, u.state[0], u.state[1]),
            attrs);
}

const gm_op gm_op_sgd = {.name = "sgd",
                         .inputs = GM_UPDATE_STATE + 1,
                         .attrs_size = sizeof(gm_sgd_attrs),
                         .optional_inputs = GM_BIT(GM_UPDATE_ROWS) | GM_BIT(GM_UPDATE_STATE),
                         .updates = GM_BIT(GM_UPDATE_WEIGHT) | GM_BIT(GM_UPDATE_STATE),
                         .infer = update_infer,
                         .layout = update_layout,
                         .localize = update_localize,
                         GM_KERNELS(sgd)};

void gm_update_sgd(gm_graph *g, gm_update update, gm_sgd_attrs attrs) { emit_update(g, &gm_op_sgd, update, &attrs); }

const gm_op gm_op_adamw = {.name = "adamw",
                           .inputs = GM_UPDATE_STATE + 2,
                           .attrs_size = sizeof(gm_adamw_attrs),
                           .optional_inputs = GM_BIT(GM_UPDATE_ROWS),
                           .updates = GM_BIT(GM_UPDATE_WEIGHT) | GM_BIT(GM_UPDATE_STATE) | GM_BIT(GM_UPDATE_STATE + 1),
                           .infer = update_infer,
                           .layout = update_layout,
                           .localize = update_localize,
                           GM_KERNELS(adamw)};

void gm_update_adamw(gm_graph *g, gm_update update, gm_adamw_attrs attrs) {
    emit_update(g, &gm_op_adamw, update, &attrs);
}

const gm_op gm_op_adagrad = {.name = "adagrad",
                             .inputs = GM_UPDATE_STATE + 1,
                             .attrs_size = sizeof(gm_adagrad_attrs),
                             .optional_inputs = GM_BIT(GM_UPDATE_ROWS),
                             .updates = GM_BIT(GM_UPDATE_WEIGHT) | GM_BIT(GM_UPDATE_STATE),
                             .infer = update_infer,
                             .layout = update_layout,
                             .localize = update_localize,
                             GM_KERNELS(adagrad)};

void gm_update_adagrad(gm_graph *g, gm_update update, gm_adagrad_attrs attrs) {
    emit_update(g, &gm_op_adagrad, update, &attrs);
}

const gm_op gm_op_assign = {.name = "assign",
                            .inputs = GM_UPDATE_STATE,
                            .attrs_size = sizeof(gm_assign_attrs),
                            .optional_inputs = GM_BIT(GM_UPDATE_ROWS),
                            .updates = GM_BIT(GM_UPDATE_WEIGHT),
                            .infer = update_infer,
                            .layout = update_layout,
                            .localize = update_localize,
                            GM_KERNELS(assign)};

void gm_update_along(gm_graph *g, gm_update update, gm_val direction) {
    update.gradient = (gm_gradient){.values = direction};
    emit_update(g, &gm_op_assign, update, &(gm_assign_attrs){.descends = true});
}

void gm_update_state(gm_graph *g, gm_update update, gm_val state, gm_val x) {
    update.weight = state;
    update.gradient = (gm_gradient){.values = x};
    emit_update(g, &gm_op_assign, update, &(gm_assign_attrs){.descends = false});
}
