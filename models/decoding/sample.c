#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "models/decoding/decoder.h"

typedef struct {
    int64_t tokens, top_k;
    double temperature;
} sample;

static const gm_field sample_fields[] = {
    {GM_INT(sample, tokens), .def.i = 200, .range = "[1, 1e8]", .doc = "How many tokens to generate."},
    {GM_REAL(sample, temperature), .def.r = 1, .range = "[0, inf)",
     .doc = "Divides the logits; 0: always the likeliest token."},
    {GM_INT(sample, top_k), .range = "[0, inf)", .doc = "Draw only among this many of the likeliest tokens; 0: all."},
    {0},
};

static int by_falling_value(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x < y) - (x > y);
}

/* Logits that tie with the last one kept are kept too. */
static void keep_top(gm_logits logits, int64_t kept, float *scratch) {
    if (kept == 0 || kept >= logits.count) return;
    memcpy(scratch, logits.values, (size_t)logits.count * sizeof *scratch);
    qsort(scratch, (size_t)logits.count, sizeof *scratch, by_falling_value);
    for (int64_t i = 0; i < logits.count; i++)
        if (logits.values[i] < scratch[kept - 1]) logits.values[i] = -INFINITY;
}

/* `fallback` takes whatever rounding has left over. */
static int32_t draw(const float *probabilities, int64_t count, double uniform, int32_t fallback) {
    for (int32_t i = 0; i < count; i++) {
        uniform -= probabilities[i];
        if (uniform < 0) return i;
    }
    return fallback;
}

static gm_status sample_decode(const void *self, const gm_decoding *d, gm_sequence *sequence, gm_error *err) {
    const sample *s = self;
    int32_t *tokens = GM_NEW(d->pool, int32_t, (size_t)(d->prompt_length + s->tokens));
    float *probabilities = GM_NEW(d->pool, float, (size_t)d->classes);
    if (!tokens || !probabilities) return gm_out_of_memory(err);
    memcpy(tokens, d->prompt, (size_t)d->prompt_length * sizeof *tokens);
    for (int64_t i = 0; i < s->tokens; i++) {
        gm_logits logits;
        int32_t best;
        GM_TRY(d->next_logits(d->context, tokens, d->prompt_length + i, &logits, err));
        keep_top(logits, s->top_k, probabilities);
        GM_TRY(gm_softmax(logits, s->temperature, probabilities, &best, err));
        tokens[d->prompt_length + i] = draw(probabilities, logits.count, gm_random_real(d->key, (uint64_t)i), best);
    }
    *sequence = (gm_sequence){.ids = tokens + d->prompt_length, .count = s->tokens};
    return GM_OK;
}

const gm_component gm_sample = {.name = "sample",
                                .doc = "Draws each token at random, by the model's probabilities.",
                                .kind = &gm_kind_decoder,
                                .size = sizeof(sample),
                                .fields = sample_fields,
                                .methods = &(const gm_decoder_methods){sample_decode}};
