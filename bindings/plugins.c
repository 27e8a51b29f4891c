#include "bindings/plugins.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "core/base/json.h"

static _Thread_local const gm_plugins *in_use;

const gm_plugins *gm_use_plugins(const gm_plugins *plugins) {
    const gm_plugins *before = in_use;
    in_use = plugins;
    return before;
}

/* Never NULL. */
static const gm_plugins *plugins_in_use(void) {
    static const gm_plugins none;
    return in_use ? in_use : &none;
}

gm_status gm_register_plugins(gm_registry *registry, gm_error *err) {
    const gm_plugins *plugins = plugins_in_use();
    for (size_t i = 0; i < plugins->components.count; i++)
        GM_TRY(gm_registry_add(registry, (const gm_component *[]){plugins->components.items[i].component, NULL}, false,
                               err));
    return GM_OK;
}

json_t *gm_plugins_json(void) {
    const gm_plugins *plugins = plugins_in_use();
    json_t *list = json_array();
    for (size_t i = 0; i < plugins->loaded.count; i++) {
        const gm_plugin *plugin = plugins->loaded.items[i];
        gm_json_append(&list, json_pack("{ss so}", "name", plugin->name, "file", gm_json_string(plugin->file)));
    }
    return list;
}

gm_strings gm_plugin_arguments(gm_pool *pool) {
    const gm_plugins *plugins = plugins_in_use();
    gm_strings words = {.items = GM_NEW(pool, const char *, 2 * plugins->loaded.count)};
    for (size_t i = 0; words.items && i < plugins->loaded.count; i++) {
        words.items[words.count++] = "--plugin";
        words.items[words.count++] = plugins->loaded.items[i]->file;
    }
    return words;
}

static bool value_uses(const gm_value *value, const gm_component *component) {
    if (value->type == GM_VALUE_INSTANCE) {
        const gm_instance *instance = value->instance;
        bool found = instance->component == component;
        for (size_t i = 0; i < gm_field_count(instance->component) && !found; i++)
            found = value_uses(&instance->values[i], component);
        return found;
    }
    for (size_t i = 0; (value->type == GM_VALUE_LIST || value->type == GM_VALUE_PIPELINE) && i < value->list.count; i++)
        if (value_uses(&value->list.items[i], component)) return true;
    return false;
}

static bool term_uses(const gm_term *term, const gm_component *component) {
    bool found = term->component == component;
    for (size_t i = 0; i < term->items.count && !found; i++) found = term_uses(term->items.items[i], component);
    for (size_t i = 0; i < term->entries.count && !found; i++)
        found = term_uses(term->entries.items[i].value, component);
    return found;
}

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_'; }

/* Whether the name stands in the Lua text as a global might. In doubt it does. */
static bool mentions(const char *text, const char *name) {
    for (const char *at = text; at && (at = strstr(at, name)); at++) {
        bool starts = at == text || !(is_in_word(at[-1]) || strchr(".\"'", at[-1]));
        if (starts && !is_in_word(at[strlen(name)])) return true;
    }
    return false;
}

static bool is_used(gm_saved_parts parts, const gm_component *component) {
    for (size_t i = 0; i < parts.program->macros.count; i++)
        if (term_uses(parts.program->macros.items[i].value, component)) return true;
    return value_uses(&(gm_value){GM_VALUE_INSTANCE, .instance = (gm_instance *)parts.root}, component) ||
           mentions(parts.modules, component->name);
}

/* Checkpoints hold these lines, so their form must never change. */
#define NEED_LINE(name) "-- Needs '" name "' from the plug-in '" name "'."

static gm_label need_line(const gm_plugged *plugged) {
    return gm_format(NEED_LINE("%s"), plugged->component->name, plugged->plugin->name);
}

void gm_write_plugin_needs(gm_text *text, gm_saved_parts parts) {
    const gm_plugins *plugins = plugins_in_use();
    for (size_t i = 0; i < plugins->components.count; i++)
        if (is_used(parts, plugins->components.items[i].component))
            gm_text_add(text, "%s\n", need_line(&plugins->components.items[i]).text);
}

static void check_need(gm_place place, const char *component, const char *plugin, gm_problems *problems) {
    const gm_plugins *plugins = plugins_in_use();
    for (size_t i = 0; i < plugins->components.count; i++) {
        const gm_plugged *plugged = &plugins->components.items[i];
        if (!strcmp(plugged->component->name, component) && !strcmp(plugged->plugin->name, plugin)) return;
    }
    const char *advice = "pass its file with --plugin";
    for (size_t i = 0; i < plugins->loaded.count; i++)
        if (!strcmp(plugins->loaded.items[i]->name, plugin)) advice = "pass a build that has it with --plugin";
    gm_problem_add(problems, GM_PROBLEM_ERROR, place,
                   "the component '%s' is missing: it comes from the plug-in '%s'; %s", component, plugin, advice);
}

void gm_check_plugin_needs(const char *file, const char *text, gm_problems *problems) {
    gm_label component, plugin;
    for (int line = 1; text && sscanf(text, NEED_LINE("%255[^'\n]"), component.text, plugin.text) == 2; line++) {
        check_need((gm_place){file, line}, component.text, plugin.text, problems);
        text = strchr(text, '\n');
        if (text) text++;
    }
}

void gm_check_plugin_intruders(const char *text, gm_saved_parts parts, gm_problems *problems) {
    const gm_plugins *plugins = plugins_in_use();
    for (size_t i = 0; i < plugins->components.count; i++) {
        const gm_plugged *plugged = &plugins->components.items[i];
        if (gm_registry_find_builtin(parts.registry, plugged->component->name) && is_used(parts, plugged->component) &&
            !strstr(text, need_line(plugged).text))
            gm_problem_add(problems, GM_PROBLEM_ERROR, (gm_place){0},
                           "the run was trained with the built-in '%s', which the plug-in '%s' hides; leave that out",
                           plugged->component->name, plugged->plugin->name);
    }
}
