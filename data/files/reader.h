/* Reads a file or a pipe from start to end, unpacking it if its content is gzip. */
#pragma once

#include "core/base/error.h"
#include "data/files/span.h"

enum { GM_MAX_PEEK = 1 << 16 };
/* Deflate packs no more than this many bytes into one. A header that promises more gets no room. */
enum { GM_BEST_PACKING = 1032 };

typedef struct gm_reader gm_reader;

/* What is known of a file without reading it. */
typedef struct {
    const char *name; /* For messages: the path in quotes, or "standard input". */
    int descriptor;
    bool gzip;
    int64_t size; /* As stored; -1 for a pipe. */
} gm_file_facts;

/* Takes only a regular file that is not empty: sources read theirs more than once. */
gm_status gm_reader_open(const char *path, gm_reader **reader, gm_error *err);
/* Takes a pipe or an empty file too. A NULL path is standard input. */
gm_status gm_reader_open_any(const char *path, gm_reader **reader, gm_error *err);
void gm_reader_close(gm_reader *reader);

const gm_file_facts *gm_reader_facts(const gm_reader *reader);

/* The bytes ahead: fewer than `least` (at most GM_MAX_PEEK) only at the end. It waits for no more than that many.
 * They last until the next peek or read. */
gm_status gm_reader_peek(gm_reader *reader, size_t least, gm_span *ahead, gm_error *err);
/* Moves past bytes that the last peek gave. */
void gm_reader_skip(gm_reader *reader, size_t size);
/* `got` is below `size` only at the end. */
gm_status gm_reader_read(gm_reader *reader, void *bytes, size_t size, size_t *got, gm_error *err);

/* The offset of the bytes ahead, counted in unpacked bytes. */
int64_t gm_reader_tell(const gm_reader *reader);
/* Goes to such an offset of a file. In gzip that unpacks all up to there: from the start, if it lies behind. */
gm_status gm_reader_seek(gm_reader *reader, int64_t offset, gm_error *err);
