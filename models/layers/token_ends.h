/* The two ends of a model of tokens: from ids to vectors with positions, and from vectors to logits. */
#pragma once

#include "core/train/data.h"
#include "models/layers/layer.h"

/* A model's struct starts with this, and its table of fields holds GM_TOKEN_ENDS_FIELDS. */
typedef struct {
    int64_t width, vocab_size, max_positions;
    int positions;
    bool scale_embeddings, tie_embeddings, scale_output, head_bias;
    double dropout;
    gm_object *embedding_init, *head_init, *head_bias_init;
} gm_token_ends;

extern const char *const gm_position_names[];

/* clang-format off */
#define GM_TOKEN_ENDS_FIELDS(default_positions) \
    {GM_INT(gm_token_ends, width), .required = true, .range = "[1, inf)", .doc = "The width of a token's vector."}, \
    {GM_CHOICE(gm_token_ends, positions, gm_position_names), .def.s = (default_positions), \
     .doc = "What is added to a token's vector to give its place. sinusoidal_halves is OpenNMT's."}, \
    {GM_INT(gm_token_ends, max_positions), .range = "[0, 2147483647]", \
     .doc = "The number of learned positions; 0: the longest sequence in the training data."}, \
    {GM_INT(gm_token_ends, vocab_size), .range = "[0, 2147483647]", \
     .doc = "The rows of the embeddings, for published weights that have spare ones; 0: as the data says."}, \
    {GM_BOOL(gm_token_ends, scale_embeddings), .doc = "Multiply the tokens' vectors by the root of the width."}, \
    {GM_BOOL(gm_token_ends, tie_embeddings), .doc = "Use the embeddings of the predicted tokens as the output layer too."}, \
    {GM_BOOL(gm_token_ends, scale_output), .doc = "Divide the output layer's input by the root of the width."}, \
    {GM_BOOL(gm_token_ends, head_bias), .doc = "Whether the output layer has biases."}, \
    {GM_REAL(gm_token_ends, dropout), .range = "[0, 1)", .doc = "The share of the embeddings that is dropped."}, \
    {GM_SLOT(gm_token_ends, embedding_init, gm_kind_initializer), .def.s = "random_normal", \
     .doc = "How the vectors of tokens and positions start. Both fans are the width."}, \
    GM_HEAD_INIT_FIELDS(gm_token_ends)
/* clang-format on */

/* The parameter `name`: a vector for each id of the column. */
gm_val gm_declare_tokens(const gm_token_ends *ends, gm_graph *g, const char *name, const gm_column *column);
/* Their vectors with their positions, which in decoding start from the pass's. Learned ones are the parameter
 * "positions". */
gm_val gm_embed_tokens(const gm_token_ends *ends, gm_graph *g, gm_val table, const gm_column *column, gm_val tokens);
/* How many of those there are; 0 where they are not learned. */
int64_t gm_learned_positions(const gm_token_ends *ends, const gm_column *column);
/* A logit for each row of `table`. An output layer of its own is in the scope "head". */
gm_val gm_token_logits(const gm_token_ends *ends, gm_graph *g, gm_val table, gm_val x);
