#include <string.h>

#include "data/tables/row_formats.h"

static gm_span span_of(const char *text) { return (gm_span){text, strlen(text)}; }

static gm_status add_column(gm_table_rows *rows, const char *name, bool wanted, gm_error *err) {
    gm_table_column column = {name, wanted, .text = {"", 0}, .field = -1};
    bool added = name && gm_index_name(&rows->index, span_of(name)) && GM_PUSH(&rows->pool, &rows->columns, column);
    return added ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_want_column(gm_table_rows *rows, const char *name, gm_error *err) {
    return add_column(rows, name, true, err);
}

gm_status gm_add_field(gm_table_rows *rows, gm_span name, gm_error *err) {
    struct gm_table_file *file = &rows->file;
    const char *kept = gm_pool_copy(&file->pool, name.bytes, name.size);
    bool added = kept && GM_PUSH(&file->pool, &file->fields, kept) && GM_PUSH(&file->pool, &file->columns, -1);
    return added ? GM_OK : gm_out_of_memory(err);
}

static gm_status give_column(gm_table_rows *rows, size_t field, int32_t index, gm_error *err) {
    gm_table_column *column = &rows->columns.items[index];
    if (column->field >= 0)
        return gm_fail(err, GM_E_DATA, "%s: columns %zu and %zu are both named '%s'; rename one",
                       gm_reader_facts(rows->file.reader)->name, (size_t)column->field + 1, field + 1, column->name);
    column->field = (int64_t)field;
    column->found = true;
    rows->file.columns.items[field] = index;
    return GM_OK;
}

/* Exact names go first, so that a table may have both "X" and "x". */
typedef enum { EXACTLY, FOLDED, AS_NEW } matching;

static gm_status match_field(gm_table_rows *rows, size_t field, matching how, gm_error *err) {
    const char *name = rows->file.fields.items[field];
    if (!*name || rows->file.columns.items[field] >= 0) return GM_OK;
    int32_t index = how == FOLDED ? gm_find_name(&rows->index, span_of(name))
                                  : gm_token_set_find(&rows->index.exact, span_of(name));
    if (how == AS_NEW && index < 0) {
        index = (int32_t)rows->columns.count;
        GM_TRY(add_column(rows, gm_pool_string(&rows->pool, name), false, err));
    }
    if (index < 0) return GM_OK;
    const gm_table_column *column = &rows->columns.items[index];
    if (how == FOLDED && column->field >= 0 && strcmp(rows->file.fields.items[column->field], column->name) == 0)
        return GM_OK;
    return give_column(rows, field, index, err);
}

gm_status gm_match_fields(gm_table_rows *rows, size_t first, gm_error *err) {
    for (matching how = EXACTLY; how <= (rows->takes_all ? AS_NEW : FOLDED); how++)
        for (size_t i = first; i < rows->file.fields.count; i++) GM_TRY(match_field(rows, i, how, err));
    return GM_OK;
}

static void list_name(gm_error *list, size_t *count, const char *name) {
    enum { MOST_LISTED = 20 };
    if (++*count <= MOST_LISTED)
        gm_error_set(list, "%s%s%s", list->text, *count > 1 ? ", " : "", gm_show_span(span_of(name)).text);
    if (*count == MOST_LISTED + 1) gm_error_set(list, "%s, ...", list->text);
}

gm_status gm_check_columns(const gm_table_rows *rows, bool in_this_file, gm_error *err) {
    gm_error lacking = {{0}}, present = {{0}};
    gm_nearest nearest = {0};
    size_t lacks = 0, has = 0;
    for (const gm_table_column *c = rows->columns.items; c < rows->columns.items + rows->columns.count; c++) {
        if (!c->wanted || (in_this_file ? c->field >= 0 : c->found)) continue;
        if (!lacks) nearest.wanted = c->name;
        list_name(&lacking, &lacks, c->name);
    }
    if (!lacks) return GM_OK;
    for (size_t i = 0; i < rows->file.fields.count; i++) {
        int32_t column = rows->file.columns.items[i];
        if (column < 0 || !rows->columns.items[column].wanted) gm_nearest_offer(&nearest, rows->file.fields.items[i]);
        if (*rows->file.fields.items[i]) list_name(&present, &has, rows->file.fields.items[i]);
    }
    if (lacks > 1 && lacks == rows->columns.count) nearest.best = NULL;
    const char *advice = rows->file.is_tfrecord || nearest.best ? ""
                         : has == 1 ? "\nIf that is more than one name, set tabular.delimiter"
                         : lacks == rows->columns.count || rows->takes_all
                             ? "\nIf the file has no header, give the columns' names in tabular.names"
                             : "";
    /* The one column that a survey wants is the label, which the user has typed. */
    return gm_fail(err, rows->takes_all ? GM_E_CONFIG : GM_E_DATA, "%s has no column%s %s%s\nIt has %s%s",
                   gm_reader_facts(rows->file.reader)->name, lacks > 1 ? "s" : "", lacking.text,
                   gm_nearest_hint(&nearest).text, has ? present.text : "none", advice);
}

void gm_set_cell(const gm_table_rows *rows, gm_table_column *column, gm_span text) {
    bool missing = gm_means_missing(text);
    for (size_t i = 0; i < rows->dialect->missing.count; i++)
        missing = missing || strcmp(text.bytes, rows->dialect->missing.items[i]) == 0;
    column->text = missing ? (gm_span){"", 0} : text;
}

static void close_file(gm_table_rows *rows) {
    struct gm_table_file *file = &rows->file;
    if (!rows->lent) gm_reader_close(file->reader);
    gm_csv_close(&file->csv);
    gm_text_free(&file->records.room);
    gm_pool_free(&file->example.pool);
    gm_token_set_free(&file->names);
    gm_text_free(&file->texts);
    gm_pool_free(&file->pool);
    *file = (struct gm_table_file){0};
}

/* The last bytes of a record's length are zeros. So this waits for its checksum only where UTF-8 is ruled out. */
static gm_status detect_tfrecord(gm_reader *reader, bool *is_tfrecord, gm_error *err) {
    gm_span head;
    GM_TRY(gm_reader_peek(reader, 5, &head, err));
    if (head.size >= 5 && !head.bytes[4]) GM_TRY(gm_reader_peek(reader, GM_TFRECORD_HEAD, &head, err));
    *is_tfrecord = head.size >= 8 && memcmp(head.bytes + 4, "\0\0\0", 4) == 0 && (head.bytes[0] || head.bytes[1]);
    *is_tfrecord = *is_tfrecord || gm_starts_tfrecord(head);
    return GM_OK;
}

static gm_status open_next_file(gm_table_rows *rows, gm_error *err) {
    close_file(rows);
    for (gm_table_column *c = rows->columns.items; c < rows->columns.items + rows->columns.count; c++)
        *c = (gm_table_column){c->name, c->wanted, .text = {"", 0}, .field = -1, .found = c->found};
    struct gm_table_file *file = &rows->file;
    const char *path = rows->paths.items[rows->opened++];
    file->reader = rows->lent;
    if (!rows->lent) GM_TRY(gm_reader_open(path, &file->reader, err));
    GM_TRY(detect_tfrecord(file->reader, &file->is_tfrecord, err));
    file->records.reader = file->reader;
    return file->is_tfrecord ? GM_OK : gm_open_csv_rows(rows, err);
}

gm_status gm_next_row(gm_table_rows *rows, bool *ended, gm_error *err) {
    if (!rows->opened) GM_TRY(open_next_file(rows, err));
    for (;;) {
        GM_TRY((rows->file.is_tfrecord ? gm_next_tfrecord_row : gm_next_csv_row)(rows, ended, err));
        if (!*ended) return GM_OK;
        if (rows->opened == rows->paths.count) return gm_check_columns(rows, false, err);
        GM_TRY(open_next_file(rows, err));
    }
}

gm_status gm_reread_rows(const gm_table_rows *rows, gm_table_rows *again, gm_error *err) {
    *again = (gm_table_rows){rows->dialect, .paths = {&rows->paths.items[GM_MAX(rows->opened, 1) - 1], 1}};
    for (const gm_table_column *c = rows->columns.items; c < rows->columns.items + rows->columns.count; c++)
        GM_TRY(add_column(again, c->name, c->wanted || c->field >= 0, err));
    return GM_OK;
}

gm_status gm_look_for_columns(const gm_table_rows *rows, gm_error *err) {
    gm_table_rows again;
    gm_status status = gm_reread_rows(rows, &again, err);
    bool ended = false;
    for (size_t found = 0; status == GM_OK && !ended && found < again.columns.count;) {
        status = gm_next_row(&again, &ended, err);
        while (found < again.columns.count && again.columns.items[found].found) found++;
    }
    gm_table_rows_close(&again);
    return status;
}

gm_status gm_blame_cell(const gm_table_rows *rows, size_t index, gm_status status, gm_error *err) {
    const gm_table_column *column = &rows->columns.items[index];
    gm_error_prefix(err, status, "%s", gm_show_span(span_of(column->name)).text);
    return rows->file.is_tfrecord ? gm_blame_tfrecord(&rows->file.records, status, err)
                                  : gm_csv_blame(&rows->file.csv, (size_t)column->field, status, err);
}

gm_error gm_show_table(const gm_table_rows *rows) {
    gm_error name;
    if (rows->paths.count > 1)
        gm_error_set(&name, "'%s' and %zu more", rows->paths.items[0], rows->paths.count - 1);
    else if (rows->lent)
        gm_error_set(&name, "%s", gm_reader_facts(rows->lent)->name);
    else
        gm_error_set(&name, "'%s'", rows->paths.items[0]);
    return name;
}

void gm_tell_litter(const gm_table_rows *rows, const gm_listener *listener) {
    const gm_table_litter *litter = &rows->litter;
    const int64_t counts[] = {litter->titles, litter->headers, litter->empty};
    static const char *const names[][2] = {{"line above the header", "lines above the header"},
                                           {"repeat of the header", "repeats of the header"},
                                           {"empty row", "empty rows"}};
    gm_label list = {{0}};
    for (size_t i = 0; i < GM_COUNT(counts); i++)
        if (counts[i])
            list = gm_format("%s%s%s %s", list.text, *list.text ? ", " : "", gm_show_count(counts[i]).text,
                             names[i][counts[i] > 1]);
    if (*list.text) gm_tell(listener, GM_NOTE, "%s: passed over %s", gm_show_table(rows).text, list.text);
    if (litter->unnamed && rows->takes_all)
        gm_tell(listener, GM_NOTE, "%s: column %zu has no name, so it is left out", gm_show_table(rows).text,
                litter->unnamed);
    if (litter->total)
        gm_tell(listener, GM_WARNING, "%s: this counts as a row; if it sums up the others, delete it", litter->total);
    if (litter->guessed)
        gm_tell(listener, GM_NOTE,
                "%s: this is not UTF-8, so it is read as Windows-1252; tabular.encoding names another",
                litter->guessed);
}

void gm_tell_unlabelled(const gm_table_rows *rows, int64_t count, const gm_listener *listener) {
    if (count)
        gm_tell(listener, GM_WARNING, "%s: %s %s left out for want of a label", gm_show_table(rows).text,
                gm_show_count(count).text, count > 1 ? "rows are" : "row is");
}

void gm_table_rows_close(gm_table_rows *rows) {
    close_file(rows);
    gm_name_index_free(&rows->index);
    gm_pool_free(&rows->pool);
}
