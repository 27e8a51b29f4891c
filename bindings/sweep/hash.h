/* Hashes of resolved values. Trials are named by them, so they must never change. */
#pragma once

#include <jansson.h>

#include "core/config/tree.h"

/* Covers the values whose paths `counts`. Those at their defaults are left out, and order plays no part, so that a
 * release that adds a parameter gives the same hashes. */
gm_status gm_hash_values(const gm_instance *train, bool (*counts)(const char *path), uint64_t *hash, gm_error *err);
/* Adds the members of an object of strings. Having none leaves the hash as it is. */
void gm_hash_strings(json_t *object, uint64_t *hash);
