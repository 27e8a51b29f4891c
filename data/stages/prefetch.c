#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

#include "core/config/tree.h"
#include "core/train/stage.h"

typedef struct {
    int64_t batches;
} prefetch;

static const gm_field prefetch_fields[] = {
    {GM_INT(prefetch, batches), .def.i = 2, .range = "[1, 1024]", .may_change = true, .doc = "Batches to keep ready."},
    {0},
};

/* A ring with one more slot than `batches`: the batch that was taken last stays untouched. */
typedef struct {
    gm_batch *slots;
    int64_t slot_count;
    pthread_t thread;
    locale_t locale; /* Of the thread that started it, so that both read numbers alike. */
    bool running;

    pthread_mutex_t lock; /* Over all that follows. */
    pthread_cond_t changed;
    int64_t made, taken;
    bool stopping, finished;
    gm_status status; /* Once finished: why no batch follows those that were made. */
    gm_error error;
} prefetch_state;

static gm_status prefetch_open(gm_stage *stage, gm_error *err) {
    (void)err;
    prefetch_state *state = stage->state;
    state->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    state->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    return GM_OK;
}

static gm_status prefetch_load(gm_stage *stage, gm_error *err) {
    prefetch_state *state = stage->state;
    state->slot_count = ((const prefetch *)stage->object->self)->batches + 1;
    state->slots = GM_NEW(stage->pool, gm_batch, (size_t)state->slot_count);
    if (!state->slots) return gm_out_of_memory(err);
    for (int64_t i = 0; i < state->slot_count; i++)
        GM_TRY(gm_blame(stage->object, "batches", gm_allocate_batch(stage, &state->slots[i], err), err));
    return GM_OK;
}

static gm_status fill_slot(gm_stage *stage, gm_batch *slot, gm_error *err) {
    gm_batch batch;
    GM_TRY(gm_methods_of(stage->before)->next(stage->before, &batch, err));
    gm_array from[GM_MAX_COLUMNS], to[GM_MAX_COLUMNS];
    gm_own_rows(stage, &batch, from);
    for (int i = 0; i < stage->spec.count; i++) batch.columns[i].data = slot->columns[i].data;
    if (batch.indices) batch.indices = memcpy(slot->indices, batch.indices, (size_t)batch.size * sizeof *batch.indices);
    *slot = batch;
    gm_own_rows(stage, slot, to);
    for (int i = 0; i < stage->spec.count; i++) memcpy(to[i].data, from[i].data, (size_t)gm_bytes(&from[i].type));
    return GM_OK;
}

static void *make_batches(void *argument) {
    gm_stage *stage = argument;
    prefetch_state *state = stage->state;
    uselocale(state->locale);
    /* With no core to spare, this keeps the thread from pushing the trainer aside the moment that it is woken. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&state->lock);
    while (!state->stopping && !state->finished) {
        if (state->made - state->taken == state->slot_count - 1) {
            pthread_cond_wait(&state->changed, &state->lock);
            continue;
        }
        gm_batch *slot = &state->slots[state->made % state->slot_count];
        pthread_mutex_unlock(&state->lock);
        gm_status status = fill_slot(stage, slot, &state->error);
        pthread_mutex_lock(&state->lock);
        state->status = status;
        state->made += status == GM_OK;
        state->finished = status != GM_OK || slot->size == 0;
        pthread_cond_signal(&state->changed);
    }
    pthread_mutex_unlock(&state->lock);
    return NULL;
}

static gm_status start_thread(gm_stage *stage, gm_error *err) {
    prefetch_state *state = stage->state;
    state->made = state->taken = 0;
    state->stopping = state->finished = false;
    state->locale = uselocale((locale_t)0);
    /* Signals are for the trainer. A thread inherits its mask, so this one never has them unblocked. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&state->thread, NULL, make_batches, stage);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    state->running = cause == 0;
    return cause == 0 ? GM_OK : gm_fail(err, GM_E_MEMORY, "cannot start a thread: %s", strerror(cause));
}

static void stop_thread(gm_stage *stage) {
    prefetch_state *state = stage->state;
    if (!state->running) return;
    pthread_mutex_lock(&state->lock);
    state->stopping = true;
    pthread_cond_signal(&state->changed);
    pthread_mutex_unlock(&state->lock);
    pthread_join(state->thread, NULL);
    state->running = false;
}

static gm_status prefetch_seek(gm_stage *stage, const gm_cursor *cursor, gm_error *err) {
    stop_thread(stage);
    GM_TRY(gm_methods_of(stage->before)->seek(stage->before, cursor, err));
    return gm_blame(stage->object, NULL, start_thread(stage, err), err);
}

/* A failure is given only after the batches that came before it. It repeats from then on, as the end does. */
static gm_status prefetch_next(gm_stage *stage, gm_batch *batch, gm_error *err) {
    prefetch_state *state = stage->state;
    pthread_mutex_lock(&state->lock);
    while (state->taken == state->made && !state->finished) pthread_cond_wait(&state->changed, &state->lock);
    bool ready = state->taken < state->made;
    gm_status status = ready ? GM_OK : state->status;
    state->taken += ready;
    if (status == GM_OK) *batch = state->slots[(state->taken - 1) % state->slot_count];
    /* Waking the thread costs as much as a small batch, so it refills half of the ring at a time. */
    if (state->made - state->taken <= (state->slot_count - 1) / 2) pthread_cond_signal(&state->changed);
    pthread_mutex_unlock(&state->lock);
    return status == GM_OK ? GM_OK : gm_fail(err, status, "%s", state->error.text);
}

const gm_component gm_prefetch = {
    .name = "prefetch",
    .doc = "Makes batches ahead on a background thread. Changes no result.",
    .kind = &gm_kind_data,
    .size = sizeof(prefetch),
    .fields = prefetch_fields,
    .methods = &(const gm_stage_methods){GM_STAGE_BATCHES, sizeof(prefetch_state), .open = prefetch_open,
                                         .load = prefetch_load, .seek = prefetch_seek, .next = prefetch_next,
                                         .close = stop_thread},
};
