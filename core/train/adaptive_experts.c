/* State: {"adapted_tasks": {"det": {"k": 3, "best": 0.41, "best_step": 900, "trial": false, "frozen": false}}}.
 * "best" is null until a loss has been finite. */
#include "core/train/adaptive_experts.h"

#include <math.h>
#include <string.h>

#include "core/base/json.h"
#include "core/config/tree.h"
#include "core/train/hook.h"

static const char tasks_key[] = "adapted_tasks";

typedef struct {
    int64_t every, patience, max_k, batches;
    gm_objects data;
} adaptive_experts;

static const gm_field adaptive_experts_fields[] = {
    {GM_INT(adaptive_experts, every), .def.i = 2000, .range = "[1, inf)", .doc = "Steps between validations."},
    {GM_INT(adaptive_experts, patience), .def.i = 5000, .range = "[0, inf)",
     .doc = "A task tries one more expert once its best loss is more than this many steps old."},
    {GM_INT(adaptive_experts, max_k), .def.i = 8, .range = "[1, 65536]", .doc = "No k grows beyond this."},
    {GM_PIPELINE(adaptive_experts, data, gm_kind_data), .optional = true, .scope = "eval",
     .doc = "The data to validate on; none: train.eval_data."},
    {GM_INT(adaptive_experts, batches), .def.i = 11, .range = "[0, inf)",
     .doc = "A validation takes the first this many batches of each task; 0: all."},
    {0},
};

static void adaptive_experts_check(const void *self, gm_checker *checker) {
    gm_check_pipeline(((const adaptive_experts *)self)->data, "data", checker);
}

static gm_validation validation(const void *self) {
    const adaptive_experts *a = self;
    return (gm_validation){a->every, a->batches, a->data, a->max_k};
}

static gm_status prepare(const gm_object *hook, const gm_metrics *metrics, gm_error *err) {
    for (int i = 0; i < metrics->count; i++) {
        const char *slash = strchr(metrics->items[i].name, '/');
        if (slash && strcmp(slash, "/k") == 0) return GM_OK;
    }
    gm_error_set(err, "there is no k to adapt: it needs a multitask model in which a task has a router of its own");
    return gm_blame(hook, NULL, GM_E_CONFIG, err);
}

typedef struct {
    json_int_t k, best_step;
    double best;
    int trial, frozen;
} task_state;

static void judge(const adaptive_experts *a, task_state *s, int64_t step, double loss) {
    if (loss < s->best) {
        s->best = loss;
        s->best_step = step;
        s->trial = false;
    } else if (s->frozen || step - s->best_step <= a->patience) {
        return;
    } else if (s->trial) {
        s->k--;
        s->trial = false;
        s->frozen = true;
    } else if (s->k < a->max_k) {
        s->k++;
        s->trial = true;
    }
}

static gm_status after_validation(const void *self, const gm_hook_event *event, gm_error *err) {
    json_t *before = json_object_get(event->state, tasks_key), *after = json_object();
    const gm_tasks *tasks = event->tasks;
    for (const gm_model_task *task = tasks->items; task < tasks->items + tasks->count; task++) {
        if (!task->k) continue;
        task_state s = {.k = task->k, .best = INFINITY};
        json_t *best;
        if (json_unpack(json_object_get(before, task->name), "{so sI sb sb}", "best", &best, "best_step", &s.best_step,
                        "trial", &s.trial, "frozen", &s.frozen) == 0 &&
            json_is_number(best))
            s.best = json_number_value(best);
        const gm_metric *loss = gm_find_metric(event->validation, gm_format("%s/loss", task->name).text);
        judge(self, &s, event->progress->train.step, loss->value);
        gm_json_set(&after, task->name,
                    json_pack("{sI so sI sb sb}", "k", s.k, "best", gm_json_real(s.best), "best_step", s.best_step,
                              "trial", s.trial, "frozen", s.frozen));
    }
    return json_object_set_new(event->state, tasks_key, after) == 0 ? GM_OK : gm_out_of_memory(err);
}

int64_t gm_adapted_k(const json_t *hooks, const char *task) {
    const char *path;
    const json_t *state;
    json_object_foreach((json_t *)hooks, path, state) {
        json_int_t k =
            json_integer_value(json_object_get(json_object_get(json_object_get(state, tasks_key), task), "k"));
        if (k > 0) return k;
    }
    return 0;
}

gm_status gm_use_adapted_k(const json_t *hooks, gm_learner *learner, gm_error *err) {
    gm_tasks tasks = *gm_learner_tasks(learner);
    for (gm_model_task *task = tasks.items; task < tasks.items + tasks.count; task++)
        if (task->k && gm_adapted_k(hooks, task->name)) task->k = gm_adapted_k(hooks, task->name);
    return gm_learner_set_tasks(learner, &tasks, err);
}

const gm_component gm_adaptive_experts = {
    .name = "adaptive_experts",
    .doc = "Gives a task one more expert for each token when its loss stalls, and takes it back if that does not help.",
    .kind = &gm_kind_hook,
    .size = sizeof(adaptive_experts),
    .fields = adaptive_experts_fields,
    .check = adaptive_experts_check,
    .methods =
        &(const gm_hook_methods){.prepare = prepare, .validation = validation, .after_validation = after_validation}};
