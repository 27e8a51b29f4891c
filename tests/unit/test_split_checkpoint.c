/* Checkpoints of tensors that are split over ranks. The ranks are threads, so they only record what the test checks. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checkpoints/checkpoint.h"
#include "checkpoints/storage.h"
#include "core/backends/cpu/device.h"
#include "core/base/files.h"
#include "core/graph/device.h"
#include "core/parallel/agreement.h"
#include "tests/support/testing.h"

enum { MOST_RANKS = 6, TENSORS = 5, WHOLE = GM_NO_MESH_AXIS, DATA = GM_MESH_DATA, MODEL = GM_MESH_MODEL };

/* No extent divides, and the two large ones are cut into pieces in the middle of a row. */
static const struct {
    const char *path;
    gm_type type;
    int mesh_axes[3];
} kinds[TENSORS] = {
    {"params/both", {GM_F32, 2, {{"embed", 701}, {"mlp", 811}}}, {DATA, MODEL}},
    {"params/middle", {GM_F32, 3, {{"a", 5}, {"heads", 7}, {"b", 8009}}}, {WHOLE, MODEL, WHOLE}},
    {"params/ids", {GM_I32, 1, {{"vocab", 11}}}, {DATA}},
    {"params/same", {GM_F32, 2, {{"a", 2}, {"b", 3}}}, {WHOLE, WHOLE}},
    {"params/scalar", {.dtype = GM_F32}, {WHOLE}},
};

typedef struct rank {
    gm_world world;
    int at[GM_MESH_AXES];
    gm_device *device;
    gm_tensor tensors[TENSORS];
    const void *offered;
    size_t gathered_bytes, largest_message;
    gm_status status;
    gm_error error;
} rank;

static rank ranks[MOST_RANKS];
static pthread_barrier_t barrier;
static const char *path;
static gm_status (*task)(rank *);

static void offer(gm_world *world, const void *bytes, size_t size) {
    rank *self = (rank *)world;
    self->offered = bytes;
    self->largest_message = GM_MAX(self->largest_message, size);
    pthread_barrier_wait(&barrier);
}

static gm_status leave(void) {
    pthread_barrier_wait(&barrier);
    return GM_OK;
}

static gm_status all_gather(gm_world *world, const void *mine, size_t bytes, void *all, gm_error *err) {
    (void)err;
    offer(world, mine, bytes);
    for (int i = 0; i < world->size; i++) memcpy((char *)all + (size_t)i * bytes, ranks[i].offered, bytes);
    return leave();
}

static gm_status broadcast(gm_world *world, void *data, size_t bytes, int root, gm_error *err) {
    (void)err;
    offer(world, data, bytes);
    if (world->rank != root) memcpy(data, ranks[root].offered, bytes);
    return leave();
}

static gm_status gather(gm_world *world, const void *mine, size_t bytes, const size_t *sizes, void *all,
                        gm_error *err) {
    (void)err;
    ((rank *)world)->gathered_bytes += bytes;
    offer(world, mine, bytes);
    char *to = all;
    for (int i = 0; world->rank == 0 && i < world->size; to += sizes[i++]) memcpy(to, ranks[i].offered, sizes[i]);
    return leave();
}

/* Each element's bits are its index in the whole. */
static uint32_t element_at(const gm_tensor *tensor, int64_t place) {
    int64_t index = 0, stride = 1;
    for (int i = tensor->type.rank; i-- > 0; place /= tensor->part.axes[i].size, stride *= tensor->type.axes[i].size)
        index += (tensor->first[i] + place % tensor->part.axes[i].size) * stride;
    return (uint32_t)index + 1;
}

static gm_tensor make_part(const rank *r, const int sizes[GM_MESH_AXES], int kind, bool filled) {
    gm_tensor tensor = gm_whole_tensor(kinds[kind].path, kinds[kind].type, r->device);
    for (int i = 0; i < tensor.type.rank; i++) {
        int axis = tensor.mesh_axes[i] = kinds[kind].mesh_axes[i];
        if (axis == WHOLE) continue;
        int64_t edges[MOST_RANKS + 1];
        gm_share_out(tensor.type.axes[i].size, sizes[axis], NULL, edges);
        tensor.first[i] = edges[r->at[axis]];
        tensor.part.axes[i].size = edges[r->at[axis] + 1] - tensor.first[i];
    }
    uint32_t *values = tensor.data = calloc(1, (size_t)gm_bytes(&tensor.part));
    assert_non_null(values);
    for (int64_t i = 0; filled && i < gm_elements(&tensor.part); i++) values[i] = element_at(&tensor, i);
    return tensor;
}

static gm_world *world_of(rank *r) { return r->world.size > 1 ? &r->world : NULL; }

static void *run_rank(void *argument) {
    rank *r = argument;
    r->status = gm_agree(world_of(r), task(r), &r->error);
    return NULL;
}

static void run_on_mesh(int rows, int columns, bool filled, gm_status (*work)(rank *)) {
    int count = rows * columns;
    pthread_t threads[MOST_RANKS];
    task = work;
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        rank *r = &ranks[i];
        *r = (rank){{.rank = i, .size = count, .all_gather = all_gather, .broadcast = broadcast, .gather = gather},
                    .at = {i / columns, i % columns}};
        assert_ok(gm_cpu_open(1, &r->device, &r->error), &r->error);
        for (int kind = 0; kind < TENSORS; kind++)
            r->tensors[kind] = make_part(r, (int[]){rows, columns}, kind, filled);
    }
    for (int i = 0; i < count; i++) assert_int_equal(pthread_create(&threads[i], NULL, run_rank, &ranks[i]), 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&barrier);
    for (int i = 0; i < count; i++) {
        for (int kind = 0; kind < TENSORS; kind++) {
            gm_tensor *tensor = &ranks[i].tensors[kind];
            for (int64_t at = 0; ranks[i].status == GM_OK && at < gm_elements(&tensor->part); at++)
                if (((uint32_t *)tensor->data)[at] != element_at(tensor, at))
                    fail_msg("rank %d of %d x %d has a wrong %s", i, rows, columns, tensor->path);
            free(tensor->data);
        }
        ranks[i].device->close(ranks[i].device);
        assert_in_range(ranks[i].largest_message, 0, GM_PIECE_BYTES);
        assert_int_equal(ranks[i].status, ranks[0].status);
        if (ranks[0].status != GM_OK) assert_string_equal(ranks[i].error.text, ranks[0].error.text);
    }
}

static gm_status save(rank *r) {
    static const gm_data_spec spec = {.batch_size = 1};
    json_t *empty = json_object();
    gm_checkpoint_header header = {7, "train.seed = 1", empty, empty, &spec};
    gm_tensor *list[TENSORS];
    for (int i = 0; i < TENSORS; i++) list[i] = &r->tensors[i];
    bool leads = r->world.rank == 0;
    gm_status status = gm_checkpoint_save(world_of(r), leads ? path : NULL, leads ? &header : NULL,
                                          (gm_tensors){list, TENSORS}, &r->error);
    json_decref(empty);
    return status;
}

static gm_status restore(rank *r) {
    gm_checkpoint *checkpoint = NULL;
    gm_status status = r->world.rank == 0 ? gm_checkpoint_open(path, &checkpoint, &r->error) : GM_OK;
    if (status == GM_OK) status = gm_checkpoint_share(world_of(r), &checkpoint, &r->error);
    if (status == GM_OK && strcmp(gm_checkpoint_get_header(checkpoint)->config, "train.seed = 1") != 0)
        status = gm_fail(&r->error, GM_E_CONFIG, "the header is wrong");
    for (int i = 0; status == GM_OK && i < TENSORS; i++)
        status =
            gm_checkpoint_restore(checkpoint, gm_checkpoint_find(checkpoint, kinds[i].path), &r->tensors[i], &r->error);
    gm_checkpoint_close(checkpoint);
    return status;
}

static const int meshes[][2] = {{1, 1}, {2, 1}, {1, 3}, {2, 2}, {3, 2}, {1, 6}};

static void test_the_file_is_the_same_on_any_mesh(void **state) {
    (void)state;
    gm_pool pool = {0};
    char *files[GM_COUNT(meshes)];
    size_t sizes[GM_COUNT(meshes)], tensor_bytes = 0;
    for (int i = 0; i < TENSORS; i++) tensor_bytes += (size_t)gm_bytes(&kinds[i].type);
    path = scratch_path("same.h5");
    for (size_t i = 0; i < GM_COUNT(meshes); i++) {
        remove(path);
        run_on_mesh(meshes[i][0], meshes[i][1], true, save);
        assert_ok(ranks[0].status, &ranks[0].error);
        assert_ok(gm_read_file(&pool, path, 1 << 30, &files[i], &sizes[i], &ranks[0].error), &ranks[0].error);
        assert_int_equal(sizes[i], sizes[0]);
        assert_true(memcmp(files[i], files[0], sizes[0]) == 0);
        size_t sent = 0;
        for (int r = 0; r < ranks[0].world.size; r++) sent += ranks[r].gathered_bytes;
        if (i > 0) assert_int_equal(sent, tensor_bytes); /* No replica sends what another does. */
    }
    gm_pool_free(&pool);
}

static void test_each_rank_gets_its_own_part_back(void **state) {
    (void)state;
    path = scratch_path("parts.h5");
    run_on_mesh(2, 3, true, save);
    for (size_t i = 0; i < GM_COUNT(meshes); i++) {
        run_on_mesh(meshes[i][0], meshes[i][1], false, restore);
        assert_ok(ranks[0].status, &ranks[0].error);
    }
}

static void test_all_ranks_hear_of_damage(void **state) {
    (void)state;
    path = scratch_path("damaged.h5");
    run_on_mesh(1, 1, true, save);
    FILE *file = fopen(path, "r+e");
    assert_non_null(file);
    assert_int_equal(fseek(file, 2 * GM_PIECE_BYTES, SEEK_SET), 0);
    fputs("slip", file);
    fclose(file);
    run_on_mesh(2, 2, false, restore);
    assert_int_equal(ranks[3].status, GM_E_CHECKPOINT);
    assert_contains(ranks[3].error.text, "'params/both' does not match its checksum");
}

static void test_all_ranks_hear_why_rank_0_cannot_write(void **state) {
    (void)state;
    path = scratch_path("absent/x.h5");
    run_on_mesh(2, 2, true, save);
    assert_int_equal(ranks[3].status, GM_E_IO);
    assert_contains(ranks[3].error.text, "rank 0 on ");
    assert_contains(ranks[3].error.text, "absent/x.h5': No such file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_file_is_the_same_on_any_mesh),
        cmocka_unit_test(test_each_rank_gets_its_own_part_back),
        cmocka_unit_test(test_all_ranks_hear_of_damage),
        cmocka_unit_test(test_all_ranks_hear_why_rank_0_cannot_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
