#include "models/predict.h"

#include <string.h>

#include "models/decoding/decoder.h"

static void trace_variant(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_variant *variant = context;
    const gm_predictor *predictor = variant->predictor;
    gm_pass_of(g)->averaged = predictor->averaged;
    gm_pass_of(g)->task = predictor->task;
    if (predictor->task) gm_enter(g, predictor->task->name);
    if (variant->around)
        variant->around(variant, g, inputs);
    else
        variant->trace(predictor, g, inputs);
    if (predictor->task) gm_leave(g);
}

/* Plans are found by their context's address, so each variant has one lasting copy. */
static const gm_variant *lasting_copy(const gm_variant *variant) {
    gm_predictor *p = variant->predictor;
    for (size_t i = 0; i < p->variants.count; i++)
        if (memcmp(p->variants.items[i], variant, sizeof *variant) == 0) return p->variants.items[i];
    gm_variant *copy = gm_pool_copy(&p->variant_pool, variant, sizeof *variant);
    return copy && GM_PUSH(&p->variant_pool, &p->variants, copy) ? copy : NULL;
}

gm_status gm_run_prediction(gm_variant variant, const gm_array *inputs, size_t count, gm_results *results,
                            gm_error *err) {
    const gm_variant *context = lasting_copy(&variant);
    if (!context) return gm_out_of_memory(err);
    return gm_run(variant.predictor->engine, (gm_job){trace_variant, context, inputs, count}, results, err);
}

int64_t gm_rows_for(int64_t count, int64_t batch_size) {
    int64_t rows = 1;
    while (rows < count) rows *= 2;
    return GM_MIN(rows, batch_size);
}

/* Rows past the last example repeat it. A column that is not given becomes one number. */
static gm_array stack_column(gm_pool *pool, gm_questions batch, int column) {
    const gm_array *first = &batch.examples[0].columns[column];
    if (!first->data) return (gm_array){GM_SCALAR(GM_I32), GM_NEW(pool, int32_t, 1)};
    int64_t rows = gm_rows_for(batch.count, batch.batch_size);
    size_t size = (size_t)gm_bytes(&first->type);
    char *data = gm_pool_alloc(pool, (size_t)rows, size);
    for (int64_t row = 0; data && row < rows; row++)
        memcpy(data + (size_t)row * size, batch.examples[GM_MIN(row, batch.count - 1)].columns[column].data, size);
    return (gm_array){gm_type_prepend(&first->type, (gm_axis){"batch", rows}), data};
}

static gm_status predict_batch(gm_variant variant, gm_row_reader *read, gm_questions batch, gm_pool *pool,
                               gm_error *err) {
    gm_array inputs[GM_MAX_COLUMNS], outputs[GM_MAX_COLUMNS];
    int count = variant.predictor->spec->count;
    for (int i = 0; i < count; i++)
        if (!(inputs[i] = stack_column(pool, batch, i)).data) return gm_out_of_memory(err);
    gm_results results;
    GM_TRY(gm_run_prediction(variant, inputs, (size_t)count, &results, err));
    for (int64_t row = 0; row < batch.count; row++) {
        for (size_t i = 0; i < results.count; i++) outputs[i] = gm_example_of(results.arrays[i], row);
        GM_TRY(read(variant.predictor, outputs, &batch.predictions[row], err));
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
        status = predict_batch((gm_variant){.predictor = predictor, .trace = trace}, read, batch, &pool, err);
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

const gm_column *gm_token_column(const gm_data_spec *spec) { return &spec->columns[gm_find_column(spec, "input")]; }

int64_t gm_context_length(const gm_data_spec *spec) { return gm_columns(&gm_token_column(spec)->type); }

/* Inputs: some tokens, and how many the caches hold before them. */
gm_val gm_begin_decoding(const gm_predictor *predictor, gm_graph *g, const gm_val *inputs) {
    gm_pass *pass = gm_pass_of(g);
    pass->causal = true;
    pass->position = inputs[1];
    pass->capacity = gm_context_length(predictor->spec);
    return inputs[0];
}

/* Which tokens of the text the caches hold. */
typedef struct {
    gm_predictor *predictor;
    gm_trace *trace;
    int64_t first, end;
} window;

/* A long prompt goes in pieces whose sizes are powers of two, so that few plans serve all prompts. */
static int64_t piece_size(int64_t waiting) {
    int64_t size = 64;
    while (size > waiting) size /= 2;
    return size;
}

static gm_status next_logits(void *context, int32_t *tokens, int64_t count, gm_logits *logits, gm_error *err) {
    window *w = context;
    int64_t capacity = gm_context_length(w->predictor->spec);
    /* Positions are learned, so a full cache cannot slide. It starts again from its latter half. */
    if (count - w->first > capacity) w->end = w->first = count - (w->end ? GM_MAX(capacity / 2, 1) : capacity);
    while (w->end < count) {
        int64_t size = piece_size(count - w->end);
        int32_t position = (int32_t)(w->end - w->first);
        gm_array inputs[] = {{GM_TYPE(GM_I32, {"batch", 1}, {"length", size}), tokens + w->end},
                             {GM_SCALAR(GM_I32), &position}};
        gm_results results;
        GM_TRY(gm_run_prediction((gm_variant){.predictor = w->predictor, .trace = w->trace}, inputs, 2, &results, err));
        logits->count = gm_columns(&results.arrays[0].type);
        logits->values = (float *)results.arrays[0].data + (size - 1) * logits->count;
        w->end += size;
    }
    return GM_OK;
}

gm_status gm_predict_tokens(gm_predictor *predictor, gm_trace *trace, const gm_object *decoder, gm_questions questions,
                            gm_error *err) {
    for (int64_t i = 0; i < questions.count; i++) {
        const gm_array *input = &questions.examples[i].columns[gm_find_column(predictor->spec, "input")];
        gm_decoding decoding = {.prompt = input->data,
                                .prompt_length = gm_elements(&input->type),
                                .classes = gm_token_column(predictor->spec)->classes,
                                .next_logits = next_logits,
                                .context = &(window){.predictor = predictor, .trace = trace},
                                .key = gm_key_with(predictor->key, (uint64_t)questions.examples[i].number),
                                .pool = &predictor->pool};
        gm_sequence *sequence = GM_NEW(&predictor->pool, gm_sequence, 1);
        if (!sequence) return gm_out_of_memory(err);
        questions.predictions[i] = (gm_prediction){GM_ANSWER_SEQUENCES, .sequences = sequence, .count = 1};
        GM_TRY(((const gm_decoder_methods *)decoder->component->methods)->decode(decoder->self, &decoding, sequence, err));
    }
    return GM_OK;
}
