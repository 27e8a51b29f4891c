/* Finds a CSV file's header, and holds each record to it. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "data/tables/row_formats.h"

enum { MOST_TITLES = 50 };

/* How much a record looks like the header. */
typedef struct {
    size_t names; /* Of columns that are wanted. */
    size_t filled;
} likeness;

static likeness weigh_record(gm_table_rows *rows) {
    const gm_csv *csv = &rows->file.csv;
    likeness found = {0};
    for (const gm_span *cell = csv->cells.items; cell < csv->cells.items + csv->cells.count; cell++) {
        int32_t column = cell->size ? gm_find_name(&rows->index, *cell) : -1;
        found.names += column >= 0 && rows->columns.items[column].wanted;
        found.filled += cell->size > 0;
    }
    return found;
}

/* A title may well be the name of one column. */
static bool is_header(const gm_table_rows *rows, likeness record) {
    if (!rows->takes_all) return record.names >= GM_MIN(rows->columns.count, 2);
    return record.names > 0 && record.filled > 1 && rows->file.csv.cells.count > rows->file.csv.usual_width / 2;
}

static gm_status take_header(gm_table_rows *rows, gm_error *err) {
    rows->file.fields.count = rows->file.columns.count = 0;
    for (size_t i = 0; i < rows->file.csv.cells.count; i++)
        GM_TRY(gm_add_field(rows, rows->file.csv.cells.items[i], err));
    return GM_OK;
}

static gm_status take_given_names(gm_table_rows *rows, gm_error *err) {
    gm_strings names = rows->dialect->names;
    for (size_t i = 0; i < names.count; i++)
        GM_TRY(gm_add_field(rows, (gm_span){names.items[i], strlen(names.items[i])}, err));
    rows->file.holds_row = true;
    return GM_OK;
}

/* Without a header, it keeps the likeliest record, for the message. */
static gm_status find_header(gm_table_rows *rows, gm_error *err) {
    gm_csv *csv = &rows->file.csv;
    likeness best = {0};
    for (int titles = 0; titles < MOST_TITLES; titles++) {
        GM_TRY(gm_csv_next(csv, err));
        if (!csv->cells.count) break;
        likeness record = weigh_record(rows);
        if (is_header(rows, record)) {
            rows->litter.titles += titles;
            csv->empty_records = 0;
            return take_header(rows, err);
        }
        if (rows->dialect->names.count) return take_given_names(rows, err);
        if (record.names > best.names || (!best.names && record.filled > best.filled + best.filled / 4)) {
            best = record;
            GM_TRY(take_header(rows, err));
        }
    }
    const char *name = gm_reader_facts(csv->reader)->name;
    if (!best.filled) return gm_fail(err, GM_E_DATA, "%s holds no table: it is empty", name);
    GM_TRY(gm_match_fields(rows, 0, err));
    GM_TRY(gm_check_columns(rows, true, err));
    return gm_fail(err, GM_E_DATA, "%s has no header that names '%s' and the other columns; see tabular.delimiter",
                   name, rows->columns.items[0].name);
}

gm_status gm_open_csv_rows(gm_table_rows *rows, gm_error *err) {
    const gm_table_dialect *dialect = rows->dialect;
    gm_csv *csv = &rows->file.csv;
    *csv = (gm_csv){rows->file.reader, .encoding = dialect->encoding};
    if (dialect->delimiter) csv->delimiter = strcmp(dialect->delimiter, "tab") == 0 ? '\t' : *dialect->delimiter;
    GM_TRY(gm_csv_open(csv, err));
    GM_TRY(find_header(rows, err));
    GM_TRY(gm_match_fields(rows, 0, err));
    return gm_check_columns(rows, true, err);
}

/* Files that were joined have one at the start of each. */
static bool repeats_header(const struct gm_table_file *file) {
    if (file->csv.cells.count != file->fields.count) return false;
    for (size_t i = 0; i < file->fields.count; i++)
        if (strcmp(file->csv.cells.items[i].bytes, file->fields.items[i]) != 0) return false;
    return true;
}

/* Empty cells at the end are forgiven only if the header or the other rows have them too: in a single row they may
 * come from a delimiter without quotes, which has moved all that follows it. */
static gm_status check_width(const struct gm_table_file *file, gm_error *err) {
    const gm_csv *csv = &file->csv;
    size_t named = file->fields.count, width = csv->cells.count;
    while (named > 0 && !*file->fields.items[named - 1]) named--;
    size_t stray = named;
    while (stray < width && !csv->cells.items[stray].size) stray++;
    if (width >= named && stray == width && width <= GM_MAX(file->fields.count, csv->usual_width)) return GM_OK;
    gm_error_set(err, "the row has %zu cell%s, but the header names %zu%s", width, width > 1 ? "s" : "", named,
                 width > named ? gm_format("; a cell with a '%c' in it needs quotes", csv->delimiter).text : "");
    return gm_csv_blame(csv, stray < width ? stray : GM_MIN(width, named), GM_E_DATA, err);
}

static bool starts_as_total(const gm_csv *csv) {
    static const char *const words[] = {"Total", "Total:", "Totals", "Grand total", "Sum", "Summe", "Average", "Mean"};
    const gm_span *first = csv->cells.items;
    while (!first->size) first++;
    for (size_t i = 0; i < GM_COUNT(words); i++)
        if (strcasecmp(first->bytes, words[i]) == 0) return true;
    return false;
}

/* Keeps the first such place. False when memory runs out. */
static bool note_line(gm_table_rows *rows, const char **place, int64_t line) {
    if (!line || *place) return true;
    *place = gm_pool_format(&rows->pool, "%s, line %" PRId64, gm_reader_facts(rows->file.reader)->name, line);
    return *place;
}

static gm_status end_file(gm_table_rows *rows, gm_error *err) {
    struct gm_table_file *file = &rows->file;
    rows->litter.empty += file->csv.empty_records;
    bool noted = note_line(rows, &rows->litter.guessed, file->csv.guessed_line) &&
                 note_line(rows, &rows->litter.total, file->totals == 1 ? file->total_line : 0);
    return noted ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_next_csv_row(gm_table_rows *rows, bool *ended, gm_error *err) {
    struct gm_table_file *file = &rows->file;
    for (;; rows->litter.headers++) {
        if (!file->holds_row) GM_TRY(gm_csv_next(&file->csv, err));
        file->holds_row = false;
        *ended = !file->csv.cells.count;
        if (*ended) return end_file(rows, err);
        if (!repeats_header(file)) break;
    }
    GM_TRY(check_width(file, err));
    file->total_line = starts_as_total(&file->csv) ? file->csv.line : 0;
    file->totals += file->total_line > 0;
    for (size_t i = 0; i < GM_MIN(file->fields.count, file->csv.cells.count); i++) {
        int32_t column = file->columns.items[i];
        if (column >= 0) gm_set_cell(rows, &rows->columns.items[column], file->csv.cells.items[i]);
        if (!*file->fields.items[i] && file->csv.cells.items[i].size && !rows->litter.unnamed)
            rows->litter.unnamed = i + 1;
    }
    return GM_OK;
}
