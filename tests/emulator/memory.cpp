/* Each allocation is: a guard that always faults, slack, the bytes, slack up to a multiple of 256, another guard.
 * All of it faults at first. A fault while a stream is running opens that allocation until the stream stops. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "tests/emulator/device_code.h"
#include "tests/emulator/emulator.h"

using namespace emulator;

namespace {

struct allocation {
    char *pages;
    size_t page_bytes, bytes;
    bool open;
};

const size_t guard = 1 << 20, alignment = 256, page = 4096;
const int poison = 0xFF; /* A NaN in every float format. */
std::map<const char *, allocation> allocations;
std::map<const char *, size_t> pinned;
struct sigaction earlier_handler;

size_t round_up(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

size_t free_bytes() {
    size_t left = (size_t)setting("EMULATOR_MEMORY", INT64_C(8) << 30);
    for (const auto &entry : allocations) left -= entry.second.bytes;
    return left;
}

void on_fault(int, siginfo_t *info, void *) {
    const char *address = (const char *)info->si_addr;
    for (auto &[start, a] : allocations) {
        if (address < a.pages - guard || address >= a.pages + a.page_bytes + guard) continue;
        if (!running || a.open)
            die("%s at byte %td of a device buffer of %zu", running ? "an overrun" : "the host touched memory",
                address - start, a.bytes);
        mprotect(a.pages, a.page_bytes, PROT_READ | PROT_WRITE);
        a.open = true;
        return;
    }
    if (running) die("a freed or wild pointer, %p", info->si_addr);
    sigaction(SIGSEGV, &earlier_handler, nullptr); /* Not ours: it will fault again, there. */
}

void watch_faults() {
    struct sigaction action = {}, now = {};
    action.sa_sigaction = on_fault;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &now);
    if (now.sa_sigaction != on_fault) earlier_handler = now;
}

void check_slack(const char *start, const allocation &a) {
    const char *before = std::max<const char *>(a.pages, start - alignment), *end = a.pages + a.page_bytes;
    for (const char *at = before; at < end; at++) {
        if (at == start) at += a.bytes;
        if (at < end && *at != (char)poison)
            die("an overrun wrote byte %td of a device buffer of %zu", at - start, a.bytes);
    }
}

bool is_on_device(const void *address, size_t bytes) {
    auto next = allocations.upper_bound((const char *)address);
    return next != allocations.begin() &&
           (const char *)address + bytes <= std::prev(next)->first + std::prev(next)->second.bytes;
}

} // namespace

void emulator::close_memory() {
    for (auto &[start, a] : allocations) {
        if (!a.open) continue;
        check_slack(start, a);
        mprotect(a.pages, a.page_bytes, PROT_NONE);
        a.open = false;
    }
}

void emulator::check_on_device(const char *what, const void *address, size_t bytes) {
    if (!is_on_device(address, bytes)) die("%s: %zu bytes at %p are not within a device buffer", what, bytes, address);
}

bool emulator::is_pinned(const void *address, size_t bytes) {
    auto next = pinned.upper_bound((const char *)address);
    return next != pinned.begin() && (const char *)address + bytes <= std::prev(next)->first + std::prev(next)->second;
}

/* A size or a key is all but never the address of a mapped page. Low addresses are let pass, as sizes can be those. */
void emulator::check_argument(const char *kernel, const void *bytes, size_t size) {
    for (size_t at = 0; at + sizeof(char *) <= size; at += sizeof(char *)) {
        char *word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        uintptr_t number = (uintptr_t)word;
        if (number >> 44 == 0 || number >> 48 != 0 || is_on_device(word, 0)) continue;
        if (msync(word - number % (uintptr_t)getpagesize(), 1, MS_ASYNC) == 0)
            die("%s was given a host pointer", kernel);
    }
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total) {
    *free = free_bytes();
    *total = (size_t)setting("EMULATOR_MEMORY", INT64_C(8) << 30);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size) {
    forbid_in_capture("cudaMalloc");
    forbid_behind_peers("cudaMalloc");
    if (size > free_bytes()) return last_error = cudaErrorMemoryAllocation;
    watch_faults();
    size_t padded = round_up(size, alignment),
           page_bytes = round_up(padded + alignment, std::max(page, (size_t)getpagesize()));
    void *map = mmap(nullptr, page_bytes + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (map == MAP_FAILED) die("cannot map %zu bytes", size);
    char *pages = (char *)map + guard, *start = pages + page_bytes - padded;
    if (mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0) die("cannot map %zu bytes", size);
    memset(pages, poison, (size_t)(start - pages));
    memset(start + size, poison, padded - size);
    if (!setting("EMULATOR_TAIL", 0)) memset(start, poison, size);
    mprotect(pages, page_bytes, PROT_NONE);
    allocations[start] = {pages, page_bytes, size, false};
    *devPtr = start;
    return cudaSuccess;
}

/* It does not wait for work that uses the memory, as the real one need not. The addresses stay taken, so that any later
 * use faults. */
cudaError_t cudaFree(void *devPtr) {
    forbid_in_capture("cudaFree");
    forbid_behind_peers("cudaFree");
    auto found = allocations.find((const char *)devPtr);
    if (found == allocations.end()) die("cudaFree of %p, which is no allocation", devPtr);
    (void)!mmap(found->second.pages, found->second.page_bytes, PROT_NONE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    allocations.erase(found);
    return cudaSuccess;
}

cudaError_t cudaMallocHost(void **ptr, size_t size) {
    forbid_in_capture("cudaMallocHost");
    forbid_behind_peers("cudaMallocHost");
    *ptr = malloc(size);
    if (!*ptr) return cudaErrorMemoryAllocation;
    pinned[(const char *)*ptr] = size;
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr) {
    forbid_behind_peers("cudaFreeHost");
    if (!pinned.erase((const char *)ptr)) die("cudaFreeHost of %p, which is no allocation", ptr);
    free(ptr);
    return cudaSuccess;
}
