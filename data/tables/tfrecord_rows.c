/* A tf.Example as a row. A feature with several values fills the columns NAME, NAME[2], NAME[3] and so on. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "data/files/lines.h"
#include "data/tables/row_formats.h"

enum { MOST_VALUES = 4096 };

/* Gives -1 when memory runs out. It leaves the name in `texts`, past their end. */
static int32_t field_of(gm_table_rows *rows, const gm_tf_feature *feature, size_t place, gm_error *err) {
    struct gm_table_file *file = &rows->file;
    size_t start = file->texts.size;
    gm_text_append(&file->texts, feature->name.bytes, feature->name.size);
    if (place > 0) gm_text_add(&file->texts, "[%zu]", place + 1);
    gm_span name = {gm_text_get(&file->texts) + start, file->texts.size - start};
    file->texts.size = start;
    int32_t field = gm_token_set_find(&file->names, name);
    if (field >= 0) return field;
    if (!gm_token_set_add(&file->names, name) || gm_add_field(rows, name, err) != GM_OK) return -1;
    return (int32_t)file->fields.count - 1;
}

static gm_status find_new_fields(gm_table_rows *rows, gm_error *err) {
    const gm_tf_example *example = &rows->file.example;
    size_t known = rows->file.fields.count;
    for (const gm_tf_feature *f = example->features.items; f < example->features.items + example->features.count; f++) {
        if (rows->takes_all && f->count > MOST_VALUES)
            return gm_fail(err, GM_E_DATA, "%s has %zu values, but a table takes at most %d of one feature",
                           gm_show_span(f->name).text, f->count, MOST_VALUES);
        if (gm_check_utf8(f->name, err) != GM_OK || memchr(f->name.bytes, 0, f->name.size))
            return gm_fail(err, GM_E_DATA, "the name %s is not text", gm_show_span(f->name).text);
        for (size_t i = 0; i < GM_MAX(GM_MIN(f->count, MOST_VALUES), 1); i++)
            if (field_of(rows, f, i, err) < 0) return gm_out_of_memory(err);
    }
    return gm_match_fields(rows, known, err);
}

/* The decimal that the float stands for, so that 39.1 is the same number, and category, as in a CSV file. */
static gm_label show_float(float value) {
    gm_label text;
    for (int digits = 6; text = gm_format("%.*g", digits, value), digits < 9; digits++)
        if (strtof(text.text, NULL) == value) break;
    return text;
}

static gm_span trim(gm_span text) {
    while (text.size && *text.bytes == ' ') gm_span_take(&text, 1);
    while (text.size && text.bytes[text.size - 1] == ' ') text.size--;
    return text;
}

/* Appends a value's text. */
static gm_cell_value write_value(struct gm_table_file *file, gm_tf_kind kind, size_t index, gm_error *err) {
    if (kind == GM_TF_BYTES) {
        gm_span bytes = trim(file->example.bytes.items[index]);
        bool binary = gm_check_utf8(bytes, err) != GM_OK || memchr(bytes.bytes, 0, bytes.size);
        if (binary) bytes = (gm_span){"binary data", 11};
        gm_text_append(&file->texts, bytes.bytes, bytes.size);
        return (gm_cell_value){.kind = binary ? GM_CELL_BINARY : GM_CELL_WORD};
    }
    gm_label text = kind == GM_TF_INTS ? gm_format("%" PRId64, file->example.ints.items[index])
                                       : show_float(file->example.floats.items[index]);
    gm_text_append(&file->texts, text.text, strlen(text.text));
    double number = strtod(text.text, NULL);
    return (gm_cell_value){GM_CELL_NUMBER, {number, number}};
}

/* The texts move as they grow, so each cell first notes where its own starts. */
static gm_status fill_cells(gm_table_rows *rows, gm_error *err) {
    struct gm_table_file *file = &rows->file;
    gm_table_column *columns = rows->columns.items;
    for (size_t i = 0; i < rows->columns.count; i++) columns[i].text.size = 0;
    gm_text_append(&file->texts, "", 1);
    const gm_tf_feature *features = file->example.features.items;
    for (const gm_tf_feature *f = features; f < features + file->example.features.count; f++)
        for (size_t i = 0; i < GM_MIN(f->count, MOST_VALUES); i++) {
            int32_t field = field_of(rows, f, i, err), column = field < 0 ? -1 : file->columns.items[field];
            if (column < 0) continue;
            columns[column].text.size = file->texts.size;
            columns[column].value = write_value(file, f->kind, f->first + i, err);
            gm_text_append(&file->texts, "", 1);
        }
    if (file->texts.failed) return gm_out_of_memory(err);
    for (size_t i = 0; i < rows->columns.count; i++) {
        const char *text = file->texts.bytes + columns[i].text.size;
        gm_set_cell(rows, &columns[i], (gm_span){text, strlen(text)});
    }
    return GM_OK;
}

gm_status gm_next_tfrecord_row(gm_table_rows *rows, bool *ended, gm_error *err) {
    struct gm_table_file *file = &rows->file;
    gm_span record;
    GM_TRY(gm_tfrecords_next(&file->records, &record, err));
    *ended = !record.bytes;
    if (*ended) return GM_OK;
    gm_text_clear(&file->texts);
    GM_TRY(gm_blame_tfrecord(&file->records, gm_read_tf_example(record, &file->example, err), err));
    GM_TRY(gm_blame_tfrecord(&file->records, find_new_fields(rows, err), err));
    return fill_cells(rows, err);
}
