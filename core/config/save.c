#include "core/config/save.h"

#include <ctype.h>
#include <string.h>

#include "core/config/print.h"

static const gm_term *keep(gm_pool *pool, gm_term term) { return gm_pool_copy(pool, &term, sizeof term); }

const gm_term *gm_verbatim(gm_pool *pool, const char *text) {
    return text ? keep(pool, (gm_term){.type = GM_TERM_TYPED, .text = text}) : NULL;
}

const gm_term *gm_value_term(gm_pool *pool, const gm_value *value, gm_instance_term *of_instance, void *context) {
    switch (value->type) {
    case GM_VALUE_NONE: return keep(pool, (gm_term){.type = GM_TERM_NONE});
    case GM_VALUE_BOOL: return keep(pool, (gm_term){.type = GM_TERM_BOOL, .b = value->b});
    case GM_VALUE_INT: return keep(pool, (gm_term){.type = GM_TERM_INT, .i = value->i});
    case GM_VALUE_REAL: return keep(pool, (gm_term){.type = GM_TERM_REAL, .r = value->r});
    case GM_VALUE_STRING: return keep(pool, (gm_term){.type = GM_TERM_STRING, .text = value->s});
    case GM_VALUE_INSTANCE: return of_instance(pool, value->instance, context);
    default: break;
    }
    const gm_term **items = GM_NEW(pool, const gm_term *, value->list.count);
    if (!items) return NULL;
    for (size_t i = 0; i < value->list.count; i++) {
        items[i] = gm_value_term(pool, &value->list.items[i], of_instance, context);
        if (!items[i]) return NULL;
    }
    gm_term_type type = value->type == GM_VALUE_LIST ? GM_TERM_LIST : GM_TERM_PIPELINE;
    return keep(pool, (gm_term){.type = type, .items = {items, value->list.count}});
}

typedef struct {
    gm_text *text;
    const gm_registry *registry;
    GM_ARRAY(const gm_instance *) shared; /* Those whose definitions have been printed. */
} saving;

static void print_value(gm_text *text, const gm_term *value) {
    gm_text_add(text, " = ");
    if (value) gm_print_term_wrapped(text, value);
    gm_text_add(text, "\n");
    text->failed |= !value;
}

static gm_instance_term save_instance;

/* A scope from a Gin file may have a name that Lua would take for something else. A slash after it says what it is. */
static bool name_scopes(gm_pool *pool, const gm_registry *registry, gm_strings *scopes) {
    const char **names = GM_NEW(pool, const char *, scopes->count);
    for (size_t i = 0; names && i < scopes->count; i++) {
        const char *name = scopes->items[i];
        bool unclear = strchr(name, '.') || strcmp(name, "builtin") == 0 || gm_registry_find(registry, name);
        names[i] = unclear ? gm_pool_format(pool, "%s/", name) : name;
        if (!names[i]) return false;
    }
    scopes->items = names;
    return names;
}

static const gm_term *full_reference(gm_pool *pool, const gm_instance *instance, saving *s) {
    const gm_component *component = instance->component;
    size_t count = gm_field_count(component);
    bool hidden = gm_registry_find(s->registry, component->name) != component;
    gm_term reference = {.type = GM_TERM_REFERENCE,
                         .text = gm_pool_format(pool, "%s%s", hidden ? "builtin." : "", component->name),
                         .entries = {GM_NEW(pool, gm_entry, count), count},
                         .scopes = instance->scopes,
                         .shared = instance->shared ? instance->path : NULL};
    if (!reference.text || !reference.entries.items || !name_scopes(pool, s->registry, &reference.scopes)) return NULL;
    for (size_t i = 0; i < count; i++) {
        gm_entry *argument = &reference.entries.items[i];
        argument->key = keep(pool, (gm_term){.type = GM_TERM_STRING, .text = component->fields[i].name});
        argument->value = gm_value_term(pool, &instance->values[i], save_instance, s);
        if (!argument->key || !argument->value) return NULL;
    }
    return keep(pool, reference);
}

/* A shared instance is defined ahead of the statement that first uses it. Lua limits locals, hence the table. */
static const gm_term *save_instance(gm_pool *pool, const gm_instance *instance, void *context) {
    saving *s = context;
    if (!instance->shared) return full_reference(pool, instance, s);
    size_t index = 0;
    while (index < s->shared.count && s->shared.items[index] != instance) index++;
    if (index == s->shared.count) {
        const gm_term *reference = full_reference(pool, instance, s);
        index = s->shared.count;
        if (!GM_PUSH(pool, &s->shared, instance)) return NULL;
        gm_text_add(s->text, "%sinstances[%zu]", index ? "" : "local instances = {}\n", index + 1);
        print_value(s->text, reference);
    }
    return gm_verbatim(pool, gm_pool_format(pool, "instances[%zu]", index + 1));
}

static const char macros_start[] = "-- A record of the macros. The values below no longer follow them.\n";
static const char macros_end[] = "macros_applied()\n";

static void save_macros(gm_text *text, const gm_program *program) {
    if (!program->macros.count) return;
    gm_text_add(text, "%s", macros_start);
    gm_print_macros(text, program);
    gm_text_add(text, "%s\n", macros_end);
}

static bool assigns_scalar(const char *line) {
    const char *value = gm_after(line + strcspn(line, " \n"), " = ");
    if (!isupper((unsigned char)*line) || !value) return false;
    return isdigit((unsigned char)value[*value == '-']) || *value == '"' || gm_after(value, "true\n") ||
           gm_after(value, "false\n");
}

void gm_saved_macros(gm_text *table, const char *config) {
    gm_text_add(table, "{\n");
    const char *line = strstr(config, macros_start), *end;
    for (; line && !gm_after(line, macros_end) && (end = strchr(line, '\n')); line = end + 1)
        if (assigns_scalar(line)) gm_text_add(table, "  %.*s,\n", (int)(end - line), line);
    gm_text_add(table, "}\n");
}

void gm_save_config(gm_text *text, const gm_registry *registry, const gm_program *program, const gm_instance *root) {
    gm_pool pool = {0};
    saving s = {.text = text, .registry = registry};
    save_macros(text, program);
    for (size_t i = 0, count = gm_field_count(root->component); i < count; i++) {
        const gm_term *value = gm_value_term(&pool, &root->values[i], save_instance, &s);
        gm_text_add(text, "%s", root->component->name);
        gm_print_step(text, (gm_step){.name = root->component->fields[i].name});
        print_value(text, value);
    }
    gm_pool_free(&pool);
}
