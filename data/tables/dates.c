/* Dates as 2024-03-31, 31.03.2024, 3/31/24, 31-Mar-2024 or March 31, 2024, with or without a time of day. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "data/tables/cells.h"

typedef struct {
    int value, digits; /* No digits: the name of a month. */
} part;

static bool take_digits(const char **at, part *p) {
    for (*p = (part){0}; isdigit((unsigned char)**at) && p->digits <= 4; p->digits++)
        p->value = 10 * p->value + (*(*at)++ - '0');
    return p->digits >= 1 && p->digits <= 4;
}

static bool take_part(const char **at, part *p) {
    static const char *const months[] = {"January", "February", "March",     "April",   "May",      "June",
                                         "July",    "August",   "September", "October", "November", "December"};
    size_t size = 0;
    while (isalpha((unsigned char)(*at)[size])) size++;
    for (int i = 0; size >= 3 && i < 12; i++) {
        if (strncasecmp(*at, months[i], size) != 0) continue;
        *p = (part){.value = i + 1};
        *at += size;
        return true;
    }
    return take_digits(at, p);
}

static double days_of(part year, part month, part day) {
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits < 1 || day.digits > 2) return NAN;
    /* Spreadsheets read 00 to 29 as years of this century. */
    int century = year.digits == 4 ? 0 : year.value < 30 ? 2000 : 1900;
    struct tm date = {.tm_year = century + year.value - 1900, .tm_mon = month.value - 1, .tm_mday = day.value};
    time_t seconds = timegm(&date);
    return date.tm_mon == month.value - 1 && date.tm_mday == day.value ? (double)seconds / 86400 : NAN;
}

/* Hours ahead of UTC; NaN unless the text ends there. */
static double read_zone(const char *at) {
    if (!*at || strcmp(at, "Z") == 0 || strcmp(at, "UTC") == 0) return 0;
    double sign = *at == '+' ? 1 : *at == '-' ? -1 : NAN;
    part hours, minutes = {0};
    at++;
    if (!take_digits(&at, &hours) || (*at == ':' && (at++, !take_digits(&at, &minutes))) || *at) return NAN;
    if (hours.digits == 4) minutes.value = hours.value % 100, hours.value /= 100;
    if (hours.digits == 3 || hours.value > 14 || minutes.value > 59) return NAN;
    return sign * (hours.value + minutes.value / 60.0);
}

/* As a share of a day; NaN unless the text ends there. */
static double read_time(const char *at) {
    if (!*at) return 0;
    if (*at != 'T' && *at != ' ') return NAN;
    at++;
    part hour, minute;
    if (!take_digits(&at, &hour) || *at++ != ':' || !take_digits(&at, &minute)) return NAN;
    char *end = (char *)at;
    double seconds = *at == ':' && isdigit((unsigned char)at[1]) ? strtod(at + 1, &end) : 0;
    at = end + strspn(end, " ");
    if (strncasecmp(at, "AM", 2) == 0 || strncasecmp(at, "PM", 2) == 0) {
        hour.value = hour.value % 12 + (toupper(*at) == 'P' ? 12 : 0);
        at += 2;
    }
    if (hour.value > 24 || minute.value > 59 || seconds >= 61) return NAN;
    return (hour.value - read_zone(at) + minute.value / 60.0 + seconds / 3600) / 24;
}

bool gm_read_date(const char *text, double readings[2]) {
    part p[3];
    char marks[2];
    for (int i = 0; i < 2; i++) {
        if (!take_part(&text, &p[i]) || !*text || !strchr("-/., ", *text)) return false;
        marks[i] = *text++;
        text += *text == ' ';
    }
    if (!take_part(&text, &p[2])) return false;
    bool has_name = !p[0].digits || !p[1].digits;
    /* Nor is 1.2.10 a date, or 10 11 12. */
    bool is_code = !strchr("-/.", marks[0]) || (marks[0] != '/' && p[0].digits + p[1].digits + p[2].digits < 6);
    if (!has_name && (marks[0] != marks[1] || is_code)) return false;
    double time = read_time(text);
    readings[0] = time + (p[0].digits == 4 ? days_of(p[0], p[1], p[2])
                          : p[0].digits    ? days_of(p[2], p[1], p[0])
                                           : days_of(p[2], p[0], p[1]));
    bool one_order = has_name || p[0].digits == 4 || marks[0] == '.';
    readings[1] = one_order ? readings[0] : time + days_of(p[2], p[0], p[1]);
    return !isnan(readings[0]) || !isnan(readings[1]);
}
