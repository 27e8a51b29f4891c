#include "models/predict.h"

#include <string.h>

#include "models/decoding/decoder.h"
#include "models/decoding/plans.h"

/* Rows past the last example repeat it. A column that is not given becomes one number. */
static gm_array stack_column(gm_pool *pool, gm_questions batch, int column) {
    const gm_array *first = &batch.examples[0].columns[column];
    if (!first->data) return (gm_array){GM_SCALAR(GM_I32), GM_NEW(pool, int32_t, 1)};
    int64_t rows = gm_power_of_two(batch.count, batch.batch_size);
    size_t size = (size_t)gm_bytes(&first->type);
    char *data = gm_pool_alloc(pool, (size_t)rows, size);
    for (int64_t row = 0; data && row < rows; row++)
        memcpy(data + (size_t)row * size, batch.examples[GM_MIN(row, batch.count - 1)].columns[column].data, size);
    return (gm_array){gm_type_prepend(&first->type, (gm_axis){"batch", rows}), data};
}

static gm_status predict_batch(gm_predictor *predictor, gm_trace *trace, gm_row_reader *read, gm_questions batch,
                               gm_pool *pool, gm_error *err) {
    gm_array inputs[GM_MAX_COLUMNS], outputs[GM_MAX_COLUMNS];
    int count = predictor->spec->count;
    for (int i = 0; i < count; i++)
        if (!(inputs[i] = stack_column(pool, batch, i)).data) return gm_out_of_memory(err);
    gm_results results;
    GM_TRY(gm_run_prediction(predictor, (gm_job){trace, predictor, inputs, (size_t)count}, 0, &results, err));
    for (int64_t row = 0; row < batch.count; row++) {
        for (size_t i = 0; i < results.count; i++) outputs[i] = gm_example_of(results.arrays[i], row);
        GM_TRY(read(predictor, outputs, &batch.predictions[row], err));
    }
    return GM_OK;
}

gm_status gm_predict_rows(gm_predictor *predictor, gm_trace *trace, gm_row_reader *read, gm_questions questions,
                          gm_error *err) {
    gm_status status = GM_OK;
    for (int64_t first = 0; status == GM_OK && first < questions.count; first += questions.batch_size) {
        gm_questions batch = {questions.examples + first, questions.predictions + first,
                              GM_MIN(questions.batch_size, questions.count - first), questions.batch_size};
        gm_pool pool = {0};
        status = predict_batch(predictor, trace, read, batch, &pool, err);
        gm_pool_free(&pool);
    }
    return status;
}

gm_status gm_read_class(gm_predictor *predictor, const gm_array *outputs, gm_prediction *prediction, gm_error *err) {
    gm_logits logits = {outputs->data, gm_elements(&outputs->type)};
    float *probabilities = GM_NEW(&predictor->pool, float, (size_t)logits.count);
    if (!probabilities) return gm_out_of_memory(err);
    *prediction = (gm_prediction){GM_ANSWER_CLASS, .values = probabilities, .count = logits.count};
    return gm_softmax(logits, 1, probabilities, &prediction->label, err);
}

gm_status gm_read_values(gm_predictor *predictor, const gm_array *outputs, gm_prediction *prediction, gm_error *err) {
    const float *values = gm_pool_copy(&predictor->pool, outputs->data, (size_t)gm_bytes(&outputs->type));
    if (!values) return gm_out_of_memory(err);
    *prediction = (gm_prediction){GM_ANSWER_VALUES, .values = values, .count = gm_elements(&outputs->type)};
    for (int64_t i = 0; i < prediction->count; i++)
        if (!isfinite(values[i])) return gm_fail(err, GM_E_DATA, "the model's output is not a finite number");
    return GM_OK;
}

gm_val gm_given_column(const gm_predictor *predictor, const gm_val *inputs, const char *name) {
    int column = gm_find_column(predictor->spec, name);
    return column < 0 ? GM_ABSENT : inputs[column];
}
