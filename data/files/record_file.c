#include "data/files/record_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "data/files/csv_columns.h"
#include "data/files/lines.h"
#include "data/files/tfrecord_file.h"

typedef struct {
    /* As gm_record_file_next, without the place of a failure being exact once the file has moved. */
    gm_status (*next)(gm_record_file *file, int64_t until, gm_file_record *record, gm_error *err);
    /* As gm_record_file_enter; NULL if it cannot be done. */
    gm_status (*enter)(gm_record_file *file, int64_t from, int64_t until, gm_error *err);
    /* Names the last record. */
    gm_status (*blame)(const gm_record_file *file, int64_t cell, gm_status status, gm_error *err);
} record_format;

struct gm_record_file {
    const char *path;
    gm_strings columns;
    gm_reader *reader;
    const record_format *format;
    int64_t start; /* Past the header. */
    bool moved;    /* The counts of lines and records no longer hold. */

    gm_tfrecords tfrecords;
    gm_csv_columns table;
    gm_lines lines;
};

static const char *name_of(const gm_record_file *file) { return gm_reader_facts(file->reader)->name; }

/* TFRecord. */

static gm_status next_payload(gm_record_file *file, int64_t until, gm_file_record *record, gm_error *err) {
    gm_span head;
    record->offset = gm_reader_tell(file->reader);
    GM_TRY(gm_reader_peek(file->reader, GM_TFRECORD_HEAD, &head, err));
    /* Whoever enters at `until` would pass over a damaged head, so it is reported here. */
    if (record->offset >= until && gm_starts_tfrecord(head)) return GM_OK;
    return gm_tfrecords_next(&file->tfrecords, &record->content, err);
}

static gm_status enter_tfrecords(gm_record_file *file, int64_t from, int64_t until, gm_error *err) {
    int64_t size = gm_reader_facts(file->reader)->size;
    GM_TRY(gm_reader_seek(file->reader, from, err));
    for (; from < GM_MIN(until, size); from++) {
        gm_span head;
        GM_TRY(gm_reader_peek(file->reader, GM_TFRECORD_HEAD, &head, err));
        if (gm_starts_tfrecord(head)) return GM_OK;
        gm_reader_skip(file->reader, GM_MIN(head.size, 1));
    }
    return gm_reader_seek(file->reader, size, err);
}

static gm_status blame_payload(const gm_record_file *file, int64_t cell, gm_status status, gm_error *err) {
    (void)cell;
    return gm_blame_tfrecord(&file->tfrecords, status, err);
}

/* Plain lines with tabs, which are rows as they stand. */

static gm_status blame_line(const gm_record_file *file, int64_t cell, gm_status status, gm_error *err) {
    return gm_context(err, status, "%s, line %" PRId64 "%s", name_of(file), file->lines.number,
                      cell < 0 ? "" : gm_format(", column %" PRId64, cell + 1).text);
}

static bool is_blank(gm_span line) {
    size_t i = 0;
    while (line.bytes[i] == ' ' || line.bytes[i] == '\t' || line.bytes[i] == '\x1A') i++;
    return line.bytes[i] == '\n';
}

static gm_status next_line(gm_record_file *file, int64_t until, gm_file_record *record, gm_error *err) {
    while ((record->offset = gm_reader_tell(file->reader)) < until) {
        gm_span line;
        GM_TRY(gm_lines_next(&file->lines, &line, err));
        if (line.size == 0) break;
        if (file->lines.inside_line)
            return blame_line(
                file, -1, gm_fail(err, GM_E_DATA, "the line is longer than %s", gm_show_bytes(GM_MAX_PEEK).text), err);
        if (is_blank(line)) continue;
        *record = (gm_file_record){line, record->offset, .is_row = true};
        break;
    }
    return GM_OK;
}

static gm_status enter_lines(gm_record_file *file, int64_t from, int64_t until, gm_error *err) {
    (void)until;
    file->lines.number = 1; /* The form of the file is known. */
    GM_TRY(gm_reader_seek(file->reader, from - 1, err));
    do {
        GM_TRY(gm_lines_next(&file->lines, &(gm_span){0}, err));
    } while (file->lines.inside_line);
    return GM_OK;
}

/* Any other table. */

static gm_status blame_cells(const gm_record_file *file, int64_t cell, gm_status status, gm_error *err) {
    return gm_csv_columns_blame(&file->table, cell, status, err);
}

static gm_status next_cells(gm_record_file *file, int64_t until, gm_file_record *record, gm_error *err) {
    (void)until;
    record->offset = file->table.csv.position.offset;
    record->is_row = true;
    return gm_csv_columns_next(&file->table, &record->content, err);
}

static gm_status open_cells(gm_record_file *file, gm_error *err) {
    gm_csv_columns *table = &file->table;
    *table = (gm_csv_columns){.csv.reader = file->reader, .names = file->columns};
    GM_TRY(gm_csv_columns_open(table, err));
    file->start = table->start.offset;
    if (!table->holds_row) return GM_OK;
    /* The reader must be where the next record starts. */
    table->holds_row = false;
    table->csv.position = table->start;
    return gm_reader_seek(file->reader, file->start, err);
}

/* The file as a whole. */

static const record_format tfrecord_format = {next_payload, enter_tfrecords, blame_payload};
static const record_format line_format = {next_line, enter_lines, blame_line};
static const record_format csv_format = {next_cells, NULL, blame_cells};

/* Whether the first line is numbers between tabs, and nothing else that a spreadsheet may add. */
static bool starts_plain(gm_span head, size_t columns) {
    const char *end = memchr(head.bytes, '\n', head.size);
    size_t size = end ? (size_t)(end - head.bytes) : head.size;
    size -= size > 0 && head.bytes[size - 1] == '\r';
    size_t tabs = 0;
    for (size_t i = 0; i < size; i++) {
        if (!isxdigit((unsigned char)head.bytes[i]) && (!head.bytes[i] || !strchr("\t+-.", head.bytes[i])))
            return false;
        tabs += head.bytes[i] == '\t';
    }
    return tabs > 0 && tabs < columns && isdigit((unsigned char)head.bytes[0]);
}

static gm_status find_format(gm_record_file *file, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_open_any(file->path, &file->reader, err));
    GM_TRY(gm_reader_peek(file->reader, GM_MAX_PEEK, &head, err));
    file->tfrecords.reader = file->lines.reader = file->reader;
    file->lines.any_bytes = true;
    /* No text has four zeros in a row, as the length of a record has, even if its checksum is damaged. */
    bool is_binary = memmem(head.bytes, GM_MIN(head.size, 8), "\0\0\0\0", 4);
    file->format = !file->columns.count || head.size == 0 || is_binary ? &tfrecord_format
                   : starts_plain(head, file->columns.count)           ? &line_format
                                                                       : &csv_format;
    return file->format == &csv_format ? open_cells(file, err) : GM_OK;
}

gm_status gm_record_file_open(const char *path, gm_strings columns, gm_record_file **file, gm_error *err) {
    if (!(*file = calloc(1, sizeof **file))) return gm_out_of_memory(err);
    (*file)->path = path;
    (*file)->columns = columns;
    gm_status status = find_format(*file, err);
    if (status != GM_OK) {
        gm_record_file_close(*file);
        *file = NULL;
    }
    return status;
}

void gm_record_file_close(gm_record_file *file) {
    if (!file) return;
    gm_csv_columns_close(&file->table);
    gm_text_free(&file->tfrecords.room);
    gm_reader_close(file->reader);
    free(file);
}

bool gm_record_file_divides(const gm_record_file *file) {
    return file->format->enter && !gm_reader_facts(file->reader)->gzip;
}

gm_status gm_record_file_seek(gm_record_file *file, int64_t offset, gm_error *err) {
    if (offset == gm_reader_tell(file->reader)) return GM_OK;
    file->moved = true;
    file->lines.number = 1;
    file->table.csv.position.offset = offset;
    return gm_reader_seek(file->reader, offset, err);
}

gm_status gm_record_file_enter(gm_record_file *file, int64_t from, int64_t until, gm_error *err) {
    if (from == 0) return gm_record_file_seek(file, file->start, err);
    file->moved = true;
    return file->format->enter(file, from, until, err);
}

/* Reads from the start, and names the record of the fault. A failure on the way has its own place. */
static gm_status recount(gm_record_fault fault, gm_strings columns, gm_status status, gm_error *err) {
    gm_record_file *file;
    gm_file_record record;
    gm_error earlier;
    gm_status reading = gm_record_file_open(fault.path, columns, &file, &earlier);
    while (reading == GM_OK) {
        record = (gm_file_record){0};
        reading = file->format->next(file, INT64_MAX, &record, &earlier);
        if (!record.content.bytes || record.offset >= fault.offset) break;
    }
    if (reading != GM_OK) *err = earlier;
    status = reading != GM_OK ? reading : file->format->blame(file, fault.cell, status, err);
    gm_record_file_close(file);
    return status;
}

gm_status gm_record_file_next(gm_record_file *file, int64_t until, gm_file_record *record, gm_error *err) {
    *record = (gm_file_record){0};
    gm_status status = file->format->next(file, until, record, err);
    if (status != GM_E_DATA || !file->moved) return status;
    return recount((gm_record_fault){file->path, record->offset, -1}, file->columns, status, err);
}

gm_status gm_blame_record(gm_record_fault fault, gm_strings columns, gm_status status, gm_error *err) {
    return status == GM_E_DATA ? recount(fault, columns, status, err) : status;
}
