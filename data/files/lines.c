#include "data/files/lines.h"

#include <inttypes.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/utf8.h"

static bool starts_with(gm_span text, const char *start, size_t size) {
    return text.size >= size && memcmp(text.bytes, start, size) == 0;
}

/* By its byte-order mark or, without one, by the zeros that it puts beside Latin letters. */
static const char *wide_encoding(gm_span head) {
    if (starts_with(head, "\xFF\xFE\0\0", 4) || starts_with(head, "\0\0\xFE\xFF", 4)) return "UTF-32";
    if (starts_with(head, "\xFF\xFE", 2) || starts_with(head, "\xFE\xFF", 2)) return "UTF-16";
    const char *b = head.bytes;
    return head.size >= 4 && !b[0] == !b[2] && !b[1] == !b[3] && !b[0] != !b[1] ? "UTF-16" : NULL;
}

gm_status gm_check_utf8(gm_span text, gm_error *err) {
    const unsigned char *at = (const unsigned char *)text.bytes, *end = at + text.size;
    while (at < end) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = *at < 0x80 ? 1 : utf8proc_iterate(at, end - at, &character);
        if (size < 1) return gm_fail(err, GM_E_DATA, "the byte 0x%02X is not valid UTF-8", *at);
        at += size;
    }
    return GM_OK;
}

/* Looks ahead to the end of the line or of the file, but no further than GM_MAX_PEEK. */
static gm_status find_line_end(const gm_lines *lines, gm_span *ahead, size_t *size, gm_error *err) {
    char ending = lines->ends_with_return && !lines->only_lf ? '\r' : '\n';
    for (size_t seen = 0;; seen = *size) {
        GM_TRY(gm_reader_peek(lines->reader, seen + 1, ahead, err));
        size_t limit = GM_MIN(ahead->size, GM_MAX_PEEK);
        const char *end = memchr(ahead->bytes + seen, ending, limit - seen);
        *size = end ? (size_t)(end - ahead->bytes) : limit;
        if (end || limit == GM_MAX_PEEK || limit == seen) return GM_OK;
    }
}

static gm_status detect_form(gm_lines *lines, gm_error *err) {
    gm_span head;
    size_t size;
    GM_TRY(find_line_end(lines, &head, &size, err));
    const char *encoding = wide_encoding(head), *name = gm_reader_facts(lines->reader)->name;
    if (encoding) return gm_fail(err, GM_E_DATA, "%s is %s text; save it as UTF-8", name, encoding);
    /* The last byte of a full view may be the first half of a CRLF. */
    size_t view = GM_MIN(head.size, GM_MAX_PEEK);
    lines->ends_with_return = size == view && memchr(head.bytes, '\r', GM_MIN(view, GM_MAX_PEEK - 1));
    return GM_OK;
}

static size_t cut_long_line(const char *text) {
    size_t size = GM_MAX_PEEK;
    while (size > 0 && text[size - 1] != ' ' && text[size - 1] != '\t') size--;
    return size > 0 ? size : gm_character_start(text, GM_MAX_PEEK - 1);
}

gm_status gm_lines_next(gm_lines *lines, gm_span *piece, gm_error *err) {
    gm_span ahead;
    size_t size;
    if (lines->number == 0) GM_TRY(detect_form(lines, err));
    GM_TRY(find_line_end(lines, &ahead, &size, err));
    /* Files that were joined have a mark at the start of each. */
    while (!lines->inside_line && starts_with(ahead, "\xEF\xBB\xBF", 3)) {
        gm_reader_skip(lines->reader, 3);
        GM_TRY(find_line_end(lines, &ahead, &size, err));
    }
    *piece = (gm_span){lines->piece, 0};
    if (ahead.size == 0 && !lines->inside_line) return GM_OK;

    lines->number += !lines->inside_line;
    lines->inside_line = size == GM_MAX_PEEK;
    piece->size = lines->inside_line ? cut_long_line(ahead.bytes) : size;
    memcpy(lines->piece, ahead.bytes, piece->size);
    gm_reader_skip(lines->reader, lines->inside_line ? piece->size : GM_MIN(size + 1, ahead.size));
    if (!lines->inside_line) {
        while (piece->size > 0 && lines->piece[piece->size - 1] == '\r') piece->size--;
        lines->piece[piece->size++] = '\n';
    }
    if (lines->any_bytes || gm_check_utf8(*piece, err) == GM_OK) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s, line %" PRId64 ": %s; save it as UTF-8", gm_reader_facts(lines->reader)->name,
                   lines->number, err->text);
}

gm_status gm_lines_next_whole(gm_lines *lines, gm_text *line, gm_error *err) {
    gm_text_clear(line);
    do {
        gm_span piece;
        GM_TRY(gm_lines_next(lines, &piece, err));
        if (line->size + piece.size > GM_LONGEST_LINE)
            return gm_fail(err, GM_E_DATA, "%s, line %" PRId64 ": the line is longer than %s",
                           gm_reader_facts(lines->reader)->name, lines->number, gm_show_bytes(GM_LONGEST_LINE).text);
        gm_text_append(line, piece.bytes, piece.size);
        if (line->failed) return gm_out_of_memory(err);
    } while (lines->inside_line);
    return GM_OK;
}
