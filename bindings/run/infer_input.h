/* Inputs for prediction, one at a time, as the model's "input" column. */
#pragma once

#include "bindings/run/infer_ids.h"
#include "data/files/idx_file.h"
#include "data/files/image_list.h"
#include "data/files/lines.h"
#include "data/files/numbers.h"
#include "data/tokenizers/tokenizer.h"

/* Set the first four members and zero the rest. */
typedef struct {
    const gm_column *column;
    const gm_codec *codec; /* NULL unless the model reads text. */
    const gm_listener *listener;
    /* Of a pair that is scored. The model then reads even a blank source, and the target gets no markers. */
    enum { GM_NO_PAIR, GM_FIRST_OF_PAIR, GM_SECOND_OF_PAIR } part;

    int64_t count;    /* Of the inputs read so far. */
    gm_text line;     /* The last one as it was typed, without its newline. */
    const char *file; /* The last one's path, if it is an image that a line named or a folder held. */
    bool is_folder;

    gm_pool pool;
    gm_lines *lines;
    bool is_idx, is_image, past_header, told_of_unknowns;
    gm_image_list images; /* Of the folder. */
    gm_text path;         /* That the last line named. */
    gm_idx_file idx;
    unsigned char *stored; /* One example of the IDX file. */
    float *features;
    gm_encoded encoded;
    gm_numbers numbers;
    gm_infer_ids with_ids; /* Open it first for a model that reads ids too. It then has those of the last input. */
} gm_infer_input;

/* A NULL path is standard input, and a folder stands for the images below it. The caller closes it, on failure too. */
gm_status gm_infer_input_open(gm_infer_input *input, const char *path, gm_error *err);
/* Waits for nothing beyond this one input. At the end, the example's `data` is NULL. */
gm_status gm_infer_input_next(gm_infer_input *input, gm_array *example, gm_error *err);
/* In place of those two, for inputs that come from no file. */
gm_status gm_infer_input_take_text(gm_infer_input *input, gm_span text, gm_array *example, gm_error *err);
gm_status gm_infer_input_take_numbers(gm_infer_input *input, const double *numbers, size_t count, gm_array *example,
                                      gm_error *err);
/* "'x.txt', line 3", for the input with that line number. */
gm_error gm_infer_input_place(const gm_infer_input *input, int64_t line);
/* Of the last input, from 1. Inputs that are no lines are counted instead. */
int64_t gm_infer_input_line(const gm_infer_input *input);
void gm_infer_input_close(gm_infer_input *input);
