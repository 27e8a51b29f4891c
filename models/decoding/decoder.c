#include "models/decoding/decoder.h"

#include <math.h>

const gm_kind gm_kind_decoding = {.name = "decoding", .doc = "Picks the tokens that a model generates."};

gm_status gm_softmax(gm_logits logits, double temperature, float *probabilities, int32_t *best, gm_error *err) {
    *best = 0;
    for (int32_t i = 1; i < logits.count; i++)
        if (logits.values[i] > logits.values[*best]) *best = i;
    double top = logits.values[*best], sum = 0;
    for (int32_t i = 0; i < logits.count; i++) {
        double below = logits.values[i] - top;
        if (isnan(below)) return gm_fail(err, GM_E_DATA, "the model's output is not a finite number");
        probabilities[i] = temperature > 0 ? (float)exp(below / temperature) : (float)(i == *best);
        sum += probabilities[i];
    }
    for (int32_t i = 0; i < logits.count; i++) probabilities[i] = (float)(probabilities[i] / sum);
    return GM_OK;
}

const gm_trail *gm_extend_trail(gm_decoding *decoding, const gm_trail *trail, int32_t token) {
    gm_trail *longer = GM_NEW(&decoding->scratch, gm_trail, 1);
    if (longer) *longer = (gm_trail){trail, token, trail ? trail->count + 1 : 1};
    return longer;
}

gm_status gm_follow_trail(const gm_decoding *decoding, const gm_trail *trail, gm_sequence *sequence, gm_error *err) {
    if (trail && trail->token == decoding->end) trail = trail->before;
    sequence->count = trail ? trail->count : 0;
    int32_t *ids = GM_NEW(decoding->lasting, int32_t, (size_t)sequence->count);
    if (!ids) return gm_out_of_memory(err);
    for (; trail; trail = trail->before) ids[trail->count - 1] = trail->token;
    sequence->ids = ids;
    return GM_OK;
}

gm_status gm_score_sequences(gm_decoding *decoding, gm_error *err) {
    float **scores = GM_NEW(&decoding->scratch, float *, (size_t)decoding->examples);
    if (!scores) return gm_out_of_memory(err);
    for (int64_t row = 0; row < decoding->examples; row++) {
        gm_sequence *sequence = &decoding->sequences[row];
        sequence->token_scores = scores[row] = GM_NEW(decoding->lasting, float, (size_t)sequence->count + 1);
        if (!scores[row]) return gm_out_of_memory(err);
    }
    for (int64_t i = 0; i < decoding->tokens; i++) {
        GM_TRY(decoding->step(decoding, err));
        for (int64_t row = 0; row < decoding->examples; row++) {
            gm_sequence *sequence = &decoding->sequences[row];
            if (i >= sequence->count + (decoding->end >= 0)) continue;
            const gm_candidates *next = &decoding->candidates[row];
            decoding->chosen[row] = i < sequence->count ? sequence->ids[i] : decoding->end;
            double score = next->logits.values[decoding->chosen[row]] - next->log_sum;
            scores[row][i] = (float)score;
            sequence->score += score;
        }
    }
    return GM_OK;
}
