/* Reads text line by line, the same however it was saved: byte-order marks are dropped, and every line ends with
 * one "\n", whether the file has LF, CRLF or, on its last line, nothing. A CR alone ends a line only in a file that
 * starts without any LF, so a stray one never changes the count of lines. */
#pragma once

#include "core/base/text.h"
#include "data/files/reader.h"

/* For those who hold a line, or a table's record, whole. */
enum { GM_LONGEST_LINE = 64 << 20 };

/* Set the first three members and zero the rest. */
typedef struct {
    gm_reader *reader;
    bool any_bytes; /* The text need not be UTF-8. */
    bool only_lf;   /* No CR ends a line, even where `ends_with_return` finds that they seem to. */
    int64_t number; /* Of the line that the last piece belongs to, from 1. */
    bool inside_line, ends_with_return;
    char piece[GM_MAX_PEEK + 1];
} gm_lines;

/* The next line, or nothing at the end. A line longer than GM_MAX_PEEK comes in pieces, which are cut after a blank
 * where there is one and never inside a character. It waits for no input past the line's end. */
gm_status gm_lines_next(gm_lines *lines, gm_span *piece, gm_error *err);
/* The same, but joins the pieces in `line`, which stays empty at the end. */
gm_status gm_lines_next_whole(gm_lines *lines, gm_text *line, gm_error *err);

gm_status gm_check_utf8(gm_span text, gm_error *err);
