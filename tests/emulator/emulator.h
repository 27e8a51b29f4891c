/* A GPU for tests, on which the real .cu files run. It is meant to make faults show, not to be quick:
 *   memory.cpp   device memory starts as NaNs, has guards, and faults when the host touches it
 *   streams.cpp  nothing runs until something waits for it, so a missing wait gives stale data
 *   threads.cpp  a block's threads are fibers, which run in a chosen order; a warp's product on tensor cores
 *   blas.cpp     cuBLAS's matrix product, which rounds its factors whenever TF32 is allowed
 *   nccl.cpp     NCCL among processes, which meet through mail.cpp; while its work is unfinished, a call that may block
 *                is a fault, as a lost rank would hang it
 * It does not model the GPU's rounding of sums, races between blocks, or speed. One host thread only.
 *
 * Settings, from the environment:
 *   EMULATOR_ORDER    0: threads and blocks run first to last; 1: last to first; above: shuffled with that seed
 *   EMULATOR_MEMORY   the card's bytes
 *   EMULATOR_MAJOR    its compute capability
 *   EMULATOR_FAIL_AT  the launch, counted from 1, that meets an illegal address
 *   EMULATOR_TAIL     run only this many of each grid's last blocks, on memory of zeros that is not really there
 *   EMULATOR_IDLE     kernels and products are counted, but do nothing, and neither do copies to the device
 *   EMULATOR_EAGER    a stream that is not awaited runs as early as it may, instead of as late
 *   EMULATOR_NCCL_FAIL_AT  the group, counted from 1 as they run, that meets a network error
 *   EMULATOR_NCCL_HANG_AT  the group that never ends, with no error
 *   CUDA_VISIBLE_DEVICES   one card for each number listed
 *   EMULATOR_COUNTS   print how often the host launched and waited, on closing */
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <functional>

namespace emulator {

enum { FAULT_STATUS = 70 };
/* Reports a fault in the code under test, and ends the process. */
[[noreturn]] void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
int64_t setting(const char *name, int64_t otherwise);

/* The kernel or copy that is running; NULL in host code. */
extern const char *running;
/* What cudaGetLastError will give. */
extern cudaError_t last_error;
/* The calls of cuBLAS so far. */
extern int64_t products;

/* Checks the slack around what the streams have touched, and shuts the host out of it again. */
void close_memory();
void check_on_device(const char *what, const void *address, size_t bytes);
bool is_pinned(const void *address, size_t bytes);

void enqueue(cudaStream_t stream, const char *name, std::function<void()> work);
/* Work that waits for other processes. It is tried again, and holds up its stream, until it gives true. */
void enqueue_polled(cudaStream_t stream, const char *name, std::function<bool()> attempt);
/* Dies while such work is unfinished. */
void forbid_behind_peers(const char *call);
/* Dies while a graph that holds such work is alive. */
void forbid_with_graphs_of_peers(const char *call);
/* What tells the current card from the others of this machine. */
int card_number();
bool is_capturing(cudaStream_t stream);
/* Dies during a capture, in which a real GPU would refuse the call. */
void forbid_in_capture(const char *call);
void run_grid(unsigned blocks, unsigned threads, const std::function<void()> &body);

} // namespace emulator
