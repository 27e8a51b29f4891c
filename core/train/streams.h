/* What a run asks of a stream, beside its batches. */
#pragma once

#include "core/train/data.h"

/* Refuses a column that was prepared otherwise than the model's. */
gm_status gm_fit_preparation(const gm_column *given, const gm_column *wanted, gm_error *err);

/* Opens the batcher and the stages after it anew, once its size has been changed. Only before the first seek. */
gm_status gm_stream_reopen_batcher(gm_stream *stream, gm_error *err);

/* Real tokens, without padding. */
typedef struct {
    double source, target;
} gm_token_counts;

/* This rank's part of those in the training batches since the last call. The parts of all ranks add up to the whole. */
gm_token_counts gm_stream_take_tokens(gm_stream *stream);
