#include "core/parallel/launch.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "core/base/version.h"

/* Of Open MPI, of MPICH and its kin, and of srun. Slurm's come last, as mpirun starts its daemons with srun. Its size
 * is not SLURM_NTASKS, which the one process of a batch script has too. */
static const struct {
    const char *size, *rank;
} variables[] = {{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                 {"PMI_SIZE", "PMI_RANK"},
                 {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}};

static int number_in(const char *name) {
    const char *text = getenv(name);
    return text ? (int)GM_MIN(GM_MAX(strtol(text, NULL, 10), 0), INT_MAX) : 0;
}

int gm_launched_size(void) {
    for (size_t i = 0; i < GM_COUNT(variables); i++)
        if (number_in(variables[i].size)) return number_in(variables[i].size);
    return 1;
}

int gm_launched_rank(void) {
    for (size_t i = 0; i < GM_COUNT(variables); i++)
        if (number_in(variables[i].size)) return number_in(variables[i].rank);
    return 0;
}

bool gm_is_launched(void) { return gm_launched_size() > 1; }

/* The module is never closed: MPI keeps threads and exit handlers. */
gm_status gm_world_open(gm_world **world, gm_error *err) {
    *world = NULL;
    int size = gm_launched_size();
    if (size == 1) return GM_OK;
    if (size > GM_MOST_RANKS)
        return gm_fail(err, GM_E_CONFIG, "%d processes were launched, but a job has at most %d", size, GM_MOST_RANKS);
    void *module = dlopen("libgimlet-mpi.so", RTLD_NOW | RTLD_LOCAL);
    gm_mpi_entry *entry = module ? (gm_mpi_entry *)dlsym(module, "gm_mpi_module_open") : NULL;
    if (!entry)
        return gm_fail(err, GM_E_RANKS,
                       "%d processes were launched, but the MPI module cannot be loaded (%s); it is built only where "
                       "MPI is found, so install libopenmpi-dev and build again",
                       size, dlerror());
    return entry(gm_version(), size, world, err);
}
