#include "checkpoints/spec.h"

#include <string.h>

#include "checkpoints/reader.h"
#include "core/base/json.h"

int gm_vocabulary_owner(const gm_data_spec *spec, int index) {
    int owner = 0;
    while (spec->columns[owner].vocabulary != spec->columns[index].vocabulary) owner++;
    return owner;
}

gm_label gm_vocabulary_path(const char *column, const char *part) {
    return gm_format("data/vocabularies/%s/%s", column, part);
}

static json_t *reals_to_json(gm_reals reals) {
    json_t *array = json_array();
    for (size_t i = 0; i < reals.count; i++) gm_json_append(&array, json_real(reals.items[i]));
    return array;
}

static json_t *preparation_to_json(const gm_preparation *preparation) {
    return json_pack("{s[II] so so ss* sb sb ss*}", "uncropped", (json_int_t)preparation->uncropped[0],
                     (json_int_t)preparation->uncropped[1], "mean", reals_to_json(preparation->mean), "deviation",
                     reals_to_json(preparation->deviation), "prefix", preparation->prefix, "marks_start",
                     preparation->marks_start, "marks_end", preparation->marks_end, "text_format",
                     preparation->text_format);
}

static json_t *features_to_json(const gm_column *column) {
    json_t *array = json_array();
    for (const gm_id_feature *f = column->features; f && f < column->features + column->feature_count; f++)
        gm_json_append(&array, json_pack("{ss sI sI}", "name", f->name, "classes", (json_int_t)f->classes, "slots",
                                         (json_int_t)f->slots));
    return array;
}

static json_t *vocabulary_to_json(const gm_vocabulary *vocabulary, const char *name) {
    json_t *special = json_array();
    for (size_t i = 0; i < vocabulary->special.count; i++)
        gm_json_append(&special, json_integer(vocabulary->special.items[i]));
    return json_pack("{ss ss sI sI sI so}", "name", name, "tokenizer", vocabulary->tokenizer, "unknown",
                     (json_int_t)vocabulary->unknown, "start", (json_int_t)vocabulary->start, "end",
                     (json_int_t)vocabulary->end, "special", special);
}

static json_t *column_to_json(const gm_data_spec *spec, int index) {
    const gm_column *column = &spec->columns[index];
    const gm_vocabulary *vocabulary = column->vocabulary;
    json_t *axes = json_array();
    for (int i = 0; i < column->type.rank; i++)
        gm_json_append(&axes, json_pack("[sI]", column->type.axes[i].name, (json_int_t)column->type.axes[i].size));
    json_t *stored =
        vocabulary ? vocabulary_to_json(vocabulary, spec->columns[gm_vocabulary_owner(spec, index)].name) : json_null();
    json_t *json =
        json_pack("{ss ss so sI sf sf so so sb so}", "name", column->name, "dtype", gm_dtype_name(column->type.dtype),
                  "axes", axes, "classes", (json_int_t)column->classes, "low", column->low, "high", column->high,
                  "vocabulary", stored, "preparation", preparation_to_json(&column->preparation), "ragged",
                  column->ragged, "features", features_to_json(column));
    if (column->table) gm_json_set(&json, "table", json_loads(column->table, 0, NULL));
    return json;
}

json_t *gm_spec_to_json(const gm_data_spec *spec) {
    json_t *columns = json_array();
    for (int i = 0; i < spec->count; i++) gm_json_append(&columns, column_to_json(spec, i));
    return json_pack("{so sI sI}", "columns", columns, "batch_size", (json_int_t)spec->batch_size, "examples",
                     (json_int_t)spec->examples);
}

static gm_status bad_spec(gm_error *err, const char *part) {
    return gm_fail(err, GM_E_CHECKPOINT, "'data/spec' has invalid %s", part);
}

static gm_status read_tokens(gm_checkpoint *checkpoint, const char *name, gm_vocabulary *vocabulary, gm_error *err) {
    char *bytes, *stored_offsets;
    size_t size, offsets_size;
    GM_TRY(gm_checkpoint_read_whole(checkpoint, gm_vocabulary_path(name, "bytes").text, &bytes, &size, err));
    GM_TRY(gm_checkpoint_read_whole(checkpoint, gm_vocabulary_path(name, "offsets").text, &stored_offsets,
                                    &offsets_size, err));
    const int64_t *offsets = (const int64_t *)stored_offsets;
    int64_t count = (int64_t)(offsets_size / sizeof *offsets) - 1;
    bool valid = count >= 0 && offsets[0] == 0 && offsets[count] == (int64_t)size;
    for (int64_t i = 0; valid && i < count; i++) valid = offsets[i] <= offsets[i + 1];
    if (!valid) return gm_fail(err, GM_E_CHECKPOINT, "the offsets of vocabulary '%s' do not fit its bytes", name);
    vocabulary->count = count;
    vocabulary->bytes = bytes;
    vocabulary->offsets = offsets;
    gm_label path = gm_vocabulary_path(name, "rules");
    if (!gm_checkpoint_find(checkpoint, path.text)) return GM_OK;
    GM_TRY(gm_checkpoint_read_whole(checkpoint, path.text, &bytes, &vocabulary->rules_size, err));
    vocabulary->rules = bytes;
    return GM_OK;
}

static gm_status read_token_ids(gm_pool *pool, json_t *json, gm_vocabulary *vocabulary, gm_error *err) {
    json_int_t unknown, start = -1, end = -1;
    json_t *special = NULL;
    if (json_unpack(json, "{sI s?I s?I s?o}", "unknown", &unknown, "start", &start, "end", &end, "special", &special) !=
        0)
        return bad_spec(err, "vocabularies");
    if (GM_MIN(unknown, GM_MIN(start, end)) < -1 || GM_MAX(unknown, GM_MAX(start, end)) >= vocabulary->count)
        return bad_spec(err, "vocabulary sizes");
    vocabulary->unknown = unknown;
    vocabulary->start = start;
    vocabulary->end = end;
    for (size_t i = 0; i < json_array_size(special); i++) {
        int64_t id = json_integer_value(json_array_get(special, i));
        if (id < 0 || id >= vocabulary->count) return bad_spec(err, "special tokens");
        if (!GM_PUSH(pool, &vocabulary->special, id)) return gm_out_of_memory(err);
    }
    return GM_OK;
}

/* `spec` holds the columns before this one. */
static gm_status read_vocabulary(gm_checkpoint *checkpoint, json_t *json, const gm_data_spec *spec, gm_column *column,
                                 gm_error *err) {
    const char *name, *tokenizer;
    if (json_unpack(json, "{ss ss}", "name", &name, "tokenizer", &tokenizer) != 0) return bad_spec(err, "vocabularies");
    for (int i = 0; i < spec->count; i++)
        if (strcmp(spec->columns[i].name, name) == 0) column->vocabulary = spec->columns[i].vocabulary;
    if (!column->vocabulary) {
        gm_vocabulary *vocabulary = GM_NEW(&checkpoint->pool, gm_vocabulary, 1);
        if (!vocabulary) return gm_out_of_memory(err);
        *vocabulary = gm_empty_vocabulary(tokenizer);
        GM_TRY(read_tokens(checkpoint, name, vocabulary, err));
        GM_TRY(read_token_ids(&checkpoint->pool, json, vocabulary, err));
        column->vocabulary = vocabulary;
    }
    return column->classes <= column->vocabulary->count ? GM_OK : bad_spec(err, "vocabulary sizes");
}

static bool read_type(const char *dtype, const json_t *axes, gm_type *type) {
    if (!json_is_array(axes) || json_array_size(axes) >= GM_MAX_RANK) return false;
    type->dtype = strcmp(dtype, gm_dtype_name(GM_I32)) == 0 ? GM_I32 : GM_F32;
    type->rank = (int)json_array_size(axes);
    for (int i = 0; i < type->rank; i++) {
        json_int_t size;
        if (json_unpack(json_array_get(axes, (size_t)i), "[sI!]", &type->axes[i].name, &size) != 0 || size < 1)
            return false;
        type->axes[i].size = size;
    }
    return strcmp(dtype, gm_dtype_name(type->dtype)) == 0;
}

static gm_status read_reals(gm_pool *pool, const json_t *array, const gm_type *type, gm_reals *reals, gm_error *err) {
    size_t count = json_array_size(array);
    if (count > 1 && (int64_t)count != gm_columns(type)) return bad_spec(err, "means or deviations");
    *reals = (gm_reals){GM_NEW(pool, double, count), count};
    if (!reals->items) return gm_out_of_memory(err);
    for (size_t i = 0; i < count; i++) reals->items[i] = json_number_value(json_array_get(array, i));
    return GM_OK;
}

static gm_status read_preparation(gm_pool *pool, json_t *json, gm_column *column, gm_error *err) {
    gm_preparation *preparation = &column->preparation;
    json_int_t height, width;
    json_t *mean, *deviation;
    if (json_unpack(json, "{s[II] so so}", "uncropped", &height, &width, "mean", &mean, "deviation", &deviation) != 0 ||
        GM_MIN(height, width) < 0 || GM_MAX(height, width) > INT32_MAX || !height != !width ||
        !json_array_size(mean) != !json_array_size(deviation))
        return bad_spec(err, "preparation");
    *preparation = (gm_preparation){.uncropped = {height, width},
                                    .prefix = json_string_value(json_object_get(json, "prefix")),
                                    .marks_start = json_is_true(json_object_get(json, "marks_start")),
                                    .marks_end = json_is_true(json_object_get(json, "marks_end")),
                                    .text_format = json_string_value(json_object_get(json, "text_format"))};
    GM_TRY(read_reals(pool, mean, &column->type, &preparation->mean, err));
    return read_reals(pool, deviation, &column->type, &preparation->deviation, err);
}

static gm_status read_features(gm_pool *pool, const json_t *array, gm_column *column, gm_error *err) {
    size_t count = json_array_size(array);
    if (!count) return GM_OK;
    gm_id_feature *features = GM_NEW(pool, gm_id_feature, count);
    if (!features) return gm_out_of_memory(err);
    int64_t slots_left = gm_columns(&column->type);
    for (size_t i = 0; i < count; i++) {
        json_int_t classes, slots;
        if (json_unpack(json_array_get(array, i), "{ss sI sI}", "name", &features[i].name, "classes", &classes, "slots",
                        &slots) != 0 ||
            classes < 1 || classes > INT32_MAX || slots < 1 || slots > slots_left)
            return bad_spec(err, "features");
        features[i].classes = classes;
        features[i].slots = slots;
        slots_left -= slots;
    }
    column->features = features;
    column->feature_count = (int64_t)count;
    return slots_left ? bad_spec(err, "features") : GM_OK;
}

/* Whoever reads rows by it checks it. */
static gm_status read_table(gm_pool *pool, const json_t *json, gm_column *column, gm_error *err) {
    if (!json) return GM_OK;
    gm_text text = {0};
    gm_json_write(&text, json, GM_JSON_LINE);
    column->table = text.failed ? NULL : gm_pool_string(pool, gm_text_get(&text));
    gm_text_free(&text);
    return column->table ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_spec_from_json(gm_checkpoint *checkpoint, json_t *json, gm_data_spec *spec, gm_error *err) {
    json_t *columns;
    json_int_t batch_size, examples;
    if (json_unpack(json, "{so sI sI}", "columns", &columns, "batch_size", &batch_size, "examples", &examples) != 0 ||
        !json_is_array(columns) || json_array_size(columns) > GM_MAX_COLUMNS || batch_size < 1 || examples < 0)
        return bad_spec(err, "sizes");
    *spec = (gm_data_spec){.batch_size = batch_size, .examples = examples};
    for (size_t i = 0; i < json_array_size(columns); i++) {
        gm_column *column = &spec->columns[i];
        const char *dtype;
        json_t *axes, *vocabulary;
        json_int_t classes;
        if (json_unpack(json_array_get(columns, i), "{ss ss so sI sF sF so}", "name", &column->name, "dtype", &dtype,
                        "axes", &axes, "classes", &classes, "low", &column->low, "high", &column->high, "vocabulary",
                        &vocabulary) != 0 ||
            classes < 0 || !read_type(dtype, axes, &column->type))
            return bad_spec(err, "columns");
        column->classes = classes;
        if (!json_is_null(vocabulary)) GM_TRY(read_vocabulary(checkpoint, vocabulary, spec, column, err));
        json_t *preparation = json_object_get(json_array_get(columns, i), "preparation");
        if (preparation) GM_TRY(read_preparation(&checkpoint->pool, preparation, column, err));
        column->ragged = json_is_true(json_object_get(json_array_get(columns, i), "ragged"));
        GM_TRY(read_features(&checkpoint->pool, json_object_get(json_array_get(columns, i), "features"), column, err));
        GM_TRY(read_table(&checkpoint->pool, json_object_get(json_array_get(columns, i), "table"), column, err));
        spec->count++;
    }
    return GM_OK;
}
