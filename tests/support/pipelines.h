/* Data pipelines for unit tests, without an experiment file. */
#pragma once

#include "core/train/data.h"
#include "tests/support/testing.h"

/* Reads "text file=a.txt length=4 tokenizer=words size=9 | batch size=2". Files are in the scratch folder, a list
 * is written 2,3, and the fields after a slot belong to what it holds. The result lasts until the program ends. */
gm_objects pipeline_of(const char *description);

/* A stream at its start: for training if `model_spec` is NULL, otherwise for evaluation. */
gm_stream *start_stream(const char *description, uint64_t seed, const gm_data_spec *model_spec);
gm_batch next_batch(gm_stream *stream);
/* The error of opening the stream or of its first seek. Fails the test if there is none. */
const char *stream_error(const char *description, const gm_data_spec *model_spec);
/* All that streams have told their listener since the last call, one message to a line. */
const char *stream_messages(void);

/* Appends one gzip member to a scratch file. */
void append_gzip(const char *name, const void *bytes, size_t size);
