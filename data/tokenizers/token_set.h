/* Distinct tokens, numbered in the order in which they were added, with how often each was. */
#pragma once

#include <string.h>

#include "core/base/pool.h"
#include "data/files/span.h"

typedef struct {
    gm_span text;
    int64_t uses;
} gm_token;

static inline bool gm_token_is(gm_span token, const char *name) {
    return token.size == strlen(name) && memcmp(token.bytes, name, token.size) == 0;
}

/* Empty when zeroed. */
typedef struct {
    gm_pool pool;
    GM_ARRAY(gm_token) tokens;
    /* Both hold an id plus 1, or 0. Tokens of one byte, nearly all there are of characters, skip the hashing. */
    int32_t by_byte[256], *slots;
    size_t slot_count;
} gm_token_set;

/* False when memory runs out. */
bool gm_token_set_add(gm_token_set *set, gm_span text);
/* The token's id, or -1. */
int32_t gm_token_set_find(const gm_token_set *set, gm_span text);
void gm_token_set_free(gm_token_set *set);

/* For qsort: orders tokens by their bytes, which for UTF-8 is the order of code points. */
int gm_compare_token_texts(const void *a, const void *b);
