/* Lists of words: choices split at commas, a launcher split at blanks, and either as JSON. */
#pragma once

#include <jansson.h>

#include "core/base/pool.h"
#include "core/config/component.h"

/* Splits at the commas that stand outside brackets and quotes, and trims each part. Refuses a bracket or a quote
 * that is not closed. */
gm_status gm_split_choices(gm_pool *pool, const char *text, gm_strings *parts, gm_error *err);
/* What lies between the bracket that `text` starts with and its partner, if that ends the text; otherwise NULL. */
gm_status gm_open_brackets(gm_pool *pool, const char *text, const char **inside, gm_error *err);
/* Takes off quotes that enclose the whole text. NULL when memory runs out. */
const char *gm_unquote(gm_pool *pool, const char *text);

/* Splits a command at blanks, with the quotes and backslashes of a POSIX shell, and expands nothing. */
gm_status gm_split_command(gm_pool *pool, const char *text, gm_strings *words, gm_error *err);

/* To a new array, and back to the strings in one, which they point into. NULL, or NULL items, without memory. */
json_t *gm_words_to_json(gm_strings words);
gm_strings gm_words_in_json(gm_pool *pool, const json_t *array);
/* The lists end to end, and a NULL. `items` is NULL when memory runs out. */
gm_strings gm_join_words(gm_pool *pool, const gm_strings *lists, size_t count);
