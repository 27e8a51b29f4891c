#include <stdlib.h>

#include "tests/parallel/transport.h"

enum { SEVERAL_PIECES = (1 << 24) + 77 };

static unsigned char byte_of(int rank, size_t at) { return (unsigned char)((size_t)rank * 31 + at % 251); }

static unsigned char *bytes_of(int rank, size_t size) {
    unsigned char *bytes = malloc(size + 1);
    assert_non_null(bytes);
    for (size_t at = 0; at < size; at++) bytes[at] = byte_of(rank, at);
    return bytes;
}

static void check_bytes(const unsigned char *bytes, int rank, size_t size) {
    size_t at = 0;
    while (at < size && bytes[at] == byte_of(rank, at)) at++;
    assert_int_equal(at, size);
}

/* Large ones on every rank of a crowd would only be slow. */
static size_t large_size(void) { return world->size == 2 ? SEVERAL_PIECES : 70000; }

void test_broadcasts(void **state) {
    (void)state;
    const size_t sizes[] = {0, 5, large_size()};
    for (size_t i = 0; i < GM_COUNT(sizes); i++) {
        int root = (int)i % world->size;
        unsigned char *bytes = bytes_of(world->rank, sizes[i]);
        gm_error err;
        assert_ok(world->broadcast(world, bytes, sizes[i], root, &err), &err);
        check_bytes(bytes, root, sizes[i]);
        free(bytes);
    }
}

void test_all_gathers(void **state) {
    (void)state;
    const size_t sizes[] = {0, 5, large_size()};
    for (size_t i = 0; i < GM_COUNT(sizes); i++) {
        unsigned char *mine = bytes_of(world->rank, sizes[i]), *all = calloc((size_t)world->size, sizes[i] + 1);
        gm_error err;
        assert_ok(world->all_gather(world, mine, sizes[i], all, &err), &err);
        for (int rank = 0; rank < world->size; rank++) check_bytes(all + (size_t)rank * sizes[i], rank, sizes[i]);
        free(mine);
        free(all);
    }
}

void test_gathers_of_uneven_sizes(void **state) {
    (void)state;
    size_t sizes[GM_MOST_RANKS] = {0}, total = 0;
    for (int rank = 0; rank < world->size; rank++) total += sizes[rank] = (size_t[]){3, large_size(), 0}[rank % 3];
    unsigned char *mine = bytes_of(world->rank, sizes[world->rank]), *all = world->rank ? NULL : bytes_of(-1, total);
    gm_error err;
    assert_ok(world->gather(world, mine, sizes[world->rank], all ? sizes : NULL, all, &err), &err);
    size_t at = 0;
    for (int rank = 0; all && rank < world->size; at += sizes[rank++]) check_bytes(all + at, rank, sizes[rank]);
    free(mine);
    free(all);
}

void test_one_host(void **state) {
    (void)state;
    assert_int_equal(world->local_rank, world->rank);
    assert_int_equal(world->local_size, world->size);
    for (int rank = 0; rank < world->size; rank++) assert_int_equal(world->hosts[rank], 0);
}
