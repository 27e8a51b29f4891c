/* Opens a pipeline as a chain of stages, and holds its data to what the model was built for. */
#include "core/train/data.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/config/tree.h"
#include "core/parallel/agreement.h"
#include "core/train/stage.h"

const gm_kind gm_kind_data = {.name = "data", .doc = "A source of examples, or a later stage of a pipeline."};

struct gm_stream {
    gm_pool pool;
    gm_data_options options;
    gm_listener listener;
    gm_stage *stages;
    size_t opened;
    gm_objects pipeline;
    gm_token_counts tokens;
    double wait;
    bool loaded, placed;
    gm_status load_status; /* Loading is tried once; its failure stays. */
    gm_error load_error;
};

int gm_find_column(const gm_data_spec *spec, const char *name) {
    for (int i = 0; i < spec->count; i++)
        if (strcmp(spec->columns[i].name, name) == 0) return i;
    return -1;
}

const gm_column *gm_model_column(const gm_stage *stage, const char *name) {
    const gm_data_spec *model = stage->options->model_spec;
    int index = model ? gm_find_column(model, name) : -1;
    return index < 0 ? NULL : &model->columns[index];
}

gm_type gm_feature_type(const int64_t *extents, int rank) {
    static const char *const image[] = {"height", "width", "channels"};
    static const char *const other[GM_MAX_RANK] = {"feature", "feature_2", "feature_3", "feature_4", "feature_5"};
    gm_type type = {.dtype = GM_F32, .rank = rank};
    for (int i = 0; i < rank; i++) type.axes[i] = (gm_axis){rank == 2 || rank == 3 ? image[i] : other[i], extents[i]};
    return type;
}

gm_batch_shape gm_widest_shape(const gm_data_spec *spec) {
    gm_batch_shape shape = {.rows = spec->batch_size};
    for (int i = 0; i < spec->count; i++)
        if (spec->columns[i].ragged) shape.lengths[i] = spec->columns[i].type.axes[0].size;
    return shape;
}

gm_type gm_type_in_batch(const gm_data_spec *spec, int column, const gm_batch_shape *shape) {
    gm_type type = gm_type_prepend(&spec->columns[column].type, (gm_axis){"batch", shape->rows});
    if (shape->lengths[column]) type.axes[1].size = shape->lengths[column];
    return type;
}

gm_status gm_read_chosen(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    gm_methods_of(stage)->choose(stage, picks, count);
    return gm_methods_of(stage->before)->read(stage->before, picks, count, columns, err);
}

int64_t gm_source_index(const gm_stage *stage, gm_pick pick) {
    for (; stage; stage = stage->before)
        if (gm_methods_of(stage)->choose) gm_methods_of(stage)->choose(stage, &pick, 1);
    return pick.index;
}

static gm_type largest_type(const gm_data_spec *spec, int column) {
    gm_batch_shape first = spec->shapes.count ? spec->shapes.items[0] : gm_widest_shape(spec);
    gm_type largest = gm_type_in_batch(spec, column, &first);
    for (size_t i = 1; i < spec->shapes.count; i++) {
        gm_type type = gm_type_in_batch(spec, column, &spec->shapes.items[i]);
        if (gm_bytes(&type) > gm_bytes(&largest)) largest = type;
    }
    return largest;
}

gm_status gm_allocate_batch(gm_stage *stage, gm_batch *batch, gm_error *err) {
    *batch = (gm_batch){0};
    if (!stage->options->training && !(batch->indices = GM_NEW(stage->pool, int64_t, (size_t)stage->spec.batch_size)))
        return gm_out_of_memory(err);
    for (int i = 0; i < stage->spec.count; i++) {
        gm_array *column = &batch->columns[i];
        column->type = largest_type(&stage->spec, i);
        int64_t size = gm_bytes(&column->type);
        column->data = gm_pool_alloc(stage->pool, 1, (size_t)size);
        if (!column->data)
            return gm_fail(err, GM_E_MEMORY, "a batch of %s needs %s, which is more memory than there is",
                           gm_show_type(&column->type).text, gm_show_bytes((double)size).text);
    }
    return GM_OK;
}

gm_range gm_own_rows(const gm_stage *stage, const gm_batch *batch, gm_array rows[GM_MAX_COLUMNS]) {
    gm_range own = gm_own_examples(stage->options->mesh, batch->size);
    for (int i = 0; i < stage->spec.count; i++) {
        rows[i] = batch->columns[i];
        rows[i].type.axes[0].size = own.first;
        rows[i].data = (char *)rows[i].data + gm_bytes(&rows[i].type);
        rows[i].type.axes[0].size = own.count;
    }
    return own;
}

static gm_status check_order(gm_objects pipeline, gm_error *err) {
    const char *batcher = NULL;
    for (size_t i = 0; i < pipeline.count; i++) {
        const char *name = pipeline.items[i]->component->name;
        gm_stage_role role = ((const gm_stage_methods *)pipeline.items[i]->component->methods)->role;
        if (role == GM_STAGE_STREAMS)
            return pipeline.count == 1 ? GM_OK
                                       : gm_fail(err, GM_E_CONFIG,
                                                 "%s stands alone: put other stages in the pipelines within it", name);
        if (i == 0 && role != GM_STAGE_SOURCE)
            return gm_fail(err, GM_E_CONFIG, "a pipeline starts with a source, such as idx or text, not with %s", name);
        if (i > 0 && role == GM_STAGE_SOURCE)
            return gm_fail(err, GM_E_CONFIG, "%s is a source, so it must come first, but it is stage %zu", name, i + 1);
        if (batcher && role == GM_STAGE_BATCHER)
            return gm_fail(err, GM_E_CONFIG, "the pipeline makes batches twice: %s follows %s", name, batcher);
        if (batcher && role == GM_STAGE_EXAMPLES)
            return gm_fail(err, GM_E_CONFIG, "%s works on examples, so it must come before %s", name, batcher);
        if (!batcher && role == GM_STAGE_BATCHES)
            return gm_fail(err, GM_E_CONFIG, "%s works on batches, so it must come after batch", name);
        if (role == GM_STAGE_BATCHER) batcher = name;
    }
    return batcher ? GM_OK : gm_fail(err, GM_E_CONFIG, "the pipeline makes no batches; add | batch { size = ... }");
}

void gm_check_pipeline(gm_objects pipeline, const char *field, gm_checker *checker) {
    gm_error err;
    if (pipeline.count > 0 && check_order(pipeline, &err) != GM_OK) gm_complain(checker, field, "%s", err.text);
}

/* Sequences may be shorter than the model's, and ragged ones longer too; every other extent must be the same. */
static bool type_fits(const gm_type *given, const gm_type *wanted, bool ragged) {
    if (given->dtype != wanted->dtype || given->rank != wanted->rank) return false;
    for (int i = ragged; i < given->rank; i++) {
        int64_t size = given->axes[i].size, most = wanted->axes[i].size;
        if (size > most || (size < most && strcmp(wanted->axes[i].name, "length") != 0)) return false;
    }
    return true;
}

static bool same_reals(gm_reals a, gm_reals b) {
    for (size_t i = 0; a.count == b.count && i < a.count; i++)
        if (a.items[i] != b.items[i]) return false;
    return a.count == b.count;
}

gm_status gm_fit_preparation(const gm_column *given, const gm_column *wanted, gm_error *err) {
    const gm_preparation *a = &given->preparation, *b = &wanted->preparation;
    const char *prefix = b->prefix ? b->prefix : "";
    bool takes_any = b->prefix && !*b->prefix;
    if (!takes_any && strcmp(a->prefix ? a->prefix : "", prefix) != 0)
        return gm_fail(err, GM_E_SHAPE, "its %s has another prefix than the training data's, \"%s\"", given->name,
                       prefix);
    if (a->marks_start != b->marks_start || a->marks_end != b->marks_end)
        return gm_fail(err, GM_E_SHAPE, "its %s has other markers than the training data's", given->name);
    if (same_reals(a->mean, b->mean) && same_reals(a->deviation, b->deviation)) return GM_OK;
    const char *fault = !a->mean.count   ? "is not normalized, but the training data's is"
                        : !b->mean.count ? "is normalized, but the training data's is not"
                                         : "is normalized by other numbers than the training data's";
    return gm_fail(err, GM_E_SHAPE, "its %s %s; give both pipelines the same normalize", given->name, fault);
}

static gm_status fit_column(gm_column *given, const gm_column *wanted, gm_error *err) {
    if (given->ragged && !wanted->ragged)
        return gm_fail(err, GM_E_SHAPE, "its %s has many lengths, but the model was built for %s", given->name,
                       gm_show_type(&wanted->type).text);
    if (!type_fits(&given->type, &wanted->type, wanted->ragged))
        return gm_fail(err, GM_E_SHAPE, "its %s is %s, but the model was built for %s", given->name,
                       gm_show_type(&given->type).text, gm_show_type(&wanted->type).text);
    if (given->classes > wanted->classes)
        return gm_fail(err, GM_E_SHAPE,
                       "its %s goes up to %" PRId64 ", but the model was built for %" PRId64 " classes, 0 to %" PRId64,
                       given->name, given->classes - 1, wanted->classes, wanted->classes - 1);
    given->classes = wanted->classes;
    given->vocabulary = wanted->vocabulary;
    return gm_fit_preparation(given, wanted, err);
}

static gm_status fit_model(gm_data_spec *spec, const gm_data_spec *model, gm_error *err) {
    for (int i = 0; i < model->count; i++) {
        const gm_column *wanted = &model->columns[i];
        int found = gm_find_column(spec, wanted->name);
        if (found < 0) return gm_fail(err, GM_E_SHAPE, "it has no column '%s', which the model needs", wanted->name);
        GM_TRY(fit_column(&spec->columns[found], wanted, err));
    }
    return GM_OK;
}

/* A source that has numbered its classes by the model's names leaves it to this to give it those. */
static void lend_names(gm_data_spec *spec, const gm_data_spec *model) {
    for (gm_column *given = spec->columns; given < spec->columns + spec->count; given++) {
        int found = gm_find_column(model, given->name);
        const gm_column *lender = found < 0 ? NULL : &model->columns[found];
        if (!lender || !lender->vocabulary || given->vocabulary || !given->classes || given->classes > lender->classes)
            continue;
        given->classes = lender->classes;
        given->vocabulary = lender->vocabulary;
    }
}

static gm_stage *last_stage(const gm_stream *stream) { return &stream->stages[stream->opened - 1]; }

static gm_status open_stage(gm_stream *stream, const gm_object *object, gm_error *err) {
    const gm_stage_methods *methods = object->component->methods;
    void *state = gm_pool_alloc(&stream->pool, 1, methods->state_size);
    if (!state) return gm_out_of_memory(err);
    gm_stage *before = stream->opened ? last_stage(stream) : NULL, *stage = &stream->stages[stream->opened++];
    *stage = (gm_stage){object, &stream->options, before, &stream->pool, .state = state, .threads = 1};
    if (before) stage->spec = before->spec;
    return methods->open ? methods->open(stage, err) : GM_OK;
}

/* Those that are not open yet. */
static gm_status open_stages(gm_stream *stream, gm_error *err) {
    gm_objects pipeline = stream->pipeline;
    for (size_t i = 0; i < pipeline.count; i++) {
        const gm_stage_methods *methods = pipeline.items[i]->component->methods;
        if (!methods->batch_size || (stream->options.batch_size = methods->batch_size(pipeline.items[i]->self)))
            continue;
        gm_error_set(
            err,
            "needs a number here: \"auto\" works only for the batch of train.data or train.eval_data, in training");
        return gm_blame(pipeline.items[i], "size", GM_E_CONFIG, err);
    }
    while (stream->opened < pipeline.count) GM_TRY(open_stage(stream, pipeline.items[stream->opened], err));
    if (!stream->options.model_spec) return GM_OK;
    if (stream->options.training) {
        lend_names(&last_stage(stream)->spec, stream->options.model_spec);
        return GM_OK;
    }
    gm_status status = fit_model(&last_stage(stream)->spec, stream->options.model_spec, err);
    return gm_blame(stream->stages[0].object, NULL, status, err);
}

gm_status gm_stream_open(gm_objects pipeline, const gm_data_options *options, gm_stream **stream, gm_error *err) {
    *stream = NULL;
    GM_TRY(check_order(pipeline, err));
    gm_pool pool = {0};
    gm_stream *opened = GM_NEW(&pool, gm_stream, 1);
    if (!opened) return gm_out_of_memory(err);
    opened->pool = pool;
    opened->options = *options;
    if (options->listener) opened->listener = *options->listener;
    opened->options.listener = &opened->listener;
    opened->pipeline = pipeline;
    opened->stages = GM_NEW(&opened->pool, gm_stage, pipeline.count);
    gm_status status = opened->stages ? open_stages(opened, err) : gm_out_of_memory(err);
    if (status != GM_OK) gm_stream_close(opened);
    if (status == GM_OK) *stream = opened;
    return status;
}

const gm_data_spec *gm_stream_spec(const gm_stream *stream) { return &last_stage(stream)->spec; }

static void close_last_stage(gm_stream *stream) {
    gm_stage *stage = last_stage(stream);
    if (gm_methods_of(stage)->close) gm_methods_of(stage)->close(stage);
    stream->opened--;
}

gm_status gm_stream_reopen_batcher(gm_stream *stream, gm_error *err) {
    while (gm_methods_of(last_stage(stream))->role >= GM_STAGE_BATCHER && stream->opened > 1) close_last_stage(stream);
    return open_stages(stream, err);
}

void gm_stream_use_threads(gm_stream *stream, int threads) { last_stage(stream)->threads = threads; }

static gm_status load_stages(gm_stream *stream, gm_error *err) {
    for (gm_stage *stage = stream->stages; stage <= last_stage(stream); stage++)
        if (gm_methods_of(stage)->load) GM_TRY(gm_methods_of(stage)->load(stage, err));
    return GM_OK;
}

gm_status gm_stream_seek(gm_stream *stream, const gm_cursor *cursor, gm_error *err) {
    if (!stream->loaded) stream->load_status = load_stages(stream, &stream->load_error);
    stream->loaded = true;
    if (stream->load_status != GM_OK) return gm_fail(err, stream->load_status, "%s", stream->load_error.text);
    gm_stage *last = last_stage(stream);
    gm_status status = gm_methods_of(last)->seek(last, cursor, err);
    stream->placed = status == GM_OK;
    return status;
}

/* Ranks that hold the same rows each count a share of them. */
static double own_tokens(const gm_stream *stream, const gm_array *column) {
    const gm_mesh *mesh = stream->options.mesh;
    int64_t rows = column->type.axes[0].size, length = column->type.axes[1].size, count = 0;
    gm_range own = gm_own_examples(mesh, rows);
    const int32_t *ids = (const int32_t *)column->data + own.first * length;
    for (int64_t i = 0; i < own.count * length; i++) count += ids[i] >= 0;
    int holders = gm_rank_count(stream->options.world);
    return (double)count / (own.count == rows ? holders : GM_MAX(holders / mesh->sizes[gm_batch_axis(mesh)], 1));
}

/* The input of a language model is its target again, so only a ragged one is a source. */
static void count_tokens(gm_stream *stream, const gm_batch *batch) {
    const gm_data_spec *spec = gm_stream_spec(stream);
    for (int i = 0; i < spec->count; i++) {
        const gm_column *column = &spec->columns[i];
        const char *slash = strrchr(column->name, '/'), *name = slash ? slash + 1 : column->name;
        if (column->type.dtype != GM_I32 || column->type.rank != 1 || strcmp(column->type.axes[0].name, "length") != 0)
            continue;
        if (strcmp(name, "target") == 0) stream->tokens.target += own_tokens(stream, &batch->columns[i]);
        if (strcmp(name, "input") == 0 && column->ragged)
            stream->tokens.source += own_tokens(stream, &batch->columns[i]);
    }
}

gm_token_counts gm_stream_take_tokens(gm_stream *stream) {
    gm_token_counts tokens = stream->tokens;
    stream->tokens = (gm_token_counts){0};
    return tokens;
}

double gm_stream_take_wait(gm_stream *stream) {
    double wait = stream->wait;
    stream->wait = 0;
    return wait;
}

gm_status gm_stream_next(gm_stream *stream, gm_batch *batch, gm_error *err) {
    if (!stream->placed) return gm_fail(err, GM_E_DATA, "the data has no position: a seek must come first");
    gm_stage *last = last_stage(stream);
    double start = gm_seconds();
    GM_TRY(gm_methods_of(last)->next(last, batch, err));
    stream->wait += gm_seconds() - start;
    if (stream->options.training && batch->size) count_tokens(stream, batch);
    return gm_vote(stream->options.world, NULL, err);
}

gm_status gm_stream_text(const gm_stream *stream, int64_t index, const char *column, gm_text *text, gm_error *err) {
    const gm_stage *source = stream->stages;
    int found = gm_find_column(&source->spec, column);
    if (!gm_methods_of(source)->text || found < 0 || stream->options.training)
        return gm_fail(err, GM_E_CONFIG, "%s keeps no text of its %s", source->object->component->name, column);
    return gm_methods_of(source)->text(source, index, found, text, err);
}

void gm_stream_close(gm_stream *stream) {
    if (!stream) return;
    while (stream->opened > 0) close_last_stage(stream);
    gm_pool_free(&stream->pool);
}

gm_array gm_example_of(gm_array batch, int64_t index) {
    gm_type type = {.dtype = batch.type.dtype, .rank = batch.type.rank - 1};
    memcpy(type.axes, batch.type.axes + 1, (size_t)type.rank * sizeof *type.axes);
    return (gm_array){type, (char *)batch.data + index * gm_bytes(&type)};
}
