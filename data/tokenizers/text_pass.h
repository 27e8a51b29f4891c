/* One pass over a text file, for those who make vocabularies or store ids. */
#pragma once

#include "data/files/lines.h"
#include "data/tokenizers/tokenizer.h"

/* Takes a line with its "\n", or a piece of a very long one. */
typedef gm_status gm_take_piece(void *context, gm_span piece, const gm_lines *lines, gm_error *err);

gm_status gm_pass_over_text(const char *path, bool any_bytes, gm_take_piece *take, void *context, gm_error *err);

/* The tokens of a tokenizer that has `split`. Set the first two members and zero the rest. */
typedef struct {
    const gm_tokenizer_methods *methods;
    const char *line_end_word; /* Optional: counts as "\n". */
    gm_token_set seen;         /* Its owner frees it. */
    int64_t count;
} gm_token_census;

gm_status gm_take_census(gm_token_census *census, gm_strings files, gm_error *err);
