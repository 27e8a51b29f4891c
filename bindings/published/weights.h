/* The tensors in a Hugging Face model folder. */
#pragma once

#include "checkpoints/safetensors.h"

#define GM_WEIGHTS_FILE "model.safetensors"

/* Those of that file, or of the shards that its index names, in order of name. */
gm_status gm_list_folder_tensors(gm_pool *pool, const char *folder, gm_safetensors *tensors, gm_error *err);
/* NULL if there is none. */
const gm_safetensor *gm_find_folder_tensor(gm_safetensors tensors, const char *name);
