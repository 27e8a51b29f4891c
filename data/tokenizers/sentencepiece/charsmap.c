#include "data/tokenizers/sentencepiece/charsmap.h"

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

/* Appends the replacement of the shortest start of `key` that has one. */
static bool replace(table t, gm_span key, gm_text *normalized) {
    size_t node = offset_of(unit_at(t, 0));
    for (size_t i = 0; i < key.size && key.bytes[i]; i++) {
        unsigned char byte = (unsigned char)key.bytes[i];
        uint32_t unit = unit_at(t, node ^ byte);
        if ((unit & (1U << 31 | 0xFF)) != byte) return false;
        node ^= byte ^ offset_of(unit);
        if (!(unit & 1U << 8)) continue;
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
