/* What the readers of Hugging Face's JSON files share. */
#pragma once

#include <jansson.h>

#include "data/tokenizers/tokenizer.h"

/* The caller releases the object. It is NULL after a failure. */
gm_status gm_read_json_object(const char *path, json_t **json, gm_error *err);

/* Empty for what is not a string. */
gm_span gm_json_span(const json_t *string);
/* Whether the object's "type" is this. */
bool gm_json_is_type(const json_t *object, const char *type);

/* Makes special tokens of a list of objects with an "id" and a "content". New ones must continue the set's ids. */
gm_status gm_read_added_tokens(gm_pool *pool, const json_t *list, gm_token_set *set, gm_vocabulary *vocabulary,
                               gm_error *err);
