#include "data/tokenizers/codec.h"

#include <string.h>
#include <utf8proc.h>

#include "data/components.h"
#include "data/tokenizers/tokenizer.h"

static const gm_tokenizer_methods *find_tokenizer(const char *name) {
    for (const gm_component *const *each = gm_data_components; *each; each++)
        if ((*each)->kind == &gm_kind_tokenizer && strcmp((*each)->name, name) == 0) return (*each)->methods;
    return NULL;
}

static gm_status damaged(gm_error *err, const char *fault) {
    return gm_fail(err, GM_E_DATA, "the vocabulary is damaged: %s", fault);
}

/* A vocabulary may come from a file, so nothing about its tokens is taken on trust. */
gm_status gm_codec_open(gm_codec *codec, const gm_vocabulary *vocabulary, gm_error *err) {
    *codec = (gm_codec){vocabulary, .methods = find_tokenizer(vocabulary->tokenizer)};
    if (!codec->methods || (!codec->methods->split && !codec->methods->encode))
        return gm_fail(err, GM_E_DATA, "the vocabulary needs the tokenizer '%s', which this gimlet does not have",
                       vocabulary->tokenizer);
    for (int64_t i = 0; i < vocabulary->count; i++)
        if (gm_token_of(vocabulary, i).size == 0) return damaged(err, "it holds an empty token");
    if (!gm_unpack_tokens(vocabulary, &codec->tokens)) return gm_out_of_memory(err);
    if ((int64_t)codec->tokens.tokens.count != vocabulary->count) return damaged(err, "it holds a token twice");
    bool has_unknown = vocabulary->unknown >= 0 && vocabulary->unknown < vocabulary->count;
    for (int byte = 0; byte < 256 && !has_unknown; byte++)
        if (!codec->methods->knows_bytes || !codec->tokens.by_byte[byte])
            return damaged(err, "it has no token for unknown text");
    for (size_t i = 0; i < vocabulary->special.count; i++)
        codec->starts_special[(unsigned char)*gm_token_of(vocabulary, vocabulary->special.items[i]).bytes] = true;
    codec->line_end = codec->tokens.by_byte['\n'] ? codec->tokens.by_byte['\n'] - 1 : vocabulary->end;
    return codec->methods->open ? codec->methods->open(codec, err) : GM_OK;
}

void gm_codec_close(gm_codec *codec) {
    if (codec->methods && codec->methods->close) codec->methods->close(codec);
    gm_token_set_free(&codec->tokens);
    *codec = (gm_codec){0};
}

bool gm_add_id(const gm_codec *codec, int32_t id, gm_span text, gm_encoded *encoded) {
    if (id < 0 && encoded->unknowns.count++ == 0) encoded->unknowns.first = gm_show_span(text);
    gm_token_set *tally = id < 0 ? encoded->unknowns.tally : NULL;
    bool is_tallied = tally && (tally->tokens.count < GM_MOST_TALLIED || gm_token_set_find(tally, text) >= 0);
    if (is_tallied && !gm_token_set_add(tally, text)) return false;
    return GM_PUSH(&encoded->pool, &encoded->ids, id < 0 ? (int32_t)codec->vocabulary->unknown : id);
}

static gm_status encode_plain(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err) {
    if (text.size == 0) return GM_OK;
    if (codec->methods->encode) return codec->methods->encode(codec, text, encoded, err);
    for (gm_span token; (token = codec->methods->split(&text)).size > 0;) {
        bool ends_line = codec->line_end_word && gm_token_is(token, codec->line_end_word);
        int32_t id = ends_line ? (int32_t)codec->line_end : gm_token_set_find(&codec->tokens, token);
        if (!gm_add_id(codec, id, token, encoded)) return gm_out_of_memory(err);
    }
    return GM_OK;
}

/* The longest special token that the text starts with, or -1. */
static int64_t special_at(const gm_vocabulary *vocabulary, gm_span text) {
    int64_t found = -1;
    size_t longest = 0;
    for (size_t i = 0; i < vocabulary->special.count; i++) {
        gm_span token = gm_token_of(vocabulary, vocabulary->special.items[i]);
        if (token.size <= longest || token.size > text.size || memcmp(token.bytes, text.bytes, token.size) != 0)
            continue;
        found = vocabulary->special.items[i];
        longest = token.size;
    }
    return found;
}

gm_status gm_encode(const gm_codec *codec, gm_span text, gm_encoded *encoded, gm_error *err) {
    const gm_vocabulary *vocabulary = codec->vocabulary;
    for (size_t at = 0; vocabulary->special.count > 0 && at < text.size;) {
        gm_span rest = {text.bytes + at, text.size - at};
        int64_t id = codec->starts_special[(unsigned char)*rest.bytes] ? special_at(vocabulary, rest) : -1;
        if (id < 0) {
            at++;
            continue;
        }
        GM_TRY(encode_plain(codec, gm_span_take(&text, at), encoded, err));
        gm_span token = gm_span_take(&text, gm_token_of(vocabulary, id).size);
        if (!gm_add_id(codec, (int32_t)id, token, encoded)) return gm_out_of_memory(err);
        at = 0;
    }
    return encode_plain(codec, text, encoded, err);
}

/* How many of the bytes, which hold no whole character, are the start of one; at least 1. */
static utf8proc_ssize_t broken_size(const unsigned char *at, const unsigned char *end) {
    utf8proc_ssize_t size = 1;
    for (; size < utf8proc_utf8class[*at] - 1 && at + size < end; size++) {
        unsigned char completed[4] = {0x80, 0x80, 0x80, 0x80};
        utf8proc_int32_t character;
        memcpy(completed, at, (size_t)size + 1);
        if (utf8proc_iterate(completed, sizeof completed, &character) < 1) break;
    }
    return size;
}

/* Each run of bytes that began a character, and each stray byte, becomes one U+FFFD. */
static void mend_utf8(gm_text *text, size_t from) {
    gm_text mended = {0};
    const unsigned char *at = (const unsigned char *)gm_text_get(text) + from, *end = at + (text->size - from);
    while (at < end) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate(at, end - at, &character);
        gm_text_append(&mended, size > 0 ? (const void *)at : "\uFFFD", size > 0 ? (size_t)size : strlen("\uFFFD"));
        at += size > 0 ? size : broken_size(at, end);
    }
    text->size = from;
    gm_text_append(text, gm_text_get(&mended), mended.size);
    text->failed |= mended.failed;
    gm_text_free(&mended);
}

void gm_decode(const gm_codec *codec, const int32_t *ids, int64_t count, gm_text *text) {
    size_t from = text->size;
    for (int64_t i = 0; i < count; i++) {
        gm_span token = gm_token_of(codec->vocabulary, ids[i]);
        if (ids[i] == codec->line_end)
            gm_text_append(text, "\n", 1);
        else if (codec->methods->spell)
            codec->methods->spell(token, text);
        else
            gm_text_append(text, token.bytes, token.size);
    }
    if (!codec->methods->any_bytes) mend_utf8(text, from);
}
