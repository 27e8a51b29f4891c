/* Usage: mpirun -n N test_transport [PATTERN]. With GIMLET_TEST_CUDA set, the collectives are NCCL's.
 * Without a launcher it tests them on a mesh of one rank, which is all that a single GPU allows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/parallel/transport.h"
#include "tests/support/engines.h"

gm_world *world;

static gm_status gather_alone(gm_world *self, const void *mine, size_t bytes, void *all, gm_error *err) {
    (void)self, (void)err;
    memcpy(all, mine, bytes);
    return GM_OK;
}

static gm_world alone = {.size = 1, .local_size = 1, .hosts = (int[]){0}, .timeout = 60, .all_gather = gather_alone};

int main(int argc, char **argv) {
    gm_error err = {"without CUDA it needs two ranks or more"};
    if (gm_world_open(&world, &err) != GM_OK || (!world && !testing_cuda())) {
        fprintf(stderr, "test_transport: %s\n", err.text);
        return 1;
    }
    if (!world) world = &alone;
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* The other ranks would wait for one that went on to the next test. */
    cmocka_set_test_filter(argc > 1 ? argv[1] : "test_*");
    const struct CMUnitTest on_any_device[] = {
        cmocka_unit_test(test_collectives_give_plain_sums_and_copies),
        cmocka_unit_test(test_sums_have_the_same_bits_everywhere_and_every_time),
        cmocka_unit_test(fault_of_a_skipped_step),
        cmocka_unit_test(fault_of_unequal_counts),
        cmocka_unit_test(fault_from_outside),
    };
    const struct CMUnitTest over_mpi[] = {
        cmocka_unit_test(test_broadcasts),
        cmocka_unit_test(test_all_gathers),
        cmocka_unit_test(test_gathers_of_uneven_sizes),
        cmocka_unit_test(test_one_host),
        cmocka_unit_test(test_a_bucket_moves_before_it_is_awaited),
        cmocka_unit_test(huge_counts),
        cmocka_unit_test(fault_of_a_skipped_broadcast),
    };
    int failures = cmocka_run_group_tests(on_any_device, NULL, NULL);
    if (!testing_cuda()) failures += cmocka_run_group_tests(over_mpi, NULL, NULL);
    if (world != &alone) world->close(world, true);
    return failures;
}
