/* What tells whether data files have changed, in a time that does not grow with their size. */
#pragma once

#include <jansson.h>

#include "core/config/component.h"

/* Sets "bytes" and "xxh3" in `entry`. The hash covers the files' contents, and their names from `name_start` on unless
 * that is negative. Of more than 256 MiB it covers the sizes and evenly spread samples; then "modified", a hash of the
 * files' times, is set too, as the only sign of a change between the samples. */
gm_status gm_add_fingerprint(json_t *entry, gm_strings files, int name_start, gm_error *err);
