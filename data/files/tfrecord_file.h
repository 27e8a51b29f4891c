/* Reads the records of a TFRecord file, plain or gzip, and verifies their checksums. */
#pragma once

#include "data/files/reader.h"

/* A record's length and the checksum of that. */
enum { GM_TFRECORD_HEAD = 12 };

/* Set the reader and zero the rest. The owner frees `room`. */
typedef struct {
    gm_reader *reader;
    int64_t number, offset; /* Of the last record: counted from 1, and in unpacked bytes. */
    gm_text room;
} gm_tfrecords;

/* Whether a record starts with these bytes, of which it needs GM_TFRECORD_HEAD. */
bool gm_starts_tfrecord(gm_span head);

/* The next record's payload, which lasts until the next call. At the end its `bytes` are NULL. */
gm_status gm_tfrecords_next(gm_tfrecords *records, gm_span *payload, gm_error *err);

/* Puts the file, number and offset of the last record before the text of a failure. */
gm_status gm_blame_tfrecord(const gm_tfrecords *records, gm_status status, gm_error *err);
