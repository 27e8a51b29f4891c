#include "core/backends/cpu/device.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/backends/cpu/parallel.h"
#include "core/base/clock.h"
#include "core/base/machine.h"

/* Code and buffers take about 12 MiB, and MPI adds more. */
static const double program_bytes = 40 << 20;

typedef struct {
    gm_device device;
    gm_isa isa;
} cpu;

const char *gm_isa_name(gm_isa isa) {
    static const char *const names[GM_ISA_COUNT] = {"portable", "avx2", "avx512"};
    return names[isa];
}

bool gm_cpu_supports(gm_isa isa) {
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == GM_ISA_AVX2) return avx2;
    if (isa == GM_ISA_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
    return isa == GM_ISA_PORTABLE;
}

static gm_status choose_isa(gm_isa *chosen, gm_error *err) {
    const char *wanted = getenv("GIMLET_ISA");
    if (wanted && !*wanted) wanted = NULL;
    gm_label offered = {{0}};
    for (int isa = GM_ISA_COUNT - 1; isa >= 0; isa--) {
        if (!gm_cpu_supports(isa)) continue;
        *chosen = isa;
        if (!wanted || strcmp(wanted, gm_isa_name(isa)) == 0) return GM_OK;
        offered = gm_format("%s%s%s", offered.text, offered.text[0] ? ", " : "", gm_isa_name(isa));
    }
    return gm_fail(err, GM_E_DEVICE, "GIMLET_ISA is '%s', but this processor runs only: %s", wanted, offered.text);
}

static double free_bytes(const gm_device *device) {
    (void)device;
    return gm_usable_memory();
}

static gm_status allocate(gm_device *device, size_t bytes, void **memory, gm_error *err) {
    (void)device;
    const size_t huge_page = 2 << 20;
    bool huge = bytes >= huge_page;
    if (posix_memalign(memory, huge ? huge_page : GM_CACHE_LINE, bytes) != 0)
        return gm_fail(err, GM_E_MEMORY, "out of memory for %s", gm_show_bytes((double)bytes).text);
    /* Strided walks over a matrix miss the TLB on small pages. Only advice, so it may fail. */
    if (huge) madvise(*memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
    return GM_OK;
}

static void release(gm_device *device, void *memory) {
    (void)device;
    free(memory);
}

static gm_status download(gm_device *device, void *to, const void *from, size_t bytes, gm_error *err) {
    (void)device, (void)err;
    memcpy(to, from, bytes);
    return GM_OK;
}

typedef struct {
    char *to;
    const char *from;
} copying;

static void copy_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    const copying *c = context;
    memcpy(c->to + share.begin, c->from + share.begin, (size_t)(share.end - share.begin));
}

/* All the threads would wait for a large batch, so all help. */
static gm_status upload(gm_device *device, void *to, const void *host, size_t bytes, gm_error *err) {
    (void)err;
    const double cost_of_a_byte = 0.125;
    gm_parallel(&(gm_call){.threads = device->threads}, (int64_t)bytes, cost_of_a_byte, copy_share,
                &(copying){to, host});
    return GM_OK;
}

static gm_status nothing_to_wait_for(gm_device *device, gm_error *err) {
    (void)device, (void)err;
    return GM_OK;
}

static gm_status scratch(const gm_call *call, int64_t *bytes, gm_error *err) {
    (void)err;
    *bytes = call->op->scratch ? call->op->scratch(call) : 0;
    return GM_OK;
}

static gm_status run(gm_device *device, const gm_call *calls, size_t count, void **replay, gm_error *err) {
    (void)replay;
    gm_isa isa = ((cpu *)device)->isa;
    gm_float_mode mode = gm_flush_denormals();
    size_t done = 0;
    for (; done < count && calls[done].op->cpu[isa](&calls[done]); done++)
        if (device->links) device->links->progress(device->links);
    gm_restore_float_mode(mode);
    if (done == count) return GM_OK;
    if (device->links && device->links->error.text[0]) return gm_fail(err, GM_E_RANKS, "%s", device->links->error.text);
    return gm_fail(err, GM_E_DEVICE, "%s failed", calls[done].op->name);
}

static gm_status run_timed(gm_device *device, const gm_call *calls, size_t count, double *moments, gm_error *err) {
    moments[0] = gm_seconds();
    for (size_t i = 0; i < count; i++) {
        GM_TRY(run(device, &calls[i], 1, NULL, err));
        moments[i + 1] = gm_seconds();
    }
    return GM_OK;
}

static gm_status connect_cpu(gm_device *device, gm_world *world, const gm_mesh *mesh, gm_error *err) {
    return world->link(world, mesh, &device->links, err);
}

static void close_cpu(gm_device *device) {
    if (device->links) device->links->close(device->links);
    free(device);
}

gm_status gm_cpu_open(int threads, gm_device **device, gm_error *err) {
    gm_isa isa = GM_ISA_PORTABLE;
    GM_TRY(choose_isa(&isa, err));
    cpu *opened = malloc(sizeof *opened);
    if (!opened) return gm_out_of_memory(err);
    int cores = gm_usable_cores(), asked = omp_get_max_threads(); /* OMP_NUM_THREADS */
    *opened = (cpu){.isa = isa,
                    .device = {.name = "cpu",
                               .threads = threads ? threads : GM_MIN(cores, asked),
                               .alignment = GM_CACHE_LINE,
                               .program_bytes = program_bytes,
                               .connect = connect_cpu,
                               .free_bytes = free_bytes,
                               .allocate = allocate,
                               .release = release,
                               .upload = upload,
                               .download = download,
                               .wait = nothing_to_wait_for,
                               .scratch = scratch,
                               .run = run,
                               .run_timed = run_timed,
                               .forget = release,
                               .close = close_cpu}};
    *device = &opened->device;
    return GM_OK;
}
