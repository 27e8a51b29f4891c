/* Writing JSON. Jansson holds the values; its own writer would print 0.002 as 0.0020000000000000001. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"
#include "core/base/text.h"

/* Unlike Jansson's constructors, these take any value, and give NULL only when memory runs out. */
/* NaN and the infinities become null. */
json_t *gm_json_real(double value);
/* Bytes that are not UTF-8 become U+FFFD. A NULL `text` becomes null. */
json_t *gm_json_string(const char *text);
json_t *gm_json_bytes(const char *bytes, size_t size);

/* These take over `value`. If it or the container is NULL, or memory runs out, they release both and leave the
 * container NULL, so that a caller checks once, at the end. */
void gm_json_set(json_t **object, const char *key, json_t *value);
void gm_json_append(json_t **array, json_t *value);

/* Whether Jansson's parser failed for want of memory, and not by a fault in the text. */
bool gm_json_lacked_memory(const json_error_t *fault);

typedef enum { GM_JSON_LINE, GM_JSON_INDENTED } gm_json_layout;

/* Appends the value and a newline, with each real as the shortest decimal that reads back the same.
 * A NULL value counts as memory having run out. */
void gm_json_write(gm_text *text, const json_t *value, gm_json_layout layout);
/* The value for people, on one line with no newline: a string as it stands, null as "none", the rest as JSON. */
void gm_json_write_plain(gm_text *text, const json_t *value);

/* Writes the value, indented, as gm_write_file does, and releases it. */
gm_status gm_write_json_file(const char *path, json_t *value, gm_error *err);
