/* Between answers.c and the files that hold the forms of one kind of answer. */
#pragma once

#include "bindings/run/inference.h"

typedef struct {
    const gm_inference *inference;
    const gm_example *example;
    const gm_origin *origin;
    const gm_prediction *prediction;
} gm_answer;

json_t *gm_sequences_json(gm_answer answer);
void gm_add_sequences(gm_text *output, gm_answer answer);
