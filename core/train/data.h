/* Data as the trainer and the models see it: a description, and batches that carry their position. */
#pragma once

#include "core/base/text.h"
#include "core/config/component.h"
#include "core/graph/type.h"

enum { GM_MAX_COLUMNS = 16, GM_CURSOR_SIZE = 16 };

/* All that is needed to turn text into ids and back. Checkpoints store it. */
typedef struct {
    const char *tokenizer; /* The component that made it. */
    int64_t count;
    const char *bytes;         /* The tokens, end to end. */
    const int64_t *offsets;    /* Token i is bytes[offsets[i]] up to bytes[offsets[i + 1]]. */
    int64_t unknown;           /* The id of text outside the vocabulary, or -1. */
    int64_t start, end;        /* The ids that start and end a sequence, or -1. They may be the same. */
    GM_ARRAY(int64_t) special; /* Ids of tokens that stand for themselves wherever a text spells them. */
    const char *rules;         /* How the tokenizer cuts text, in its own format: a SentencePiece model, or merges. */
    size_t rules_size;
} gm_vocabulary;

static inline gm_vocabulary gm_empty_vocabulary(const char *tokenizer) {
    return (gm_vocabulary){tokenizer, .unknown = -1, .start = -1, .end = -1};
}

/* The `tokenizer` of a vocabulary that holds the names of classes. */
#define GM_CLASS_NAMES "classes"

/* What stages did to a column. Checkpoints store it, so that prediction can do the same to its inputs. */
typedef struct {
    int64_t uncropped[2]; /* The height and width that images were cropped from, or zeros. */
    /* Values became (value - mean) / deviation. Each list has one item, or one for each place on the last axis. */
    gm_reals mean, deviation;
    /* A sentence got this text before it, unless it is NULL, and then the vocabulary's `start` and `end` around it.
     * An imported model has "", which other data may replace with any prefix. */
    const char *prefix;
    bool marks_start, marks_end;
    const char *text_format; /* Of the files, where a source has several that one could be mistaken for; or NULL. */
} gm_preparation;

/* One categorical feature within a column of ids. The features of a column lie side by side. */
typedef struct {
    const char *name;
    int64_t classes; /* Its ids run from 0 up to this. */
    int64_t slots;   /* Its ids in each example, which form a bag. -1 leaves a slot empty. */
} gm_id_feature;

/* One part of an example. Models read the column "input", and learn to predict "target". */
typedef struct {
    const char *name;
    gm_type type;                    /* Of one example: no batch axis. */
    int64_t classes;                 /* Ids run from 0 up to this. A target of -1 is padding, and is not counted. */
    double low, high;                /* Bounds on real values before any preparation, when low < high. */
    const gm_vocabulary *vocabulary; /* When the ids stand for text, or for classes with names. */
    gm_preparation preparation;
    /* A sequence with a length of its own, padded with -1. `type` has the longest that the data holds. A batch may be
     * narrower, and other data or an input for prediction may be wider. */
    bool ragged;
    const gm_id_feature *features;
    int64_t feature_count;
    const char *table; /* On the target of a table: how its rows become examples, as JSON. Checkpoints store it. */
    int64_t batch_size, examples; /* Of its task, where each has its own. Checkpoints do not store them. */
} gm_column;

typedef struct {
    int64_t rows;
    int64_t lengths[GM_MAX_COLUMNS]; /* Of the ragged columns. 0 stands for that of the column's type. */
} gm_batch_shape;

enum { GM_ANY_ROWS = -1 };

/* What data tells a model, so that users never repeat it. */
typedef struct {
    int count;
    gm_column columns[GM_MAX_COLUMNS];
    int64_t batch_size; /* The most examples in a batch. */
    int64_t examples;   /* In one pass. */

    /* Checkpoints store none of these. */
    int64_t nominal_size; /* The size that the batcher was given; 0 where each task has its own. */
    bool counts_tokens;   /* That size is of tokens, not examples. */
    /* With ragged columns: every batch fits into one of these. The first has the most rows, the last is the widest. */
    GM_LIST_OF(gm_batch_shape) shapes;
    int64_t short_rows; /* Of batches that are not full: 0 if there are none, or GM_ANY_ROWS. */
} gm_data_spec;

/* The most rows, with the longest lengths. */
gm_batch_shape gm_widest_shape(const gm_data_spec *spec);
gm_type gm_type_in_batch(const gm_data_spec *spec, int column, const gm_batch_shape *shape);

/* The index of the named column, or -1. */
int gm_find_column(const gm_data_spec *spec, const char *name);
/* Refuses a column that was prepared otherwise than the model's. */
gm_status gm_fit_preparation(const gm_column *given, const gm_column *wanted, gm_error *err);

/* The most examples that a batch has in that column. */
static inline int64_t gm_rows_in_batch(const gm_data_spec *spec, int column) {
    return spec->columns[column].batch_size ? spec->columns[column].batch_size : spec->batch_size;
}

/* A position in the data. Only the pipeline knows what the numbers mean; all zero is the start. */
typedef struct {
    int64_t at[GM_CURSOR_SIZE];
} gm_cursor;

/* What follows the last batch of training data that does not go on for ever. */
#define GM_END_OF_DATA ((gm_cursor){{-1}})

static inline bool gm_is_end(const gm_cursor *cursor) { return cursor->at[0] == -1; }

typedef struct {
    int64_t size; /* Examples; 0 when the data has ended. */
    gm_array
        columns[GM_MAX_COLUMNS]; /* As in the spec, with a leading "batch" axis. Only this rank's rows are filled. */
    gm_cursor next;              /* Where the following batch starts. */
    /* An evaluation takes one task at a time. The columns of the others then have one row, of zeros. */
    const char *task;
    int64_t *indices; /* In an evaluation without tasks: of each row's example in the source, for all ranks' rows. */
} gm_batch;

/* One row of an array, without the first axis. */
gm_array gm_example_of(gm_array batch, int64_t index);

typedef struct {
    uint64_t seed;
    /* Training data goes on for ever, or up to a batch whose `next` is GM_END_OF_DATA. Other data is one pass over
     * every example. */
    bool training;
    /* For other data: what the model was built for. It lends its vocabularies and class counts, and the data must
     * fit it. For training data it is NULL, but for a run that starts from other weights: the columns that it has then
     * lend their vocabularies, and nothing need fit. */
    const gm_data_spec *model_spec;
    const gm_listener *listener;
    const struct gm_mesh *mesh; /* Says which examples of a batch are this rank's. */
    struct gm_world *world;
    int64_t batch_size; /* The stream sets this, for sources that lay their examples out in rows. */
} gm_data_options;

extern const gm_kind gm_kind_data;

typedef struct gm_stream gm_stream;

/* Checks the order of a pipeline's stages, for the `check` of the component whose `field` holds it. */
void gm_check_pipeline(gm_objects pipeline, const char *field, gm_checker *checker);

/* Reads no more than it takes to know the spec. The pipeline and model_spec must outlive the stream. */
gm_status gm_stream_open(gm_objects pipeline, const gm_data_options *options, gm_stream **stream, gm_error *err);
const gm_data_spec *gm_stream_spec(const gm_stream *stream);
/* Opens the batcher and the stages after it anew, once its size has been changed. Only before the first seek. */
gm_status gm_stream_reopen_batcher(gm_stream *stream, gm_error *err);
/* Lets it make each batch on the threads that would otherwise wait for it. No result changes. */
void gm_stream_use_threads(gm_stream *stream, int threads);
/* Goes straight to a position. Must come before the first batch; the first call does any reading in bulk. */
gm_status gm_stream_seek(gm_stream *stream, const gm_cursor *cursor, gm_error *err);
/* The batch's memory belongs to the stream, and lasts until the next call on it. With a world it ends in a vote, so
 * that no rank goes into a step that another cannot make. */
gm_status gm_stream_next(gm_stream *stream, gm_batch *batch, gm_error *err);
/* Appends the line that a column of the source's example number `index` was made from, without its line end or a
 * prefix. Fails unless the source keeps its text, as parallel_text does for evaluation. */
gm_status gm_stream_text(const gm_stream *stream, int64_t index, const char *column, gm_text *text, gm_error *err);
/* Real tokens, without padding. */
typedef struct {
    double source, target;
} gm_token_counts;
/* This rank's part of those in the training batches since the last call. The parts of all ranks add up to the whole. */
gm_token_counts gm_stream_take_tokens(gm_stream *stream);
/* The seconds that batches have been waited for since the last call. */
double gm_stream_take_wait(gm_stream *stream);
void gm_stream_close(gm_stream *stream);
