/* Decodes a tf.Example: the protocol buffer that holds one example as lists of values with names. */
#pragma once

#include "core/base/error.h"
#include "core/base/pool.h"
#include "data/files/span.h"

/* By their field numbers. A feature may have no list at all. */
typedef enum { GM_TF_NONE, GM_TF_BYTES, GM_TF_FLOATS, GM_TF_INTS } gm_tf_kind;

typedef struct {
    gm_span name;
    gm_tf_kind kind;
    size_t first, count; /* Its values, in the example's array of that kind. */
} gm_tf_feature;

/* Ready when zeroed, and reused from record to record. The owner frees the pool. Spans point into the record. */
typedef struct {
    gm_pool pool;
    GM_ARRAY(gm_tf_feature) features; /* In the record's order, which may differ in the next. */
    GM_ARRAY(gm_span) bytes;
    GM_ARRAY(float) floats;
    GM_ARRAY(int64_t) ints;
} gm_tf_example;

/* The caller adds the record's place to a failure. */
gm_status gm_read_tf_example(gm_span record, gm_tf_example *example, gm_error *err);

/* NULL if there is none. Of two with one name the last counts, as in any protocol buffer. */
const gm_tf_feature *gm_find_tf_feature(const gm_tf_example *example, const char *name);

/* A value of a feature of floats or integers. */
static inline float gm_tf_number(const gm_tf_example *example, const gm_tf_feature *feature, size_t index) {
    index += feature->first;
    return feature->kind == GM_TF_FLOATS ? example->floats.items[index] : (float)example->ints.items[index];
}

/* For messages: "bytes", "float" or "int64". */
const char *gm_tf_kind_name(gm_tf_kind kind);
