#include "core/ops/embedding/op.h"

#include "core/ops/gradient.h"

static gm_status embed_infer(const gm_call *call, gm_type *out, gm_error *err) {
    const gm_type *table = call->in[0].type, *ids = call->in[1].type;
    if (table->dtype != GM_F32 || table->rank != 2 || ids->dtype != GM_I32 || ids->rank == GM_MAX_RANK ||
        gm_elements(ids) > INT32_MAX)
        return gm_fail(err, GM_E_SHAPE, "cannot look up %s in %s", gm_show_type(ids).text, gm_show_type(table).text);
    out[0] = gm_with_dtype(ids, GM_F32);
    out[0].axes[out[0].rank++] = table->axes[1];
    return GM_OK;
}

static void embed_grad(gm_tape *tape, const gm_node *node) {
    gm_add_sparse_grad(tape, node->in[0], (gm_gradient){.values = gm_grad_of(tape, node->out[0]), .rows = node->in[1]});
}

const gm_op gm_op_embed = {.name = "embed",
                           .inputs = 2,
                           .outputs = 1,
                           .infer = embed_infer,
                           .grad = embed_grad,
                           .axes = "ve,*->*e",
                           .localize = gm_localize_ids,
                           GM_KERNELS(embed)};

gm_val gm_embed(gm_graph *g, gm_val table, gm_val ids) {
    return gm_emit(g, &gm_op_embed, GM_IN(table, ids), NULL).out[0];
}

static gm_status embed_back_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    const gm_type *table = &((const gm_embed_back_attrs *)call->attrs)->table;
    int64_t ids = gm_elements(call->in[1].type);
    gm_axis touched = {"touched", GM_MIN(ids, table->axes[0].size)};
    out[0] = GM_TYPE(GM_F32, touched, {table->axes[1].name, gm_columns(call->in[0].type)});
    out[1] = GM_TYPE(GM_I32, touched);
    return GM_OK;
}

/* Two lists to sort between, and where each touched row's uses start. */
static int64_t embed_back_scratch(const gm_call *call) {
    return (gm_elements(call->in[1].type) + 1) * (int64_t)(2 * sizeof(gm_id_use) + sizeof(int32_t));
}

/* With the ids split, each rank lists other rows, which only scatter_rows can turn into terms of one sum. */
static void embed_back_layout(const gm_call *call, gm_layout *layout) {
    gm_label_axes(layout, ((const gm_embed_back_attrs *)call->attrs)->only_scattered ? "*e,*->_e" : ".e->_e");
}

const gm_op gm_op_embed_back = {.name = "embed_back",
                                .inputs = 2,
                                .outputs = 2,
                                .attrs_size = sizeof(gm_embed_back_attrs),
                                .infer = embed_back_infer,
                                .layout = embed_back_layout,
                                .scratch = embed_back_scratch,
                                GM_KERNELS(embed_back)};

static gm_gradient merge_rows(gm_graph *g, gm_gradient gradient, gm_embed_back_attrs attrs) {
    if (gradient.merged) return gradient;
    gm_node node = gm_emit(g, &gm_op_embed_back, GM_IN(gradient.values, gradient.rows), &attrs);
    return (gm_gradient){node.out[0], node.out[1], .merged = true, .own_rows = gradient.own_rows};
}

gm_gradient gm_merge_rows(gm_graph *g, gm_type table, gm_gradient gradient) {
    return merge_rows(g, gradient, (gm_embed_back_attrs){.table = table});
}

static gm_status positions_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = gm_with_dtype(call->in[0].type, GM_I32);
    return gm_expect(call->in[1], "the first position", GM_SCALAR(GM_I32), err);
}

const gm_op gm_op_positions = {.name = "positions",
                               .inputs = 2,
                               .outputs = 1,
                               .optional_inputs = GM_BIT(1),
                               .infer = positions_infer,
                               .axes = "*_->*_",
                               GM_KERNELS(positions)};

gm_val gm_positions(gm_graph *g, gm_val like, gm_val first) {
    return gm_emit(g, &gm_op_positions, GM_IN(like, first), NULL).out[0];
}

static gm_status scatter_rows_infer(const gm_call *call, gm_type *out, gm_error *err) {
    out[0] = *(const gm_type *)call->attrs;
    gm_axis touched = {"touched", gm_elements(call->in[0].type)};
    GM_TRY(gm_expect(call->in[0], "the list of rows", GM_TYPE(GM_I32, touched), err));
    return gm_expect(call->in[1], "the values", GM_TYPE(GM_F32, touched, {"columns", gm_columns(out)}), err);
}

static gm_node scatter_rows_localize(gm_graph *g, gm_node node, const gm_parts *parts) {
    node.in[0] = gm_own_ids(g, node.in[0], gm_part_of(parts, 'v'));
    return gm_emit(g, node.op, node.in, &parts->out[0]);
}

const gm_op gm_op_scatter_rows = {.name = "scatter_rows",
                                  .inputs = 2,
                                  .outputs = 1,
                                  .attrs_size = sizeof(gm_type),
                                  .infer = scatter_rows_infer,
                                  .axes = ",_e->ve",
                                  .linear = GM_BIT(1),
                                  .localize = scatter_rows_localize,
                                  GM_KERNELS(scatter_rows)};

gm_val gm_scatter_rows(gm_graph *g, gm_type table, gm_gradient gradient) {
    gradient = merge_rows(g, gradient, (gm_embed_back_attrs){table, true});
    return gm_emit(g, &gm_op_scatter_rows, GM_IN(gradient.rows, gradient.values), &table).out[0];
}

static gm_status keep_rows_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)out;
    int64_t places = gm_elements(call->in[GM_KEEP_ALL_ROWS].type);
    if (places > INT32_MAX) return gm_fail(err, GM_E_SHAPE, "an update looks up more than 2^31 rows");
    if (gm_elements(call->in[GM_KEEP_ROWS].type) > *(const int64_t *)call->attrs)
        return gm_fail(err, GM_E_SHAPE, "this batch looks up more rows than a full one did");
    return gm_expect(call->in[GM_KEEP_NUMBER], "the number", GM_SCALAR(GM_F32), err);
}

const gm_op gm_op_keep_rows = {.name = "keep_rows",
                               .inputs = GM_KEEP_INPUTS,
                               .attrs_size = sizeof(int64_t),
                               .updates = GM_BIT(GM_KEEP_ALL_ROWS) | GM_BIT(GM_KEEP_ALL_VALUES),
                               .infer = keep_rows_infer,
                               .axes = ",_e,,_e->",
                               GM_KERNELS(keep_rows)};

void gm_keep_rows(gm_graph *g, gm_gradient lists, int64_t count, gm_gradient gradient, gm_val number) {
    int64_t places = gm_type_of(g, lists.rows).axes[0].size / count;
    gm_emit(g, &gm_op_keep_rows, GM_IN(lists.rows, lists.values, gradient.rows, gradient.values, number), &places);
}

static gm_status own_ids_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = *call->in[0].type;
    return GM_OK;
}

const gm_op gm_op_own_ids = {.name = "own_ids",
                             .inputs = 1,
                             .outputs = 1,
                             .attrs_size = sizeof(gm_part),
                             .overwrites = GM_BIT(0),
                             .infer = own_ids_infer,
                             .axes = "*->*",
                             GM_KERNELS(own_ids)};

gm_val gm_own_ids(gm_graph *g, gm_val ids, gm_part part) {
    return ids.id && part.ranks > 1 ? gm_emit(g, &gm_op_own_ids, GM_IN(ids), &part).out[0] : ids;
}

gm_node gm_localize_ids(gm_graph *g, gm_node node, const gm_parts *parts) {
    node.in[1] = gm_own_ids(g, node.in[1], gm_part_of(parts, 'v'));
    return gm_emit(g, node.op, node.in, node.attrs);
}
