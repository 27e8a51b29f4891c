#include "data/tokenizers/tokenizer.h"

#include <string.h>

#include "data/components.h"

const gm_kind gm_kind_tokenizer = {.name = "tokenizer", .doc = "Cuts text into tokens, and chooses their vocabulary."};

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

gm_status gm_make_vocabulary(gm_pool *pool, const gm_object *tokenizer, gm_token_set *seen, gm_vocabulary *vocabulary,
                             gm_error *err) {
    const gm_tokenizer_methods *methods = tokenizer->component->methods;
    gm_token_set chosen = {0};
    bool fits = methods->choose(tokenizer->self, seen->tokens.items, seen->tokens.count, &chosen);
    *vocabulary = (gm_vocabulary){.tokenizer = tokenizer->component->name, .unknown = -1};
    if (methods->unknown)
        vocabulary->unknown = gm_token_set_find(&chosen, (gm_span){methods->unknown, strlen(methods->unknown)});
    gm_status status = fits ? gm_pack_tokens(pool, &chosen, vocabulary, err) : gm_out_of_memory(err);
    gm_token_set_free(&chosen);
    return status;
}

static const gm_tokenizer_methods *find_tokenizer(const char *name) {
    for (const gm_component *const *each = gm_data_components; *each; each++)
        if ((*each)->kind == &gm_kind_tokenizer && strcmp((*each)->name, name) == 0) return (*each)->methods;
    return NULL;
}

/* A vocabulary may come from a file, so nothing about its tokens is taken on trust. */
gm_status gm_codec_open(gm_codec *codec, const gm_vocabulary *vocabulary, gm_error *err) {
    *codec = (gm_codec){vocabulary, .methods = find_tokenizer(vocabulary->tokenizer)};
    if (!codec->methods)
        return gm_fail(err, GM_E_DATA, "the vocabulary needs the tokenizer '%s', which this gimlet does not have",
                       vocabulary->tokenizer);
    for (int64_t i = 0; i < vocabulary->count; i++)
        if (!gm_token_set_add(&codec->tokens, gm_token_of(vocabulary, i))) return gm_out_of_memory(err);
    if ((int64_t)codec->tokens.tokens.count != vocabulary->count)
        return gm_fail(err, GM_E_DATA, "the vocabulary is damaged: it holds a token twice");
    bool has_unknown = vocabulary->unknown >= 0 && vocabulary->unknown < vocabulary->count;
    for (int byte = 0; byte < 256 && !has_unknown; byte++)
        if (codec->methods->unknown || !codec->tokens.by_byte[byte])
            return gm_fail(err, GM_E_DATA, "the vocabulary is damaged: it has no token for unknown text");
    return GM_OK;
}

void gm_codec_close(gm_codec *codec) { gm_token_set_free(&codec->tokens); }

int32_t gm_encode(const gm_codec *codec, gm_span token, gm_unknowns *unknowns) {
    int32_t id = gm_token_set_find(&codec->tokens, token);
    if (id >= 0) return id;
    if (unknowns->count++ == 0) unknowns->first = gm_show_span(token);
    return (int32_t)codec->vocabulary->unknown;
}

void gm_decode(const gm_codec *codec, const int32_t *ids, int64_t count, gm_text *text) {
    const char *separator = codec->methods->separator;
    for (int64_t i = 0; i < count; i++) {
        gm_span token = codec->tokens.tokens.items[ids[i]].text;
        const char *last = text->size > 0 ? &text->bytes[text->size - 1] : "\n";
        if (*last != '\n' && *last != *separator && token.bytes[0] != '\n')
            gm_text_append(text, separator, strlen(separator));
        gm_text_append(text, token.bytes, token.size);
    }
}
