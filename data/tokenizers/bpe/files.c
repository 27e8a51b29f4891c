#include "data/tokenizers/bpe/files.h"

#include <inttypes.h>
#include <string.h>
#include <utf8proc.h>

#include "data/tokenizers/text_pass.h"
#include "data/tokenizers/tokenizer_json.h"

/* The files spell each byte as a visible character: itself if it is one, else the next from U+0100 on. */
static int byte_spelt_as(utf8proc_int32_t c) {
    enum { LOW = '!', MIDDLE = 0xA1 - 0x7F, SOFT_HYPHEN = 0xAD };
    if (c < 0x100) return (c >= '!' && c <= '~') || (c >= 0xA1 && c != SOFT_HYPHEN) ? c : -1;
    int hidden = c - 0x100;
    if (hidden < LOW) return hidden;
    if (hidden < LOW + MIDDLE) return 0x7F + hidden - LOW;
    return hidden == LOW + MIDDLE ? SOFT_HYPHEN : -1;
}

void gm_spell_bytes(gm_span bytes, gm_text *text) {
    for (size_t i = 0; i < bytes.size; i++) {
        utf8proc_int32_t byte = (unsigned char)bytes.bytes[i], c = byte_spelt_as(byte) < 0 ? 0x100 : byte;
        while (byte_spelt_as(c) != byte) c++;
        utf8proc_uint8_t encoded[4];
        gm_text_append(text, encoded, (size_t)utf8proc_encode_char(c, encoded));
    }
}

typedef struct {
    gm_token_set *set;
    gm_text bytes;
    gm_token_set pairs;
    gm_text merges;
} reading;

/* Appends the bytes of a token. One with other characters was added by hand, and stands for itself. */
static void add_bytes(gm_text *bytes, gm_span token) {
    size_t start = bytes->size;
    for (gm_span rest = token; rest.size > 0;) {
        utf8proc_int32_t c;
        utf8proc_ssize_t size = utf8proc_iterate((const unsigned char *)rest.bytes, (utf8proc_ssize_t)rest.size, &c);
        int byte = size > 0 ? byte_spelt_as(c) : -1;
        if (byte < 0) {
            bytes->size = start;
            gm_text_append(bytes, token.bytes, token.size);
            return;
        }
        gm_text_append(bytes, &(char){(char)byte}, 1);
        gm_span_take(&rest, (size_t)size);
    }
}

static gm_status read_tokens(reading *r, json_t *vocab, gm_error *err) {
    size_t count = json_object_size(vocab);
    if (count == 0) return gm_fail(err, GM_E_DATA, "expected an object that gives each token its id");
    const char **spellings = GM_NEW(&r->pairs.pool, const char *, count), *key;
    if (!spellings) return gm_out_of_memory(err);
    json_t *value;
    json_object_foreach(vocab, key, value) {
        json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (id < 0 || (size_t)id >= count || spellings[id] || !*key)
            return gm_fail(err, GM_E_DATA, "the token %s needs an id of its own, from 0 to %zu",
                           gm_show_span((gm_span){key, strlen(key)}).text, count - 1);
        spellings[id] = key;
    }
    for (size_t id = 0; id < count; id++) {
        gm_text_clear(&r->bytes);
        add_bytes(&r->bytes, (gm_span){spellings[id], strlen(spellings[id])});
        if (r->bytes.failed || !gm_token_set_add(r->set, (gm_span){r->bytes.bytes, r->bytes.size}))
            return gm_out_of_memory(err);
        if (r->set->tokens.count == id)
            return gm_fail(err, GM_E_DATA, "token %zu stands for the same bytes as an earlier one", id);
    }
    for (int byte = 0; byte < 256; byte++)
        if (!r->set->by_byte[byte])
            return gm_fail(err, GM_E_DATA, "it has no token for the byte 0x%02X, so it is not a byte-level BPE", byte);
    return GM_OK;
}

static gm_status add_merge(reading *r, gm_span left, gm_span right, gm_error *err) {
    gm_text_clear(&r->bytes);
    add_bytes(&r->bytes, left);
    size_t cut = r->bytes.size;
    add_bytes(&r->bytes, right);
    if (r->bytes.failed) return gm_out_of_memory(err);
    gm_span joined = {gm_text_get(&r->bytes), r->bytes.size}, second = joined, first = gm_span_take(&second, cut);
    gm_merge merge = {gm_token_set_find(r->set, first), gm_token_set_find(r->set, second),
                      gm_token_set_find(r->set, joined)};
    if (merge.left < 0 || merge.right < 0 || merge.joined < 0)
        return gm_fail(err, GM_E_DATA, "the vocabulary lacks %s, %s or the two joined", gm_show_span(left).text,
                       gm_show_span(right).text);
    size_t known = r->pairs.tokens.count;
    if (!gm_token_set_add(&r->pairs, (gm_span){(const char *)&merge, sizeof merge})) return gm_out_of_memory(err);
    if (r->pairs.tokens.count == known) return gm_fail(err, GM_E_DATA, "it repeats an earlier merge");
    gm_text_append(&r->merges, &merge, sizeof merge);
    return GM_OK;
}

static gm_status add_written_merge(reading *r, gm_span line, gm_error *err) {
    const char *space = line.size > 0 ? memchr(line.bytes, ' ', line.size) : NULL;
    if (!space)
        return gm_fail(err, GM_E_DATA, "expected two tokens with a space between, got %s", gm_show_span(line).text);
    gm_span left = gm_span_take(&line, (size_t)(space - line.bytes));
    gm_span_take(&line, 1);
    return add_merge(r, left, line, err);
}

static gm_status take_merge_line(void *context, gm_span piece, const gm_lines *lines, gm_error *err) {
    piece.size -= !lines->inside_line;
    bool is_header = lines->number == 1 && piece.size >= strlen("#version") && gm_after(piece.bytes, "#version");
    if (is_header || piece.size == 0) return GM_OK;
    return gm_context(err, add_written_merge(context, piece, err), "%s, line %" PRId64,
                      gm_reader_facts(lines->reader)->name, lines->number);
}

static gm_status finish(reading *r, gm_status status, gm_pool *pool, gm_vocabulary *vocabulary, gm_error *err) {
    vocabulary->tokenizer = gm_byte_bpe.name;
    vocabulary->rules = gm_pool_copy(pool, r->merges.bytes, r->merges.size);
    vocabulary->rules_size = r->merges.size;
    if (status == GM_OK && (r->merges.failed || !vocabulary->rules)) status = gm_out_of_memory(err);
    gm_text_free(&r->bytes);
    gm_text_free(&r->merges);
    gm_token_set_free(&r->pairs);
    return status;
}

gm_status gm_read_bpe_files(gm_pool *pool, const char *vocab, const char *merges, gm_token_set *set,
                            gm_vocabulary *vocabulary, gm_error *err) {
    json_t *json;
    GM_TRY(gm_read_json_object(vocab, &json, err));
    reading r = {.set = set};
    gm_status status = gm_context(err, read_tokens(&r, json, err), "'%s'", vocab);
    json_decref(json);
    if (status == GM_OK) status = gm_pass_over_text(merges, false, take_merge_line, &r, err);
    return finish(&r, status, pool, vocabulary, err);
}

static bool is_set(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_true(value) || json_is_object(value) || json_string_length(value) > 0 ||
           json_number_value(value) != 0;
}

static gm_status check_is_gpt2(const json_t *tokenizer, gm_error *err) {
    const json_t *model = json_object_get(tokenizer, "model"), *cut = json_object_get(tokenizer, "pre_tokenizer");
    if (!json_is_array(json_object_get(model, "merges")))
        return gm_fail(err, GM_E_DATA, "it has no model.merges, so it is not the tokenizer.json of a BPE model");
    const char *fault = NULL;
    if (!gm_json_is_type(cut, "ByteLevel") || is_set(cut, "add_prefix_space") ||
        json_is_false(json_object_get(cut, "use_regex")))
        fault = "pre_tokenizer";
    if (is_set(tokenizer, "normalizer")) fault = "normalizer";
    static const char *const options[] = {"dropout", "continuing_subword_prefix", "end_of_word_suffix",
                                          "ignore_merges"};
    for (size_t i = 0; i < GM_COUNT(options); i++)
        if (is_set(model, options[i])) fault = options[i];
    return fault ? gm_fail(err, GM_E_DATA, "its %s is not GPT-2's, the only byte-level BPE that gimlet has", fault)
                 : GM_OK;
}

static gm_status read_model(reading *r, const json_t *model, gm_error *err) {
    GM_TRY(gm_context(err, read_tokens(r, json_object_get(model, "vocab"), err), "model.vocab"));
    const json_t *merges = json_object_get(model, "merges");
    for (size_t i = 0; i < json_array_size(merges); i++) {
        const json_t *merge = json_array_get(merges, i);
        gm_status status = json_array_size(merge) == 2 ? add_merge(r, gm_json_span(json_array_get(merge, 0)),
                                                                   gm_json_span(json_array_get(merge, 1)), err)
                                                       : add_written_merge(r, gm_json_span(merge), err);
        GM_TRY(gm_context(err, status, "model.merges[%zu]", i));
    }
    return GM_OK;
}

gm_status gm_read_bpe_json(gm_pool *pool, const json_t *tokenizer, gm_token_set *set, gm_vocabulary *vocabulary,
                           gm_error *err) {
    GM_TRY(check_is_gpt2(tokenizer, err));
    reading r = {.set = set};
    GM_TRY(finish(&r, read_model(&r, json_object_get(tokenizer, "model"), err), pool, vocabulary, err));
    return gm_read_added_tokens(pool, json_object_get(tokenizer, "added_tokens"), set, vocabulary, err);
}
