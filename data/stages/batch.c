#include <inttypes.h>

#include "core/backends/cpu/parallel.h"
#include "core/config/tree.h"
#include "data/stages/buckets.h"
#include "data/stages/permutation.h"

enum { EXAMPLES, TOKENS };
static const char *const unit_names[] = {"examples", "tokens", NULL};

typedef struct {
    int64_t size;
    int unit;
    int64_t bucket_width, bucket_window, size_multiple;
    bool pad_to_boundary;
    int64_t passes;
} batch;

static const gm_field batch_fields[] = {
    {GM_INT(batch, size), .required = true, .range = "[1, 2147483647]", .takes_auto = true,
     .doc = "Examples in a batch, or tokens; auto: as many as the memory plan has room for."},
    {GM_CHOICE(batch, unit, unit_names),
     .doc = "What size counts. Tokens are the rows times the longest length of their bucket."},
    {GM_INT(batch, bucket_width), .range = "[0, 1000000]",
     .doc = "Batches together examples whose lengths lie in a range this wide; 0: no buckets, or 1 for tokens."},
    {GM_INT(batch, bucket_window), .def.i = 100000, .range = "[1, 2147483647]",
     .doc = "The most examples that are sorted into buckets together."},
    {GM_INT(batch, size_multiple), .def.i = 1, .range = "[1, 1000000]",
     .doc = "The rows of a full batch are a multiple of this."},
    {GM_BOOL(batch, pad_to_boundary), .doc = "Pads to the end of the bucket, not only to the longest example."},
    {GM_INT(batch, passes), .range = "[0, 1000000000]",
     .doc = "Training finishes after this many passes over the data, unless its steps run out first; 0: no limit."},
    {0},
};

static gm_bucketing rule_of(const batch *self) {
    bool tokens = self->unit == TOKENS;
    return (gm_bucketing){self->size, tokens, GM_MAX(self->bucket_width, tokens), self->size_multiple,
                          self->pad_to_boundary};
}

static void batch_check(const void *object, gm_checker *checker) {
    const batch *self = object;
    if (self->unit == EXAMPLES && self->size % self->size_multiple)
        gm_complain(checker, "size", "is %" PRId64 ", but size_multiple is %" PRId64 ", which does not divide it",
                    self->size, self->size_multiple);
    if (self->pad_to_boundary && !rule_of(self).width)
        gm_complain(checker, "pad_to_boundary", "there are no buckets; set bucket_width");
}

/* Where checkpoints have the position in a cursor. With buckets, the index is that of a window's first example, plus
 * the batches that have been taken from the window. */
enum { CURSOR_PASS, CURSOR_INDEX };

typedef struct {
    gm_bucketing rule;
    int64_t passes; /* 0: for ever. */
    bool measures;  /* Batches are only as wide as their examples. */
    gm_length_window window;
    gm_cursor position;
    gm_pick *picks;
    gm_batch room;
} batch_state;

static int64_t batch_size(const void *self) { return ((const batch *)self)->size; }

/* The first stage that hides the lengths of its examples, or NULL. */
static const gm_stage *hider_of_lengths(const gm_stage *stage) {
    if (!stage->before) return gm_methods_of(stage)->measure ? NULL : stage;
    const gm_stage *earlier = hider_of_lengths(stage->before);
    return earlier || gm_methods_of(stage)->choose ? earlier : stage;
}

static gm_status refuse_buckets(const gm_stage *stage, const gm_stage *hider, gm_error *err) {
    gm_error_set(err, "needs examples with lengths of their own, as parallel_text has, but %s gives all the same size",
                 hider->object->component->name);
    bool tokens = ((const batch *)stage->object->self)->unit == TOKENS;
    return gm_blame(stage->object, tokens ? "unit" : "bucket_width", GM_E_CONFIG, err);
}

static gm_status batch_open(gm_stage *stage, gm_error *err) {
    const batch *self = stage->object->self;
    batch_state *state = stage->state;
    gm_data_spec *spec = &stage->spec;
    const gm_stage *hider = hider_of_lengths(stage->before);
    *state = (batch_state){rule_of(self), stage->options->training ? self->passes : 1, .measures = !hider};
    if (hider && state->rule.width) return refuse_buckets(stage, hider, err);
    if (self->passes && !stage->options->training) {
        gm_error_set(err, "an evaluation is always one pass; set this for the training data alone");
        return gm_blame(stage->object, "passes", GM_E_CONFIG, err);
    }
    if (self->passes && gm_source_of(stage)->is_weighted) {
        gm_error_set(err, "weighted files repeat, each at its own pace, so they have no last pass");
        return gm_blame(stage->object, "passes", GM_E_CONFIG, err);
    }
    spec->nominal_size = self->size;
    spec->counts_tokens = state->rule.counts_tokens;
    int64_t all = state->passes && spec->examples <= INT32_MAX ? state->passes * spec->examples : INT64_MAX;
    spec->batch_size = GM_MIN(self->size, all);
    if (state->passes) spec->short_rows = all < INT64_MAX ? all % spec->batch_size : GM_ANY_ROWS;
    if (!state->measures) return GM_OK;
    if (state->rule.width) spec->short_rows = GM_ANY_ROWS;
    return gm_list_shapes(&state->rule, stage, state->rule.width ? GM_MIN(self->bucket_window, spec->examples) : all,
                          err);
}

static gm_status batch_load(gm_stage *stage, gm_error *err) {
    batch_state *state = stage->state;
    int64_t window = GM_MIN(((const batch *)stage->object->self)->bucket_window, stage->spec.examples);
    if (state->rule.width)
        GM_TRY(gm_blame(stage->object, "bucket_window",
                        gm_allocate_length_window(stage->pool, window, &state->window, err), err));
    GM_TRY(gm_blame(stage->object, "size", gm_allocate_batch(stage, &state->room, err), err));
    state->picks = GM_NEW(stage->pool, gm_pick, (size_t)stage->spec.batch_size);
    return state->picks ? GM_OK : gm_blame(stage->object, "size", gm_out_of_memory(err), err);
}

static gm_status batch_seek(gm_stage *stage, const gm_cursor *cursor, gm_error *err) {
    batch_state *state = stage->state;
    gm_pick position = {cursor->at[CURSOR_PASS], cursor->at[CURSOR_INDEX]};
    if (state->passes && gm_is_end(cursor)) position = (gm_pick){state->passes, 0};
    if (position.pass < 0 || position.pass > INT64_MAX / 2 || position.index < 0)
        return gm_fail(err, GM_E_DATA, "pass %" PRId64 ", example %" PRId64 " is no position in the data",
                       position.pass, position.index);
    state->position = *cursor;
    state->position.at[CURSOR_PASS] = position.pass;
    return GM_OK;
}

/* Moves from the end of a pass to the start of the next. False if there is none. */
static bool goes_on(const gm_stage *stage, gm_pick *at) {
    const batch_state *state = stage->state;
    if (at->index >= stage->spec.examples) *at = (gm_pick){at->pass + 1, 0};
    return !state->passes || at->pass < state->passes;
}

/* These two set the picks, move `at` past them, and give their number. */
static int64_t pick_in_order(const gm_stage *stage, gm_pick *at) {
    batch_state *state = stage->state;
    int64_t size = 0;
    for (; size < stage->spec.batch_size && goes_on(stage, at); size++, at->index++) state->picks[size] = *at;
    return size;
}

/* A pass is cut into windows of nearly one size, so that the last is no mere remnant. */
static void enter_window(const gm_stage *stage, gm_pick at) {
    batch_state *state = stage->state;
    int64_t all = stage->spec.examples, most = ((const batch *)stage->object->self)->bucket_window;
    int64_t size = GM_CEIL_DIV(all, GM_CEIL_DIV(all, most)), first = at.index / size * size;
    gm_length_window *window = &state->window;
    if (window->examples.count && window->pass == at.pass && window->examples.first == first) return;
    window->pass = at.pass;
    window->examples = (gm_range){first, GM_MIN(size, all - first)};
    gm_cut_length_window(&state->rule, stage->before, window);
}

static int64_t pick_from_buckets(const gm_stage *stage, gm_pick *at) {
    batch_state *state = stage->state;
    const gm_length_window *window = &state->window;
    if (!goes_on(stage, at)) return 0;
    enter_window(stage, *at);
    /* The position may come from a run with smaller batches. */
    int64_t taken = GM_MIN(at->index - window->examples.first, window->batches - 1), chosen = taken;
    gm_key key = gm_key_with(gm_key_named(stage->options->seed, "buckets"), (uint64_t)at->pass);
    if (stage->options->training)
        chosen = (int64_t)gm_permute(gm_key_with(key, (uint64_t)window->examples.first), (uint64_t)taken,
                                     (uint64_t)window->batches);
    int64_t first = window->edges[chosen], size = window->edges[chosen + 1] - first;
    for (int64_t i = 0; i < size; i++) state->picks[i] = (gm_pick){at->pass, window->members[first + i].index};
    at->index = window->examples.first + (taken + 1 < window->batches ? taken + 1 : window->examples.count);
    return size;
}

static gm_status pick_from_stream(const gm_stage *stage, gm_cursor *cursor, int64_t *size, gm_error *err) {
    batch_state *state = stage->state;
    gm_stage *source = stage->before;
    while (source->before) source = source->before;
    gm_taking taking = {stage->spec.batch_size, state->passes, .cursor = *cursor};
    int64_t pass = cursor->at[CURSOR_PASS];
    if (!state->passes || pass < state->passes) GM_TRY(gm_methods_of(source)->take(source, &taking, err));
    for (*size = 0; *size < taking.taken.count; ++*size)
        state->picks[*size] = (gm_pick){pass, taking.taken.first + *size};
    *cursor = taking.cursor;
    return GM_OK;
}

static gm_status pick_batch(const gm_stage *stage, gm_cursor *cursor, int64_t *size, gm_error *err) {
    if (gm_source_of(stage->before)->part) return pick_from_stream(stage, cursor, size, err);
    gm_pick at = {cursor->at[CURSOR_PASS], cursor->at[CURSOR_INDEX]};
    *size = (((batch_state *)stage->state)->rule.width ? pick_from_buckets : pick_in_order)(stage, &at);
    *cursor = (gm_cursor){.at = {[CURSOR_PASS] = at.pass, [CURSOR_INDEX] = at.index}};
    return GM_OK;
}

/* Every rank measures all the rows, so that the shape is the same on any mesh. */
static void shape_batch(const gm_stage *stage, int64_t size, gm_batch *out) {
    const batch_state *state = stage->state;
    gm_batch_shape shape = {.rows = size};
    if (state->measures) {
        gm_measure_picks(stage->before, state->picks, size, &shape);
        gm_pad_shape(&state->rule, &stage->spec, &shape);
    }
    *out = state->room;
    out->size = size;
    for (int i = 0; i < stage->spec.count; i++) out->columns[i].type = gm_type_in_batch(&stage->spec, i, &shape);
    for (int64_t i = 0; out->indices && i < size; i++)
        out->indices[i] = gm_source_index(stage->before, state->picks[i]);
}

static bool reads_in_parallel(const gm_stage *stage) {
    while (gm_methods_of(stage)->read == gm_read_chosen) stage = stage->before;
    return gm_methods_of(stage)->reads_in_parallel;
}

typedef struct {
    gm_stage *from;
    gm_pick *picks;
    const gm_array *rows;
} reading;

static void read_share(const gm_call *call, void *context, gm_share share) {
    (void)call;
    const reading *r = context;
    gm_array rows[GM_MAX_COLUMNS];
    for (int i = 0; i < r->from->spec.count; i++) {
        rows[i] = (gm_array){r->rows[i].type, gm_example_of(r->rows[i], share.begin).data};
        rows[i].type.axes[0].size = share.end - share.begin;
    }
    gm_error unused;
    (void)gm_methods_of(r->from)->read(r->from, r->picks + share.begin, share.end - share.begin, rows, &unused);
}

static gm_status read_rows(const gm_stage *stage, reading *r, int64_t count, gm_error *err) {
    if (stage->threads == 1 || !reads_in_parallel(r->from))
        return gm_methods_of(r->from)->read(r->from, r->picks, count, r->rows, err);
    const double cost_of_finding_a_row = 200;
    double values = 0;
    for (int i = 0; i < stage->spec.count; i++) values += (double)gm_elements(&stage->spec.columns[i].type);
    gm_parallel(&(gm_call){.threads = stage->threads}, count, cost_of_finding_a_row + values, read_share, r);
    return GM_OK;
}

static gm_status batch_next(gm_stage *stage, gm_batch *out, gm_error *err) {
    batch_state *state = stage->state;
    gm_cursor next = state->position;
    int64_t size;
    GM_TRY(pick_batch(stage, &next, &size, err));
    shape_batch(stage, size, out);
    bool ends = !goes_on(
        stage, &(gm_pick){next.at[CURSOR_PASS], gm_source_of(stage->before)->part ? 0 : next.at[CURSOR_INDEX]});
    out->next = stage->options->training && ends ? GM_END_OF_DATA : next;
    gm_array rows[GM_MAX_COLUMNS];
    gm_range own = gm_own_rows(stage, out, rows);
    if (out->size > 0)
        GM_TRY(read_rows(stage, &(reading){stage->before, state->picks + own.first, rows}, own.count, err));
    state->position = next;
    return GM_OK;
}

const gm_component gm_batch_stage = {
    .name = "batch",
    .doc = "Groups examples, by number or by length. Only the end of the data or of a bucket window leaves one short.",
    .kind = &gm_kind_data,
    .size = sizeof(batch),
    .fields = batch_fields,
    .check = batch_check,
    .methods = &(const gm_stage_methods){GM_STAGE_BATCHER, sizeof(batch_state), .open = batch_open, .load = batch_load,
                                         .seek = batch_seek, .next = batch_next, .batch_size = batch_size},
};
