#include "bindings/sweep/hash.h"

#include <string.h>

#include "core/base/random.h"
#include "core/config/flat.h"
#include "core/config/schema.h"

static gm_key add_text(gm_key key, const char *text) { return gm_key_with(gm_key_named(key, text), 0); }

/* By its value alone, so that a parameter may one day widen from whole numbers to reals. */
static gm_key add_real(gm_key key, double value) {
    if (value == floor(value) && fabs(value) < 0x1p63)
        return gm_key_with(add_text(key, "whole"), (uint64_t)(int64_t)value);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return gm_key_with(add_text(key, "real"), bits);
}

/* An instance counts by its name, as its own values have rows of their own. */
static gm_key add_value(gm_key key, const gm_value *value) {
    switch (value->type) {
    case GM_VALUE_NONE: return add_text(key, "none");
    case GM_VALUE_BOOL: return add_text(key, value->b ? "true" : "false");
    case GM_VALUE_INT: return gm_key_with(add_text(key, "whole"), (uint64_t)value->i);
    case GM_VALUE_REAL: return add_real(key, value->r);
    case GM_VALUE_STRING: return add_text(add_text(key, "string"), value->s);
    case GM_VALUE_INSTANCE:
        key = add_text(add_text(key, "instance"), value->instance->component->name);
        return add_text(key, value->instance->shared ? value->instance->path : "");
    default:
        key = gm_key_with(add_text(key, "list"), value->list.count);
        for (size_t i = 0; i < value->list.count; i++) key = add_value(key, &value->list.items[i]);
        return key;
    }
}

static bool is_default(const gm_flat_row *row, const gm_term *value) {
    gm_term fallback = gm_field_default(row->field);
    if (row->value->type != GM_VALUE_INSTANCE) return gm_terms_equal(value, &fallback);
    const gm_instance *instance = row->value->instance;
    return fallback.type == GM_TERM_REFERENCE && !instance->shared &&
           strcmp(fallback.text, instance->component->name) == 0;
}

static gm_status hash_rows(gm_pool *pool, const gm_instance *train, bool (*counts)(const char *path), uint64_t *hash,
                           gm_error *err) {
    gm_flat rows;
    GM_TRY(gm_flat_rows(pool, train, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const gm_flat_row *row = &rows.items[i];
        const gm_term *value = gm_flat_term(pool, row->value);
        if (!value) return gm_out_of_memory(err);
        if (counts(row->path) && !is_default(row, value)) *hash += add_value(add_text(0, row->path), row->value);
    }
    return GM_OK;
}

gm_status gm_hash_values(const gm_instance *train, bool (*counts)(const char *path), uint64_t *hash, gm_error *err) {
    gm_pool pool = {0};
    *hash = 0;
    gm_status status = hash_rows(&pool, train, counts, hash, err);
    gm_pool_free(&pool);
    return status;
}

void gm_hash_strings(json_t *object, uint64_t *hash) {
    const char *name;
    const json_t *value;
    json_object_foreach(object, name, value) *hash += add_text(add_text(0, name), json_string_value(value));
}
