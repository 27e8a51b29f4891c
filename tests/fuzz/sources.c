#include "tests/fuzz/sources.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "bindings/lua/experiment.h"
#include "bindings/run/infer_input.h"
#include "bindings/run/infer_table.h"
#include "core/base/checksum.h"
#include "core/base/files.h"
#include "core/train/train.h"
#include "data/sources/tabular.h"
#include "data/tokenizers/sentencepiece/pieces.h"
#include "data/tokenizers/sentencepiece/to_json.h"

static const gm_train *train_of(const fuzz_case *c) {
    static gm_experiment *experiments[FUZZ_MOST_CASES];
    gm_experiment **experiment = &experiments[c - fuzz_cases];
    if (*experiment) return gm_experiment_train(*experiment)->self;
    gm_text text = {0}, problems = {0};
    gm_text_add(&text,
                "OTHER, BATCH = nil, batch { size = 3, passes = 1 }\n%s\n"
                "train.model, train.steps = classifier {}, 1\n"
                "train.data = SOURCE | shuffle {} | BATCH\n"
                "train.eval_data = (OTHER or SOURCE) | batch { size = 4 }\n",
                c->config);
    gm_experiment_request request = {.text = gm_text_get(&text), .text_name = c->name};
    if (gm_experiment_load(&request, experiment, &problems) != GM_OK) fuzz_fail("%s", gm_text_get(&problems));
    gm_text_free(&text);
    return gm_experiment_train(*experiment)->self;
}

/* Of the id at this place in an example. */
static int64_t classes_at(const gm_column *column, int64_t place) {
    for (int64_t i = 0; i < column->feature_count; place -= column->features[i++].slots)
        if (place < column->features[i].slots) return column->features[i].classes;
    return column->classes;
}

static void check_values(const gm_column *column, gm_array array) {
    if (strcmp(column->name, "objects") == 0) return; /* Its words are a packed list, not ids. */
    for (int64_t i = 0, count = gm_elements(&array.type); i < count; i++) {
        if (array.type.dtype == GM_F32) {
            float value = ((const float *)array.data)[i];
            bool bounded = column->low < column->high;
            if (!isfinite(value) || (bounded && (value < column->low || value > column->high)))
                fuzz_fail("the column %s holds %g", column->name, (double)value);
            continue;
        }
        int64_t id = ((const int32_t *)array.data)[i], classes = classes_at(column, i % gm_columns(&array.type));
        if (classes && (id < -1 || id >= classes))
            fuzz_fail("the column %s holds %" PRId64 ", with %" PRId64 " classes", column->name, id, classes);
    }
}

/* Gives a checksum of its values. */
static uint32_t check_batch(const gm_data_spec *spec, const gm_batch *batch) {
    uint32_t checksum = 0;
    FUZZ_CHECK(batch->size <= spec->batch_size);
    for (int i = 0; batch->size && i < spec->count; i++) {
        check_values(&spec->columns[i], batch->columns[i]);
        checksum = gm_crc32c(checksum, batch->columns[i].data, (size_t)gm_bytes(&batch->columns[i].type));
    }
    return checksum;
}

static gm_status read_pass(gm_stream *stream, bool training, gm_error *err) {
    GM_TRY(gm_stream_seek(stream, &(gm_cursor){{0}}, err));
    gm_batch batch = {0};
    gm_cursor last;
    uint32_t checksum;
    do {
        last = batch.next;
        GM_TRY(gm_stream_next(stream, &batch, err));
        checksum = check_batch(gm_stream_spec(stream), &batch);
    } while (batch.size && !gm_is_end(&batch.next));
    if (!training) return GM_OK;
    if (gm_stream_seek(stream, &last, err) != GM_OK || gm_stream_next(stream, &batch, err) != GM_OK)
        fuzz_fail("the last batch cannot be read again: %s", err->text);
    FUZZ_CHECK(check_batch(gm_stream_spec(stream), &batch) == checksum);
    return GM_OK;
}

static gm_status evaluate(const gm_train *train, const gm_data_spec *spec, gm_error *err) {
    gm_stream *stream;
    GM_TRY(gm_stream_open(train->eval_data, &(gm_data_options){.model_spec = spec}, &stream, err));
    gm_status status = read_pass(stream, false, err);
    gm_stream_close(stream);
    return status;
}

static gm_status infer_rows(gm_infer_table *table, const gm_data_spec *spec, gm_error *err) {
    GM_TRY(gm_infer_table_open(table, "input", err));
    while (!table->ended) {
        gm_array columns[GM_MAX_COLUMNS] = {0};
        GM_TRY(gm_infer_table_next(table, spec, columns, err));
        for (int i = 0; i < spec->count; i++)
            if (columns[i].data) check_values(&spec->columns[i], columns[i]);
    }
    return GM_OK;
}

static gm_status infer_examples(gm_infer_input *input, const gm_train *train, const gm_data_spec *spec, gm_error *err) {
    if (gm_find_column(spec, "ids") >= 0) GM_TRY(gm_infer_ids_open(&input->with_ids, spec, train->data.items[0], err));
    GM_TRY(gm_infer_input_open(input, "input", err));
    for (;;) {
        gm_array example;
        GM_TRY(gm_infer_input_next(input, &example, err));
        if (!example.data) return GM_OK;
        check_values(input->column, example);
        if (input->with_ids.column) check_values(input->with_ids.column, input->with_ids.ids);
        gm_text text = {0};
        if (input->codec) gm_decode(input->codec, example.data, gm_elements(&example.type), &text);
        gm_text_free(&text);
    }
}

static gm_status infer(const gm_train *train, const gm_data_spec *spec, gm_error *err) {
    const char *schema = NULL;
    for (int i = 0; i < spec->count && !schema; i++) schema = spec->columns[i].table;
    if (schema) {
        gm_infer_table table = {schema, .dialect = gm_dialect_of(train->data)};
        gm_status status = infer_rows(&table, spec, err);
        gm_infer_table_close(&table);
        return status;
    }
    gm_codec codec = {0};
    const gm_column *column = &spec->columns[gm_find_column(spec, "input")];
    gm_infer_input input = {column, .codec = column->vocabulary ? &codec : NULL};
    gm_status status = input.codec ? gm_codec_open(&codec, column->vocabulary, err) : GM_OK;
    if (status == GM_OK) status = infer_examples(&input, train, spec, err);
    gm_infer_input_close(&input);
    gm_codec_close(&codec);
    return status;
}

/* An export reads a SentencePiece model once more, with the project's own code. */
static void export_pieces(const gm_vocabulary *vocabulary) {
    if (!vocabulary || strcmp(vocabulary->tokenizer, gm_sentencepiece.name) != 0) return;
    if (gm_is_plain_unigram(vocabulary)) json_decref(gm_unigram_json(vocabulary));
}

void fuzz_source(const fuzz_case *c) {
    const gm_train *train = train_of(c);
    gm_error err = {{0}}, evaluation = {{0}}, inference = {{0}};
    gm_stream *stream;
    if (!fuzz_accepted(gm_stream_open(train->data, &(gm_data_options){.training = true}, &stream, &err), err.text))
        return;
    const gm_data_spec *spec = gm_stream_spec(stream);
    if (fuzz_accepted(read_pass(stream, true, &err), err.text)) {
        fuzz_accepted(evaluate(train, spec, &evaluation), evaluation.text);
        if (gm_is_file("input")) fuzz_accepted(infer(train, spec, &inference), inference.text);
        export_pieces(spec->columns[0].vocabulary);
    }
    gm_stream_close(stream);
}
