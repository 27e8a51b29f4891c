#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/random.h"
#include "tests/parallel/transport.h"
#include "tests/support/engines.h"

enum { TURNS = 3 }; /* A GPU runs the first call by call, captures the second and replays the third. */

/* The parts of an exchange. Only those of an all-to-all depend on both ends. */
typedef struct {
    int64_t least;
    gm_collective collective;
    bool is_uneven;
} cutting;

static int64_t part_size(cutting cut, int sender, int receiver) {
    int mix = (cut.collective == GM_REDUCE_SCATTER ? 0 : 3 * sender) + (cut.collective == GM_ALL_GATHER ? 0 : receiver);
    return cut.least + (cut.is_uneven ? mix % 5 * (cut.least / 8 + 1) : 0);
}

static int64_t *edges_of(rig *r, cutting cut, int places, int place, bool sending) {
    int64_t *edges = GM_NEW(&r->pool, int64_t, (size_t)places + 1);
    for (int i = 0; i < places; i++) edges[i + 1] = edges[i] + part_size(cut, sending ? place : i, sending ? i : place);
    return edges;
}

static exchange exchange_of(rig *r, cutting cut, gm_mesh_axis axis, gm_dtype dtype) {
    int places = r->mesh.sizes[axis], at = r->mesh.at[axis];
    gm_transfer t = {.collective = cut.collective, .axis = axis, .element_size = gm_dtype_size(dtype)};
    int64_t from = part_size(cut, at, at), to = from;
    if (cut.collective == GM_ALL_REDUCE) from = to = t.count = cut.least * (cut.is_uneven ? 1 : places);
    if (cut.collective == GM_REDUCE_SCATTER || cut.collective == GM_ALL_TO_ALL)
        from = (t.from_edges = edges_of(r, cut, places, at, true))[places];
    if (cut.collective == GM_ALL_GATHER || cut.collective == GM_ALL_TO_ALL)
        to = (t.to_edges = edges_of(r, cut, places, at, false))[places];
    return (exchange){.transfer = t, .from_type = GM_TYPE(dtype, {"x", from}), .to_type = GM_TYPE(dtype, {"x", to})};
}

/* Whole and small, so that sums are exact in any order. */
static int element(int rank, size_t salt, int64_t at) {
    return (int)((at * 7 + rank * 1009 + (int64_t)salt * 13) % 30011);
}

static int expected_at(const rig *r, const exchange *e, cutting cut, size_t salt, int64_t i) {
    const gm_transfer *t = &e->transfer;
    int at = r->mesh.at[t->axis], sum = 0, sender = 0;
    if (!t->to_edges) {
        for (int place = 0; place < r->mesh.sizes[t->axis]; place++)
            sum += element(rank_at(r, t->axis, place), salt, i + (t->from_edges ? t->from_edges[at] : 0));
        return sum;
    }
    while (t->to_edges[sender + 1] <= i) sender++;
    i -= t->to_edges[sender];
    for (int place = 0; place < at && t->from_edges; place++) i += part_size(cut, sender, place);
    return element(rank_at(r, t->axis, sender), salt, i);
}

static void fill_source(rig *r, const exchange *e, size_t salt) {
    void *host = test_malloc((size_t)gm_bytes(&e->from_type));
    for (int64_t i = 0, count = gm_elements(&e->from_type); i < count; i++) {
        if (e->from_type.dtype == GM_F32)
            ((float *)host)[i] = (float)element(world->rank, salt, i);
        else
            ((uint16_t *)host)[i] = (uint16_t)element(world->rank, salt, i);
    }
    gm_error err;
    assert_ok(r->device->upload(r->device, e->source, host, (size_t)gm_bytes(&e->from_type), &err), &err);
    test_free(host);
}

static void fetch_result(rig *r, const exchange *e, void *host) {
    gm_error err;
    assert_ok(r->device->download(r->device, host, e->result, (size_t)gm_bytes(&e->to_type), &err), &err);
    assert_ok(r->device->wait(r->device, &err), &err);
}

static void check_result(rig *r, const exchange *e, cutting cut, size_t salt) {
    void *host = test_malloc((size_t)gm_bytes(&e->to_type));
    fetch_result(r, e, host);
    for (int64_t i = 0, count = gm_elements(&e->to_type); i < count; i++) {
        float got = e->to_type.dtype == GM_F32 ? ((float *)host)[i] : (float)((uint16_t *)host)[i];
        if (got != (float)expected_at(r, e, cut, salt, i))
            fail_msg("wrong result: collective %d has %g at %ld of %ld", cut.collective, got, (long)i, (long)count);
    }
    test_free(host);
}

/* All buckets are open at once, on both axes. The first mixes every collective and size; the third has more small
 * transfers than one message packs, and the last more messages than are ever under way. */
static void check_mesh(int rows) {
    bool is_thorough = world->size <= 4 && !testing_cuda();
    const int lengths[GM_MOST_OPEN_BUCKETS] = {40, 1, is_thorough ? 64 : 4, is_thorough ? 140 : 4};
    const int64_t mixed[] = {1, 4500, 3, is_thorough ? 70000 : 20, 701};
    rig r;
    open_rig(&r, rows);
    enum { MOST = 256 };
    exchange *exchanges = GM_NEW(&r.pool, exchange, MOST);
    cutting cuts[MOST];
    size_t count = 0;
    for (int bucket = 0; bucket < GM_MOST_OPEN_BUCKETS; bucket++)
        for (int i = 0; i < lengths[bucket]; i++, count++) {
            int64_t least = bucket == 0 ? mixed[i % 5] : bucket == 2 ? 2500 : 9000;
            cutting cut = cuts[count] = (cutting){least, (gm_collective)(i % 4), i / 4 % 2};
            bool is_halved = cut.collective >= GM_ALL_GATHER && i % 3 == 0;
            exchanges[count] =
                exchange_of(&r, cut, bucket == 1 ? GM_MESH_MODEL : (rows == 1), is_halved ? GM_BF16 : GM_F32);
            exchanges[count].transfer.bucket = bucket;
            exchanges[count].transfer.closes_bucket = i == lengths[bucket] - 1;
        }
    plan_exchanges(&r, exchanges, count);
    for (size_t turn = 0; turn < TURNS; turn++) {
        gm_error err;
        for (size_t i = 0; i < count; i++) fill_source(&r, &exchanges[i], turn * MOST + i);
        assert_ok(run_rig(&r, &err), &err);
        for (size_t i = 0; i < count; i++) check_result(&r, &exchanges[i], cuts[i], turn * MOST + i);
    }
    close_rig(&r);
}

void test_collectives_give_plain_sums_and_copies(void **state) {
    (void)state;
    check_mesh(world->size);
    if (world->size % 2 == 0) check_mesh(world->size / 2);
}

static float real_at(int rank, int64_t at) { return (float)gm_random_real((uint64_t)rank + 1, (uint64_t)at) - 0.5F; }

void test_sums_have_the_same_bits_everywhere_and_every_time(void **state) {
    (void)state;
    enum { COUNT = 30001, BYTES = COUNT * sizeof(float) };
    rig r;
    open_rig(&r, world->size);
    exchange e = all_reduce_of(COUNT);
    plan_exchanges(&r, &e, 1);
    float *first = GM_NEW(&r.pool, float, COUNT), *sums = GM_NEW(&r.pool, float, COUNT);
    float *all = GM_NEW(&r.pool, float, (size_t)world->size *COUNT);
    for (int64_t i = 0; i < COUNT; i++) sums[i] = real_at(world->rank, i);
    gm_error err;
    assert_ok(r.device->upload(r.device, e.source, sums, BYTES, &err), &err);
    for (int turn = 0; turn < 4; turn++) {
        if (world->rank == turn % world->size) usleep(20000); /* Messages arrive in another order each time. */
        assert_ok(run_rig(&r, &err), &err);
        fetch_result(&r, &e, turn ? sums : first);
        if (turn) assert_memory_equal(sums, first, BYTES);
    }
    assert_ok(world->all_gather(world, first, BYTES, all, &err), &err);
    for (int rank = 0; rank < world->size; rank++) assert_memory_equal(all + (size_t)rank * COUNT, first, BYTES);
    for (int64_t i = 0; i < COUNT; i++) {
        double sum = 0;
        for (int rank = 0; rank < world->size; rank++) sum += real_at(rank, i);
        assert_true(fabs(first[i] - sum) < 1e-5);
    }
    close_rig(&r);
}

void test_a_bucket_moves_before_it_is_awaited(void **state) {
    (void)state;
    enum { COUNT = 1 << 20 };
    rig r;
    open_rig(&r, world->size);
    gm_links *links = r.device->links;
    float *x = GM_NEW(&r.pool, float, COUNT);
    for (int i = 0; i < COUNT; i++) x[i] = 1;
    exchange e = all_reduce_of(COUNT);
    assert_true(links->start(links, &e.transfer, x, x));
    double deadline = gm_seconds() + 100;
    for (int summed = 0; summed < COUNT; usleep(100)) {
        assert_true(gm_seconds() < deadline);
        links->progress(links);
        while (summed < COUNT && x[summed] == (float)world->size) summed++;
    }
    assert_true(links->finish(links, 0));
    close_rig(&r);
}

/* Addresses that cost little memory, as all but the last stretch are the same pages again and again. */
static char *map_repeating(size_t bytes) {
    const size_t stretch = 8 << 20;
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int file = memfd_create("repeating", 0);
    assert_true(start != MAP_FAILED && ftruncate(file, (off_t)stretch) == 0);
    for (size_t at = 0; at + 2 * stretch <= bytes; at += stretch)
        assert_true(mmap(start + at, stretch, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
    close(file);
    return start;
}

/* On two ranks. The first place sends the second more than 2^31 elements, which end in a mark. */
void huge_counts(void **state) {
    (void)state;
    const int64_t huge = (INT64_C(1) << 31) + 12345;
    rig r;
    open_rig(&r, 2);
    bool sends = r.mesh.at[GM_MESH_DATA] == 0;
    const int64_t small_edges[] = {0, 1, 2}, sent_edges[] = {0, 1, 1 + huge}, got_edges[] = {0, huge, huge + 1};
    char small[2] = {7, 8}, *large = map_repeating((size_t)huge + 1);
    if (sends) large[huge] = 42;
    gm_transfer transfer = {.collective = GM_ALL_TO_ALL,
                            .element_size = 1,
                            .from_edges = sends ? sent_edges : small_edges,
                            .to_edges = sends ? small_edges : got_edges,
                            .closes_bucket = true};
    gm_links *links = r.device->links;
    assert_true(links->start(links, &transfer, sends ? large : small, sends ? small : large));
    assert_true(links->finish(links, 0));
    assert_true(sends ? small[1] == 7 : large[huge - 2] == 0 && large[huge - 1] == 42 && large[huge] == 8);
    munmap(large, (size_t)huge + 1);
    close_rig(&r);
}
