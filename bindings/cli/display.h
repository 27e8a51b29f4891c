/* Shows a run's progress on stderr: a live bar on a terminal, plain lines elsewhere, nothing with --quiet. */
#pragma once

#include "bindings/cli/console.h"
#include "core/train/trainer.h"

typedef struct {
    gm_listener console;
    bool quiet, live, color, unicode;
    int64_t last_step; /* Of the whole run. */
    int64_t stop_step; /* Of this start. */
    int64_t first_step;
    double started_at, drawn_at;
    double loss_sum; /* Of the steps since the bar was drawn. */
    int64_t loss_count;
    int drawn_columns;
} gm_display;

gm_display gm_display_for(gm_arguments *args, int64_t steps, int64_t stop_at);
/* For a gm_observer whose context is the display. */
void gm_display_notice(void *context, gm_event event, const gm_progress *progress);
/* The console's listener, with the bar taken out of its way. */
gm_listener gm_display_listener(gm_display *display);
void gm_display_clear(gm_display *display);

/* "loss 0.4123, accuracy 0.8512", from an object of metrics. */
gm_error gm_show_metrics(const json_t *metrics);
