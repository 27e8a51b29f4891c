#include "core/config/flat.h"

#include <string.h>

#include "core/base/json.h"
#include "core/config/file_list.h"
#include "core/config/print.h"
#include "core/config/save.h"

typedef struct {
    gm_pool *pool;
    gm_flat *rows;
} flattening;

static bool flatten_instance(flattening *f, const gm_instance *instance, const char *path, bool may_change);

static bool flatten_below(flattening *f, const gm_value *value, const char *path, bool may_change) {
    if (value->type == GM_VALUE_INSTANCE) return flatten_instance(f, value->instance, path, may_change);
    if (value->type != GM_VALUE_LIST && value->type != GM_VALUE_PIPELINE) return true;
    size_t count = value->list.count;
    const gm_component **stages = GM_NEW(f->pool, const gm_component *, count);
    if (!stages) return false;
    for (size_t i = 0; i < count && value->type == GM_VALUE_PIPELINE; i++)
        stages[i] = value->list.items[i].instance->component;
    for (size_t i = 0; i < count; i++) {
        if (value->list.items[i].type != GM_VALUE_INSTANCE) continue;
        const char *item_path = gm_item_path(f->pool, path, stages, count, i);
        if (!item_path || !flatten_below(f, &value->list.items[i], item_path, may_change)) return false;
    }
    return true;
}

static bool flatten_instance(flattening *f, const gm_instance *instance, const char *path, bool may_change) {
    for (size_t i = 0, count = gm_field_count(instance->component); i < count; i++) {
        const gm_field *field = &instance->component->fields[i];
        gm_flat_row row = {gm_pool_format(f->pool, "%s.%s", path, field->name), instance, field, &instance->values[i],
                           may_change || field->may_change};
        if (!row.path || !GM_PUSH(f->pool, f->rows, row) || !flatten_below(f, row.value, row.path, row.may_change))
            return false;
    }
    return true;
}

gm_status gm_flat_rows(gm_pool *pool, const gm_instance *root, gm_flat *rows, gm_error *err) {
    *rows = (gm_flat){0};
    const char *path = root->path ? root->path : root->component->name;
    return flatten_instance(&(flattening){pool, rows}, root, path, false) ? GM_OK : gm_out_of_memory(err);
}

static const gm_term *name_instance(gm_pool *pool, const gm_instance *instance, void *context) {
    (void)context;
    return gm_verbatim(pool, instance->component->name);
}

const gm_term *gm_flat_term(gm_pool *pool, const gm_value *value) {
    return gm_value_term(pool, value, name_instance, NULL);
}

json_t *gm_flat_values(const gm_instance *root) {
    gm_pool pool = {0};
    gm_flat rows;
    gm_error err;
    json_t *values = gm_flat_rows(&pool, root, &rows, &err) == GM_OK ? json_object() : NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const gm_term *term = gm_flat_term(&pool, rows.items[i].value);
        gm_json_set(&values, rows.items[i].path, term ? gm_term_json(term) : NULL);
    }
    gm_pool_free(&pool);
    return values;
}

/* One of the two trees that are compared. */
typedef struct {
    gm_flat rows;
    const char **texts; /* Of each row's value. */
    json_t *index;      /* From each path to the number of its row. */
    GM_ARRAY(const gm_instance *) shared;
} side;

/* Sharing changes what is built, so each use of an instance after its first says so. */
static const gm_term *name_with_sharing(gm_pool *pool, const gm_instance *instance, void *context) {
    side *s = context;
    for (size_t i = 0; instance->shared && i < s->shared.count; i++)
        if (s->shared.items[i] == instance)
            return gm_verbatim(pool,
                               gm_pool_format(pool, "shared(%s) --[[%s]]", instance->component->name, instance->path));
    if (instance->shared && !GM_PUSH(pool, &s->shared, instance)) return NULL;
    return name_instance(pool, instance, NULL);
}

static const char *row_text(gm_pool *pool, side *s, const gm_flat_row *row) {
    const gm_term *term = gm_value_term(pool, row->value, name_with_sharing, s);
    if (!term) return NULL;
    gm_text text = {0};
    gm_print_term(&text, term);
    const char *copy = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
    gm_text_free(&text);
    return copy;
}

static bool read_side(gm_pool *pool, const gm_instance *root, side *s, gm_error *err) {
    if (gm_flat_rows(pool, root, &s->rows, err) != GM_OK) return false;
    s->texts = GM_NEW(pool, const char *, s->rows.count);
    s->index = json_object();
    for (size_t i = 0; s->texts && i < s->rows.count; i++) {
        s->texts[i] = row_text(pool, s, &s->rows.items[i]);
        gm_json_set(&s->index, s->rows.items[i].path, s->texts[i] ? json_integer((json_int_t)i) : NULL);
    }
    return s->texts && s->index;
}

/* Adds the rows of `before`, from `*next` up to `end`, that `after` lacks. */
static bool add_removed(gm_pool *pool, const side *before, const side *after, size_t *next, size_t end,
                        gm_changes *changes) {
    for (; *next < end; ++*next) {
        const gm_flat_row *row = &before->rows.items[*next];
        gm_change change = {row->path, before->texts[*next], NULL, row->may_change};
        if (!json_object_get(after->index, row->path) && !GM_PUSH(pool, changes, change)) return false;
    }
    return true;
}

/* In the order of `after`, with each path that only `before` has where it used to stand. */
static bool merge_sides(gm_pool *pool, const side *before, const side *after, gm_changes *changes) {
    size_t next = 0;
    for (size_t i = 0; i < after->rows.count; i++) {
        const gm_flat_row *row = &after->rows.items[i];
        gm_change change = {row->path, NULL, after->texts[i], row->may_change};
        const json_t *match = json_object_get(before->index, row->path);
        if (match) {
            size_t old = (size_t)json_integer_value(match);
            if (!add_removed(pool, before, after, &next, old, changes)) return false;
            change.before = before->texts[old];
            change.may_change &= before->rows.items[old].may_change;
            if (strcmp(change.before, change.after) == 0) continue;
        }
        if (!GM_PUSH(pool, changes, change)) return false;
    }
    return add_removed(pool, before, after, &next, before->rows.count, changes);
}

gm_status gm_compare(gm_pool *pool, const gm_instance *before, const gm_instance *after, gm_changes *changes,
                     gm_error *err) {
    side a = {0}, b = {0};
    *changes = (gm_changes){0};
    bool merged =
        read_side(pool, before, &a, err) && read_side(pool, after, &b, err) && merge_sides(pool, &a, &b, changes);
    json_decref(a.index);
    json_decref(b.index);
    return merged ? GM_OK : gm_out_of_memory(err);
}

static bool add_files(gm_pool *pool, const gm_flat_row *row, const char *value, gm_named_files *files) {
    gm_strings names = {&value, 1};
    if (row->field->file_list && !gm_split_file_list(pool, value, &names)) return false;
    gm_place place = row->instance->places[row->field - row->instance->component->fields];
    for (size_t i = 0; i < names.count; i++)
        if (!GM_PUSH(pool, files, (gm_named_file){row->instance, row->field->name, names.items[i], place}))
            return false;
    return true;
}

gm_status gm_list_files(gm_pool *pool, const gm_instance *root, gm_named_files *files, gm_error *err) {
    gm_flat rows;
    *files = (gm_named_files){0};
    GM_TRY(gm_flat_rows(pool, root, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const gm_flat_row *row = &rows.items[i];
        if (row->field->type != GM_FIELD_FILE || row->field->checkpoint || row->value->type == GM_VALUE_NONE) continue;
        bool list = row->value->type == GM_VALUE_LIST;
        for (size_t j = 0; j < (list ? row->value->list.count : 1); j++)
            if (!add_files(pool, row, list ? row->value->list.items[j].s : row->value->s, files))
                return gm_out_of_memory(err);
    }
    return GM_OK;
}
