/* One example of Criteo's click logs, from a row of text or a tf.Example: a label, some numbers, and bags of ids. */
#pragma once

#include "core/train/data.h"
#include "data/files/tf_example.h"

/* One id feature. */
typedef struct {
    uint32_t size; /* Of its vocabulary; 0 if any id is allowed. */
    uint32_t rows; /* Of its table, which may be fewer. */
    int32_t slots;
} gm_criteo_table;

typedef struct {
    int64_t numbers, table_count;
    const gm_criteo_table *tables;
    /* The label, the numbers and the ids: as a table calls them, and as the Model Garden's TFRecord files do. */
    gm_strings names, long_names;
} gm_criteo_layout;

typedef struct {
    int32_t *label;
    float *numbers;
    int32_t *ids;
    int64_t cell; /* After a failure in a row: the cell at fault, from 0. */
} gm_criteo_example;

/* Counts the ids of a row that look raw, which is hexadecimal, and all that are not empty. */
void gm_count_raw_ids(const gm_criteo_layout *layout, gm_span row, int64_t *raw, int64_t *all);

/* The row ends with a newline, and 8 more bytes may be read. */
gm_status gm_parse_criteo_row(const gm_criteo_layout *layout, gm_span row, bool raw, gm_criteo_example *example,
                              gm_error *err);
gm_status gm_parse_criteo_features(const gm_criteo_layout *layout, const gm_tf_example *features,
                                   gm_criteo_example *example, gm_error *err);
