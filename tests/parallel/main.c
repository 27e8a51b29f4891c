/* Usage: mpirun -n N test_transport [PATTERN]. With GIMLET_TEST_CUDA set, the collectives are NCCL's. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/parallel/transport.h"

gm_world *world;

int main(int argc, char **argv) {
    gm_error err = {"it needs two ranks or more"};
    if (gm_world_open(&world, &err) != GM_OK || !world) {
        fprintf(stderr, "test_transport: %s\n", err.text);
        return 1;
    }
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* The other ranks would wait for one that went on to the next test. */
    cmocka_set_test_filter(argc > 1 ? argv[1] : "test_*");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_broadcasts),
        cmocka_unit_test(test_all_gathers),
        cmocka_unit_test(test_gathers_of_uneven_sizes),
        cmocka_unit_test(test_one_host),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    world->close(world, true);
    return failures;
}
