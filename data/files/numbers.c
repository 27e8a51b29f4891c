#include "data/files/numbers.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_filler(char c) { return c && strchr(" \t\r\"'[]", c); }

/* "1,234" may be a little over one, or over a thousand. */
static bool could_group_thousands(const char *text) {
    text += *text == '-' || *text == '+';
    size_t whole = strspn(text, DIGITS);
    return whole >= 1 && whole <= 3 && *text != '0' && text[whole] == ',' && strspn(text + whole + 1, DIGITS) == 3 &&
           text[whole + 4] == '\0';
}

const char *gm_parse_number(gm_span field, double *value) {
    char text[128] = "", *end;
    if (field.size >= sizeof text) return "is not a number";
    memcpy(text, field.bytes, field.size);
    /* strtod alone would also take "nan", "inf" and hexadecimal. */
    if (strspn(text, DIGITS "+-.,eE") < field.size) return "is not a number";
    if (could_group_thousands(text)) return "is ambiguous: write a decimal point, and no mark between thousands";
    char *comma = strchr(text, ',');
    if (comma) *comma = '.';
    *value = strtod(text, &end);
    if (*end) return "is not a number";
    return fabs(*value) <= FLT_MAX ? NULL : "is too large for a 32-bit float";
}

/* Takes the next field off the line, and counts the delimiters before it. Gives nothing at the end. */
static gm_span next_field(gm_span *line, char delimiter, size_t *delimiters) {
    for (*delimiters = 0; line->size > 0 && (is_filler(*line->bytes) || *line->bytes == delimiter);)
        *delimiters += *gm_span_take(line, 1).bytes == delimiter;
    size_t size = 0;
    while (size < line->size && !is_filler(line->bytes[size]) && line->bytes[size] != delimiter) size++;
    return gm_span_take(line, size);
}

gm_status gm_read_numbers(gm_span line, gm_numbers *numbers, gm_error *err) {
    char delimiter = memchr(line.bytes, ';', line.size) ? ';' : ',';
    gm_status status = GM_OK;
    numbers->values.count = numbers->words = 0;
    for (size_t place = 1, delimiters;; place++) {
        gm_span field = next_field(&line, delimiter, &delimiters);
        if (field.size == 0) return status;
        if (status == GM_OK && delimiters > (place > 1)) status = gm_fail(err, GM_E_DATA, "value %zu is empty", place);
        double value = 0;
        const char *fault = gm_parse_number(field, &value);
        if (status == GM_OK && fault)
            status = gm_fail(err, GM_E_DATA, "value %zu, %s, %s", place, gm_show_span(field).text, fault);
        numbers->words += fault != NULL;
        if (!fault && !GM_PUSH(&numbers->pool, &numbers->values, value)) return gm_out_of_memory(err);
    }
}
