#include "data/tokenizers/huggingface.h"

#include <inttypes.h>

#include "core/base/files.h"
#include "core/base/json.h"
#include "data/tokenizers/bpe/files.h"
#include "data/tokenizers/sentencepiece/charsmap.h"
#include "data/tokenizers/sentencepiece/from_json.h"
#include "data/tokenizers/tokenizer_json.h"

/* The JSON files come first. */
enum { CONFIG, TOKENIZER, TOKENIZER_CONFIG, ADDED_TOKENS, JSON_FILES, PIECES = JSON_FILES, VOCAB, MERGES, FILES };
static const char *const file_names[FILES] = {"config.json",       "tokenizer.json", "tokenizer_config.json",
                                              "added_tokens.json", "spiece.model",   "vocab.json",
                                              "merges.txt"};

/* Padding takes memory that no file's size bounds. Published models have a few hundred such tokens. */
enum { MOST_TOKENS = 100000000, MOST_PADDING = 200000 };

typedef struct {
    gm_pool *pool;
    gm_token_set *set;
    gm_vocabulary *vocabulary;
    const char *paths[FILES]; /* NULL for those that the folder lacks. */
    json_t *json[JSON_FILES];
} reading;

static gm_status find_files(gm_pool *pool, const char *folder, const char *paths[FILES], gm_error *err) {
    if (!gm_is_folder(folder)) return gm_fail(err, GM_E_IO, "there is no folder '%s'", folder);
    for (int i = 0; i < FILES; i++) {
        const char *path = gm_pool_format(pool, "%s/%s", folder, file_names[i]);
        if (!path) return gm_out_of_memory(err);
        paths[i] = gm_is_file(path) ? path : NULL;
    }
    if (paths[PIECES] || paths[TOKENIZER] || (paths[VOCAB] && paths[MERGES])) return GM_OK;
    return gm_fail(err, GM_E_DATA,
                   "'%s' holds no tokenizer: no spiece.model, tokenizer.json, or vocab.json with merges.txt", folder);
}

/* A folder without a tokenizer.json lists its added tokens by id in one file, or by content in another. */
static json_t *list_added_tokens(const reading *r) {
    json_t *list = json_array(), *value;
    const char *key;
    json_object_foreach(json_object_get(r->json[TOKENIZER_CONFIG], "added_tokens_decoder"), key, value) {
        json_t *token = json_copy(value);
        gm_json_set(&token, "id", json_integer(strtoll(key, NULL, 10)));
        gm_json_append(&list, token);
    }
    json_object_foreach(r->json[ADDED_TOKENS], key, value) {
        gm_json_append(&list, json_pack("{sO ss}", "id", value, "content", key));
    }
    return list;
}

/* Those that the library gives a tokenizer of this family when no file names them. */
static bool add_usual_tokens(const reading *r) {
    static const char *const t5[] = {"<pad>", "</s>", GM_UNKNOWN_WORD, NULL}, *const gpt2[] = {GM_END_OF_TEXT, NULL};
    for (const char *const *name = r->paths[PIECES] ? t5 : gpt2; *name; name++) {
        gm_span token = {*name, strlen(*name)};
        if (gm_token_set_find(r->set, token) >= 0 && !gm_add_special_token(r->pool, r->set, token, r->vocabulary))
            return false;
    }
    const json_t *given = json_object_get(r->json[TOKENIZER_CONFIG], "extra_ids");
    int64_t extra_ids = given ? GM_MIN(json_integer_value(given), GM_MOST_SENTINELS) : GM_T5_SENTINELS;
    return !r->paths[PIECES] || gm_add_sentinels(r->pool, r->set, extra_ids, r->vocabulary);
}

static gm_status read_without_json(const reading *r, const char *folder, gm_error *err) {
    if (!r->paths[PIECES])
        GM_TRY(gm_read_bpe_files(r->pool, r->paths[VOCAB], r->paths[MERGES], r->set, r->vocabulary, err));
    json_t *added = add_usual_tokens(r) ? list_added_tokens(r) : NULL;
    gm_status status = added ? gm_read_added_tokens(r->pool, added, r->set, r->vocabulary, err) : gm_out_of_memory(err);
    json_decref(added);
    return gm_context(err, status, "'%s'", folder);
}

static gm_status read_with_json(const reading *r, gm_error *err) {
    const json_t *json = r->json[TOKENIZER], *model = json_object_get(json, "model");
    bool is_unigram = json_is_array(json_object_get(model, "vocab")); /* Older files give no type. */
    if (!r->paths[PIECES] && !is_unigram) return gm_read_bpe_json(r->pool, json, r->set, r->vocabulary, err);
    if (!r->paths[PIECES]) GM_TRY(gm_read_unigram_json(r->pool, json, r->set, r->vocabulary, err));
    return gm_read_added_tokens(r->pool, json_object_get(json, "added_tokens"), r->set, r->vocabulary, err);
}

/* Leaves the id alone if the key is absent. */
static gm_status read_id(const reading *r, const char *key, int64_t *id, gm_error *err) {
    const json_t *value = json_object_get(r->json[CONFIG], key);
    if (!value || json_is_null(value)) return GM_OK;
    *id = json_is_integer(value) ? json_integer_value(value) : -1;
    if (*id >= 0 && *id < (int64_t)r->set->tokens.count) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s must be one id below %zu", key, r->set->tokens.count);
}

static gm_status read_config(const reading *r, gm_error *err) {
    gm_vocabulary *vocabulary = r->vocabulary;
    const json_t *given = json_object_get(r->json[CONFIG], "vocab_size");
    if (given && !json_is_integer(given)) return gm_fail(err, GM_E_DATA, "vocab_size must be a whole number");
    int64_t count = (int64_t)r->set->tokens.count, size = given ? json_integer_value(given) : count;
    if (size > MOST_TOKENS)
        return gm_fail(err, GM_E_DATA, "vocab_size is %" PRId64 ", but the limit is %s", size,
                       gm_show_count(MOST_TOKENS).text);
    if (size < count || size > count + MOST_PADDING)
        return gm_fail(err, GM_E_DATA, "vocab_size is %" PRId64 ", but the tokenizer has %" PRId64 " tokens", size,
                       count);
    if (!gm_pad_tokens(r->set, size)) return gm_out_of_memory(err);
    if (vocabulary->end < 0)
        vocabulary->end = gm_token_set_find(r->set, (gm_span){GM_END_OF_TEXT, strlen(GM_END_OF_TEXT)});
    GM_TRY(read_id(r, "eos_token_id", &vocabulary->end, err));
    if (vocabulary->start < 0) vocabulary->start = vocabulary->end;
    GM_TRY(read_id(r, "bos_token_id", &vocabulary->start, err));
    return read_id(r, "decoder_start_token_id", &vocabulary->start, err);
}

static gm_status read_parts(reading *r, const char *folder, gm_error *err) {
    GM_TRY(find_files(r->pool, folder, r->paths, err));
    for (int i = 0; i < JSON_FILES; i++)
        if (r->paths[i]) GM_TRY(gm_read_json_object(r->paths[i], &r->json[i], err));
    r->vocabulary->tokenizer = gm_sentencepiece.name; /* Unless a reader of merges says otherwise. */
    if (r->paths[PIECES]) GM_TRY(gm_read_piece_model(r->pool, r->paths[PIECES], r->set, r->vocabulary, err));
    GM_TRY(r->paths[TOKENIZER] ? gm_context(err, read_with_json(r, err), "'%s'", r->paths[TOKENIZER])
                               : read_without_json(r, folder, err));
    bool has_pieces = strcmp(r->vocabulary->tokenizer, gm_sentencepiece.name) == 0;
    if (has_pieces && !gm_normalize_by_graphemes(r->pool, r->vocabulary)) return gm_out_of_memory(err);
    return gm_context(err, read_config(r, err), "'%s/%s'", folder, file_names[CONFIG]);
}

typedef struct {
    const char *folder;
} huggingface;

static gm_status list_files(gm_pool *pool, const char *folder, gm_strings *files, gm_error *err) {
    *files = (gm_strings){GM_NEW(pool, const char *, FILES), 0};
    if (!files->items) return gm_out_of_memory(err);
    GM_TRY(find_files(pool, folder, files->items, err));
    for (int i = 0; i < FILES; i++)
        if (files->items[i]) files->items[files->count++] = files->items[i];
    return GM_OK;
}

static const gm_field huggingface_fields[] = {
    {GM_FILE(huggingface, folder), .required = true, .list_folder = list_files,
     .doc = "Holds spiece.model, tokenizer.json, or vocab.json with merges.txt."},
    {0},
};

static gm_status huggingface_make(gm_pool *pool, const gm_object *tokenizer, gm_vocabulary_request *request,
                                  gm_token_set *chosen, gm_vocabulary *vocabulary, gm_error *err) {
    reading r = {pool, chosen, .vocabulary = vocabulary};
    const char *folder = ((const huggingface *)tokenizer->self)->folder;
    gm_status status = read_parts(&r, folder, err);
    for (int i = 0; i < JSON_FILES; i++) json_decref(r.json[i]);
    if (status != GM_OK || !request->sentences || vocabulary->end >= 0) return status;
    return gm_fail(err, GM_E_DATA, "'%s' names no token that ends a sequence; set eos_token_id in its config.json",
                   folder);
}

const gm_component gm_huggingface_tokenizer = {
    .name = "huggingface_tokenizer",
    .doc = "The tokenizer of a Hugging Face model folder, with the same ids: T5's SentencePiece, or GPT-2's BPE.",
    .kind = &gm_kind_tokenizer,
    .size = sizeof(huggingface),
    .fields = huggingface_fields,
    .methods = &(const gm_tokenizer_methods){.make = huggingface_make},
};

gm_status gm_read_huggingface_vocabulary(gm_pool *pool, const char *folder, const gm_vocabulary **vocabulary,
                                         gm_error *err) {
    gm_object tokenizer = {&gm_huggingface_tokenizer, .self = &(huggingface){folder}};
    return gm_make_vocabulary(pool, &tokenizer, &(gm_vocabulary_request){0}, vocabulary, err);
}
