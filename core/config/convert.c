/* Checks one value against its field. */
#include <math.h>
#include <string.h>

#include "core/base/files.h"
#include "core/config/file_list.h"
#include "core/config/print.h"
#include "core/config/resolver.h"
#include "core/config/schema.h"

static const gm_term *read_typed_list(gm_pool *pool, const gm_term *term, const gm_field *field) {
    gm_term *list = GM_NEW(pool, gm_term, 1);
    const gm_term **items = GM_NEW(pool, const gm_term *, term->items.count);
    if (!list || !items) return NULL;
    *list = (gm_term){.type = GM_TERM_LIST, .items = {items, term->items.count}};
    for (size_t i = 0; i < term->items.count; i++) {
        items[i] = gm_read_typed(pool, term->items.items[i], field, true);
        if (!items[i]) return NULL;
    }
    return list;
}

const gm_term *gm_read_typed(gm_pool *pool, const gm_term *term, const gm_field *field, bool item) {
    if (term->type != GM_TERM_TYPED) return term;
    bool whole_list = field->list && !item;
    if (whole_list && term->bracketed) return read_typed_list(pool, term, field);
    bool empties = field->optional && !item && strcmp(term->text, "none") == 0;
    bool is_text = gm_field_takes_text(field) || (field->takes_auto && strcmp(term->text, "auto") == 0);
    if (whole_list || empties || !is_text) return term->expression ? term->expression : term;
    gm_term string = {.type = GM_TERM_STRING, .text = term->text, .folder = term->folder};
    return gm_pool_copy(pool, &string, sizeof string);
}

static bool convert_number(const gm_field *field, const gm_term *term, gm_value *value) {
    if (term->type != GM_TERM_INT && term->type != GM_TERM_REAL) return false;
    double number = term->type == GM_TERM_INT ? (double)term->i : term->r;
    if (!gm_field_admits(field, number)) return false;
    if (field->type != GM_FIELD_INT)
        *value = (gm_value){.type = GM_VALUE_REAL, .r = number};
    else if (term->type == GM_TERM_INT)
        *value = (gm_value){.type = GM_VALUE_INT, .i = term->i};
    else if (number == floor(number) && number >= -0x1p63 && number < 0x1p63)
        *value = (gm_value){.type = GM_VALUE_INT, .i = (int64_t)number};
    return value->type != GM_VALUE_NONE;
}

static bool admits_text(const gm_field *field, const char *text) {
    if (field->file_list && strstr(text, "://")) return false;
    if (field->type == GM_FIELD_FILE) return *text && !gm_is_url(text);
    if (field->takes_auto) return strcmp(text, "auto") == 0;
    if (field->type == GM_FIELD_STRING) return true;
    for (const char *const *choice = field->choices; *choice; choice++)
        if (strcmp(*choice, text) == 0) return true;
    return false;
}

static bool convert_item(const gm_field *field, const gm_term *term, gm_value *value) {
    if (gm_field_takes_text(field) || (field->takes_auto && term->type == GM_TERM_STRING)) {
        if (term->type != GM_TERM_STRING || !admits_text(field, term->text)) return false;
        *value = (gm_value){.type = GM_VALUE_STRING, .s = term->text};
        return true;
    }
    if (field->type == GM_FIELD_BOOL) {
        if (term->type == GM_TERM_BOOL) *value = (gm_value){.type = GM_VALUE_BOOL, .b = term->b};
        return term->type == GM_TERM_BOOL;
    }
    bool numeric = !gm_field_takes_references(field) || (field->type == GM_FIELD_SLOT && field->kind->from_number);
    return numeric && convert_number(field, term, value);
}

static gm_label advice(const gm_resolver *r, const gm_field *field, bool item, const gm_term *term) {
    if (field->list && !item) return gm_format("; write a list as {a, b}");
    if (term->type == GM_TERM_TYPED) return gm_format(": %s", term->error);
    if (term->type == GM_TERM_REFERENCE) return gm_format(", which is of kind %s", term->component->kind->name);
    if (term->type != GM_TERM_STRING) return (gm_label){{0}};
    if (field->type == GM_FIELD_FILE && *term->text) return gm_format("; %s", GM_URL_ADVICE);
    if (gm_field_takes_references(field) && gm_registry_find(r->registry, term->text))
        return gm_format("; write it without quotes, as %s {}", term->text);
    if (strlen(term->text) <= 3) return (gm_label){{0}}; /* Its neighbours are other words: "gpu" is not "cpu". */
    gm_nearest search = {.wanted = term->text};
    for (const char *const *choice = field->choices; choice && *choice; choice++) gm_nearest_offer(&search, *choice);
    return gm_nearest_hint(&search);
}

static void refuse(gm_resolver *r, const gm_field *field, bool item, const char *path, const gm_weighed *holding) {
    const gm_term *term = holding->value;
    gm_place place = holding->claim->place;
    gm_error expected = item ? gm_describe_item(field) : gm_describe_field(field);
    if (term->type == GM_TERM_FAULTY || (term->type == GM_TERM_REQUIRED && r->program->incomplete)) return;
    if (term->type == GM_TERM_REQUIRED)
        gm_problem_add(r->problems, GM_PROBLEM_ERROR, place, "%s is required, but nothing sets it; it takes %s", path,
                       expected.text);
    else
        gm_problem_add(r->problems, GM_PROBLEM_ERROR, place, "%s: expected %s, but got %s%s", path, expected.text,
                       gm_show_term(term).text, advice(r, field, item, term).text);
}

gm_status gm_convert(gm_resolver *r, const gm_field *field, bool item, const char *path, const gm_weighed *holding,
                     gm_value *value, bool *refused) {
    const gm_term *term = holding->value;
    *value = (gm_value){.type = GM_VALUE_NONE};
    if (field->optional && !item && (term->type == GM_TERM_NONE || term->type == GM_TERM_NIL)) return GM_OK;
    if ((gm_field_has_items(field) && !item) || !convert_item(field, term, value)) {
        refuse(r, field, item, path, holding);
        *refused = true;
        r->partial |= gm_field_takes_references(field);
    } else if (field->type == GM_FIELD_FILE) {
        value->s = (field->file_list ? gm_absolute_file_list : gm_absolute_from)(r->pool, term->folder, term->text);
        if (!value->s) return gm_out_of_memory(r->err);
    }
    return GM_OK;
}
