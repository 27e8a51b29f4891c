/* What a sweep is asked to do. */
#pragma once

#include "core/config/component.h"

/* Each option is the flag of the same name, and is checked here. NULL or 0 leaves its default. */
typedef struct {
    gm_strings files;
    gm_strings spaces; /* "NAME=SPACE", as on the command line. One with a single value is a plain override. */
    const char *folder;
    const char *search, *prune;
    const char *minimize, *maximize;
    const char *launcher;
    int64_t jobs, trials, seeds, search_seed, rungs;
    bool dry_run;

    const gm_listener *listener; /* Hears progress as notes, and each trial that fails as a warning. */
    /* Optional, and asked many times a second. Once it is not 0, trials save and the sweep ends. */
    int (*stop_signal)(void);
} gm_sweep_request;
