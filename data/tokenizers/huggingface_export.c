#include "data/tokenizers/huggingface_export.h"

#include "core/base/files.h"
#include "core/base/json.h"
#include "data/tokenizers/bpe/files.h"
#include "data/tokenizers/sentencepiece/pieces.h"
#include "data/tokenizers/sentencepiece/to_json.h"

static bool is_special(const gm_vocabulary *vocabulary, int64_t id) {
    for (size_t i = 0; i < vocabulary->special.count; i++)
        if (vocabulary->special.items[i] == id) return true;
    return false;
}

static json_t *token_json(const gm_vocabulary *vocabulary, int64_t id) {
    if (id < 0) return json_null();
    gm_span token = gm_token_of(vocabulary, id);
    return gm_json_bytes(token.bytes, token.size);
}

/* The library takes special tokens from the list of added ones, and would give padding an id in a text. */
static int64_t count_bpe_tokens(const gm_vocabulary *vocabulary) {
    int64_t count = vocabulary->count;
    while (count > 0 && gm_is_padding_token(gm_token_of(vocabulary, count - 1))) count--;
    while (count > vocabulary->end + 1 && is_special(vocabulary, count - 1)) count--;
    return count;
}

static void spell(const gm_vocabulary *vocabulary, int64_t id, gm_text *text) {
    gm_span token = gm_token_of(vocabulary, id);
    if (is_special(vocabulary, id))
        gm_text_append(text, token.bytes, token.size);
    else
        gm_spell_bytes(token, text);
}

static json_t *bpe_json(const gm_vocabulary *vocabulary) {
    json_t *vocab = json_object(), *merges = json_array();
    gm_text text = {0};
    for (int64_t id = 0, count = count_bpe_tokens(vocabulary); id < count; id++, gm_text_clear(&text)) {
        spell(vocabulary, id, &text);
        gm_json_set(&vocab, gm_text_get(&text), text.failed ? NULL : json_integer(id));
    }
    for (size_t i = 0; i < vocabulary->rules_size / sizeof(gm_merge); i++, gm_text_clear(&text)) {
        gm_merge merge;
        memcpy(&merge, vocabulary->rules + i * sizeof merge, sizeof merge);
        spell(vocabulary, merge.left, &text);
        gm_text_append(&text, " ", 1);
        spell(vocabulary, merge.right, &text);
        gm_json_append(&merges, text.failed ? NULL : gm_json_bytes(text.bytes, text.size));
    }
    gm_text_free(&text);
    json_t *level = json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets", true,
                              "use_regex", true);
    return json_pack("{sO so s{ss so so}}", "pre_tokenizer", level, "decoder", level, "model", "type", "BPE", "vocab",
                     vocab, "merges", merges);
}

/* The marks of a sequence are among them, so that decoding can skip those. */
static json_t *added_tokens(const gm_vocabulary *vocabulary) {
    json_t *list = json_array();
    for (int64_t id = 0; id < vocabulary->count; id++) {
        if (!is_special(vocabulary, id) && id != vocabulary->start && id != vocabulary->end) continue;
        gm_json_append(&list, json_pack("{sI so sb sb sb sb sb}", "id", (json_int_t)id, "content",
                                        token_json(vocabulary, id), "single_word", false, "lstrip", false, "rstrip",
                                        false, "normalized", false, "special", true));
    }
    return list;
}

static void add_marker(const gm_vocabulary *vocabulary, int64_t id, json_t **steps, json_t **known) {
    json_t *token = token_json(vocabulary, id);
    gm_json_append(steps, json_pack("{s{sO si}}", "SpecialToken", "id", token, "type_id", 0));
    gm_json_set(known, json_string_value(token),
                json_pack("{sO s[I] s[O]}", "id", token, "ids", (json_int_t)id, "tokens", token));
    json_decref(token);
}

static json_t *markers_json(const gm_column *column) {
    const gm_vocabulary *vocabulary = column->vocabulary;
    json_t *templates[] = {json_array(), json_array()}, *known = json_object();
    for (int texts = 1; texts <= 2; texts++) {
        json_t **steps = &templates[texts - 1];
        for (int i = 0; i < texts; i++) {
            if (column->preparation.marks_start) add_marker(vocabulary, vocabulary->start, steps, &known);
            gm_json_append(steps, json_pack("{s{ss si}}", "Sequence", "id", i ? "B" : "A", "type_id", 0));
            if (column->preparation.marks_end) add_marker(vocabulary, vocabulary->end, steps, &known);
        }
    }
    return json_pack("{ss so so so}", "type", "TemplateProcessing", "single", templates[0], "pair", templates[1],
                     "special_tokens", known);
}

/* The generic class takes tokenizer.json as it is, where T5's own would assume its ids. A model of pairs pads with the
 * token that starts a target. */
static json_t *config_json(const gm_column *column) {
    const gm_vocabulary *vocabulary = column->vocabulary;
    return json_pack("{ss s[ss] sb so so so}", "tokenizer_class", "PreTrainedTokenizerFast", "model_input_names",
                     "input_ids", "attention_mask", "clean_up_tokenization_spaces", false,
                     column->ragged ? "pad_token" : "bos_token", token_json(vocabulary, vocabulary->start), "eos_token",
                     token_json(vocabulary, vocabulary->end), "unk_token", token_json(vocabulary, vocabulary->unknown));
}

static gm_status write_files(gm_pool *pool, const gm_column *column, const char *folder, const gm_listener *listener,
                             gm_error *err) {
    const gm_vocabulary *vocabulary = column->vocabulary;
    const char *pieces = gm_pool_format(pool, "%s/spiece.model", folder);
    const char *tokenizer = gm_pool_format(pool, "%s/tokenizer.json", folder);
    const char *config = gm_pool_format(pool, "%s/tokenizer_config.json", folder);
    if (!pieces || !tokenizer || !config) return gm_out_of_memory(err);
    bool has_pieces = vocabulary && gm_tokenizer_fits(&gm_sentencepiece, vocabulary);
    if (has_pieces) GM_TRY(gm_write_file(pieces, vocabulary->rules, vocabulary->rules_size, err));
    if (has_pieces ? !gm_is_plain_unigram(vocabulary) : !vocabulary || !gm_tokenizer_fits(&gm_byte_bpe, vocabulary)) {
        gm_tell(listener, GM_WARNING,
                "no tokenizer.json is written: that needs byte_bpe, or a unigram model of sentencepiece like T5's");
        return GM_OK;
    }
    gm_codec codec = {0}; /* Opening one checks the rules. */
    gm_status status = gm_codec_open(&codec, vocabulary, err);
    gm_codec_close(&codec);
    GM_TRY(status);
    json_t *json = has_pieces ? gm_unigram_json(vocabulary) : bpe_json(vocabulary);
    gm_json_set(&json, "version", json_string("1.0"));
    gm_json_set(&json, "added_tokens", added_tokens(vocabulary));
    gm_json_set(&json, "post_processor", markers_json(column));
    GM_TRY(gm_write_json_file(tokenizer, json, err));
    return gm_write_json_file(config, config_json(column), err);
}

gm_status gm_write_huggingface_tokenizer(const gm_column *column, const char *folder, const gm_listener *listener,
                                         gm_error *err) {
    gm_pool pool = {0};
    gm_status status = write_files(&pool, column, folder, listener, err);
    gm_pool_free(&pool);
    return status;
}
