/* A list of files as users write one: names or patterns with commas between them, such as "a.tsv,day_?.tsv".
 * A backslash makes the next character an ordinary one. */
#pragma once

#include "core/config/component.h"

/* The same list with every item absolute, as gm_absolute_from makes it. A text that is the name of a file stays one
 * item, whatever it holds. NULL when memory runs out. */
char *gm_absolute_file_list(gm_pool *pool, const char *working, const char *list);

/* The items of an absolute list. False when memory runs out. */
bool gm_split_file_list(gm_pool *pool, const char *list, gm_strings *items);

/* The files that an absolute list names, item by item, and those of a pattern in the order of their bytes. An item that
 * names no file is an error. */
gm_status gm_expand_file_list(gm_pool *pool, const char *list, gm_strings *files, gm_error *err);
