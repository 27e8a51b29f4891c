#include <stdlib.h>
#include <utf8proc.h>

#include "data/tokenizers/tokenizer.h"

typedef struct {
    int64_t min_count, max_size;
} words;

static const gm_field words_fields[] = {
    {GM_INT(words, min_count), .def.i = 1, .range = "[1, inf)", .doc = "Words used less often than this are <unk>."},
    {GM_INT(words, max_size), .range = "[0, inf)",
     .doc = "The most tokens in the vocabulary, with <unk> and the end of line; 0 for no limit."},
    {0},
};

static void words_check(const void *object, gm_checker *checker) {
    const words *self = object;
    if (self->max_size == 1 || self->max_size == 2)
        gm_complain(checker, "max_size",
                    "leaves no room for a word beside <unk> and the end of line; expected 0, or 3 or more");
}

/* The size of the white space at `at`, or 0. It is the white space of Python's str.split, which corpora assume. */
static size_t space_size(const char *at, const char *end) {
    unsigned char first = (unsigned char)*at;
    if (first < 0x80) return (first >= '\t' && first <= '\r') || (first >= 0x1C && first <= ' ');
    utf8proc_int32_t character;
    utf8proc_ssize_t size = utf8proc_iterate((const unsigned char *)at, end - at, &character);
    if (size < 1) return 0;
    const utf8proc_property_t *property = utf8proc_get_property(character);
    bool space = property->category == UTF8PROC_CATEGORY_ZS || property->bidi_class == UTF8PROC_BIDI_CLASS_WS ||
                 property->bidi_class == UTF8PROC_BIDI_CLASS_B;
    return space ? (size_t)size : 0;
}

static gm_span words_split(gm_span *text) {
    const char *end = text->bytes + text->size;
    for (size_t size; text->size > 0 && (size = space_size(text->bytes, end)) > 0;) {
        gm_span space = gm_span_take(text, size);
        if (space.bytes[0] == '\n') return space;
    }
    size_t size = 0;
    while (size < text->size && space_size(text->bytes + size, end) == 0) size++;
    return gm_span_take(text, size);
}

static int most_used_first(const void *a, const void *b) {
    int64_t left = ((const gm_token *)a)->uses, right = ((const gm_token *)b)->uses;
    return left == right ? gm_compare_token_texts(a, b) : left > right ? -1 : 1;
}

static bool words_choose(const void *object, gm_token *seen, size_t count, gm_token_set *chosen) {
    const words *self = object;
    if (!gm_token_set_add(chosen, (gm_span){GM_UNKNOWN_WORD, sizeof GM_UNKNOWN_WORD - 1})) return false;
    if (!gm_token_set_add(chosen, (gm_span){"\n", 1})) return false;
    qsort(seen, count, sizeof *seen, most_used_first);
    size_t limit = self->max_size > 0 ? (size_t)self->max_size : SIZE_MAX;
    for (size_t i = 0; i < count && seen[i].uses >= self->min_count && chosen->tokens.count < limit; i++)
        if (!gm_token_set_add(chosen, seen[i].text)) return false;
    return true;
}

const gm_component gm_words = {
    .name = "words",
    .doc = "One token for each word between white space, one for the end of a line, and <unk> for any other word.",
    .kind = &gm_kind_tokenizer,
    .size = sizeof(words),
    .fields = words_fields,
    .check = words_check,
    .methods =
        &(const gm_tokenizer_methods){
            .unknown = GM_UNKNOWN_WORD, .separator = " ", .split = words_split, .choose = words_choose},
};
