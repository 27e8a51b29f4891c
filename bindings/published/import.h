/* From a Hugging Face model folder to a checkpoint. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"

/* `output` must not exist, and after a failure still does not. The result has "path", "model_type" and "parameters";
 * it is NULL if memory ran out. */
gm_status gm_import_model(const char *folder, const char *output, const gm_listener *listener, json_t **result,
                          gm_error *err);
