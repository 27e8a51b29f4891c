/* A warp runs as far as it can before the next one starts, which is the worst case for a missing barrier. */
#include <link.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/emulator/device_code.h"
#include "tests/emulator/emulator.h"

using namespace emulator;

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

#ifdef __x86_64__
/* swapcontext makes a system call, and is fifty times slower than this. */
typedef void *context;
extern "C" void switch_fiber(context *from, context *to);
asm(".pushsection .text; .hidden switch_fiber; .globl switch_fiber; switch_fiber:"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi); mov (%rsi), %rsp;"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; pop %rcx; jmp *%rcx; .popsection");

static void make_fiber(context *made, char *stack, size_t bytes, void (*entry)()) {
    void **top = (void **)(stack + bytes);
    top[-2] = (void *)entry;
    *made = top - 8; /* Below the six registers that a switch pops. */
}
#else
typedef ucontext_t context;
#define switch_fiber swapcontext

static void make_fiber(context *made, char *stack, size_t bytes, void (*entry)()) {
    getcontext(made);
    made->uc_stack = {stack, 0, bytes};
    makecontext(made, entry, 0);
}
#endif

namespace {

enum { WARP = 32 };
enum class state { ready, at_shuffle, at_barrier, done };

struct fiber {
    context saved;
    bool made;
    state now;
    int barrier_line;
    unsigned from_lane;
    float offered, received;
};

fiber fibers[1024];
context scheduler;
const std::function<void()> *kernel;
int64_t order_setting;

void suspend(state why) {
    fibers[threadIdx.x].now = why;
    switch_fiber(&fibers[threadIdx.x].saved, &scheduler);
}

void fiber_main() {
    for (;;) {
        (*kernel)();
        suspend(state::done);
    }
}

void choose_order(std::span<unsigned> order, unsigned first = 0) {
    static std::minstd_rand random((unsigned)order_setting);
    std::iota(order.begin(), order.end(), first);
    if (order_setting == 1) std::reverse(order.begin(), order.end());
    if (order_setting > 1) std::shuffle(order.begin(), order.end(), random);
}

/* Gives whether its lanes have all met at a shuffle, and may go on. */
bool finish_shuffle(fiber *warp, unsigned lanes) {
    auto waiting = std::count_if(warp, warp + lanes, [](const fiber &f) { return f.now == state::at_shuffle; });
    if (waiting == 0) return false;
    if (waiting != WARP) die("only %td lanes of a warp reach a shuffle", waiting);
    for (fiber *f = warp; f < warp + lanes; f++) {
        f->received = warp[f->from_lane].offered;
        f->now = state::ready;
    }
    return true;
}

void run_warp(unsigned first, unsigned lanes) {
    unsigned order[WARP];
    choose_order({order, lanes}, first);
    do {
        for (unsigned i = 0; i < lanes; i++) {
            threadIdx.x = order[i];
            if (fibers[order[i]].now == state::ready) switch_fiber(&scheduler, &fibers[order[i]].saved);
        }
    } while (finish_shuffle(fibers + first, lanes));
}

bool finish_barrier(unsigned threads) {
    if (std::all_of(fibers, fibers + threads, [](const fiber &f) { return f.now == state::done; })) return false;
    for (fiber *f = fibers; f < fibers + threads; f++) {
        if (f->now != state::at_barrier || f->barrier_line != fibers[0].barrier_line)
            die("not all of a block reaches a barrier");
        f->now = state::ready;
    }
    return true;
}

void poison_shared_memory() {
    static thread_local char anchor;
    static std::span<char> memory;
    anchor = 0;
    auto find = [](dl_phdr_info *module, size_t, void *) {
        char *start = (char *)module->dlpi_tls_data;
        for (const auto &part : std::span(module->dlpi_phdr, module->dlpi_phnum))
            if (part.p_type == PT_TLS && start && &anchor >= start && &anchor < start + part.p_memsz)
                memory = {start, part.p_memsz};
        return 0;
    };
    if (memory.empty()) dl_iterate_phdr(find, nullptr);
    std::fill(memory.begin(), memory.end(), (char)0xFF);
}

void run_block(unsigned threads) {
    unsigned order[1024 / WARP], warps = (threads + WARP - 1) / WARP;
    poison_shared_memory();
    for (unsigned t = 0; t < threads; t++) fibers[t].now = state::ready;
    do {
        choose_order({order, warps});
        for (unsigned i = 0; i < warps; i++)
            run_warp(order[i] * WARP, std::min<unsigned>(WARP, threads - order[i] * WARP));
    } while (finish_barrier(threads));
}

void make_fibers(unsigned threads) {
    const size_t bytes = 128 << 10;
    for (unsigned t = 0; t < threads; t++) {
        if (fibers[t].made) continue;
        void *stack = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (stack == MAP_FAILED) die("cannot map a stack");
        /* Staggered, or the tops of all stacks would fall in one set of the cache. */
        make_fiber(&fibers[t].saved, (char *)stack, bytes - (size_t)t % 64 * 64, fiber_main);
        fibers[t].made = true;
    }
}

} // namespace

void emulator::barrier(int line) {
    fibers[threadIdx.x].barrier_line = line;
    suspend(state::at_barrier);
}

float emulator::shuffle(unsigned mask, float value, unsigned from_lane) {
    if (mask != ~0U) die("only shuffles of a whole warp are emulated");
    fibers[threadIdx.x].offered = value;
    fibers[threadIdx.x].from_lane = from_lane;
    suspend(state::at_shuffle);
    return fibers[threadIdx.x].received;
}

void emulator::multiply_tiles(std::array<float *, 4> sums, std::array<float, 6> factors) {
    /* Two in turn, as a lane may offer its next factors while others still read these. */
    static std::array<float, 6> offered[2][1024];
    static bool turns[1024];
    for (float &factor : factors) {
        uint32_t bits;
        memcpy(&bits, &factor, sizeof bits);
        bits &= ~0x1FFFU;
        memcpy(&factor, &bits, sizeof bits);
    }
    unsigned me = threadIdx.x, lane = me % WARP;
    auto *warp = offered[turns[me] ^= true] + (me - lane);
    warp[lane] = factors;
    shuffle(~0U, 0, 0);
    for (unsigned i = 0; i < 4; i++) {
        const auto *row = warp + lane / 4 * 4, *column = warp + (lane % 4 * 2 + i % 2) * 4;
        float sum = 0;
        for (unsigned t = 0; t < 4; t++) sum += row[t][i / 2] * column[t][4] + row[t][2 + i / 2] * column[t][5];
        *sums[i] += sum;
    }
}

void emulator::run_grid(unsigned blocks, unsigned threads, const std::function<void()> &body) {
    order_setting = setting("EMULATOR_ORDER", 0);
    gridDim = blocks;
    blockDim = threads;
    kernel = &body;
    make_fibers(threads);
    std::vector<unsigned> order((size_t)std::min<int64_t>(blocks, setting("EMULATOR_TAIL", blocks)));
    choose_order(order, blocks - (unsigned)order.size());
    for (unsigned block : order) {
        blockIdx.x = block;
        run_block(threads);
    }
}
