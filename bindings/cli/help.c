/* gimlet help and gimlet list: what the commands and the components are. */
#include <string.h>

#include "bindings/cli/console.h"
#include "bindings/cli/help_ops.h"
#include "bindings/cli/man_page.h"
#include "bindings/cli/usage.h"
#include "core/base/json.h"
#include "core/config/print.h"
#include "core/config/schema.h"

static json_t *parameter_json(const gm_field *field) {
    gm_term fallback = gm_field_default(field);
    bool required = fallback.type == GM_TERM_REQUIRED;
    json_t *item =
        json_pack("{ss ss sb}", "name", field->name, "takes", gm_describe_field(field).text, "required", required);
    if (!required) gm_json_set(&item, "default", gm_term_json(&fallback));
    if (!required) gm_json_set(&item, "default_text", gm_json_string(gm_show_term(&fallback).text));
    gm_json_set(&item, "may_change", json_boolean(field->may_change));
    gm_json_set(&item, "doc", gm_json_string(field->doc));
    return item;
}

static json_t *component_json(const gm_component *component) {
    json_t *parameters = json_array();
    for (size_t i = 0, count = gm_field_count(component); i < count; i++)
        gm_json_append(&parameters, parameter_json(&component->fields[i]));
    return json_pack("{ss ss ss so}", "name", component->name, "kind", component->kind->name, "doc", component->doc,
                     "parameters", parameters);
}

static void describe_component(gm_text *text, const gm_component *component) {
    gm_text_add(text, "%s { ... }, a component of kind %s\n\n%s\n\n%s\n", component->name, component->kind->name,
                component->doc, gm_field_count(component) ? "Parameters:" : "It has no parameters.");
    for (size_t i = 0, count = gm_field_count(component); i < count; i++) {
        const gm_field *field = &component->fields[i];
        gm_term fallback = gm_field_default(field);
        gm_text_add(text, "  %s = %s\n      %s\n      Takes %s.\n", field->name, gm_show_term(&fallback).text,
                    field->doc, gm_describe_field(field).text);
    }
}

/* `train` is both a command and a component. */
static int print_help(gm_arguments *args, const gm_command *command, const gm_component *component) {
    if (!component) return gm_print_command_help(args, command);
    if (args->json) {
        json_t *document = component_json(component);
        if (command) gm_json_set(&document, "command", gm_command_json(command));
        return gm_print_json(args, document);
    }
    gm_text text = {0};
    if (command) gm_describe_command(&text, command);
    if (command) gm_text_add(&text, "\n");
    describe_component(&text, component);
    return gm_print_text(args, &text);
}

static int help(gm_arguments *args, const gm_registry *registry) {
    if (!args->operands.count) return gm_print_overview(args);
    const char *name = args->operands.items[0];
    if (strcmp(name, "ops") == 0) return gm_print_ops(args);
    const gm_component *component = gm_registry_find(registry, name);
    const gm_command *command;
    gm_error err;
    if (gm_find_command(name, &command, &err) == GM_OK || component) return print_help(args, command, component);
    gm_nearest search = {.wanted = name};
    for (const gm_command *const *known = gm_commands; *known; known++) gm_nearest_offer(&search, (*known)->name);
    for (size_t i = 0; i < registry->entries.count; i++)
        gm_nearest_offer(&search, registry->entries.items[i].component->name);
    gm_error_set(&err, "there is no command or component '%s'%s", name,
                 search.best ? gm_nearest_hint(&search).text : "; see 'gimlet help' and 'gimlet list'");
    return gm_report_failure(args, GM_E_CONFIG, err.text);
}

/* The kind whose name follows that of `previous` (NULL: the first), or NULL. */
static const gm_kind *next_kind(const gm_registry *registry, const gm_kind *previous) {
    const gm_kind *next = NULL;
    for (size_t i = 0; i < registry->entries.count; i++) {
        const gm_kind *kind = registry->entries.items[i].component->kind;
        if ((!previous || strcmp(kind->name, previous->name) > 0) && (!next || strcmp(kind->name, next->name) < 0))
            next = kind;
    }
    return next;
}

static bool is_listed(const gm_arguments *args, const gm_kind *kind) {
    return !args->operands.count || strcmp(args->operands.items[0], kind->name) == 0;
}

static json_t *list_json(const gm_arguments *args, const gm_registry *registry) {
    json_t *kinds = json_array(), *components = json_array();
    for (const gm_kind *kind = NULL; (kind = next_kind(registry, kind));)
        if (is_listed(args, kind)) gm_json_append(&kinds, json_pack("{ss ss}", "name", kind->name, "doc", kind->doc));
    for (size_t i = 0; i < registry->entries.count; i++) {
        const gm_component *component = registry->entries.items[i].component;
        if (is_listed(args, component->kind)) gm_json_append(&components, component_json(component));
    }
    return json_pack("{so so}", "kinds", kinds, "components", components);
}

static gm_status check_kind(const gm_registry *registry, const char *name, gm_error *err) {
    gm_nearest search = {.wanted = name};
    gm_error kinds = {{0}};
    for (const gm_kind *kind = NULL; (kind = next_kind(registry, kind));) {
        if (strcmp(kind->name, name) == 0) return GM_OK;
        gm_nearest_offer(&search, kind->name);
        gm_error_set(&kinds, "%s%s%s", kinds.text, *kinds.text ? ", " : "; the kinds are ", kind->name);
    }
    return gm_fail(err, GM_E_CONFIG, "there is no kind '%s'%s", name,
                   search.best ? gm_nearest_hint(&search).text : kinds.text);
}

static int list(gm_arguments *args, const gm_registry *registry) {
    gm_error err;
    if (args->operands.count && check_kind(registry, args->operands.items[0], &err) != GM_OK)
        return gm_report_failure(args, GM_E_CONFIG, err.text);
    if (args->json) return gm_print_json(args, list_json(args, registry));
    gm_text text = {0};
    for (const gm_kind *kind = NULL; (kind = next_kind(registry, kind));) {
        if (!is_listed(args, kind)) continue;
        gm_text_add(&text, "%s%s: %s\n", text.size ? "\n" : "", kind->name, kind->doc);
        for (size_t i = 0; i < registry->entries.count; i++) {
            const gm_component *component = registry->entries.items[i].component;
            if (component->kind == kind) gm_text_add(&text, "  %-19s %s\n", component->name, component->doc);
        }
    }
    return gm_print_text(args, &text);
}

/* Reads an experiment that has nothing but the module, if there is one. */
static int with_registry(gm_arguments *args, int (*run)(gm_arguments *, const gm_registry *)) {
    const char *module = gm_flag_value(args, "module"), *ending = module ? strrchr(module, '.') : NULL;
    if (ending && strcmp(ending, ".lua") == 0)
        module = gm_pool_format(&args->pool, "%s%.*s", strchr(module, '/') ? "" : "./", (int)(ending - module), module);
    gm_text text = {.failed = ending && !module};
    if (module) gm_text_add(&text, "require ");
    if (module) gm_print_term(&text, &(gm_term){.type = GM_TERM_STRING, .text = module});
    gm_experiment_request request = {.text = gm_text_get(&text), .text_name = "--module", .unresolved = true};
    gm_experiment *experiment = NULL;
    int exit_status = text.failed ? gm_report_failure(args, GM_E_MEMORY, "out of memory")
                                  : gm_load_or_report(args, request, &experiment);
    if (exit_status == GM_EXIT_OK) exit_status = run(args, gm_experiment_registry(experiment));
    gm_experiment_free(experiment);
    gm_text_free(&text);
    return exit_status;
}

static const char module_doc[] = "Add the components of a Lua module, named as for require or by its file.";
static const gm_flag list_flags[] = {{.name = "module", .value = "NAME", .doc = module_doc}, {0}};
static const gm_flag help_flags[] = {
    {.name = "module", .value = "NAME", .doc = module_doc},
    {.name = "man", .doc = "Print the man page of all commands, in roff."},
    {0},
};

static int run_help(gm_arguments *args) {
    if (!gm_flag_value(args, "man")) return with_registry(args, help);
    if (args->operands.count || gm_flag_value(args, "module"))
        return gm_report_failure(args, GM_E_CONFIG, "--man prints the whole page, and takes no name or module");
    return gm_print_man_page(args);
}

static int run_list(gm_arguments *args) { return with_registry(args, list); }

const gm_command gm_command_help = {
    .name = "help",
    .usage = "[COMMAND|COMPONENT|ops] [--module NAME] [--man]",
    .doc = "Describe a command, a component and its parameters, or the ops.",
    .flags = help_flags,
    .max_operands = 1,
    .run = run_help,
};

const gm_command gm_command_list = {
    .name = "list",
    .usage = "[KIND] [--module NAME]",
    .doc = "List the components, or those of one kind.",
    .flags = list_flags,
    .max_operands = 1,
    .run = run_list,
};
