/* Copies what the language made from Lua's tables into a program. Each reader takes the value on top of the stack,
 * and pops it. */
#include <lauxlib.h>
#include <string.h>

#include "bindings/lua/evaluate.h"

enum { MOST_TERMS = 1000000 };

typedef struct {
    lua_State *L;
    const gm_sources *sources;
    size_t terms;
} importer;

static void *allocate(importer *in, size_t count, size_t size) {
    void *memory = gm_pool_alloc(in->sources->pool, count, size);
    if (memory) return memory;
    luaL_error(in->L, "out of memory");
    __builtin_unreachable();
}

/* NULL for nil. */
static const char *read_string(importer *in) {
    size_t size;
    const char *text = lua_tolstring(in->L, -1, &size);
    if (text) text = memcpy(allocate(in, size + 1, 1), text, size);
    lua_pop(in->L, 1);
    return text;
}

static const char *string_field(importer *in, const char *key) {
    lua_getfield(in->L, -1, key);
    return read_string(in);
}

static bool bool_field(importer *in, const char *key) {
    lua_getfield(in->L, -1, key);
    bool value = lua_toboolean(in->L, -1);
    lua_pop(in->L, 1);
    return value;
}

static void *pointer_field(importer *in, const char *key) {
    lua_getfield(in->L, -1, key);
    void *pointer = lua_touserdata(in->L, -1);
    lua_pop(in->L, 1);
    return pointer;
}

static const gm_component *component_field(importer *in) { return pointer_field(in, "component"); }

/* Also sets `folder`, unless that is NULL, to what relative names written at the place refer to. */
static gm_place place_field(importer *in, const char **folder) {
    gm_place place = {0};
    if (lua_getfield(in->L, -1, "place") == LUA_TTABLE) {
        place.file = string_field(in, "file");
        const char *own = folder ? string_field(in, "folder") : NULL;
        if (folder) *folder = own ? own : in->sources->folder;
        lua_getfield(in->L, -1, "line");
        place.line = (int)lua_tointeger(in->L, -1);
        lua_pop(in->L, 1);
    }
    lua_pop(in->L, 1);
    return place;
}

typedef void item_reader(importer *in, const char *folder, void *item);

static void *list_field(importer *in, const char *key, const char *folder, item_reader *read, size_t size,
                        size_t *count) {
    luaL_checkstack(in->L, 8, NULL);
    *count = lua_getfield(in->L, -1, key) == LUA_TTABLE ? lua_rawlen(in->L, -1) : 0;
    char *items = *count ? allocate(in, *count, size) : NULL;
    for (size_t i = 0; i < *count; i++) {
        lua_rawgeti(in->L, -1, (lua_Integer)i + 1);
        read(in, folder, items + i * size);
    }
    lua_pop(in->L, 1);
    return items;
}

#define READ_LIST(in, key, folder, read, list)                                                                         \
    ((list).items = list_field(in, key, folder, read, sizeof *(list).items, &(list).count))

static item_reader read_term;

static const gm_term *term_field(importer *in, const char *key, const char *folder) {
    const gm_term *term = NULL;
    if (lua_getfield(in->L, -1, key) == LUA_TNIL)
        lua_pop(in->L, 1);
    else
        read_term(in, folder, &term);
    return term;
}

static void read_word(importer *in, const char *folder, void *item) {
    (void)folder;
    *(const char **)item = read_string(in);
}

static void read_entry(importer *in, const char *folder, void *item) {
    gm_entry *entry = item;
    entry->key = term_field(in, "key", folder);
    entry->value = term_field(in, "value", folder);
    entry->place = place_field(in, NULL);
    lua_pop(in->L, 1);
}

static gm_term_type type_field(importer *in) {
    static const char *const names[] = {
        [GM_TERM_NIL] = "nil",           [GM_TERM_NONE] = "none",           [GM_TERM_LIST] = "list",
        [GM_TERM_TABLE] = "table",       [GM_TERM_REFERENCE] = "reference", [GM_TERM_PIPELINE] = "pipeline",
        [GM_TERM_REQUIRED] = "required", [GM_TERM_TYPED] = "typed"};
    lua_getfield(in->L, -1, "type");
    gm_term_type type = GM_TERM_NIL;
    while (type < GM_TERM_FAULTY && !(names[type] && strcmp(names[type], lua_tostring(in->L, -1)) == 0)) type++;
    lua_pop(in->L, 1);
    return type;
}

static void read_node(importer *in, gm_term *term) {
    term->type = type_field(in);
    term->joins = bool_field(in, "joins");
    if (term->type == GM_TERM_REFERENCE) {
        term->component = component_field(in);
        term->instance = pointer_field(in, "instance");
        term->text = string_field(in, "name");
        term->shared = string_field(in, "shared");
        term->place = place_field(in, &term->folder);
        READ_LIST(in, "scopes", NULL, read_word, term->scopes);
    } else if (term->type == GM_TERM_TYPED) {
        term->text = string_field(in, "text");
        term->error = string_field(in, "error");
        term->expression = term_field(in, "expression", term->folder);
        term->bracketed = bool_field(in, "items");
    }
    READ_LIST(in, "items", term->folder, read_term, term->items);
    READ_LIST(in, "entries", term->folder, read_entry, term->entries);
}

static void read_term(importer *in, const char *folder, void *item) {
    lua_State *L = in->L;
    if (++in->terms > MOST_TERMS)
        luaL_error(L, "the experiment is too large: it holds more than %d values", MOST_TERMS);
    gm_term *term = *(gm_term **)item = allocate(in, 1, sizeof *term);
    switch (lua_type(L, -1)) {
    case LUA_TBOOLEAN: *term = (gm_term){.type = GM_TERM_BOOL, .b = lua_toboolean(L, -1)}; break;
    case LUA_TNUMBER:
        *term = lua_isinteger(L, -1) ? (gm_term){.type = GM_TERM_INT, .i = lua_tointeger(L, -1)}
                                     : (gm_term){.type = GM_TERM_REAL, .r = lua_tonumber(L, -1)};
        break;
    case LUA_TSTRING: *term = (gm_term){.type = GM_TERM_STRING, .text = read_string(in), .folder = folder}; return;
    default: term->folder = folder; read_node(in, term);
    }
    lua_pop(L, 1);
}

static void read_step(importer *in, const char *folder, void *item) {
    (void)folder;
    gm_step *step = item;
    if (lua_type(in->L, -1) == LUA_TSTRING) {
        step->name = read_string(in);
        return;
    }
    step->index = lua_tointeger(in->L, -1);
    lua_pop(in->L, 1);
}

static void read_statement(importer *in, const char *folder, void *item) {
    gm_statement *statement = item;
    statement->place = place_field(in, &folder);
    statement->component = component_field(in);
    statement->value = term_field(in, "value", folder);
    statement->appends = bool_field(in, "appends");
    statement->must_act = bool_field(in, "must_act");
    READ_LIST(in, "scopes", NULL, read_word, statement->scopes);
    READ_LIST(in, "path", NULL, read_step, statement->path);
    lua_pop(in->L, 1);
}

static void read_assignment(importer *in, const char *folder, void *item) {
    gm_assignment *assignment = item;
    assignment->place = place_field(in, &folder);
    assignment->value = term_field(in, "value", folder);
    assignment->appends = bool_field(in, "appends");
    lua_pop(in->L, 1);
}

static void read_macro(importer *in, const char *folder, void *item) {
    gm_macro *macro = item;
    macro->name = string_field(in, "name");
    macro->value = term_field(in, "value", folder);
    macro->read = bool_field(in, "read");
    READ_LIST(in, "assignments", folder, read_assignment, macro->assignments);
    lua_pop(in->L, 1);
}

static void read_flag(importer *in, const char *folder, void *item) {
    (void)folder;
    gm_aliased_flag *flag = item;
    flag->name = string_field(in, "name");
    flag->value = string_field(in, "value");
    lua_pop(in->L, 1);
}

static void read_problems(importer *in, gm_problems *problems) {
    static const char *const levels[] = {
        [GM_PROBLEM_NOTE] = "note", [GM_PROBLEM_WARNING] = "warning", [GM_PROBLEM_ERROR] = "error", NULL};
    lua_getfield(in->L, -1, "problems");
    for (lua_Integer i = 1; lua_rawgeti(in->L, -1, i) == LUA_TTABLE; i++, lua_pop(in->L, 1)) {
        lua_getfield(in->L, -1, "level");
        int level = luaL_checkoption(in->L, -1, NULL, levels);
        lua_pop(in->L, 1);
        gm_place place = place_field(in, NULL);
        gm_problem_add(problems, (gm_problem_level)level, place, "%s", string_field(in, "text"));
    }
    lua_pop(in->L, 2);
}

void gm_import_program(lua_State *L, const gm_sources *sources, gm_program *program, gm_problems *problems) {
    importer in = {.L = L, .sources = sources};
    read_problems(&in, problems);
    program->gin_form = string_field(&in, "canonical");
    program->incomplete = bool_field(&in, "incomplete");
    READ_LIST(&in, "statements", sources->folder, read_statement, program->statements);
    READ_LIST(&in, "macros", sources->folder, read_macro, program->macros);
    READ_LIST(&in, "flags", NULL, read_flag, program->flags);
}

const gm_term *gm_import_term(lua_State *L, const gm_sources *sources) {
    const gm_term *term;
    read_term(&(importer){.L = L, .sources = sources}, sources->folder, &term);
    return term;
}

static void read_field_type(importer *in, gm_field *field) {
    const char *type = string_field(in, "type");
    gm_strings choices;
    READ_LIST(in, "choices", NULL, read_word, choices);
    field->kind = gm_lua_slot_kind(type);
    field->type = field->kind                    ? GM_FIELD_SLOT
                  : choices.count                ? GM_FIELD_CHOICE
                  : strcmp(type, "boolean") == 0 ? GM_FIELD_BOOL
                  : strcmp(type, "integer") == 0 ? GM_FIELD_INT
                  : strcmp(type, "number") == 0  ? GM_FIELD_REAL
                                                 : GM_FIELD_STRING;
    if (!choices.count) return;
    field->choices =
        memcpy(allocate(in, choices.count + 1, sizeof(char *)), choices.items, choices.count * sizeof(char *));
}

static void read_field(importer *in, const char *folder, void *item) {
    gm_field *field = item;
    read_field_type(in, field);
    field->name = string_field(in, "name");
    field->doc = string_field(in, "doc");
    field->range = string_field(in, "range");
    field->list = bool_field(in, "list");
    field->required = bool_field(in, "required");
    field->optional = bool_field(in, "optional");
    field->may_change = bool_field(in, "may_change");
    field->def.term = term_field(in, "default", folder);
    lua_pop(in->L, 1);
}

gm_component gm_import_component(lua_State *L, const gm_sources *sources) {
    importer in = {.L = L, .sources = sources};
    gm_component component = {.name = string_field(&in, "name")};
    component.doc = string_field(&in, "doc");
    const char *kind = string_field(&in, "kind");
    gm_set_lua_kind(&component, kind, bool_field(&in, "check"));
    GM_LIST_OF(gm_field) read;
    READ_LIST(&in, "fields", sources->folder, read_field, read);
    gm_field *fields = allocate(&in, read.count + 1, sizeof *fields);
    for (size_t i = 0; i < read.count; i++) {
        fields[i] = read.items[i];
        fields[i].offset = component.size;
        component.size += sizeof(gm_objects); /* No field is larger. */
    }
    component.fields = fields;
    return component;
}

static size_t source_field(importer *in) {
    lua_getfield(in->L, -1, "source");
    size_t source = (size_t)lua_tointeger(in->L, -1);
    lua_pop(in->L, 1);
    return source;
}

static void read_link(importer *in, const char *folder, void *item) {
    (void)folder;
    gm_lookup *link = item;
    link->name = string_field(in, "name");
    link->source = source_field(in);
    lua_pop(in->L, 1);
}

static void read_module(importer *in, const char *folder, void *item) {
    gm_module *module = item;
    module->name = string_field(in, "name");
    module->label = string_field(in, "label");
    module->text = string_field(in, "text");
    module->source = source_field(in);
    module->root = bool_field(in, "root");
    READ_LIST(in, "links", folder, read_link, module->links);
    lua_pop(in->L, 1);
}

static void read_defined(importer *in, const char *folder, void *item) {
    (void)folder;
    *(const gm_component **)item = component_field(in);
    lua_pop(in->L, 1);
}

void gm_import_modules(lua_State *L, gm_modules *modules) {
    importer in = {.L = L, .sources = modules->sources};
    if (lua_getfield(L, -1, "modules") == LUA_TTABLE) {
        READ_LIST(&in, "list", NULL, read_module, modules->list);
        READ_LIST(&in, "components", NULL, read_defined, modules->components);
        modules->stored = string_field(&in, "stored");
    }
    lua_pop(L, 1);
}
