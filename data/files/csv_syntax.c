#include "data/files/csv_syntax.h"

#include <string.h>

enum { MOST_RECORDS = 200 };

const char *gm_closing_quote(const char *at, const char *end) {
    while ((at = memchr(at, '"', (size_t)(end - at))) && at + 1 < end && at[1] == '"') at += 2;
    return at;
}

const char *gm_past_blanks(const char *at, const char *end, char delimiter) {
    while (at < end && (*at == ' ' || *at == '\t') && *at != delimiter) at++;
    return at;
}

static bool ends_cell(const char *at, const char *end, char delimiter) {
    return at == end || *at == delimiter || *at == '\n' || *at == '\r';
}

/* Takes a record off the text. Gives its number of cells, or 0 if its quotes do not fit that delimiter. */
static size_t take_record(gm_span *text, char delimiter) {
    const char *at = text->bytes, *end = at + text->size;
    size_t cells = 1;
    bool fits = true;
    for (;; at++, cells++) {
        at = gm_past_blanks(at, end, delimiter);
        if (at < end && *at == '"') {
            const char *quote = gm_closing_quote(at + 1, end);
            at = quote ? gm_past_blanks(quote + 1, end, delimiter) : at;
            fits = fits && quote && ends_cell(at, end, delimiter);
        }
        while (!ends_cell(at, end, delimiter)) at++;
        if (at == end || *at != delimiter) break;
    }
    while (at < end && (*at == '\n' || *at == '\r')) at++;
    gm_span_take(text, (size_t)(at - text->bytes));
    return fits ? cells : 0;
}

static gm_csv_layout try_delimiter(gm_span sample, char delimiter) {
    size_t widths[MOST_RECORDS], count = 0;
    while (sample.size > 0 && count < MOST_RECORDS) widths[count++] = take_record(&sample, delimiter);
    gm_csv_layout best = {delimiter, .width = 1};
    for (size_t i = 0; i < count; i++) {
        size_t agreeing = 0;
        for (size_t j = i; j < count; j++) agreeing += widths[j] == widths[i];
        bool better = agreeing > best.agreeing || (agreeing == best.agreeing && widths[i] > best.width);
        if (widths[i] > 1 && better) best = (gm_csv_layout){delimiter, widths[i], agreeing, i};
    }
    return best;
}

/* Decimal commas may split the rows as evenly as the true delimiter does, but not the header above them. So of those
 * on which most records agree, the one that starts first wins, and then the one that is rarest within cells. */
gm_csv_layout gm_find_csv_layout(gm_span sample, char delimiter) {
    if (delimiter) return try_delimiter(sample, delimiter);
    gm_csv_layout layouts[4];
    size_t most = 0;
    for (size_t i = 0; i < GM_COUNT(layouts); i++) {
        layouts[i] = try_delimiter(sample, "\t;,|"[i]);
        most = GM_MAX(most, layouts[i].agreeing);
    }
    gm_csv_layout best = {',', .width = 1, .first = SIZE_MAX};
    for (size_t i = 0; most > 0 && i < GM_COUNT(layouts); i++)
        if (5 * layouts[i].agreeing >= 4 * most && layouts[i].first < best.first) best = layouts[i];
    return best;
}
