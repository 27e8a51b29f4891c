#include "tests/support/pipelines.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "core/base/pool.h"
#include "core/config/file_list.h"
#include "data/components.h"

static gm_pool pool;
static gm_error heard;

static gm_object *new_object(const char *name) {
    const gm_component *const *found = gm_data_components;
    while (found[1] && strcmp((*found)->name, name) != 0) found++;
    assert_string_equal((*found)->name, name);
    gm_object *object = GM_NEW(&pool, gm_object, 1);
    *object = (gm_object){*found, .self = gm_pool_alloc(&pool, 1, (*found)->size)};
    for (const gm_field *field = (*found)->fields; field && field->name; field++) {
        void *member = (char *)object->self + field->offset;
        if (field->type == GM_FIELD_INT && !field->list) *(int64_t *)member = field->def.i;
        if (field->type == GM_FIELD_REAL && !field->list) *(double *)member = field->def.r;
        if (field->type == GM_FIELD_STRING && !field->list && !field->optional)
            *(const char **)member = field->def.s ? field->def.s : "";
        if (field->type == GM_FIELD_SLOT && field->def.s) *(gm_object **)member = new_object(field->def.s);
    }
    return object;
}

static void set_list(const gm_field *field, void *member, char *value) {
    gm_ints ints = {GM_NEW(&pool, int64_t, strlen(value)), 0};
    gm_reals reals = {GM_NEW(&pool, double, strlen(value)), 0};
    while (value) {
        const char *item = strsep(&value, ",");
        ints.items[ints.count++] = strtoll(item, NULL, 10);
        reals.items[reals.count++] = strtod(item, NULL);
    }
    if (field->type == GM_FIELD_INT) *(gm_ints *)member = ints;
    if (field->type == GM_FIELD_REAL) *(gm_reals *)member = reals;
}

/* Gives the object that the next field belongs to. */
static gm_object *set_field(gm_object *object, const char *name, char *value) {
    int index = gm_find_field(object->component, name);
    assert_true(index >= 0);
    const gm_field *field = &object->component->fields[index];
    void *member = (char *)object->self + field->offset;
    if (field->type == GM_FIELD_SLOT) return *(gm_object **)member = new_object(value);
    if (field->list) {
        set_list(field, member, value);
        return object;
    }
    if (field->type == GM_FIELD_FILE)
        *(const char **)member =
            field->file_list ? gm_absolute_file_list(&pool, scratch_path(""), value) : scratch_path(value);
    if (field->type == GM_FIELD_STRING) *(const char **)member = value;
    if (field->type == GM_FIELD_BOOL) *(bool *)member = strcmp(value, "true") == 0;
    if (field->type == GM_FIELD_REAL) *(double *)member = strtod(value, NULL);
    if (field->type == GM_FIELD_INT) *(int64_t *)member = strtoll(value, NULL, 10);
    for (int i = 0; field->choices && field->choices[i]; i++)
        if (strcmp(field->choices[i], value) == 0) *(int *)member = i;
    return object;
}

gm_objects pipeline_of(const char *description) {
    gm_objects pipeline = {GM_NEW(&pool, gm_object *, strlen(description)), 0};
    gm_object *object = NULL;
    for (char *rest = gm_pool_string(&pool, description); rest;) {
        char *value = strsep(&rest, " "), *name = strsep(&value, "=");
        if (value && object)
            object = set_field(object, name, value);
        else if (strcmp(name, "|") != 0)
            object = pipeline.items[pipeline.count++] = new_object(name);
    }
    return pipeline;
}

static void hear(void *context, gm_severity severity, const char *text) {
    (void)context;
    gm_error_set(&heard, "%s%s: %s\n", heard.text, severity == GM_NOTE ? "note" : "warning", text);
}

const char *stream_messages(void) {
    const char *text = gm_pool_string(&pool, heard.text);
    heard.text[0] = '\0';
    return text;
}

static gm_status try_start(const char *description, uint64_t seed, const gm_data_spec *model_spec, gm_stream **stream,
                           gm_error *err) {
    gm_data_options options = {seed, .training = !model_spec, model_spec, &(gm_listener){.hear = hear}};
    GM_TRY(gm_stream_open(pipeline_of(description), &options, stream, err));
    return gm_stream_seek(*stream, &(gm_cursor){{0}}, err);
}

gm_stream *start_stream(const char *description, uint64_t seed, const gm_data_spec *model_spec) {
    gm_error err;
    gm_stream *stream;
    assert_ok(try_start(description, seed, model_spec, &stream, &err), &err);
    return stream;
}

gm_batch next_batch(gm_stream *stream) {
    gm_error err;
    gm_batch batch;
    assert_ok(gm_stream_next(stream, &batch, &err), &err);
    return batch;
}

const char *stream_error(const char *description, const gm_data_spec *model_spec) {
    gm_error err = {{0}};
    gm_stream *stream;
    assert_int_not_equal(try_start(description, 0, model_spec, &stream, &err), GM_OK);
    gm_stream_close(stream);
    return gm_pool_string(&pool, err.text);
}

void append_gzip(const char *name, const void *bytes, size_t size) {
    gzFile file = gzopen(scratch_path(name), "ab1");
    assert_non_null(file);
    assert_int_equal(gzwrite(file, bytes, (unsigned)size), size);
    assert_int_equal(gzclose(file), Z_OK);
}
