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

/* As gm_parse_criteo_row wants it: with a label, tabs, a newline, and room after that. Gives whether it had a label. */
static bool make_row(gm_infer_ids *input, gm_span line) {
    char mark = memchr(line.bytes, '\t', line.size) ? '\t' : ',';
    size_t cells = 1;
    for (size_t i = 0; i < line.size; i++) cells += line.bytes[i] == mark;
    bool labelled = cells != input->layout.names.count - 1;
    gm_text_clear(&input->row);
    if (!labelled) gm_text_add(&input->row, "0\t");
    for (size_t i = 0; i < line.size; i++)
        gm_text_append(&input->row, line.bytes[i] == mark ? "\t" : &line.bytes[i], 1);
    gm_text_add(&input->row, "\n%8s", "");
    return labelled;
}

/* Values go by position, so only a header with the features in their order is one. */
static bool is_header(const gm_infer_ids *input) {
    const char *at = input->row.bytes + strcspn(input->row.bytes, "\t\n");
    for (size_t i = 1; i < input->layout.names.count; i++) {
        size_t size = strlen(input->layout.names.items[i]);
        if (*at++ != '\t' || strncasecmp(at, input->layout.names.items[i], size) != 0) return false;
        at += size;
    }
    return *at == '\n';
}

static gm_status parse_row(gm_infer_ids *input, gm_span line, gm_array *numbers, gm_error *err) {
    if (line.size == 0) return GM_OK;
    bool labelled = make_row(input, line);
    if (input->row.failed) return gm_out_of_memory(err);
    if (input->rows++ == 0 && is_header(input)) return GM_OK;
    gm_span row = {input->row.bytes, input->row.size - 8};
    gm_count_raw_ids(&input->layout, row, &input->raw_ids, &input->all_ids);
    bool raw = gm_criteo_reads_raw(input->criteo, input->raw_ids, input->all_ids);
    gm_criteo_example example = {&(int32_t){0}, input->numbers.data, input->ids.data, -1};
    gm_status status = gm_parse_criteo_row(&input->layout, row, raw, &example, err);
    if (status == GM_OK) *numbers = input->numbers;
    return gm_context(err, status, "column %" PRId64, example.cell + labelled);
}

gm_status gm_infer_ids_parse(gm_infer_ids *input, gm_span line, gm_array *example, gm_error *err) {
    if (input->criteo) return parse_row(input, line, example, err);
    GM_TRY(gm_read_numbers(line, &input->values, err));
    return input->values.values.count ? gm_infer_ids_take(input, &input->values, example, err) : GM_OK;
}

void gm_infer_ids_close(gm_infer_ids *input) {
    gm_text_free(&input->row);
    gm_pool_free(&input->values.pool);
    gm_pool_free(&input->pool);
}
