/* The records of a list of files, for a source that parses them. Data that fits the buffer is held whole, and is a set
 * of examples like any other. Of more, one part at a time is at hand, as gm_data_part in stage.h describes. */
#pragma once

#include "core/base/random.h"
#include "core/train/stage.h"
#include "data/files/record_file.h"

/* The fields that such sources share. */
/* clang-format off */
#define GM_BUFFER_FIELD(T) \
    {GM_INT(T, buffer_bytes), .def.i = 64 << 20, .range = "[1024, inf)", \
     .doc = "Data up to this size is held whole. Larger data streams, and is shuffled this much at a time."}
/* clang-format on */

/* Where a part starts. */
typedef struct {
    int64_t pass, index; /* Of its first example. */
    int64_t piece;       /* How many pieces of the files lie before it in this pass. */
    int64_t offset;      /* In that piece's file; 0 for the start of the piece. */
} gm_part_start;

typedef struct {
    size_t at; /* In the stream's `contents`. */
    int64_t offset;
    uint32_t size, file : 31, is_row : 1;
} gm_held_record;

/* Set the first three members and zero the rest. It must be the first member of its source's state. */
typedef struct {
    const char *list;
    gm_strings columns; /* As gm_record_file_open takes them. */
    int64_t buffer_bytes;

    gm_strings files;
    int64_t *first_pieces; /* Of each file, and then the number of all. */
    bool *undivided;       /* For each file: its first piece is known to be all of it. */
    gm_key key;
    gm_data_part part;

    gm_record_file *file; /* The one that is open. */
    size_t file_index;
    int64_t until;        /* The end of the piece that is being read. */
    gm_part_start place;  /* Of `ahead`. */
    gm_file_record ahead; /* The record that follows those at hand, if it has been read. */

    bool holding;
    gm_part_start start;
    gm_pool pool;
    gm_text contents;
    GM_ARRAY(gm_held_record) held;
} gm_record_stream;

/* Finds the files, and sets the source's `part` and the `examples` of its spec. */
gm_status gm_record_stream_open(gm_stage *source, gm_error *err);
/* The source's `load`, `take` and `close`. The first reads data that is held whole, so that a fault shows at once. */
gm_status gm_record_stream_load(gm_stage *source, gm_error *err);
gm_status gm_record_stream_take(gm_stage *source, gm_taking *taking, gm_error *err);
void gm_record_stream_close(gm_stage *source);

/* The record of the first of `count` picks, which must be at hand. Those of the next start on their way to the cache.
 * Up to GM_RECORD_SLACK bytes past a record's end may be read. */
enum { GM_RECORD_SLACK = 8 };
gm_status gm_held_record_of(const gm_record_stream *stream, const gm_pick *picks, int64_t count,
                            const gm_held_record **held, gm_error *err);

static inline gm_span gm_content_of(const gm_record_stream *stream, const gm_held_record *held) {
    return (gm_span){stream->contents.bytes + held->at, held->size};
}

/* As gm_blame_record. */
gm_status gm_blame_held(const gm_record_stream *stream, const gm_held_record *held, int64_t cell, gm_status status,
                        gm_error *err);
