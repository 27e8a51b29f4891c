/* What an op says of its axes, so that its work can be split over a mesh. It never sees the mesh.
 *
 * `axes` labels the axes of the inputs and then of the outputs, as "*k,kn,n->*n" does for a product with a bias:
 *
 *     a to z   one axis. Axes with the same letter are split together, or not at all.
 *     *        any number of axes, matched with those of other operands from the last
 *     _        one axis that must be whole
 *     .        any number of axes that must be whole
 *
 * An operand has at most one `*` or `.`, and one with no labels is whole. An axis of extent 1 has no label.
 * A label promises that the op, run on one part of those axes and on all of the inputs that lack them, gives that part
 * of each output that has the label, and of each output that lacks it one term of a sum over the parts,
 * or if that output is of integers, all of it. The mesh's rules choose among the labels by the names of their axes. */
#pragma once

#include "core/graph/type.h"

enum { GM_LETTERS = 26 };

/* The axes of this letter hold `count` things that cannot be cut, such as "heads". A mesh that does not divide them is
 * refused, unless there is only one. */
typedef struct {
    char letter;
    int64_t count;
    const char *noun;
} gm_units;

/* `letter` is ruled on last, and may go on the axis of the mesh that `with` has: no operand has both. The op's
 * `localize` then exchanges between the ranks by itself, and an output with `letter` is split by it. Only a rule splits
 * `with`. */
typedef struct {
    char letter, with;
    bool only; /* It is split in no other way. */
} gm_crossing;

typedef struct {
    char axes[96];
    /* Inputs, as bits. Run on one term of each of them, the op gives one term of each output. */
    unsigned linear;
    gm_units units;
    char first;  /* The rules for this letter apply before those for any other. */
    char joined; /* The op's `localize` sums over the parts of this letter by itself, so no output is a term. */
    gm_crossing crossing;
} gm_layout;

/* Replaces the labels. */
void gm_label_axes(gm_layout *layout, const char *format, ...) GM_PRINTF(2, 3);

/* One rank's part of the axes of one label, counted along the first such axis among the inputs, then the outputs. */
typedef struct {
    int64_t first, count, whole;
    int mesh_axis, ranks; /* With 1 rank it is not split. */
} gm_part;

typedef struct {
    gm_part letters[GM_LETTERS];      /* All zero for a letter that labels nothing. */
    const gm_type *out;               /* The types of this rank's parts of the outputs. */
    const int64_t *edges[GM_LETTERS]; /* Of those that are split; see gm_part_start. */
} gm_parts;

static inline gm_part gm_part_of(const gm_parts *parts, char letter) { return parts->letters[letter - 'a']; }

/* Where the part of any place along the mesh's axis starts, for a letter that is split. The place after the last gives
 * the end. */
static inline int64_t gm_part_start(const gm_parts *parts, char letter, int place) {
    const int64_t *edges = parts->edges[letter - 'a'];
    gm_part part = gm_part_of(parts, letter);
    return edges[place] * (part.whole / edges[part.ranks]);
}
