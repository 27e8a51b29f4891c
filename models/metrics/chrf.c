#include <string.h>

#include "core/base/utf8.h"
#include "models/metrics/ngrams.h"

enum { CHARACTER_ORDERS = 6, MOST_WORD_ORDERS = 2, BETA = 2 };

typedef struct {
    int64_t word_order;
} chrf;

static const gm_field chrf_fields[] = {
    {GM_INT(chrf, word_order), .range = "[0, 2]",
     .doc = "Also count n-grams of up to this many words. With 2 it is chrF++, and the metric is chrf_pp; with 1, "
            "chrf_p."},
    {0},
};

static void cut_characters(const gm_text *line, gm_text_units *units) {
    for (size_t at = 0, size; (size = gm_find_word(line, &at)) > 0;) {
        for (size_t end = at + size; at < end; at += size) {
            for (size = 1; at + size < end && gm_continues_character(line->bytes[at + size]);) size++;
            gm_add_unit(units, line->bytes + at, size);
        }
    }
}

static bool is_punctuation(char c) { return c && strchr("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", c); }

/* One mark is split off a word: its last byte, or else its first. */
static void cut_words(const gm_text *line, gm_text_units *units) {
    for (size_t at = 0, size; (size = gm_find_word(line, &at)) > 0; at += size) {
        const char *word = line->bytes + at;
        size_t first = is_punctuation(word[size - 1]) ? size - 1 : is_punctuation(word[0]);
        if (first) gm_add_unit(units, word, first);
        gm_add_unit(units, word + first, size - first);
    }
}

/* Precision and recall are each averaged over the orders that both sides have. */
static double chrf_of(const gm_ngram_counts *counts, int64_t orders) {
    double precision = 0, recall = 0, used = 0;
    for (const gm_ngram_counts *c = counts; c < counts + orders; c++) {
        if (c->hypothesis == 0 || c->reference == 0) continue;
        precision += (double)c->matches / (double)c->hypothesis;
        recall += (double)c->matches / (double)c->reference;
        used++;
    }
    return precision > 0 ? 100 * (1 + BETA * BETA) * precision * recall / (BETA * BETA * precision + recall) / used : 0;
}

static gm_status chrf_score(const void *self, const gm_text_pair *pairs, int64_t count, double *score, gm_error *err) {
    int64_t word_orders = ((const chrf *)self)->word_order, orders = CHARACTER_ORDERS + word_orders;
    gm_ngram_counts sums[CHARACTER_ORDERS + MOST_WORD_ORDERS] = {{0}}, own[CHARACTER_ORDERS + MOST_WORD_ORDERS];
    for (int64_t i = 0; i < count; i++) {
        GM_TRY(gm_count_ngrams(cut_characters, pairs[i], CHARACTER_ORDERS, own, err));
        GM_TRY(gm_count_ngrams(cut_words, pairs[i], word_orders, own + CHARACTER_ORDERS, err));
        for (int64_t n = 0; n < orders; n++) {
            /* A reference that is too short for an order does not count against the hypothesis. */
            sums[n].hypothesis += own[n].reference ? own[n].hypothesis : 0;
            sums[n].reference += own[n].reference;
            sums[n].matches += own[n].matches;
        }
    }
    *score = chrf_of(sums, orders);
    return GM_OK;
}

static const char *chrf_metric(const void *self) {
    static const char *const names[] = {"chrf", "chrf_p", "chrf_pp"};
    return names[((const chrf *)self)->word_order];
}

const gm_component gm_chrf = {
    .name = "chrf",
    .doc = "The F-score of n-grams of characters from 0 to 100, as sacrebleu gives it by default.",
    .kind = &gm_kind_scorer,
    .size = sizeof(chrf),
    .fields = chrf_fields,
    .methods = &(const gm_text_scorer_methods){chrf_metric, chrf_score}};
