#include "core/config/print.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/json.h"
#include "core/base/utf8.h"

enum { WIDTH = 120, INDENT = 2, ONE_LINE = -1, LONGEST_IN_MESSAGE = 100 };

static void print(gm_text *text, const gm_term *term, int indent);

/* The result is UTF-8 whatever the bytes are. */
static void print_string(gm_text *text, const char *string) {
    gm_text_add(text, "\"");
    while (*string) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)string, -1, &code);
        if (code == '"' || code == '\\' || code == '\n')
            gm_text_add(text, "\\%c", code == '\n' ? 'n' : code);
        else if (size <= 0 || code < ' ' || code == 0x7F)
            gm_text_add(text, "\\x%02X", (unsigned char)*string);
        else
            gm_text_append(text, string, (size_t)size);
        string += GM_MAX(size, 1);
    }
    gm_text_add(text, "\"");
}

bool gm_is_lua_name(const char *name) {
    static const char keywords[] = " and break do else elseif end false for function goto if in local nil not or "
                                   "repeat return then true until while ";
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_') return false;
    return *name && !isdigit((unsigned char)*name) && !strstr(keywords, gm_format(" %s ", name).text);
}

void gm_print_step(gm_text *text, gm_step step) {
    if (!step.name) {
        gm_text_add(text, "[%" PRId64 "]", step.index);
    } else if (gm_is_lua_name(step.name)) {
        gm_text_add(text, ".%s", step.name);
    } else {
        gm_text_add(text, "[");
        print_string(text, step.name);
        gm_text_add(text, "]");
    }
}

gm_label gm_show_step(gm_step step) {
    return step.name ? gm_format("%s", step.name) : gm_format("%" PRId64, step.index);
}

static void print_scopes(gm_text *text, gm_strings scopes) {
    gm_text_add(text, "scope");
    for (size_t i = 0; i < scopes.count; i++) gm_print_step(text, (gm_step){.name = scopes.items[i]});
}

static void print_key(gm_text *text, const gm_term *key) {
    if (key->type == GM_TERM_STRING && gm_is_lua_name(key->text)) {
        gm_text_add(text, "%s = ", key->text);
        return;
    }
    gm_text_add(text, "[");
    print(text, key, ONE_LINE);
    gm_text_add(text, "] = ");
}

static void print_braces(gm_text *text, const gm_term *term, int indent) {
    size_t count = term->items.count + term->entries.count;
    int inner = indent == ONE_LINE ? ONE_LINE : indent + INDENT;
    gm_text_add(text, "{");
    for (size_t i = 0; i < count; i++) {
        if (indent == ONE_LINE)
            gm_text_add(text, "%s ", i ? "," : "");
        else
            gm_text_add(text, "\n%*s", inner, "");
        if (term->entries.count) print_key(text, term->entries.items[i].key);
        print(text, term->entries.count ? term->entries.items[i].value : term->items.items[i], inner);
        if (indent != ONE_LINE) gm_text_add(text, ",");
    }
    if (count && indent != ONE_LINE) gm_text_add(text, "\n%*s", indent, "");
    gm_text_add(text, "%s}", count && indent == ONE_LINE ? " " : "");
}

static void print_reference(gm_text *text, const gm_term *term, int indent) {
    if (term->shared) gm_text_add(text, "shared(");
    if (term->scopes.count) print_scopes(text, term->scopes);
    gm_text_add(text, "%s%s ", term->scopes.count ? "(" : "", term->text);
    print_braces(text, term, indent);
    gm_text_add(text, "%s%s", term->scopes.count ? ")" : "", term->shared ? ")" : "");
}

static void print_pipeline(gm_text *text, const gm_term *term, int indent) {
    for (size_t i = 0; i < term->items.count; i++) {
        if (i && indent == ONE_LINE) gm_text_add(text, " | ");
        if (i && indent != ONE_LINE) gm_text_add(text, "\n%*s| ", indent + INDENT, "");
        print(text, term->items.items[i], i && indent != ONE_LINE ? indent + INDENT : indent);
    }
}

/* Lua would read the digits of the least one as a float. */
static void print_integer(gm_text *text, int64_t value) {
    gm_text_add(text, "%" PRId64 "%s", GM_MAX(value, -INT64_MAX), value == INT64_MIN ? " - 1" : "");
}

static void print_real(gm_text *text, double value) {
    if (isfinite(value))
        gm_text_add(text, "%s", gm_show_float(value).text);
    else
        gm_text_add(text, "%s", isnan(value) ? "0/0" : value < 0 ? "-math.huge" : "math.huge");
}

static bool fits_on_the_line(const gm_text *text, const gm_term *term) {
    const char *line = memrchr(gm_text_get(text), '\n', text->size);
    size_t column = line ? (size_t)(text->bytes + text->size - line - 1) : text->size;
    gm_text trial = {0};
    print(&trial, term, ONE_LINE);
    bool fits = column + trial.size < WIDTH;
    gm_text_free(&trial);
    return fits;
}

static void print(gm_text *text, const gm_term *term, int indent) {
    if (indent != ONE_LINE && fits_on_the_line(text, term)) indent = ONE_LINE;
    switch (term->type) {
    case GM_TERM_NIL: gm_text_add(text, "nil"); break;
    case GM_TERM_NONE: gm_text_add(text, "none"); break;
    case GM_TERM_BOOL: gm_text_add(text, "%s", term->b ? "true" : "false"); break;
    case GM_TERM_INT: print_integer(text, term->i); break;
    case GM_TERM_REAL: print_real(text, term->r); break;
    case GM_TERM_STRING: print_string(text, term->text); break;
    case GM_TERM_LIST:
    case GM_TERM_TABLE: print_braces(text, term, indent); break;
    case GM_TERM_REFERENCE: print_reference(text, term, indent); break;
    case GM_TERM_PIPELINE: print_pipeline(text, term, indent); break;
    case GM_TERM_REQUIRED: gm_text_add(text, "REQUIRED"); break;
    case GM_TERM_TYPED: gm_text_add(text, "%s", term->text); break;
    case GM_TERM_FAULTY: gm_text_add(text, "?"); break;
    }
}

void gm_print_term(gm_text *text, const gm_term *term) { print(text, term, ONE_LINE); }

void gm_print_term_wrapped(gm_text *text, const gm_term *term) { print(text, term, 0); }

void gm_print_macros(gm_text *text, const gm_program *program) {
    for (size_t i = 0; i < program->macros.count; i++) {
        const gm_macro *macro = &program->macros.items[i];
        /* Gin's macros may have any name, and Lua could not read those back. */
        bool in_lua = *macro->name != '_' && !macro->name[strspn(macro->name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
        gm_text_add(text, "%s%s = ", in_lua ? "" : "-- ", macro->name);
        print(text, macro->value, in_lua ? 0 : ONE_LINE);
        gm_text_add(text, "\n");
    }
}

gm_label gm_show_term(const gm_term *term) {
    gm_text text = {0};
    gm_print_term(&text, term);
    size_t size = gm_character_start(gm_text_get(&text), GM_MIN(text.size, LONGEST_IN_MESSAGE));
    gm_label label = gm_format("%.*s%s", (int)size, gm_text_get(&text), size < text.size ? "..." : "");
    gm_text_free(&text);
    return label;
}

void gm_print_target(gm_text *text, const gm_statement *statement) {
    if (statement->scopes.count) print_scopes(text, statement->scopes);
    gm_text_add(text, "%s%s", statement->scopes.count ? "." : "", statement->component->name);
    for (size_t i = 0; i < statement->path.count; i++) gm_print_step(text, statement->path.items[i]);
}

gm_label gm_show_target(const gm_statement *statement) {
    gm_label label = {{0}};
    for (size_t i = 0; i < statement->scopes.count; i++)
        label = gm_format("%s%s/", label.text, statement->scopes.items[i]);
    label = gm_format("%s%s", label.text, statement->component->name);
    for (size_t i = 0; i < statement->path.count; i++)
        label = gm_format("%s.%s", label.text, gm_show_step(statement->path.items[i]).text);
    return label;
}

static json_t *lua_json(const gm_term *term) {
    gm_text text = {0};
    gm_print_term(&text, term);
    json_t *string = text.failed ? NULL : gm_json_string(gm_text_get(&text));
    gm_text_free(&text);
    return string;
}

static json_t *list_json(const gm_term *term) {
    json_t *list = json_array();
    for (size_t i = 0; i < term->items.count; i++) gm_json_append(&list, gm_term_json(term->items.items[i]));
    return list;
}

static json_t *table_json(const gm_term *term) {
    json_t *table = json_object();
    for (size_t i = 0; i < term->entries.count; i++) {
        const gm_term *key = term->entries.items[i].key;
        gm_json_set(&table, key->type == GM_TERM_STRING ? key->text : gm_show_term(key).text,
                    gm_term_json(term->entries.items[i].value));
    }
    return table;
}

json_t *gm_term_json(const gm_term *term) {
    switch (term->type) {
    case GM_TERM_NIL:
    case GM_TERM_NONE: return json_null();
    case GM_TERM_BOOL: return json_boolean(term->b);
    case GM_TERM_INT: return json_integer(term->i);
    case GM_TERM_REAL: return gm_json_real(term->r);
    case GM_TERM_STRING: return gm_json_string(term->text);
    case GM_TERM_LIST: return list_json(term);
    case GM_TERM_TABLE: return table_json(term);
    default: return lua_json(term);
    }
}

json_t *gm_macros_json(const gm_program *program) {
    json_t *macros = json_object();
    for (size_t i = 0; i < program->macros.count; i++)
        gm_json_set(&macros, program->macros.items[i].name, gm_term_json(program->macros.items[i].value));
    return macros;
}
