/* The manual page gimlet(1), from the table of commands. */
#pragma once

#include "bindings/cli/command.h"

/* Prints it in roff on stdout, and gives the exit status. */
int gm_print_man_page(const gm_arguments *args);
