/* A line of text as the ids of a ragged column, the same for training and for prediction. */
#pragma once

#include "data/tokenizers/codec.h"

/* Appends the ids of a line without its "\n", with the prefix and the markers that the column's preparation has. */
gm_status gm_encode_sentence(const gm_codec *codec, const gm_preparation *preparation, gm_span line,
                             gm_encoded *encoded, gm_error *err);
