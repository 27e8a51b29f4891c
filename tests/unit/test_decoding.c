/* Sampling, and decoding through the key/value cache against running the whole sequence. */
#include <string.h>

#include "bindings/lua/experiment.h"
#include "core/train/train.h"
#include "models/decoding/decoder.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

enum { CONTEXT = 21, VOCABULARY = 13, LONGEST = 60 };

static gm_pool pool;

static const gm_train *load(const char *more, gm_experiment **experiment) {
    const char *text =
        gm_pool_format(&pool,
                       "train.steps = 1\n"
                       "train.data = synthetic { shape = { 1 }, vocabulary_size = 2 } | batch { size = 1 }\n"
                       "train.model = language_model { width = 8, body = transformer { layers = 2 } }\n%s",
                       more);
    gm_text problems = {0};
    if (gm_experiment_load(&(gm_experiment_request){.text = text, .text_name = "test"}, experiment, &problems) != GM_OK)
        fail_msg("%s", gm_text_get(&problems));
    gm_text_free(&problems);
    return gm_experiment_train(*experiment)->self;
}

static const gm_data_spec spec = {
    .count = 2,
    .columns = {{.name = "input", .type = {GM_I32, 1, {{"length", CONTEXT}}}, .classes = VOCABULARY},
                {.name = "target", .type = {GM_I32, 1, {{"length", CONTEXT}}}, .classes = VOCABULARY}}};

static void trace_loss(const void *context, gm_graph *g, const gm_val *in) {
    const gm_object *model = context;
    gm_output(g, "loss",
              ((const gm_model_methods *)model->component->methods)->objective(model->self, g, &spec, in).loss);
}

/* The token with the lowest training loss after these: no cache is involved. */
static int32_t likeliest_after(gm_engine *engine, const gm_object *model, int32_t *tokens, int64_t count) {
    int32_t targets[CONTEXT], best = 0;
    memset(targets, -1, sizeof targets);
    gm_type type = GM_TYPE(GM_I32, {"batch", 1}, {"length", count});
    float lowest = INFINITY;
    for (int32_t token = 0; token < VOCABULARY; token++) {
        targets[count - 1] = token;
        gm_array in[] = {{type, tokens}, {type, targets}};
        float loss = *(float *)run_job(engine, (gm_job){trace_loss, model, in, 2}).arrays[0].data;
        if (loss < lowest) best = token;
        lowest = fminf(lowest, loss);
    }
    return best;
}

/* Large weights, so that attention to earlier tokens decides the output. */
static void randomize(gm_engine *engine, const gm_object *model) {
    gm_error err;
    gm_array in[2] = {{.type = GM_TYPE(GM_I32, {"batch", 1}, {"length", 1})}};
    in[1] = in[0];
    const gm_plan *plan;
    assert_ok(gm_engine_plan(engine, (gm_job){trace_loss, model, in, 2}, &plan, &err), &err);
    assert_ok(gm_engine_allocate(engine, &err), &err);
    for (size_t i = 0; i < engine->variables.all.count; i++) {
        gm_variable *variable = engine->variables.all.items[i];
        if (variable->tensor.type.rank == 2) variable->init = (gm_init){GM_INIT_NORMAL, 1};
    }
    assert_ok(gm_variables_initialize(&engine->variables, &err), &err);
}

static void check_greedy(gm_predictor *predictor, gm_engine *reference, const gm_object *model, int64_t prompt_length) {
    gm_error err;
    int32_t tokens[2 * LONGEST];
    for (int i = 0; i < prompt_length; i++) tokens[i] = (int32_t)(gm_random_bits(5, i) % VOCABULARY);
    gm_example example = {.columns = (gm_array[2]){{GM_TYPE(GM_I32, {"length", prompt_length}), tokens}}};
    gm_prediction answer;
    gm_questions questions = {&example, &answer, 1, 1};
    assert_ok(((const gm_model_methods *)model->component->methods)->predict(predictor, questions, &err), &err);
    gm_sequence prediction = answer.sequences[0];
    assert_int_equal(prediction.count, 40);
    int64_t first = GM_MAX(prompt_length - CONTEXT, 0);
    int changes = 0;
    for (int64_t i = 0, count = prompt_length; i < prediction.count; i++, count++) {
        if (count - first > CONTEXT) first = count - CONTEXT / 2;
        tokens[count] = likeliest_after(reference, model, tokens + first, count - first);
        assert_int_equal(prediction.ids[i], tokens[count]);
        changes += tokens[count] != tokens[count - 1];
    }
    assert_true(changes > 5);
}

static void test_cached_decoding_equals_uncached(void **state) {
    (void)state;
    const char *const variants[] = {
        "", "transformer.block = shared(block {})",
        "language_model.positions, language_model.width, attention.heads = 'sinusoidal', 9, 3"};
    const int64_t prompts[] = {LONGEST, 1, 7, CONTEXT};
    for (size_t v = 0; v < GM_COUNT(variants); v++) {
        gm_experiment *experiment;
        const char *more = gm_pool_format(&pool, "sample.temperature, sample.tokens = 0, 40\n%s", variants[v]);
        const gm_object *model = load(more, &experiment)->model;
        gm_engine engine = open_engine((engine_setup){.cuda = testing_cuda()});
        gm_engine reference = open_engine((engine_setup){0});
        randomize(&engine, model);
        randomize(&reference, model);
        gm_predictor predictor = {.self = model->self, .spec = &spec, .engine = &engine};
        for (size_t p = 0; p < GM_COUNT(prompts); p++) check_greedy(&predictor, &reference, model, prompts[p]);
        gm_predictor_free(&predictor);
        close_engine(&engine);
        close_engine(&reference);
        gm_experiment_free(experiment);
    }
}

static gm_status fixed_logits(void *context, int32_t *tokens, int64_t count, gm_logits *logits, gm_error *err) {
    (void)tokens, (void)count, (void)err;
    const float odds[] = {2, 4, 1, 3};
    *logits = (gm_logits){context, GM_COUNT(odds)};
    for (size_t i = 0; i < GM_COUNT(odds); i++) logits->values[i] = logf(odds[i]);
    return GM_OK;
}

static void check_shares(const char *settings, const double expected[4]) {
    gm_experiment *experiment;
    load(gm_pool_format(&pool, "sample.tokens = 20000\n%s", settings), &experiment);
    const gm_instance *model = ((const gm_train *)gm_experiment_train(experiment)->self)->model->instance;
    size_t field = 0;
    while (strcmp(model->component->fields[field].name, "decoder") != 0) field++;
    gm_error err;
    gm_object *decoder;
    assert_ok(gm_build(&pool, model->values[field].instance, &decoder, &err), &err);
    gm_decoding decoding = {.prompt = &(int32_t){0},
                            .prompt_length = 1,
                            .classes = 4,
                            .next_logits = fixed_logits,
                            .context = (float[4]){0},
                            .key = 1,
                            .pool = &pool};
    gm_sequence drawn;
    assert_ok(((const gm_decoder_methods *)gm_sample.methods)->decode(decoder->self, &decoding, &drawn, &err), &err);
    double shares[4] = {0};
    for (int64_t i = 0; i < drawn.count; i++) shares[drawn.ids[i]] += 1.0 / (double)drawn.count;
    for (int i = 0; i < 4; i++) assert_true(fabs(shares[i] - expected[i]) <= (expected[i] > 0 ? 0.012 : 0));
    gm_experiment_free(experiment);
}

static void test_sampling_follows_the_probabilities(void **state) {
    (void)state;
    check_shares("", (double[]){0.2, 0.4, 0.1, 0.3});
    check_shares("sample.temperature = 0.5", (double[]){4 / 30.0, 16 / 30.0, 1 / 30.0, 9 / 30.0});
    check_shares("sample.top_k = 2", (double[]){0, 4 / 7.0, 0, 3 / 7.0});
    check_shares("sample.temperature = 0", (double[]){0, 1, 0, 0});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_cached_decoding_equals_uncached),
                                       cmocka_unit_test(test_sampling_follows_the_probabilities)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gm_pool_free(&pool);
    return failures;
}
