#include "data/tokenizers/sentence.h"

#include <string.h>

static gm_status add_marker(int64_t id, gm_encoded *encoded, gm_error *err) {
    if (id < 0) return gm_fail(err, GM_E_DATA, "the vocabulary lacks the token that starts or ends a sentence");
    return GM_PUSH(&encoded->pool, &encoded->ids, (int32_t)id) ? GM_OK : gm_out_of_memory(err);
}

/* They are encoded as one text, as a subword may span the place where they meet. */
static gm_status encode_after(const gm_codec *codec, const char *prefix, gm_span line, gm_encoded *encoded,
                              gm_error *err) {
    gm_text whole = {0};
    gm_text_append(&whole, prefix, strlen(prefix));
    gm_text_append(&whole, line.bytes, line.size);
    gm_status status =
        whole.failed ? gm_out_of_memory(err) : gm_encode(codec, (gm_span){whole.bytes, whole.size}, encoded, err);
    gm_text_free(&whole);
    return status;
}

gm_status gm_encode_sentence(const gm_codec *codec, const gm_preparation *preparation, gm_span line,
                             gm_encoded *encoded, gm_error *err) {
    if (preparation->marks_start) GM_TRY(add_marker(codec->vocabulary->start, encoded, err));
    GM_TRY(preparation->prefix ? encode_after(codec, preparation->prefix, line, encoded, err)
                               : gm_encode(codec, line, encoded, err));
    return preparation->marks_end ? add_marker(codec->vocabulary->end, encoded, err) : GM_OK;
}
