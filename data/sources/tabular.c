#include "data/sources/tabular.h"

#include <string.h>

#include "core/config/file_list.h"
#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/files/bulk.h"
#include "data/tables/encoder.h"
#include "data/tables/survey.h"

typedef struct {
    const char *files, *label;
    int64_t hold_out_every, max_categories;
    gm_strings numbers, categories, ignore, missing, names;
    const char *delimiter, *encoding;
    int decimal, dates;
} tabular;

static const char *const decimal_marks[] = {"auto", "point", "comma", NULL};
static const char *const date_orders[] = {"auto", "day_first", "month_first", NULL};

static const gm_field tabular_fields[] = {
    {GM_FILE_LIST(tabular, files), .required = true, .doc = "CSV or TFRecord files, plain or gzip."},
    {GM_STRING(tabular, label), .required = true, .doc = "The column to predict: classes, or a number."},
    {GM_INT(tabular, hold_out_every), .range = "[0, inf)",
     .doc = "One row in this many is held out: evaluation reads only those, and training the others; 0: none."},
    {GM_STRINGS(tabular, numbers), .doc = "Columns to read as numbers, whatever they look like; may name the label."},
    {GM_STRINGS(tabular, categories), .doc = "Columns to read as categories; may name the label."},
    {GM_STRINGS(tabular, ignore), .doc = "Columns to leave out."},
    {GM_INT(tabular, max_categories), .def.i = 10000, .range = "[1, 100000000]",
     .doc = "A column keeps at most this many of its commonest categories."},
    {GM_STRINGS(tabular, missing), .doc = "Texts that mean a missing value, besides NA, NaN, NULL, ? and the like."},
    {GM_STRINGS(tabular, names), .doc = "The names of all columns, for a CSV file that has no header."},
    {GM_STRING(tabular, delimiter), .optional = true,
     .doc = "One character, or \"tab\"; none: a comma, semicolon, tab or bar, as each file shows."},
    {GM_STRING(tabular, encoding), .optional = true,
     .doc = "As iconv names it; none: UTF-8, UTF-16 or Windows-1252, as each file shows."},
    {GM_CHOICE(tabular, decimal, decimal_marks), .def.s = "auto",
     .doc = "The decimal mark of a column whose cells, such as 1,234, leave it open."},
    {GM_CHOICE(tabular, dates, date_orders), .def.s = "auto",
     .doc = "The order in a column whose cells, such as 01/02/2024, leave it open."},
    {0},
};

/* An example is stored as its columns, end to end. */
typedef struct {
    gm_strings paths;
    gm_table_dialect dialect;
    gm_table_encoder encoder;
    size_t example_size;
    gm_bulk examples;
} tabular_state;

static void tabular_check(const void *object, gm_checker *checker) {
    const tabular *self = object;
    if (self->hold_out_every == 1) gm_complain(checker, "hold_out_every", "is 1, which leaves nothing to train on");
    const char *mark = self->delimiter;
    if (mark && strcmp(mark, "tab") != 0 && (strlen(mark) != 1 || strchr("\"\r\n", *mark) || *mark & 0x80))
        gm_complain(checker, "delimiter", "is '%s', but must be \"tab\" or one character that is no quote", mark);
}

static gm_table_dialect dialect_of(const tabular *self) {
    return (gm_table_dialect){self->delimiter, self->encoding, self->decimal, self->dates, self->missing, self->names};
}

/* One pass over the rows that this stage gives. */
typedef struct {
    gm_table_rows rows;
    unsigned char *to; /* For the next example. */
    bool stores;       /* Otherwise each takes the place of the last. */
    int64_t examples, unlabelled;
} table_pass;

static gm_status refuse_change(const table_pass *pass, gm_error *err) {
    return gm_fail(err, GM_E_DATA, "%s has changed while it was being read", gm_show_table(&pass->rows).text);
}

static gm_status encode_rows(gm_stage *stage, table_pass *pass, gm_error *err) {
    const tabular *self = stage->object->self;
    tabular_state *state = stage->state;
    gm_table_encoder *encoder = &state->encoder;
    pass->rows = (gm_table_rows){&state->dialect, .paths = state->paths};
    GM_TRY(gm_want_features(encoder, self->label, &pass->rows, err));
    for (int64_t labelled = 0;;) {
        bool ended;
        GM_TRY(gm_next_row(&pass->rows, &ended, err));
        if (ended) return GM_OK;
        bool has_label = pass->rows.columns.items[encoder->features.count].text.size > 0;
        pass->unlabelled += !has_label;
        if (!has_label) continue;
        if (self->hold_out_every && gm_is_held_out(labelled++, self->hold_out_every) == stage->options->training)
            continue;
        if (pass->examples++ == stage->spec.examples && pass->stores) return refuse_change(pass, err);
        float *numbers = (float *)pass->to;
        int32_t *ids = (int32_t *)(numbers + encoder->numbers);
        GM_TRY(gm_encode_features(encoder, &pass->rows, numbers, ids, err));
        GM_TRY(gm_encode_label(encoder, &pass->rows, ids + encoder->ids, err));
        if (pass->stores) pass->to += state->example_size;
    }
}

/* Finds every fault in the evaluation data now, rather than after some training. */
static gm_status count_examples(gm_stage *stage, table_pass *pass, gm_error *err) {
    const tabular *self = stage->object->self;
    tabular_state *state = stage->state;
    pass->to = gm_pool_alloc(stage->pool, 1, state->example_size);
    if (!pass->to) return gm_out_of_memory(err);
    GM_TRY(encode_rows(stage, pass, err));
    if (!self->hold_out_every) gm_tell_litter(&pass->rows, stage->options->listener);
    if (!self->hold_out_every) gm_tell_unlabelled(&pass->rows, pass->unlabelled, stage->options->listener);
    gm_tell_unseen(&state->encoder, &pass->rows, stage->options->listener);
    stage->spec.examples = pass->examples;
    if (pass->examples) return GM_OK;
    return gm_fail(err, GM_E_DATA, "%s has %s", gm_show_table(&pass->rows).text,
                   self->hold_out_every ? "too few rows to hold any out" : "no rows with a label");
}

/* That of the model, or of the one that training starts from; or NULL. */
static const char *lent_schema(const gm_stage *stage) {
    const gm_column *target = gm_model_column(stage, "target");
    return target ? target->table : NULL;
}

static gm_status find_schema(gm_stage *stage, const char **schema, gm_error *err) {
    const tabular *self = stage->object->self;
    tabular_state *state = stage->state;
    *schema = lent_schema(stage);
    if (*schema && stage->options->training)
        gm_tell(stage->options->listener, GM_NOTE, "the table is read by the columns of the model that it starts from");
    if (*schema) return GM_OK;
    if (stage->options->model_spec && !stage->options->training)
        return gm_fail(err, GM_E_SHAPE, "the model was not trained on tabular data");
    gm_table_choices choices = {self->label,  self->numbers,        self->categories,
                                self->ignore, self->max_categories, self->hold_out_every};
    gm_table_rows rows = {&state->dialect, .paths = state->paths};
    gm_status status =
        gm_survey_table(stage->pool, &rows, &choices, stage->options->listener, schema, &stage->spec.examples, err);
    gm_table_rows_close(&rows);
    return status;
}

static gm_status open_table(gm_stage *stage, gm_error *err) {
    const tabular *self = stage->object->self;
    tabular_state *state = stage->state;
    state->dialect = dialect_of(self);
    GM_TRY(gm_expand_file_list(stage->pool, self->files, &state->paths, err));
    const char *schema;
    GM_TRY(find_schema(stage, &schema, err));
    GM_TRY(gm_table_encoder_open(&state->encoder, schema, err));
    GM_TRY(gm_add_table_columns(&state->encoder, &stage->spec, err));
    for (int i = 0; i < stage->spec.count; i++) state->example_size += (size_t)gm_bytes(&stage->spec.columns[i].type);
    if (!lent_schema(stage)) return GM_OK;
    table_pass pass = {0};
    gm_status status = count_examples(stage, &pass, err);
    gm_table_rows_close(&pass.rows);
    return status;
}

static gm_status tabular_open(gm_stage *stage, gm_error *err) {
    return gm_blame(stage->object, NULL, open_table(stage, err), err);
}

static gm_status tabular_load(gm_stage *stage, gm_error *err) {
    tabular_state *state = stage->state;
    gm_status status = gm_bulk_allocate(&state->examples, (size_t)stage->spec.examples * state->example_size, err);
    table_pass pass = {.to = state->examples.bytes, .stores = true};
    if (status == GM_OK) status = encode_rows(stage, &pass, err);
    if (status == GM_OK && pass.examples != stage->spec.examples) status = refuse_change(&pass, err);
    gm_table_rows_close(&pass.rows);
    return gm_blame(stage->object, NULL, status, err);
}

static gm_status tabular_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const tabular_state *state = stage->state;
    const unsigned char *first = state->examples.bytes;
    for (int c = 0; c < stage->spec.count; c++) {
        size_t size = (size_t)gm_bytes(&stage->spec.columns[c].type);
        for (int64_t i = 0; i < count; i++)
            memcpy((char *)columns[c].data + (size_t)i * size, first + (size_t)picks[i].index * state->example_size,
                   size);
        first += size;
    }
    return GM_OK;
}

static void tabular_close(gm_stage *stage) {
    tabular_state *state = stage->state;
    gm_table_encoder_close(&state->encoder);
    gm_bulk_free(&state->examples);
}

const gm_component gm_tabular = {
    .name = "tabular",
    .doc = "The rows of any table, as CSV or TFRecord. It works out which columns are numbers and which categories.",
    .kind = &gm_kind_data,
    .size = sizeof(tabular),
    .fields = tabular_fields,
    .check = tabular_check,
    .methods =
        &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(tabular_state), .open = tabular_open, .load = tabular_load,
                                  .read = tabular_read, .reads_in_parallel = true, .close = tabular_close},
};

gm_table_dialect gm_dialect_of(gm_objects pipeline) {
    bool is_table = pipeline.count > 0 && pipeline.items[0]->component == &gm_tabular;
    return is_table ? dialect_of(pipeline.items[0]->self) : (gm_table_dialect){0};
}
