/* Where a run's first weights come from, and how their names map to the model's. */
#pragma once

#include "core/config/component.h"

typedef struct {
    const char *from; /* NULL: the weights start at random. */
    gm_strings rename, skip, new_vocabularies;
    bool strict, averaged, continues;
} gm_warm_start;

/* The checkpoint's name for a parameter, by the first of `rename` that matches. `rule` is its index, or their count. */
gm_status gm_stored_name(gm_pool *pool, gm_strings rename, const char *name, const char **stored, size_t *rule,
                         gm_error *err);

extern const gm_kind gm_kind_warm_start;
extern const gm_component gm_warm_start_component;
