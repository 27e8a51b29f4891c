/* From a checkpoint to safetensors, and for a family of published models to a Hugging Face model folder. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"

/* `path` is a checkpoint or a run. `folder` must be absent or empty, and a failure leaves it so. The result is as
 * gm_import_model's, with a null "model_type" for a model of no family. */
gm_status gm_export_model(const char *path, const char *folder, const gm_listener *listener, json_t **result,
                          gm_error *err);
