/* Sources as JSON, for run folders and checkpoints. JSON holds only UTF-8, so a string that is not has its exact
 * bytes beside it, under the same key with "_hex" added. */
#include <stdlib.h>
#include <string.h>

#include "bindings/lua/sources.h"
#include "core/base/json.h"

static void put_bytes(json_t **object, const char *key, const char *bytes, size_t size) {
    json_t *string = gm_json_bytes(bytes, size);
    bool exact = json_string_length(string) == size; /* Each replacement makes it longer. */
    gm_json_set(object, key, string);
    if (exact) return;
    gm_text hex = {0};
    for (size_t i = 0; i < size; i++) gm_text_add(&hex, "%02x", (unsigned char)bytes[i]);
    gm_json_set(object, gm_format("%s_hex", key).text, hex.failed ? NULL : json_string(gm_text_get(&hex)));
    gm_text_free(&hex);
}

static json_t *with_string(json_t *object, const char *key, const char *text) {
    if (text) put_bytes(&object, key, text, strlen(text));
    return object;
}

json_t *gm_sources_to_json(const gm_sources *sources) {
    json_t *files = json_array(), *overrides = json_array(), *typed = json_array();
    json_t *lookups = json_array(), *variables = json_array();
    for (size_t i = 0; i < sources->files.count; i++) {
        const gm_source *file = &sources->files.items[i];
        json_t *item = with_string(json_object(), "path", file->path);
        put_bytes(&item, "text", file->text, file->size);
        if (file->gin) gm_json_set(&item, "gin", json_true());
        gm_json_append(&files, item);
    }
    for (size_t i = 0; i < sources->overrides.count; i++) {
        const gm_override *override = &sources->overrides.items[i];
        gm_json_append(&overrides, gm_json_string(override->text));
        gm_json_append(&typed,
                       with_string(with_string(json_object(), "text", override->text), "folder", override->folder));
    }
    for (size_t i = 0; i < sources->lookups.count; i++) {
        const gm_lookup *lookup = &sources->lookups.items[i];
        json_t *item = json_pack("{sI sI}", "from", (json_int_t)lookup->from, "file", (json_int_t)lookup->source);
        if (lookup->argument) gm_json_set(&item, "argument", json_integer((json_int_t)lookup->argument));
        gm_json_append(&lookups, with_string(item, "name", lookup->name));
    }
    for (size_t i = 0; i < sources->variables.count; i++) {
        const gm_env_variable *variable = &sources->variables.items[i];
        gm_json_append(&variables,
                       with_string(with_string(json_object(), "name", variable->name), "value", variable->value));
    }
    json_t *stored = json_pack("{so so so so so}", "files", files, "overrides", overrides, "arguments", typed,
                               "lookups", lookups, "variables", variables);
    if (sources->world_size) gm_json_set(&stored, "world_size", json_integer(sources->world_size));
    return with_string(stored, "folder", sources->folder);
}

/* Keeps the first failure, so that the code that reads needs no branch for each member. */
typedef struct {
    gm_sources *sources;
    gm_status status;
    gm_error *err;
} reader;

static void expect(reader *r, bool holds, const char *key) {
    if (!holds && r->status == GM_OK)
        r->status = gm_fail(r->err, GM_E_CHECKPOINT, "the stored sources are damaged: '%s' is missing or wrong", key);
}

static void expect_memory(reader *r, bool allocated) {
    if (!allocated && r->status == GM_OK) r->status = gm_out_of_memory(r->err);
}

static const char *get_bytes(reader *r, const json_t *object, const char *key, size_t *size) {
    const json_t *hex = json_object_get(object, gm_format("%s_hex", key).text);
    const json_t *string = hex ? hex : json_object_get(object, key);
    *size = json_string_length(string);
    const char *text = json_string_value(string);
    expect(r, text && (!hex || (*size % 2 == 0 && strspn(text, "0123456789abcdef") == *size)), key);
    char *bytes = r->status == GM_OK ? gm_pool_copy(r->sources->pool, text, *size) : NULL;
    expect_memory(r, bytes);
    if (!bytes || !hex) return bytes ? bytes : "";
    *size /= 2;
    for (size_t i = 0; i < *size; i++) bytes[i] = (char)strtol((char[]){bytes[2 * i], bytes[2 * i + 1], 0}, NULL, 16);
    bytes[*size] = '\0';
    return bytes;
}

static const char *get_string(reader *r, const json_t *object, const char *key) {
    size_t size;
    return get_bytes(r, object, key, &size);
}

static size_t get_source(reader *r, const json_t *object, const char *key, json_int_t least) {
    const json_t *value = json_object_get(object, key);
    json_int_t number = json_integer_value(value);
    expect(r, json_is_integer(value) && number >= least && (size_t)number <= r->sources->files.count, key);
    return (size_t)number;
}

static const json_t *get_array(reader *r, const json_t *object, const char *key) {
    const json_t *array = json_object_get(object, key);
    expect(r, json_is_array(array), key);
    return array;
}

gm_status gm_sources_from_json(gm_sources *sources, const json_t *stored, gm_error *err) {
    reader r = {sources, GM_OK, err};
    const json_t *files = get_array(&r, stored, "files"), *typed = get_array(&r, stored, "arguments");
    const json_t *lookups = get_array(&r, stored, "lookups"), *variables = get_array(&r, stored, "variables");
    sources->folder = get_string(&r, stored, "folder");
    const json_t *world_size = json_object_get(stored, "world_size");
    sources->world_size = json_integer_value(world_size);
    expect(&r, !world_size || sources->world_size > 0, "world_size");
    size_t i;
    json_t *item;
    json_array_foreach(files, i, item) {
        gm_source file = {.path = get_string(&r, item, "path"), .gin = json_is_true(json_object_get(item, "gin"))};
        file.name = gm_sources_short_name(sources, file.path);
        file.text = get_bytes(&r, item, "text", &file.size);
        expect_memory(&r, GM_PUSH(sources->pool, &sources->files, file));
    }
    json_array_foreach(typed, i, item) {
        gm_override override = {get_string(&r, item, "text"), get_string(&r, item, "folder"), .stored = true};
        expect_memory(&r, GM_PUSH(sources->pool, &sources->overrides, override));
    }
    json_array_foreach(lookups, i, item) {
        gm_lookup lookup = {get_source(&r, item, "from", 0), get_source(&r, item, "file", 1),
                            get_string(&r, item, "name"),
                            (size_t)json_integer_value(json_object_get(item, "argument"))};
        expect_memory(&r, GM_PUSH(sources->pool, &sources->lookups, lookup));
    }
    json_array_foreach(variables, i, item) {
        gm_env_variable variable = {get_string(&r, item, "name"),
                                    json_object_get(item, "value") ? get_string(&r, item, "value") : NULL};
        expect_memory(&r, GM_PUSH(sources->pool, &sources->variables, variable));
    }
    sources->stored_files = sources->files.count;
    return r.status;
}
