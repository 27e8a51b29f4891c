/* T5's pretraining objective: random_spans_noise_mask and noise_span_to_unique_sentinel of its preprocessors. */
#include <inttypes.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/stages/permutation.h"
#include "data/tokenizers/tokenizer.h"

enum { INPUT, TARGET, COLUMNS };

typedef struct {
    double noise_density, mean_span_length;
} span_corruption;

static const gm_field span_corruption_fields[] = {
    {GM_REAL(span_corruption, noise_density), .def.r = 0.15, .range = "(0, 1)", .doc = "The share of tokens hidden."},
    {GM_REAL(span_corruption, mean_span_length), .def.r = 3, .range = "[1, inf)",
     .doc = "Tokens in a hidden span, on average."},
    {0},
};

typedef struct {
    gm_vocabulary vocabulary;
    gm_token_set tokens;
    int32_t *sentinels;
    int32_t *window[COLUMNS]; /* As the source gives it. */
    bool *ends_span;
} span_corruption_state;

typedef struct {
    int64_t noise, spans;
} extent;

/* T5 rounds in single precision, and halves to even. A lone token stays as it is. */
static extent noise_in(const span_corruption *self, int64_t length) {
    int64_t noise = GM_MIN(GM_MAX(llrintf((float)length * (float)self->noise_density), 1), length - 1);
    int64_t spans = llrintf((float)noise / (float)self->mean_span_length);
    return (extent){noise, GM_MAX(GM_MIN(spans, length - noise), 1)};
}

static int32_t sentinel_id(const gm_token_set *tokens, int64_t number) {
    gm_label name = gm_sentinel_name(number);
    return gm_token_set_find(tokens, (gm_span){name.text, strlen(name.text)});
}

/* A vocabulary that lacks sentinels, or marks for a sequence's ends, gets them at its top. */
static gm_status complete_vocabulary(gm_stage *stage, int64_t spans, gm_error *err) {
    span_corruption_state *state = stage->state;
    gm_vocabulary *vocabulary = &state->vocabulary;
    *vocabulary = *stage->spec.columns[INPUT].vocabulary;
    if (!gm_unpack_tokens(vocabulary, &state->tokens)) return gm_out_of_memory(err);
    if (stage->options->model_spec)
        return vocabulary->end >= 0
                   ? GM_OK
                   : gm_fail(err, GM_E_SHAPE, "the model's vocabulary has no token that ends a sequence");
    int64_t wanted = sentinel_id(&state->tokens, 0) < 0 ? GM_MIN(GM_MAX(spans, GM_T5_SENTINELS), GM_MOST_SENTINELS) : 0;
    if (!gm_add_sentence_marks(&state->tokens, vocabulary) ||
        !gm_add_sentinels(stage->pool, &state->tokens, wanted, vocabulary))
        return gm_out_of_memory(err);
    return gm_pack_tokens(stage->pool, &state->tokens, vocabulary, err);
}

static gm_status find_sentinels(gm_stage *stage, int64_t length, int64_t spans, gm_error *err) {
    span_corruption_state *state = stage->state;
    state->sentinels = GM_NEW(stage->pool, int32_t, (size_t)spans);
    if (!state->sentinels) return gm_out_of_memory(err);
    for (int64_t i = 0; i < spans; i++) {
        state->sentinels[i] = sentinel_id(&state->tokens, i);
        if (state->sentinels[i] < 0)
            return gm_fail(err, GM_E_SHAPE,
                           "a window of %" PRId64 " tokens needs %" PRId64 " sentinels, but the vocabulary has %" PRId64
                           "; shorten the windows, or raise mean_span_length",
                           length, spans, i);
    }
    gm_token_set_free(&state->tokens);
    return GM_OK;
}

static gm_status prepare(gm_stage *stage, gm_error *err) {
    gm_column *columns = stage->spec.columns;
    if (stage->spec.count != COLUMNS || !columns[INPUT].vocabulary || columns[INPUT].ragged ||
        columns[INPUT].type.rank != 1 || columns[TARGET].vocabulary != columns[INPUT].vocabulary)
        return gm_fail(err, GM_E_SHAPE, "it works on windows of tokens, as text and corpus give them");
    int64_t length = gm_columns(&columns[INPUT].type), widths[COLUMNS] = {0}, spans = 0;
    if (length < 2) return gm_fail(err, GM_E_SHAPE, "it needs windows of at least 2 tokens");
    /* Evaluation ends with a shorter window, and that may round to more spans. */
    for (int64_t size = stage->options->training ? length : 1; size <= length; size++) {
        extent e = noise_in(stage->object->self, size);
        spans = GM_MAX(spans, e.spans);
        widths[INPUT] = GM_MAX(widths[INPUT], size - e.noise + e.spans + 1);
        widths[TARGET] = GM_MAX(widths[TARGET], e.noise + e.spans + 1);
    }
    GM_TRY(complete_vocabulary(stage, spans, err));
    GM_TRY(find_sentinels(stage, length, spans, err));
    const gm_vocabulary *vocabulary = &((span_corruption_state *)stage->state)->vocabulary;
    for (int i = 0; i < COLUMNS; i++)
        columns[i] = (gm_column){columns[i].name,          GM_TYPE(GM_I32, {"length", widths[i]}), vocabulary->count,
                                 .vocabulary = vocabulary, .preparation.marks_end = true,          .ragged = true};
    return GM_OK;
}

static gm_status span_corruption_open(gm_stage *stage, gm_error *err) {
    return gm_blame(stage->object, NULL, prepare(stage, err), err);
}

static gm_status span_corruption_load(gm_stage *stage, gm_error *err) {
    span_corruption_state *state = stage->state;
    size_t length = (size_t)gm_columns(&stage->before->spec.columns[INPUT].type);
    for (int i = 0; i < COLUMNS; i++) state->window[i] = GM_NEW(stage->pool, int32_t, length);
    state->ends_span = GM_NEW(stage->pool, bool, length);
    return state->window[INPUT] && state->window[TARGET] && state->ends_span ? GM_OK : gm_out_of_memory(err);
}

/* Cuts `count` tokens into `spans` that are not empty, each way as likely as any other. */
static void cut_at_random(gm_key key, int64_t count, int64_t spans, bool *ends_span) {
    memset(ends_span, 0, (size_t)count);
    for (int64_t i = 0; i < spans - 1; i++) ends_span[gm_permute(key, (uint64_t)i, (uint64_t)count - 1)] = true;
    if (count > 0) ends_span[count - 1] = true;
}

/* Kept and hidden spans alternate, starting with a kept one. Each column has its own, and sentinels for the other's. */
static void corrupt(const gm_stage *stage, gm_key key, const int32_t *tokens, int64_t length, int32_t *const *rows) {
    const span_corruption_state *state = stage->state;
    extent e = noise_in(stage->object->self, length);
    bool *ends_span[COLUMNS] = {state->ends_span, state->ends_span + length - e.noise};
    cut_at_random(gm_key_with(key, INPUT), length - e.noise, e.spans, ends_span[INPUT]);
    cut_at_random(gm_key_with(key, TARGET), e.noise, e.spans, ends_span[TARGET]);
    int64_t sizes[COLUMNS] = {0};
    for (int64_t at = 0, span = 0; at < length; span++) {
        int own = span % 2 ? TARGET : INPUT, other = span % 2 ? INPUT : TARGET;
        rows[other][sizes[other]++] = state->sentinels[span / 2];
        do rows[own][sizes[own]++] = tokens[at++];
        while (!*ends_span[own]++);
    }
    for (int i = 0; i < COLUMNS; i++) {
        rows[i][sizes[i]++] = (int32_t)state->vocabulary.end;
        while (sizes[i] < gm_columns(&stage->spec.columns[i].type)) rows[i][sizes[i]++] = -1;
    }
}

static gm_status span_corruption_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                      gm_error *err) {
    const span_corruption_state *state = stage->state;
    gm_type type = gm_type_prepend(&stage->before->spec.columns[INPUT].type, (gm_axis){"batch", 1});
    gm_array window[GM_MAX_COLUMNS] = {{type, state->window[INPUT]}, {type, state->window[TARGET]}};
    /* Stored runs resume through this key: it must never change. */
    gm_key key = gm_key_named(stage->options->seed, stage->object->component->name);
    for (int64_t i = 0; i < count; i++) {
        gm_key drawn = gm_key_with(gm_key_with(key, (uint64_t)picks[i].pass), (uint64_t)picks[i].index);
        GM_TRY(gm_methods_of(stage->before)->read(stage->before, &picks[i], 1, window, err));
        /* In evaluation, the source's targets tell which tokens are padding or were in the window before. */
        int64_t first = 0, end = gm_columns(&type);
        while (end > 1 && state->window[TARGET][end - 1] < 0) end--;
        while (first < end - 1 && state->window[TARGET][first] < 0) first++;
        int32_t *rows[COLUMNS] = {gm_example_of(columns[INPUT], i).data, gm_example_of(columns[TARGET], i).data};
        corrupt(stage, drawn, state->window[INPUT] + first, end - first, rows);
    }
    return GM_OK;
}

static void span_corruption_close(gm_stage *stage) {
    gm_token_set_free(&((span_corruption_state *)stage->state)->tokens);
}

const gm_component gm_span_corruption = {
    .name = "span_corruption",
    .doc = "T5's pretraining task: hides random spans of a window behind sentinels, and makes them the target.",
    .kind = &gm_kind_data,
    .size = sizeof(span_corruption),
    .fields = span_corruption_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_EXAMPLES, sizeof(span_corruption_state), .open = span_corruption_open,
                                         .load = span_corruption_load, .read = span_corruption_read,
                                         .close = span_corruption_close},
};
