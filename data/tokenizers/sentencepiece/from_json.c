/* Writes the ModelProto of sentencepiece_model.proto. Its defaults treat spaces as T5 does. */
#include "data/tokenizers/sentencepiece/from_json.h"

#include "data/files/protobuf_writer.h"
#include "data/tokenizers/sentencepiece/model_proto.h"
#include "data/tokenizers/tokenizer_json.h"

static void decode_base64(gm_span text, gm_text *out) {
    uint32_t bits = 0, count = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = memchr(base64_digits, text.bytes[i], sizeof base64_digits - 1);
        if (!digit) return;
        bits = bits << 6 | (uint32_t)(digit - base64_digits);
        count += 6;
        if (count < 8) continue;
        count -= 8;
        gm_text_append(out, &(uint8_t){(uint8_t)(bits >> count)}, 1);
    }
}

static bool only_drops_spaces(const json_t *step) {
    const json_t *pattern = json_object_get(json_object_get(step, "pattern"), "Regex");
    return gm_json_is_type(step, "Strip") ||
           (gm_json_is_type(step, "Replace") && gm_token_is(gm_json_span(pattern), " {2,}"));
}

/* A step of a tokenizer.json stands alone, or in a Sequence that lists its steps under `key`. */
static const json_t *step_at(const json_t *steps, const char *key, size_t index) {
    if (gm_json_is_type(steps, "Sequence")) return json_array_get(json_object_get(steps, key), index);
    return index == 0 && json_is_object(steps) ? steps : NULL;
}

static bool marks_spaces(const json_t *steps) {
    const json_t *step = step_at(steps, "pretokenizers", 0);
    size_t at = gm_json_is_type(step, "WhitespaceSplit");
    step = step_at(steps, "pretokenizers", at);
    return gm_json_is_type(step, "Metaspace") && !json_is_false(json_object_get(step, "add_prefix_space")) &&
           !gm_token_is(gm_json_span(json_object_get(step, "prepend_scheme")), "never") &&
           !step_at(steps, "pretokenizers", at + 1);
}

static gm_status put_normalizer(const json_t *tokenizer, gm_text *model, gm_error *err) {
    if (!marks_spaces(json_object_get(tokenizer, "pre_tokenizer")))
        return gm_fail(err, GM_E_DATA, "its pre_tokenizer is not SentencePiece's");
    const json_t *steps = json_object_get(tokenizer, "normalizer"), *step, *map = NULL;
    for (size_t i = 0; (step = step_at(steps, "normalizers", i)); i++) {
        if (gm_json_is_type(step, "Precompiled"))
            map = json_object_get(step, "precompiled_charsmap");
        else if (!only_drops_spaces(step))
            return gm_fail(err, GM_E_DATA, "its normalizer is not SentencePiece's");
    }
    gm_text normalizer = {0}, charsmap = {0};
    decode_base64(gm_json_span(map), &charsmap);
    gm_put_message(&normalizer, NORMALIZER_CHARSMAP, charsmap);
    gm_put_message(model, MODEL_NORMALIZER, normalizer);
    return GM_OK;
}

static bool is_added(const json_t *tokenizer, size_t id) {
    const json_t *added = json_object_get(tokenizer, "added_tokens");
    for (size_t i = 0; i < json_array_size(added); i++)
        if ((size_t)json_integer_value(json_object_get(json_array_get(added, i), "id")) == id) return true;
    return false;
}

static gm_status put_pieces(const json_t *tokenizer, gm_text *model, gm_error *err) {
    const json_t *unigram = json_object_get(tokenizer, "model"), *pieces = json_object_get(unigram, "vocab");
    const json_t *unknown = json_object_get(unigram, "unk_id");
    if (!json_is_integer(unknown) || json_is_true(json_object_get(unigram, "byte_fallback")))
        return gm_fail(err, GM_E_DATA, "a Unigram model needs an unk_id, and no byte_fallback");
    for (size_t id = 0; id < json_array_size(pieces); id++) {
        const json_t *entry = json_array_get(pieces, id);
        gm_span text = gm_json_span(json_array_get(entry, 0));
        if (text.size == 0 || !json_is_number(json_array_get(entry, 1)))
            return gm_fail(err, GM_E_DATA, "model.vocab[%zu]: expected a piece and its score", id);
        float score = (float)json_number_value(json_array_get(entry, 1));
        gm_text piece = {0};
        gm_put_bytes(&piece, PIECE_TEXT, text);
        gm_put_float(&piece, PIECE_SCORE, score);
        gm_put_integer(&piece, PIECE_TYPE,
                       id == (size_t)json_integer_value(unknown) ? UNKNOWN
                       : score == 0 && is_added(tokenizer, id)   ? CONTROL
                                                                 : NORMAL);
        gm_put_message(model, MODEL_PIECES, piece);
    }
    return GM_OK;
}

gm_status gm_read_unigram_json(gm_pool *pool, const json_t *tokenizer, gm_token_set *set, gm_vocabulary *vocabulary,
                               gm_error *err) {
    gm_text model = {0};
    gm_status status = put_pieces(tokenizer, &model, err);
    if (status == GM_OK) status = put_normalizer(tokenizer, &model, err);
    vocabulary->rules = gm_pool_copy(pool, model.bytes, model.size);
    vocabulary->rules_size = model.size;
    if (status == GM_OK && (model.failed || !vocabulary->rules)) status = gm_out_of_memory(err);
    gm_text_free(&model);
    return status == GM_OK ? gm_list_pieces(set, vocabulary, err) : status;
}
