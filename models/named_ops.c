#include "models/named_ops.h"

#include "core/ops/arithmetic/op.h"
#include "core/ops/attention/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/convolution/op.h"
#include "core/ops/cross_entropy/op.h"
#include "core/ops/dense/op.h"
#include "core/ops/elementwise/op.h"
#include "core/ops/embedding/op.h"
#include "core/ops/matmul/op.h"
#include "core/ops/norm/op.h"
#include "core/ops/pool/op.h"
#include "core/ops/rotary/op.h"
#include "core/ops/transpose/op.h"
#include "core/ops/unpadded/op.h"
#include "core/train/tally.h"
#include "models/layers/images.h"
#include "models/losses/loss.h"

static gm_val operate(gm_op_use *u) { return gm_broadcast(u->g, u->in[0], (gm_operator)u->variant, u->in[1]); }

static gm_val activate(gm_op_use *u) { return gm_activate(u->g, u->in[0], (gm_activation)u->variant); }

static gm_val map(gm_op_use *u) {
    if (u->variant == GM_MAP_CLAMP && u->options[0] > u->options[1])
        return gm_graph_fail(u->g, GM_E_SHAPE, "low is above high");
    return gm_map(u->g, u->in[0], (gm_map_attrs){(gm_mapping)u->variant, (float)u->options[0], (float)u->options[1]});
}

static gm_val constant(gm_op_use *u) { return gm_fill(u->g, GM_SCALAR(GM_F32), (float)u->options[0]); }

static gm_val stop_gradient(gm_op_use *u) { return gm_stop_gradient(u->g, u->in[0]); }

/* Users count axes from 1, or back from -1. */
static int chosen_axis(gm_op_use *u, int option) {
    gm_type type = gm_type_of(u->g, u->in[0]);
    int given = (int)u->options[option], axis = given < 0 ? type.rank + given : given - 1;
    if (axis >= 0 && axis < type.rank) return axis;
    gm_graph_fail(u->g, GM_E_SHAPE, "%s has no axis %d", gm_show_type(&type).text, given);
    return 0;
}

/* The variant says whether to take the mean. */
static gm_val sum(gm_op_use *u) {
    gm_type whole = gm_type_of(u->g, u->in[0]), left = whole;
    bool all = u->options[0] == 0, keep = u->options[1] != 0;
    int axis = all ? -1 : chosen_axis(u, 0);
    left.rank = 0;
    for (int i = 0; i < whole.rank; i++) {
        bool summed = all || i == axis;
        if (!summed || keep) left.axes[left.rank++] = (gm_axis){whole.axes[i].name, summed ? 1 : whole.axes[i].size};
    }
    gm_val total = gm_reshape(u->g, all ? gm_sum_all(u->g, u->in[0]) : gm_sum_along(u->g, u->in[0], axis), left);
    return u->variant ? gm_affine(u->g, total, (double)gm_elements(&left) / (double)gm_elements(&whole), 0) : total;
}

static gm_val softmax(gm_op_use *u) { return gm_softmax_of(u->g, u->in[0], u->variant); }

static gm_val slice(gm_op_use *u) {
    gm_type type = gm_type_of(u->g, u->in[0]);
    int axis = chosen_axis(u, 0);
    int64_t size = type.axes[axis].size, from = (int64_t)u->options[1], to = (int64_t)u->options[2];
    int64_t first = from < 0 ? size + from : from - 1, end = to < 0 ? size + to + 1 : to;
    if (first < 0 || first >= end || end > size)
        return gm_graph_fail(u->g, GM_E_SHAPE, "axis %d of %s has no places from %.0f to %.0f", axis + 1,
                             gm_show_type(&type).text, u->options[1], u->options[2]);
    return gm_slice(u->g, u->in[0], (gm_slice_attrs){axis, first, end - first});
}

static gm_val concat(gm_op_use *u) { return gm_concat(u->g, u->in[0], u->in[1], chosen_axis(u, 0)); }

static gm_val transpose(gm_op_use *u) {
    int first = chosen_axis(u, 0);
    return gm_transpose(u->g, u->in[0], first, chosen_axis(u, 1));
}

static gm_val pick(gm_op_use *u) { return gm_pick(u->g, u->in[0], u->in[1]); }

static gm_val mask(gm_op_use *u) { return gm_target_mask(u->g, u->in[0]); }

static gm_val to_real(gm_op_use *u) { return gm_to_real(u->g, u->in[0]); }

static gm_val one_hot(gm_op_use *u) {
    return gm_spread(u->g, gm_target_mask(u->g, u->in[0]), u->in[0], (gm_axis){"classes", (int64_t)u->options[0]});
}

static gm_val embed(gm_op_use *u) { return gm_embed(u->g, u->in[0], u->in[1]); }

static gm_val positions(gm_op_use *u) {
    gm_type type = gm_type_of(u->g, u->in[0]);
    if (type.rank < 2)
        return gm_graph_fail(u->g, GM_E_SHAPE, "the input is %s, but should start with the axes batch and length",
                             gm_show_type(&type).text);
    /* The op wants only a shape. */
    gm_val like = type.rank == 2 ? u->in[0] : gm_fill(u->g, GM_TYPE(GM_F32, type.axes[0], type.axes[1]), 0);
    return gm_positions(u->g, like, gm_pass_of(u->g)->position);
}

static gm_val dense(gm_op_use *u) {
    return (u->options[0] != 0 ? gm_dense_transposed : gm_dense)(u->g, u->in[0], u->in[1], u->in[2]);
}

static gm_val matmul(gm_op_use *u) { return gm_matmul(u->g, u->in[0], u->in[1]); }

static gm_val conv(gm_op_use *u) {
    return gm_convolve(u->g, gm_as_images(u->g, u->in[0]), u->in[1], u->in[2], (int64_t)u->options[0],
                       (int64_t)u->options[1]);
}

/* The variant says whether to take the mean. */
static gm_val pool(gm_op_use *u) {
    gm_windows windows = {(int64_t)u->options[0], (int64_t)u->options[1], (int64_t)u->options[2]};
    return (u->variant ? gm_pool_mean : gm_pool_largest)(u->g, gm_as_images(u->g, u->in[0]), windows);
}

static gm_val pool_to_size(gm_op_use *u) {
    return gm_pool_to_size(u->g, gm_as_images(u->g, u->in[0]), (int64_t)u->options[0], (int64_t)u->options[1]);
}

/* The variant says whether to centre. */
static gm_val normalize(gm_op_use *u) {
    gm_val gain = u->in[1].id ? u->in[1] : gm_fill(u->g, GM_TYPE(GM_F32, gm_last_axis(u->g, u->in[0])), 1);
    return gm_normalize(u->g, u->in[0], gain, u->in[2], (gm_norm_attrs){(float)u->options[0], u->variant});
}

static gm_val dropout(gm_op_use *u) { return gm_dropout(u->g, u->in[0], u->options[0]); }

static gm_val rotary(gm_op_use *u) {
    gm_rotary_options options = {(int64_t)u->options[0], u->options[1], u->options[2] != 0, gm_pass_of(u->g)->position};
    return gm_rotary(u->g, u->in[0], options);
}

static gm_val attention(gm_op_use *u) {
    gm_attention_options options = {.heads = (int64_t)u->options[0], .dropout = u->options[1]};
    if (u->options[2] != 0) return gm_attend(u->g, u->in[0], u->in[1], u->in[2], options);
    return gm_self_attend(u->g, u->in[0], u->in[1], u->in[2], options.heads, options.dropout);
}

static gm_val cross_entropy(gm_op_use *u) {
    gm_cross_entropy_sums sums = gm_cross_entropy(u->g, u->in[0], u->in[1]);
    u->results = (gm_op_results){{sums.loss, sums.count, sums.correct}};
    return sums.loss;
}

static gm_val mark_padding(gm_op_use *u) { return gm_pass_of(u->g)->mask = gm_unpadded(u->g, u->in[0]); }

static gm_val add_loss(gm_op_use *u) {
    gm_add_loss(u->g, "aux_loss", u->in[0], u->in[1]);
    return u->in[0];
}

/* clang-format off */
#define FLAG(label)                   {.name = (label), .type = GM_FIELD_BOOL}
#define REAL(label, interval, ...)    {.name = (label), .type = GM_FIELD_REAL, .range = (interval), __VA_ARGS__}
#define WHOLE(label, interval, ...)   {.name = (label), .type = GM_FIELD_INT, .range = (interval), __VA_ARGS__}
#define FLOAT(label, ...)             REAL(label, "[-3.4e38, 3.4e38]", __VA_ARGS__)
#define COUNT(label)                  WHOLE(label, "[1, 2147483647]", .required = true)
#define PLACE(label, usual)           WHOLE(label, "[-1e15, 1e15]", .def.i = (usual))
#define AXIS(usual)                   WHOLE("axis", "[-6, 6]", .def.i = (usual))
#define EPSILON                       REAL("epsilon", "[1e-37, inf)", .def.r = 1e-5)
#define PIXELS(label, least, usual)   WHOLE(label, "[" #least ", 10000]", .def.i = (usual))
#define WINDOWS                       {PIXELS("size", 1, 2), PIXELS("stride", 0, 0), PIXELS("padding", 0, 0)}
#define NONE                          {{0}}

const gm_named_op gm_named_ops[] = {
    {"add", {"a", "b"}, NONE, "a + b, with broadcasting.", operate, GM_PLUS},
    {"subtract", {"a", "b"}, NONE, "a - b, with broadcasting.", operate, GM_MINUS},
    {"multiply", {"a", "b"}, NONE, "a * b, with broadcasting.", operate, GM_TIMES},
    {"divide", {"a", "b"}, NONE, "a / b, with broadcasting.", operate, GM_OVER},
    {"affine", {"x"}, {FLOAT("scale", .def.r = 1), FLOAT("shift", .def.r = 0)}, "scale * x + shift.", map, GM_MAP_AFFINE},
    {"power", {"x"}, {FLOAT("exponent", .required = true)}, "x to a fixed power.", map, GM_MAP_POWER},
    {"exp", {"x"}, NONE, "The exponential.", map, GM_MAP_EXP},
    {"log", {"x"}, NONE, "The natural logarithm.", map, GM_MAP_LOG},
    {"sqrt", {"x"}, NONE, "The square root.", map, GM_MAP_SQRT},
    {"abs", {"x"}, NONE, "The absolute value.", map, GM_MAP_ABS},
    {"clamp", {"x"}, {FLOAT("low", .def.r = -3e38), FLOAT("high", .def.r = 3e38)},
     "x held between two bounds.", map, GM_MAP_CLAMP},
    {"relu", {"x"}, NONE, "x where it is positive, else 0.", activate, GM_RELU},
    {"gelu", {"x"}, NONE, "x times the normal distribution function.", activate, GM_GELU},
    {"gelu_tanh", {"x"}, NONE, "The tanh approximation of gelu.", activate, GM_GELU_TANH},
    {"silu", {"x"}, NONE, "x * sigmoid(x).", activate, GM_SILU},
    {"sigmoid", {"x"}, NONE, "1 / (1 + exp(-x)).", activate, GM_SIGMOID},
    {"tanh", {"x"}, NONE, "The hyperbolic tangent.", activate, GM_TANH},
    {"constant", {NULL}, {FLOAT("value", .required = true)}, "One number, as a value.", constant, 0},
    {"stop_gradient", {"x"}, NONE, "x, through which no gradient passes.", stop_gradient, 0},
    {"dropout", {"x"}, {REAL("rate", "[0, 1)", .required = true)},
     "In training, zeroes this share of x and scales up the rest.", dropout, 0},
    {"sum", {"x"}, {AXIS(0), FLAG("keep")},
     "The sum along an axis; 0: of everything. With keep, summed axes stay, with extent 1.", sum, false},
    {"mean", {"x"}, {AXIS(0), FLAG("keep")}, "As sum, but the mean.", sum, true},
    {"softmax", {"x"}, NONE, "Probabilities along the last axis.", softmax, false},
    {"log_softmax", {"x"}, NONE, "Their logarithms.", softmax, true},
    {"slice", {"x"}, {AXIS(-1), PLACE("from", 1), PLACE("to", -1)},
     "Part of an axis, both ends included. Places count from 1, or back from -1.", slice, 0},
    {"concat", {"a", "b"}, {AXIS(-1)}, "a, then b, along an axis.", concat, 0},
    {"transpose", {"x"}, {AXIS(-1), WHOLE("other_axis", "[-6, 6]", .def.i = -2)},
     "x with two axes in each other's place.", transpose, 0},
    {"pick", {"x", "ids"}, NONE, "From each vector along the last axis, the element of its id; 0 for padding.", pick, 0},
    {"one_hot", {"ids"}, {COUNT("classes")}, "Vectors with 1 in the place of each id; zeros for padding.", one_hot, 0},
    {"mask", {"ids"}, NONE, "1 for each id, and 0 for padding.", mask, 0},
    {"mark_padding", {"target"}, NONE,
     "Tells later layers that tokens after a sequence's last target are padding. Gives 0 for those, else 1.",
     mark_padding, 0},
    {"add_loss", {"sum", "count"}, NONE,
     "Adds sum / count to aux_loss, which training minimises too, and gives sum. The count is whole.", add_loss, 0},
    {"to_real", {"ids"}, NONE, "Whole numbers as real ones.", to_real, 0},
    {"embed", {"table", "ids"}, NONE, "The table's row for each id; zeros for padding.", embed, 0},
    {"positions", {"x"}, NONE,
     "Ids [batch, length] that count along the sequences from 0, or in decoding from the tokens so far.", positions, 0},
    {"dense", {"x", "weight", "bias?"}, {FLAG("transposed")},
     "x times a matrix [in, out], or if transposed [out, in], along the last axis.", dense, 0},
    {"matmul", {"a", "b"}, NONE, "[..., m, k] times [..., k, n]: one product for each place of the first axes.", matmul, 0},
    {"conv", {"x", "weight", "bias?"}, {PIXELS("stride", 1, 1), PIXELS("padding", 0, 0)},
     "Convolves images [batch, height, width, in] with a kernel [height, width, in, out].", conv, 0},
    {"max_pool", {"x"}, WINDOWS, "The largest value in each window of an image. A stride of 0 is the size.", pool, false},
    {"average_pool", {"x"}, WINDOWS, "As max_pool, but the mean, in which the padding counts as zeros.", pool, true},
    {"adaptive_average_pool", {"x"}, {PIXELS("height", 1, 1), PIXELS("width", 1, 1)},
     "Averages images of any size to a given one.", pool_to_size, 0},
    {"layer_norm", {"x", "gain?", "bias?"}, {EPSILON},
     "Gives each vector along the last axis mean 0 and variance 1.", normalize, true},
    {"rms_norm", {"x", "gain?", "bias?"}, {EPSILON},
     "Gives each vector along the last axis a mean square of 1.", normalize, false},
    {"rotary", {"x"}, {COUNT("heads"), REAL("base", "[1, inf)", .def.r = 10000), FLAG("interleaved")},
     "Rotary positions for [batch, length, width]; in decoding they go on from the tokens so far. It pairs the two "
     "halves of each head, or if interleaved its neighbours.", rotary, 0},
    {"attention", {"query", "key", "value"}, {COUNT("heads"), REAL("dropout", "[0, 1)", .def.r = 0), FLAG("cross")},
     "Attention on [batch, length, width]. A narrower key and value have fewer heads, each shared by a group. Unless "
     "cross, it is causal where the pass is, and caches keys and values in decoding.", attention, 0},
    {"cross_entropy", {"logits", "target"}, NONE,
     "Three sums over the targets that are not padding: the loss, their count, and those predicted.", cross_entropy, 0},
    {0},
};
/* clang-format on */
