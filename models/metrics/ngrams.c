#include "models/metrics/ngrams.h"

#include <stdlib.h>
#include <string.h>

/* The bytes of the white space that starts at `at`, by Python's rule; 0 if there is none. */
static size_t blank_size(const gm_text *text, size_t at) {
    static const char *const wide[] = {"\xC2\x85", "\u00A0", "\u1680", "\u2028",
                                       "\u2029",   "\u202F", "\u205F", "\u3000"};
    const unsigned char *c = (const unsigned char *)text->bytes + at;
    size_t left = text->size - at;
    if (*c < 0x80) return *c == ' ' || (*c >= '\t' && *c <= '\r') || (*c >= 0x1C && *c <= 0x1F);
    if (left >= 3 && c[0] == 0xE2 && c[1] == 0x80 && c[2] >= 0x80 && c[2] <= 0x8A) return 3; /* U+2000 to U+200A */
    for (size_t i = 0; i < GM_COUNT(wide); i++)
        if (left >= strlen(wide[i]) && memcmp(c, wide[i], strlen(wide[i])) == 0) return strlen(wide[i]);
    return 0;
}

size_t gm_find_word(const gm_text *text, size_t *start) {
    while (*start < text->size && blank_size(text, *start)) *start += blank_size(text, *start);
    size_t end = *start;
    while (end < text->size && !blank_size(text, end)) end++;
    return end - *start;
}

void gm_add_unit(gm_text_units *units, const char *bytes, size_t size) {
    gm_text_append(&units->text, bytes, size);
    gm_text_append(&units->text, " ", 1);
    units->count++;
}

typedef struct {
    const char *start;
    size_t size;
} ngram;

static int compare(const void *a, const void *b) {
    const ngram *x = a, *y = b;
    return x->size != y->size ? (x->size > y->size) - (x->size < y->size) : memcmp(x->start, y->start, x->size);
}

static const char *next_unit(const char *at) {
    while (*at != ' ') at++;
    return at + 1;
}

/* Sorted. Gives their number. */
static int64_t list_ngrams(const gm_text_units *units, int64_t n, ngram *ngrams) {
    int64_t count = units->count - n + 1;
    if (count <= 0) return 0;
    const char *start = units->text.bytes, *end = start;
    for (int64_t i = 1; i < n; i++) end = next_unit(end);
    for (int64_t i = 0; i < count; i++, start = next_unit(start)) {
        end = next_unit(end);
        ngrams[i] = (ngram){start, (size_t)(end - start)};
    }
    qsort(ngrams, (size_t)count, sizeof *ngrams, compare);
    return count;
}

/* `scratch` has room for the units of both. */
static gm_ngram_counts count_order(const gm_text_units *hypothesis, const gm_text_units *reference, int64_t n,
                                   ngram *scratch) {
    ngram *ours = scratch, *theirs = scratch + hypothesis->count;
    gm_ngram_counts counts = {list_ngrams(hypothesis, n, ours), list_ngrams(reference, n, theirs), 0};
    for (int64_t i = 0, j = 0; i < counts.hypothesis && j < counts.reference;) {
        int order = compare(&ours[i], &theirs[j]);
        counts.matches += order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    return counts;
}

gm_status gm_count_ngrams(gm_unit_cutter *cut, gm_text_pair pair, int64_t orders, gm_ngram_counts *counts,
                          gm_error *err) {
    gm_text_units hypothesis = {0}, reference = {0};
    cut(pair.hypothesis, &hypothesis);
    cut(pair.reference, &reference);
    ngram *scratch = malloc((size_t)(hypothesis.count + reference.count + 1) * sizeof *scratch);
    bool ready = scratch && !hypothesis.text.failed && !reference.text.failed;
    for (int64_t n = 1; ready && n <= orders; n++) counts[n - 1] = count_order(&hypothesis, &reference, n, scratch);
    free(scratch);
    gm_text_free(&hypothesis.text);
    gm_text_free(&reference.text);
    return ready ? GM_OK : gm_out_of_memory(err);
}
