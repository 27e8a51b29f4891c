/* The forms in which predictions are shown. `index` is an example's place in the window. */
#pragma once

#include "bindings/run/inference.h"

/* A new object, or NULL when memory runs out. */
json_t *gm_answer_json(const gm_inference *inference, size_t index);
/* These add whole lines. */
void gm_add_json_answer(gm_text *output, const gm_inference *inference, size_t index);
void gm_add_plain_answer(gm_text *output, const gm_inference *inference, size_t index);
