#include "core/base/json.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/files.h"

/* Appends the character at `bytes`, or U+FFFD for one byte that starts none. Gives the number of bytes taken. */
static size_t add_character(gm_text *text, const char *bytes, size_t size) {
    utf8proc_int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate((const utf8proc_uint8_t *)bytes, (utf8proc_ssize_t)size, &code);
    if (length <= 0) {
        gm_text_append(text, "\xEF\xBF\xBD", 3);
        return 1;
    }
    gm_text_append(text, bytes, (size_t)length);
    return (size_t)length;
}

json_t *gm_json_real(double value) { return isfinite(value) ? json_real(value) : json_null(); }

json_t *gm_json_string(const char *text) { return text ? gm_json_bytes(text, strlen(text)) : json_null(); }

json_t *gm_json_bytes(const char *bytes, size_t size) {
    gm_text valid = {0};
    for (size_t i = 0; i < size;) i += add_character(&valid, bytes + i, size - i);
    json_t *string = valid.failed ? NULL : json_stringn(gm_text_get(&valid), valid.size);
    gm_text_free(&valid);
    return string;
}

void gm_json_set(json_t **object, const char *key, json_t *value) {
    if (json_object_set_new_nocheck(*object, key, value) == 0) return;
    json_decref(*object);
    *object = NULL;
}

void gm_json_append(json_t **array, json_t *value) {
    if (json_array_append_new(*array, value) == 0) return;
    json_decref(*array);
    *array = NULL;
}

static void write_string(gm_text *text, const char *bytes, size_t size) {
    static const char special[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    gm_text_append(text, "\"", 1);
    for (size_t i = 0; i < size;) {
        const char *found = memchr(special, bytes[i], sizeof special - 1);
        if (!found && (unsigned char)bytes[i] >= ' ') {
            i += add_character(text, bytes + i, size - i);
            continue;
        }
        if (found)
            gm_text_add(text, "\\%c", escaped[found - special]);
        else
            gm_text_add(text, "\\u%04x", (unsigned)bytes[i]);
        i++;
    }
    gm_text_append(text, "\"", 1);
}

/* A depth of ONE_LINE stays so at every level below. */
enum { ONE_LINE = -1 };

static void write_value(gm_text *text, const json_t *value, int depth);

static void start_item(gm_text *text, bool first, int depth) {
    if (depth == ONE_LINE)
        gm_text_add(text, "%s", first ? "" : ", ");
    else
        gm_text_add(text, "%s\n%*s", first ? "" : ",", 2 * depth, "");
}

static void write_array(gm_text *text, const json_t *array, int depth) {
    const json_t *first = json_array_get(array, 0);
    int inner = depth == ONE_LINE || !(json_is_object(first) || json_is_array(first)) ? ONE_LINE : depth + 1;
    gm_text_append(text, "[", 1);
    for (size_t i = 0; i < json_array_size(array); i++) {
        start_item(text, i == 0, inner);
        write_value(text, json_array_get(array, i), inner);
    }
    if (inner != ONE_LINE) start_item(text, true, depth);
    gm_text_append(text, "]", 1);
}

static void write_object(gm_text *text, const json_t *object, int depth) {
    int inner = depth == ONE_LINE ? ONE_LINE : depth + 1;
    bool first = true;
    const char *key;
    json_t *value;
    gm_text_append(text, "{", 1);
    json_object_foreach((json_t *)object, key, value) {
        start_item(text, first, inner);
        write_string(text, key, strlen(key));
        gm_text_append(text, ": ", 2);
        write_value(text, value, inner);
        first = false;
    }
    if (!first) start_item(text, true, depth);
    gm_text_append(text, "}", 1);
}

static void write_value(gm_text *text, const json_t *value, int depth) {
    switch (json_typeof(value)) {
    case JSON_OBJECT: write_object(text, value, depth); break;
    case JSON_ARRAY: write_array(text, value, depth); break;
    case JSON_STRING: write_string(text, json_string_value(value), json_string_length(value)); break;
    case JSON_INTEGER: gm_text_add(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value)); break;
    case JSON_REAL: gm_text_add(text, "%s", gm_show_float(json_real_value(value)).text); break;
    case JSON_TRUE: gm_text_add(text, "true"); break;
    case JSON_FALSE: gm_text_add(text, "false"); break;
    case JSON_NULL: gm_text_add(text, "null"); break;
    }
}

void gm_json_write(gm_text *text, const json_t *value, gm_json_layout layout) {
    if (!value) {
        text->failed = true;
        return;
    }
    write_value(text, value, layout == GM_JSON_LINE ? ONE_LINE : 0);
    gm_text_append(text, "\n", 1);
}

void gm_json_write_plain(gm_text *text, const json_t *value) {
    if (json_is_string(value))
        gm_text_append(text, json_string_value(value), json_string_length(value));
    else if (json_is_null(value))
        gm_text_add(text, "none");
    else
        write_value(text, value, ONE_LINE);
}

gm_status gm_write_json_file(const char *path, json_t *value, gm_error *err) {
    gm_text text = {0};
    gm_json_write(&text, value, GM_JSON_INDENTED);
    json_decref(value);
    gm_status status = text.failed ? gm_out_of_memory(err) : gm_write_file(path, text.bytes, text.size, err);
    gm_text_free(&text);
    return status;
}

/* It has no text for most failed allocations. */
bool gm_json_lacked_memory(const json_error_t *fault) {
    return !fault->text[0] || json_error_code(fault) == json_error_out_of_memory;
}
