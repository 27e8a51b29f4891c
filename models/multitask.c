/* Several models, each with its own data, that train together and may share layers. */
#include <string.h>

#include "core/config/tree.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/elementwise/op.h"
#include "core/train/tally.h"
#include "models/layers/router.h"
#include "models/models.h"

static const gm_kind kind_task = {.name = "task", .doc = "One job of a multitask model."};

typedef struct {
    const char *name;
    gm_object *model, *router;
    double weight;
} task;

static const gm_field task_fields[] = {
    {GM_STRING(task, name), .required = true,
     .doc = "Goes in front of its parameters and metrics, and names its data."},
    {GM_SLOT(task, model, gm_kind_model), .required = true, .doc = "Its layers are its own, unless they are shared."},
    {GM_SLOT(task, router, gm_kind_router), .optional = true,
     .doc = "Routes this task in every mixture of experts, with weights of its own in each; none: the mixtures' own."},
    {GM_REAL(task, weight), .def.r = 1, .range = "[0, 1e6]",
     .doc = "Multiplies its losses, with those of its routers."},
    {0},
};

static const gm_model_methods *methods_of(const task *t) { return t->model->component->methods; }

static void task_check(const void *self, gm_checker *checker) {
    const task *t = self;
    gm_check_task_name(t->name, checker);
    if (methods_of(t)->multitask) gm_complain(checker, "model", "a task cannot have tasks of its own");
}

const gm_component gm_task = {.name = "task",
                              .doc = "A model, with its name, its router and the weight of its loss.",
                              .kind = &kind_task,
                              .size = sizeof(task),
                              .fields = task_fields,
                              .check = task_check};

typedef struct {
    gm_object *body;
    gm_objects tasks;
    const char *task;
} multitask;

static const gm_field multitask_fields[] = {
    {GM_SLOT(multitask, body, gm_kind_layer), .optional = true,
     .doc = "A shared layer that the tasks use. Its parameters are then named `body`, and not after the first task."},
    {GM_SLOTS(multitask, tasks, kind_task), .required = true,
     .doc = "The tasks. The data must be by_task, with the same names."},
    {GM_STRING(multitask, task), .optional = true, .may_change = true,
     .doc = "The task that `infer` does; none: the first."},
    {0},
};

static const task *task_at(const multitask *m, size_t index) { return m->tasks.items[index]->self; }

/* The number of tasks if there is none of that name. */
static size_t find_predicted(const multitask *m) {
    size_t index = 0;
    while (m->task && index < m->tasks.count && strcmp(task_at(m, index)->name, m->task) != 0) index++;
    return index;
}

static void multitask_check(const void *self, gm_checker *checker) {
    const multitask *m = self;
    const char *names[GM_MAX_TASKS];
    gm_label all = {{0}};
    for (size_t i = 0; i < GM_MIN(m->tasks.count, GM_COUNT(names)); i++) {
        names[i] = task_at(m, i)->name;
        all = gm_format("%s%s%s", all.text, i ? ", " : "", names[i]);
        if (m->body && strcmp(names[i], "body") == 0) gm_complain(checker, "tasks", "the name 'body' is taken");
    }
    gm_check_task_list(names, m->tasks.count, checker);
    if (m->task && find_predicted(m) == m->tasks.count)
        gm_complain(checker, "task", "is '%s', but the tasks are %s", m->task, all.text);
    if (m->body && !m->body->instance->shared)
        gm_complain(checker, "body",
                    "each task would build its own; wrap it once in shared(...), and give the tasks that");
}

static void list_tasks(const void *self, gm_tasks *tasks) {
    const multitask *m = self;
    *tasks = (gm_tasks){.count = (int)m->tasks.count};
    for (size_t i = 0; i < m->tasks.count; i++) {
        const task *t = task_at(m, i);
        const gm_router_methods *router = t->router ? t->router->component->methods : NULL;
        tasks->items[i] =
            (gm_model_task){t->name, t->weight, router && router->k ? router->k(t->router->self) : 0, t->router};
    }
}

/* The metric `loss` is the weighted sum of the tasks'. They are trained under their own names, so here they only show.
 */
static void show_in_total(gm_graph *g, gm_tally *own, const gm_model_task *state) {
    gm_label name = gm_format("%s/loss", state->name);
    for (size_t i = 0, count = own->entries.count; i < count; i++) {
        gm_tally_entry entry = own->entries.items[i];
        if (strcmp(entry.name, name.text) != 0) continue;
        gm_val sum = gm_affine(g, gm_stop_gradient(g, entry.sum), state->weight, 0);
        gm_tally_enter(g, own, (gm_tally_entry){"loss", sum, entry.count, .is_loss = true, .weight = 0});
    }
}

/* Every router that is applied reports its share of dropped tokens. */
static void check_router_is_used(gm_graph *g, const task *t, const gm_tally *tally) {
    gm_label name = gm_format("%s/dropped", t->name);
    for (size_t i = 0; i < tally->entries.count; i++)
        if (strcmp(tally->entries.items[i].name, name.text) == 0) return;
    gm_graph_fail(g, GM_E_SHAPE, "the task '%s' has a router, but its model has no mixture_of_experts", t->name);
}

static void trace_task(const task *t, gm_graph *g, const gm_data_spec *spec, const gm_val *columns,
                       const gm_model_task *state, bool idle) {
    gm_pass *pass = gm_pass_of(g), outer = *pass;
    gm_tally of_layers = {0}, own = {0};
    pass->task = state;
    pass->tally = &of_layers;
    gm_enter(g, t->name);
    gm_objective objective = methods_of(t)->objective(t->model->self, g, spec, columns);
    gm_leave(g);
    pass->tally = &own;
    gm_enter_objective(g, objective);
    gm_blame_in_graph(g, t->model);
    if (t->router) check_router_is_used(g, t, &of_layers);
    if (state->k) gm_report(g, "k", gm_fill(g, GM_SCALAR(GM_F32), (float)state->k), gm_fill(g, GM_SCALAR(GM_F32), 1));
    gm_tally_merge(g, &of_layers, false);
    show_in_total(g, &own, state);
    *pass = outer;
    gm_tally_merge(g, &own, idle);
}

static void check_all_data_is_used(gm_graph *g, const gm_data_spec *spec, const gm_tasks *tasks) {
    for (int i = 0; i < spec->count; i++) {
        bool used = false;
        for (int j = 0; j < tasks->count; j++)
            used |= gm_name_in_task(spec->columns[i].name, tasks->items[j].name) != NULL;
        if (!used)
            gm_graph_fail(g, GM_E_SHAPE, "the data has '%s', which belongs to none of its tasks",
                          spec->columns[i].name);
    }
}

static gm_objective multitask_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns,
                                        const gm_tasks *tasks) {
    const multitask *m = self;
    if (m->body) {
        gm_enter_object(g, "body", m->body);
        gm_leave(g);
    }
    for (int i = 0; i < tasks->count && gm_graph_status(g) == GM_OK; i++) {
        gm_data_spec own;
        int first = gm_task_spec(spec, tasks->items[i].name, &own);
        if (first < 0)
            gm_graph_fail(g, GM_E_SHAPE,
                          "the data has no task '%s'; it should be by_task, with a task_data of that name",
                          tasks->items[i].name);
        else
            trace_task(task_at(m, (size_t)i), g, &own, columns + first, &tasks->items[i], tasks->idle >> i & 1);
    }
    check_all_data_is_used(g, spec, tasks);
    return (gm_objective){.loss = gm_fill(g, GM_SCALAR(GM_F32), 0), .count = gm_fill(g, GM_SCALAR(GM_F32), 1)};
}

static const char *predicted(const void *self) { return task_at(self, find_predicted(self))->name; }

/* The predictor's address stands for its plans, so the task's model borrows this one. */
static gm_status multitask_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    const multitask *m = predictor->self;
    const gm_data_spec *all = predictor->spec;
    size_t index = find_predicted(m);
    const task *t = task_at(m, index);
    gm_data_spec own;
    gm_task_spec(all, t->name, &own);
    predictor->self = t->model->self;
    predictor->spec = &own;
    predictor->task = &predictor->tasks->items[index];
    gm_status status = methods_of(t)->predict(predictor, questions, err);
    predictor->self = m;
    predictor->spec = all;
    return status;
}

const gm_component gm_multitask = {
    .name = "multitask",
    .doc = "Trains several models at once, on the sum of their losses.",
    .kind = &gm_kind_model,
    .size = sizeof(multitask),
    .fields = multitask_fields,
    .check = multitask_check,
    .methods = &(const gm_model_methods){
        .predict = multitask_predict,
        .multitask = &(const gm_multitask_methods){list_tasks, multitask_objective, predicted}}};
