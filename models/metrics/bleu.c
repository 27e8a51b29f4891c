#include <math.h>
#include <string.h>

#include "models/metrics/ngrams.h"

enum { ORDERS = 4 };

static void take_over(gm_text *text, gm_text next) {
    next.failed |= text->failed;
    gm_text_free(text);
    *text = next;
}

static void replace(gm_text *text, const char *old, const char *with) {
    gm_text next = {0};
    for (size_t at = 0, size = strlen(old); at < text->size;) {
        bool found = text->size - at >= size && memcmp(text->bytes + at, old, size) == 0;
        gm_text_append(&next, found ? with : text->bytes + at, found ? strlen(with) : 1);
        at += found ? size : 1;
    }
    take_over(text, next);
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_stop(char c) { return c == '.' || c == ','; }

typedef enum { SYMBOL, STOP_AFTER_OTHER, STOP_BEFORE_OTHER, HYPHEN_AFTER_DIGIT, RULES } rule;

/* Whether the rule matches these two bytes. That for symbols takes only the first. */
static bool matches(rule r, char first, char second) {
    switch (r) {
    case SYMBOL: return first && strchr("!\"#$%&()*+/:;<=>?@[\\]^_`{|}~", first);
    case STOP_AFTER_OTHER: return !is_digit(first) && is_stop(second);
    case STOP_BEFORE_OTHER: return is_stop(first) && !is_digit(second);
    default: return is_digit(first) && second == '-';
    }
}

/* Puts spaces around the marks that it matches. As with a regular expression, matches do not overlap. */
static void apply_rule(gm_text *text, rule r) {
    gm_text next = {0};
    size_t size = r == SYMBOL ? 1 : 2, mark = r == STOP_AFTER_OTHER || r == HYPHEN_AFTER_DIGIT;
    for (size_t at = 0; at < text->size;) {
        const char *c = text->bytes + at;
        bool found = at + size <= text->size && matches(r, c[0], c[size - 1]);
        for (size_t i = 0; i < (found ? size : 1); i++, at++) {
            bool is_mark = found && i == mark;
            gm_text_append(&next, is_mark ? (char[]){' ', c[i], ' '} : c + i, is_mark ? 3 : 1);
        }
    }
    take_over(text, next);
}

/* The tokens of mteval-v13a. */
static void cut_13a(const gm_text *line, gm_text_units *units) {
    static const char *const replacements[][2] = {{"<skipped>", ""}, {"-\n", ""},   {"&quot;", "\""},
                                                  {"&amp;", "&"},    {"&lt;", "<"}, {"&gt;", ">"}};
    gm_text text = {0};
    gm_text_append(&text, " ", 1);
    gm_text_append(&text, gm_text_get(line), line->size);
    gm_text_append(&text, " ", 1);
    for (size_t i = 0; i < GM_COUNT(replacements); i++) replace(&text, replacements[i][0], replacements[i][1]);
    for (rule r = 0; r < RULES; r++) apply_rule(&text, r);
    for (size_t at = 0, size; (size = gm_find_word(&text, &at)) > 0; at += size)
        gm_add_unit(units, text.bytes + at, size);
    units->text.failed |= text.failed;
    gm_text_free(&text);
}

static double bleu_of(const gm_ngram_counts *counts) {
    if (counts[0].matches == 0 || counts[ORDERS - 1].hypothesis == 0) return 0;
    double log_precisions = 0, smoothed = 1;
    for (int n = 0; n < ORDERS; n++) {
        if (counts[n].matches == 0) smoothed /= 2;
        log_precisions +=
            log((counts[n].matches ? (double)counts[n].matches : smoothed) / (double)counts[n].hypothesis);
    }
    double log_brevity = fmin(0, 1 - (double)counts[0].reference / (double)counts[0].hypothesis);
    return 100 * exp(log_brevity + log_precisions / ORDERS);
}

static gm_status bleu_score(const void *self, const gm_text_pair *pairs, int64_t count, double *score, gm_error *err) {
    (void)self;
    gm_ngram_counts sums[ORDERS] = {{0}}, own[ORDERS];
    for (int64_t i = 0; i < count; i++) {
        GM_TRY(gm_count_ngrams(cut_13a, pairs[i], ORDERS, own, err));
        for (int n = 0; n < ORDERS; n++) {
            sums[n].hypothesis += own[n].hypothesis;
            sums[n].reference += own[n].reference;
            sums[n].matches += own[n].matches;
        }
    }
    *score = bleu_of(sums);
    return GM_OK;
}

static const char *bleu_metric(const void *self) {
    (void)self;
    return "bleu";
}

const gm_component gm_bleu = {.name = "bleu",
                              .doc = "Corpus BLEU from 0 to 100, as sacrebleu gives it by default.",
                              .kind = &gm_kind_scorer,
                              .methods = &(const gm_text_scorer_methods){bleu_metric, bleu_score}};
