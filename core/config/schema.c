#include "core/config/schema.h"

#include <math.h>
#include <stdlib.h>

static gm_term slot_default(const gm_field *field) {
    if (field->def.s) return (gm_term){.type = GM_TERM_REFERENCE, .text = field->def.s};
    if (field->type == GM_FIELD_SLOT && field->kind->from_number)
        return (gm_term){.type = GM_TERM_REAL, .r = field->def.r};
    return (gm_term){.type = GM_TERM_REQUIRED};
}

gm_term gm_field_default(const gm_field *field) {
    if (field->required) return (gm_term){.type = GM_TERM_REQUIRED};
    if (field->def.term) return *field->def.term;
    if (field->list) return (gm_term){.type = GM_TERM_LIST};
    if (field->optional && !field->def.s) return (gm_term){.type = GM_TERM_NONE};
    switch (field->type) {
    case GM_FIELD_BOOL: return (gm_term){.type = GM_TERM_BOOL, .b = field->def.b};
    case GM_FIELD_INT: return (gm_term){.type = GM_TERM_INT, .i = field->def.i};
    case GM_FIELD_REAL: return (gm_term){.type = GM_TERM_REAL, .r = field->def.r};
    case GM_FIELD_STRING: return (gm_term){.type = GM_TERM_STRING, .text = field->def.s ? field->def.s : ""};
    case GM_FIELD_FILE:
        return (gm_term){.type = field->def.s ? GM_TERM_STRING : GM_TERM_REQUIRED, .text = field->def.s};
    case GM_FIELD_CHOICE:
        return (gm_term){.type = GM_TERM_STRING, .text = field->def.s ? field->def.s : field->choices[0]};
    default: return slot_default(field);
    }
}

const char *gm_field_range(const gm_field *field) {
    if (field->range || field->type != GM_FIELD_SLOT || !field->kind->from_number) return field->range;
    return field->kind->from_number->fields[0].range;
}

bool gm_field_admits(const gm_field *field, double number) {
    const char *range = gm_field_range(field);
    if (!range || !isfinite(number)) return isfinite(number);
    char *end;
    double low = strtod(range + 1, &end), high = strtod(end + 1, &end);
    return (*range == '[' ? number >= low : number > low) && (*end == ']' ? number <= high : number < high);
}

static gm_error describe_choices(const gm_field *field) {
    gm_error words;
    gm_error_set(&words, "one of \"%s\"", field->choices[0]);
    for (const char *const *choice = field->choices + 1; *choice; choice++)
        gm_error_set(&words, "%s, \"%s\"", words.text, *choice);
    return words;
}

gm_error gm_describe_item(const gm_field *field) {
    gm_error words = {{0}};
    switch (field->type) {
    case GM_FIELD_BOOL: gm_error_set(&words, "true or false"); break;
    case GM_FIELD_INT: gm_error_set(&words, "a whole number"); break;
    case GM_FIELD_REAL: gm_error_set(&words, "a number"); break;
    case GM_FIELD_STRING: gm_error_set(&words, "a string"); break;
    case GM_FIELD_FILE:
        gm_error_set(&words, "a %s name%s",
                     field->checkpoint    ? "checkpoint or run"
                     : field->list_folder ? "folder"
                                          : "file",
                     field->file_list ? " or pattern, or several with commas" : "");
        break;
    case GM_FIELD_CHOICE: return describe_choices(field);
    case GM_FIELD_SLOT:
    case GM_FIELD_PIPELINE:
        gm_error_set(&words, "a component of kind %s%s", field->kind->name,
                     field->type == GM_FIELD_SLOT && field->kind->from_number ? " or a number" : "");
        break;
    }
    if (gm_field_range(field)) gm_error_set(&words, "%s in %s", words.text, gm_field_range(field));
    return words;
}

gm_error gm_describe_field(const gm_field *field) {
    gm_error words = gm_describe_item(field);
    if (field->list) gm_error_set(&words, "a list, each item %s", words.text);
    if (field->type == GM_FIELD_PIPELINE) gm_error_set(&words, "%s, or several joined by |", words.text);
    if (field->takes_auto) gm_error_set(&words, "%s, or \"auto\"", words.text);
    if (field->optional) gm_error_set(&words, "%s, or none", words.text);
    return words;
}

gm_error gm_no_such_field(const gm_component *component, const char *name) {
    gm_nearest search = {.wanted = name};
    gm_error names = {{0}}, message;
    for (size_t i = 0, count = gm_field_count(component); i < count; i++) {
        gm_nearest_offer(&search, component->fields[i].name);
        gm_error_set(&names, "%s%s%s", names.text, i ? ", " : "; it has ", component->fields[i].name);
    }
    gm_error_set(&message, "%s has no parameter '%s'%s", component->name, name,
                 search.best ? gm_nearest_hint(&search).text : names.text);
    return message;
}
