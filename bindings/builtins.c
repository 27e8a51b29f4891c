#include "bindings/builtins.h"

#include "core/optim/components.h"
#include "core/parallel/mesh_config.h"
#include "core/train/components.h"
#include "data/components.h"
#include "models/components.h"

gm_status gm_register_builtins(gm_registry *registry, gm_error *err) {
    const gm_component *const *lists[] = {gm_train_components, gm_model_components, gm_data_components,
                                          gm_optim_components, gm_mesh_components};
    for (size_t i = 0; i < GM_COUNT(lists); i++) GM_TRY(gm_registry_add(registry, lists[i], true, err));
    return GM_OK;
}
