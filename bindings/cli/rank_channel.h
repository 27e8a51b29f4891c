/* What passes between a process that has started local ranks and those. Both sides are the same program. */
#pragma once

#include "bindings/run/run.h"

/* The request with its experiment's sources, as words that end in NUL: file names need not be UTF-8. */
void gm_pack_request(gm_text *packed, const gm_run_request *request);
/* The request points into the pool and `packed`, and lacks its experiment. `*observed`: it had an observer's `notice`.
 */
gm_status gm_unpack_request(gm_pool *pool, const char *packed, size_t size, gm_run_request *request, json_t **sources,
                            bool *observed, gm_error *err);

/* Rank 0's news. Each is followed by `size` bytes, the last of which is a NUL. */
typedef struct {
    enum {
        GM_NEWS_MESSAGE, /* `number` is a gm_severity; the text follows. */
        GM_NEWS_EVENT,   /* `number` is a gm_event; the progress follows, as JSON. */
        GM_NEWS_SUMMARY, /* It follows, as JSON. */
        GM_NEWS_END,     /* A gm_ending follows. */
    } kind;
    int number;
    size_t size;
} gm_news;

typedef struct {
    gm_status status;
    gm_error error;
    gm_run_result result; /* Without its summary. */
    int stop_signal;
} gm_ending;
