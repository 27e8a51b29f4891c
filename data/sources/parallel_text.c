#include <string.h>

#include "core/config/file_list.h"
#include "core/config/tree.h"
#include "data/files/lines.h"
#include "data/sources/mixture.h"
#include "data/sources/pair_store.h"
#include "data/tokenizers/tokenizer.h"

enum { NO_MARKERS, START = 1, END = 2 };
static const char *const marker_names[] = {"neither", "start", "end", "both", NULL};

typedef struct {
    const char *source, *target, *files;
    gm_reals weights;
    gm_object *tokenizer, *target_tokenizer;
    bool joint_vocabulary;
    const char *prefix;
    int source_markers;
    int64_t max_source_length, max_target_length;
} parallel_text;

static const gm_field parallel_text_fields[] = {
    {GM_FILE_LIST(parallel_text, source), .optional = true, .doc = "UTF-8 text, plain or gzip: a sentence a line."},
    {GM_FILE_LIST(parallel_text, target), .optional = true, .doc = "For each source file, one with as many lines."},
    {GM_FILE_LIST(parallel_text, files), .optional = true,
     .doc = "In place of source and target: text with a source, a tab and a target in each line."},
    {GM_REALS(parallel_text, weights), .range = "[1e-9, 1e9]",
     .doc = "One for each file. Training draws from it in proportion to this times its pairs; empty: equal ones."},
    {GM_SLOT(parallel_text, tokenizer, gm_kind_tokenizer), .def.s = "words", .doc = "What a token is."},
    {GM_SLOT(parallel_text, target_tokenizer, gm_kind_tokenizer), .optional = true,
     .doc = "For the target, where that is to have another."},
    {GM_BOOL(parallel_text, joint_vocabulary), .doc = "Both sides share one vocabulary, which is made from both."},
    {GM_STRING(parallel_text, prefix), .doc = "Text to put before each source, for prediction too."},
    {GM_CHOICE(parallel_text, source_markers, marker_names),
     .doc = "Which of the tokens that start and end a sentence go around the source."},
    {GM_INT(parallel_text, max_source_length), .range = "[0, inf)",
     .doc = "Training drops pairs whose source has more tokens, with its prefix and markers; 0: no limit."},
    {GM_INT(parallel_text, max_target_length), .range = "[0, inf)",
     .doc = "Training drops pairs whose target has more tokens, with the one that ends it; 0: no limit."},
    {0},
};

static void parallel_text_check(const void *object, gm_checker *checker) {
    const parallel_text *self = object;
    if (self->files ? self->source || self->target : !self->source || !self->target)
        gm_complain(checker, NULL, "set either source and target, or files");
    gm_error err;
    if (gm_check_utf8((gm_span){self->prefix, strlen(self->prefix)}, &err) != GM_OK || strchr(self->prefix, '\n'))
        gm_complain(checker, "prefix", "expected one line of UTF-8 text");
    if (self->joint_vocabulary && self->target_tokenizer)
        gm_complain(checker, "target_tokenizer", "a joint vocabulary has one tokenizer");
}

typedef struct {
    gm_strings paths[GM_SIDES]; /* The second is empty for files with tabs. */
    gm_pair_store store;
    gm_mixture mixture;
} parallel_state;

static const gm_object *tokenizer_of(const parallel_text *self, int side) {
    return side == GM_TARGET && self->target_tokenizer ? self->target_tokenizer : self->tokenizer;
}

static gm_pair_files files_at(const gm_stage *stage, size_t index) {
    const parallel_state *state = stage->state;
    gm_pair_files files = {0};
    for (int side = 0; side < GM_SIDES; side++) {
        const gm_tokenizer_methods *methods = tokenizer_of(stage->object->self, side)->component->methods;
        files.paths[side] = state->paths[side].count ? state->paths[side].items[index] : NULL;
        files.any_bytes[side] = methods->any_bytes;
    }
    return files;
}

static gm_status list_files(gm_stage *stage, gm_error *err) {
    const parallel_text *self = stage->object->self;
    gm_strings *paths = ((parallel_state *)stage->state)->paths;
    GM_TRY(gm_expand_file_list(stage->pool, self->files ? self->files : self->source, &paths[GM_SOURCE], err));
    if (self->target) GM_TRY(gm_expand_file_list(stage->pool, self->target, &paths[GM_TARGET], err));
    size_t count = paths[GM_SOURCE].count;
    if (self->target && paths[GM_TARGET].count != count)
        return gm_fail(err, GM_E_CONFIG, "source and target must name as many files, but they name %zu and %zu", count,
                       paths[GM_TARGET].count);
    if (self->weights.count && !stage->options->training)
        return gm_fail(err, GM_E_CONFIG,
                       "an evaluation reads every pair once; set weights for the training data alone");
    if (self->weights.count && self->weights.count != count)
        return gm_fail(err, GM_E_CONFIG, "weights must have one item for each file, %zu, but it has %zu", count,
                       self->weights.count);
    return GM_OK;
}

/* Tokenizers read whole files. A side that is no such file, as it has a prefix or tabs, is written out for them. */
typedef struct {
    const char *prefix;
    int side;
    gm_spool spool;
} side_copy;

static gm_status copy_line(void *context, const gm_span lines[GM_SIDES], int64_t number, gm_error *err) {
    (void)number;
    side_copy *copy = context;
    GM_TRY(gm_spool_add(&copy->spool, copy->prefix, strlen(copy->prefix), err));
    GM_TRY(gm_spool_add(&copy->spool, lines[copy->side].bytes, lines[copy->side].size, err));
    return gm_spool_add(&copy->spool, "\n", 1, err);
}

/* `text` has room for the files of both sides. */
static gm_status add_text_of_side(gm_stage *stage, side_copy *copy, gm_strings *text, gm_error *err) {
    const gm_strings *paths = ((const parallel_state *)stage->state)->paths;
    bool copies = *copy->prefix || !paths[GM_TARGET].count;
    for (size_t i = 0; i < paths[GM_SOURCE].count; i++) {
        gm_pair_files files = files_at(stage, i);
        if (copies) GM_TRY(gm_read_pairs(&files, copy_line, copy, err));
        if (!copies) text->items[text->count++] = files.paths[copy->side];
    }
    return copies ? gm_spool_as_file(&copy->spool, stage->pool, &text->items[text->count++], err) : GM_OK;
}

/* One vocabulary for the sides from `first` to `last`. */
static gm_status make_vocabulary(gm_stage *stage, int first, int last, gm_error *err) {
    const parallel_text *self = stage->object->self;
    size_t most_files = GM_SIDES * ((const parallel_state *)stage->state)->paths[GM_SOURCE].count;
    gm_vocabulary_request request = {
        {GM_NEW(stage->pool, const char *, most_files), 0}, true, .listener = stage->options->listener};
    side_copy copies[GM_SIDES] = {{self->prefix, .side = GM_SOURCE}, {"", .side = GM_TARGET}};
    gm_status status = request.files.items ? GM_OK : gm_out_of_memory(err);
    for (int side = first; status == GM_OK && side <= last; side++)
        status = add_text_of_side(stage, &copies[side], &request.files, err);
    const gm_vocabulary *made = NULL;
    if (status == GM_OK) status = gm_make_vocabulary(stage->pool, tokenizer_of(self, first), &request, &made, err);
    for (int side = first; side <= last; side++) {
        stage->spec.columns[side].vocabulary = made;
        gm_spool_free(&copies[side].spool);
    }
    return status;
}

static gm_status borrow_vocabulary(gm_stage *stage, int side, gm_error *err) {
    gm_column *column = &stage->spec.columns[side];
    const gm_column *model = gm_model_column(stage, column->name);
    if (!model || !model->ragged || !model->vocabulary)
        return gm_fail(err, GM_E_SHAPE, "the model was not trained on parallel text");
    column->vocabulary = model->vocabulary;
    const gm_component *given = tokenizer_of(stage->object->self, side)->component;
    const char *wanted = model->vocabulary->tokenizer;
    if (gm_tokenizer_fits(given, model->vocabulary)) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "its %s is cut into %s, but the model's into %s; set %stokenizer = %s {}",
                   column->name, given->name, wanted, side == GM_TARGET ? "target_" : "", wanted);
}

static gm_status describe_columns(gm_stage *stage, gm_error *err) {
    const parallel_text *self = stage->object->self;
    gm_column *columns = stage->spec.columns;
    stage->spec.count = GM_SIDES;
    columns[GM_SOURCE] = (gm_column){"input", .ragged = true,
                                     .preparation = {.prefix = *self->prefix ? self->prefix : NULL,
                                                     .marks_start = self->source_markers & START,
                                                     .marks_end = self->source_markers & END}};
    columns[GM_TARGET] = (gm_column){"target", .ragged = true, .preparation.marks_end = true};
    bool borrows[GM_SIDES];
    for (int side = 0; side < GM_SIDES; side++)
        borrows[side] = stage->options->training ? gm_model_column(stage, columns[side].name) != NULL
                                                 : stage->options->model_spec != NULL;
    if (self->joint_vocabulary && !borrows[GM_SOURCE] && !borrows[GM_TARGET])
        return make_vocabulary(stage, GM_SOURCE, GM_TARGET, err);
    for (int side = 0; side < GM_SIDES; side++)
        GM_TRY(borrows[side] ? borrow_vocabulary(stage, side, err) : make_vocabulary(stage, side, side, err));
    return GM_OK;
}

/* The lengths and the count of what is kept are part of the spec, so the text is encoded as the source opens. */
static gm_status store_files(gm_stage *stage, gm_error *err) {
    const parallel_text *self = stage->object->self;
    parallel_state *state = stage->state;
    size_t count = state->paths[GM_SOURCE].count;
    state->store = (gm_pair_store){stage->spec.columns, stage->options->listener, stage->options->training,
                                   .max_lengths = {self->max_source_length, self->max_target_length}};
    state->mixture = (gm_mixture){(int)count, .edges = GM_NEW(stage->pool, int64_t, count + 1)};
    if (!state->mixture.edges) return gm_out_of_memory(err);
    for (size_t i = 0; i < count; i++) {
        gm_pair_files files = files_at(stage, i);
        GM_TRY(gm_store_pairs(&state->store, &files, err));
        state->mixture.edges[i + 1] = state->store.count;
    }
    return gm_weigh_mixture(stage->pool, &state->mixture, self->weights, err);
}

static gm_status open_pairs(gm_stage *stage, gm_error *err) {
    const parallel_state *state = stage->state;
    GM_TRY(list_files(stage, err));
    GM_TRY(describe_columns(stage, err));
    GM_TRY(store_files(stage, err));
    for (int side = 0; side < GM_SIDES; side++) {
        gm_column *column = &stage->spec.columns[side];
        column->type = GM_TYPE(GM_I32, {"length", GM_MAX(state->store.longest[side], 1)});
        column->classes = column->vocabulary->count;
    }
    stage->spec.examples = state->store.count;
    stage->renumbers = stage->options->training && (state->store.dropped || state->mixture.count > 1);
    stage->is_weighted = ((const parallel_text *)stage->object->self)->weights.count > 1;
    return GM_OK;
}

static gm_status parallel_text_open(gm_stage *stage, gm_error *err) {
    return gm_blame(stage->object, NULL, open_pairs(stage, err), err);
}

/* An evaluation takes the files one after the other. */
static void parallel_text_choose(const gm_stage *stage, gm_pick *picks, int64_t count) {
    const gm_mixture *mixture = &((const parallel_state *)stage->state)->mixture;
    if (!stage->options->training || mixture->count == 1) return;
    for (gm_pick *pick = picks; pick < picks + count; pick++) pick->index = gm_pick_from_mixture(mixture, *pick);
}

static void parallel_text_measure(const gm_stage *stage, int64_t index, int64_t lengths[GM_MAX_COLUMNS]) {
    const gm_pair_store *store = &((const parallel_state *)stage->state)->store;
    for (int side = 0; side < GM_SIDES; side++) lengths[side] = store->pairs[index].lengths[side];
}

static gm_status parallel_text_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns,
                                    gm_error *err) {
    const gm_pair_store *store = &((const parallel_state *)stage->state)->store;
    parallel_text_choose(stage, picks, count);
    for (int64_t row = 0; row < count; row++) {
        for (int side = 0; side < GM_SIDES; side++) {
            gm_array ids = gm_example_of(columns[side], row);
            GM_TRY(gm_read_stored_ids(store, picks[row].index, side, ids.data, gm_elements(&ids.type), err));
        }
    }
    return GM_OK;
}

static gm_status parallel_text_text(const gm_stage *stage, int64_t index, int column, gm_text *text, gm_error *err) {
    return gm_read_stored_text(&((const parallel_state *)stage->state)->store, index, column, text, err);
}

static void parallel_text_close(gm_stage *stage) { gm_pair_store_free(&((parallel_state *)stage->state)->store); }

const gm_component gm_parallel_text = {
    .name = "parallel_text",
    .doc = "Pairs of sentences, such as translations: each line of the source with the same line of the target.",
    .kind = &gm_kind_data,
    .size = sizeof(parallel_text),
    .fields = parallel_text_fields,
    .check = parallel_text_check,
    .methods = &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(parallel_state), .open = parallel_text_open,
                                         .close = parallel_text_close, .read = parallel_text_read,
                                         .choose = parallel_text_choose, .measure = parallel_text_measure,
                                         .text = parallel_text_text},
};
