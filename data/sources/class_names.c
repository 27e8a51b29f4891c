#include "data/sources/class_names.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "data/tokenizers/tokenizer.h"

/* macOS stores accents apart from their letters, and other systems together. NULL when memory runs out. */
static const char *composed(gm_pool *pool, const char *name) {
    char *normal = (char *)utf8proc_NFC((const unsigned char *)name);
    const char *kept = gm_pool_string(pool, normal ? normal : name);
    free(normal);
    return kept;
}

static gm_status add_names(gm_pool *pool, gm_strings names, gm_token_set *set, int32_t *ids, gm_error *err) {
    for (size_t i = 0; i < names.count; i++) {
        const char *name = composed(pool, names.items[i]);
        if (!name || !gm_token_set_add(set, (gm_span){name, strlen(name)})) return gm_out_of_memory(err);
        ids[i] = gm_token_set_find(set, (gm_span){name, strlen(name)});
    }
    return GM_OK;
}

static gm_status number_in_order(gm_pool *pool, gm_strings names, gm_column *target, int32_t *ids, gm_error *err) {
    gm_vocabulary *vocabulary = GM_NEW(pool, gm_vocabulary, 1);
    if (!vocabulary) return gm_out_of_memory(err);
    *vocabulary = gm_empty_vocabulary(GM_CLASS_NAMES);
    gm_token_set set = {0};
    gm_status status = add_names(pool, names, &set, ids, err);
    if (status == GM_OK) status = gm_pack_tokens(pool, &set, vocabulary, err);
    gm_token_set_free(&set);
    target->classes = vocabulary->count;
    target->vocabulary = vocabulary;
    return status;
}

static gm_status unknown_class(gm_pool *pool, const gm_vocabulary *known, const char *name, gm_error *err) {
    gm_nearest search = {.wanted = name};
    for (int64_t id = 0; id < known->count; id++) {
        gm_span token = gm_token_of(known, id);
        const char *offer = gm_pool_copy(pool, token.bytes, token.size);
        if (offer) gm_nearest_offer(&search, offer);
    }
    return gm_fail(err, GM_E_SHAPE, "the model was not trained on a class '%s'%s", name, gm_nearest_hint(&search).text);
}

/* Names that the model lacks are added after its own, and so get ids that are too large. */
static gm_status match_names(gm_pool *pool, const gm_vocabulary *known, gm_strings names, int32_t *ids, gm_error *err) {
    gm_token_set set = {0};
    gm_status status = GM_OK;
    for (int64_t id = 0; status == GM_OK && id < known->count; id++)
        if (!gm_token_set_add(&set, gm_token_of(known, id))) status = gm_out_of_memory(err);
    if (status == GM_OK) status = add_names(pool, names, &set, ids, err);
    gm_token_set_free(&set);
    for (size_t i = 0; status == GM_OK && i < names.count; i++)
        if (ids[i] >= known->count) status = unknown_class(pool, known, names.items[i], err);
    return status;
}

/* For a model whose classes are bare numbers: names that are all numbers mean those. Others go by their order. */
static gm_status match_numbers(const gm_stage *source, int64_t classes, gm_strings names, int32_t *ids, gm_error *err) {
    bool numbers = true;
    for (size_t i = 0; i < names.count; i++) numbers &= names.items[i][strspn(names.items[i], "0123456789")] == '\0';
    if (!numbers && (int64_t)names.count != classes)
        return gm_fail(err, GM_E_SHAPE,
                       "it has %zu classes, and the model's %" PRId64
                       " have no names to match them by; name them by their numbers",
                       names.count, classes);
    for (size_t i = 0; i < names.count; i++) {
        int64_t id = numbers ? strtoll(names.items[i], NULL, 10) : (int64_t)i;
        if (id >= classes)
            return gm_fail(err, GM_E_SHAPE, "it has a class '%s', but the model's go from 0 to %" PRId64,
                           names.items[i], classes - 1);
        ids[i] = (int32_t)id;
    }
    if (!numbers)
        gm_tell(source->options->listener, GM_NOTE, "the model's classes have no names, so they go in order: '%s' is 0",
                names.items[0]);
    return GM_OK;
}

gm_status gm_number_classes(const gm_stage *source, gm_strings names, gm_column *target, int32_t *ids, gm_error *err) {
    const gm_column *wanted = gm_model_column(source, target->name);
    if (!wanted) return number_in_order(source->pool, names, target, ids, err);
    target->classes = wanted->classes;
    return wanted->vocabulary ? match_names(source->pool, wanted->vocabulary, names, ids, err)
                              : match_numbers(source, wanted->classes, names, ids, err);
}
