/* Joining the other processes that mpirun or srun has started. */
#pragma once

#include "core/parallel/world.h"

/* How many processes the launcher has started, going by the environment. 1 without a launcher. */
int gm_launched_size(void);
int gm_launched_rank(void);
/* A launch of one process does not count, and needs no MPI. */
bool gm_is_launched(void);

/* Gives NULL when not launched. A process can open a world only once, and must use it from the thread that did. */
gm_status gm_world_open(gm_world **world, gm_error *err);

/* MPI is in a module of its own, so that gimlet runs where there is none. This is the module's one export. It refuses a
 * gimlet of another version, whose structs may differ. */
typedef gm_status gm_mpi_entry(const char *version, int launched_size, gm_world **world, gm_error *err);
