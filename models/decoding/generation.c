#include "models/decoding/generation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "models/decoding/plans.h"

const gm_column *gm_token_column(const gm_data_spec *spec) { return &spec->columns[gm_find_column(spec, "input")]; }

/* Sources and caches are padded to powers of two, from these on. A batch of longer inputs than USUAL_LENGTH has fewer.
 */
enum { LEAST_SOURCE = 16, LEAST_CAPACITY = 64, USUAL_LENGTH = 128 };

typedef struct {
    int64_t index;
    const int32_t *ids;
    int64_t length;
    int64_t width; /* Inputs of one width share batches. It follows from the input alone, so its padding does too. */
} item;

typedef struct {
    gm_predictor *predictor;
    gm_token_model model;
    gm_questions questions;
    int input, target;
    bool scores; /* The targets are given. */
    gm_search search;
    int32_t end;
} generation;

static int by_shape(const void *a, const void *b) {
    const item *x = a, *y = b;
    int64_t difference = x->length != y->length ? x->length - y->length : x->index - y->index;
    return (difference > 0) - (difference < 0);
}

static int64_t padded(int64_t length, int64_t least, int64_t most) {
    return gm_power_of_two(GM_MAX(length, least), most ? most : INT64_MAX);
}

static item item_at(const generation *gen, int64_t index) {
    const gm_array *input = &gen->questions.examples[index].columns[gen->input];
    int64_t length = gm_elements(&input->type);
    if (gen->model.has_source)
        return (item){index, input->data, length, padded(length, LEAST_SOURCE, gen->model.source_positions)};
    int64_t kept = GM_MIN(length, gen->model.positions);
    return (item){index, (const int32_t *)input->data + length - kept, kept, kept};
}

static const gm_array *target_of(const generation *gen, item it) {
    return &gen->questions.examples[it.index].columns[gen->target];
}

static int64_t steps_for(const generation *gen, item it) {
    if (gen->scores) return gm_elements(&target_of(gen, it)->type) + (gen->end >= 0);
    bool is_limited = gen->model.has_source && gen->model.positions;
    return is_limited ? GM_MIN(gen->search.tokens, gen->model.positions) : gen->search.tokens;
}

static void answer(const generation *gen, item it, const gm_sequence *sequences) {
    gen->questions.predictions[it.index] = (gm_prediction){
        GM_ANSWER_SEQUENCES, .sequences = sequences, .count = gen->search.results, .continues = !gen->model.has_source};
}

/* Idle rows repeat the last source. */
static gm_status stack_sources(gm_stepper *s, const item *items, gm_error *err) {
    int64_t width = items->width;
    int32_t *ids = GM_NEW(&s->decoding.scratch, int32_t, (size_t)(s->batch * width));
    if (!ids) return gm_out_of_memory(err);
    for (int64_t row = 0; row < s->batch; row++) {
        item it = items[GM_MIN(row, s->decoding.examples - 1)];
        for (int64_t i = 0; i < width; i++) ids[row * width + i] = i < it.length ? it.ids[i] : -1;
    }
    s->source = (gm_array){GM_TYPE(GM_I32, {"batch", s->batch}, {"length", width}), ids};
    return GM_OK;
}

static gm_status decode_batch(const generation *gen, gm_stepper *s, const item *items, gm_error *err) {
    gm_decoding *d = &s->decoding;
    int64_t length = gen->model.has_source ? 1 : items->width;
    int32_t *starts = GM_NEW(&d->scratch, int32_t, (size_t)(d->examples * length));
    gm_key *keys = GM_NEW(&d->scratch, gm_key, (size_t)d->examples);
    d->sequences = GM_NEW(d->lasting, gm_sequence, (size_t)(d->examples * gen->search.results));
    if (!starts || !keys || !d->sequences) return gm_out_of_memory(err);
    for (int64_t e = 0; e < d->examples; e++) {
        item it = items[e];
        memcpy(starts + e * length, gen->model.has_source ? &gen->model.start : it.ids,
               (size_t)length * sizeof *starts);
        keys[e] = gm_key_with(gen->predictor->key, (uint64_t)gen->questions.examples[it.index].number);
        gm_sequence *own = d->sequences + e * gen->search.results;
        if (gen->scores)
            *own = (gm_sequence){target_of(gen, it)->data, .count = gm_elements(&target_of(gen, it)->type)};
        answer(gen, it, own);
        d->tokens = GM_MAX(d->tokens, steps_for(gen, it));
    }
    d->keys = keys;
    s->capacity = padded(length - 1 + d->tokens, LEAST_CAPACITY, gen->model.positions);
    if (gen->model.has_source) GM_TRY(stack_sources(s, items, err));
    GM_TRY(gm_start_steps(s, starts, length, err));
    if (gen->scores) return gm_score_sequences(d, err);
    const gm_object *decoder = gen->model.decoder;
    return ((const gm_decoder_methods *)decoder->component->methods)->decode(decoder->self, d, err);
}

static gm_status decode_items(const generation *gen, const item *items, int64_t count, gm_error *err) {
    gm_status status = GM_OK;
    for (int64_t first = 0, size; status == GM_OK && first < count; first += size) {
        int64_t width = items[first].width;
        int64_t most = GM_MAX(gen->questions.batch_size / (padded(width, USUAL_LENGTH, 0) / USUAL_LENGTH), 1);
        for (size = 1; size < most && first + size < count && items[first + size].width == width;) size++;
        gm_stepper stepper = {.decoding = {.examples = size, .end = gen->end, .lasting = &gen->predictor->pool},
                              .predictor = gen->predictor,
                              .logits = gen->model.logits,
                              .search = gen->search,
                              .classes = gen->predictor->spec->columns[gen->target].classes,
                              .batch = gm_power_of_two(size, most)};
        status = decode_batch(gen, &stepper, items + first, err);
        gm_pool_free(&stepper.decoding.scratch);
    }
    return status;
}

static gm_status refuse(const generation *gen, item it, const char *side, int64_t length, int64_t most, gm_error *err) {
    const char *why = gm_pool_format(
        &gen->predictor->pool, "the %s has %" PRId64 " tokens, but the model has learned only %" PRId64 " positions",
        side, length, most);
    gen->questions.predictions[it.index] = (gm_prediction){.refusal = why};
    return why ? GM_OK : gm_out_of_memory(err);
}

/* Answers an input that is not for the model to read: an empty source, and a source or a target that is too long. */
static gm_status screen(const generation *gen, item it, bool *passes, gm_error *err) {
    const gm_token_model *m = &gen->model;
    *passes = !m->has_source;
    if (*passes) return GM_OK;
    if (m->source_positions && it.length > m->source_positions)
        return refuse(gen, it, "source", it.length, m->source_positions, err);
    if (m->positions && steps_for(gen, it) > m->positions)
        return refuse(gen, it, "target", steps_for(gen, it), m->positions, err);
    *passes = gen->scores || it.length > 0;
    if (*passes) return GM_OK;
    gm_sequence *empty = GM_NEW(&gen->predictor->pool, gm_sequence, (size_t)gen->search.results);
    answer(gen, it, empty);
    return empty ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_predict_tokens(gm_predictor *predictor, gm_token_model model, gm_questions questions, gm_error *err) {
    const gm_data_spec *spec = predictor->spec;
    if (!model.has_source && !model.positions) model.positions = gm_columns(&gm_token_column(spec)->type);
    generation gen = {predictor, model, questions, gm_find_column(spec, "input"),
                      .target = gm_find_column(spec, "target")};
    gen.scores = questions.count > 0 && questions.examples->columns[gen.target].data;
    const gm_decoder_methods *decoder = model.decoder->component->methods;
    gen.search = gen.scores ? (gm_search){.beams = 1, .results = 1} : decoder->search(model.decoder->self);
    /* A given continuation of a prompt need not be the end of its text. */
    const gm_vocabulary *vocabulary = spec->columns[gen.target].vocabulary;
    gen.end = vocabulary && (model.has_source || !gen.scores) ? (int32_t)vocabulary->end : -1;

    item *items = GM_NEW(&predictor->pool, item, (size_t)questions.count);
    if (!items) return gm_out_of_memory(err);
    int64_t count = 0;
    for (int64_t i = 0; i < questions.count; i++) {
        bool passes;
        items[count] = item_at(&gen, i);
        GM_TRY(screen(&gen, items[count], &passes, err));
        count += passes;
    }
    qsort(items, (size_t)count, sizeof *items, by_shape);
    return decode_items(&gen, items, count, err);
}
