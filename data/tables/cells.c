#include "data/tables/cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
enum { LONGEST_NUMBER = 120 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_one_of(gm_span text, const char *const *words) {
    if (text.size > 4 || is_digit(*text.bytes)) return false;
    while (*words && strcasecmp(text.bytes, *words) != 0) words++;
    return *words;
}

bool gm_means_missing(gm_span text) {
    static const char *const words[] = {"",     "NA",  "N/A",  "N.A.", "NaN", "-NaN", "NaT",
                                        "#N/A", "#NV", "<NA>", "NULL", "\\N", "?",    NULL};
    return is_one_of(text, words);
}

bool gm_may_mean_missing(gm_span text) {
    static const char *const words[] = {"None", "nil", "-", "--", "–", "—", ".", NULL};
    return is_one_of(text, words);
}

gm_span gm_category_of(gm_span text) {
    size_t sign = *text.bytes == '-', whole = sign + strspn(text.bytes + sign, DIGITS);
    if (whole == sign || (text.bytes[whole] != '.' && text.bytes[whole] != ',')) return text;
    size_t zeros = strspn(text.bytes + whole + 1, "0");
    return zeros != 3 && whole + 1 + zeros == text.size ? (gm_span){text.bytes, whole} : text;
}

/* Moves past one of the texts, if one lies ahead. */
static bool take_any(const char **at, const char *const *texts) {
    for (; **at && *texts; texts++) {
        const char *after = **at == **texts ? gm_after(*at, *texts) : NULL;
        if (after) *at = after;
        if (after) return true;
    }
    return false;
}

static const char *const spaces[] = {" ", "\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", NULL};
static const char *const commas[] = {",", NULL}, *const points[] = {".", NULL};
static const char *const apostrophes[] = {"'", "’", NULL};
static const char *const minuses[] = {"-", "−", NULL};
static const char *const currencies[] = {"$", "€", "£", "¥", "₹", NULL};

static bool take_currency(const char **at) {
    bool taken = take_any(at, currencies);
    if (taken) take_any(at, spaces);
    return taken;
}

/* Copies the digits before the decimal mark, without the marks between their groups. Groups have three digits, but
 * in India all except the last have two. Gives NULL if they are out of order. */
static char *copy_whole_part(const char **at, char group_mark, char *to) {
    bool may_group = **at != '0';
    for (int groups = 0;; groups++) {
        size_t size = strspn(*at, DIGITS);
        to = mempcpy(to, *at, size);
        const char *next = *at += size;
        bool marked = take_any(&next, group_mark == ',' ? commas : points) || take_any(&next, spaces) ||
                      take_any(&next, apostrophes);
        if (!marked || !is_digit(*next)) return groups == 0 || size == 3 ? to : NULL;
        if (!may_group || size == 0 || size > 3 || (groups > 0 && size < (group_mark == ',' ? 2 : 3))) return NULL;
        *at = next;
    }
}

/* The digits, the decimals and the exponent. */
static double take_magnitude(const char **at, char mark) {
    char plain[LONGEST_NUMBER + 1], *to = copy_whole_part(at, mark == '.' ? ',' : '.', plain), *end;
    if (!to) return NAN;
    if (**at == mark) *to++ = '.', ++*at;
    size_t rest = strspn(*at, DIGITS);
    if ((*at)[rest] == 'e' || (*at)[rest] == 'E') {
        size_t sign = (*at)[rest + 1] == '-' || (*at)[rest + 1] == '+';
        size_t digits = strspn(*at + rest + 1 + sign, DIGITS);
        if (digits > 3) return NAN; /* A hexadecimal id, such as 1e482903. */
        rest += 1 + sign + digits;
    }
    *(char *)mempcpy(to, *at, rest) = '\0';
    *at += rest;
    double value = strtod(plain, &end);
    return *end || end == plain ? NAN : value;
}

static double read_number(const char *at, char mark) {
    bool in_brackets = *at == '('; /* An accountant's minus. */
    at += in_brackets;
    bool has_unit = take_currency(&at), negative = in_brackets || take_any(&at, minuses);
    if (!negative && *at == '+') at++;
    has_unit = has_unit || take_currency(&at);
    double value = take_magnitude(&at, mark);
    take_any(&at, spaces);
    if (!has_unit && *at == '%')
        value /= 100, at++;
    else if (!has_unit)
        take_currency(&at);
    return strcmp(at, in_brackets ? ")" : "") != 0 ? NAN : negative ? -value : value;
}

/* Nearly all numbers are digits with at most a point. Up to 15 of those, one division rounds as strtod does. */
static bool read_plain_number(gm_span text, double readings[2]) {
    const char *first = text.bytes + (*text.bytes == '-'), *at = first;
    if (text.size > 15 || !is_digit(*at)) return false;
    double digits = 0, scale = 1;
    for (; is_digit(*at); at++) digits = 10 * digits + (*at - '0');
    const char *point = at;
    if (*point == '.')
        for (at++; is_digit(*at); at++, scale *= 10) digits = 10 * digits + (*at - '0');
    if (*at) return false;
    if (first > text.bytes) digits = -digits;
    readings[0] = digits / scale;
    readings[1] = *point != '.' || (scale == 1000 && point - first <= 3 && *first != '0') ? digits : NAN;
    return true;
}

gm_cell_value gm_read_cell(gm_span text) {
    gm_cell_value value = {GM_CELL_NUMBER, {NAN, NAN}};
    if (read_plain_number(text, value.readings)) return value;
    if (text.size < LONGEST_NUMBER) {
        for (int i = 0; i < 2; i++) value.readings[i] = read_number(text.bytes, ".,"[i]);
        if (!isnan(value.readings[0]) || !isnan(value.readings[1])) return value;
    }
    value.kind = gm_read_date(text.bytes, value.readings) ? GM_CELL_DATE : GM_CELL_WORD;
    return value;
}
