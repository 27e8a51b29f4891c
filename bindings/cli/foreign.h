/* The flags of the tools that gimlet replaces. Every command that takes overrides takes these too. */
#pragma once

#include "bindings/cli/command.h"

/* Ends with {0}. */
extern const gm_flag gm_foreign_flags[];

bool gm_is_foreign_flag(const char *word);
/* Reads the flag at `*at`, and moves on to its value if that is the next word. It becomes an operand, an override or
 * the value of --output-dir. */
gm_status gm_read_foreign_flag(gm_arguments *args, size_t *at, gm_error *err);
