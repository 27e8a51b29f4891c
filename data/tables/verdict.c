#include "data/tables/verdict.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/base/json.h"

enum { QUANTILES = 65, MOST_NUMBERED_CLASSES = 20, FEW_WORDS = 3, LEAST_IDENTIFIERS = 20 };

static gm_cell_kind measured_kind(const gm_profile *p) {
    return p->kinds[GM_CELL_DATE] > p->kinds[GM_CELL_NUMBER] ? GM_CELL_DATE : GM_CELL_NUMBER;
}

/* Whether these are numbers with some stray words, rather than codes of which some happen to be all digits. */
static bool looks_measured(const gm_profile *p) {
    int64_t measured = p->kinds[measured_kind(p)], words = p->kinds[GM_CELL_WORD];
    int64_t distinct = (int64_t)p->values.tokens.count - p->distinct_words;
    if (p->distinct_words <= FEW_WORDS) return measured > words || distinct > 3 * (int64_t)FEW_WORDS;
    return measured >= 9 * words && (distinct > p->distinct_words || p->has_forgotten);
}

static gm_status check_numbers(const gm_surveyed_column *column, gm_error *err) {
    const gm_profile *p = &column->profile;
    gm_cell_kind usual = measured_kind(p);
    const char *noun = usual == GM_CELL_DATE ? "date" : "number";
    for (gm_cell_kind kind = 0; kind <= GM_CELL_BINARY; kind++)
        if (kind != usual && p->first[kind])
            return gm_fail(err, GM_E_DATA,
                           "%s is not a %s, though %s of the column's %s values are\nCorrect it, or add it to "
                           "tabular.missing; or add the column to tabular.categories or tabular.ignore",
                           p->first[kind], noun, gm_show_count(p->kinds[usual]).text, gm_show_count(p->present).text);
    return p->fault ? gm_fail(err, GM_E_DATA, "%s", p->fault) : GM_OK;
}

/* "id", "customer_id", "PassengerId" */
static bool is_named_as_identifier(const char *name) {
    size_t size = strlen(name);
    if (size < 2 || strcasecmp(name + size - 2, "id") != 0) return false;
    unsigned char before = size > 2 ? (unsigned char)name[size - 3] : ' ';
    return !isalpha(before) || (islower(before) && name[size - 2] == 'I');
}

static bool numbers_the_rows(const gm_surveyed_column *column, int64_t all_rows) {
    const gm_profile *p = &column->profile;
    if (p->has_fractions || p->has_repeats || p->kinds[GM_CELL_DATE] || p->present < LEAST_IDENTIFIERS) return false;
    return p->high - p->low < 1.5 * (double)all_rows || is_named_as_identifier(column->name);
}

static int64_t repeated_cells(const gm_profile *p) {
    int64_t cells = 0;
    for (size_t i = 0; i < p->values.tokens.count; i++)
        if (p->values.tokens.items[i].uses > 1) cells += p->values.tokens.items[i].uses;
    return cells;
}

/* NULL if it is of use. */
static const char *why_useless(const gm_surveyed_column *column, bool measured, int64_t rows, int64_t all_rows) {
    const gm_profile *p = &column->profile;
    if (p->kinds[GM_CELL_BINARY]) return "binary data";
    if (p->present == rows && p->values.tokens.count == 1 && !p->has_forgotten) return "constant";
    if (measured) return p->present == p->measured && numbers_the_rows(column, all_rows) ? "an identifier" : NULL;
    if (10 * repeated_cells(p) >= p->present) return NULL;
    return 2 * p->phrases > p->distinct_words ? "free text" : "an identifier";
}

static gm_status judge_label(gm_surveyed_column *column, gm_error *err) {
    const gm_profile *p = &column->profile;
    int64_t distinct = (int64_t)p->values.tokens.count;
    bool chosen = column->use != GM_AS_FOUND, repeats = 2 * distinct <= p->present;
    if (distinct < 2 && !p->has_forgotten)
        return gm_fail(err, GM_E_DATA, "the label '%s' is %s in every row, so there is nothing to learn", column->name,
                       gm_show_span(p->values.tokens.items[0].text).text);
    bool two_classes = distinct == 2 && 10 * GM_MIN(p->kinds[GM_CELL_WORD], p->kinds[GM_CELL_NUMBER]) >= p->present;
    if (column->use == GM_AS_NUMBER || (!chosen && !two_classes && looks_measured(p))) {
        GM_TRY(check_numbers(column, err));
        if (p->kinds[GM_CELL_DATE]) return gm_fail(err, GM_E_DATA, "the label '%s' holds dates", column->name);
        bool classes = distinct == 2 || (!p->has_fractions && distinct <= MOST_NUMBERED_CLASSES && repeats);
        column->use = !chosen && classes ? GM_AS_CATEGORY : GM_AS_NUMBER;
        return GM_OK;
    }
    column->use = GM_AS_CATEGORY;
    if (p->has_forgotten)
        return gm_fail(err, GM_E_DATA, "the label '%s' has too many classes; see tabular.max_categories", column->name);
    if (chosen || repeats || distinct <= MOST_NUMBERED_CLASSES) return GM_OK;
    return gm_fail(
        err, GM_E_DATA,
        "the label '%s' has %s different words in %s rows; if they are classes, add it to tabular.categories",
        column->name, gm_show_count(distinct).text, gm_show_count(p->present).text);
}

gm_status gm_judge_column(gm_surveyed_column *column, int64_t rows, int64_t all_rows, gm_error *err) {
    const gm_profile *p = &column->profile;
    if (!gm_merge_spellings(&column->profile)) return gm_out_of_memory(err);
    if (column->is_label) return judge_label(column, err);
    bool measured = column->use == GM_AS_NUMBER || (column->use == GM_AS_FOUND && looks_measured(p));
    column->reason = column->use == GM_AS_NOTHING ? "as told"
                     : !p->present                ? "empty"
                     : column->use == GM_AS_FOUND ? why_useless(column, measured, rows, all_rows)
                                                  : NULL;
    column->use = column->reason ? GM_AS_NOTHING : measured ? GM_AS_NUMBER : GM_AS_CATEGORY;
    return column->use == GM_AS_NUMBER ? check_numbers(column, err) : GM_OK;
}

static int compare_numbers(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static json_t *describe_numbers(gm_surveyed_column *column, int64_t rows) {
    gm_profile *p = &column->profile;
    double deviation = sqrt(p->squares / (double)GM_MAX(p->measured, 1));
    json_t *entry = json_pack("{so ss sf sf}", "name", gm_json_string(column->name), "kind",
                              p->kinds[GM_CELL_DATE] ? "date" : "number", "mean", p->mean, "deviation",
                              deviation > 0 ? deviation : 1.0);
    if (column->is_label) return entry;
    qsort(p->sample.items, p->sample.count, sizeof *p->sample.items, compare_numbers);
    p->sample.items[0] = p->low;
    p->sample.items[p->sample.count - 1] = p->high;
    json_t *quantiles = json_array();
    for (size_t i = 0; i < QUANTILES; i++)
        gm_json_append(&quantiles, json_real(p->sample.items[i * (p->sample.count - 1) / (QUANTILES - 1)]));
    gm_json_set(&entry, "quantiles", quantiles);
    gm_json_set(&entry, "has_gaps", json_boolean(p->present < rows));
    return entry;
}

/* Ties stay in the order in which they came, which does not depend on how they are spelt. */
static int by_uses(const void *a, const void *b) {
    const gm_token *left = *(const gm_token *const *)a, *right = *(const gm_token *const *)b;
    if (left->uses != right->uses) return left->uses > right->uses ? -1 : 1;
    return (left > right) - (left < right);
}

static int by_name(const void *a, const void *b) {
    return strverscmp((*(const gm_token *const *)a)->text.bytes, (*(const gm_token *const *)b)->text.bytes);
}

/* A category that training sees once teaches nothing that carries over, unless there are no others. */
static json_t *describe_categories(gm_surveyed_column *column, int64_t rows, int64_t max_categories) {
    gm_profile *p = &column->profile;
    size_t count = p->values.tokens.count;
    const gm_token **order = GM_NEW(&p->pool, const gm_token *, count + 1);
    if (!order) return NULL;
    for (size_t i = 0; i < count; i++) order[i] = &p->values.tokens.items[i];
    qsort((void *)order, count, sizeof(const gm_token *), column->is_label ? by_name : by_uses);
    if (!column->is_label) {
        while (count > 0 && order[count - 1]->uses == 1 && order[0]->uses > 1) count--;
        count = GM_MIN(count, (size_t)max_categories);
    }
    json_t *names = json_array();
    for (size_t i = 0; i < count; i++) gm_json_append(&names, gm_json_bytes(order[i]->text.bytes, order[i]->text.size));
    if (!column->is_label && (rows - p->present > 1 || !count)) gm_json_append(&names, json_string(""));
    return json_pack("{so ss so}", "name", gm_json_string(column->name), "kind", "category", "categories", names);
}

json_t *gm_describe_column(gm_surveyed_column *column, int64_t rows, int64_t max_categories) {
    return column->use == GM_AS_NUMBER ? describe_numbers(column, rows)
                                       : describe_categories(column, rows, max_categories);
}
