#include "data/sources/criteo.h"

#include <inttypes.h>
#include <string.h>

#include "core/config/tree.h"
#include "data/sources/id_bags.h"
#include "data/sources/record_stream.h"

enum { AUTO, RAW, PREPROCESSED, TFRECORD };
static const char *const format_names[] = {"auto", "raw", "preprocessed", "tfrecord", NULL};

enum { USUAL_TABLES = 26, SAMPLED_ROWS = 100, TELLING_IDS = 8 };

typedef struct {
    const char *files;
    int format;
    int64_t dense_features;
    gm_ints vocab_sizes, multi_hot_sizes;
    int64_t row_cap, buffer_bytes;
} criteo;

static const gm_field criteo_fields[] = {
    {GM_FILE_LIST(criteo, files), .required = true, .doc = "TSV, CSV with a header, or TFRecord files, plain or gzip."},
    {GM_CHOICE(criteo, format, format_names), .def.s = "auto",
     .doc = "Raw text has counts and hexadecimal ids, preprocessed text has reals and decimal ids; auto finds out."},
    {GM_INT(criteo, dense_features), .def.i = 13, .range = "[1, 10000]",
     .doc = "Numbers in an example, after the label."},
    {GM_INTS(criteo, vocab_sizes), .range = "[1, 2147483647]",
     .doc =
         "For each id feature: raw ids are hashed into this range, and others must lie in it; empty: 26 of any size."},
    {GM_INTS(criteo, multi_hot_sizes), .range = "[1, 65536]",
     .doc = "Ids of each feature in an example; empty: one each. Text has the first, and a hash of it gives the rest."},
    {GM_INT(criteo, row_cap), .range = "[0, 2147483647]",
     .doc = "No table has more rows, as ids are taken modulo this; 0: no limit."},
    GM_BUFFER_FIELD(criteo),
    {0},
};

typedef struct {
    gm_record_stream stream;
    gm_criteo_layout layout;
    gm_status missing; /* The files can wait until they are read, so that a plan needs none. */
    gm_error why_missing;
    int format;             /* Of text, once it is known. */
    const char *first_text; /* The file that showed it; NULL if the model's training data did. */
    bool *sampled;          /* For each file. */
    gm_tf_example features;
} criteo_state;

static size_t count_tables(const criteo *self) {
    return self->vocab_sizes.count ? self->vocab_sizes.count : USUAL_TABLES;
}

static void criteo_check(const void *object, gm_checker *checker) {
    const criteo *self = object;
    if (!self->vocab_sizes.count && !self->row_cap)
        gm_complain(checker, NULL, "the tables have no size; set vocab_sizes, row_cap or both");
    gm_check_one_for_each(self->multi_hot_sizes, "multi_hot_sizes", count_tables(self), checker);
}

static gm_status name_features(gm_pool *pool, gm_criteo_layout *layout, gm_error *err) {
    size_t numbers = (size_t)layout->numbers, count = 1 + numbers + (size_t)layout->table_count;
    const char **names = GM_NEW(pool, const char *, 2 * count), **long_names = names + count;
    if (!names) return gm_out_of_memory(err);
    names[0] = long_names[0] = "label";
    for (size_t i = 1; i < count; i++) {
        names[i] = i <= numbers ? gm_pool_format(pool, "I%zu", i) : gm_pool_format(pool, "C%zu", i - numbers);
        long_names[i] = gm_pool_format(pool, "%s-feature-%zu", i <= numbers ? "dense" : "sparse", i);
        if (!names[i] || !long_names[i]) return gm_out_of_memory(err);
    }
    layout->names = (gm_strings){names, count};
    layout->long_names = (gm_strings){long_names, count};
    return GM_OK;
}

gm_status gm_criteo_layout_of(gm_pool *pool, const gm_object *source, gm_criteo_layout *layout, gm_error *err) {
    const criteo *self = source->self;
    size_t count = count_tables(self);
    gm_criteo_table *tables = GM_NEW(pool, gm_criteo_table, count);
    if (!tables) return gm_out_of_memory(err);
    *layout = (gm_criteo_layout){self->dense_features, (int64_t)count, .tables = tables};
    GM_TRY(name_features(pool, layout, err));
    for (size_t i = 0; i < count; i++) {
        int64_t size = self->vocab_sizes.count ? self->vocab_sizes.items[i] : 0;
        int64_t rows = size && self->row_cap ? GM_MIN(size, self->row_cap) : size + self->row_cap;
        int64_t slots = self->multi_hot_sizes.count ? self->multi_hot_sizes.items[i] : 1;
        tables[i] = (gm_criteo_table){(uint32_t)size, (uint32_t)rows, (int32_t)slots};
    }
    return GM_OK;
}

static bool look_raw(int64_t raw, int64_t all) { return 4 * raw >= all; }

/* Of the text that a model with this column of ids was trained on, or AUTO. */
static int trained_format(const gm_column *ids) {
    const char *name = ids ? ids->preparation.text_format : NULL;
    return !name ? AUTO : strcmp(name, format_names[RAW]) == 0 ? RAW : PREPROCESSED;
}

static gm_status refuse_other_format(int found, int trained, gm_error *err) {
    return gm_fail(err, GM_E_DATA,
                   "it looks %s, but the model's training data is %s; to read it anyway, set criteo.format",
                   format_names[found], format_names[trained]);
}

gm_status gm_criteo_reads_raw(const gm_object *source, const gm_column *ids, int64_t raw, int64_t all, bool *is_raw,
                              gm_error *err) {
    int given = ((const criteo *)source->self)->format, trained = trained_format(ids);
    int found = look_raw(raw, all) ? RAW : PREPROCESSED;
    *is_raw = (given != AUTO ? given : trained != AUTO ? trained : found) == RAW;
    bool differs = given == AUTO && trained != AUTO && found != trained && all >= TELLING_IDS;
    return differs ? refuse_other_format(found, trained, err) : GM_OK;
}

static gm_status describe_columns(gm_stage *stage, gm_criteo_layout *layout, gm_error *err) {
    const criteo *self = stage->object->self;
    size_t count = count_tables(self);
    gm_id_feature *features = GM_NEW(stage->pool, gm_id_feature, count);
    if (!features) return gm_out_of_memory(err);
    GM_TRY(gm_criteo_layout_of(stage->pool, stage->object, layout, err));
    for (size_t i = 0; i < count; i++)
        features[i] = (gm_id_feature){layout->names.items[1 + (size_t)self->dense_features + i], layout->tables[i].rows,
                                      layout->tables[i].slots};
    gm_data_spec *spec = &stage->spec;
    spec->count = 3;
    spec->columns[0] = (gm_column){"input", .type = GM_TYPE(GM_F32, {"feature", self->dense_features})};
    spec->columns[2] = (gm_column){"target", GM_SCALAR(GM_I32), .classes = 2};
    return gm_describe_ids(stage, features, (int64_t)count, &spec->columns[1], err);
}

/* By the first rows of a file. Gives AUTO if they have no ids. */
static gm_status sample_format(const criteo_state *state, size_t index, int *format, gm_error *err) {
    gm_record_file *file;
    GM_TRY(gm_record_file_open(state->stream.files.items[index], state->layout.names, &file, err));
    int64_t raw = 0, all = 0;
    gm_status status = GM_OK;
    for (int i = 0; status == GM_OK && i < SAMPLED_ROWS; i++) {
        gm_file_record record;
        status = gm_record_file_next(file, INT64_MAX, &record, err);
        if (status == GM_OK && record.is_row) gm_count_raw_ids(&state->layout, record.content, &raw, &all);
    }
    gm_record_file_close(file);
    *format = all == 0 ? AUTO : look_raw(raw, all) ? RAW : PREPROCESSED;
    return status;
}

/* Decimal ids are hexadecimal ones too, so a file of the other format could be misread in silence. All are held to the
 * first that shows one, whichever a rank happens to meet first. */
static gm_status check_format(criteo_state *state, size_t index, gm_error *err) {
    const char **paths = state->stream.files.items;
    for (size_t i = 0; state->format == AUTO && i < state->stream.files.count; i++) {
        GM_TRY(sample_format(state, i, &state->format, err));
        state->first_text = paths[i];
    }
    int format;
    GM_TRY(sample_format(state, index, &format, err));
    if (format != AUTO && format != state->format && !state->first_text)
        return gm_context(err, refuse_other_format(format, state->format, err), "'%s'", paths[index]);
    if (format != AUTO && format != state->format)
        return gm_fail(err, GM_E_DATA, "'%s' looks %s, but '%s' looks %s; if they are of one format, set format",
                       paths[index], format_names[format], state->first_text, format_names[state->format]);
    state->sampled[index] = true;
    return GM_OK;
}

/* Checkpoints keep the format, so that evaluation and prediction are held to it too. */
static gm_status settle_format(gm_stage *stage, gm_error *err) {
    criteo_state *state = stage->state;
    const gm_held_record *first = state->stream.held.items;
    if (state->format == AUTO) {
        if (!stage->options->training) state->format = trained_format(gm_model_column(stage, "ids"));
        if (!(state->sampled = GM_NEW(stage->pool, bool, state->stream.files.count))) return gm_out_of_memory(err);
        if (first->is_row) GM_TRY(check_format(state, first->file, err));
    }
    if (state->format == RAW || state->format == PREPROCESSED)
        stage->spec.columns[1].preparation.text_format = format_names[state->format];
    return GM_OK;
}

static gm_status criteo_open(gm_stage *stage, gm_error *err) {
    const criteo *self = stage->object->self;
    criteo_state *state = stage->state;
    GM_TRY(gm_blame(stage->object, NULL, describe_columns(stage, &state->layout, err), err));
    state->format = self->format;
    state->stream = (gm_record_stream){self->files, .buffer_bytes = self->buffer_bytes};
    if (self->format != TFRECORD) state->stream.columns = state->layout.names;
    state->missing = gm_blame(stage->object, "files", gm_record_stream_open(stage, err), err);
    if (state->missing == GM_OK) return gm_blame(stage->object, "files", settle_format(stage, err), err);
    state->why_missing = *err;
    return state->stream.files.count ? state->missing : GM_OK;
}

static gm_status criteo_load(gm_stage *stage, gm_error *err) {
    criteo_state *state = stage->state;
    if (state->missing != GM_OK) return gm_fail(err, state->missing, "%s", state->why_missing.text);
    return gm_record_stream_load(stage, err);
}

static gm_status parse(const criteo *self, criteo_state *state, const gm_held_record *held, gm_criteo_example *example,
                       gm_error *err) {
    gm_span content = gm_content_of(&state->stream, held);
    gm_status status;
    if (held->is_row) {
        if (self->format == AUTO && !state->sampled[held->file]) GM_TRY(check_format(state, held->file, err));
        status = gm_parse_criteo_row(&state->layout, content, state->format != PREPROCESSED, example, err);
    } else if (self->format == RAW || self->format == PREPROCESSED) {
        status = gm_fail(err, GM_E_DATA, "this is TFRecord, but format is \"%s\"", format_names[self->format]);
    } else {
        status = gm_read_tf_example(content, &state->features, err);
        if (status == GM_OK) status = gm_parse_criteo_features(&state->layout, &state->features, example, err);
    }
    return gm_blame_held(&state->stream, held, example->cell, status, err);
}

static gm_status criteo_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    criteo_state *state = stage->state;
    int64_t slots = stage->spec.columns[1].type.axes[0].size;
    gm_status status = GM_OK;
    for (int64_t i = 0; status == GM_OK && i < count; i++) {
        const gm_held_record *held;
        gm_criteo_example example = {(int32_t *)columns[2].data + i,
                                     (float *)columns[0].data + i * state->layout.numbers,
                                     (int32_t *)columns[1].data + i * slots, -1};
        status = gm_held_record_of(&state->stream, picks + i, count - i, &held, err);
        if (status == GM_OK) status = parse(stage->object->self, state, held, &example, err);
    }
    return gm_blame(stage->object, "files", status, err);
}

static void criteo_close(gm_stage *stage) {
    gm_pool_free(&((criteo_state *)stage->state)->features.pool);
    gm_record_stream_close(stage);
}

const gm_component gm_criteo = {
    .name = "criteo",
    .doc = "Click logs as Criteo publishes them, of any size: a label, numbers, and ids.",
    .kind = &gm_kind_data,
    .size = sizeof(criteo),
    .fields = criteo_fields,
    .check = criteo_check,
    .methods =
        &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(criteo_state), .open = criteo_open, .load = criteo_load,
                                  .read = criteo_read, .take = gm_record_stream_take, .close = criteo_close},
};
