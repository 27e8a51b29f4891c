/* A decoder picks tokens, one after another, from a model's logits. It runs on the host, on a batch of examples. */
#pragma once

#include "core/train/model.h"

extern const gm_kind gm_kind_decoding;
extern const gm_component gm_greedy, gm_sample, gm_beam_search;

typedef struct {
    float *values; /* The reader may change them. */
    int64_t count;
} gm_logits;

/* What may come next in one row. */
typedef struct {
    gm_logits logits;
    const int32_t *ids; /* Of those logits, which then fall. NULL if they are all there, in the order of their ids. */
    double log_sum;     /* A logit less this is a log-probability. */
} gm_candidates;

static inline int32_t gm_candidate_id(const gm_candidates *c, int64_t i) { return c->ids ? c->ids[i] : (int32_t)i; }

/* What a decoder will ask of the model. */
typedef struct {
    int64_t beams;      /* Rows for each example. */
    int64_t candidates; /* The likeliest tokens that it needs for each row; 0: all. */
    int64_t tokens;     /* The most steps. */
    int64_t results;    /* Sequences for each example. */
} gm_search;

/* A batch that is being decoded. Row `example * beams + beam` of each array is one hypothesis. */
typedef struct gm_decoding {
    int64_t examples;
    int64_t tokens;     /* The most steps: those of the search, unless the model has fewer positions. */
    int32_t end;        /* The token that ends a sequence, or -1. */
    const gm_key *keys; /* For each example's random draws. */

    /* Fills in `candidates`. Before each call but the first, the decoder sets `chosen` and `sources`. */
    gm_status (*step)(struct gm_decoding *decoding, gm_error *err);
    gm_candidates *candidates;
    int32_t *chosen;
    int32_t *sources; /* The beam that a row continues in place of its own, or -1. That one's source must be -1. */

    gm_sequence *sequences; /* To be filled in: the search's `results` for each example. */
    gm_pool *lasting;       /* For their ids. */
    gm_pool scratch;
} gm_decoding;

typedef struct {
    gm_search (*search)(const void *self);
    gm_status (*decode)(const void *self, gm_decoding *decoding, gm_error *err);
} gm_decoder_methods;

/* The fields of every decoder. */
#define GM_LENGTH_FIELDS(type)                                                                                         \
    {GM_INT(type, max_tokens), .def.i = 250, .range = "[1, 1e8]",                                                      \
     .doc = "The most tokens to generate. The vocabulary's end token, if it has one, stops sooner."},                  \
    {                                                                                                                  \
        GM_INT(type, min_tokens), .range = "[0, 1e8]", .doc = "The end token is barred until there are this many."     \
    }

/* A sequence so far, by its last token. Hypotheses share their beginnings. NULL is the empty one. */
typedef struct gm_trail {
    const struct gm_trail *before;
    int32_t token;
    int64_t count;
} gm_trail;

/* NULL when memory runs out. */
const gm_trail *gm_extend_trail(gm_decoding *decoding, const gm_trail *trail, int32_t token);
/* Gives the sequence the trail's ids, but for a last one that is the end token. */
gm_status gm_follow_trail(const gm_decoding *decoding, const gm_trail *trail, gm_sequence *sequence, gm_error *err);

/* In place of a decoder: scores the ids that the sequences already have, then the end token if there is one. */
gm_status gm_score_sequences(gm_decoding *decoding, gm_error *err);

/* Probabilities at a temperature, and the first of the likeliest classes. At 0 that class has them all.
 * Fails on a NaN or an infinity that leaves them undefined. */
gm_status gm_softmax(gm_logits logits, double temperature, float *probabilities, int32_t *best, gm_error *err);
