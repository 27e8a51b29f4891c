/* What commands print: results on stdout, messages on stderr. */
#pragma once

#include <jansson.h>

#include "bindings/cli/command.h"
#include "bindings/lua/experiment.h"

/* Prints notes (unless --quiet) and warnings on stderr. */
gm_listener gm_console_listener(gm_arguments *args);

/* Prints a failure on stderr (and with --json, {"error": text} on stdout), and gives its exit status: 2 for
 * GM_E_CONFIG and GM_E_SHAPE, otherwise 1. `text` may hold several faults, one to a line.
 * The ranks of a job agree on it first, so that all fail and one prints. */
int gm_report_failure(const gm_arguments *args, gm_status status, const char *text);

/* Only the part on stderr, for a command whose own JSON document tells of the failure. */
void gm_print_error(const char *text);

/* Prints one JSON document on stdout and releases it. Gives the exit status; NULL counts as out of memory. */
int gm_print_json(const gm_arguments *args, json_t *document);

/* Prints text on stdout and frees it. Gives the exit status. */
int gm_print_text(const gm_arguments *args, gm_text *text);

/* Whether to colour what goes to this descriptor: a terminal, and no NO_COLOR. */
bool gm_use_color(int descriptor);

/* Loads an experiment, printing its warnings and faults. Gives the exit status. */
int gm_load_or_report(gm_arguments *args, gm_experiment_request request, gm_experiment **experiment);
