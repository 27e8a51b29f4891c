/* Fuzzing a source of data. */
#pragma once

#include "tests/fuzz/harness.h"

/* The case's config is Lua that sets SOURCE, and may set OTHER, the source to evaluate on, and BATCH. This reads one
 * pass as for training, and then, with what that gave the model, one as for evaluation and any file "input" as
 * `gimlet infer` would. Every value must be one that its column allows, and seeking must give the same batch again. */
void fuzz_source(const fuzz_case *c);
