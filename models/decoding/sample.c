/* Decoders that follow one hypothesis. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "models/decoding/decoder.h"

typedef struct {
    int64_t max_tokens, min_tokens, top_k;
    double temperature; /* Stays 0 for `greedy`. */
} sample;

static const gm_field greedy_fields[] = {GM_LENGTH_FIELDS(sample), {0}};

static const gm_field sample_fields[] = {
    GM_LENGTH_FIELDS(sample),
    {GM_REAL(sample, temperature), .def.r = 1, .range = "[0, inf)",
     .doc = "Divides the logits; 0: always the likeliest token."},
    {GM_INT(sample, top_k), .range = "[0, inf)", .doc = "Draw only among this many of the likeliest tokens; 0: all."},
    {0},
};

/* The device ranks by insertion, so beyond this a sort on the host is quicker. */
enum { MOST_RANKED = 1024 };

static int64_t kept_tokens(const sample *s) { return s->temperature > 0 ? s->top_k : 1; }

/* One candidate more stands in for a barred end. */
static gm_search sample_search(const void *self) {
    const sample *s = self;
    int64_t kept = kept_tokens(s);
    return (gm_search){1, kept && kept < MOST_RANKED ? kept + (s->min_tokens > 0) : 0, s->max_tokens, 1};
}

static int by_falling_value(const void *a, const void *b) {
    float x = *(const float *)a, y = *(const float *)b;
    return (x < y) - (x > y);
}

/* Of logits that tie with the last one kept, the first ones are kept. */
static void keep_top(gm_logits logits, int64_t kept, float *scratch) {
    if (kept == 0 || kept >= logits.count) return;
    memcpy(scratch, logits.values, (size_t)logits.count * sizeof *scratch);
    qsort(scratch, (size_t)logits.count, sizeof *scratch, by_falling_value);
    float least = scratch[kept - 1];
    int64_t ties = 0;
    while (ties < kept && scratch[kept - 1 - ties] == least) ties++;
    for (int64_t i = 0; i < logits.count; i++)
        if (logits.values[i] < least || (logits.values[i] == least && ties-- <= 0)) logits.values[i] = -INFINITY;
}

/* `fallback` takes whatever rounding has left over. */
static int32_t draw(const float *probabilities, int64_t count, double uniform, int32_t fallback) {
    for (int32_t i = 0; i < count; i++) {
        uniform -= probabilities[i];
        if (uniform < 0) return i;
    }
    return fallback;
}

/* `scratch` has room for the candidates. */
static gm_status extend_row(const sample *s, gm_decoding *d, int64_t row, const gm_trail **trail, float *scratch,
                            gm_error *err) {
    const gm_candidates *next = &d->candidates[row];
    int64_t count = *trail ? (*trail)->count : 0;
    for (int64_t i = 0; count < s->min_tokens && i < next->logits.count; i++)
        if (gm_candidate_id(next, i) == d->end) next->logits.values[i] = -INFINITY;
    keep_top(next->logits, kept_tokens(s), scratch);
    int32_t best;
    GM_TRY(gm_softmax(next->logits, s->temperature, scratch, &best, err));
    int32_t drawn = draw(scratch, next->logits.count, gm_random_real(d->keys[row], (uint64_t)count), best);
    d->chosen[row] = gm_candidate_id(next, drawn);
    d->sequences[row].score += next->logits.values[drawn] - next->log_sum;
    *trail = gm_extend_trail(d, *trail, d->chosen[row]);
    return *trail ? GM_OK : gm_out_of_memory(err);
}

static gm_status sample_decode(const void *self, gm_decoding *d, gm_error *err) {
    const gm_trail **trails = GM_NEW(&d->scratch, const gm_trail *, (size_t)d->examples);
    float *scratch = NULL;
    for (int64_t i = 0, unfinished = d->examples; i < d->tokens && unfinished > 0; i++) {
        GM_TRY(d->step(d, err));
        if (!scratch) scratch = GM_NEW(&d->scratch, float, (size_t)d->candidates->logits.count);
        if (!trails || !scratch) return gm_out_of_memory(err);
        for (int64_t row = 0; row < d->examples; row++) {
            if (trails[row] && trails[row]->token == d->end) continue;
            GM_TRY(extend_row(self, d, row, &trails[row], scratch, err));
            unfinished -= d->chosen[row] == d->end;
        }
    }
    for (int64_t row = 0; row < d->examples; row++) GM_TRY(gm_follow_trail(d, trails[row], &d->sequences[row], err));
    return GM_OK;
}

static const gm_decoder_methods sample_methods = {sample_search, sample_decode};

const gm_component gm_greedy = {.name = "greedy",
                                .doc = "Always takes the likeliest token.",
                                .kind = &gm_kind_decoding,
                                .size = sizeof(sample),
                                .fields = greedy_fields,
                                .methods = &sample_methods};

const gm_component gm_sample = {.name = "sample",
                                .doc = "Draws each token at random, by the model's probabilities.",
                                .kind = &gm_kind_decoding,
                                .size = sizeof(sample),
                                .fields = sample_fields,
                                .methods = &sample_methods};
