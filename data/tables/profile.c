#include "data/tables/profile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/random.h"

enum { SAMPLE_SIZE = 8192, MOST_PLAIN_NUMBERS = 1000 };

/* Welford's sums, and a reservoir sample. */
static bool measure(gm_profile *p, double number) {
    double change = number - p->mean;
    p->mean += change / (double)++p->measured;
    p->squares += change * (number - p->mean);
    p->low = p->measured == 1 ? number : fmin(p->low, number);
    p->high = p->measured == 1 ? number : fmax(p->high, number);
    p->has_fractions = p->has_fractions || number != floor(number);
    if (p->sample.count < SAMPLE_SIZE) return GM_PUSH(&p->pool, &p->sample, number);
    uint64_t place = gm_key_with(0, (uint64_t)p->measured) % (uint64_t)p->measured;
    if (place < SAMPLE_SIZE) p->sample.items[place] = number;
    return true;
}

static size_t count_above(const gm_token_set *set, int64_t uses) {
    size_t count = 0;
    for (size_t i = 0; i < set->tokens.count; i++) count += set->tokens.items[i].uses > uses;
    return count;
}

static bool forget_rare_values(gm_profile *p) {
    int64_t rare = 1;
    while (2 * count_above(&p->values, rare) > p->values.tokens.count) rare += 1 + rare / 4;
    gm_token_set kept = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < p->values.tokens.count; i++) {
        gm_token token = p->values.tokens.items[i];
        if (token.uses <= rare) continue;
        fits = gm_token_set_add(&kept, token.text);
        if (fits) kept.tokens.items[kept.tokens.count - 1].uses = token.uses;
    }
    gm_token_set_free(&p->values);
    p->values = kept;
    p->has_forgotten = true;
    return fits;
}

static bool is_phrase(gm_span text) {
    int spaces = 0;
    for (size_t i = 0; i < text.size; i++) spaces += text.bytes[i] == ' ';
    return spaces >= 2;
}

static bool is_quantity(gm_span text) {
    size_t number = strspn(text.bytes, "-0123456789.,");
    return number > 0 && number < text.size && text.size - number <= 6 && !strpbrk(text.bytes + number, "0123456789");
}

static bool count_value(gm_profile *p, gm_span text, gm_cell_kind kind, gm_observation how) {
    size_t known = p->values.tokens.count;
    if (!p->kinds[GM_CELL_WORD] && !how.is_category && known >= MOST_PLAIN_NUMBERS) return true;
    if (!gm_token_set_add(&p->values, gm_category_of(text))) return false;
    bool is_new = p->values.tokens.count > known;
    p->has_repeats = p->has_repeats || !is_new;
    p->distinct_words += is_new && kind == GM_CELL_WORD;
    p->quantities += is_new && kind == GM_CELL_WORD && !how.is_category && is_quantity(text);
    p->phrases += is_new && is_phrase(text);
    return p->values.tokens.count < how.most_values || forget_rare_values(p);
}

gm_status gm_observe_cell(gm_profile *p, gm_table_rows *rows, size_t column, gm_observation how, gm_error *err) {
    gm_span text = rows->columns.items[column].text;
    if (!text.size || (!how.is_label && gm_may_mean_missing(text))) return GM_OK;
    gm_cell_kind kind = GM_CELL_WORD;
    double number = 0;
    bool fits = true, failed = !how.is_category && gm_cell_number(rows, column, &kind, &number, err) != GM_OK;
    if (failed && !p->fault) fits = (p->fault = gm_pool_string(&p->pool, err->text));
    p->present++;
    if (p->kinds[kind]++ == 0) {
        gm_blame_cell(rows, column, gm_fail(err, GM_E_DATA, "%s", gm_show_span(text).text), err);
        fits = fits && (p->first[kind] = gm_pool_string(&p->pool, err->text));
    }
    if (!failed && !how.held_out && (kind == GM_CELL_NUMBER || kind == GM_CELL_DATE)) fits = fits && measure(p, number);
    return fits && count_value(p, text, kind, how) ? GM_OK : gm_out_of_memory(err);
}

bool gm_merge_spellings(gm_profile *p) {
    if (!p->kinds[GM_CELL_WORD]) return true;
    gm_name_index merged = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < p->values.tokens.count; i++) {
        gm_token token = p->values.tokens.items[i];
        int32_t twin = token.text.size > 2 ? gm_find_name(&merged, token.text) : -1;
        if (twin < 0) fits = gm_index_name(&merged, token.text);
        if (fits && twin < 0) merged.exact.tokens.items[merged.exact.tokens.count - 1].uses = token.uses;
        if (twin >= 0) merged.exact.tokens.items[twin].uses += token.uses;
        p->distinct_words -= twin >= 0;
    }
    gm_token_set_free(&p->values);
    p->values = merged.exact;
    merged.exact = (gm_token_set){0};
    gm_name_index_free(&merged);
    return fits;
}

void gm_profile_free(gm_profile *profile) {
    gm_token_set_free(&profile->values);
    gm_pool_free(&profile->pool);
}
