#include "bindings/run/infer_ids.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

gm_status gm_infer_ids_open(gm_infer_ids *input, const gm_data_spec *spec, const gm_object *source, gm_error *err) {
    const gm_type *numbers = &spec->columns[gm_find_column(spec, "input")].type;
    input->column = &spec->columns[gm_find_column(spec, "ids")];
    input->numbers = (gm_array){*numbers, GM_NEW(&input->pool, float, (size_t)gm_elements(numbers))};
    input->ids =
        (gm_array){input->column->type, GM_NEW(&input->pool, int32_t, (size_t)gm_elements(&input->column->type))};
    if (!input->numbers.data || !input->ids.data) return gm_out_of_memory(err);
    if (source->component != &gm_criteo) return GM_OK;
    input->criteo = source;
    GM_TRY(gm_criteo_layout_of(&input->pool, source, &input->layout, err));
    bool fits =
        input->layout.numbers == gm_elements(numbers) && input->layout.table_count == input->column->feature_count;
    for (int64_t i = 0; fits && i < input->layout.table_count; i++)
        fits = input->layout.tables[i].slots == input->column->features[i].slots &&
               input->layout.tables[i].rows == input->column->features[i].classes;
    return fits ? GM_OK : gm_fail(err, GM_E_CONFIG, "train.data has other features than the model was trained on");
}

gm_status gm_infer_ids_take(gm_infer_ids *input, const gm_numbers *given, gm_array *example, gm_error *err) {
    int64_t count = (int64_t)given->values.count;
    int64_t numbers = gm_elements(&input->numbers.type), slots = gm_elements(&input->ids.type);
    if (count != numbers + slots)
        return gm_fail(err, GM_E_DATA, "expected %" PRId64 " numbers and then %" PRId64 " ids, got %" PRId64 " values",
                       numbers, slots, count);
    const double *values = given->values.items;
    int64_t at = 0;
    for (; at < numbers; at++) ((float *)input->numbers.data)[at] = (float)values[at];
    for (const gm_id_feature *f = input->column->features; at < count; f++) {
        for (int64_t end = at + f->slots; at < end; at++) {
            if (values[at] < -1 || values[at] >= (double)f->classes || values[at] != floor(values[at]))
                return gm_fail(err, GM_E_DATA,
                               "value %" PRId64 " is %s, but %s has ids from 0 to %" PRId64 ", or -1 for none", at + 1,
                               gm_show_real(values[at]).text, f->name, f->classes - 1);
            ((int32_t *)input->ids.data)[at - numbers] = (int32_t)values[at];
        }
    }
    *example = input->numbers;
    return GM_OK;
}

/* On a pipe, the first row must be answered before a second shows the delimiter. */
static gm_status open_rows(gm_infer_ids *input, gm_reader *reader, gm_error *err) {
    gm_span ahead;
    input->rows = (gm_csv_columns){.csv.reader = reader, .names = input->layout.names, .any_label = "0"};
    GM_TRY(gm_reader_peek(reader, 1, &ahead, err));
    for (const char *mark = ",;\t"; gm_reader_facts(reader)->size < 0 && *mark; mark++)
        if (memchr(ahead.bytes, *mark, ahead.size)) input->rows.csv.delimiter = *mark;
    return gm_csv_columns_open(&input->rows, err);
}

gm_status gm_infer_ids_next_row(gm_infer_ids *input, gm_reader *reader, gm_array *numbers, gm_error *err) {
    if (!input->rows.csv.reader) GM_TRY(open_rows(input, reader, err));
    gm_span row;
    GM_TRY(gm_csv_columns_next(&input->rows, &row, err));
    if (!row.bytes) return GM_OK;
    gm_count_raw_ids(&input->layout, row, &input->raw_ids, &input->all_ids);
    bool raw;
    gm_criteo_example example = {&(int32_t){0}, input->numbers.data, input->ids.data, -1};
    gm_status status = gm_criteo_reads_raw(input->criteo, input->column, input->raw_ids, input->all_ids, &raw, err);
    if (status == GM_OK) status = gm_parse_criteo_row(&input->layout, row, raw, &example, err);
    if (status == GM_OK) *numbers = input->numbers;
    return gm_csv_columns_blame(&input->rows, example.cell, status, err);
}

gm_status gm_infer_ids_parse(gm_infer_ids *input, gm_span line, gm_array *example, gm_error *err) {
    GM_TRY(gm_read_numbers(line, &input->values, err));
    return input->values.values.count ? gm_infer_ids_take(input, &input->values, example, err) : GM_OK;
}

void gm_infer_ids_close(gm_infer_ids *input) {
    gm_csv_columns_close(&input->rows);
    gm_pool_free(&input->values.pool);
    gm_pool_free(&input->pool);
}
