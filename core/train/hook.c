#include "core/train/hook.h"

const gm_kind gm_kind_hook = {.name = "hook", .doc = "Adds behaviour to the training loop."};

gm_validation gm_validation_of(const gm_train *train) {
    for (size_t i = 0; i < train->hooks.count; i++) {
        const gm_hook_methods *methods = train->hooks.items[i]->component->methods;
        if (methods->validation) return methods->validation(train->hooks.items[i]->self);
    }
    return (gm_validation){0};
}
