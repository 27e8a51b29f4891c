#include "bindings/c/registration.h"

#include <string.h>

#include "bindings/builtins.h"
#include "bindings/c/data.h"
#include "bindings/c/loop.h"
#include "bindings/c/recording.h"
#include "bindings/c/schema.h"
#include "bindings/c/sized.h"
#include "bindings/schema_rules.h"
#include "models/decoding/decoder.h"

typedef struct gm_registration {
    gm_plugins *plugins;
    const gm_plugin *plugin;
    gm_registry registry; /* All components so far, which a slot's default may name. */
    gm_adapter *open;     /* The one that is getting its fields. */
} gm_registration;

/* Room in a `self` for its object, or for a field of any type. */
enum { FIELD_SIZE = sizeof(gm_objects) };

#define FUNCTION(name)                                                                                                 \
    { #name, offsetof(gimlet_component, name) }
static const struct {
    const char *name;
    size_t offset;
} functions[] = {
    FUNCTION(apply),      FUNCTION(loss), FUNCTION(update), FUNCTION(at),        FUNCTION(open),
    FUNCTION(load),       FUNCTION(read), FUNCTION(close),  FUNCTION(after_log), FUNCTION(after_evaluation),
    FUNCTION(wants_stop), FUNCTION(train)};

typedef struct {
    const char *name;
    const gm_kind *kind;
    const void *methods;
    const char *needs, *allows; /* Functions, each between spaces. */
} plugin_kind;

static const plugin_kind kinds[] = {
    {"layer", &gm_kind_layer, &gm_plugin_layer_methods, " apply ", ""},
    {"model", &gm_kind_model, &gm_plugin_model_methods, " apply ", " loss "},
    {"loss", &gm_kind_loss, &gm_plugin_loss_methods, " loss ", ""},
    {"optimizer", &gm_kind_optimizer, &gm_plugin_optimizer_methods, " update ", ""},
    {"schedule", &gm_kind_schedule, &gm_plugin_schedule_methods, " at ", ""},
    {"source", &gm_kind_data, &gm_plugin_source_methods, " open read ", " load close "},
    {"stage", &gm_kind_data, &gm_plugin_stage_methods, " read ", " open load close "},
    {"hook", &gm_kind_hook, NULL, "", " after_log after_evaluation wants_stop "},
    {"trainer", &gm_kind_trainer, &gm_plugin_trainer_methods, " train ", ""},
};

static gm_status find_kind(const char *name, const plugin_kind **kind, gm_error *err) {
    gm_error names = {{0}};
    for (*kind = kinds; *kind < kinds + GM_COUNT(kinds); ++*kind) {
        if (name && strcmp(name, (*kind)->name) == 0) return GM_OK;
        gm_error_set(&names, "%s%s%s", names.text, *kind > kinds ? ", " : "", (*kind)->name);
    }
    return gm_fail(err, GM_E_CONFIG, "there is no kind '%s'; the kinds are %s", name ? name : "NULL", names.text);
}

static gm_status check_functions(const gimlet_component *given, const plugin_kind *kind, gm_error *err) {
    for (size_t i = 0; i < GM_COUNT(functions); i++) {
        void (*function)(void);
        memcpy(&function, (const char *)given + functions[i].offset, sizeof function);
        gm_label word = gm_format(" %s ", functions[i].name);
        bool needed = strstr(kind->needs, word.text);
        if (needed && !function)
            return gm_fail(err, GM_E_CONFIG, "the kind %s needs the function '%s'", kind->name, functions[i].name);
        if (function && !needed && !strstr(kind->allows, word.text))
            return gm_fail(err, GM_E_CONFIG, "the kind %s has no use for the function '%s'", kind->name,
                           functions[i].name);
    }
    if (kind->kind != &gm_kind_hook || given->after_log || given->after_evaluation) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "the kind hook needs the function 'after_log' or 'after_evaluation'");
}

static gm_status check_unique(const gm_registration *r, const char *name, gm_error *err) {
    for (size_t i = 0; i < r->plugins->components.count; i++) {
        const gm_plugged *first = &r->plugins->components.items[i];
        if (strcmp(first->component->name, name) == 0)
            return gm_fail(err, GM_E_CONFIG, "it is defined twice; the first is at %s, in '%s'",
                           gm_show_place(first->place).text, first->plugin->file);
    }
    return GM_OK;
}

static void check_fields(const void *self, gm_checker *checker) {
    gm_host host;
    gm_error err;
    gm_host_start(&host, self, "check", &err);
    host.adapter->given.check(&host.table);
    if (host.status != GM_OK) gm_complain(checker, host.faulty_field, "%s", err.text);
}

static void introduce(void *self, const gm_object *object) { *(const gm_object **)self = object; }

static gm_status begin_component(gm_registration *r, gm_adapter *adapter, gm_error *err) {
    gm_pool *pool = &r->plugins->pool;
    const gimlet_component *given = &adapter->given;
    const plugin_kind *kind;
    GM_TRY(gm_check_component_name(given->name, err));
    GM_TRY(check_unique(r, given->name, err));
    GM_TRY(find_kind(given->kind, &kind, err));
    GM_TRY(check_functions(given, kind, err));
    GM_TRY(gm_check_schema_doc(given->doc, err));
    gm_hook_methods hook = gm_plugin_hook_methods(given);
    gm_component *component = &adapter->component;
    *component = (gm_component){.name = gm_pool_string(pool, given->name),
                                .doc = gm_pool_string(pool, given->doc),
                                .kind = kind->kind,
                                .size = FIELD_SIZE,
                                .introduce = introduce,
                                .check = given->check ? check_fields : NULL,
                                .methods = kind->methods ? kind->methods : gm_pool_copy(pool, &hook, sizeof hook)};
    return component->name && component->doc && component->methods ? GM_OK : gm_out_of_memory(err);
}

static gm_status add_field(gm_registration *r, gm_field_text text, gm_error *err) {
    gm_adapter *adapter = r->open;
    gm_pool *pool = &r->plugins->pool;
    gm_field field;
    GM_TRY(gm_read_field_text(pool, &r->registry, text, &field, err));
    if (gm_find_field(&adapter->component, field.name) >= 0) return gm_fail(err, GM_E_CONFIG, "it is defined twice");
    bool is_models = field.kind == &gm_kind_loss || field.kind == &gm_kind_decoding;
    if (is_models &&
        (adapter->component.kind != &gm_kind_model || field.list || strcmp(field.name, field.kind->name) != 0))
        return gm_fail(err, GM_E_CONFIG, "only a model's field '%s' can have this type", field.kind->name);
    field.offset = adapter->component.size;
    adapter->component.size += FIELD_SIZE;
    if (!GM_PUSH(pool, &adapter->fields, field) || !GM_PUSH(pool, &adapter->fields, (gm_field){0}))
        return gm_out_of_memory(err);
    adapter->fields.count--; /* The end mark makes way for the next. */
    adapter->component.fields = adapter->fields.items;
    return GM_OK;
}

static const gm_field *field_named(const gm_adapter *adapter, const char *name) {
    int index = gm_find_field(&adapter->component, name);
    return index < 0 ? NULL : &adapter->component.fields[index];
}

static gm_status expect_slot(const gm_field *field, const char *name, const gm_kind *kind, gm_error *err) {
    if (field && field->kind == kind && !field->list && !field->optional) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "its field '%s' must be there with the type %s, and cannot be none", name,
                   kind->name);
}

/* The fields that gimlet itself reads. */
static gm_status check_known_fields(gm_registration *r, gm_error *err) {
    const gm_adapter *adapter = r->open;
    if (adapter->component.kind == &gm_kind_optimizer)
        return expect_slot(field_named(adapter, "lr"), "lr", &gm_kind_schedule, err);
    if (adapter->component.kind != &gm_kind_model) return GM_OK;
    const gm_field *loss = field_named(adapter, "loss"), *decoder = field_named(adapter, "decoding");
    if (decoder) GM_TRY(expect_slot(decoder, "decoding", &gm_kind_decoding, err));
    if (adapter->given.loss)
        return loss ? gm_fail(err, GM_E_CONFIG, "it has both a function and a field 'loss'") : GM_OK;
    if (loss) return expect_slot(loss, "loss", &gm_kind_loss, err);
    return add_field(r, (gm_field_text){"loss", "loss", "cross_entropy", NULL, "Scores the output."}, err);
}

static gm_status end_component(gm_registration *r, gm_error *err) {
    gm_adapter *adapter = r->open;
    if (!adapter) return GM_OK;
    GM_TRY(gm_context(err, check_known_fields(r, err), "%s: %s", gm_show_place(adapter->place).text,
                      adapter->component.name));
    r->open = NULL;
    gm_plugged plugged = {&adapter->component, r->plugin, adapter->place};
    if (!GM_PUSH(&r->plugins->pool, &r->plugins->components, plugged)) return gm_out_of_memory(err);
    return gm_registry_add(&r->registry, (const gm_component *[]){&adapter->component, NULL}, false, err);
}

static gm_status define_component(gm_registration *r, gm_place place, const gimlet_component *given, gm_error *err) {
    GM_TRY(end_component(r, err));
    gm_adapter *adapter = GM_NEW(&r->plugins->pool, gm_adapter, 1);
    if (!adapter || !(place.file = gm_pool_string(&r->plugins->pool, place.file))) return gm_out_of_memory(err);
    *adapter = (gm_adapter){.plugins = r->plugins, .plugin = r->plugin, .place = place};
    gm_status status = given ? gm_read_sized(given, "gimlet_component", GM_SIZE_THROUGH(gimlet_component, train),
                                             &adapter->given, sizeof adapter->given, err)
                             : gm_fail(err, GM_E_CONFIG, "the component is NULL");
    if (status == GM_OK) status = begin_component(r, adapter, err);
    if (adapter->given.name) gm_error_prefix(err, status, "%s", adapter->given.name);
    r->open = adapter;
    return gm_context(err, status, "%s", gm_show_place(place).text);
}

static gm_place place_at(const char *file, int line) { return (gm_place){file ? file : "?", GM_MAX(line, 1)}; }

static void define(gimlet_host *g, const char *file, int line, const gimlet_component *component) {
    gm_host *host = gm_host_of(g);
    if (gm_host_allows(host, host->registration, "define") && host->registration)
        host->status = define_component(host->registration, place_at(file, line), component, host->err);
}

static void field(gimlet_host *g, const char *file, int line, const char *name, const char *type, const char *usual,
                  const char *limits, const char *doc) {
    gm_host *host = gm_host_of(g);
    gm_registration *r = host->registration;
    if (!gm_host_allows(host, r, "field") || !r) return;
    gm_error *err = host->err;
    host->status = r->open ? gm_context(err, add_field(r, (gm_field_text){name, type, usual, limits, doc}, err),
                                        "%s.%s", r->open->component.name, name ? name : "NULL")
                           : gm_fail(err, GM_E_CONFIG, "a field must follow its component's GIMLET_DEFINE");
    gm_error_prefix(err, host->status, "%s", gm_show_place(place_at(file, line)).text);
}

void gm_offer_registration_calls(gimlet_host *table) {
    table->define = define;
    table->field = field;
}

static gm_status start(gm_registration *r, const gimlet_plugin *entry, gm_error *err) {
    size_t before = r->plugins->components.count;
    GM_TRY(gm_register_builtins(&r->registry, err));
    GM_TRY(gm_register_plugins(&r->registry, err));
    gm_host host;
    gm_host_start(&host, NULL, "start", err);
    host.registration = r;
    if (gm_host_check_name(&host, "a plug-in", entry->name, "-.") && entry->start) entry->start(&host.table);
    GM_TRY(host.status);
    GM_TRY(end_component(r, err));
    size_t count = r->plugins->components.count - before;
    if (!count) return gm_fail(err, GM_E_CONFIG, "it defines no component");
    return gm_check_names_are_free(&r->registry, r->plugins->components.items + before, count, err);
}

gm_status gm_start_plugin(gm_plugins *plugins, const gm_plugin *plugin, const gimlet_plugin *entry, gm_error *err) {
    gm_registration r = {.plugins = plugins, .plugin = plugin};
    const gm_plugins *in_use = gm_use_plugins(plugins);
    gm_status status = start(&r, entry, err);
    gm_use_plugins(in_use);
    gm_registry_free(&r.registry);
    return status;
}
