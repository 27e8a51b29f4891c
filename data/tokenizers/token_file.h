/* A text file as ids, for the sources of language models. The file is streamed twice: when a source opens, to count
 * its tokens, and when it loads, to store the ids. */
#pragma once

#include "core/train/stage.h"
#include "data/files/bulk.h"
#include "data/tokenizers/tokenizer.h"

/* Set the first three members and zero the rest. */
typedef struct {
    const char *path;
    const gm_vocabulary *vocabulary;
    const char *line_end_word; /* Optional: a word that is read as the end of a line. */

    int64_t total;        /* Tokens in the file. Set it if it is known. */
    int64_t first, count; /* Those to store. Counting sets them to all. */
    gm_bulk ids;
    size_t id_size; /* 1, 2 or 4 bytes. */
} gm_token_file;

gm_status gm_count_tokens(gm_token_file *file, gm_error *err);
/* Stores the ids, and tells the source's listener of unknown tokens. */
gm_status gm_load_tokens(gm_token_file *file, const gm_stage *source, gm_error *err);
void gm_token_file_close(gm_token_file *file);

typedef struct {
    int64_t start, length;
    int64_t uncounted; /* This many targets at its start are padding. */
} gm_token_window;

/* Writes a window of the stored ids to a row of the input, and the ids one later to the target. Pads past the end. */
void gm_read_window(const gm_token_file *file, gm_token_window window, const gm_array *columns, int64_t row);

/* For evaluation data: the vocabulary of the model's input, which the tokenizer must fit. */
gm_status gm_borrow_vocabulary(const gm_stage *source, const gm_component *tokenizer, const gm_vocabulary **vocabulary,
                               gm_error *err);
/* Gives the file the model's vocabulary, or else the one that the tokenizer makes of `text`, which `field` names. */
gm_status gm_find_vocabulary(gm_stage *source, const gm_object *tokenizer, gm_strings text, const char *field,
                             gm_token_file *file, gm_error *err);
void gm_set_token_columns(gm_data_spec *spec, int64_t length, const gm_vocabulary *vocabulary);
