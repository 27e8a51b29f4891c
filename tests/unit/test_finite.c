#include <float.h>
#include <math.h>

#include "core/backends/cpu/finite.h"
#include "tests/support/testing.h"

enum { MOST = 70, LINE = 16 };

static void fill(float *values) {
    const float finite[] = {FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -0.0F, 1.5F};
    for (size_t i = 0; i < MOST; i++) values[i] = i % 2 ? (float)i : finite[i % GM_COUNT(finite)];
}

static void a_copy_is_exact_at_any_alignment_and_length(void **state) {
    (void)state;
    float from[MOST];
    fill(from);
    for (size_t shift = 0; shift < LINE; shift++) {
        for (size_t count = 0; count <= MOST; count++) {
            _Alignas(64) float to[LINE + MOST + 1] = {0};
            to[shift + count] = 7;
            assert_true(gm_are_finite(from, count));
            assert_true(gm_copy_finite(to + shift, from, count));
            assert_memory_equal(to + shift, from, count * sizeof *from);
            assert_true(to[shift + count] == 7);
        }
    }
}

static void one_stray_is_found_wherever_it_lies(void **state) {
    (void)state;
    const float strays[] = {NAN, INFINITY, -INFINITY};
    _Alignas(64) float from[MOST], to[LINE + MOST];
    for (size_t i = 0; i < GM_COUNT(strays) * MOST; i++) {
        fill(from);
        from[i % MOST] = strays[i / MOST];
        assert_false(gm_are_finite(from, MOST));
        for (size_t shift = 0; shift < LINE; shift++) assert_false(gm_copy_finite(to + shift, from, MOST));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_copy_is_exact_at_any_alignment_and_length),
                                       cmocka_unit_test(one_stray_is_found_wherever_it_lies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
