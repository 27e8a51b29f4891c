/* Cutting examples of many lengths into batches. An example's length is that of its longest ragged column. */
#pragma once

#include "core/train/stage.h"

typedef struct {
    int64_t size;
    bool counts_tokens;
    int64_t width; /* Of a bucket; 0 puts all lengths in one. */
    int64_t multiple;
    bool pads_to_boundary;
} gm_bucketing;

/* Takes the picks of a stage that gives examples down to the source, and widens the shape to hold those examples. */
void gm_measure_picks(const gm_stage *stage, const gm_pick *picks, int64_t count, gm_batch_shape *shape);
/* Widens a batch's ragged columns to the end of its bucket, if the rule asks for that. */
void gm_pad_shape(const gm_bucketing *rule, const gm_data_spec *spec, gm_batch_shape *shape);

/* Gives the batcher's spec the largest shapes that the rule makes of the source's examples, up to `most_rows`. */
gm_status gm_list_shapes(const gm_bucketing *rule, gm_stage *batcher, int64_t most_rows, gm_error *err);

/* A stretch of one pass, cut into batches. */
typedef struct {
    int64_t pass;
    gm_range examples; /* None until it is filled. */
    struct gm_member {
        int64_t bucket, index;
    } * members;    /* The longest first. */
    int64_t *edges; /* Batch i has the members from edges[i] up to edges[i + 1]. */
    int64_t batches;
} gm_length_window;

gm_status gm_allocate_length_window(gm_pool *pool, int64_t most_examples, gm_length_window *window, gm_error *err);
/* Sorts and cuts the examples that the window names. A batch that its bucket cannot fill is filled from the next
 * shorter ones, so only the window's last is short. */
void gm_cut_length_window(const gm_bucketing *rule, const gm_stage *examples, gm_length_window *window);
