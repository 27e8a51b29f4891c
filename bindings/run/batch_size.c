#include "bindings/run/batch_size.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "bindings/run/stored.h"
#include "core/base/machine.h"
#include "core/parallel/agreement.h"
#include "core/train/stage.h"

enum { TRAINING, EVALUATION, SPLITS };

/* For each rank that shares a batch. Larger ones are no faster, and learn less from a pass. */
enum { MOST_EXAMPLES = 512, MOST_TOKENS = 16384 };
/* The rest is for the data, for libraries and for other programs. */
static const double share_of_memory = 0.7;

static const gm_train *train_of(const gm_experiment *experiment) { return gm_experiment_train(experiment)->self; }

/* NULL if the pipeline has no such field. */
static int64_t *number_in(const gm_object *batcher, const char *name) {
    int field = batcher ? gm_find_field(batcher->component, name) : -1;
    if (field < 0 || batcher->component->fields[field].type != GM_FIELD_INT) return NULL;
    return (int64_t *)((char *)batcher->self + batcher->component->fields[field].offset);
}

static const gm_object *batcher_of(const gm_train *train, int split) {
    gm_objects pipeline = split == TRAINING ? train->data : train->eval_data;
    for (size_t i = 0; i < pipeline.count; i++)
        if (((const gm_stage_methods *)pipeline.items[i]->component->methods)->role == GM_STAGE_BATCHER)
            return pipeline.items[i];
    return NULL;
}

/* NULL unless the config leaves its size open. */
static const gm_object *auto_batcher(const gm_train *train, int split) {
    const gm_object *batcher = batcher_of(train, split);
    if (!number_in(batcher, "size")) return NULL;
    return batcher->instance->values[gm_find_field(batcher->component, "size")].type == GM_VALUE_STRING ? batcher
                                                                                                        : NULL;
}

static int64_t sharers(gm_seat seat) {
    gm_mesh_axis on = seat.mesh ? gm_batch_axis(seat.mesh) : GM_NO_MESH_AXIS;
    return on == GM_NO_MESH_AXIS ? 1 : seat.mesh->sizes[on];
}

/* Every size that is tried is a multiple of this. */
static int64_t least_size(const gm_object *batcher, gm_seat seat) {
    const int64_t *multiple = number_in(batcher, "size_multiple");
    return sharers(seat) * (multiple ? *multiple : 1);
}

void gm_begin_auto_sizes(const gm_train *train, gm_seat seat) {
    for (int split = 0; split < SPLITS; split++) {
        const gm_object *batcher = auto_batcher(train, split);
        if (batcher) *number_in(batcher, "size") = least_size(batcher, seat);
    }
}

typedef struct {
    const gm_object *train, *batcher;
    gm_setup *setup;
    gm_stream *stream;
    int64_t least;
} search;

static gm_status resize(const search *s, int64_t size, gm_error *err) {
    *number_in(s->batcher, "size") = size;
    return gm_stream_reopen_batcher(s->stream, err);
}

static double free_bytes(gm_seat seat, const gm_learner *learner) {
    if (seat.device_bytes) return seat.device_bytes;
    bool shares_host = seat.world && strcmp(gm_learner_device(learner), "cpu") == 0;
    return fmin(gm_learner_free_bytes(learner), shares_host ? gm_machine_memory() / seat.world->local_size : INFINITY);
}

static gm_status try_size(const search *s, int64_t size, bool *fits, gm_error *err) {
    GM_TRY(resize(s, size, err));
    gm_learner *learner;
    GM_TRY(gm_open_training_learner(s->train, s->setup, NULL, &learner, err));
    uint32_t too_large = gm_learner_cost(learner).total_bytes > share_of_memory * free_bytes(s->setup->seat, learner);
    gm_learner_close(learner);
    GM_TRY(gm_vote(s->setup->seat.world, &too_large, err));
    *fits = !too_large;
    return GM_OK;
}

/* Bisects to within a sixteenth. If not even the least fits, the check of memory that follows has the last word. */
static gm_status find_largest(const search *s, int64_t most, int64_t *size, gm_error *err) {
    int64_t low = 1, high = GM_CEIL_DIV(most, s->least);
    for (int64_t tried = high; high - low > low / 16; tried = (low + high + 1) / 2) {
        bool fits;
        GM_TRY(try_size(s, tried * s->least, &fits, err));
        *(fits ? &low : &high) = tried - !fits;
    }
    *size = low * s->least;
    return GM_OK;
}

static gm_status choose(const search *s, int64_t effective, const gm_listener *listener, gm_error *err) {
    const gm_data_spec *spec = gm_stream_spec(s->stream);
    int64_t size, ranks = sharers(s->setup->seat);
    int64_t most = spec->counts_tokens ? MOST_TOKENS * ranks : GM_MIN(MOST_EXAMPLES * ranks, spec->examples);
    GM_TRY(find_largest(s, effective ? GM_MIN(most, effective) : most, &size, err));
    if (effective) { /* As many batches in an update, but no larger than they need be. */
        int64_t batches = GM_CEIL_DIV(effective, size);
        size = GM_ROUND_UP(GM_CEIL_DIV(effective, batches), s->least);
    }
    gm_tell(listener, GM_NOTE, "chose %s.size=%" PRId64, s->batcher->instance->path, size);
    return resize(s, size, err);
}

gm_status gm_choose_auto_sizes(const gm_object *train, const gm_listener *listener, gm_setup *setup, gm_error *err) {
    const gm_train *self = train->self;
    for (int split = 0; split < SPLITS; split++) {
        search s = {train, auto_batcher(self, split), setup,
                    .stream = split == TRAINING ? setup->data : setup->eval_data};
        if (!s.batcher) continue;
        s.least = least_size(s.batcher, setup->seat);
        GM_TRY(choose(&s, split == TRAINING ? self->effective_batch_size : 0, listener, err));
    }
    return GM_OK;
}

/* A size of 0 leaves it open. */
static gm_status with_sizes(const gm_experiment *experiment, const int64_t sizes[SPLITS], const gm_listener *listener,
                            gm_experiment **settled, gm_error *err) {
    gm_label texts[SPLITS];
    gm_strings overrides = {(const char *[SPLITS]){0}, 0};
    for (int split = 0; split < SPLITS; split++) {
        const gm_object *batcher = auto_batcher(train_of(experiment), split);
        if (!batcher || !sizes[split]) continue;
        texts[split] = gm_format("%s.size=%" PRId64, batcher->instance->path, sizes[split]);
        overrides.items[overrides.count++] = texts[split].text;
    }
    *settled = NULL;
    return overrides.count ? gm_reload_experiment(experiment, overrides, listener, settled, err) : GM_OK;
}

static void read_sizes(const gm_experiment *experiment, int64_t sizes[SPLITS]) {
    for (int split = 0; split < SPLITS; split++) {
        const int64_t *size = experiment ? number_in(batcher_of(train_of(experiment), split), "size") : NULL;
        sizes[split] = size ? *size : 0;
    }
}

gm_status gm_record_auto_sizes(const gm_experiment *experiment, const gm_listener *listener, gm_experiment **settled,
                               gm_error *err) {
    int64_t sizes[SPLITS];
    read_sizes(experiment, sizes);
    return with_sizes(experiment, sizes, listener, settled, err);
}

gm_status gm_keep_auto_sizes(gm_world *world, const gm_experiment *experiment, const gm_experiment *earlier,
                             const gm_listener *listener, gm_experiment **settled, gm_error *err) {
    int64_t sizes[SPLITS];
    read_sizes(earlier, sizes);
    GM_TRY(gm_share_bytes(world, sizes, sizeof sizes, err));
    return with_sizes(experiment, sizes, listener, settled, err);
}
