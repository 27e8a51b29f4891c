/* Lets a C++ compiler build .cu files for the emulator. It is forced in ahead of each, and gives what nvcc would: the
 * thread's coordinates, barriers, shuffles and launches. Types and prototypes are those of the real CUDA headers. */
#pragma once

#include <cuda_runtime.h>

#include <array>
#include <cstring>
#include <functional>
#include <type_traits>

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
#undef __shared__
#ifdef __SANITIZE_ADDRESS__
#define __shared__ static /* AddressSanitizer guards statics, and so finds overruns of shared arrays. */
#else
#define __shared__ static thread_local /* The module's thread-local memory is filled with NaNs before each block. */
#endif
#undef __launch_bounds__
#define __launch_bounds__(...)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace emulator {

void launch(const char *name, unsigned blocks, unsigned threads, cudaStream_t stream, std::function<void()> body);
void barrier(int line);
float shuffle(unsigned mask, float value, unsigned from_lane);
/* As core/backends/cuda/tensor_cores.cuh describes it. */
void multiply_tiles(std::array<float *, 4> sums, std::array<float, 6> factors);
/* Dies if any word of a kernel's argument points into the host's memory. */
void check_argument(const char *kernel, const void *bytes, size_t size);

/* Padding keeps stale bytes, which can look like a pointer. Where it cannot be cleared, structs go unchecked. */
template <class Argument> void check_fields(const char *kernel, Argument argument) {
#if __has_builtin(__builtin_clear_padding)
    __builtin_clear_padding(&argument);
    if (alignof(Argument) >= alignof(void *)) check_argument(kernel, &argument, sizeof argument);
#else
    if (std::is_pointer_v<Argument>) check_argument(kernel, &argument, sizeof argument);
#endif
}

/* Arguments are converted and copied now, as a real launch does. */
template <class... Parameters>
std::function<void()> bind(const char *name, void (*kernel)(Parameters...),
                           std::type_identity_t<Parameters>... arguments) {
    (check_fields(name, arguments), ...);
    return [=] { kernel(arguments...); };
}

} // namespace emulator

#define GM_START_KERNEL(kernel, blocks, threads, stream, ...)                                                          \
    emulator::launch(#kernel, blocks, threads, stream, emulator::bind(#kernel, kernel, __VA_ARGS__))
#define __syncthreads() emulator::barrier(__LINE__)
#define __shfl_xor_sync(mask, value, lanes) emulator::shuffle(mask, value, (threadIdx.x ^ (lanes)) % 32)
/* NOLINTEND(bugprone-reserved-identifier) */
