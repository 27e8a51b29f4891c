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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_noam_gives_the_rates_of_the_base_transformer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
