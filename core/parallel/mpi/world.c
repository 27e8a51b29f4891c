/* The world over MPI, and the module's entry. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/version.h"
#include "core/parallel/launch.h"
#include "core/parallel/mpi/mpi_world.h"
#include "core/parallel/waiting.h"

/* Open MPI's start leaks through calls of the C library, which cmake/mpi_leaks.c cannot tell from gimlet's. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#define MAY_LEAK(statement) (__lsan_disable(), (statement), __lsan_enable())
#else
#define MAY_LEAK(statement) (statement)
#endif

enum { PIECE_BYTES = 1 << 24 }; /* MPI counts in `int`. */
static const double first_timeout = 300;

bool gm_mpi_fail(gm_mpi_world *world, const char *format, ...) {
    if (world->failed) return false;
    world->failed = true;
    va_list args;
    va_start(args, format);
    vsnprintf(world->failure.text, sizeof world->failure.text, format, args);
    va_end(args);
    return false;
}

bool gm_mpi_check(gm_mpi_world *world, int code, const char *doing) {
    if (code == MPI_SUCCESS) return true;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, text, &length);
    return gm_mpi_fail(world, "MPI failed on rank %d, in %s: %s", world->world.rank, doing, text);
}

static gm_status status_of(const gm_mpi_world *self, gm_error *err) {
    return self->failed ? gm_fail(err, GM_E_RANKS, "%s", self->failure.text) : GM_OK;
}

/* `code` is of the call that made the request. `peer` is the rank awaited, or -1 for all. */
static void await(gm_mpi_world *self, int code, MPI_Request *request, const char *what, int peer) {
    gm_waiting waiting = gm_begin_waiting(self->world.timeout);
    int done = 0;
    while (code == MPI_SUCCESS && (code = MPI_Test(request, &done, MPI_STATUS_IGNORE)) == MPI_SUCCESS && !done) {
        if (gm_keep_waiting(&waiting, false)) continue;
        char whom[32] = "the other ranks";
        if (peer >= 0) snprintf(whom, sizeof whom, "rank %d", peer);
        gm_mpi_fail(self, "rank %d waited %g s for %s, in %s: " GM_TIMEOUT_ADVICE, self->world.rank, waiting.timeout,
                    whom, what);
        return;
    }
    gm_mpi_check(self, code, what);
}

static int piece_at(size_t at, size_t bytes) { return (int)GM_MIN(bytes - at, (size_t)PIECE_BYTES); }

static gm_status broadcast(gm_world *world, void *data, size_t bytes, int root, gm_error *err) {
    gm_mpi_world *self = (gm_mpi_world *)world;
    for (size_t at = 0; at < bytes && !self->failed; at += PIECE_BYTES) {
        MPI_Request request;
        int code = MPI_Ibcast((char *)data + at, piece_at(at, bytes), MPI_BYTE, root, MPI_COMM_WORLD, &request);
        await(self, code, &request, "a broadcast", root == world->rank ? -1 : root);
    }
    return status_of(self, err);
}

static gm_status all_gather(gm_world *world, const void *mine, size_t bytes, void *all, gm_error *err) {
    gm_mpi_world *self = (gm_mpi_world *)world;
    if (self->failed || bytes == 0) return status_of(self, err);
    memmove((char *)all + bytes * (size_t)world->rank, mine, bytes);
    if (bytes > PIECE_BYTES) {
        for (int rank = 0; rank < world->size; rank++)
            GM_TRY(broadcast(world, (char *)all + bytes * (size_t)rank, bytes, rank, err));
        return GM_OK;
    }
    MPI_Request request;
    int code = MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD, &request);
    await(self, code, &request, "an exchange among all", -1);
    return status_of(self, err);
}

static gm_status gather(gm_world *world, const void *mine, size_t bytes, const size_t *sizes, void *all,
                        gm_error *err) {
    gm_mpi_world *self = (gm_mpi_world *)world;
    MPI_Request request;
    if (world->rank != 0) {
        for (size_t at = 0; at < bytes && !self->failed; at += PIECE_BYTES) {
            int code = MPI_Isend((const char *)mine + at, piece_at(at, bytes), MPI_BYTE, 0, GM_MPI_GATHER_TAG,
                                 MPI_COMM_WORLD, &request);
            await(self, code, &request, "a gather", 0);
        }
        return status_of(self, err);
    }
    if (bytes) memmove(all, mine, bytes);
    size_t start = bytes;
    for (int rank = 1; rank < world->size; start += sizes[rank++])
        for (size_t at = 0; at < sizes[rank] && !self->failed; at += PIECE_BYTES) {
            int code = MPI_Irecv((char *)all + start + at, piece_at(at, sizes[rank]), MPI_BYTE, rank, GM_MPI_GATHER_TAG,
                                 MPI_COMM_WORLD, &request);
            await(self, code, &request, "a gather", rank);
        }
    return status_of(self, err);
}

static void close_world(gm_world *world, bool together) {
    gm_mpi_world *self = (gm_mpi_world *)world;
    if (together && !self->failed) { /* MPI_Finalize would wait for ever for a lost rank. */
        MPI_Request request;
        await(self, MPI_Ibarrier(MPI_COMM_WORLD, &request), &request, "the end of the job", -1);
        if (!self->failed) MPI_Finalize();
    }
    free(self->hosts);
    free(self);
}

typedef struct {
    char text[MPI_MAX_PROCESSOR_NAME];
} host_name;

static void number_hosts(gm_mpi_world *self, host_name *names) {
    gm_world *world = &self->world;
    int count = 0;
    for (int rank = 0; rank < world->size; rank++) { /* The distinct names move to the front. */
        int host = count - 1;
        while (host >= 0 && strcmp(names[host].text, names[rank].text) != 0) host--;
        if (host < 0) names[host = count++] = names[rank];
        self->hosts[rank] = host;
    }
    for (int rank = 0; rank < world->size; rank++) {
        if (rank == world->rank) world->local_rank = world->local_size;
        world->local_size += self->hosts[rank] == self->hosts[world->rank];
    }
}

static gm_status find_hosts(gm_mpi_world *self, gm_error *err) {
    host_name own = {{0}}, *names = calloc((size_t)self->world.size, sizeof *names);
    self->world.hosts = self->hosts = calloc((size_t)self->world.size, sizeof *self->hosts);
    int length;
    gm_mpi_check(self, MPI_Get_processor_name(own.text, &length), "naming its host");
    gm_status status =
        names && self->hosts ? all_gather(&self->world, &own, sizeof own, names, err) : gm_out_of_memory(err);
    if (status == GM_OK) number_hosts(self, names);
    free(names);
    return gm_context(err, status, "meeting the other ranks");
}

static gm_status start_mpi(gm_world *world, int launched_size, gm_error *err) {
    int started = 0, threading = MPI_THREAD_SINGLE;
    MPI_Initialized(&started);
    if (started) return gm_fail(err, GM_E_RANKS, "MPI has been started before in this process, and starts only once");
#ifdef OPEN_MPI
    if (!getenv("PMIX_RANK") && !getenv("PMI_RANK")) /* MPI_Init would abort. */
        return gm_fail(err, GM_E_CONFIG,
                       "%d processes were launched with no way to find each other; use `srun --mpi=pmix`, or mpirun",
                       launched_size);
#endif
    int code;
    MAY_LEAK(code = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading));
    if (code != MPI_SUCCESS) return gm_fail(err, GM_E_RANKS, "MPI cannot start");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);
    if (threading < MPI_THREAD_FUNNELED)
        return gm_fail(err, GM_E_RANKS, "this MPI does not allow a process to have threads");
    if (world->size != launched_size)
        return gm_fail(err, GM_E_CONFIG,
                       "%d processes were launched, but MPI counts %d; use the mpirun of the MPI that gimlet was built "
                       "with, or `srun --mpi=pmix`",
                       launched_size, world->size);
    return GM_OK;
}

__attribute__((visibility("default"))) gm_mpi_entry gm_mpi_module_open;

gm_status gm_mpi_module_open(const char *version, int launched_size, gm_world **world, gm_error *err) {
    if (strcmp(version, gm_version()) != 0)
        return gm_fail(err, GM_E_RANKS, "the MPI module is of gimlet %s, not %s", gm_version(), version);
    gm_mpi_world *self = calloc(1, sizeof *self);
    if (!self) return gm_out_of_memory(err);
    self->world = (gm_world){.timeout = first_timeout,
                             .all_gather = all_gather,
                             .broadcast = broadcast,
                             .gather = gather,
                             .link = gm_mpi_link,
                             .close = close_world};
    gm_status status = start_mpi(&self->world, launched_size, err);
    if (status == GM_OK) status = find_hosts(self, err);
    if (status == GM_OK)
        *world = &self->world;
    else
        close_world(&self->world, false);
    return status;
}
