/* Decides from a column's profile what the column is. */
#pragma once

#include <jansson.h>

#include "data/tables/profile.h"

typedef enum { GM_AS_FOUND, GM_AS_NUMBER, GM_AS_CATEGORY, GM_AS_NOTHING } gm_column_use;

typedef struct {
    const char *name;
    gm_column_use use; /* The user's choice at first; afterwards never GM_AS_FOUND. */
    bool is_label;
    gm_profile profile;
    const char *reason; /* Why it is left out. */
} gm_surveyed_column;

/* `rows` counts those that the profile has seen, and `all_rows` those of the table. */
gm_status gm_judge_column(gm_surveyed_column *column, int64_t rows, int64_t all_rows, gm_error *err);
/* Its entry in the schema, or NULL when memory runs out. Afterwards the profile is good only for freeing. */
json_t *gm_describe_column(gm_surveyed_column *column, int64_t rows, int64_t max_categories);
