/* SIGINT, SIGTERM, SIGHUP and SIGUSR1 ask a run to save and stop. A second SIGINT ends the process at once. */
#pragma once

#include <stdbool.h>

/* With `acknowledge`, the first SIGINT is answered on stderr, as the step may take a while to end. */
void gm_catch_stop_signals(bool acknowledge);
/* Gives the signals back the effects that they had before, unless one has arrived and the process is ending. */
void gm_release_stop_signals(void);
/* The first of them to arrive, or 0. */
int gm_stop_signal(void);
/* For one that has arrived at another process of the job. */
void gm_note_stop_signal(int number);
