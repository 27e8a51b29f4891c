/* A model runs once on symbolic values, and the graph records a flat list of nodes. Nothing is computed here.
 * The graph keeps its first error and ignores all calls after it, so tracing code checks nothing. */
#pragma once

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/graph/type.h"

typedef struct gm_graph gm_graph;

/* A value in a graph. The zeroed one is absent. */
typedef struct {
    int32_t id;
} gm_val;

#define GM_ABSENT ((gm_val){0})

gm_type gm_type_of(const gm_graph *g, gm_val x);
/* The same elements under other extents. Costs nothing. */
gm_val gm_reshape(gm_graph *g, gm_val x, gm_type type);
/* Makes x a result that the host can read. Results keep the order of these calls. */
void gm_output(gm_graph *g, const char *name, gm_val x);

gm_status gm_graph_status(const gm_graph *g);
/* Records a failure, and gives an absent value to return. */
gm_val gm_graph_fail(gm_graph *g, gm_status status, const char *format, ...) GM_PRINTF(3, 4);
/* The failure's text, or NULL. */
gm_error *gm_graph_error(gm_graph *g);
/* The same, for the first caller that asks to say whose fault it is; NULL afterwards, or if none. */
gm_error *gm_graph_claim_error(gm_graph *g);

/* Zeroed memory that lives as long as the graph. On NULL the graph has failed. */
void *gm_graph_alloc(gm_graph *g, size_t count, size_t size);
gm_val gm_graph_out_of_memory(gm_graph *g);

/* Scopes name parameters: "weight" within "body" and "1" is "body/1/weight". */
void gm_enter(gm_graph *g, const char *name);
/* Enters the scope where `owner` was first entered, so that all its uses have the same parameters. */
void gm_enter_shared(gm_graph *g, const char *name, const void *owner);
void gm_leave(gm_graph *g);

typedef struct {
    enum { GM_INIT_CONSTANT, GM_INIT_UNIFORM, GM_INIT_NORMAL, GM_INIT_TRUNCATED_NORMAL } law;
    double scale; /* The constant, the bound on either side of zero, or the deviation before any cut at twice that. */
} gm_init;

#define GM_ZEROS ((gm_init){GM_INIT_CONSTANT, 0})
#define GM_ONES ((gm_init){GM_INIT_CONSTANT, 1})

/* A parameter of the current scope. The first trace creates it; later ones, and later calls, find it. */
gm_val gm_declare(gm_graph *g, const char *name, gm_type type, gm_init init);
/* The same, but every place along the first axis starts with the same values. */
gm_val gm_declare_repeated(gm_graph *g, const char *name, gm_type type, gm_init init);
/* A tensor that starts as zeros, lasts from run to run, and is never saved. Each call in a trace has its own, even in
 * a shared layer, and the same call with the same type in a later trace finds it again. */
gm_val gm_declare_cache(gm_graph *g, gm_type type);

/* The parameter that this trace came to next after that one, or first if that is absent. Absent after the last. */
gm_val gm_next_parameter(const gm_graph *g, gm_val after);

/* Some rows of a matrix, which start with the values that a parameter of this name in the same scope would. */
typedef struct {
    const char *name;
    int64_t rows;
} gm_section;

/* As gm_declare, for a matrix that stacks several, so that how they are stacked changes no initial value. */
gm_val gm_declare_stack(gm_graph *g, const char *name, gm_type type, gm_init init, const gm_section *sections,
                        size_t count);

/* What the factors of a dense product are rounded to. Its sums, and all else, are float32. */
typedef enum { GM_PRECISION_FP32, GM_PRECISION_BF16, GM_PRECISION_FP16, GM_PRECISION_TF32 } gm_precision;

/* One of several jobs that a model does with the same layers. */
typedef struct gm_model_task {
    const char *name;
    double weight;      /* Of the losses that are added while it is traced. */
    int64_t k;          /* If above 0, the number of experts that a router chooses, in place of its own. */
    const void *router; /* Optional: the object that takes the place of each mixture's router. */
} gm_model_task;

/* What an encoder leaves for its decoder's cross-attention. */
typedef struct {
    gm_val vectors, mask; /* f32[batch, length, width], and its mask of padding. */
    bool attended;        /* Some layer has read it. */
} gm_memory;

/* What layers need to know of the pass that is being traced. */
typedef struct {
    /* In training only: the step and the batch's place in it, which with gm_draw_key decides random draws. */
    gm_val clock;
    gm_precision precision;
    bool averaged;      /* Parameters stand for their moving averages. */
    bool predicting;    /* No example's result may depend on the others in its batch. */
    bool causal;        /* No position may see a later one. */
    double share_above; /* Within a stack: 1 in its first layer, falling evenly to 0 in its last. */
    /* In decoding only: the i32 count of the tokens before these, and the most that caches must hold. */
    gm_val position;
    int64_t capacity;
    int64_t beams;             /* In decoding: how many neighbouring rows each example has. */
    gm_val forks;              /* Optional, in decoding: the `sources` for gm_cache_fork. */
    bool memory_cached;        /* In decoding: an earlier run has kept what follows from the source. */
    gm_val mask;               /* Optional: f32[batch, length], with 1 for a real token and 0 for padding. */
    gm_memory memory;          /* Within an encoder's decoder only. */
    bool crossing;             /* Within a block's cross_attention: keys and values come from the memory. */
    const gm_model_task *task; /* Optional. */
    struct gm_tally *tally;    /* In a trace of the loss only; see core/train/tally.h. */
    bool counts_only; /* Only the counts of the losses will be read, so they should not need the model's output. */
} gm_pass;

gm_pass *gm_pass_of(gm_graph *g);
/* A key of its own for each random draw: a function of the seed, the scope, and the draws before it there. */
gm_key gm_draw_key(gm_graph *g);
