#include "data/tokenizers/sentencepiece/to_json.h"

#include <string.h>

#include "core/base/json.h"
#include "data/files/protobuf.h"
#include "data/tokenizers/sentencepiece/model_proto.h"

static bool is_absent_or(gm_span varint, uint64_t usual) {
    uint64_t value;
    return !gm_take_varint(&varint, &value) || value == usual;
}

bool gm_is_plain_unigram(const gm_vocabulary *vocabulary) {
    gm_span model = {vocabulary->rules, vocabulary->rules_size};
    gm_span trainer = gm_field_of(model, MODEL_TRAINER), normalizer = gm_field_of(model, MODEL_NORMALIZER);
    return is_absent_or(gm_field_of(trainer, TRAINER_MODEL_TYPE), UNIGRAM) &&
           is_absent_or(gm_field_of(trainer, TRAINER_SPACE_AS_SUFFIX), false) &&
           is_absent_or(gm_field_of(trainer, TRAINER_BYTE_FALLBACK), false) &&
           is_absent_or(gm_field_of(normalizer, NORMALIZER_ADDS_SPACE), true) &&
           is_absent_or(gm_field_of(normalizer, NORMALIZER_DROPS_SPACES), true);
}

static json_t *base64(gm_span bytes) {
    gm_text text = {0};
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = GM_MIN(bytes.size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < count; i++) bits |= (uint32_t)(unsigned char)bytes.bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            gm_text_append(&text, i <= count ? &base64_digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
    json_t *string = text.failed ? NULL : json_string(gm_text_get(&text));
    gm_text_free(&text);
    return string;
}

static json_t *list_pieces(gm_span model) {
    json_t *pieces = json_array();
    for (gm_wire_field field; gm_take_field(&model, &field);) {
        if (field.number != MODEL_PIECES) continue;
        gm_span text = gm_field_of(field.content, PIECE_TEXT), bits = gm_field_of(field.content, PIECE_SCORE);
        float score = 0;
        if (bits.size == sizeof score) memcpy(&score, bits.bytes, sizeof score);
        gm_json_append(&pieces, json_pack("[oo]", gm_json_bytes(text.bytes, text.size), gm_json_real(score)));
    }
    return pieces;
}

static json_t *metaspace(void) {
    return json_pack("{ss ss ss sb}", "type", "Metaspace", "replacement", "\u2581", "prepend_scheme", "always", "split",
                     true);
}

json_t *gm_unigram_json(const gm_vocabulary *vocabulary) {
    gm_span model = {vocabulary->rules, vocabulary->rules_size};
    gm_span map = gm_field_of(gm_field_of(model, MODEL_NORMALIZER), NORMALIZER_CHARSMAP);
    json_t *normalizer =
        map.size ? json_pack("{ss so}", "type", "Precompiled", "precompiled_charsmap", base64(map)) : json_null();
    json_t *cut =
        json_pack("{ss s[{ss}o]}", "type", "Sequence", "pretokenizers", "type", "WhitespaceSplit", metaspace());
    json_t *unigram = json_pack("{ss sI so}", "type", "Unigram", "unk_id", (json_int_t)vocabulary->unknown, "vocab",
                                list_pieces(model));
    return json_pack("{so so so so}", "normalizer", normalizer, "pre_tokenizer", cut, "decoder", metaspace(), "model",
                     unigram);
}
