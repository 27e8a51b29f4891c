/* Where the cells of delimited text end, and which delimiter a text uses. For csv.c. */
#pragma once

#include "core/base/error.h"
#include "data/files/span.h"

/* The quote that ends a cell, from a place inside it; NULL if there is none. */
const char *gm_closing_quote(const char *at, const char *end);
/* Past the spaces and tabs that are no delimiters. */
const char *gm_past_blanks(const char *at, const char *end, char delimiter);

typedef struct {
    char delimiter;
    size_t width;    /* The commonest number of cells, if that is above 1. */
    size_t agreeing; /* Records of that width. */
    size_t first;    /* The place of the first of them. */
} gm_csv_layout;

/* `sample` holds whole lines. A `delimiter` of 0 has it choose one. */
gm_csv_layout gm_find_csv_layout(gm_span sample, char delimiter);
