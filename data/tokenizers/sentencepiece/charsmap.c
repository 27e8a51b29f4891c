#include "data/tokenizers/sentencepiece/charsmap.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "data/files/protobuf.h"
#include "data/tokenizers/sentencepiece/model_proto.h"

enum { MARK = 200 }; /* The first number that ModelProto leaves for extensions. */

bool gm_normalize_by_graphemes(gm_pool *pool, gm_vocabulary *vocabulary) {
    const unsigned char mark[] = {(MARK << 3 & 0x7F) | 0x80, MARK << 3 >> 7, 1};
    if (gm_field_of((gm_span){vocabulary->rules, vocabulary->rules_size}, MARK).size) return true;
    char *marked = gm_pool_alloc(pool, 1, vocabulary->rules_size + sizeof mark);
    if (!marked) return false;
    memcpy(marked, vocabulary->rules, vocabulary->rules_size);
    memcpy(marked + vocabulary->rules_size, mark, sizeof mark);
    vocabulary->rules = marked;
    vocabulary->rules_size += sizeof mark;
    return true;
}

gm_span gm_grapheme_charsmap(const gm_vocabulary *vocabulary) {
    gm_span model = {vocabulary->rules, vocabulary->rules_size};
    if (!gm_field_of(model, MARK).size) return (gm_span){0};
    return gm_field_of(gm_field_of(model, MODEL_NORMALIZER), NORMALIZER_CHARSMAP);
}

/* In protobuf, a later field replaces an earlier one. */
void gm_add_model_without_charsmap(gm_text *model, const gm_vocabulary *vocabulary) {
    const char empty[] = {MODEL_NORMALIZER << 3 | GM_WIRE_DELIMITED, 2, NORMALIZER_CHARSMAP << 3 | GM_WIRE_DELIMITED,
                          0};
    gm_text_append(model, vocabulary->rules, vocabulary->rules_size);
    gm_text_append(model, empty, sizeof empty);
}

/* A table is the size of a double-array trie, its 32-bit units, and then the replacements, each ended by a NUL. */
typedef struct {
    gm_span units, replacements;
} table;

static table table_in(gm_span charsmap) {
    uint32_t size = 0;
    if (charsmap.size >= sizeof size) memcpy(&size, gm_span_take(&charsmap, sizeof size).bytes, sizeof size);
    gm_span units = gm_span_take(&charsmap, GM_MIN(size, charsmap.size));
    return (table){units, charsmap};
}

/* Outside the table, one that matches no byte. */
static uint32_t unit_at(table t, size_t index) {
    uint32_t unit = 1U << 31;
    if (index < t.units.size / sizeof unit) memcpy(&unit, t.units.bytes + index * sizeof unit, sizeof unit);
    return unit;
}

static uint32_t offset_of(uint32_t unit) { return (unit >> 10) << ((unit & 1U << 9) >> 6); }

static bool is_value(uint32_t unit) { return unit >> 31; }
static bool has_value(uint32_t unit) { return unit >> 8 & 1; }

static bool stays_within(table t, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = unit_at(t, i);
        size_t node = i ^ offset_of(unit);
        if (is_value(unit) && i > 0) continue;
        if ((node | 0xFF) >= count) return false;
        if (has_value(unit) && (unit_at(t, node) & INT32_MAX) >= t.replacements.size) return false;
    }
    return count > 0;
}

/* The library has room for only so many matches of one text, which a circle of nodes would pass. Each round gives
 * every node the most that lie below it, as far as that is known. */
static bool has_few_matches(table t, size_t count, uint8_t *below) {
    enum { MOST_MATCHES = 32, MOST_ROUNDS = 256 };
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool grew = false;
        for (size_t i = 0; i < count; i++) {
            uint32_t unit = unit_at(t, i);
            if (is_value(unit)) continue;
            int matches = has_value(unit) + below[i ^ offset_of(unit)];
            uint8_t *parent = &below[i ^ (unit & 0xFF)];
            if (matches > MOST_MATCHES) return false;
            if (matches > *parent) *parent = (uint8_t)matches, grew = true;
        }
        if (!grew) return true;
    }
    return false;
}

gm_status gm_check_charsmap(gm_span charsmap, gm_error *err) {
    table t = table_in(charsmap);
    size_t count = t.units.size / sizeof(uint32_t);
    uint8_t *below = calloc((count | 0xFF) + 1, 1);
    if (!below) return gm_out_of_memory(err);
    bool sound = t.replacements.size > 0 && stays_within(t, count) && has_few_matches(t, count, below);
    free(below);
    return sound ? GM_OK : gm_fail(err, GM_E_DATA, "its table for normalizing text is damaged");
}

/* Appends the replacement of the shortest start of `key` that has one. */
static bool replace(table t, gm_span key, gm_text *normalized) {
    size_t node = offset_of(unit_at(t, 0));
    for (size_t i = 0; i < key.size && key.bytes[i]; i++) {
        unsigned char byte = (unsigned char)key.bytes[i];
        uint32_t unit = unit_at(t, node ^ byte);
        if ((unit & (1U << 31 | 0xFF)) != byte) return false;
        node ^= byte ^ offset_of(unit);
        if (!has_value(unit)) continue;
        size_t at = GM_MIN(unit_at(t, node) & INT32_MAX, t.replacements.size);
        const char *replacement = t.replacements.bytes + at;
        gm_text_append(normalized, replacement, strnlen(replacement, t.replacements.size - at));
        return true;
    }
    return false;
}

/* A byte that is not UTF-8 stands alone. */
static gm_span take_character(gm_span *text, utf8proc_int32_t *code) {
    utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text->bytes, (utf8proc_ssize_t)text->size, code);
    if (size < 1) *code = 0;
    return gm_span_take(text, (size_t)GM_MAX(size, 1));
}

static gm_span take_grapheme(gm_span *text) {
    gm_span rest = *text;
    utf8proc_int32_t last, next, state = 0;
    size_t size = take_character(&rest, &last).size;
    for (; rest.size; last = next) {
        size_t more = take_character(&rest, &next).size;
        if (utf8proc_grapheme_break_stateful(last, next, &state)) break;
        size += more;
    }
    return gm_span_take(text, size);
}

void gm_add_normalized(gm_text *normalized, gm_span charsmap, gm_span text) {
    const size_t longest_whole = 5;
    table t = table_in(charsmap);
    while (text.size) {
        gm_span grapheme = take_grapheme(&text);
        if (grapheme.size <= longest_whole && replace(t, grapheme, normalized)) continue;
        while (grapheme.size) {
            utf8proc_int32_t code;
            gm_span character = take_character(&grapheme, &code);
            if (!replace(t, character, normalized)) gm_text_append(normalized, character.bytes, character.size);
        }
    }
}
