/* Decoding through the caches, against the training loss of whole sequences; and the decoders on made-up logits. */
#include <stdlib.h>
#include <string.h>

#include "bindings/lua/experiment.h"
#include "core/train/train.h"
#include "models/decoding/decoder.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

enum { CONTEXT = 21, VOCABULARY = 13, LONGEST = 60, FEW = 4, END = 2 };

static gm_pool pool;
static const gm_array no_target;

#define LANGUAGE_MODEL "train.model = language_model { width = 8, body = transformer { layers = 2 } }\n"
#define TRANSLATOR                                                                                                     \
    "train.model = encoder_decoder { width = 8, encoder = transformer { layers = 1 },\n"                               \
    "  decoder = transformer { layers = 2, block = block { cross_attention = attention {} } } }\n"

static const gm_object *load(const char *more, gm_experiment **experiment) {
    const char *text = gm_pool_format(
        &pool, "train.steps = 1\ntrain.data = synthetic { shape = { 1 }, vocab_size = 2 } | batch { size = 1 }\n%s",
        more);
    gm_text problems = {0};
    if (gm_experiment_load(&(gm_experiment_request){.text = text, .text_name = "test"}, experiment, &problems) != GM_OK)
        fail_msg("%s", gm_text_get(&problems));
    gm_text_free(&problems);
    return ((const gm_train *)gm_experiment_train(*experiment)->self)->model;
}

static const gm_data_spec running_text = {
    .count = 2,
    .columns = {{.name = "input", .type = {GM_I32, 1, {{"length", CONTEXT}}}, .classes = VOCABULARY},
                {.name = "target", .type = {GM_I32, 1, {{"length", CONTEXT}}}, .classes = VOCABULARY}}};

static const gm_vocabulary few_tokens = {.count = FEW, .unknown = -1, .start = 1, .end = END};
static const gm_data_spec pairs = {
    .count = 2,
    .columns = {{.name = "input", .type = {GM_I32, 1, {{"length", CONTEXT}}}, .classes = VOCABULARY, .ragged = true},
                {.name = "target",
                 .type = {GM_I32, 1, {{"length", CONTEXT}}},
                 .classes = FEW,
                 .vocabulary = &few_tokens,
                 .ragged = true}}};

/* A model twice, with the same weights: to predict, and on the CPU to give losses. It must not move. */
typedef struct {
    gm_experiment *experiment;
    const gm_object *model;
    gm_engine engine, reference;
    gm_predictor predictor;
} rig;

static void trace_loss(const void *context, gm_graph *g, const gm_val *in) {
    const rig *r = context;
    const gm_model_methods *methods = r->model->component->methods;
    gm_output(g, "loss", methods->objective(r->model->self, g, r->predictor.spec, in).loss);
}

/* Large weights, so that attention to earlier tokens decides the output. */
static void randomize(rig *r, gm_engine *engine, double deviation) {
    gm_error err;
    gm_array in[2] = {{.type = GM_TYPE(GM_I32, {"batch", 1}, {"length", 1})}};
    in[1] = in[0];
    const gm_plan *plan;
    assert_ok(gm_engine_plan(engine, (gm_job){trace_loss, r, in, 2}, &plan, &err), &err);
    assert_ok(gm_engine_allocate(engine, &err), &err);
    for (size_t i = 0; i < engine->variables.all.count; i++) {
        gm_variable *variable = engine->variables.all.items[i];
        if (variable->tensor.type.rank == 2) variable->init = (gm_init){GM_INIT_NORMAL, deviation};
    }
    assert_ok(gm_variables_initialize(&engine->variables, &err), &err);
}

static void open_rig(rig *r, const gm_data_spec *spec, const char *config) {
    r->model = load(config, &r->experiment);
    r->engine = open_engine((engine_setup){.cuda = testing_cuda()});
    r->reference = open_engine((engine_setup){0});
    r->predictor = (gm_predictor){.self = r->model->self, .spec = spec, .engine = &r->engine};
    randomize(r, &r->engine, spec == &pairs ? 0.5 : 1);
    randomize(r, &r->reference, spec == &pairs ? 0.5 : 1);
}

static void close_rig(rig *r) {
    gm_predictor_free(&r->predictor);
    close_engine(&r->engine);
    close_engine(&r->reference);
    gm_experiment_free(r->experiment);
}

static gm_array random_ids(int64_t length, gm_key key) {
    int32_t *ids = GM_NEW(&pool, int32_t, (size_t)length + LONGEST);
    for (int i = 0; i < length; i++) ids[i] = (int32_t)(gm_random_bits(gm_mix64(key), (uint32_t)i) % VOCABULARY);
    return (gm_array){GM_TYPE(GM_I32, {"length", length}), ids};
}

static gm_example example_of(gm_array input, gm_array target, int64_t number) {
    return (gm_example){gm_pool_copy(&pool, (gm_array[]){input, target}, 2 * sizeof input), number};
}

static gm_prediction *predict(rig *r, const gm_example *examples, int64_t count, int64_t batch_size) {
    gm_error err;
    gm_questions questions = {examples, GM_NEW(&pool, gm_prediction, (size_t)count), count, batch_size};
    assert_ok(((const gm_model_methods *)r->model->component->methods)->predict(&r->predictor, questions, &err), &err);
    return questions.predictions;
}

/* No cache is involved. */
static double loss_of(rig *r, const int32_t *input, int64_t length, const int32_t *target, int64_t target_length) {
    gm_array in[] = {{GM_TYPE(GM_I32, {"batch", 1}, {"length", length}), (void *)input},
                     {GM_TYPE(GM_I32, {"batch", 1}, {"length", target_length}), (void *)target}};
    return *(float *)run_job(&r->reference, (gm_job){trace_loss, r, in, 2}).arrays[0].data;
}

static double loss_after(rig *r, const int32_t *tokens, int64_t count, int32_t next) {
    int32_t targets[CONTEXT];
    memset(targets, -1, sizeof targets);
    targets[count - 1] = next;
    return loss_of(r, tokens, count, targets, count);
}

/* Checks the score, and for greedy decoding that no token is likelier than each one. Gives how often they change. */
static int check_continuation(rig *r, gm_array prompt, gm_sequence sequence, bool greedy) {
    int32_t *tokens = prompt.data;
    int64_t count = gm_elements(&prompt.type), first = GM_MAX(count - CONTEXT, 0);
    int changes = 0;
    double score = 0;
    for (int64_t i = 0; i < sequence.count; i++, count++) {
        if (count - first > CONTEXT) first = count - CONTEXT / 2;
        double loss = loss_after(r, tokens + first, count - first, sequence.ids[i]);
        for (int32_t other = 0; greedy && other < VOCABULARY; other++)
            assert_true(loss <= loss_after(r, tokens + first, count - first, other));
        score -= loss;
        tokens[count] = sequence.ids[i];
        changes += tokens[count] != tokens[count - 1];
    }
    assert_true(fabs(sequence.score - score) < 5e-3);
    return changes;
}

static void test_cached_decoding_equals_uncached(void **state) {
    (void)state;
    const char *const variants[] = {
        "train.model.decoding = beam_search { max_tokens = 40, beam_width = 3, n_best = 3 }", "",
        "transformer.block = shared(block {})",
        "language_model.positions, language_model.width, attention.heads = 'sinusoidal', 9, 3"};
    const int64_t lengths[] = {LONGEST, 1, 7, CONTEXT};
    for (size_t v = 0; v < GM_COUNT(variants); v++) {
        rig r;
        open_rig(
            &r, &running_text,
            gm_pool_format(&pool, LANGUAGE_MODEL "train.model.decoding = greedy { max_tokens = 40 }\n%s", variants[v]));
        gm_example examples[GM_COUNT(lengths)];
        for (size_t i = 0; i < GM_COUNT(lengths); i++)
            examples[i] = example_of(random_ids(lengths[i], i), no_target, 0);
        const gm_prediction *all = predict(&r, examples, GM_COUNT(lengths), 2);
        int changes = 0;
        for (size_t i = 0; i < GM_COUNT(lengths); i++) {
            assert_int_equal(all[i].sequences->count, 40);
            for (int64_t n = 0; n < all[i].count; n++)
                changes += check_continuation(&r, examples[i].columns[0], all[i].sequences[n], v > 0);
        }
        assert_true(changes > 20);
        close_rig(&r);
    }
}

typedef struct {
    int32_t ids[FEW];
    int count; /* With the end, if it has one. */
    double score, rank;
} candidate;

static int by_rank(const void *a, const void *b) {
    return ((const candidate *)a)->rank < ((const candidate *)b)->rank ? 1 : -1;
}

/* All sequences of at most FEW tokens that end with END or have that many, best first. */
static int list_all(rig *r, gm_array source, int least, double alpha, candidate *all) {
    int count = 0;
    for (int code = 0; code < 1 << 2 * FEW; code++) {
        candidate c = {0};
        while (c.count < FEW && (c.count == 0 || c.ids[c.count - 1] != END)) {
            c.ids[c.count] = code >> 2 * c.count & 3;
            c.count++;
        }
        if (code >> 2 * c.count || (c.ids[c.count - 1] == END && c.count <= least)) continue;
        c.score = -loss_of(r, source.data, gm_elements(&source.type), c.ids, c.count);
        c.rank = c.score / pow((5.0 + GM_MIN(c.count, FEW - 1) + 1) / 6, alpha); /* As in the last step. */
        all[count++] = c;
    }
    qsort(all, (size_t)count, sizeof *all, by_rank);
    return count;
}

static void check_exhaustive(int least, double alpha, int expected) {
    rig r;
    open_rig(&r, &pairs,
             gm_pool_format(&pool,
                            TRANSLATOR
                            "train.model.decoding = beam_search { beam_width = 121, n_best = 121, max_tokens = 4, "
                            "min_tokens = %d, length_penalty = %g }",
                            least, alpha));
    gm_example examples[] = {example_of(random_ids(5, 1), no_target, 0), example_of(random_ids(9, 2), no_target, 1)};
    const gm_prediction *found = predict(&r, examples, 2, 2);
    for (int e = 0; e < 2; e++) {
        candidate all[121];
        assert_int_equal(list_all(&r, examples[e].columns[0], least, alpha, all), expected);
        for (int i = 0; i < expected; i++) {
            const gm_sequence *sequence = &found[e].sequences[i];
            assert_int_equal(sequence->count, all[i].count - (all[i].ids[all[i].count - 1] == END));
            assert_memory_equal(sequence->ids, all[i].ids, (size_t)sequence->count * sizeof(int32_t));
            assert_true(fabs(sequence->score - all[i].score) < 1e-4);
        }
        for (int i = expected; i < 121; i++) assert_true(found[e].sequences[i].score == -INFINITY);
    }
    close_rig(&r);
}

static void test_a_wide_beam_equals_exhaustive_search(void **state) {
    (void)state;
    check_exhaustive(0, 0, 1 + 3 + 9 + 27 + 81);
    check_exhaustive(2, 1.5, 9 + 27 + 81);
}

static void test_given_targets_are_scored_as_in_training(void **state) {
    (void)state;
    rig r;
    open_rig(&r, &pairs, TRANSLATOR);
    int32_t ids[][5] = {{3, 0, 1, 3, END}, {END}, {1, END}};
    const int64_t counts[] = {4, 0, 1};
    gm_example examples[3];
    for (int i = 0; i < 3; i++)
        examples[i] =
            example_of(random_ids(3 + i, (gm_key)i), (gm_array){GM_TYPE(GM_I32, {"length", counts[i]}), ids[i]}, i);
    const gm_prediction *found = predict(&r, examples, 3, 4);
    for (int i = 0; i < 3; i++) {
        const int32_t *source = examples[i].columns[0].data;
        assert_true(fabs(found[i].sequences->score + loss_of(&r, source, 3 + i, ids[i], counts[i] + 1)) < 1e-4);
        double sum = 0;
        for (int64_t n = 0; n < counts[i]; n++) {
            sum += found[i].sequences->token_scores[n];
            assert_true(fabs(sum + loss_of(&r, source, 3 + i, ids[i], n + 1)) < 1e-4);
        }
    }
    close_rig(&r);
}

static int64_t cache_bytes(const gm_engine *engine) {
    int64_t bytes = 0;
    for (size_t i = 0; i < engine->variables.all.count; i++)
        if (engine->variables.all.items[i]->role == GM_ROLE_BUFFER)
            bytes += gm_bytes(&engine->variables.all.items[i]->tensor.type);
    return bytes;
}

static void test_many_shapes_need_few_plans_and_caches(void **state) {
    (void)state;
    enum { MOST = 8 };
    rig r;
    open_rig(&r, &pairs, TRANSLATOR "train.model.decoding = greedy { max_tokens = 2, min_tokens = 2 }");
    gm_example examples[MOST];
    int64_t of_largest = 0;
    for (int64_t length = LONGEST; length > 0; length -= testing_cuda() ? 15 : 1) {
        for (int i = 0; i < MOST; i++) examples[i] = example_of(random_ids(length, (gm_key)i), no_target, i);
        predict(&r, examples, MOST - (LONGEST - length) % MOST, MOST);
        if (!of_largest) of_largest = cache_bytes(&r.engine);
    }
    assert_in_range(cache_bytes(&r.engine), of_largest + 1, 4 * of_largest);
    assert_in_range(r.engine.programs.count, 3, 1 + 2 * 3 * 4); /* First and later steps, 3 widths, 4 batch sizes. */
    close_rig(&r);
}

/* A decoder on odds that depend only on a row's last token. The first row of odds is for the start. */
typedef struct {
    gm_decoding decoding;
    const float (*odds)[FEW];
    int64_t beams, steps;
    float logits[FEW][FEW];
} chain;

static gm_status chain_step(gm_decoding *d, gm_error *err) {
    (void)err;
    chain *c = (chain *)d;
    for (int64_t row = 0; row < c->beams; row++) {
        const float *odds = c->odds[c->steps ? d->chosen[row] + 1 : 0];
        for (int i = 0; i < FEW; i++) c->logits[row][i] = logf(odds[i]);
        d->candidates[row] = (gm_candidates){{c->logits[row], FEW}, NULL, logf(odds[0] + odds[1] + odds[2] + odds[3])};
    }
    c->steps++;
    return GM_OK;
}

static const gm_sequence *decode_chain(const char *settings, const float odds[][FEW], int32_t end) {
    gm_experiment *experiment;
    const gm_instance *model =
        load(gm_pool_format(&pool, LANGUAGE_MODEL "train.model.decoding = %s", settings), &experiment)->instance;
    gm_error err;
    gm_object *decoder;
    assert_ok(gm_build(&pool, model->values[gm_find_field(model->component, "decoding")].instance, &decoder, &err),
              &err);
    const gm_decoder_methods *methods = decoder->component->methods;
    gm_search search = methods->search(decoder->self);
    chain c = {{1, search.tokens, end, &(gm_key){1}, chain_step, (gm_candidates[FEW]){0}, (int32_t[FEW]){0},
                (int32_t[FEW]){0}, GM_NEW(&pool, gm_sequence, FEW), .lasting = &pool},
               odds,
               .beams = search.beams};
    assert_ok(methods->decode(decoder->self, &c.decoding, &err), &err);
    gm_pool_free(&c.decoding.scratch);
    gm_experiment_free(experiment);
    return c.decoding.sequences;
}

static void check_shares(const char *settings, int32_t end, const double expected[FEW]) {
    const float odds[][FEW] = {{2, 4, 1, 3}, {2, 4, 1, 3}, {2, 4, 1, 3}, {2, 4, 1, 3}, {2, 4, 1, 3}};
    const gm_sequence *drawn =
        decode_chain(gm_pool_format(&pool, "sample { max_tokens = 20000, %s }", settings), odds, end);
    assert_int_equal(drawn->count, 20000);
    double shares[FEW] = {0};
    for (int64_t i = 0; i < drawn->count; i++) shares[drawn->ids[i]] += 1.0 / (double)drawn->count;
    for (int i = 0; i < FEW; i++) assert_true(fabs(shares[i] - expected[i]) <= (expected[i] > 0 ? 0.012 : 0));
}

static void test_sampling_follows_the_probabilities(void **state) {
    (void)state;
    check_shares("", -1, (double[]){0.2, 0.4, 0.1, 0.3});
    check_shares("temperature = 0.5", -1, (double[]){4 / 30.0, 16 / 30.0, 1 / 30.0, 9 / 30.0});
    check_shares("top_k = 2", -1, (double[]){0, 4 / 7.0, 0, 3 / 7.0});
    check_shares("temperature = 0", -1, (double[]){0, 1, 0, 0});
    check_shares("top_k = 2, min_tokens = 20000", 1, (double[]){0.4, 0, 0, 0.6});
}

/* `expected` has a digit for each id. */
static void check_sequence(gm_sequence sequence, const char *expected, double probability) {
    assert_int_equal(sequence.count, strlen(expected));
    for (int64_t i = 0; i < sequence.count; i++) assert_int_equal(sequence.ids[i], expected[i] - '0');
    assert_true(fabs(sequence.score - log(probability)) < 1e-6);
}

static void test_a_finished_hypothesis_keeps_its_score_and_can_be_displaced(void **state) {
    (void)state;
    /* The empty sequence is second after one step, and first after two. */
    const float odds[][FEW] = {{55, 1, 40, 4}, {1, 38, 1, 60}, {1, 1, 97, 1}, {1, 1, 1, 1}, {2, 2, 95, 1}};
    check_sequence(*decode_chain("greedy {}", odds, END), "03", 0.55 * 0.6 * 0.95);
    check_sequence(*decode_chain("greedy { max_tokens = 1 }", odds, END), "0", 0.55);
    check_sequence(*decode_chain("greedy { min_tokens = 3 }", odds, END), "0303", 0.55 * 0.6 * 0.02 * 0.6 * 0.95);
    const gm_sequence *best = decode_chain("beam_search { beam_width = 2, n_best = 2 }", odds, END);
    check_sequence(best[0], "", 0.4);
    check_sequence(best[1], "03", 0.55 * 0.6 * 0.95);
    /* In the last step, log 0.4 / (7/6)^2 = -0.673 and log 0.3135 / (8/6)^2 = -0.652. */
    best = decode_chain("beam_search { beam_width = 2, n_best = 2, length_penalty = 2 }", odds, END);
    check_sequence(best[0], "03", 0.55 * 0.6 * 0.95);
    check_sequence(best[1], "", 0.4);

    const float displacing[][FEW] = {{80, 1, 18, 1}, {1, 40, 1, 58}, {1, 1, 97, 1}, {1, 1, 1, 1}, {2, 2, 95, 1}};
    best = decode_chain("beam_search { beam_width = 2, n_best = 2 }", displacing, END);
    check_sequence(best[0], "03", 0.8 * 0.58 * 0.95);
    check_sequence(best[1], "01", 0.8 * 0.4 * 0.97);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cached_decoding_equals_uncached),
        cmocka_unit_test(test_a_wide_beam_equals_exhaustive_search),
        cmocka_unit_test(test_given_targets_are_scored_as_in_training),
        cmocka_unit_test(test_many_shapes_need_few_plans_and_caches),
        cmocka_unit_test(test_sampling_follows_the_probabilities),
        cmocka_unit_test(test_a_finished_hypothesis_keeps_its_score_and_can_be_displaced)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gm_pool_free(&pool);
    return failures;
}
