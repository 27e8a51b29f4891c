#include "core/backends/cuda/transfers.cuh"

#include <string.h>

/* The ring never holds more than 128 MiB on either side. Below the second size, a copy takes less time than the calls
 * that would move it to another stream. */
static const size_t largest_piece = 1 << 20, least_staged = 64 << 10;

static void hand_over(gm_transfer_slot *slot) {
    if (slot->destination) memcpy(slot->destination, slot->pinned, slot->bytes);
    slot->destination = NULL;
    slot->busy = false;
}

/* Buffers have one of two sizes, so that they stop growing early: allocating makes the host wait for the GPU. */
static bool fit_pinned(gm_queue *queue, gm_transfer_slot *slot, size_t bytes) {
    if (bytes <= slot->pinned_bytes) return true;
    if (!gm_await_peers(queue) || (slot->pinned && !GM_CUDA(queue, cudaFreeHost, slot->pinned))) return false;
    slot->pinned = NULL;
    slot->pinned_bytes = bytes <= least_staged ? least_staged : largest_piece;
    return GM_CUDA(queue, cudaMallocHost, (void **)&slot->pinned, slot->pinned_bytes);
}

/* NULL after a failure. */
static gm_transfer_slot *take_slot(gm_transfers *transfers, gm_queue *queue, size_t bytes) {
    gm_transfer_slot *slot = &transfers->slots[transfers->next];
    transfers->next = (transfers->next + 1) % GM_TRANSFER_SLOTS;
    if (!slot->done) GM_CUDA(queue, cudaEventCreateWithFlags, &slot->done, cudaEventDisableTiming);
    if (slot->busy && gm_await(queue, slot->done)) hand_over(slot);
    if (queue->status != GM_OK || !fit_pinned(queue, slot, bytes)) return NULL;
    slot->busy = true;
    slot->bytes = bytes;
    return slot;
}

/* The destination may still be in use by the last step, so the bytes wait beside it, on the GPU. */
static void upload_staged(gm_transfers *transfers, gm_queue *queue, gm_transfer_slot *slot, void *to) {
    if (!transfers->stream) GM_CUDA(queue, cudaStreamCreateWithFlags, &transfers->stream, cudaStreamNonBlocking);
    if (!slot->arrived) GM_CUDA(queue, cudaEventCreateWithFlags, &slot->arrived, cudaEventDisableTiming);
    if (!slot->staged && gm_await_peers(queue)) GM_CUDA(queue, cudaMalloc, (void **)&slot->staged, largest_piece);
    GM_CUDA(queue, cudaMemcpyAsync, slot->staged, slot->pinned, slot->bytes, cudaMemcpyHostToDevice, transfers->stream);
    GM_CUDA(queue, cudaEventRecord, slot->arrived, transfers->stream);
    GM_CUDA(queue, cudaStreamWaitEvent, queue->stream, slot->arrived, 0);
    GM_CUDA(queue, cudaMemcpyAsync, to, slot->staged, slot->bytes, cudaMemcpyDeviceToDevice, queue->stream);
}

void gm_upload(gm_transfers *transfers, gm_queue *queue, void *to, const void *host, size_t bytes) {
    for (size_t at = 0; at < bytes; at += largest_piece) {
        gm_transfer_slot *slot = take_slot(transfers, queue, GM_MIN(bytes - at, largest_piece));
        if (!slot) return;
        memcpy(slot->pinned, (const char *)host + at, slot->bytes);
        if (slot->bytes > least_staged) {
            upload_staged(transfers, queue, slot, (char *)to + at);
        } else {
            GM_CUDA(queue, cudaMemcpyAsync, (char *)to + at, slot->pinned, slot->bytes, cudaMemcpyHostToDevice,
                    queue->stream);
        }
        GM_CUDA(queue, cudaEventRecord, slot->done, queue->stream);
    }
}

void gm_download(gm_transfers *transfers, gm_queue *queue, void *host, const void *from, size_t bytes) {
    for (size_t at = 0; at < bytes; at += largest_piece) {
        gm_transfer_slot *slot = take_slot(transfers, queue, GM_MIN(bytes - at, largest_piece));
        if (!slot) return;
        slot->destination = (char *)host + at;
        GM_CUDA(queue, cudaMemcpyAsync, slot->pinned, (const char *)from + at, slot->bytes, cudaMemcpyDeviceToHost,
                queue->stream);
        GM_CUDA(queue, cudaEventRecord, slot->done, queue->stream);
    }
}

void gm_wait(gm_transfers *transfers, gm_queue *queue) {
    if (!gm_await(queue, NULL)) return;
    for (int i = 0; i < GM_TRANSFER_SLOTS; i++) hand_over(&transfers->slots[(transfers->next + i) % GM_TRANSFER_SLOTS]);
    transfers->next = 0; /* Who waits often then keeps to a few slots. */
}

void gm_free_transfers(gm_transfers *transfers, gm_queue *queue) {
    for (gm_transfer_slot *slot = transfers->slots; slot < transfers->slots + GM_TRANSFER_SLOTS; slot++) {
        if (slot->pinned) gm_check(queue, cudaFreeHost(slot->pinned), "cudaFreeHost");
        if (slot->staged) gm_check(queue, cudaFree(slot->staged), "cudaFree");
        if (slot->arrived) gm_check(queue, cudaEventDestroy(slot->arrived), "cudaEventDestroy");
        if (slot->done) gm_check(queue, cudaEventDestroy(slot->done), "cudaEventDestroy");
    }
    if (transfers->stream) gm_check(queue, cudaStreamDestroy(transfers->stream), "cudaStreamDestroy");
}

size_t gm_transfers_device_bytes(void) { return GM_TRANSFER_SLOTS * largest_piece; }
