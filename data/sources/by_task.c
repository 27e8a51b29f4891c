/* A stream for each task. They share the cursor in equal parts. */
#include <string.h>

#include "core/base/random.h"
#include "core/config/tree.h"
#include "core/train/stage.h"
#include "core/train/tasks.h"

static const gm_kind kind_task_data = {.name = "task_data", .doc = "The data of one task."};

typedef struct {
    const char *name;
    gm_objects data;
} task_data;

static const gm_field task_data_fields[] = {
    {GM_STRING(task_data, name), .required = true, .doc = "That of one of the model's tasks."},
    {GM_PIPELINE(task_data, data, gm_kind_data), .required = true, .doc = "A whole pipeline, with its own batch."},
    {0},
};

static void task_data_check(const void *object, gm_checker *checker) {
    const task_data *self = object;
    gm_check_task_name(self->name, checker);
    gm_check_pipeline(self->data, "data", checker);
    if (self->data.count &&
        ((const gm_stage_methods *)self->data.items[0]->component->methods)->role == GM_STAGE_STREAMS)
        gm_complain(checker, "data", "a task cannot have tasks of its own");
}

const gm_component gm_task_data = {.name = "task_data",
                                   .doc = "Names the pipeline of one task, for by_task.",
                                   .kind = &kind_task_data,
                                   .size = sizeof(task_data),
                                   .fields = task_data_fields,
                                   .check = task_data_check};

typedef struct {
    gm_objects tasks;
} by_task;

static const gm_field by_task_fields[] = {
    {GM_SLOTS(by_task, tasks, kind_task_data), .required = true, .doc = "One task_data for each task."},
    {0},
};

static void by_task_check(const void *object, gm_checker *checker) {
    gm_objects tasks = ((const by_task *)object)->tasks;
    const char *names[GM_MAX_TASKS];
    for (size_t i = 0; i < GM_MIN(tasks.count, GM_COUNT(names)); i++)
        names[i] = ((task_data *)tasks.items[i]->self)->name;
    gm_check_task_list(names, tasks.count, checker);
}

typedef struct {
    const char *name;
    gm_data_spec wanted; /* The model's part of the spec. */
    gm_stream *stream;
    int first, count; /* Of its columns. */
    bool ended;
} task_stream;

typedef struct {
    task_stream tasks[GM_MAX_TASKS];
    int count, turn;
    bool has_ended; /* Training ends with the first task that does. */
    gm_batch idle;  /* One row of zeros in each column. */
} by_task_state;

static gm_status add_columns(gm_stage *stage, task_stream *task, gm_error *err) {
    const gm_data_spec *own = gm_stream_spec(task->stream);
    gm_data_spec *all = &stage->spec;
    if (all->count + own->count > GM_MAX_COLUMNS)
        return gm_fail(err, GM_E_SHAPE, "the tasks have more than %d columns in all", GM_MAX_COLUMNS);
    task->first = all->count;
    task->count = own->count;
    for (int i = 0; i < own->count; i++) {
        gm_column *column = &all->columns[all->count++];
        *column = own->columns[i];
        column->batch_size = own->batch_size;
        column->examples = own->examples;
        if (!(column->name = gm_pool_format(stage->pool, "%s/%s", task->name, column->name)))
            return gm_out_of_memory(err);
    }
    all->batch_size = GM_MAX(all->batch_size, own->batch_size);
    all->examples = GM_MAX(all->examples, own->examples);
    return GM_OK;
}

static gm_status open_task(gm_stage *stage, const gm_object *object, task_stream *task, gm_error *err) {
    const task_data *given = object->self;
    gm_data_options options = *stage->options;
    task->name = given->name;
    options.seed = gm_key_named(options.seed, task->name);
    options.world = NULL; /* The outer stream votes for all. */
    bool is_new = options.model_spec && gm_task_spec(options.model_spec, task->name, &task->wanted) < 0;
    if (is_new && !options.training)
        return gm_blame(object, "name", gm_fail(err, GM_E_SHAPE, "the training data has no task '%s'", task->name),
                        err);
    if (options.model_spec) options.model_spec = is_new ? NULL : &task->wanted;
    GM_TRY(gm_stream_open(given->data, &options, &task->stream, err));
    return gm_blame(object, NULL, add_columns(stage, task, err), err);
}

static gm_status by_task_open(gm_stage *stage, gm_error *err) {
    gm_objects tasks = ((const by_task *)stage->object->self)->tasks;
    by_task_state *state = stage->state;
    state->count = (int)tasks.count;
    for (int i = 0; i < state->count; i++) GM_TRY(open_task(stage, tasks.items[i], &state->tasks[i], err));
    return GM_OK;
}

static gm_status by_task_load(gm_stage *stage, gm_error *err) {
    for (int i = 0; i < stage->spec.count; i++) {
        gm_array *column = &((by_task_state *)stage->state)->idle.columns[i];
        column->type = gm_type_prepend(&stage->spec.columns[i].type, (gm_axis){"batch", 1});
        if (!(column->data = gm_pool_alloc(stage->pool, 1, (size_t)gm_bytes(&column->type))))
            return gm_out_of_memory(err);
    }
    return GM_OK;
}

static gm_status by_task_seek(gm_stage *stage, const gm_cursor *cursor, gm_error *err) {
    by_task_state *state = stage->state;
    size_t share = GM_CURSOR_SIZE / (size_t)state->count;
    state->turn = 0;
    state->has_ended = gm_is_end(cursor);
    if (state->has_ended) return GM_OK;
    for (int i = 0; i < state->count; i++) {
        gm_cursor own = {{0}};
        memcpy(own.at, cursor->at + (size_t)i * share, share * sizeof *own.at);
        state->tasks[i].ended = false;
        GM_TRY(gm_stream_seek(state->tasks[i].stream, &own, err));
    }
    return GM_OK;
}

static gm_status take_batch(by_task_state *state, int index, gm_batch *out, gm_error *err) {
    task_stream *task = &state->tasks[index];
    gm_batch own;
    GM_TRY(gm_stream_next(task->stream, &own, err));
    if ((task->ended = own.size == 0)) return GM_OK;
    size_t share = GM_CURSOR_SIZE / (size_t)state->count;
    for (size_t i = share; i < GM_CURSOR_SIZE; i++)
        if (own.next.at[i])
            return gm_fail(err, GM_E_DATA, "the position of the task '%s' is too long to store", task->name);
    memcpy(out->next.at + (size_t)index * share, own.next.at, share * sizeof *own.next.at);
    memcpy(out->columns + task->first, own.columns, (size_t)task->count * sizeof *own.columns);
    out->size = GM_MAX(out->size, own.size);
    state->has_ended |= gm_is_end(&own.next);
    return GM_OK;
}

/* Training takes a batch of every task. In evaluation they take turns, until all have ended. */
static gm_status by_task_next(gm_stage *stage, gm_batch *out, gm_error *err) {
    by_task_state *state = stage->state;
    int turns = state->has_ended ? 0 : state->count;
    *out = state->idle;
    for (int i = 0; i < turns && !out->task; i++) {
        int index = state->turn;
        state->turn = (index + 1) % state->count;
        if (!state->tasks[index].ended) GM_TRY(take_batch(state, index, out, err));
        if (!stage->options->training && out->size) out->task = state->tasks[index].name;
    }
    if (state->has_ended) out->next = GM_END_OF_DATA;
    return GM_OK;
}

static void by_task_close(gm_stage *stage) {
    by_task_state *state = stage->state;
    for (int i = 0; i < state->count; i++) gm_stream_close(state->tasks[i].stream);
}

const gm_component gm_by_task = {
    .name = "by_task",
    .doc = "The data of a multitask model. Each step takes one batch of every task, and an evaluation all of each.",
    .kind = &gm_kind_data,
    .size = sizeof(by_task),
    .fields = by_task_fields,
    .check = by_task_check,
    .methods =
        &(const gm_stage_methods){GM_STAGE_STREAMS, sizeof(by_task_state), .open = by_task_open, .load = by_task_load,
                                  .seek = by_task_seek, .next = by_task_next, .close = by_task_close},
};
