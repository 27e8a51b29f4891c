/* safetensors files, and the index of a model's shards. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bindings/published/weights.h"
#include "tests/fuzz/harness.h"

/* Both ways round, as an import may want either. */
static void read_floats(const gm_safetensor *tensor) {
    int64_t rows = gm_rows(&tensor->type), columns = gm_columns(&tensor->type);
    float *plain = malloc((size_t)(rows * columns) * sizeof *plain);
    float *turned = malloc((size_t)(rows * columns) * sizeof *turned);
    int file = open(tensor->path, O_RDONLY);
    FUZZ_CHECK(plain && turned && file >= 0);
    gm_error err;
    gm_file_matrix matrix = gm_matrix_in_file(file, tensor->offset, &tensor->type);
    gm_file_matrix transposed = gm_transposed_matrix(matrix);
    FUZZ_CHECK(gm_read_band(&matrix, (gm_band){0, rows, plain, columns}, &err) == GM_OK);
    FUZZ_CHECK(gm_read_band(&transposed, (gm_band){0, columns, turned, rows}, &err) == GM_OK);
    for (int64_t i = 0; i < rows * columns; i++) /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): NaNs too. */
        FUZZ_CHECK(memcmp(&plain[i], &turned[i % columns * rows + i / columns], sizeof *plain) == 0);
    close(file);
    free(plain);
    free(turned);
}

static void read_tensor(gm_safetensors tensors, const gm_safetensor *tensor) {
    struct stat info;
    FUZZ_CHECK(gm_find_folder_tensor(tensors, tensor->name) == tensor);
    FUZZ_CHECK(stat(tensor->path, &info) == 0 && tensor->offset + tensor->bytes <= info.st_size);
    if (tensor->is_float && tensor->bytes) read_floats(tensor);
    bool same;
    gm_error err;
    FUZZ_CHECK(gm_compare_safetensors(tensor, tensors.items, &same, &err) == GM_OK);
    FUZZ_CHECK(gm_compare_safetensors(tensor, tensor, &same, &err) == GM_OK && same == tensor->is_float);
}

static void read_folder(const fuzz_case *c) {
    (void)c;
    gm_pool pool = {0};
    gm_error err = {{0}};
    gm_safetensors tensors = {0};
    if (fuzz_accepted(gm_list_folder_tensors(&pool, ".", &tensors, &err), err.text))
        for (size_t i = 0; i < tensors.count; i++) read_tensor(tensors, &tensors.items[i]);
    gm_pool_free(&pool);
}

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"whole", GM_WEIGHTS_FILE, read_folder, NULL},
    {"sized", GM_WEIGHTS_FILE ":sized", read_folder, NULL},
    {"shards", GM_WEIGHTS_FILE ".index.json a:sized b:sized", read_folder, NULL},
    {0},
};
