#include "bindings/run/infer_table.h"

gm_status gm_infer_table_open(gm_infer_table *table, const char *path, gm_error *err) {
    gm_table_encoder *encoder = &table->encoder;
    GM_TRY(gm_reader_open_any(path, &table->reader, err));
    table->path = gm_reader_facts(table->reader)->size > 0 ? path : NULL;
    table->rows = (gm_table_rows){&table->dialect, .paths = {&table->path, 1}, .lent = table->reader};
    GM_TRY(gm_table_encoder_open(encoder, table->schema, err));
    table->numbers = GM_NEW(&encoder->pool, float, (size_t)encoder->numbers);
    table->ids = GM_NEW(&encoder->pool, int32_t, (size_t)encoder->ids);
    if (!table->numbers || !table->ids) return gm_out_of_memory(err);
    GM_TRY(gm_want_features(encoder, NULL, &table->rows, err));
    gm_span ahead;
    GM_TRY(gm_reader_peek(table->reader, 1, &ahead, err));
    /* A pipe may well bring nothing. */
    table->ended = ahead.size == 0 && gm_reader_facts(table->reader)->size < 0;
    if (table->ended) gm_tell(table->listener, GM_WARNING, "%s holds no input", gm_show_table(&table->rows).text);
    return table->path ? gm_look_for_columns(&table->rows, err) : GM_OK;
}

static gm_status give_column(const gm_data_spec *spec, const char *name, int64_t count, void *data, gm_array *columns,
                             gm_error *err) {
    int index = gm_find_column(spec, name);
    if (count != (index < 0 ? 0 : gm_elements(&spec->columns[index].type)))
        return gm_fail(err, GM_E_CHECKPOINT, "the model's column '%s' is not as its table gives it", name);
    if (index >= 0) columns[index] = (gm_array){spec->columns[index].type, data};
    return GM_OK;
}

gm_status gm_infer_table_next(gm_infer_table *table, const gm_data_spec *spec, gm_array *columns, gm_error *err) {
    if (table->ended) return GM_OK;
    GM_TRY(gm_next_row(&table->rows, &table->ended, err));
    if (table->ended) {
        if (!table->count) gm_tell(table->listener, GM_WARNING, "%s has no rows", gm_show_table(&table->rows).text);
        gm_tell_litter(&table->rows, table->listener);
        gm_tell_unseen(&table->encoder, &table->rows, table->listener);
        return GM_OK;
    }
    table->count++;
    GM_TRY(gm_encode_features(&table->encoder, &table->rows, table->numbers, table->ids, err));
    GM_TRY(give_column(spec, "input", table->encoder.numbers, table->numbers, columns, err));
    return give_column(spec, "ids", table->encoder.ids, table->ids, columns, err);
}

void gm_infer_table_close(gm_infer_table *table) {
    gm_table_rows_close(&table->rows);
    gm_reader_close(table->reader);
    gm_table_encoder_close(&table->encoder);
}
