#include "data/files/csv_columns.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

gm_status gm_csv_columns_blame(const gm_csv_columns *table, int64_t column, gm_status status, gm_error *err) {
    if (column >= 0) return gm_csv_blame(&table->csv, table->places[column], status, err);
    return gm_context(err, status, "%s, line %" PRId64, gm_reader_facts(table->csv.reader)->name, table->csv.line);
}

/* The cells of the last record, up to the last that is not empty. */
static size_t used_cells(const gm_csv *csv) {
    size_t count = csv->cells.count;
    while (count > 0 && csv->cells.items[count - 1].size == 0) count--;
    return count;
}

static gm_status check_width(const gm_csv_columns *table, gm_error *err) {
    const gm_csv *csv = &table->csv;
    size_t count = csv->cells.count;
    if (count >= table->width && count <= table->width + table->spare && used_cells(csv) <= table->width) return GM_OK;
    gm_error_set(err, "expected %zu cells, but there are %zu", table->width, count);
    return gm_csv_blame(csv, GM_MIN(table->width, count), GM_E_DATA, err);
}

gm_status gm_csv_columns_next(gm_csv_columns *table, gm_span *row, gm_error *err) {
    *row = (gm_span){0};
    if (!table->holds_row) GM_TRY(gm_csv_next(&table->csv, err));
    table->holds_row = false;
    if (table->csv.cells.count == 0) return GM_OK;
    GM_TRY(check_width(table, err));
    gm_text_clear(&table->row);
    bool stands_in = table->unlabelled || (table->any_label && !table->csv.cells.items[table->places[0]].size);
    if (stands_in) gm_text_add(&table->row, "%s\t", table->any_label);
    for (size_t i = stands_in; i < table->names.count; i++) {
        gm_span cell = table->csv.cells.items[table->places[i]];
        if (strpbrk(cell.bytes, "\t\n"))
            return gm_csv_columns_blame(table, (int64_t)i, gm_fail(err, GM_E_DATA, "the cell holds a tab or a newline"),
                                        err);
        gm_text_append(&table->row, cell.bytes, cell.size);
        gm_text_append(&table->row, i + 1 < table->names.count ? "\t" : "\n", 1);
    }
    gm_text_append(&table->row, (char[GM_ROW_SLACK]){0}, GM_ROW_SLACK);
    if (table->row.failed) return gm_out_of_memory(err);
    *row = (gm_span){table->row.bytes, table->row.size - GM_ROW_SLACK};
    return GM_OK;
}

/* How many cells of the last record bear this name. `place` gets the last of them. */
static size_t count_named(const gm_csv *csv, const char *name, size_t *place) {
    size_t count = 0;
    for (size_t i = 0; i < csv->cells.count; i++)
        if (strcasecmp(csv->cells.items[i].bytes, name) == 0) *place = i, count++;
    return count;
}

static void place_in_order(gm_csv_columns *table, size_t width) {
    table->unlabelled = table->any_label && width == table->names.count - 1;
    for (size_t i = 1; i < table->names.count; i++) table->places[i] = i - table->unlabelled;
}

/* A header of the right width that names no column but the label is taken to have the same ones under other names. */
static gm_status match_header(gm_csv_columns *table, gm_error *err) {
    const gm_csv *csv = &table->csv;
    gm_strings names = table->names;
    table->start = csv->position;
    table->width = used_cells(csv);
    table->spare = csv->cells.count - table->width;
    size_t known = 0, place;
    for (size_t i = 1; i < names.count; i++) known += count_named(csv, names.items[i], &place);
    place_in_order(table, table->width);
    bool unlabelled = table->unlabelled;
    if (known == 0 && table->width + unlabelled == names.count &&
        (count_named(csv, names.items[0], &place) == 0 || (place == 0 && !unlabelled)))
        return GM_OK;
    table->unlabelled = table->any_label && count_named(csv, names.items[0], &place) == 0;
    for (size_t i = table->unlabelled; i < names.count; i++) {
        size_t count = count_named(csv, names.items[i], &table->places[i]);
        if (count == 1) continue;
        gm_error_set(err, "the header has %s column '%s'", count ? "more than one" : "no", names.items[i]);
        return gm_csv_columns_blame(table, -1, GM_E_DATA, err);
    }
    return GM_OK;
}

/* One wrong cell does not make a header of a row, which would lose it. */
static bool is_header(const gm_csv *csv) {
    size_t numbers = 0;
    for (size_t i = 0; i < csv->cells.count; i++) {
        const char *cell = csv->cells.items[i].bytes;
        numbers += !cell[0] || isdigit((unsigned char)cell[cell[0] == '-']);
    }
    return 4 * numbers < csv->cells.count;
}

static size_t filled_cells(const gm_csv *csv) {
    size_t count = 0;
    for (size_t i = 0; i < csv->cells.count; i++) count += csv->cells.items[i].size > 0;
    return count;
}

/* A title: words in one cell, or in far fewer than the rows have. */
static bool is_title(const gm_csv *csv) {
    return csv->cells.count > 0 && !isdigit((unsigned char)csv->cells.items[0].bytes[0]) &&
           4 * filled_cells(csv) <= csv->usual_width;
}

gm_status gm_csv_columns_open(gm_csv_columns *table, gm_error *err) {
    gm_csv *csv = &table->csv;
    GM_TRY(gm_csv_open(csv, err));
    if (!(table->places = GM_NEW(&csv->pool, size_t, table->names.count))) return gm_out_of_memory(err);
    table->start = csv->position;
    GM_TRY(gm_csv_next(csv, err));
    int64_t title = is_title(csv) ? csv->line : 0;
    while (is_title(csv)) GM_TRY(gm_csv_next(csv, err));
    if (is_header(csv)) return match_header(table, err);
    if (title)
        return gm_fail(err, GM_E_DATA, "%s, line %" PRId64 ": this is no row, and no header follows it",
                       gm_reader_facts(csv->reader)->name, title);
    table->holds_row = true;
    place_in_order(table, csv->usual_width);
    table->width = table->names.count - table->unlabelled;
    /* Some programs end every row with a delimiter. */
    table->spare = GM_MAX(table->width, csv->usual_width) - table->width;
    return GM_OK;
}

void gm_csv_columns_close(gm_csv_columns *table) {
    gm_csv_close(&table->csv);
    gm_text_free(&table->row);
}
