#include "data/stages/buckets.h"

#include <stdlib.h>

static int64_t longest(const gm_batch_shape *shape) {
    int64_t length = 1;
    for (int i = 0; i < GM_MAX_COLUMNS; i++) length = GM_MAX(length, shape->lengths[i]);
    return length;
}

static int64_t bucket_of(const gm_bucketing *rule, const gm_batch_shape *shape) {
    return rule->width ? (longest(shape) - 1) / rule->width : 0;
}

static int64_t rows_in_bucket(const gm_bucketing *rule, int64_t bucket) {
    if (!rule->counts_tokens) return rule->size;
    return GM_MAX(rule->size / ((bucket + 1) * rule->width) / rule->multiple, 1) * rule->multiple;
}

static void widen(gm_batch_shape *shape, const gm_data_spec *spec, const gm_batch_shape *other) {
    for (int i = 0; i < spec->count; i++)
        if (spec->columns[i].ragged) shape->lengths[i] = GM_MAX(GM_MAX(shape->lengths[i], other->lengths[i]), 1);
}

void gm_measure_picks(const gm_stage *stage, const gm_pick *picks, int64_t count, gm_batch_shape *shape) {
    const gm_stage *source = gm_source_of(stage);
    for (int64_t i = 0; i < count; i++) {
        gm_batch_shape one = {0};
        gm_methods_of(source)->measure(source, gm_source_index(stage, picks[i]), one.lengths);
        widen(shape, &stage->spec, &one);
    }
}

void gm_pad_shape(const gm_bucketing *rule, const gm_data_spec *spec, gm_batch_shape *shape) {
    int64_t boundary = (bucket_of(rule, shape) + 1) * rule->width;
    for (int i = 0; rule->pads_to_boundary && i < spec->count; i++)
        if (spec->columns[i].ragged) shape->lengths[i] = boundary;
}

/* Gives each bucket that has examples their lengths, and a row. */
static void measure_buckets(const gm_bucketing *rule, const gm_stage *source, gm_batch_shape *buckets) {
    for (int64_t i = 0; i < source->spec.examples; i++) {
        gm_batch_shape one = {0};
        gm_methods_of(source)->measure(source, i, one.lengths);
        gm_batch_shape *bucket = &buckets[bucket_of(rule, &one)];
        widen(bucket, &source->spec, &one);
        bucket->rows = 1;
    }
}

/* A batch may hold examples of any shorter bucket. Of the shapes with the same rows, the last covers the others. */
static void keep_largest(const gm_bucketing *rule, const gm_batch_shape *buckets, int64_t count, int64_t most_rows,
                         gm_data_spec *spec) {
    gm_batch_shape shape = {0};
    for (int64_t bucket = 0; bucket < count; bucket++) {
        if (!buckets[bucket].rows) continue;
        widen(&shape, spec, &buckets[bucket]);
        gm_pad_shape(rule, spec, &shape);
        int64_t rows = GM_MIN(rows_in_bucket(rule, bucket), most_rows);
        spec->shapes.count += rows != shape.rows;
        shape.rows = rows;
        spec->shapes.items[spec->shapes.count - 1] = shape;
    }
    spec->batch_size = spec->shapes.items[0].rows;
    for (int i = 0; i < spec->count; i++)
        if (spec->columns[i].ragged) spec->columns[i].type.axes[0].size = shape.lengths[i];
}

gm_status gm_list_shapes(const gm_bucketing *rule, gm_stage *batcher, int64_t most_rows, gm_error *err) {
    gm_data_spec *spec = &batcher->spec;
    gm_batch_shape widest = gm_widest_shape(spec);
    int64_t count = bucket_of(rule, &widest) + 1;
    size_t occupied = 0;
    gm_batch_shape *buckets = calloc((size_t)count, sizeof *buckets);
    if (!buckets) return gm_out_of_memory(err);
    measure_buckets(rule, gm_source_of(batcher), buckets);
    for (int64_t i = 0; i < count; i++) occupied += (size_t)buckets[i].rows;
    spec->shapes.items = GM_NEW(batcher->pool, gm_batch_shape, occupied);
    if (spec->shapes.items) keep_largest(rule, buckets, count, most_rows, spec);
    free(buckets);
    return spec->shapes.items ? GM_OK : gm_out_of_memory(err);
}

gm_status gm_allocate_length_window(gm_pool *pool, int64_t most_examples, gm_length_window *window, gm_error *err) {
    *window = (gm_length_window){.members = GM_NEW(pool, struct gm_member, (size_t)most_examples),
                                 .edges = GM_NEW(pool, int64_t, (size_t)most_examples + 1)};
    return window->members && window->edges ? GM_OK : gm_out_of_memory(err);
}

static int longest_first(const void *left, const void *right) {
    const struct gm_member *a = left, *b = right;
    if (a->bucket != b->bucket) return a->bucket > b->bucket ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

void gm_cut_length_window(const gm_bucketing *rule, const gm_stage *examples, gm_length_window *window) {
    int64_t count = window->examples.count;
    for (int64_t i = 0; i < count; i++) {
        gm_pick pick = {window->pass, window->examples.first + i};
        gm_batch_shape shape = {0};
        gm_measure_picks(examples, &pick, 1, &shape);
        window->members[i] = (struct gm_member){bucket_of(rule, &shape), pick.index};
    }
    qsort(window->members, (size_t)count, sizeof *window->members, longest_first);
    window->batches = 0;
    for (int64_t at = 0; at < count;) {
        at = GM_MIN(at + rows_in_bucket(rule, window->members[at].bucket), count);
        window->edges[++window->batches] = at;
    }
}
