/* The inputs that are answered together. They lie end to end in one text, which rank 0 can pass to the others. */
#pragma once

#include "core/parallel/world.h"
#include "core/train/prediction.h"
#include "data/files/span.h"

/* What an answer repeats of its input. */
typedef struct {
    gm_span line;     /* As it was typed. */
    const char *file; /* An image's path, or NULL. */
    int64_t line_number;
} gm_origin;

/* Ready when zeroed. */
typedef struct {
    gm_text packed;
    GM_ARRAY(gm_origin) origins;   /* Only on the rank that added them. */
    GM_ARRAY(gm_example) examples; /* Once they are unpacked. */
    gm_pool pool;
} gm_window;

/* Copies one input, whose columns are those of the spec. */
gm_status gm_window_add(gm_window *window, const gm_data_spec *spec, gm_example example, gm_origin origin,
                        gm_error *err);
/* Gives every rank the `examples` that rank 0 has added. */
gm_status gm_window_unpack(gm_window *window, const gm_data_spec *spec, gm_world *world, gm_error *err);
/* Leaves it empty, and ready. */
void gm_window_free(gm_window *window);
