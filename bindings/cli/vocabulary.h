#pragma once

#include "bindings/cli/command.h"

/* `gimlet checkpoint vocabulary`. Gives the exit status. */
int gm_write_vocabularies(gm_arguments *args);
