/* Which optimizer, if any, updates each parameter. */
#pragma once

#include "core/graph/variables.h"
#include "core/optim/optimizer.h"

extern const gm_kind gm_kind_optimizer_group;
extern const gm_component gm_group;

typedef struct {
    const gm_object *owner; /* To blame for its fields "freeze" and "optimizer_groups". */
    const gm_object *optimizer;
    gm_objects groups;
    gm_strings freeze;
} gm_grouping;

/* Optimizer 0 is the main one, and the groups' follow. */
static inline size_t gm_optimizer_count(const gm_grouping *grouping) { return grouping->groups.count + 1; }
const gm_object *gm_optimizer_at(const gm_grouping *grouping, size_t index);

/* As in the shell, but * crosses slashes, and a pattern that matches a folder matches all below it. */
bool gm_path_matches(const char *pattern, const char *parameter);

enum { GM_FROZEN = -1 };

/* Freezing wins, then the first group that matches. */
int gm_optimizer_for(const gm_grouping *grouping, const char *parameter);
/* Refuses a pattern that matches none of the parameters, a group that is left with none, and freezing them all.
 * Then each optimizer makes its own check. */
gm_status gm_check_grouping(const gm_grouping *grouping, gm_variable *const *parameters, size_t count, gm_error *err);
