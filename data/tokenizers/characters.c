#include <stdlib.h>
#include <utf8proc.h>

#include "data/tokenizers/text_pass.h"

static gm_span characters_split(gm_span *text) {
    size_t size = text->size ? (size_t)GM_MAX(utf8proc_utf8class[(unsigned char)text->bytes[0]], 1) : 0;
    return gm_span_take(text, GM_MIN(size, text->size));
}

static bool choose_characters(gm_token *seen, size_t count, bool sentences, gm_token_set *chosen,
                              gm_vocabulary *vocabulary) {
    qsort(seen, count, sizeof *seen, gm_compare_token_texts);
    for (size_t i = 0; i < count; i++)
        if (!(sentences && gm_token_is(seen[i].text, "\n")) && !gm_token_set_add(chosen, seen[i].text)) return false;
    if (!gm_add_named_token(chosen, "\uFFFD", &vocabulary->unknown)) return false;
    return !sentences || gm_add_sentence_marks(chosen, vocabulary);
}

static gm_status characters_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                                 gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    (void)pool;
    gm_token_census census = {.methods = tokenizer->component->methods};
    gm_status status = gm_take_census(&census, request->files, err);
    if (status == GM_OK &&
        !choose_characters(census.seen.tokens.items, census.seen.tokens.count, request->sentences, chosen, vocabulary))
        status = gm_out_of_memory(err);
    request->tokens = census.count;
    gm_token_set_free(&census.seen);
    return status;
}

const gm_component gm_characters = {
    .name = "characters",
    .doc = "One token for each Unicode code point of the training text, and U+FFFD for any other.",
    .kind = &gm_kind_tokenizer,
    .methods = &(const gm_tokenizer_methods){.make = characters_make, .split = characters_split},
};
