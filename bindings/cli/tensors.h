/* Listing tensors, for people and as JSON. */
#pragma once

#include <jansson.h>

#include "core/graph/type.h"

typedef struct {
    const char *path;
    const gm_type *type;
    const char *remark; /* Optional: ends its line of the table. */
} gm_listed_tensor;

/* One line for each: path, type and element count, in columns. */
void gm_add_tensor_table(gm_text *text, const gm_listed_tensor *tensors, size_t count);
/* A new object: {"dtype", "shape", "axes"}. NULL when memory runs out. */
json_t *gm_type_to_json(const gm_type *type);
/* The same under each path. */
json_t *gm_tensors_to_json(const gm_listed_tensor *tensors, size_t count);
