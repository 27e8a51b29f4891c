#include "data/tokenizers/tokenizer.h"

static gm_span bytes_split(gm_span *text) { return gm_span_take(text, GM_MIN(text->size, 1)); }

static gm_status bytes_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                            gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    (void)pool, (void)tokenizer;
    for (int value = 0; value < 256; value++)
        if (!gm_token_set_add(chosen, (gm_span){&(char){(char)value}, 1})) return gm_out_of_memory(err);
    return !request->sentences || gm_add_sentence_marks(chosen, vocabulary) ? GM_OK : gm_out_of_memory(err);
}

const gm_component gm_bytes_tokenizer = {
    .name = "bytes",
    .doc = "One token for each of the 256 bytes. The text need not be UTF-8.",
    .kind = &gm_kind_tokenizer,
    .methods =
        &(const gm_tokenizer_methods){.any_bytes = true, .knows_bytes = true, .make = bytes_make, .split = bytes_split},
};
