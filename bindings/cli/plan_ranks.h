/* The ranks that `gimlet plan` is asked to imagine, and what it says of their mesh. */
#pragma once

#include <jansson.h>

#include "bindings/cli/command.h"
#include "core/graph/tensor.h"
#include "core/parallel/local_mesh.h"
#include "core/parallel/mesh_config.h"

typedef struct {
    gm_topology topology; /* No ranks while none were asked for. */
    int rank;             /* The one that the plan is for. */
    gm_mesh *mesh;        /* That rank's; NULL for a single one. */
} gm_planned_ranks;

/* Reads --ranks and --topology. */
gm_status gm_read_planned_ranks(gm_arguments *args, gm_planned_ranks *ranks, gm_error *err);
/* Makes the mesh of --rank, or else of the rank with the largest parts. */
gm_status gm_plan_mesh(gm_arguments *args, const gm_object *mesh, const gm_listener *listener, gm_planned_ranks *ranks,
                       gm_error *err);

/* The rest need a mesh. The JSON is new, and NULL when memory runs out. */
void gm_add_mesh_lines(gm_text *text, const gm_planned_ranks *ranks, int64_t batch_size);
json_t *gm_mesh_to_json(const gm_planned_ranks *ranks, int64_t batch_size);
/* "-, model: 64 x 128" */
gm_label gm_show_sharding(const gm_tensor *tensor);
json_t *gm_sharding_to_json(const gm_planned_ranks *ranks, const gm_tensor *tensor);
