/* What the files of the MPI module share. They use MPI_COMM_WORLD alone, and no call that blocks but the first and the
 * last, as only a wait that polls can have a deadline. */
#pragma once

#include <mpi.h>

#include "core/parallel/world.h"

typedef struct {
    gm_world world;
    int *hosts;
    int links_made;
    /* After a failure MPI is never called again, so that it cannot touch the buffers of abandoned requests. */
    bool failed;
    gm_error failure;
} gm_mpi_world;

/* Both keep the world's first failure, and give false. */
bool gm_mpi_fail(gm_mpi_world *world, const char *format, ...) GM_PRINTF(2, 3);
/* Gives true instead if `code` is MPI_SUCCESS. */
bool gm_mpi_check(gm_mpi_world *world, int code, const char *doing);

gm_status gm_mpi_link(gm_world *world, const gm_mesh *mesh, gm_links **links, gm_error *err);

enum { GM_MPI_GATHER_TAG, GM_MPI_FIRST_LINK_TAG };
