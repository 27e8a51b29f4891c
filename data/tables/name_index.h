/* Finds the names of columns, categories and classes: as they are, or else as people also write them. */
#pragma once

#include "data/tokenizers/token_set.h"

/* Empty when zeroed. */
typedef struct {
    gm_token_set exact, folded;
    GM_ARRAY(int32_t) owners; /* Of each folded name. */
    gm_text room;
} gm_name_index;

/* Appends the name in lower case, with its accents composed, "_" for "-" and for blanks, and "." for ",". */
void gm_fold_name(gm_text *folded, gm_span name);

/* Names are numbered in the order in which they were added. False when memory runs out. */
bool gm_index_name(gm_name_index *index, gm_span name);
/* The number of that very name or, failing that, of the only one that folds to the same; otherwise -1. */
int32_t gm_find_name(gm_name_index *index, gm_span name);
void gm_name_index_free(gm_name_index *index);
