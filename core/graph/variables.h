/* The tensors that outlive a step. Traces declare them by path, and all graphs of one engine share them. */
#pragma once

#include "core/base/pool.h"
#include "core/graph/graph.h"
#include "core/graph/tensor.h"
#include "core/parallel/placement.h"

/* In the order in which checkpoints hold them. Buffers are not saved. */
typedef enum { GM_ROLE_PARAMETER, GM_ROLE_OPTIMIZER, GM_ROLE_AVERAGE, GM_ROLE_LOSS_SCALE, GM_ROLE_BUFFER } gm_role;

typedef struct {
    gm_tensor tensor; /* Its path is the role's folder, then the name. */
    const char *name;
    gm_role role;
    gm_init init;
    bool repeats;                  /* Its initial values, along the first axis. */
    bool stays_whole;              /* Whatever the mesh's rules say. */
    GM_ARRAY(gm_section) sections; /* Optional: all its rows, in order. */
    gm_placement placement;
    bool in_use; /* A plan relies on that placement. */
} gm_variable;

typedef struct {
    const void *owner;
    const char *scope;
} gm_shared_scope;

/* Ready when zeroed, once it has its device and seed. */
typedef struct {
    gm_device *device;
    uint64_t seed;
    gm_cutter cutter; /* Has the mesh, if there is one. */
    gm_pool pool;
    GM_ARRAY(gm_variable *) all;
    struct json_t *index; /* From path to place in `all`. */
    GM_ARRAY(gm_shared_scope) shared_scopes;
} gm_variables;

/* Finds one, or creates it without memory from the name, role, init and stays_whole of `model`. Fails if it was
 * declared before with another type, or if the mesh's rules split an axis that does not divide. */
gm_status gm_variables_declare(gm_variables *variables, gm_variable model, const gm_type *type, gm_variable **variable,
                               gm_error *err);
/* Gives memory to those that have none. Buffers start as zeros; the others are undefined. */
gm_status gm_variables_allocate(gm_variables *variables, gm_error *err);
/* Each element is a function of the seed, the name and its index, so it is the same on any device or mesh. */
gm_status gm_variables_initialize(gm_variables *variables, gm_error *err);
void gm_variables_free(gm_variables *variables);

/* Declares a variable by its full name, and gives its value in this graph. */
gm_val gm_variable_value(gm_graph *g, gm_role role, const char *name, gm_type type, gm_init init);
/* The same, for one that every rank holds whole. */
gm_val gm_whole_variable_value(gm_graph *g, gm_role role, const char *name, gm_type type, gm_init init);
