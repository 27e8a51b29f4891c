/* Scorers of generated text, and the counting of n-grams that they share. They follow sacrebleu. */
#pragma once

#include "core/train/text_scores.h"

extern const gm_component gm_bleu, gm_chrf;

/* A line as a row of units, such as words. Empty when zeroed. */
typedef struct {
    gm_text text; /* Each unit, and then a space. */
    int64_t count;
} gm_text_units;

/* It must hold no space. */
void gm_add_unit(gm_text_units *units, const char *bytes, size_t size);
/* Finds the first word from `*start` on, and gives its size: 0 if there is none. */
size_t gm_find_word(const gm_text *text, size_t *start);

typedef struct {
    int64_t hypothesis, reference; /* The n-grams of each. */
    int64_t matches;               /* Each n-gram of the reference matches at most one. */
} gm_ngram_counts;

/* Cuts a line into units. */
typedef void gm_unit_cutter(const gm_text *line, gm_text_units *units);
/* Gives one pair's counts for n from 1 to `orders`. */
gm_status gm_count_ngrams(gm_unit_cutter *cut, gm_text_pair pair, int64_t orders, gm_ngram_counts *counts,
                          gm_error *err);
