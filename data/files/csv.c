#include "data/files/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "data/files/csv_syntax.h"
#include "data/files/lines.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
enum { MOST_CELLS = 1000000, SEARCH_WINDOW = 4096 };

static const char *name_of(const gm_csv *csv) { return gm_reader_facts(csv->reader)->name; }

static gm_status blame_line(const gm_csv *csv, int64_t line, gm_status status, gm_error *err) {
    return gm_context(err, status, "%s, line %" PRId64, name_of(csv), line);
}

/* The unit at a byte offset: itself if it is ASCII, and otherwise some other byte. */
static char narrow(const gm_csv *csv, const char *at) {
    if (csv->unit == 1) return *at;
    return at[!csv->big_endian] ? '?' : at[csv->big_endian];
}

static void skip(gm_csv *csv, size_t size) {
    gm_reader_skip(csv->reader, size);
    csv->position.offset += (int64_t)size;
}

/* The bytes before the first CR or LF, in whole units. */
static size_t line_size(const gm_csv *csv, gm_span ahead) {
    if (csv->unit == 1) {
        const char *feed = memchr(ahead.bytes, '\n', ahead.size);
        size_t size = feed ? (size_t)(feed - ahead.bytes) : ahead.size;
        const char *carriage = memchr(ahead.bytes, '\r', size);
        return carriage ? (size_t)(carriage - ahead.bytes) : size;
    }
    size_t size = 0;
    while (size + 1 < ahead.size && narrow(csv, ahead.bytes + size) != '\n' && narrow(csv, ahead.bytes + size) != '\r')
        size += 2;
    return size;
}

/* Appends a line as it is stored, and passes its LF, CRLF or CR. */
static gm_status take_line(gm_csv *csv, gm_text *text, bool *ended, gm_error *err) {
    gm_span ahead;
    size_t size;
    *ended = true;
    do {
        GM_TRY(gm_reader_peek(csv->reader, csv->unit, &ahead, err));
        if (ahead.size == 0) return GM_OK;
        if (ahead.size < csv->unit) return gm_fail(err, GM_E_DATA, "%s is cut off within a character", name_of(csv));
        csv->position.lines += *ended;
        *ended = false;
        ahead.size = GM_MIN(ahead.size, SEARCH_WINDOW);
        size = line_size(csv, ahead);
        gm_text_append(text, ahead.bytes, size);
        skip(csv, size);
        if (text->size > GM_LONGEST_LINE)
            return gm_fail(err, GM_E_DATA, "%s, line %" PRId64 ": the record is longer than %s; is a quote left open?",
                           name_of(csv), csv->line, gm_show_bytes(GM_LONGEST_LINE).text);
    } while (size + csv->unit > ahead.size);
    skip(csv, csv->unit);
    if (narrow(csv, ahead.bytes + size) == '\n') return GM_OK;
    GM_TRY(gm_reader_peek(csv->reader, csv->unit, &ahead, err));
    if (ahead.size >= csv->unit && narrow(csv, ahead.bytes) == '\n') skip(csv, csv->unit);
    return GM_OK;
}

static gm_status open_converter(gm_csv *csv, const char *encoding, gm_error *err) {
    csv->converter = iconv_open("UTF-8", encoding);
    csv->has_converter = (intptr_t)csv->converter != -1;
    if (csv->has_converter) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "there is no encoding '%s' here; `iconv -l` lists those that there are", encoding);
}

/* Appends `stored` to the record. */
static gm_status convert_line(gm_csv *csv, gm_error *err) {
    char *from = csv->stored.bytes;
    for (size_t left = csv->stored.size; left > 0;) {
        char piece[1024], *to = piece;
        size_t room = sizeof piece;
        if (iconv(csv->converter, &from, &left, &to, &room) == (size_t)-1 && errno != E2BIG)
            return gm_fail(err, GM_E_DATA, "the byte 0x%02X is not valid %s; set encoding, or save it as UTF-8",
                           (unsigned char)*from,
                           csv->encoding    ? csv->encoding
                           : csv->unit == 2 ? "UTF-16"
                                            : "UTF-8 or Windows-1252");
        gm_text_append(&csv->record, piece, sizeof piece - room);
    }
    return GM_OK;
}

static bool is_ascii(gm_span text) {
    uint64_t bits = 0, word;
    for (; text.size >= sizeof word; bits |= word) memcpy(&word, gm_span_take(&text, sizeof word).bytes, sizeof word);
    for (size_t i = 0; i < text.size; i++) bits |= (unsigned char)text.bytes[i];
    return !(bits & 0x8080808080808080U);
}

/* Appends a line to the record, as UTF-8. */
static gm_status read_line(gm_csv *csv, bool *ended, gm_error *err) {
    size_t start = csv->record.size;
    GM_TRY(take_line(csv, &csv->record, ended, err));
    if (csv->record.failed) return gm_out_of_memory(err);
    gm_span line = {gm_text_get(&csv->record) + start, csv->record.size - start};
    if (csv->unit == 1 && memchr(line.bytes, 0, line.size))
        return gm_fail(err, GM_E_DATA, "%s, line %" PRId64 ": there is a zero byte, so this is not a table as text",
                       name_of(csv), csv->position.lines);
    if (csv->unit == 1 && !csv->encoding) {
        if (is_ascii(line) || gm_check_utf8(line, err) == GM_OK) return GM_OK;
        if (!csv->has_converter) GM_TRY(open_converter(csv, "WINDOWS-1252", err));
        if (!csv->guessed_line) csv->guessed_line = csv->position.lines;
    }
    gm_text_clear(&csv->stored);
    gm_text_append(&csv->stored, line.bytes, line.size);
    csv->record.size = start;
    GM_TRY(blame_line(csv, csv->position.lines, convert_line(csv, err), err));
    gm_text_append(&csv->record, "", 0);
    return csv->record.failed || csv->stored.failed ? gm_out_of_memory(err) : GM_OK;
}

/* Files that were joined have a mark at the start of each. */
static size_t mark_size(const gm_csv *csv) { return gm_after(gm_text_get(&csv->record), BYTE_ORDER_MARK) ? 3 : 0; }

/* Whether a line ends within a quoted cell, given whether it starts within one. */
static bool ends_in_quotes(gm_span line, char delimiter, bool inside) {
    const char *at = line.bytes, *end = at + line.size;
    if (!inside && !memchr(at, '"', line.size)) return false;
    for (;; at++, inside = false) {
        if (!inside) at = gm_past_blanks(at, end, delimiter);
        if (inside || (at < end && *at == '"')) at = gm_closing_quote(at + !inside, end);
        if (!at) return true;
        at = memchr(at, delimiter, (size_t)(end - at));
        if (!at) return false;
    }
}

static gm_status read_record(gm_csv *csv, bool *ended, gm_error *err) {
    gm_text_clear(&csv->record);
    csv->line = csv->position.lines + 1;
    GM_TRY(read_line(csv, ended, err));
    bool inside = false;
    for (size_t start = mark_size(csv); !*ended;) {
        inside = ends_in_quotes((gm_span){csv->record.bytes + start, csv->record.size - start}, csv->delimiter, inside);
        if (!inside) return GM_OK;
        gm_text_append(&csv->record, "\n", 1);
        start = csv->record.size;
        GM_TRY(read_line(csv, ended, err));
    }
    if (!inside) return GM_OK;
    return blame_line(csv, csv->line, gm_fail(err, GM_E_DATA, "a quote opens a cell, and none closes it"), err);
}

static bool is_wide_space(const char *at) { return at[0] == '\xC2' && at[1] == '\xA0'; }

/* Without the spaces, tabs and no-break spaces around it. */
static gm_span finish_cell(char *start, char *end) {
    while (start < end && (*start == ' ' || *start == '\t' || is_wide_space(start))) start += 1 + is_wide_space(start);
    while (start < end && (end[-1] == ' ' || end[-1] == '\t' || (end - start >= 2 && is_wide_space(end - 2))))
        end -= 1 + (end[-1] == '\xA0');
    *end = '\0';
    return (gm_span){start, (size_t)(end - start)};
}

static gm_span undouble_quotes(char *start, const char *end) {
    char *to = start;
    for (const char *at = start; at < end; at += 1 + (*at == '"')) *to++ = *at;
    return finish_cell(start, to);
}

/* Gives the cell that starts at `*at`, and moves that to its delimiter. */
static gm_status take_cell(gm_csv *csv, char **at, char *end, gm_span *cell, gm_error *err) {
    char *start = (char *)gm_past_blanks(*at, end, csv->delimiter), *stop = start;
    if (*start == '"') {
        const char *quote = gm_closing_quote(start + 1, end);
        stop = (char *)gm_past_blanks(quote + 1, end, csv->delimiter);
        if (stop == end || *stop == csv->delimiter) {
            *at = stop;
            *cell = undouble_quotes(start + 1, quote);
            return GM_OK;
        }
        /* Within one line this is text that starts with a quotation. Across lines, it may have swallowed rows. */
        if (memchr(start, '\n', (size_t)(quote - start)))
            return gm_fail(err, GM_E_DATA, "a quote is left open, or one within the cell is not doubled");
    }
    while (stop < end && *stop != csv->delimiter) stop++;
    *at = stop;
    *cell = finish_cell(start, stop);
    return GM_OK;
}

static gm_status split_record(gm_csv *csv, bool *is_empty, gm_error *err) {
    char *end = csv->record.bytes + csv->record.size;
    *is_empty = true;
    for (char *at = csv->record.bytes + mark_size(csv); at <= end; at++) {
        if (csv->cells.count == MOST_CELLS)
            return blame_line(
                csv, csv->line,
                gm_fail(err, GM_E_DATA, "the record has more than %s cells", gm_show_count(MOST_CELLS).text), err);
        gm_span cell;
        gm_status status = take_cell(csv, &at, end, &cell, err);
        if (status != GM_OK) return gm_csv_blame(csv, csv->cells.count, status, err);
        if (csv->cells.count < csv->cells.capacity)
            csv->cells.items[csv->cells.count++] = cell;
        else if (!GM_PUSH(&csv->pool, &csv->cells, cell))
            return gm_out_of_memory(err);
        *is_empty = *is_empty && cell.size == 0;
    }
    return GM_OK;
}

gm_status gm_csv_next(gm_csv *csv, gm_error *err) {
    for (;; csv->empty_records++) {
        bool ended, is_empty;
        csv->cells.count = 0;
        GM_TRY(read_record(csv, &ended, err));
        /* Control-Z ends the files of some old programs. */
        if (ended || strcmp(gm_text_get(&csv->record), "\x1A") == 0) return GM_OK;
        GM_TRY(split_record(csv, &is_empty, err));
        if (!is_empty) return GM_OK;
    }
}

gm_status gm_csv_blame(const gm_csv *csv, size_t cell, gm_status status, gm_error *err) {
    if (status == GM_OK) return GM_OK;
    int64_t line = csv->line;
    for (size_t i = 0; i < GM_MIN(cell, csv->cells.count); i++)
        for (size_t j = 0; j < csv->cells.items[i].size; j++) line += csv->cells.items[i].bytes[j] == '\n';
    return gm_context(err, status, "%s, line %" PRId64 ", column %zu", name_of(csv), line, cell + 1);
}

/* UTF-16 shows by its byte-order mark or, without one, by the zero beside its first letter. */
static gm_status find_encoding(gm_csv *csv, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_peek(csv->reader, 2, &head, err));
    const char *b = head.size >= 2 ? head.bytes : "..";
    csv->big_endian = memcmp(b, "\xFE\xFF", 2) == 0 || (!b[0] && b[1]);
    csv->unit = csv->big_endian || memcmp(b, "\xFF\xFE", 2) == 0 || (b[0] && !b[1]) ? 2 : 1;
    if (head.size >= 4 && !b[1 + !csv->big_endian] && !b[3 * !csv->big_endian] && (csv->unit == 2 || !b[0]))
        return gm_fail(err, GM_E_DATA, "%s is UTF-32, or no text at all; save it as UTF-8", name_of(csv));
    if (csv->unit == 2) return open_converter(csv, csv->big_endian ? "UTF-16BE" : "UTF-16LE", err);
    return csv->encoding ? open_converter(csv, csv->encoding, err) : GM_OK;
}

/* Puts the whole lines of what lies ahead in `stored`, with one byte for each unit and no byte-order mark. */
static void narrow_sample(gm_csv *csv, gm_span ahead, bool is_all) {
    gm_text_clear(&csv->stored);
    if (ahead.size >= 3 && memcmp(ahead.bytes, BYTE_ORDER_MARK, 3) == 0) gm_span_take(&ahead, 3);
    if (csv->unit == 2 && (unsigned char)ahead.bytes[!csv->big_endian] == 0xFE) gm_span_take(&ahead, 2);
    size_t whole = 0;
    for (size_t i = 0; i + csv->unit <= ahead.size; i += csv->unit) {
        char c = narrow(csv, ahead.bytes + i);
        gm_text_append(&csv->stored, &c, 1);
        if (c == '\n' || c == '\r') whole = csv->stored.size;
    }
    if (!is_all && (whole > 0 || ahead.size < GM_MAX_PEEK)) csv->stored.size = whole;
}

/* Excel's first line "sep=;". Gives 0 without one. */
static char declared_delimiter(gm_span sample) {
    if (sample.size > 0 && *sample.bytes == '"') gm_span_take(&sample, 1);
    bool declares = sample.size >= 6 && strncasecmp(sample.bytes, "sep=", 4) == 0 &&
                    (strchr("\"\r\n", sample.bytes[5]) || sample.bytes[5] == sample.bytes[4]);
    return declares ? sample.bytes[4] : '\0';
}

gm_status gm_csv_open(gm_csv *csv, gm_error *err) {
    GM_TRY(find_encoding(csv, err));
    gm_csv_layout layout;
    char declared;
    for (size_t least = gm_reader_facts(csv->reader)->size < 0 ? 1 : GM_MAX_PEEK;;) {
        gm_span ahead;
        GM_TRY(gm_reader_peek(csv->reader, least, &ahead, err));
        narrow_sample(csv, ahead, ahead.size < least);
        if (csv->stored.failed) return gm_out_of_memory(err);
        gm_span sample = {gm_text_get(&csv->stored), csv->stored.size};
        declared = declared_delimiter(sample);
        if (declared) gm_span_take(&sample, strcspn(sample.bytes, "\r\n"));
        layout = gm_find_csv_layout(sample, csv->delimiter ? csv->delimiter : declared);
        if (layout.agreeing >= (csv->delimiter ? 1 : 2) || ahead.size < least || ahead.size >= GM_MAX_PEEK) break;
        least = ahead.size + 1;
    }
    csv->delimiter = layout.delimiter;
    csv->usual_width = layout.width;
    bool ended;
    return declared ? read_line(csv, &ended, err) : GM_OK;
}

void gm_csv_close(gm_csv *csv) {
    if (csv->has_converter) iconv_close(csv->converter);
    csv->has_converter = false;
    gm_text_free(&csv->record);
    gm_text_free(&csv->stored);
    gm_pool_free(&csv->pool);
}
