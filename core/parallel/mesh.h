/* The ranks as a grid, and the rules that say which tensors are split over it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GM_MOST_RANKS = 1 << 14 };

typedef enum { GM_NO_MESH_AXIS = -1, GM_MESH_DATA, GM_MESH_MODEL, GM_MESH_AXES } gm_mesh_axis;

extern const char *const gm_mesh_axis_names[GM_MESH_AXES];

/* Tensor axes of this name go on that axis of the mesh. GM_NO_MESH_AXIS keeps them whole. */
typedef struct {
    const char *name;
    gm_mesh_axis axis;
} gm_rule;

typedef struct {
    const gm_rule *items;
    size_t count;
} gm_rules;

/* As one rank sees it. Wherever a mesh is passed, NULL stands for a single rank. */
typedef struct gm_mesh {
    int sizes[GM_MESH_AXES];
    int at[GM_MESH_AXES]; /* This rank's place. */
    const int *ranks;     /* The rank in each place, row by row; a row is one place along `data`. */
    gm_rules rules;
    const double *shares; /* Of the batch, for each row. They sum to 1. NULL: equal ones. */
} gm_mesh;

/* Where `gm_apply_rules` has put one axis of a tensor. */
typedef struct {
    const char *name;
    bool decided;      /* A rule has fired for it. */
    gm_mesh_axis axis; /* GM_NO_MESH_AXIS: whole. */
} gm_ruling;

/* Walks the rules in order. Each fires for the first undecided ruling of its name, unless a decided one has its mesh
 * axis. Rulings that are decided from the start stay as they are; those left undecided are whole. */
void gm_apply_rules(gm_rules rules, gm_ruling *rulings, int count);
/* Where the rules put the examples of a batch. */
gm_mesh_axis gm_batch_axis(const gm_mesh *mesh);

/* Shares `length` things among `count` takers: taker i gets those from edges[i] up to edges[i + 1]. Each first gets its
 * share rounded down, and what is left goes one by one to whoever is furthest short, the last among equals. Where there
 * are enough things, nobody is left with none. `shares` may be NULL, for equal ones. */
void gm_share_out(int64_t length, int count, const double *shares, int64_t *edges);

typedef struct {
    int64_t first, count;
} gm_range;

/* This rank's examples, of a batch of that size. A batch with fewer examples than there are takers is not split. */
gm_range gm_own_examples(const gm_mesh *mesh, int64_t batch_size);
