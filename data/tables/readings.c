/* Settles whether 1,234 is a little over one, and whether 01/02/2024 is in January. The column's other cells decide;
 * failing those, the user; failing the user, the other columns. */
#include <float.h>
#include <math.h>

#include "data/tables/row_formats.h"

enum { NUMBERS, DATES };

static gm_cell_value value_of(const gm_table_column *column) {
    return column->value.kind == GM_CELL_WORD ? gm_read_cell(column->text) : column->value;
}

/* 1 or 2 if only that reading is possible; otherwise 0. */
static int only_reading(gm_cell_value value) {
    if (isnan(value.readings[0]) == isnan(value.readings[1])) return 0;
    return isnan(value.readings[0]) ? 2 : 1;
}

/* Gives the columns of `rows` what the last row of `from` shows. */
static void learn_from_row(gm_table_rows *rows, const gm_table_rows *from) {
    for (size_t i = 0; i < from->columns.count; i++) {
        if (!from->columns.items[i].text.size) continue;
        gm_cell_value value = value_of(&from->columns.items[i]);
        int *reading = &rows->columns.items[i].reading[value.kind == GM_CELL_DATE];
        if (!*reading && (value.kind == GM_CELL_NUMBER || value.kind == GM_CELL_DATE)) *reading = only_reading(value);
    }
}

/* Stops at a fault in the file, which the first reader will come to. */
static void look_ahead(gm_table_rows *rows, const int *reading) {
    gm_table_rows again;
    gm_error err;
    bool ended = gm_reread_rows(rows, &again, &err) != GM_OK;
    while (!*reading && !ended && gm_next_row(&again, &ended, &err) == GM_OK && !ended) learn_from_row(rows, &again);
    rows->file.looked_through = !*reading;
    gm_table_rows_close(&again);
}

static int reading_of_other_columns(const gm_table_rows *rows, int sort) {
    int seen = 0;
    for (size_t i = 0; i < rows->columns.count; i++) seen |= rows->columns.items[i].reading[sort];
    return seen == 3 ? 0 : seen;
}

/* Gives 0 if nothing settles it. */
static int find_reading(gm_table_rows *rows, size_t index, int sort) {
    const gm_table_column *column = &rows->columns.items[index];
    bool is_file = rows->paths.items[rows->opened - 1];
    if (!is_file) learn_from_row(rows, rows);
    if (is_file && !rows->file.looked_through) look_ahead(rows, &column->reading[sort]);
    if (column->reading[sort]) return column->reading[sort];
    int given = sort == DATES ? rows->dialect->dates : rows->dialect->decimal;
    return given ? given : reading_of_other_columns(rows, sort);
}

static gm_status refuse_ambiguous(const gm_table_column *column, gm_cell_value value, gm_error *err) {
    if (value.kind == GM_CELL_DATE)
        return gm_fail(err, GM_E_DATA, "%s is ambiguous; set tabular.dates to day_first or month_first",
                       gm_show_span(column->text).text);
    return gm_fail(err, GM_E_DATA, "%s is ambiguous: it is %s with tabular.decimal=point, and %s with comma",
                   gm_show_span(column->text).text, gm_show_real(value.readings[0]).text,
                   gm_show_real(value.readings[1]).text);
}

static gm_status choose_reading(gm_table_rows *rows, size_t index, gm_cell_value value, double *number, gm_error *err) {
    static const char *const habits[2][2] = {{"a decimal point", "a decimal comma"},
                                             {"the day first", "the month first"}};
    gm_table_column *column = &rows->columns.items[index];
    int sort = value.kind == GM_CELL_DATE ? DATES : NUMBERS, *reading = &column->reading[sort];
    if (!*reading) *reading = only_reading(value);
    if (!*reading) *reading = find_reading(rows, index, sort);
    /* Only where semicolons hint at decimal commas is a bare 1.234 in doubt. */
    if (!*reading && sort == NUMBERS && fabs(value.readings[0]) < fabs(value.readings[1]) &&
        rows->file.csv.delimiter != ';')
        *reading = 1;
    if (!*reading) return refuse_ambiguous(column, value, err);
    *number = value.readings[*reading - 1];
    if (!isnan(*number)) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s has %s, but other cells of its column are read with %s",
                   gm_show_span(column->text).text, habits[sort][2 - *reading], habits[sort][*reading - 1]);
}

gm_status gm_cell_number(gm_table_rows *rows, size_t index, gm_cell_kind *kind, double *number, gm_error *err) {
    const gm_table_column *column = &rows->columns.items[index];
    gm_cell_value value = value_of(column);
    *kind = value.kind;
    *number = value.readings[0];
    if (*kind != GM_CELL_NUMBER && *kind != GM_CELL_DATE) return GM_OK;
    gm_status status = value.readings[0] == value.readings[1] ? GM_OK : choose_reading(rows, index, value, number, err);
    if (status == GM_OK && fabs(*number) > FLT_MAX)
        status = gm_fail(err, GM_E_DATA, "%s is too large for a 32-bit float", gm_show_span(column->text).text);
    return status == GM_OK ? GM_OK : gm_blame_cell(rows, index, status, err);
}
