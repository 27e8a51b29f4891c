/* Collectives along the axes of a mesh, on memory that the host can address. */
#pragma once

#include "core/base/error.h"
#include "core/parallel/mesh.h"

typedef enum { GM_ALL_REDUCE, GM_REDUCE_SCATTER, GM_ALL_GATHER, GM_ALL_TO_ALL } gm_collective;

/* One collective, among the ranks that differ from this one only in their place along `axis`. Reductions are sums of
 * float32, in an order that never varies, and an all-reduce gives every rank the same bits.
 *
 * Edges count elements, and have one more entry than the axis has places. No part is empty.
 *
 *                      from                                         to
 *     all-reduce       `count` elements                             as many; may be `from`
 *     reduce-scatter   part i is summed for place i                 this place's part
 *     all-gather       this place's part                            part i comes from place i
 *     all-to-all       part i goes to place i                       part i comes from place i */
typedef struct gm_transfer {
    gm_collective collective;
    gm_mesh_axis axis;
    size_t element_size;
    int64_t count;             /* Of an all-reduce. */
    const int64_t *from_edges; /* Of a reduce-scatter or an all-to-all. */
    const int64_t *to_edges;   /* Of an all-gather or an all-to-all. */
    /* Transfers start in buckets, which have one axis, and are the same on every rank. Those of a bucket start one
     * after the other, with no other work between, and may be held back until the last, to travel together. */
    int bucket; /* Below GM_MOST_OPEN_BUCKETS. It is used again once the earlier bucket of that number has finished. */
    bool closes_bucket;
} gm_transfer;

enum { GM_MOST_OPEN_BUCKETS = 4 };

/* After one failure, all calls fail. */
typedef struct gm_links {
    /* `from` is not changed, unless it is `to`. Both, and the transfer, stay in place until the bucket has finished. */
    bool (*start)(struct gm_links *links, const gm_transfer *transfer, const void *from, void *to);
    /* Waits for all the transfers of a bucket. Does nothing if that has been done. */
    bool (*finish)(struct gm_links *links, int bucket);
    /* Moves started transfers along, without waiting. The CPU device calls it between kernels. */
    void (*progress)(struct gm_links *links);
    void (*close)(struct gm_links *links);
    gm_error error; /* Of the first failure. */
} gm_links;
