/* Finding the mesh's rules that name no axis, which are most likely misspelt. */
#pragma once

#include "core/train/learner.h"

/* As for a binding that reaches nothing: an error if the rule came from the command line, and otherwise a warning.
 * Standard names pass, as no model has them all. `mesh` is the object of train.mesh. */
gm_status gm_check_rule_names(const gm_object *mesh, const gm_learner *learner, const gm_listener *listener,
                              gm_error *err);
