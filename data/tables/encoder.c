#include "data/tables/encoder.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "data/tokenizers/tokenizer.h"

/* In deviations. One wild value must not swamp the rest of its row. */
#define FARTHEST 10.0

static gm_status bad_schema(gm_error *err) { return gm_fail(err, GM_E_CHECKPOINT, "'data/spec' has an invalid table"); }

static gm_status read_categories(const json_t *names, gm_table_feature *feature, gm_error *err) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        if (!json_is_string(name)) return bad_schema(err);
        if (!gm_index_name(&feature->categories, (gm_span){json_string_value(name), json_string_length(name)}))
            return gm_out_of_memory(err);
    }
    size_t count = feature->categories.exact.tokens.count;
    return count > 0 && count == json_array_size(names) ? GM_OK : bad_schema(err);
}

static gm_status read_feature(gm_pool *pool, json_t *json, gm_table_feature *feature, gm_error *err) {
    const char *kind;
    if (json_unpack(json, "{ss ss}", "name", &feature->name, "kind", &kind) != 0) return bad_schema(err);
    if (strcmp(kind, "category") == 0) return read_categories(json_object_get(json, "categories"), feature, err);
    feature->kind = strcmp(kind, "date") == 0 ? GM_CELL_DATE : GM_CELL_NUMBER;
    if (json_unpack(json, "{sF sF}", "mean", &feature->mean, "deviation", &feature->deviation) != 0 ||
        feature->deviation <= 0 || (feature->kind == GM_CELL_NUMBER && strcmp(kind, "number") != 0))
        return bad_schema(err);
    feature->has_gaps = json_is_true(json_object_get(json, "has_gaps"));
    const json_t *quantiles = json_object_get(json, "quantiles");
    feature->quantiles = (gm_reals){GM_NEW(pool, double, json_array_size(quantiles)), json_array_size(quantiles)};
    if (!feature->quantiles.items) return gm_out_of_memory(err);
    for (size_t i = 0; i < feature->quantiles.count; i++)
        feature->quantiles.items[i] = json_number_value(json_array_get(quantiles, i));
    return GM_OK;
}

gm_status gm_table_encoder_open(gm_table_encoder *encoder, const char *schema, gm_error *err) {
    *encoder = (gm_table_encoder){.schema = schema, .json = json_loads(schema, 0, NULL)};
    const json_t *columns = json_object_get(encoder->json, "columns");
    if (!json_array_size(columns)) return bad_schema(err);
    encoder->features.items = GM_NEW(&encoder->pool, gm_table_feature, json_array_size(columns));
    if (!encoder->features.items) return gm_out_of_memory(err);
    while (encoder->features.count < json_array_size(columns)) {
        gm_table_feature *feature = &encoder->features.items[encoder->features.count];
        GM_TRY(read_feature(&encoder->pool, json_array_get(columns, encoder->features.count++), feature, err));
        if (feature->kind != GM_CELL_WORD && feature->quantiles.count < 2) return bad_schema(err);
        encoder->ids += feature->kind == GM_CELL_WORD;
        encoder->numbers += feature->kind == GM_CELL_WORD ? 0 : 2 + feature->has_gaps;
    }
    return read_feature(&encoder->pool, json_object_get(encoder->json, "label"), &encoder->label, err);
}

static gm_status describe_ids(gm_table_encoder *encoder, gm_column *column, gm_error *err) {
    gm_id_feature *features = GM_NEW(&encoder->pool, gm_id_feature, (size_t)encoder->ids);
    if (!features) return gm_out_of_memory(err);
    *column = (gm_column){"ids", GM_TYPE(GM_I32, {"slot", encoder->ids}), .features = features};
    for (size_t i = 0; i < encoder->features.count; i++) {
        const gm_table_feature *feature = &encoder->features.items[i];
        if (feature->kind == GM_CELL_WORD)
            features[column->feature_count++] =
                (gm_id_feature){feature->name, (int64_t)feature->categories.exact.tokens.count, .slots = 1};
    }
    return GM_OK;
}

static gm_status describe_target(gm_table_encoder *encoder, gm_column *column, gm_error *err) {
    gm_table_feature *label = &encoder->label;
    *column = (gm_column){"target", GM_SCALAR(GM_F32), .table = encoder->schema};
    if (label->kind != GM_CELL_WORD) {
        column->preparation = (gm_preparation){.mean = {&label->mean, 1}, .deviation = {&label->deviation, 1}};
        return GM_OK;
    }
    gm_vocabulary *names = GM_NEW(&encoder->pool, gm_vocabulary, 1);
    if (!names) return gm_out_of_memory(err);
    *names = gm_empty_vocabulary(GM_CLASS_NAMES);
    GM_TRY(gm_pack_tokens(&encoder->pool, &label->categories.exact, names, err));
    column->type.dtype = GM_I32;
    column->classes = names->count;
    column->vocabulary = names;
    return GM_OK;
}

gm_status gm_add_table_columns(gm_table_encoder *encoder, gm_data_spec *spec, gm_error *err) {
    if (encoder->numbers)
        spec->columns[spec->count++] = (gm_column){"input", .type = GM_TYPE(GM_F32, {"feature", encoder->numbers})};
    if (encoder->ids) GM_TRY(describe_ids(encoder, &spec->columns[spec->count++], err));
    return describe_target(encoder, &spec->columns[spec->count++], err);
}

gm_status gm_want_features(const gm_table_encoder *encoder, const char *label, gm_table_rows *rows, gm_error *err) {
    for (size_t i = 0; i < encoder->features.count; i++)
        GM_TRY(gm_want_column(rows, encoder->features.items[i].name, err));
    if (label && gm_token_set_find(&rows->index.exact, (gm_span){label, strlen(label)}) >= 0)
        return gm_fail(err, GM_E_CONFIG, "the model reads '%s' to predict '%s', so that cannot be the label", label,
                       encoder->label.name);
    return label ? gm_want_column(rows, label, err) : GM_OK;
}

/* How many quantiles lie below the number, or with `or_equal` not above it. */
static size_t count_below(gm_reals quantiles, double number, bool or_equal) {
    size_t low = 0, high = quantiles.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (quantiles.items[middle] < number || (or_equal && quantiles.items[middle] == number))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* From 0 to 1. Equal values share the middle of their ranks. */
static double rank_of(gm_reals quantiles, double number) {
    size_t below = count_below(quantiles, number, false), up_to = count_below(quantiles, number, true);
    double last = (double)quantiles.count - 1;
    if (up_to > below) return (double)(below + up_to - 1) / 2 / last;
    if (below == 0 || below == quantiles.count) return below > 0;
    double left = quantiles.items[below - 1], right = quantiles.items[below];
    return ((double)below - 1 + (number - left) / (right - left)) / last;
}

static gm_status read_number(const gm_table_feature *feature, gm_table_rows *rows, size_t column, double *number,
                             gm_error *err) {
    gm_cell_kind kind;
    GM_TRY(gm_cell_number(rows, column, &kind, number, err));
    if (kind == feature->kind) return GM_OK;
    gm_error_set(err, "%s is not a %s; correct it, or add it to tabular.missing",
                 gm_show_span(rows->columns.items[column].text).text,
                 feature->kind == GM_CELL_DATE ? "date" : "number");
    return gm_blame_cell(rows, column, GM_E_DATA, err);
}

/* The standard score keeps straight lines straight, and the rank spreads out what a long tail squeezes together. */
static void encode_number(const gm_table_feature *feature, double number, float *values) {
    values[0] = (float)fmax(-FARTHEST, fmin(FARTHEST, (number - feature->mean) / feature->deviation));
    values[1] = (float)((rank_of(feature->quantiles, number) - 0.5) * sqrt(12));
}

gm_status gm_encode_features(gm_table_encoder *encoder, gm_table_rows *rows, float *numbers, int32_t *ids,
                             gm_error *err) {
    for (size_t i = 0; i < encoder->features.count; i++) {
        gm_table_feature *feature = &encoder->features.items[i];
        gm_span text = rows->columns.items[i].text;
        bool missing = !text.size || gm_may_mean_missing(text);
        if (feature->kind == GM_CELL_WORD) {
            *ids = gm_find_name(&feature->categories, missing ? (gm_span){"", 0} : gm_category_of(text));
            feature->known += *ids >= 0;
            feature->unseen += *ids++ < 0 && !missing;
            continue;
        }
        double number;
        numbers[0] = numbers[1] = 0;
        if (!missing) GM_TRY(read_number(feature, rows, i, &number, err));
        if (!missing) encode_number(feature, number, numbers);
        if (feature->has_gaps) numbers[2] = missing;
        feature->known += !missing || feature->has_gaps;
        numbers += 2 + feature->has_gaps;
    }
    encoder->rows++;
    return GM_OK;
}

static gm_status refuse_class(const gm_table_feature *label, gm_span text, gm_error *err) {
    gm_nearest nearest = {.wanted = text.bytes};
    const gm_token_set *classes = &label->categories.exact;
    for (size_t i = 0; i < classes->tokens.count; i++) gm_nearest_offer(&nearest, classes->tokens.items[i].text.bytes);
    return gm_fail(err, GM_E_DATA, "the model was not trained on a class %s%s", gm_show_span(text).text,
                   gm_nearest_hint(&nearest).text);
}

gm_status gm_encode_label(gm_table_encoder *encoder, gm_table_rows *rows, void *target, gm_error *err) {
    gm_table_feature *label = &encoder->label;
    size_t column = encoder->features.count;
    if (label->kind != GM_CELL_WORD) {
        double number;
        GM_TRY(read_number(label, rows, column, &number, err));
        double score = (number - label->mean) / label->deviation;
        *(float *)target = (float)score;
        if (fabs(score) <= FLT_MAX) return GM_OK;
        gm_error_set(err, "%s is too far from the labels of training for a 32-bit float",
                     gm_show_span(rows->columns.items[column].text).text);
        return gm_blame_cell(rows, column, GM_E_DATA, err);
    }
    gm_span text = rows->columns.items[column].text;
    int32_t id = *(int32_t *)target = gm_find_name(&label->categories, gm_category_of(text));
    return id >= 0 ? GM_OK : gm_blame_cell(rows, column, refuse_class(label, text, err), err);
}

enum { LEAST_ROWS_TO_JUDGE = 5 };

void gm_tell_unseen(const gm_table_encoder *encoder, const gm_table_rows *rows, const gm_listener *listener) {
    gm_text list = {0};
    for (const gm_table_feature *f = encoder->features.items; f < encoder->features.items + encoder->features.count;
         f++) {
        if (!f->known && encoder->rows >= LEAST_ROWS_TO_JUDGE)
            gm_tell(listener, GM_WARNING, "%s: the model can use no cell of the column '%s': %s",
                    gm_show_table(rows).text, f->name,
                    f->unseen ? "training had other categories" : "it is empty, as it never was in training");
        else if (f->unseen)
            gm_text_add(&list, "%s%s in %s", list.size ? ", " : "", gm_show_count(f->unseen).text, f->name);
    }
    if (list.size)
        gm_tell(listener, GM_NOTE, "%s: cells with a category that was rare or absent in training count as unknown: %s",
                gm_show_table(rows).text, gm_text_get(&list));
    gm_text_free(&list);
}

void gm_table_encoder_close(gm_table_encoder *encoder) {
    for (size_t i = 0; i < encoder->features.count; i++) gm_name_index_free(&encoder->features.items[i].categories);
    gm_name_index_free(&encoder->label.categories);
    json_decref(encoder->json);
    gm_pool_free(&encoder->pool);
    *encoder = (gm_table_encoder){0};
}
