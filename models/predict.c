#include "models/predict.h"

#include "models/decoding/decoder.h"

static void trace_in_task(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_predictor *predictor = context;
    gm_pass_of(g)->task = predictor->task;
    gm_enter(g, predictor->task->name);
    predictor->trace(predictor, g, inputs);
    gm_leave(g);
}

gm_status gm_run_prediction(gm_predictor *predictor, gm_trace *trace, const gm_array *inputs, size_t count,
                            gm_results *results, gm_error *err) {
    predictor->trace = trace;
    return gm_run(predictor->engine, (gm_job){predictor->task ? trace_in_task : trace, predictor, inputs, count},
                  results, err);
}

gm_status gm_predict_class(gm_predictor *predictor, gm_trace *trace, const gm_array *input, gm_prediction *prediction,
                           gm_error *err) {
    gm_array batch = {gm_type_prepend(&input->type, (gm_axis){"batch", 1}), input->data};
    gm_results results;
    GM_TRY(gm_run_prediction(predictor, trace, &batch, 1, &results, err));
    gm_logits logits = {results.arrays[0].data, gm_columns(&results.arrays[0].type)};
    int32_t *best = GM_NEW(&predictor->pool, int32_t, 1);
    float *probabilities = GM_NEW(&predictor->pool, float, (size_t)logits.count);
    if (!best || !probabilities) return gm_out_of_memory(err);
    GM_TRY(gm_softmax(logits, 1, probabilities, best, err));
    *prediction = (gm_prediction){best, 1, .probabilities = probabilities};
    return GM_OK;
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
        GM_TRY(gm_run_prediction(w->predictor, w->trace, inputs, 2, &results, err));
        logits->count = gm_columns(&results.arrays[0].type);
        logits->values = (float *)results.arrays[0].data + (size - 1) * logits->count;
        w->end += size;
    }
    return GM_OK;
}

gm_status gm_predict_tokens(gm_predictor *predictor, gm_trace *trace, const gm_object *decoder, const gm_array *input,
                            gm_prediction *prediction, gm_error *err) {
    const gm_column *tokens = gm_token_column(predictor->spec);
    gm_decoding decoding = {.prompt = input->data,
                            .prompt_length = gm_elements(&input->type),
                            .classes = tokens->classes,
                            .next_logits = next_logits,
                            .context = &(window){.predictor = predictor, .trace = trace},
                            .key = predictor->key,
                            .pool = &predictor->pool};
    return ((const gm_decoder_methods *)decoder->component->methods)->decode(decoder->self, &decoding, prediction, err);
}
