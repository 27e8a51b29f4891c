#include "core/train/hook.h"

#include "core/config/tree.h"
#include "core/parallel/agreement.h"

const gm_kind gm_kind_hook = {.name = "hook", .doc = "Adds behaviour to the training loop."};

gm_validation gm_validation_of(const gm_train *train) {
    for (size_t i = 0; i < train->hooks.count; i++) {
        const gm_hook_methods *methods = train->hooks.items[i]->component->methods;
        if (methods->validation) return methods->validation(train->hooks.items[i]->self);
    }
    return (gm_validation){0};
}

gm_outcome gm_progress_outcome(const gm_progress *progress, const gm_train *train) {
    if (progress->train.step >= train->steps || gm_is_end(&progress->cursor)) return GM_FINISHED;
    for (size_t i = 0; i < train->hooks.count; i++) {
        const gm_object *hook = train->hooks.items[i];
        const gm_hook_methods *methods = hook->component->methods;
        const json_t *state = json_object_get(progress->hooks, hook->instance->path);
        if (state && methods->wants_stop && methods->wants_stop(hook->self, state)) return GM_EARLY_STOPPED;
    }
    return GM_RUNNING;
}

bool gm_progress_is_complete(const gm_progress *progress, const gm_train *train) {
    int64_t step = progress->train.step;
    return gm_progress_outcome(progress, train) != GM_RUNNING && progress->logged.step == step &&
           (!train->eval_data.count || progress->eval.step == step);
}

/* A shared hook may stand in the list twice, and must still count each evaluation once. */
static bool is_repeat(gm_objects hooks, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (hooks.items[i] == hooks.items[index]) return true;
    return false;
}

static gm_status share_memory(gm_world *world, gm_progress *progress, const gm_object *hook, gm_error *err) {
    const char *path = hook->instance->path;
    json_t *memory = json_incref(json_object_get(progress->hooks, path));
    gm_status status = gm_share_json(world, &memory, err);
    if (status == GM_OK && json_object_set(progress->hooks, path, memory) != 0) status = gm_out_of_memory(err);
    json_decref(memory);
    return status;
}

static gm_status tell(gm_progress *progress, const gm_object *hook, gm_hook_follower *follow, gm_hook_event event,
                      gm_world *world, gm_error *err) {
    if (!(event.state = gm_progress_memory(progress, hook))) return gm_out_of_memory(err);
    if (gm_leads(world)) GM_TRY(follow(hook->self, &event, err));
    return share_memory(world, progress, hook, err);
}

gm_status gm_progress_tell_validation(gm_progress *progress, const gm_train *train, gm_metrics metrics,
                                      const gm_tasks *tasks, gm_world *world, gm_error *err) {
    gm_hook_event event = {train, progress, .validation = metrics, .tasks = tasks};
    for (size_t i = 0; i < train->hooks.count; i++) {
        const gm_object *hook = train->hooks.items[i];
        gm_hook_follower *follow = ((const gm_hook_methods *)hook->component->methods)->after_validation;
        if (follow) GM_TRY(tell(progress, hook, follow, event, world, err));
    }
    return GM_OK;
}

gm_status gm_progress_tell_hooks(gm_progress *progress, const gm_train *train, gm_occasion occasion, gm_world *world,
                                 gm_error *err) {
    for (size_t i = 0; i < train->hooks.count; i++) {
        const gm_object *hook = train->hooks.items[i];
        const gm_hook_methods *methods = hook->component->methods;
        gm_hook_follower *follow = occasion == GM_AFTER_LOG ? methods->after_log : methods->after_evaluation;
        if (!follow || is_repeat(train->hooks, i)) continue;
        GM_TRY(tell(progress, hook, follow, (gm_hook_event){.train = train, .progress = progress}, world, err));
    }
    return GM_OK;
}
