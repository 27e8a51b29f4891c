/* The methods of the data kind: what a source or a stage of a pipeline implements.
 *
 * A pipeline has two halves. Up to the stage that makes batches, data is a set of examples that can be read in any
 * order, and no stage has a position. From there on it is a sequence of batches, whose position is the cursor.
 * That is why seeking never replays, and why a reader may ask for only its own share of a batch.
 *
 * A source that streams has only a part of its examples at hand, and keeps its own position in the cursor. Within
 * that part, all is as above. */
#pragma once

#include "core/base/pool.h"
#include "core/parallel/mesh.h"
#include "core/train/data.h"

typedef enum {
    GM_STAGE_SOURCE,   /* Gives examples. */
    GM_STAGE_EXAMPLES, /* Takes examples and gives examples. */
    GM_STAGE_BATCHER,  /* Takes examples and gives batches. */
    GM_STAGE_BATCHES,  /* Takes batches and gives batches. */
    GM_STAGE_STREAMS,  /* Gives the batches of pipelines of its own, and stands alone. */
} gm_stage_role;

/* One example of one pass. Whatever is random about it is a function of the seed and these two. */
typedef struct {
    int64_t pass, index;
} gm_pick;

/* The `examples` in the spec of a source that streams. */
#define GM_UNCOUNTED INT64_MAX

/* What a source that streams shares with the stages after it. */
typedef struct {
    gm_range examples; /* Those at hand that may be picked in any order. */
    /* Stages set these when they open: */
    bool shuffled; /* Each pass is to make its parts from other places in the files. */
    int64_t limit; /* If above 0, a pass ends after this many examples. */
} gm_data_part;

/* The batcher's request to such a source. */
typedef struct {
    int64_t size, passes; /* The examples in a full batch; the passes that there are, or 0 for no end. */
    gm_cursor cursor;     /* Starts with the pass and the index. The source moves it past the batch. */
    gm_range taken;       /* The source gives the indices to pick. They may run on past the end of the pass. */
} gm_taking;

/* A component of a pipeline, in an open stream. */
typedef struct gm_stage {
    const gm_object *object;
    const gm_data_options *options;
    struct gm_stage *before; /* NULL for the source. */
    gm_pool *pool;           /* The stream's. Only for `open` and `load`, which run on the caller's thread. */
    gm_data_spec spec;       /* What it gives. Starts as a copy of what it takes. */
    void *state;             /* `state_size` bytes, zeroed. */
    /* Set by a source: it numbers its examples otherwise than it would for evaluation; a pass is no round of them. */
    bool renumbers, is_weighted;
    gm_data_part *part; /* Set by a source, if it streams. */
    int threads;        /* That it may share its work among. Only the last stage is sure to run on the trainer's. */
} gm_stage;

typedef struct {
    gm_stage_role role;
    size_t state_size;
    /* Optional: completes the spec, reading as little as it can. */
    gm_status (*open)(gm_stage *stage, gm_error *err);
    /* Optional: reads in bulk and allocates. Called once, after the stages before it have loaded. */
    gm_status (*load)(gm_stage *stage, gm_error *err);
    /* Optional: called after the stages that follow have closed, even if `open` failed. */
    void (*close)(gm_stage *stage);

    /* For stages that give examples: writes example picks[i] to row i of each column. May overwrite the picks. */
    gm_status (*read)(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err);
    bool reads_in_parallel; /* `read` cannot fail and changes only its rows, so that threads may share a batch. */

    /* For stages that give batches: as gm_stream_seek and gm_stream_next. */
    gm_status (*seek)(gm_stage *stage, const gm_cursor *cursor, gm_error *err);
    gm_status (*next)(gm_stage *stage, gm_batch *batch, gm_error *err);
    /* Optional, for the batcher: the examples in a full batch, before any stage is open. */
    int64_t (*batch_size)(const void *self);

    /* For a stage that only chooses among examples: turns its picks into those of the stage before. A source may have
     * one too, which gives the indices that the next two take. */
    void (*choose)(const gm_stage *stage, gm_pick *picks, int64_t count);
    /* For a source with ragged columns, which `read` pads to the width that it is given: an example's length in each.
     * Works once the source is open. */
    void (*measure)(const gm_stage *stage, int64_t index, int64_t lengths[GM_MAX_COLUMNS]);
    /* Optional, for a source: as gm_stream_text. It may run beside `read`. */
    gm_status (*text)(const gm_stage *stage, int64_t index, int column, gm_text *text, gm_error *err);
    /* For a source that streams: brings the examples of the next batch to hand. */
    gm_status (*take)(gm_stage *stage, gm_taking *taking, gm_error *err);
} gm_stage_methods;

static inline const gm_stage_methods *gm_methods_of(const gm_stage *stage) { return stage->object->component->methods; }

static inline const gm_stage *gm_source_of(const gm_stage *stage) {
    while (stage->before) stage = stage->before;
    return stage;
}

/* The `read` of a stage that only chooses. */
gm_status gm_read_chosen(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err);
/* Which of the source's examples a stage makes that pick from. */
int64_t gm_source_index(const gm_stage *stage, gm_pick pick);

/* Makes room for the largest batch that the stage gives. */
gm_status gm_allocate_batch(gm_stage *stage, gm_batch *batch, gm_error *err);

/* Which of the batch's examples are this rank's, and those rows of each column. A stage touches no others. */
gm_range gm_own_rows(const gm_stage *stage, const gm_batch *batch, gm_array rows[GM_MAX_COLUMNS]);

/* The column that the model was built for, or NULL. Training data has one only to take its vocabulary from. */
const gm_column *gm_model_column(const gm_stage *stage, const char *name);

/* The type of an example of real values with these extents. Two or three are an image's: height, width and channels.
 * The rank must be below GM_MAX_RANK. */
gm_type gm_feature_type(const int64_t *extents, int rank);
