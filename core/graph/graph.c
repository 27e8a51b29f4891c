#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/graph/record.h"

/* Far past any machine, and low enough that sums of sizes cannot overflow. */
static const double largest_tensor = 0x1p50;
enum { MOST_VALUES = 1 << 21 };

gm_graph *gm_graph_new(gm_variables *variables) {
    gm_graph *g = calloc(1, sizeof *g);
    if (!g) return NULL;
    g->variables = variables;
    g->variable_values = json_object();
    g->draws = json_object();
    bool ready = g->variable_values && g->draws && GM_PUSH(&g->pool, &g->values, (gm_val_info){0}) &&
                 GM_PUSH(&g->pool, &g->scopes, "");
    if (ready) return g;
    gm_graph_free(g);
    return NULL;
}

void gm_graph_free(gm_graph *g) {
    if (!g) return;
    json_decref(g->variable_values);
    json_decref(g->draws);
    gm_pool_free(&g->pool);
    free(g);
}

gm_status gm_graph_status(const gm_graph *g) { return g->status; }

gm_val gm_graph_fail(gm_graph *g, gm_status status, const char *format, ...) {
    if (g->status != GM_OK) return GM_ABSENT;
    g->status = status;
    va_list args;
    va_start(args, format);
    vsnprintf(g->error.text, sizeof g->error.text, format, args);
    va_end(args);
    return GM_ABSENT;
}

gm_val gm_graph_out_of_memory(gm_graph *g) { return gm_graph_fail(g, GM_E_MEMORY, "out of memory"); }

gm_error *gm_graph_error(gm_graph *g) { return g->status == GM_OK ? NULL : &g->error; }

gm_error *gm_graph_claim_error(gm_graph *g) {
    if (g->status == GM_OK || g->error_claimed) return NULL;
    g->error_claimed = true;
    return &g->error;
}

void *gm_graph_alloc(gm_graph *g, size_t count, size_t size) {
    void *memory = gm_pool_alloc(&g->pool, count, size);
    if (!memory) gm_graph_out_of_memory(g);
    return memory;
}

gm_pass *gm_pass_of(gm_graph *g) { return &g->pass; }

gm_type gm_type_of(const gm_graph *g, gm_val x) { return g->values.items[x.id].type; }

gm_val gm_new_value(gm_graph *g, gm_val_info info) {
    if (g->status != GM_OK) return GM_ABSENT;
    double bytes = (double)gm_dtype_size(info.type.dtype);
    for (int i = 0; i < info.type.rank; i++) {
        if (info.type.axes[i].size < 1)
            return gm_graph_fail(g, GM_E_SHAPE, "%s has no elements", gm_show_type(&info.type).text);
        bytes *= (double)info.type.axes[i].size;
    }
    if (bytes > largest_tensor)
        return gm_graph_fail(g, GM_E_MEMORY, "the model is too large for memory: %s alone needs %s",
                             gm_show_type(&info.type).text, gm_show_bytes(bytes).text);
    if (g->values.count == MOST_VALUES)
        return gm_graph_fail(g, GM_E_SHAPE, "the model has more than %s tensors", gm_show_count(MOST_VALUES).text);
    gm_val x = {(int32_t)g->values.count};
    if (!info.storage.id) info.storage = x;
    return GM_PUSH(&g->pool, &g->values, info) ? x : gm_graph_out_of_memory(g);
}

gm_val gm_input(gm_graph *g, gm_type type) {
    gm_val x = gm_new_value(g, (gm_val_info){.type = type});
    return GM_PUSH(&g->pool, &g->inputs, x) ? x : gm_graph_out_of_memory(g);
}

void gm_output(gm_graph *g, const char *name, gm_val x) {
    if (!x.id) gm_graph_fail(g, GM_E_SHAPE, "the result '%s' has no value", name);
    if (!GM_PUSH(&g->pool, &g->results, (gm_result){name, x})) gm_graph_out_of_memory(g);
}

gm_val gm_reshape(gm_graph *g, gm_val x, gm_type type) {
    gm_val_info info = g->values.items[x.id];
    if (!x.id || type.dtype != info.type.dtype || gm_elements(&type) != gm_elements(&info.type))
        return gm_graph_fail(g, GM_E_SHAPE, "cannot reshape %s to %s", gm_show_type(&info.type).text,
                             gm_show_type(&type).text);
    info.type = type;
    info.rounded = GM_ABSENT;
    return gm_new_value(g, info);
}

gm_call gm_call_of(const gm_graph *g, const gm_node *node) {
    gm_call call = {.op = node->op, .attrs = node->attrs};
    for (int i = 0; i < node->op->inputs; i++)
        if (node->in[i].id) call.in[i].type = &g->values.items[node->in[i].id].type;
    for (int i = 0; i < node->op->outputs; i++)
        if (node->out[i].id) call.out[i].type = &g->values.items[node->out[i].id].type;
    return call;
}

static gm_status infer(const gm_graph *g, const gm_node *node, gm_type *out, gm_error *err) {
    const gm_op *op = node->op;
    for (int i = 0; i < op->inputs; i++) {
        if (!node->in[i].id && !(op->optional_inputs & GM_BIT(i)))
            return gm_fail(err, GM_E_SHAPE, "input %d is missing", i + 1);
        if (node->in[i].id && (op->updates & GM_BIT(i)) && !g->values.items[node->in[i].id].variable)
            return gm_fail(err, GM_E_SHAPE, "input %d is changed in place, so it must be a variable", i + 1);
    }
    gm_call call = gm_call_of(g, node);
    return op->infer(&call, out, err);
}

gm_node gm_emit(gm_graph *g, const gm_op *op, const gm_val in[GM_MAX_INPUTS], const void *attrs) {
    gm_node node = {.op = op, .scope = g->scopes.items[g->scopes.count - 1], .mark = g->mark};
    if (g->status != GM_OK) return node;
    for (int i = 0; i < op->inputs; i++) node.in[i] = in[i];
    if (op->attrs_size && !(node.attrs = gm_pool_copy(&g->pool, attrs, op->attrs_size))) {
        gm_graph_out_of_memory(g);
        return node;
    }
    gm_type out[GM_MAX_OUTPUTS] = {{0}};
    g->status = gm_context(&g->error, infer(g, &node, out, &g->error), "%s", op->name);
    for (int i = 0; i < op->inputs; i++)
        if (op->updates & GM_BIT(i)) g->values.items[in[i].id].rounded = GM_ABSENT; /* It would be stale. */
    for (int i = 0; i < op->outputs; i++) node.out[i] = gm_new_value(g, (gm_val_info){.type = out[i]});
    if (!GM_PUSH(&g->pool, &g->nodes, node)) gm_graph_out_of_memory(g);
    return node;
}
