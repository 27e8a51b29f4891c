#include "data/tokenizers/tokenizer.h"

#include <inttypes.h>
#include <string.h>

const gm_kind gm_kind_tokenizer = {.name = "tokenizer", .doc = "Cuts text into tokens, and chooses their vocabulary."};

bool gm_add_named_token(gm_token_set *set, const char *name, int64_t *id) {
    gm_span token = {name, strlen(name)};
    if (!gm_token_set_add(set, token)) return false;
    *id = gm_token_set_find(set, token);
    return true;
}

bool gm_add_sentence_marks(gm_token_set *set, gm_vocabulary *vocabulary) {
    return (vocabulary->start >= 0 || gm_add_named_token(set, "<s>", &vocabulary->start)) &&
           (vocabulary->end >= 0 || gm_add_named_token(set, "</s>", &vocabulary->end));
}

/* They hold a space, so no word is one. */
bool gm_pad_tokens(gm_token_set *set, int64_t size) {
    for (int64_t number = (int64_t)set->tokens.count, id; (int64_t)set->tokens.count < size; number++)
        if (!gm_add_named_token(set, gm_format("<pad %" PRId64 ">", number).text, &id)) return false;
    return true;
}

bool gm_is_padding_token(gm_span token) {
    return token.size > strlen("<pad ") && memcmp(token.bytes, "<pad ", strlen("<pad ")) == 0;
}

bool gm_add_special_token(gm_pool *pool, gm_token_set *set, gm_span token, gm_vocabulary *vocabulary) {
    if (!gm_token_set_add(set, token)) return false;
    int64_t id = gm_token_set_find(set, token);
    for (size_t i = 0; i < vocabulary->special.count; i++)
        if (vocabulary->special.items[i] == id) return true;
    return GM_PUSH(pool, &vocabulary->special, id);
}

bool gm_add_special_tokens(gm_pool *pool, gm_token_set *set, gm_strings tokens, gm_vocabulary *vocabulary) {
    for (size_t i = 0; i < tokens.count; i++)
        if (!gm_add_special_token(pool, set, (gm_span){tokens.items[i], strlen(tokens.items[i])}, vocabulary))
            return false;
    return true;
}

void gm_check_special_tokens(gm_strings tokens, gm_checker *checker) {
    for (size_t i = 0; i < tokens.count; i++)
        if (!*tokens.items[i]) gm_complain(checker, "special_tokens", "item %zu is empty", i + 1);
}

gm_label gm_sentinel_name(int64_t number) { return gm_format("<extra_id_%" PRId64 ">", number); }

bool gm_add_sentinels(gm_pool *pool, gm_token_set *set, int64_t count, gm_vocabulary *vocabulary) {
    for (int64_t number = count - 1; number >= 0; number--) {
        gm_label name = gm_sentinel_name(number);
        if (!gm_add_special_token(pool, set, (gm_span){name.text, strlen(name.text)}, vocabulary)) return false;
    }
    return true;
}

bool gm_unpack_tokens(const gm_vocabulary *vocabulary, gm_token_set *set) {
    for (int64_t id = 0; id < vocabulary->count; id++)
        if (!gm_token_set_add(set, gm_token_of(vocabulary, id))) return false;
    return true;
}

gm_status gm_pack_tokens(gm_pool *pool, const gm_token_set *set, gm_vocabulary *vocabulary, gm_error *err) {
    size_t count = set->tokens.count;
    int64_t *offsets = GM_NEW(pool, int64_t, count + 1);
    if (!offsets) return gm_out_of_memory(err);
    for (size_t i = 0; i < count; i++) offsets[i + 1] = offsets[i] + (int64_t)set->tokens.items[i].text.size;
    char *bytes = GM_NEW(pool, char, (size_t)offsets[count] + 1);
    if (!bytes) return gm_out_of_memory(err);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + offsets[i], set->tokens.items[i].text.bytes, set->tokens.items[i].text.size);
    vocabulary->count = (int64_t)count;
    vocabulary->bytes = bytes;
    vocabulary->offsets = offsets;
    return GM_OK;
}

bool gm_tokenizer_fits(const gm_component *tokenizer, const gm_vocabulary *vocabulary) {
    const gm_tokenizer_methods *methods = tokenizer->methods;
    return (!methods->split && !methods->encode) || strcmp(tokenizer->name, vocabulary->tokenizer) == 0;
}

gm_status gm_make_vocabulary(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                             const gm_vocabulary **vocabulary, gm_error *err) {
    const gm_tokenizer_methods *methods = tokenizer->component->methods;
    gm_vocabulary *made = GM_NEW(pool, gm_vocabulary, 1);
    if (!made) return gm_out_of_memory(err);
    *made = gm_empty_vocabulary(tokenizer->component->name);
    *vocabulary = made;
    request->tokens = 0;
    gm_token_set chosen = {0};
    gm_status status = methods->make(pool, tokenizer, request, &chosen, made, err);
    if (status == GM_OK) status = gm_pack_tokens(pool, &chosen, made, err);
    gm_token_set_free(&chosen);
    return status;
}
