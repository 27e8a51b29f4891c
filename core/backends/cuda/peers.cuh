/* The GPUs of the other ranks. Work that needs a lost rank never ends, so once a queue has peers, the host must never
 * block behind its stream: it waits through gm_await, which polls. */
#pragma once

#include "core/backends/cuda/queue.cuh"

/* All keep a failure in the queue. */
struct gm_peers {
    /* As in gm_links, but in the order of the queue's stream. The transfers of a bucket run beside that stream. */
    void (*start)(gm_queue *queue, const gm_transfer *transfer, const void *from, void *to);
    void (*finish)(gm_queue *queue, int bucket);
    /* For the event or, if that is NULL, the stream. */
    void (*await)(gm_queue *queue, cudaEvent_t event);
    /* Before each run: waits for the last but one, so that a deadline covers two runs at most. */
    void (*pace)(gm_queue *queue);
    /* Leaves the queue without peers. After a failure it ends their work on the GPU; otherwise the GPU must be idle.
     * NCCL waits for every CUDA graph that holds a transfer to be destroyed, so that comes first. */
    void (*close)(gm_queue *queue);
};

/* All ranks call it together. */
void gm_connect_peers(gm_queue *queue, int card, gm_world *world, const gm_mesh *mesh);

/* What NCCL may take of the GPU's memory. An estimate. */
static const size_t gm_peers_device_bytes = 512 << 20;
