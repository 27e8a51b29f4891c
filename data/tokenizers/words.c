#include <inttypes.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "data/tokenizers/text_pass.h"
#include "data/tokenizers/word_file.h"

typedef struct {
    int64_t min_count, size, size_multiple;
    const char *file;
} words;

static const gm_field words_fields[] = {
    {GM_INT(words, min_count), .def.i = 1, .range = "[1, inf)", .doc = "Words used less often than this are <unk>."},
    {GM_INT(words, size), .range = "[0, inf)",
     .doc = "The most tokens in the vocabulary, with <unk> and the others that are not words; 0: no limit."},
    {GM_INT(words, size_multiple), .def.i = 1, .range = "[1, 1000000]",
     .doc = "Then pads the vocabulary to a multiple of this."},
    {GM_FILE(words, file), .optional = true,
     .doc = "A vocabulary to load in place of building one: OpenNMT's list of tokens, or SentencePiece's .vocab."},
    {0},
};

static void words_check(const void *object, gm_checker *checker) {
    const words *self = object;
    if (self->size == 1 || self->size == 2)
        gm_complain(checker, "size",
                    "leaves no room for a word beside <unk> and the end of line; expected 0, or 3 or more");
    const char *idle = self->min_count > 1 ? "min_count" : self->size ? "size" : NULL;
    if (self->file && idle) gm_complain(checker, idle, "is for building a vocabulary, but file is taken as it stands");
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

static void words_spell(gm_span token, gm_text *text) {
    const char *last = text->size > 0 ? &text->bytes[text->size - 1] : "\n";
    if (*last != '\n' && *last != ' ') gm_text_append(text, " ", 1);
    gm_text_append(text, token.bytes, token.size);
}

/* `a` and `b` point to places in the set's list, which is in order of first use. */
static int most_used_first(const void *a, const void *b, void *ties_by_first_use) {
    const gm_token *left = *(const gm_token *const *)a, *right = *(const gm_token *const *)b;
    if (left->uses != right->uses) return left->uses > right->uses ? -1 : 1;
    return *(const bool *)ties_by_first_use ? (left > right) - (left < right) : gm_compare_token_texts(left, right);
}

/* Sentences get OpenNMT's order, in which <unk> is still to come. */
static bool choose_words(const words *self, gm_token_set *seen, bool sentences, gm_token_set *chosen) {
    size_t count = seen->tokens.count, limit = self->size > 0 ? (size_t)self->size - sentences : SIZE_MAX;
    const gm_token **order = GM_NEW(&seen->pool, const gm_token *, count);
    if (!order) return false;
    for (size_t i = 0; i < count; i++) order[i] = &seen->tokens.items[i];
    qsort_r((void *)order, count, sizeof(const gm_token *), most_used_first, &sentences);
    for (size_t i = 0; i < count && order[i]->uses >= self->min_count && chosen->tokens.count < limit; i++) {
        gm_span word = order[i]->text;
        if (!gm_token_is(word, "\n") && !gm_token_is(word, GM_UNKNOWN_WORD) && !gm_token_set_add(chosen, word))
            return false;
    }
    return true;
}

static gm_status build_words(const gm_object *tokenizer, gm_vocabulary_request *request, gm_token_set *chosen,
                             gm_vocabulary *vocabulary, gm_error *err) {
    const words *self = tokenizer->self;
    if (request->sentences && self->size > 0 && self->size < 5)
        return gm_fail(err, GM_E_CONFIG,
                       "the tokenizer's size leaves no room for a word beside <blank>, <s>, </s> and <unk>; "
                       "expected 0, or 5 or more");
    bool fits = request->sentences ? gm_start_word_list(chosen, vocabulary)
                                   : gm_add_named_token(chosen, GM_UNKNOWN_WORD, &vocabulary->unknown) &&
                                         gm_token_set_add(chosen, (gm_span){"\n", 1});
    gm_token_census census = {.methods = tokenizer->component->methods};
    gm_status status = fits ? gm_take_census(&census, request->files, err) : gm_out_of_memory(err);
    if (status == GM_OK && !choose_words(self, &census.seen, request->sentences, chosen))
        status = gm_out_of_memory(err);
    request->tokens = census.count;
    gm_token_set_free(&census.seen);
    return status;
}

static gm_status words_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                            gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    (void)pool;
    const words *self = tokenizer->self;
    GM_TRY(self->file ? gm_read_word_file(self->file, request->listener, chosen, vocabulary, err)
                      : build_words(tokenizer, request, chosen, vocabulary, err));
    int64_t to_come = vocabulary->unknown < 0, id;
    for (int64_t i = 0; ((int64_t)chosen->tokens.count + to_come) % self->size_multiple != 0; i++)
        if (!gm_add_named_token(chosen, gm_format("averyunlikelytoken%" PRId64, i).text, &id))
            return gm_out_of_memory(err);
    return gm_add_named_token(chosen, GM_UNKNOWN_WORD, &vocabulary->unknown) ? GM_OK : gm_out_of_memory(err);
}

const gm_component gm_words = {
    .name = "words",
    .doc = "One token for each word between white space, one for the end of a line, and <unk> for any other word.",
    .kind = &gm_kind_tokenizer,
    .size = sizeof(words),
    .fields = words_fields,
    .check = words_check,
    .methods = &(const gm_tokenizer_methods){.make = words_make, .split = words_split, .spell = words_spell},
};
