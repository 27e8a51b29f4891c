/* Strings that choose something for every tensor axis of one name, such as "embed=data". */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"

/* Gives the name, and the index of the choice. `choices` ends with NULL. Spaces around either side are dropped. */
gm_status gm_read_axis_choice(gm_pool *pool, const char *text, const char *const *choices, const char **name,
                              int *choice, gm_error *err);
