#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "checkpoints/checkpoint.h"
#include "checkpoints/storage.h"
#include "core/backends/cpu/device.h"
#include "core/base/checksum.h"
#include "core/graph/device.h"
#include "tests/support/testing.h"

/* HDF5 1.10 loses some 400 bytes whenever an object header fails its checksum, as thousands do here. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void) { return "leak:H5FL__malloc"; }
#endif

static gm_device *device;
static gm_error err;

static const gm_vocabulary vocabulary = {"words",
                                         3,
                                         "a\0\xFFxyz",
                                         (const int64_t[]){0, 0, 3, 6},
                                         2,
                                         .start = -1,
                                         .end = 1,
                                         .special = {(int64_t[]){2, 0}, .count = 2},
                                         .rules = "r\0s",
                                         .rules_size = 3};
static const gm_data_spec spec = {
    .count = 3,
    .columns = {{"image", {GM_F32, 2, {{"height", 2}, {"width", 3}}}, .low = -0.1, .high = 1},
                {"input", {GM_I32, 1, {{"length", 4}}}, 3, .vocabulary = &vocabulary},
                {"target", {.dtype = GM_I32}, 3, .vocabulary = &vocabulary}},
    .batch_size = 5,
    .examples = INT64_MAX};

static int open_device(void **state) {
    (void)state;
    return gm_cpu_open(1, &device, &err) != GM_OK;
}

static int close_device(void **state) {
    (void)state;
    device->close(device);
    return 0;
}

/* Valid until the next call. */
static gm_tensor *tensor_in(void *memory, const char *path, gm_type type) {
    static gm_tensor tensor;
    tensor = gm_whole_tensor(path, type, device);
    tensor.data = memory;
    return &tensor;
}

static const char *save(const char *name, gm_tensor *tensor) {
    const char *path = scratch_path(name);
    json_t *state = json_pack("{sf}", "x", 0.1);
    gm_checkpoint_header header = {7, "train.seed = 1 -- \xE9", state, state, &spec};
    assert_ok(gm_checkpoint_save(NULL, path, &header, (gm_tensors){&tensor, 1}, &err), &err);
    json_decref(state);
    return path;
}

static const char *save_small(const char *name) {
    float values[] = {1, 2, 3, 4, 5, 6};
    return save(name, tensor_in(values, "params/w", GM_TYPE(GM_F32, {"a", 2}, {"b", 3})));
}

static gm_status open_and_verify(const char *path) {
    gm_checkpoint *checkpoint;
    gm_status status = gm_checkpoint_open(path, &checkpoint, &err);
    if (status == GM_OK) status = gm_checkpoint_verify(checkpoint, &err);
    gm_checkpoint_close(checkpoint);
    return status;
}

static void test_the_header_comes_back(void **state) {
    (void)state;
    gm_checkpoint *checkpoint;
    assert_ok(gm_checkpoint_open(save_small("header.h5"), &checkpoint, &err), &err);
    const gm_checkpoint_header *header = gm_checkpoint_get_header(checkpoint);
    assert_int_equal(header->step, 7);
    assert_string_equal(header->config, "train.seed = 1 -- \xE9");
    assert_true(json_real_value(json_object_get(header->state, "x")) == 0.1);
    const gm_column *columns = header->spec->columns;
    assert_true(header->spec->count == 3 && header->spec->batch_size == 5 && header->spec->examples == INT64_MAX);
    assert_string_equal(gm_show_type(&columns[0].type).text, "f32[height 2, width 3]");
    assert_true(columns[0].low == -0.1 && columns[0].high == 1 && !columns[0].vocabulary);
    assert_ptr_equal(columns[1].vocabulary, columns[2].vocabulary);
    assert_true(columns[2].vocabulary->count == 3 && columns[2].vocabulary->unknown == 2);
    assert_true(columns[2].vocabulary->start == -1 && columns[2].vocabulary->end == 1);
    assert_true(columns[2].vocabulary->special.count == 2 && columns[2].vocabulary->special.items[0] == 2);
    assert_int_equal(columns[2].vocabulary->rules_size, 3);
    assert_memory_equal(columns[2].vocabulary->rules, vocabulary.rules, 3);
    assert_string_equal(columns[2].vocabulary->tokenizer, "words");
    assert_memory_equal(columns[2].vocabulary->bytes, vocabulary.bytes, 6);
    assert_memory_equal(columns[2].vocabulary->offsets, vocabulary.offsets, 4 * sizeof(int64_t));
    gm_checkpoint_close(checkpoint);
}

static void check_round_trip(gm_type type) {
    gm_pool pool = {0};
    size_t count = (size_t)gm_elements(&type);
    uint32_t *written = GM_NEW(&pool, uint32_t, count), *read = GM_NEW(&pool, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) written[i] = (i + 1) * 0x9E3779B1U;
    gm_checkpoint *checkpoint;
    const char *path = save("tensor.h5", tensor_in(written, "params/body/1/w", type));
    assert_ok(gm_checkpoint_open(path, &checkpoint, &err), &err);
    const gm_stored_array *array = gm_checkpoint_find(checkpoint, "params/body/1/w");
    assert_non_null(array);
    assert_string_equal(gm_show_type(&array->type).text, gm_show_type(&type).text);
    assert_ok(gm_checkpoint_restore(checkpoint, array, tensor_in(read, "w", type), &err), &err);
    assert_memory_equal(read, written, count * sizeof *read);
    gm_tensor other = *tensor_in(read, "w", GM_TYPE(GM_F32, {"a", 2}));
    assert_int_equal(gm_checkpoint_restore(checkpoint, array, &other, &err), GM_E_SHAPE);
    gm_checkpoint_close(checkpoint);
    gm_pool_free(&pool);
}

static void test_tensors_of_any_size_come_back(void **state) {
    (void)state;
    check_round_trip(GM_SCALAR(GM_F32));
    check_round_trip(GM_TYPE(GM_I32, {"a", 1}, {"bb", 2}, {"c", 3}, {"d", 1}, {"e", 2}, {"f", 1}));
    check_round_trip(GM_TYPE(GM_F32, {"one_piece", GM_PIECE_BYTES / 4}));
    check_round_trip(GM_TYPE(GM_F32, {"rows", 3}, {"wider_than_a_piece", GM_PIECE_BYTES / 4 + 5}));
}

static void test_the_checksum_goes_on_across_pieces(void **state) {
    (void)state;
    assert_int_equal(gm_crc32c(gm_crc32c(0, "1234", 4), "56789", 5), 0xE3069283);
}

/* No byte of the file is left without a checksum. */
static void test_a_flipped_bit_anywhere_is_noticed(void **state) {
    (void)state;
    const char *path = save_small("flipped.h5");
    assert_ok(open_and_verify(path), &err);
    int file = open(path, O_RDWR);
    unsigned char byte;
    for (off_t at = 0; pread(file, &byte, 1, at) == 1; at++) {
        assert_int_equal(pwrite(file, &(unsigned char){byte ^ (1 << at % 8)}, 1, at), 1);
        gm_status status = open_and_verify(path);
        if (status != GM_E_CHECKPOINT) fail_msg("byte %ld gave status %d: %s", (long)at, status, err.text);
        assert_int_equal(pwrite(file, &byte, 1, at), 1);
    }
    close(file);
    assert_ok(open_and_verify(path), &err);
}

static void test_a_file_cut_off_anywhere_is_noticed(void **state) {
    (void)state;
    const char *path = save_small("cut.h5");
    int file = open(path, O_RDWR);
    for (off_t size = lseek(file, 0, SEEK_END) - 1; size >= 0; size -= size > 100 ? 7 : 1) {
        assert_int_equal(ftruncate(file, size), 0);
        assert_int_equal(open_and_verify(path), GM_E_CHECKPOINT);
    }
    close(file);
}

static void test_failures_of_the_system_are_not_damage(void **state) {
    (void)state;
    assert_int_equal(open_and_verify(scratch_path("absent.h5")), GM_E_IO);
    assert_contains(err.text, "No such file");
    gm_checkpoint_header header = {1, "", json_null(), json_null(), &spec};
    assert_int_equal(gm_checkpoint_save(NULL, scratch_path("absent/x.h5"), &header, (gm_tensors){0}, &err), GM_E_IO);
    assert_contains(err.text, "absent/x.h5': No such file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_header_comes_back),
        cmocka_unit_test(test_tensors_of_any_size_come_back),
        cmocka_unit_test(test_the_checksum_goes_on_across_pieces),
        cmocka_unit_test(test_a_flipped_bit_anywhere_is_noticed),
        cmocka_unit_test(test_a_file_cut_off_anywhere_is_noticed),
        cmocka_unit_test(test_failures_of_the_system_are_not_damage),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
