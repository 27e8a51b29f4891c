#include "core/ops/exchange/op.h"

#include "core/graph/record.h"
#include "core/parallel/links.h"

static gm_status exchange_infer(const gm_call *call, gm_type *out, gm_error *err) {
    (void)err;
    out[0] = ((const gm_exchange_attrs *)call->attrs)->result;
    return GM_OK;
}

const gm_op gm_op_start_exchange = {.name = "start_exchange",
                                    .inputs = 1,
                                    .outputs = 1,
                                    .attrs_size = sizeof(gm_exchange_attrs),
                                    .overwrites = GM_BIT(0),
                                    .communicates = true,
                                    .infer = exchange_infer,
                                    GM_KERNELS(start_exchange)};

const gm_op gm_op_finish_exchange = {.name = "finish_exchange",
                                     .inputs = 2,
                                     .outputs = 1,
                                     .attrs_size = sizeof(gm_exchange_attrs),
                                     .optional_inputs = GM_BIT(1),
                                     .overwrites = GM_BIT(0),
                                     .communicates = true,
                                     .infer = exchange_infer,
                                     GM_KERNELS(finish_exchange)};

gm_val gm_exchange(gm_graph *g, gm_val x, const gm_transfer *transfer, gm_type result, int64_t nominal_bytes) {
    gm_exchange_attrs attrs = {gm_graph_alloc(g, 1, sizeof *transfer), result, nominal_bytes};
    if (!attrs.transfer) return GM_ABSENT;
    *attrs.transfer = *transfer;
    attrs.transfer->element_size = gm_dtype_size(result.dtype);
    gm_val arriving = gm_emit(g, &gm_op_start_exchange, GM_IN(x), &attrs).out[0];
    return gm_emit(g, &gm_op_finish_exchange, GM_IN(arriving, x), &attrs).out[0];
}

gm_val gm_stack_parts(gm_graph *g, gm_val x, gm_part part) {
    gm_type type = gm_type_of(g, x);
    int64_t *edges = gm_graph_alloc(g, (size_t)part.ranks + 1, sizeof *edges);
    if (!edges) return GM_ABSENT;
    for (int i = 0; i <= part.ranks; i++) edges[i] = i * gm_elements(&type);
    gm_transfer transfer = {.collective = GM_ALL_GATHER, .axis = part.mesh_axis, .to_edges = edges};
    return gm_exchange(g, x, &transfer, gm_type_prepend(&type, (gm_axis){"ranks", part.ranks}), 0);
}

double gm_sent_bytes(const gm_call *call, int ranks, int place) {
    const gm_transfer *t = ((const gm_exchange_attrs *)call->attrs)->transfer;
    if (t->collective == GM_ALL_REDUCE) return 2.0 * (double)gm_bytes(call->in[0].type) * (ranks - 1) / ranks;
    const int64_t *edges = t->collective == GM_ALL_GATHER ? t->to_edges : t->from_edges;
    return (double)(edges[ranks] - (edges[place + 1] - edges[place])) * (double)t->element_size;
}
