/* Reading the words of a command line. */
#pragma once

#include "bindings/cli/command.h"

/* Sets `json` and `quiet` from `argv`, and tells whether --help is there. It comes first of all, so that a fault
 * anywhere in the command line is reported in the form that was asked for. */
bool gm_read_common_flags(gm_arguments *args);
/* Sorts the words that follow the name of `args->command` into flags, overrides and operands. */
gm_status gm_parse_arguments(gm_arguments *args, gm_error *err);
