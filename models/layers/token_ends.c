#include "models/layers/token_ends.h"

#include <inttypes.h>
#include <math.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/rotary/op.h"

enum { LEARNED, SINUSOIDAL, SINUSOIDAL_HALVES, NO_POSITIONS };
const char *const gm_position_names[] = {"learned", "sinusoidal", "sinusoidal_halves", "absent", NULL};

static gm_val declare_vectors(const gm_token_ends *ends, gm_graph *g, const char *name, gm_axis rows) {
    gm_init init = gm_initial(ends->embedding_init, (gm_fans){ends->width, ends->width});
    return gm_declare(g, name, GM_TYPE(GM_F32, rows, {"embed", ends->width}), init);
}

gm_val gm_declare_tokens(const gm_token_ends *ends, gm_graph *g, const char *name, const gm_column *column) {
    if (ends->vocab_size && ends->vocab_size < column->classes)
        return gm_graph_fail(g, GM_E_SHAPE, "vocab_size is %" PRId64 ", but the data's %s has %" PRId64 " tokens",
                             ends->vocab_size, column->name, column->classes);
    return declare_vectors(ends, g, name, (gm_axis){"vocab", GM_MAX(ends->vocab_size, column->classes)});
}

/* Each is [length, pairs]. */
typedef struct {
    gm_val sines, cosines;
} waves;

static waves trace_waves(gm_graph *g, gm_angles_attrs attrs) {
    gm_val angles = gm_emit(g, &gm_op_angles, GM_IN(gm_pass_of(g)->position), &attrs).out[0];
    gm_val cosines = gm_slice(g, angles, (gm_slice_attrs){1, 0, attrs.pairs});
    return (waves){gm_slice(g, angles, (gm_slice_attrs){1, attrs.pairs, attrs.pairs}), cosines};
}

/* [length, width]: the sine and the cosine of each angle, side by side. */
static gm_val sinusoids(gm_graph *g, gm_axis length, gm_axis width) {
    gm_axis pairs = {"pairs", (width.size + 1) / 2};
    double log_base = log(10000) * (double)(2 * pairs.size) / (double)width.size;
    waves w = trace_waves(g, (gm_angles_attrs){length.size, pairs.size, log_base});
    gm_type column = GM_TYPE(GM_F32, length, pairs, {"phase", 1});
    gm_val both = gm_concat(g, gm_reshape(g, w.sines, column), gm_reshape(g, w.cosines, column), 2);
    both = gm_reshape(g, both, GM_TYPE(GM_F32, length, {"phase", 2 * pairs.size}));
    return gm_reshape(g, gm_slice(g, both, (gm_slice_attrs){1, 0, width.size}), GM_TYPE(GM_F32, length, width));
}

/* All the sines, then all the cosines. Positions count from 1, and the last frequency is 1/10000. */
static gm_val sinusoids_in_halves(gm_graph *g, gm_axis length, gm_axis width) {
    if (width.size % 2 || width.size < 4)
        return gm_graph_fail(g, GM_E_SHAPE, "sinusoidal_halves needs an even width of 4 or more, not %" PRId64,
                             width.size);
    int64_t pairs = width.size / 2;
    waves w =
        trace_waves(g, (gm_angles_attrs){length.size + 1, pairs, log(10000) * (double)pairs / (double)(pairs - 1)});
    gm_val both = gm_slice(g, gm_concat(g, w.sines, w.cosines, 1), (gm_slice_attrs){0, 1, length.size});
    return gm_reshape(g, both, GM_TYPE(GM_F32, length, width));
}

int64_t gm_learned_positions(const gm_token_ends *ends, const gm_column *column) {
    if (ends->positions != LEARNED) return 0;
    return ends->max_positions ? ends->max_positions : gm_columns(&column->type);
}

static gm_val learned_positions(const gm_token_ends *ends, gm_graph *g, const gm_column *column, gm_val tokens) {
    gm_axis places = {"abspos_buckets", gm_learned_positions(ends, column)};
    int64_t length = gm_pass_of(g)->position.id ? gm_pass_of(g)->capacity : gm_last_axis(g, tokens).size;
    if (length > places.size)
        return gm_graph_fail(g, GM_E_SHAPE,
                             "it has learned %" PRId64 " positions, too few for %" PRId64 " tokens; see max_positions",
                             places.size, length);
    gm_val table = declare_vectors(ends, g, "positions", places);
    return gm_embed(g, table, gm_positions(g, tokens, gm_pass_of(g)->position));
}

static gm_val add_positions(const gm_token_ends *ends, gm_graph *g, const gm_column *column, gm_val tokens, gm_val x) {
    gm_axis length = gm_last_axis(g, tokens), width = {"embed", ends->width};
    switch (ends->positions) {
    case LEARNED: return gm_add(g, x, learned_positions(ends, g, column, tokens));
    case SINUSOIDAL: return gm_broadcast(g, x, GM_PLUS, sinusoids(g, length, width));
    case SINUSOIDAL_HALVES: return gm_broadcast(g, x, GM_PLUS, sinusoids_in_halves(g, length, width));
    default: return x;
    }
}

gm_val gm_embed_tokens(const gm_token_ends *ends, gm_graph *g, gm_val table, const gm_column *column, gm_val tokens) {
    gm_val x = gm_affine(g, gm_embed(g, table, tokens), ends->scale_embeddings ? sqrt((double)ends->width) : 1, 0);
    return gm_dropout(g, add_positions(ends, g, column, tokens, x), ends->dropout);
}

gm_val gm_token_logits(const gm_token_ends *ends, gm_graph *g, gm_val table, gm_val x) {
    gm_axis vocabulary = {"vocab", gm_type_of(g, table).axes[0].size};
    x = gm_affine(g, x, ends->scale_output ? 1 / sqrt((double)ends->width) : 1, 0);
    if (!ends->tie_embeddings)
        return gm_linear_with(g, "head", x, vocabulary,
                              (gm_linear_options){ends->head_bias, ends->head_init, ends->head_bias_init});
    gm_init init = gm_initial(ends->head_bias_init, (gm_fans){ends->width, vocabulary.size});
    gm_val bias = ends->head_bias ? gm_declare(g, "head/bias", GM_TYPE(GM_F32, vocabulary), init) : GM_ABSENT;
    return gm_dense_transposed(g, x, table, bias);
}
