/* Reading and checking what a plug-in says of its components. */
#pragma once

#include "bindings/plugins.h"

gm_status gm_check_component_name(const char *name, gm_error *err);
/* Fails unless experiment files can name these components, which are in the registry. */
gm_status gm_check_names_are_free(const gm_registry *registry, const gm_plugged *items, size_t count, gm_error *err);

/* A field as a plug-in describes it. */
typedef struct {
    const char *name, *type, *usual, *limits, *doc;
} gm_field_text;

/* Fills in all of `field` but its offset, with copies of the strings. A slot's default must be in the registry. */
gm_status gm_read_field_text(gm_pool *pool, const gm_registry *registry, gm_field_text text, gm_field *field,
                             gm_error *err);
