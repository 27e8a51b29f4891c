/* What one pass learns of a table's column, in memory that does not grow with the rows. */
#pragma once

#include "data/tables/rows.h"

enum { GM_CELL_KINDS = GM_CELL_BINARY + 1 };

/* Empty when zeroed. */
typedef struct {
    int64_t present, kinds[GM_CELL_KINDS];
    const char *first[GM_CELL_KINDS]; /* The place and the text of the first cell of each kind. */
    const char *fault;                /* Why some cell could not be read as the number or date that it is. */

    /* Distinct texts. When there are too many, the rarer half is forgotten. Plain numbers stop being added sooner. */
    gm_token_set values;
    int64_t distinct_words, phrases, quantities; /* The last are words such as "12 kg". */
    bool has_forgotten, has_repeats;

    /* Of the numbers and dates in the training rows. */
    int64_t measured;
    double mean, squares, low, high;
    bool has_fractions;
    GM_ARRAY(double) sample;
    gm_pool pool;
} gm_profile;

typedef struct {
    size_t most_values;
    bool is_label;    /* A dash or None is then a word. */
    bool is_category; /* By the user's word. */
    bool held_out;
} gm_observation;

/* Takes in the column's cell of the last row. */
gm_status gm_observe_cell(gm_profile *profile, gm_table_rows *rows, size_t column, gm_observation how, gm_error *err);
/* After the last row: counts "Male" and "MALE" as one value, but not "Aa" and "AA". False when memory runs out. */
bool gm_merge_spellings(gm_profile *profile);
void gm_profile_free(gm_profile *profile);
