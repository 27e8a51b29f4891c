/* What the text of a table's cell stands for: nothing, a number, a date or a word. */
#pragma once

#include "data/files/span.h"

typedef enum { GM_CELL_WORD, GM_CELL_NUMBER, GM_CELL_DATE, GM_CELL_BINARY } gm_cell_kind;

/* A text has up to two readings. For a number, the first has a decimal point and the second a decimal comma. For a
 * date, which counts days from 1970, the first has the day before the month. One that is impossible is NaN. */
typedef struct {
    gm_cell_kind kind;
    double readings[2];
} gm_cell_value;

/* These texts end with a NUL. */
gm_cell_value gm_read_cell(gm_span text);
bool gm_read_date(const char *text, double readings[2]);

/* Nothing, NA, NaN, NULL and the like. */
bool gm_means_missing(gm_span text);
/* A dash or None. In a feature these mean missing too, but they may be the name of a class. */
bool gm_may_mean_missing(gm_span text);

/* A category's text without the ".0" that programs add to a whole number. */
gm_span gm_category_of(gm_span text);
