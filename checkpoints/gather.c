#include "checkpoints/gather.h"

#include <stdlib.h>
#include <string.h>

#include "checkpoints/storage.h"
#include "core/parallel/agreement.h"

/* What one rank holds of a tensor. */
typedef struct {
    int64_t first[GM_MAX_RANK], extents[GM_MAX_RANK];
} block;

struct gm_gatherer {
    gm_world *world;
    const gm_tensor *tensor;
    block *blocks; /* These three have an entry for each rank. */
    bool *sends;   /* Of ranks that hold the same block, only the lowest does. */
    size_t *sizes;
    char mine[GM_PIECE_BYTES], parts[GM_PIECE_BYTES], piece[GM_PIECE_BYTES];
};

gm_gatherer *gm_gatherer_new(gm_world *world) {
    gm_gatherer *g = calloc(1, sizeof *g);
    if (!g) return NULL;
    size_t ranks = (size_t)gm_rank_count(world);
    g->world = world;
    g->blocks = calloc(ranks, sizeof *g->blocks);
    g->sends = calloc(ranks, sizeof *g->sends);
    g->sizes = calloc(ranks, sizeof *g->sizes);
    if (g->blocks && g->sends && g->sizes) return g;
    gm_gatherer_free(g);
    return NULL;
}

void gm_gatherer_free(gm_gatherer *gatherer) {
    if (!gatherer) return;
    free(gatherer->blocks);
    free(gatherer->sends);
    free(gatherer->sizes);
    free(gatherer);
}

static bool is_first_holder(const block *blocks, int rank) {
    for (int i = 0; i < rank; i++)
        if (memcmp(&blocks[i], &blocks[rank], sizeof *blocks) == 0) return false;
    return true;
}

/* The tensor as that rank has it, without its data. */
static gm_tensor held_by(const gm_gatherer *g, int rank) {
    gm_tensor tensor = {.type = g->tensor->type, .part = g->tensor->part};
    for (int i = 0; i < tensor.type.rank; i++) {
        tensor.first[i] = g->blocks[rank].first[i];
        tensor.part.axes[i].size = g->blocks[rank].extents[i];
    }
    return tensor;
}

/* The buffers are large enough only for blocks that do not overlap. */
static gm_status check_cover(const gm_gatherer *g, gm_error *err) {
    int64_t elements = 0;
    for (int rank = 0; rank < g->world->size; rank++) {
        gm_tensor held = held_by(g, rank);
        if (g->sends[rank]) elements += gm_elements(&held.part);
    }
    if (elements == gm_elements(&g->tensor->type)) return GM_OK;
    return gm_fail(err, GM_E_DEVICE, "the ranks' parts of '%s' do not add up to the whole", g->tensor->path);
}

gm_status gm_gather_begin(gm_gatherer *gatherer, const gm_tensor *tensor, gm_error *err) {
    gm_world *world = gatherer->world;
    gatherer->tensor = tensor;
    if (!world) return GM_OK;
    block mine = {0};
    for (int i = 0; i < tensor->type.rank; i++) {
        mine.first[i] = tensor->first[i];
        mine.extents[i] = tensor->part.axes[i].size;
    }
    GM_TRY(gm_vote(world, NULL, err));
    GM_TRY(world->all_gather(world, &mine, sizeof mine, gatherer->blocks, err));
    bool sends = is_first_holder(gatherer->blocks, world->rank); /* For rank 0 to ask it of all would be quadratic. */
    GM_TRY(world->all_gather(world, &sends, sizeof sends, gatherer->sends, err));
    return gm_leads(world) ? check_cover(gatherer, err) : GM_OK;
}

/* The stretch of a rank's part that lies in a stretch of the whole. */
static gm_range places_within(const gm_tensor *held, gm_range whole) {
    int64_t first = gm_tensor_place(held, whole.first);
    return (gm_range){first, gm_tensor_place(held, whole.first + whole.count) - first};
}

static void put_in_place(const gm_tensor *held, gm_range whole, size_t element, const char *from, char *piece) {
    gm_range places = places_within(held, whole);
    int64_t run = gm_tensor_run(held), end = places.first + places.count;
    for (int64_t place = places.first, count; place < end; place += count, from += (size_t)count * element) {
        count = GM_MIN(run - place % run, end - place);
        memcpy(piece + (size_t)(gm_tensor_index(held, place) - whole.first) * element, from, (size_t)count * element);
    }
}

static gm_status gather(gm_gatherer *g, gm_range whole, size_t element, gm_error *err) {
    gm_world *world = g->world;
    for (int rank = 0; rank < world->size; rank++) {
        g->sizes[rank] = 0;
        if (!g->sends[rank] || (rank != world->rank && !gm_leads(world))) continue;
        gm_tensor held = held_by(g, rank);
        g->sizes[rank] = (size_t)places_within(&held, whole).count * element;
    }
    size_t size = g->sizes[world->rank], offset = (size_t)gm_tensor_place(g->tensor, whole.first) * element;
    if (size) GM_TRY(gm_tensor_read(g->tensor, offset, g->mine, size, err));
    GM_TRY(gm_vote(world, NULL, err));
    GM_TRY(world->gather(world, g->mine, size, g->sizes, g->parts, err));
    const char *from = g->parts;
    for (int rank = 0; gm_leads(world) && rank < world->size; from += g->sizes[rank++]) {
        if (!g->sizes[rank]) continue;
        gm_tensor held = held_by(g, rank);
        put_in_place(&held, whole, element, from, g->piece);
    }
    return GM_OK;
}

gm_status gm_gather_piece(gm_gatherer *gatherer, size_t offset, size_t size, const char **piece, gm_error *err) {
    *piece = gatherer->piece;
    if (!gatherer->world) return gm_tensor_read(gatherer->tensor, offset, gatherer->piece, size, err);
    size_t element = gm_dtype_size(gatherer->tensor->type.dtype);
    return gather(gatherer, (gm_range){(int64_t)(offset / element), (int64_t)(size / element)}, element, err);
}
