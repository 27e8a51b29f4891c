/* From a resolved tree back to terms, and to an experiment file that gives the same tree. */
#pragma once

#include "core/base/text.h"
#include "core/config/program.h"
#include "core/config/registry.h"

/* These give NULL when memory runs out. */
/* A term that prints as `text`, which is not copied. */
const gm_term *gm_verbatim(gm_pool *pool, const char *text);
typedef const gm_term *gm_instance_term(gm_pool *pool, const gm_instance *instance, void *context);
const gm_term *gm_value_term(gm_pool *pool, const gm_value *value, gm_instance_term *of_instance, void *context);

/* Appends the macros of the program, and every value of the tree. */
void gm_save_config(gm_text *text, const gm_registry *registry, const gm_program *program, const gm_instance *root);
/* Appends a Lua table of the numbers, strings and booleans among the macros that such a text records. */
void gm_saved_macros(gm_text *table, const char *config);
