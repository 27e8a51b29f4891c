/* Reads a line of numbers as people and spreadsheets write one. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"
#include "data/files/span.h"

/* Ready when zeroed, and reused from line to line. The owner frees the pool. */
typedef struct {
    gm_pool pool;
    GM_ARRAY(double) values;
    size_t words; /* Fields that are no numbers, such as the names in a header. */
} gm_numbers;

/* Commas, semicolons, tabs or spaces separate the numbers, and quotes or brackets may surround them. In a line with
 * semicolons, a comma is a decimal mark. Fails on the first field that is no number, but still counts them all. */
gm_status gm_read_numbers(gm_span line, gm_numbers *numbers, gm_error *err);

/* One number, with a decimal point or comma. Gives what is wrong with the field, as "is not a number", or NULL. */
const char *gm_parse_number(gm_span field, double *value);
