#include "bindings/c/schema.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/lua/experiment.h"
#include "bindings/schema_rules.h"
#include "core/config/schema.h"
#include "core/optim/schedule.h"
#include "models/decoding/decoder.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"

gm_status gm_check_component_name(const char *name, gm_error *err) {
    GM_TRY(gm_check_schema_name(name, err));
    return strcmp(name, "train") != 0 ? GM_OK : gm_fail(err, GM_E_CONFIG, "the name 'train' is part of the language");
}

/* Asks the language itself, which alone knows all its words. */
static gm_status are_free(const gm_registry *registry, const gm_plugged *items, size_t count, bool *result,
                          gm_error *err) {
    gm_text text = {0}, problems = {0};
    for (size_t i = 0; i < count; i++) gm_text_add(&text, "train.model = %s {}\n", items[i].component->name);
    gm_experiment *experiment = NULL;
    gm_experiment_request request = {.text = gm_text_get(&text), .registry = registry, .unresolved = true};
    gm_status status = text.failed ? GM_E_MEMORY : gm_experiment_load(&request, &experiment, &problems);
    const gm_program *program = status == GM_OK ? gm_experiment_program(experiment) : NULL;
    *result = program && program->statements.count == count;
    for (size_t i = 0; program && *result && i < count; i++)
        *result = program->statements.items[i].value->component == items[i].component;
    gm_error_set(err, "%s", problems.size ? gm_text_get(&problems) : "out of memory");
    gm_experiment_free(experiment);
    gm_text_free(&problems);
    gm_text_free(&text);
    return status == GM_E_CONFIG ? GM_OK : status;
}

gm_status gm_check_names_are_free(const gm_registry *registry, const gm_plugged *items, size_t count, gm_error *err) {
    bool all_free, is_free;
    GM_TRY(are_free(registry, items, count, &all_free, err));
    for (size_t i = 0; i < count && !all_free; i++) {
        GM_TRY(are_free(registry, &items[i], 1, &is_free, err));
        if (!is_free)
            return gm_fail(err, GM_E_CONFIG, "%s: the name '%s' is part of the language",
                           gm_show_place(items[i].place).text, items[i].component->name);
    }
    return GM_OK;
}

static const struct {
    const char *name;
    gm_field field;
} types[] = {
    {"boolean", {.type = GM_FIELD_BOOL}},
    {"integer", {.type = GM_FIELD_INT}},
    {"number", {.type = GM_FIELD_REAL}},
    {"string", {.type = GM_FIELD_STRING}},
    {"file", {.type = GM_FIELD_FILE}},
    {"layer", {.type = GM_FIELD_SLOT, .kind = &gm_kind_layer}},
    {"schedule", {.type = GM_FIELD_SLOT, .kind = &gm_kind_schedule}},
    {"loss", {.type = GM_FIELD_SLOT, .kind = &gm_kind_loss}},
    {"decoding", {.type = GM_FIELD_SLOT, .kind = &gm_kind_decoding, .may_change = true}},
};

static gm_status read_type(const char *type, gm_field *field, gm_error *err) {
    gm_error names = {{0}};
    for (size_t i = 0; i < GM_COUNT(types); i++) {
        const char *rest = type ? gm_after(type, types[i].name) : NULL;
        gm_error_set(&names, "%s%s, ", names.text, types[i].name);
        if (!rest || (*rest && strcmp(rest, "[]") != 0)) continue;
        *field = types[i].field;
        field->list = *rest;
        return GM_OK;
    }
    return gm_fail(err, GM_E_CONFIG, "there is no type '%s'; the types are %sand lists such as integer[]",
                   type ? type : "NULL", names.text);
}

static gm_status read_choices(gm_pool *pool, const char *limits, gm_field *field, gm_error *err) {
    if (!strchr(limits, '|')) return gm_fail(err, GM_E_CONFIG, "a string's limits are choices, such as \"relu|gelu\"");
    field->type = GM_FIELD_CHOICE;
    const char **choices = GM_NEW(pool, const char *, strlen(limits) + 2);
    char *rest = gm_pool_string(pool, limits);
    if (!choices || !rest) return gm_out_of_memory(err);
    field->choices = choices;
    while (rest) {
        *choices = strsep(&rest, "|");
        if (!**choices++) return gm_fail(err, GM_E_CONFIG, "\"%s\" has an empty choice", limits);
    }
    return GM_OK;
}

static gm_status read_limits(gm_pool *pool, const char *limits, gm_field *field, gm_error *err) {
    if (field->type == GM_FIELD_STRING) return read_choices(pool, limits, field, err);
    if (field->type != GM_FIELD_INT && field->type != GM_FIELD_REAL)
        return gm_fail(err, GM_E_CONFIG, "only numbers and strings can have limits");
    field->range = limits;
    return gm_check_schema_range(limits, err);
}

static bool is_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end != text && !*end;
}

static bool read_usual(const char *usual, gm_field *field) {
    char *end;
    if (field->list) return strcmp(usual, "[]") == 0;
    switch (field->type) {
    case GM_FIELD_BOOL: return (field->def.b = strcmp(usual, "true") == 0) || strcmp(usual, "false") == 0;
    case GM_FIELD_REAL: return is_number(usual, &field->def.r);
    case GM_FIELD_INT:
        errno = 0;
        field->def.i = strtoll(usual, &end, 10);
        return end != usual && !*end && !errno;
    default: break;
    }
    field->optional = field->type != GM_FIELD_CHOICE && strcmp(usual, "none") == 0;
    bool is_constant = field->kind && field->kind->from_number && is_number(usual, &field->def.r);
    if (!field->optional && !is_constant) field->def.s = usual;
    return true;
}

static bool admits_default(const gm_registry *registry, const gm_field *field) {
    gm_term usual = gm_field_default(field);
    if (usual.type == GM_TERM_INT) return gm_field_admits(field, (double)usual.i);
    if (usual.type == GM_TERM_REAL) return gm_field_admits(field, usual.r);
    if (usual.type == GM_TERM_REFERENCE) {
        const gm_component *component = gm_registry_find(registry, usual.text);
        return component && component->kind == field->kind;
    }
    if (usual.type != GM_TERM_STRING || !field->choices) return true;
    for (const char *const *choice = field->choices; *choice; choice++)
        if (strcmp(*choice, usual.text) == 0) return true;
    return false;
}

gm_status gm_read_field_text(gm_pool *pool, const gm_registry *registry, gm_field_text text, gm_field *field,
                             gm_error *err) {
    const char **strings[] = {&text.name, &text.usual, &text.limits, &text.doc};
    for (size_t i = 0; i < GM_COUNT(strings); i++)
        if (*strings[i] && !(*strings[i] = gm_pool_string(pool, *strings[i]))) return gm_out_of_memory(err);
    GM_TRY(gm_check_schema_name(text.name, err));
    GM_TRY(gm_check_schema_doc(text.doc, err));
    GM_TRY(read_type(text.type, field, err));
    if (text.limits) GM_TRY(read_limits(pool, text.limits, field, err));
    field->name = text.name;
    field->doc = text.doc;
    field->required = !text.usual;
    if (!text.usual || (read_usual(text.usual, field) && admits_default(registry, field))) return GM_OK;
    if (field->list) return gm_fail(err, GM_E_CONFIG, "a list's default is \"[]\" or NULL, not \"%s\"", text.usual);
    return gm_fail(err, GM_E_CONFIG, "the default \"%s\" should be %s", text.usual, gm_describe_item(field).text);
}
