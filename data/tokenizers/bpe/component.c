#include "data/tokenizers/bpe/files.h"
#include "data/tokenizers/tokenizer_json.h"

typedef struct {
    const char *file, *merges, *end_token;
    gm_strings special_tokens;
} byte_bpe;

static const gm_field byte_bpe_fields[] = {
    {GM_FILE(byte_bpe, file), .required = true, .doc = "A tokenizer.json or, with merges, a vocab.json."},
    {GM_FILE(byte_bpe, merges), .optional = true, .doc = "The merges.txt of a vocab.json."},
    {GM_STRING(byte_bpe, end_token), .def.s = GM_END_OF_TEXT,
     .doc = "The special token that starts and ends a sequence."},
    {GM_STRINGS(byte_bpe, special_tokens),
     .doc = "Other tokens that are never cut up. Those that the files lack get the ids after theirs."},
    {0},
};

static void byte_bpe_check(const void *object, gm_checker *checker) {
    const byte_bpe *self = object;
    if (!*self->end_token) gm_complain(checker, "end_token", "is empty");
    gm_check_special_tokens(self->special_tokens, checker);
}

static gm_status read_tokenizer_json(gm_pool *pool, const char *path, gm_token_set *chosen, gm_vocabulary *vocabulary,
                                     gm_error *err) {
    json_t *json;
    GM_TRY(gm_read_json_object(path, &json, err));
    gm_status status = json_is_object(json_object_get(json, "model"))
                           ? gm_read_bpe_json(pool, json, chosen, vocabulary, err)
                           : gm_fail(err, GM_E_DATA, "it is not a tokenizer.json; for a vocab.json, set merges too");
    json_decref(json);
    return gm_context(err, status, "'%s'", path);
}

static gm_status byte_bpe_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                               gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    (void)request;
    const byte_bpe *self = tokenizer->self;
    GM_TRY(self->merges ? gm_read_bpe_files(pool, self->file, self->merges, chosen, vocabulary, err)
                        : read_tokenizer_json(pool, self->file, chosen, vocabulary, err));
    gm_span end = {self->end_token, strlen(self->end_token)};
    if (!gm_add_special_token(pool, chosen, end, vocabulary)) return gm_out_of_memory(err);
    vocabulary->start = vocabulary->end = gm_token_set_find(chosen, end);
    return gm_add_special_tokens(pool, chosen, self->special_tokens, vocabulary) ? GM_OK : gm_out_of_memory(err);
}

const gm_component gm_byte_bpe = {
    .name = "byte_bpe",
    .doc = "GPT-2's byte-level BPE, from a model's own files. No text is unknown to it.",
    .kind = &gm_kind_tokenizer,
    .size = sizeof(byte_bpe),
    .fields = byte_bpe_fields,
    .check = byte_bpe_check,
    .methods = &(const gm_tokenizer_methods){.knows_bytes = true,
                                             .make = byte_bpe_make,
                                             .encode = gm_encode_merging,
                                             .open = gm_open_merges,
                                             .close = gm_close_merges},
};
