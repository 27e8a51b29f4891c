/* What `gimlet show` prints of a config drawn at random must load back as the same config. GIMLET_TEST_CONFIGS says
 * how many. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/random.h"
#include "tests/support/toys.h"

enum { USUAL_CONFIGS = 150, MOST_DEPTH = 3, NAMED = 3 };

typedef struct {
    gm_key key;
    gm_text text;
    int layers; /* Of the macros LAYER_0, LAYER_1, ..., so many can be used. */
} writer;

static uint64_t draw_bits(writer *w) { return w->key = gm_key_with(w->key, 1); }
static int draw(writer *w, size_t choices) { return (int)(draw_bits(w) % choices); }

#define ADD(w, ...) gm_text_add(&(w)->text, __VA_ARGS__)
#define ONE_OF(w, ...) ((const char *[]){__VA_ARGS__})[draw(w, GM_COUNT(((const char *[]){__VA_ARGS__})))]

static gm_label draw_string(writer *w) {
    gm_label string = {""};
    for (int left = draw(w, 5); left > 0; left--) {
        char byte[] = {(char)(1 + draw(w, 255)), 0};
        const char *piece = ONE_OF(w, byte, byte, "\"", "'", "\\", "\n", "\r", "\t1", "]]", "--", "é", "\u2028",
                                   "\uFEFF", "\xED\xA0\x80", "\xE2\x82", "%s", "none", "end", "\nmacros_applied()\n",
                                   "a string that is long enough for the line to be wrapped");
        string = gm_format("%s%s", string.text, piece);
    }
    return string;
}

/* Each byte by its number, which is not how gimlet writes them. */
static void add_string(writer *w, gm_label string) {
    ADD(w, "'");
    for (const char *c = string.text; *c; c++) ADD(w, "\\%03d", (unsigned char)*c);
    ADD(w, "'");
}

static double draw_real(writer *w) {
    static const double odd[] = {0.0, -0.0, 0.1, 1e15, 1e22, 0x1p53, 0x1p63, -0x1p63, DBL_MAX, DBL_MIN, DBL_TRUE_MIN};
    uint64_t bits = draw_bits(w);
    double any;
    memcpy(&any, &bits, sizeof any);
    return isfinite(any) && draw(w, 2) ? any : odd[draw(w, GM_COUNT(odd))];
}

static void add_integer(writer *w) {
    gm_label any = gm_format("0x%" PRIx64, draw_bits(w));
    ADD(w, "%s", ONE_OF(w, any.text, "0", "-1", "1e3", "math.maxinteger", "math.mininteger", "(1 << 53) + 1"));
}

static void add_scope(writer *w) {
    ADD(w, "scope");
    for (int left = 1 + draw(w, 2); left > 0; left--) ADD(w, "%s", ONE_OF(w, ".a", ".b", ".eval", "['end']", ".A_1"));
}

static void add_layer(writer *w, int depth);

static void add_net(writer *w) {
    ADD(w, "net { hidden = { %s }, activation = '%s', ", ONE_OF(w, "", "WIDTH", "WIDTH * 2, 1e3, 1 << 62"),
        ONE_OF(w, "relu", "none"));
    ADD(w, "dropout = %a, name = ", (double)(draw_bits(w) >> 11) * 0x1p-53);
    add_string(w, draw_string(w));
    ADD(w, " }");
}

static void add_around(writer *w, const char *before, int depth, const char *after) {
    ADD(w, "%s", before);
    add_layer(w, depth + 1);
    ADD(w, "%s", after);
}

static void add_layer(writer *w, int depth) {
    switch (draw(w, depth < MOST_DEPTH ? 8 : 4)) {
    case 0: ADD(w, "%s {}", ONE_OF(w, "net", "tower", "builtin.attend")); break;
    case 1: add_net(w); break;
    case 2:
    case 3: ADD(w, "%s", w->layers ? gm_format("LAYER_%d", draw(w, (size_t)w->layers)).text : "net {}"); break;
    case 4: add_scope(w), add_around(w, "(", depth, ")"); break;
    case 5: add_around(w, "shared(", depth, ")"); break;
    case 6: add_around(w, "pair { teacher = ", depth, ", "), add_around(w, "student = ", depth, " }"); break;
    default:
        ADD(w, "stack { layers = { ");
        for (int left = draw(w, 4); left > 0; left--) add_around(w, "", depth, ", ");
        ADD(w, "} }");
    }
}

static void add_value(writer *w, int depth) {
    switch (draw(w, depth < MOST_DEPTH ? 8 : 5)) {
    case 0: ADD(w, "%s", ONE_OF(w, "true", "false", "none", "{}", "math.huge", "-math.huge", "mix | batch")); break;
    case 1: add_integer(w); break;
    case 2: ADD(w, "%a", draw_real(w)); break;
    case 3: add_string(w, draw_string(w)); break;
    case 4: add_layer(w, MOST_DEPTH - 1); break;
    default: {
        bool keyed = draw(w, 2);
        ADD(w, "{ ");
        for (int i = 0, count = 1 + draw(w, 3); i < count; i++) {
            if (keyed) ADD(w, "[%s] = ", ONE_OF(w, "'a'", "'end'", "'a b'", "''", "2", "-1", "0.5", "true", "'\\xff'"));
            add_value(w, depth + 1);
            ADD(w, ", ");
        }
        ADD(w, "}");
    }
    }
}

static void add_macros(writer *w) {
    ADD(w, "WIDTH = 3\n");
    for (; w->layers < NAMED; w->layers++) {
        ADD(w, "LAYER_%d = %s(", w->layers, ONE_OF(w, "", "shared", "shared"));
        add_layer(w, MOST_DEPTH - 1);
        ADD(w, ")\n");
    }
    for (int i = 0; i < NAMED; i++) {
        ADD(w, "VALUE_%d = ", i);
        add_value(w, 0);
        ADD(w, "\n");
    }
    if (draw(w, 2)) ADD(w, "WIDTH, NOTHING = 5, nil\n");
}

static void add_binding(writer *w) {
    if (draw(w, 3)) add_scope(w), ADD(w, ".");
    ADD(w, "%s\n", ONE_OF(w, "net.bias = false", "net.bias = true", "attend.heads = 2", "wave.warmup = WIDTH"));
}

static void add_statements(writer *w) {
    add_around(w, "train.model = pair { teacher = ", 0, ", ");
    add_around(w, "student = ", 0, " }\n");
    ADD(w, "local rows = %s(source { file = 'a' .. ", ONE_OF(w, "", "shared", "scope.a"));
    add_string(w, draw_string(w));
    ADD(w, ", ['until'] = ");
    add_integer(w);
    ADD(w, " })\ntrain.data = %s\n", ONE_OF(w, "rows", "rows | mix | mix", "scope.b(rows | batch { size = WIDTH })"));
    ADD(w, "train.eval_data = %s\n", ONE_OF(w, "none", "rows | batch {}", "shared(batch {}) | scope.a(mix {})"));
    ADD(w, "train.optimizer.lr = %s\n",
        ONE_OF(w, "0", "0.1", "scope.a(wave { peak = 1e-320 })", "shared(fixed { value = 1 })"));
    for (int left = draw(w, 3); left > 0; left--) add_binding(w);
}

static toy_result load_text(const char *text) { return toy_request((gm_experiment_request){.text = text}, ""); }

/* The text tells what is shared and in which scope. The JSON is written by other code. */
static void assert_same(const char *config, const toy_result *first, const toy_result *second) {
    gm_text texts[2] = {{0}};
    json_t *values[2];
    for (int i = 0; i < 2; i++) {
        const toy_result *result = i ? second : first;
        if (result->status != GM_OK) fail_msg("%s\n%s", gm_text_get(&result->errors), config);
        gm_experiment_text(result->experiment, &texts[i]);
        values[i] = gm_experiment_json(result->experiment);
    }
    bool same = strcmp(texts[0].bytes, texts[1].bytes) == 0 && json_equal(values[0], values[1]);
    if (!same) fprintf(stderr, "%s\nshows as\n%s\nand that as\n%s", config, texts[0].bytes, texts[1].bytes);
    assert_true(same);
    for (int i = 0; i < 2; i++) gm_text_free(&texts[i]), json_decref(values[i]);
}

/* False if the config is refused, as when a binding would level instances that differ. */
static bool check_config(uint64_t number) {
    writer w = {.key = gm_key_with(0, number)};
    gm_label tag = draw_string(&w);
    double decay = draw_real(&w);
    add_macros(&w);
    ADD(&w, "train.steps, train.optimizer, train.tags = WIDTH, adam { decay = %a }, { ", decay);
    add_string(&w, tag);
    ADD(&w, " }\n");
    add_statements(&w);
    toy_result first = load_text(w.text.bytes);
    bool accepted = first.status == GM_OK;
    if (accepted) {
        gm_text shown = {0};
        gm_experiment_text(first.experiment, &shown);
        toy_result second = load_text(shown.bytes);
        assert_same(w.text.bytes, &first, &second);
        const toy_train *train = gm_experiment_train(second.experiment)->self;
        assert_string_equal(train->tags.items[0], tag.text);
        assert_memory_equal(&((const toy_optimizer *)train->optimizer->self)->decay, &decay, sizeof decay);
        gm_text_free(&shown);
        toy_free(&second);
    }
    toy_free(&first);
    gm_text_free(&w.text);
    return accepted;
}

static void test_random_configs_are_shown_as_they_read_back(void **state) {
    (void)state;
    const char *asked = getenv("GIMLET_TEST_CONFIGS");
    uint64_t count = asked ? strtoull(asked, NULL, 10) : USUAL_CONFIGS, accepted = 0;
    for (uint64_t number = 0; number < count; number++) accepted += check_config(number);
    assert_in_range(accepted, count * 3 / 4, count);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_configs_are_shown_as_they_read_back)};
    return cmocka_run_group_tests(tests, toys_set_up, toys_tear_down);
}
