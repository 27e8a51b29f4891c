/* A component of every kind, most of them twins of built-in ones. tests/e2e/test_plugin.py compares them. */
#include <gimlet/plugin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static gimlet_axis last_axis(gimlet_host *g, gimlet_value x) {
    gimlet_shape shape = g->shape(g, x);
    return shape.axes[shape.rank - 1];
}

static gimlet_value affine(gimlet_host *g, gimlet_value x, double scale, double shift) {
    g->option(g, "scale", scale);
    g->option(g, "shift", shift);
    return gimlet_op1(g, "affine", x);
}

static gimlet_value linear(gimlet_host *g, const char *scope, gimlet_value x, gimlet_axis to, int has_bias) {
    char name[64];
    gimlet_axis from = last_axis(g, x);
    snprintf(name, sizeof name, "%s/weight", scope);
    gimlet_value weight = g->declare(g, name, (gimlet_shape){2, {from, to}}, "uniform", 1 / sqrt((double)from.size));
    snprintf(name, sizeof name, "%s/bias", scope);
    return gimlet_op3(g, "dense", x, weight,
                      has_bias ? g->declare(g, name, (gimlet_shape){1, {to}}, "constant", 0) : 0);
}

static gimlet_value mlp_apply(gimlet_host *g, gimlet_value x) {
    for (int64_t i = 0; i < g->count(g, "hidden"); i++) {
        char scope[24];
        snprintf(scope, sizeof scope, "%d", (int)i + 1);
        gimlet_axis to = {i % 2 ? "embed" : "mlp", g->integer(g, g->item(g, "hidden", i))};
        x = gimlet_op1(g, g->string(g, "activation"), linear(g, scope, x, to, (int)g->integer(g, "bias")));
        g->option(g, "rate", g->number(g, "dropout"));
        x = gimlet_op1(g, "dropout", x);
    }
    return x;
}

static void mlp_check(gimlet_host *g) {
    if (g->count(g, "hidden") > 3) g->fail(g, "hidden", "%d layers are too many", (int)g->count(g, "hidden"));
}

static gimlet_value chain_apply(gimlet_host *g, gimlet_value x) {
    for (int64_t i = 0; i < g->count(g, "layers"); i++) x = g->apply(g, g->item(g, "layers", i), NULL, x);
    return x;
}

static gimlet_value classifier_apply(gimlet_host *g, gimlet_value x) {
    return linear(g, "head", g->apply(g, "body", NULL, x), (gimlet_axis){"classes", g->column_classes(g, "target")}, 1);
}

static gimlet_value language_model_apply(gimlet_host *g, gimlet_value ids) {
    gimlet_axis vocabulary = {"vocab", g->column_classes(g, "input")}, width = {"embed", g->integer(g, "width")};
    gimlet_axis places = {"abspos_buckets", g->column_shape(g, "input").axes[0].size};
    gimlet_value tokens = g->declare(g, "tokens", (gimlet_shape){2, {vocabulary, width}}, "normal", 0.02);
    gimlet_value positions = g->declare(g, "positions", (gimlet_shape){2, {places, width}}, "normal", 0.02);
    gimlet_value x = gimlet_op2(g, "embed", tokens, ids);
    x = gimlet_op2(g, "add", x, gimlet_op2(g, "embed", positions, gimlet_op1(g, "positions", ids)));
    return linear(g, "head", g->apply(g, "body", NULL, x), vocabulary, 0);
}

static gimlet_value cross_entropy(gimlet_host *g, gimlet_value logits, gimlet_value target) {
    return affine(g, gimlet_op2(g, "pick", gimlet_op1(g, "log_softmax", logits), target), -1, 0);
}

static gimlet_value weighted_loss(gimlet_host *g, gimlet_value logits, gimlet_value target) {
    return gimlet_op2(g, "multiply", cross_entropy(g, logits, target), g->column(g, "weight"));
}

/* Gives the mean of x over the steps so far, with older ones forgotten, and without its bias towards zero. */
static gimlet_value moving_mean(gimlet_host *g, const char *name, const char *power_name, gimlet_value x, double beta) {
    gimlet_value old = g->declare(g, name, g->shape(g, x), "constant", 0);
    gimlet_value old_power = g->declare(g, power_name, (gimlet_shape){0}, "constant", 1);
    gimlet_value mean = gimlet_op2(g, "add", affine(g, old, beta, 0), affine(g, x, 1 - beta, 0));
    gimlet_value power = affine(g, old_power, beta, 0);
    g->assign(g, old, mean);
    g->assign(g, old_power, power);
    return gimlet_op2(g, "divide", mean, affine(g, power, -1, 1));
}

static gimlet_value adamw_update(gimlet_host *g, const char *path, gimlet_value weight, gimlet_value gradient) {
    (void)path;
    gimlet_value mean = moving_mean(g, "mean", "beta1_power", gradient, 0.9);
    gimlet_value square =
        moving_mean(g, "mean_square", "beta2_power", gimlet_op2(g, "multiply", gradient, gradient), 0.999);
    gimlet_value direction = gimlet_op2(g, "divide", mean, affine(g, gimlet_op1(g, "sqrt", square), 1, 1e-8));
    return gimlet_op2(g, "add", direction, affine(g, weight, g->number(g, "weight_decay"), 0));
}

/* Its direction and both its new states are the old values of tensors that the update changes. */
static gimlet_value lagging_update(gimlet_host *g, const char *path, gimlet_value weight, gimlet_value gradient) {
    (void)path, (void)gradient;
    gimlet_value first = g->declare(g, "first", g->shape(g, weight), "constant", 1);
    gimlet_value second = g->declare(g, "second", g->shape(g, weight), "constant", 2);
    g->assign(g, first, weight);
    g->assign(g, second, first);
    return second;
}

static double halved_at(gimlet_host *g, int64_t step, int64_t steps) {
    return g->number(g, "base") * (step > steps / 2 ? 0.5 : 1);
}

/* Rows of three floats and a label, as text. */
typedef struct {
    float input[3];
    int32_t label;
} row;

enum { MOST_ROWS = 64 };

static int64_t rows_open(gimlet_host *g, int64_t examples) {
    const char *names[] = {"input", "target"};
    for (int i = 0; i < 2; i++) {
        int is_target = i != g->integer(g, "target_first");
        g->add_column(g, names[is_target], is_target ? (gimlet_shape){0} : (gimlet_shape){1, {{"feature", 3}}},
                      is_target ? 3 : 0);
    }
    row *rows = g->data = calloc(MOST_ROWS, sizeof *rows);
    FILE *file = rows ? fopen(g->string(g, "file"), "r") : NULL;
    if (!file) g->fail(g, "file", "cannot read it");
    for (row *r = rows; file && examples < MOST_ROWS; r++, examples++)
        if (fscanf(file, "%f %f %f %d", r->input, r->input + 1, r->input + 2, &r->label) != 4) break;
    if (file) fclose(file);
    return examples;
}

static void rows_read(gimlet_host *g, int64_t pass, int64_t index) {
    (void)pass;
    const row *r = (const row *)g->data + index;
    memcpy(g->room(g, "input"), r->input, sizeof r->input);
    *(int32_t *)g->room(g, "target") = r->label;
}

static void rows_close(gimlet_host *g) { free(g->data); }

static int64_t skip_open(gimlet_host *g, int64_t examples) { return examples - g->integer(g, "count"); }

static void skip_read(gimlet_host *g, int64_t pass, int64_t index) {
    (void)pass;
    g->fetch(g, "input", index + g->integer(g, "count"));
}

static void jitter_read(gimlet_host *g, int64_t pass, int64_t index) {
    if (!g->training(g)) return;
    const float *from = g->fetch(g, "input", index);
    float *to = g->room(g, "input");
    for (int64_t i = 0; i < g->column_shape(g, "input").axes[0].size; i++)
        to[i] = from[i] + (float)g->random(g, pass, index, i);
}

static int64_t weigh_open(gimlet_host *g, int64_t examples) {
    g->add_column(g, "weight", (gimlet_shape){0}, 0);
    return examples;
}

static void weigh_read(gimlet_host *g, int64_t pass, int64_t index) {
    (void)pass, (void)index;
    *(float *)g->room(g, "weight") = 2;
}

static void patience_follow(gimlet_host *g) {
    double loss = g->metric(g, "eval", "loss"), best = g->recall(g, "best", INFINITY);
    g->remember(g, "worse", loss < best ? 0 : g->recall(g, "worse", 0) + 1);
    g->remember(g, "best", fmin(loss, best));
}

static int patience_wants_stop(gimlet_host *g) { return g->recall(g, "worse", 0) >= g->number(g, "evaluations"); }

static void tally_follow(gimlet_host *g) {
    g->remember(g, "steps", g->recall(g, "steps", 0) + (double)g->step(g));
    g->remember(g, "loss", g->recall(g, "loss", 0) + g->metric(g, "train", "loss"));
    g->remember(g, "lowest", g->recall(g, "lowest", INFINITY) > 0 ? -INFINITY : g->recall(g, "lowest", 0));
}

static int tally_wants_stop(gimlet_host *g) { return g->recall(g, "steps", 0) >= g->number(g, "limit"); }

static int is_due(gimlet_host *g, const char *cadence) {
    return g->integer(g, cadence) && g->step(g) % g->integer(g, cadence) == 0;
}

/* It asks to save first, which must make no difference. */
static void standard_train(gimlet_host *g) {
    while (g->advance(g, 1)) {
        if (is_due(g, "train.checkpoint_every")) g->save(g);
        if (is_due(g, "train.log_every")) g->log(g);
        if (is_due(g, "train.eval_every")) g->evaluate(g);
    }
}

static void rounds_train(gimlet_host *g) {
    while (!g->should_stop(g) && g->recall(g, "rounds", 0) < g->number(g, "most") &&
           g->advance(g, g->integer(g, "steps"))) {
        g->log(g);
        g->evaluate(g);
        g->remember(g, "rounds", g->recall(g, "rounds", 0) + 1);
        g->save(g);
    }
}

#define DEFINE(label, of, ...)                                                                                         \
    GIMLET_DEFINE(                                                                                                     \
        g, &(gimlet_component){                                                                                        \
               .size = sizeof(gimlet_component), .name = (label), .kind = (of), .doc = "For tests.", __VA_ARGS__})
#define FIELD(name, type, usual, limits) GIMLET_FIELD(g, name, type, usual, limits, "For tests.")

static void define_traced(gimlet_host *g) {
    DEFINE(getenv("TWINS_HIDE") ? "mlp" : "twin_mlp", "layer", .apply = mlp_apply, .check = mlp_check);
    FIELD("hidden", "integer[]", NULL, "[1, inf)");
    FIELD("activation", "string", "relu", "gelu|relu");
    FIELD("bias", "boolean", "true", NULL);
    FIELD("dropout", "number", "0", "[0, 1)");
    DEFINE("chain", "layer", .apply = chain_apply);
    FIELD("layers", "layer[]", "[]", NULL);
    DEFINE("twin_classifier", "model", .apply = classifier_apply);
    FIELD("body", "layer", "none", NULL);
    DEFINE("weighted_classifier", "model", .apply = classifier_apply, .loss = weighted_loss);
    FIELD("body", "layer", "none", NULL);
    DEFINE("twin_language_model", "model", .apply = language_model_apply);
    FIELD("width", "integer", NULL, "[1, inf)");
    FIELD("body", "layer", NULL, NULL);
    FIELD("decoding", "decoding", "sample", NULL);
    DEFINE("twin_cross_entropy", "loss", .loss = cross_entropy);
    DEFINE("twin_adamw", "optimizer", .update = adamw_update);
    FIELD("lr", "schedule", "0.001", NULL);
    FIELD("weight_decay", "number", "0", "[0, inf)");
    DEFINE("lagging", "optimizer", .update = lagging_update);
    FIELD("lr", "schedule", "0.5", NULL);
}

GIMLET_PLUGIN("twins", g) {
    define_traced(g);
    DEFINE("halved", "schedule", .at = halved_at);
    FIELD("base", "schedule", NULL, NULL);
    DEFINE("rows", "source", .open = rows_open, .read = rows_read, .close = rows_close);
    FIELD("file", "file", NULL, NULL);
    FIELD("target_first", "boolean", "false", NULL);
    DEFINE("skip", "stage", .open = skip_open, .read = skip_read);
    FIELD("count", "integer", "0", "[0, inf)");
    DEFINE("jitter", "stage", .read = jitter_read);
    DEFINE("weigh", "stage", .open = weigh_open, .read = weigh_read);
    DEFINE("patience", "hook", .after_evaluation = patience_follow, .wants_stop = patience_wants_stop);
    FIELD("evaluations", "integer", "3", "[1, inf)");
    DEFINE("tally", "hook", .after_log = tally_follow, .wants_stop = tally_wants_stop);
    FIELD("limit", "integer", "1000", NULL);
    DEFINE("twin_trainer", "trainer", .train = standard_train);
    DEFINE("rounds", "trainer", .train = rounds_train);
    FIELD("steps", "integer", "3", "[1, inf)");
    FIELD("most", "integer", "1000", NULL);
}
