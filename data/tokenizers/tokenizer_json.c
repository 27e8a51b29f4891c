#include "data/tokenizers/tokenizer_json.h"

#include "core/base/files.h"
#include "core/base/json.h"
#include "data/tokenizers/bpe/merges.h"

static gm_status parse_object(const char *path, const char *text, size_t size, json_t **json, gm_error *err) {
    size_t mark = gm_after(text, "\uFEFF") ? strlen("\uFEFF") : 0;
    json_error_t fault;
    *json = json_loadb(text + mark, size - mark, JSON_ALLOW_NUL, &fault);
    if (json_is_object(*json)) return GM_OK;
    if (!*json && gm_json_lacked_memory(&fault)) return gm_context(err, gm_out_of_memory(err), "'%s'", path);
    if (!*json)
        return gm_fail(err, GM_E_DATA, "'%s', line %d, column %d: not JSON: %s", path, fault.line, fault.column,
                       fault.text);
    json_decref(*json);
    *json = NULL;
    return gm_fail(err, GM_E_DATA, "'%s' holds a list; expected a JSON object", path);
}

gm_status gm_read_json_object(const char *path, json_t **json, gm_error *err) {
    gm_pool pool = {0};
    char *text;
    size_t size;
    *json = NULL;
    gm_status status = gm_read_file(&pool, path, GM_MOST_TOKENIZER_BYTES, &text, &size, err);
    if (status == GM_OK) status = parse_object(path, text, size, json, err);
    gm_pool_free(&pool);
    return status;
}

gm_span gm_json_span(const json_t *string) {
    return (gm_span){json_is_string(string) ? json_string_value(string) : "", json_string_length(string)};
}

bool gm_json_is_type(const json_t *object, const char *type) {
    return gm_token_is(gm_json_span(json_object_get(object, "type")), type);
}

static json_int_t id_of(const json_t *token) {
    const json_t *id = json_object_get(token, "id");
    return json_is_integer(id) ? json_integer_value(id) : -1;
}

static gm_status add_token(gm_pool *pool, const json_t *token, gm_token_set *set, gm_vocabulary *vocabulary,
                           gm_error *err) {
    gm_span content = gm_json_span(json_object_get(token, "content"));
    if (content.size == 0) return gm_fail(err, GM_E_DATA, "it has no content");
    /* SentencePiece drops the spaces beside a token in any case. */
    bool strips = json_is_true(json_object_get(token, "lstrip")) || json_is_true(json_object_get(token, "rstrip"));
    if (strips && strcmp(vocabulary->tokenizer, gm_byte_bpe.name) == 0)
        return gm_fail(err, GM_E_DATA, "%s sets lstrip or rstrip, which gimlet does not have",
                       gm_show_span(content).text);
    if (!gm_add_special_token(pool, set, content, vocabulary)) return gm_out_of_memory(err);
    int32_t id = gm_token_set_find(set, content);
    if (id == id_of(token)) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s would have the id %d", gm_show_span(content).text, id);
}

static int by_id(const void *a, const void *b) {
    json_int_t left = id_of(*(const json_t *const *)a), right = id_of(*(const json_t *const *)b);
    return (left > right) - (left < right);
}

gm_status gm_read_added_tokens(gm_pool *pool, const json_t *list, gm_token_set *set, gm_vocabulary *vocabulary,
                               gm_error *err) {
    size_t count = json_array_size(list);
    const json_t **tokens = GM_NEW(&set->pool, const json_t *, count);
    if (!tokens) return gm_out_of_memory(err);
    for (size_t i = 0; i < count; i++) tokens[i] = json_array_get(list, i);
    qsort((void *)tokens, count, sizeof(const json_t *), by_id);
    for (size_t i = 0; i < count; i++)
        GM_TRY(gm_context(err, add_token(pool, tokens[i], set, vocabulary, err), "added token %lld", id_of(tokens[i])));
    return GM_OK;
}
