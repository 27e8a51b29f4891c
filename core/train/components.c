#include "core/train/components.h"

#include "core/train/adaptive_experts.h"
#include "core/train/hook.h"
#include "core/train/train.h"
#include "core/train/trainer.h"
#include "core/train/warm_start.h"

const gm_component *const gm_train_components[] = {&gm_train_component,  &gm_standard_trainer,     &gm_early_stopping,
                                                   &gm_adaptive_experts, &gm_warm_start_component, NULL};
