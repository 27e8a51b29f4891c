/* What the parts of test_transport share. Every rank runs every test. */
#pragma once

#include "core/parallel/launch.h"
#include "tests/support/testing.h"

extern gm_world *world;

/* The cases of world.c, collectives.c and faults.c. Each of the last ruins the world, so it needs a launch of its own.
 */
void test_broadcasts(void **state);
void test_all_gathers(void **state);
void test_gathers_of_uneven_sizes(void **state);
void test_one_host(void **state);
void test_collectives_give_plain_sums_and_copies(void **state);
void test_sums_have_the_same_bits_everywhere_and_every_time(void **state);
void test_buckets_move_before_they_are_awaited(void **state);
void test_counts_past_31_bits(void **state);
void fault_of_a_rank_that_skips_a_collective(void **state);
void fault_of_a_rank_that_skips_a_broadcast(void **state);
void fault_of_unequal_counts(void **state);
