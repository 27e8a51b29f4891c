#include <math.h>

#include "core/ops/gradient.h"
#include "models/losses/loss.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

enum { ROWS = 2, CLASSES = 4, TEMPERATURE = 2 };

static void trace_distillation(const void *context, gm_graph *g, const gm_val *in) {
    (void)context;
    gm_val loss = gm_distillation_loss(g, in[0], in[1], in[2], TEMPERATURE);
    gm_gradient gradients[2];
    gm_output(g, "loss", loss);
    gm_backward(g, loss, in, 2, gradients);
    gm_output(g, "gradient", gradients[0].values);
    assert_int_equal(gradients[1].values.id, 0);
}

static double probability(const float *logits, int class) {
    double sum = 0;
    for (int i = 0; i < CLASSES; i++) sum += exp((double)logits[i] / TEMPERATURE);
    return exp((double)logits[class] / TEMPERATURE) / sum;
}

static void test_distillation_teaches_the_student_and_skips_padding(void **state) {
    (void)state;
    float student[ROWS][CLASSES] = {{2, 1, 0, -1}, {5, 0, 0, 1}}, teacher[ROWS][CLASSES] = {{0, 3, -INFINITY, 1}};
    int32_t labels[ROWS] = {0, -1};
    gm_type logits = GM_TYPE(GM_F32, {"batch", ROWS}, {"vocab", CLASSES});
    gm_array in[] = {{logits, student}, {logits, teacher}, {GM_TYPE(GM_I32, {"batch", ROWS}), labels}};
    gm_engine engine = open_engine((engine_setup){0});
    gm_results results = run_job(&engine, (gm_job){trace_distillation, NULL, in, GM_COUNT(in)});
    const float *gradient = results.arrays[1].data;
    double loss = 0;
    for (int i = 0; i < CLASSES; i++) {
        double have = probability(student[0], i), want = probability(teacher[0], i);
        loss -= want * log(have);
        assert_true(fabs(gradient[i] - (have - want) / TEMPERATURE) < 1e-6);
        assert_true(gradient[CLASSES + i] == 0);
    }
    assert_true(fabs(*(const float *)results.arrays[0].data - loss) < 1e-6);
    close_engine(&engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_distillation_teaches_the_student_and_skips_padding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
