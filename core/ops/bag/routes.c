#include "core/ops/bag/routes.h"

#include "core/graph/record.h"
#include "core/ops/exchange/op.h"
#include "core/parallel/links.h"

static int table_with_row(const gm_bag_attrs *attrs, int64_t row) {
    int table = 0;
    while (table + 1 < attrs->count && attrs->tables[table + 1].first_row <= row) table++;
    return table;
}

static void keep_tables(gm_bag_attrs *own, const gm_bag_table *first, const gm_bag_table *last) {
    for (own->count = 0; first + own->count <= last; own->count++) {
        own->tables[own->count] = first[own->count];
        own->tables[own->count].first_slot -= first->first_slot;
    }
}

bool gm_find_routes(gm_graph *g, const gm_bag_attrs *attrs, const gm_parts *parts, gm_bag_routes *routes) {
    gm_part rows = gm_part_of(parts, 'v');
    int32_t width = (int32_t)GM_MAX(gm_part_of(parts, 'e').count, 1), ids_before = 0, vectors_before = 0;
    *routes = (gm_bag_routes){parts, attrs->count, *attrs, gm_graph_alloc(g, (size_t)rows.ranks, sizeof *routes->ids),
                              gm_graph_alloc(g, (size_t)rows.ranks, sizeof *routes->vectors)};
    if (!routes->ids || !routes->vectors) return false;
    for (int place = 0; place < rows.ranks; place++) {
        int first = table_with_row(attrs, gm_part_start(parts, 'v', place));
        int last = table_with_row(attrs, gm_part_start(parts, 'v', place + 1) - 1);
        const gm_bag_table *from = &attrs->tables[first], *to = &attrs->tables[last];
        routes->ids[place] =
            (gm_column_block){from->first_slot, ids_before, to->first_slot + to->slots - from->first_slot};
        routes->vectors[place] = (gm_column_block){first * width, vectors_before, (last - first + 1) * width};
        ids_before += routes->ids[place].width;
        vectors_before += routes->vectors[place].width;
        if (gm_part_start(parts, 'v', place) == rows.first) keep_tables(&routes->own, from, to);
    }
    return true;
}

/* One all-to-all, between a packed tensor of this rank's examples and this rank's block of all the examples. */
typedef struct {
    gm_type packed, block;
    int64_t *packed_edges, *block_edges;
} trade;

static trade trade_of(gm_graph *g, const gm_parts *parts, const gm_column_block *blocks, gm_dtype dtype) {
    gm_part rows = gm_part_of(parts, 'v'), batch = gm_part_of(parts, 'b');
    size_t edges = (size_t)rows.ranks + 1;
    int64_t own = 0, all = blocks[rows.ranks - 1].to + blocks[rows.ranks - 1].width;
    for (int place = 0; place < rows.ranks; place++)
        if (gm_part_start(parts, 'v', place) == rows.first) own = blocks[place].width;
    trade t = {GM_TYPE(dtype, {"batch", batch.count}, {"packed", all}),
               GM_TYPE(dtype, {"batch", batch.whole}, {"block", own}), gm_graph_alloc(g, edges, sizeof(int64_t)),
               gm_graph_alloc(g, edges, sizeof(int64_t))};
    for (int place = 0; t.packed_edges && t.block_edges && place <= rows.ranks; place++) {
        t.packed_edges[place] = batch.count * (place < rows.ranks ? blocks[place].to : all);
        t.block_edges[place] = gm_part_start(parts, 'b', place) * own;
    }
    return t;
}

static gm_val all_to_all(gm_graph *g, const gm_parts *parts, gm_val x, const int64_t *from_edges,
                         const int64_t *to_edges, gm_type result) {
    gm_transfer transfer = {.collective = GM_ALL_TO_ALL,
                            .axis = gm_part_of(parts, 'v').mesh_axis,
                            .from_edges = from_edges,
                            .to_edges = to_edges};
    return gm_exchange(g, x, &transfer, result, 0);
}

static gm_val send_blocks(gm_graph *g, const gm_parts *parts, const gm_column_block *blocks, gm_val x) {
    trade t = trade_of(g, parts, blocks, gm_type_of(g, x).dtype);
    gm_move_columns_attrs packing = {t.packed.axes[1], blocks, gm_part_of(parts, 'v').ranks, .packs = true};
    return all_to_all(g, parts, gm_move_columns(g, x, GM_ABSENT, packing), t.packed_edges, t.block_edges, t.block);
}

gm_val gm_send_ids(gm_graph *g, const gm_bag_routes *routes, gm_val ids) {
    return send_blocks(g, routes->parts, routes->ids, ids);
}

gm_val gm_send_vectors(gm_graph *g, const gm_bag_routes *routes, gm_val vectors) {
    gm_type type = gm_type_of(g, vectors);
    vectors = gm_reshape(g, vectors, GM_TYPE(GM_F32, type.axes[0], {"features", routes->tables * type.axes[2].size}));
    type.axes[0].size = gm_part_of(routes->parts, 'b').whole;
    type.axes[1].size = routes->own.count;
    return gm_reshape(g, send_blocks(g, routes->parts, routes->vectors, vectors), type);
}

gm_val gm_return_vectors(gm_graph *g, const gm_bag_routes *routes, gm_val vectors) {
    int ranks = gm_part_of(routes->parts, 'v').ranks;
    gm_column_block *blocks = gm_graph_alloc(g, (size_t)ranks, sizeof *blocks);
    if (!blocks) return GM_ABSENT;
    for (int i = 0; i < ranks; i++)
        blocks[i] = (gm_column_block){routes->vectors[i].to, routes->vectors[i].from, routes->vectors[i].width};
    trade t = trade_of(g, routes->parts, routes->vectors, GM_F32);
    gm_val packed = all_to_all(g, routes->parts, vectors, t.block_edges, t.packed_edges, t.packed);
    gm_type result = routes->parts->out[0];
    gm_move_columns_attrs unpacking = {
        {"features", routes->tables * result.axes[2].size}, blocks, ranks, .unpacks = true};
    return gm_reshape(g, gm_move_columns(g, packed, GM_ABSENT, unpacking), result);
}
