#include <math.h>

#include "core/config/tree.h"
#include "core/optim/schedule.h"
#include "tests/support/testing.h"

static void test_noam_gives_the_rates_of_the_base_transformer(void **state) {
    (void)state;
    gm_pool pool = {0};
    gm_error err;
    gm_value fields[] = {{GM_VALUE_REAL, .r = 2}, {GM_VALUE_INT, .i = 512}, {GM_VALUE_INT, .i = 8000}};
    gm_object *noam;
    assert_ok(gm_build(&pool, &(gm_instance){.component = &gm_noam, .values = fields}, &noam, &err), &err);
    const int64_t updates_made[] = {0, 7999, 31999};
    const double rates[] = {1.235265e-7, 9.882118e-4, 4.941059e-4};
    for (size_t i = 0; i < GM_COUNT(rates); i++)
        assert_true(fabs(gm_schedule_at(noam, (gm_moment){.step = updates_made[i] + 1}) / rates[i] - 1) < 1e-6);
    gm_pool_free(&pool);
}

static void test_warmup_poly_decay_gives_the_rates_of_the_reference_dlrm(void **state) {
    (void)state;
    gm_pool pool = {0};
    gm_error err;
    gm_value fields[] = {{GM_VALUE_REAL, .r = 240},   {GM_VALUE_INT, .i = 8000}, {GM_VALUE_INT, .i = 150000},
                         {GM_VALUE_INT, .i = 136054}, {GM_VALUE_REAL, .r = 1.6}, {GM_VALUE_REAL, .r = 0.01}};
    gm_instance instance = {.component = &gm_warmup_poly_decay, .values = fields};
    gm_object *schedule;
    assert_ok(gm_build(&pool, &instance, &schedule, &err), &err);
    const int64_t updates_made[] = {0, 1, 4000, 8000, 150000, 218027, 256054, 286054, 300000};
    const double rates[] = {0.01, 0.03, 120, 240, 240, 79.1705, 21.3632, 0.01, 0.01};
    for (size_t i = 0; i < GM_COUNT(rates); i++)
        assert_true(fabs(gm_schedule_at(schedule, (gm_moment){.step = updates_made[i] + 1}) / rates[i] - 1) < 3e-6);
    fields[1].i = 0;
    assert_ok(gm_build(&pool, &instance, &schedule, &err), &err);
    assert_true(gm_schedule_at(schedule, (gm_moment){.step = 300000}) == 240);
    gm_pool_free(&pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_warmup_poly_decay_gives_the_rates_of_the_reference_dlrm),
                                       cmocka_unit_test(test_noam_gives_the_rates_of_the_base_transformer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
