/* The binary edition of CIFAR-10. A record is a label byte, then the red, the green and the blue plane. */
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/files.h"
#include "core/config/file_list.h"
#include "core/config/tree.h"
#include "core/train/stage.h"
#include "data/files/bulk.h"
#include "data/files/folders.h"
#include "data/files/pixels.h"
#include "data/files/reader.h"

enum { SIDE = 32, CHANNELS = 3, CLASSES = 10, PLANE = SIDE * SIDE, RECORD = 1 + CHANNELS * PLANE };
enum { TRAIN = 0, TEST = 1, BOTH = 2 };

typedef struct {
    const char *folder;
    int split;
    const char *files;
} cifar10;

static const char *const split_names[] = {"train", "test", NULL};
static const char *const patterns[] = {[TRAIN] = "data_batch_*.bin", [TEST] = "test_batch.bin"};

static bool is_in_split(const char *name, int split) {
    return fnmatch(patterns[split], name, FNM_CASEFOLD) == 0 ||
           fnmatch(gm_format("%s.gz", patterns[split]).text, name, FNM_CASEFOLD) == 0;
}

/* The published archive unpacks into a folder of its own, so its parent will do too. */
static gm_status list_split(gm_pool *pool, const char *folder, int split, gm_strings *files, gm_error *err) {
    const char *inner = gm_pool_format(pool, "%s/cifar-10-batches-bin", folder);
    if (!inner) return gm_out_of_memory(err);
    gm_strings all;
    GM_TRY(gm_list_folder(pool, gm_is_folder(inner) ? inner : folder, &all, err));
    *files = (gm_strings){all.items, 0};
    for (size_t i = 0; i < all.count; i++) {
        const char *name = gm_last_name(all.items[i]);
        /* `gzip -k` leaves a file beside its packed copy. */
        const char *rest = files->count > 0 ? gm_after(all.items[i], files->items[files->count - 1]) : NULL;
        if (rest && strcmp(rest, ".gz") == 0) continue;
        if ((split != TEST && is_in_split(name, TRAIN)) || (split != TRAIN && is_in_split(name, TEST)))
            files->items[files->count++] = all.items[i];
    }
    return GM_OK;
}

static gm_status list_both_splits(gm_pool *pool, const char *folder, gm_strings *files, gm_error *err) {
    return list_split(pool, folder, BOTH, files, err);
}

static const gm_field cifar10_fields[] = {
    {GM_FILE(cifar10, folder), .optional = true, .list_folder = list_both_splits,
     .doc = "The folder with the published files."},
    {GM_CHOICE(cifar10, split, split_names), .def.s = "train",
     .doc = "Which of the folder's files: every data_batch_N.bin, or test_batch.bin."},
    {GM_FILE_LIST(cifar10, files), .optional = true,
     .doc = "In place of a folder: files of any number of records, plain or gzip."},
    {0},
};

typedef struct {
    gm_strings files;
    int64_t *records; /* In each. */
    gm_bulk bulk;
} cifar10_state;

static void cifar10_check(const void *object, gm_checker *checker) {
    const cifar10 *self = object;
    if (!self->folder == !self->files) gm_complain(checker, NULL, "set either folder or files");
    if (self->files && self->split != TRAIN)
        gm_complain(checker, "split", "chooses among the files of a folder, so it does not go with files");
}

static gm_status unpacked_size(gm_reader *reader, int64_t *size, gm_error *err) {
    const gm_file_facts *facts = gm_reader_facts(reader);
    for (*size = facts->gzip ? 0 : facts->size; facts->gzip;) {
        gm_span ahead;
        GM_TRY(gm_reader_peek(reader, 1, &ahead, err));
        if (ahead.size == 0) break;
        gm_reader_skip(reader, ahead.size);
        *size += (int64_t)ahead.size;
    }
    return GM_OK;
}

static gm_status count_records(const char *path, int64_t *records, gm_error *err) {
    gm_reader *reader;
    int64_t size;
    GM_TRY(gm_reader_open(path, &reader, err));
    gm_status status = unpacked_size(reader, &size, err);
    gm_reader_close(reader);
    GM_TRY(status);
    *records = size / RECORD;
    if (size > 0 && size % RECORD == 0) return GM_OK;
    return gm_fail(err, GM_E_DATA,
                   "'%s' holds %s bytes, which is no whole number of records of %s; it is cut off, or not the binary "
                   "edition of CIFAR-10",
                   path, gm_show_count(size).text, gm_show_count(RECORD).text);
}

static gm_status find_records(gm_stage *stage, gm_error *err) {
    const cifar10 *self = stage->object->self;
    cifar10_state *state = stage->state;
    if (self->files) GM_TRY(gm_expand_file_list(stage->pool, self->files, &state->files, err));
    if (self->folder) GM_TRY(list_split(stage->pool, self->folder, self->split, &state->files, err));
    if (state->files.count == 0)
        return gm_fail(err, GM_E_DATA, "'%s' holds no %s; gimlet reads the binary edition of CIFAR-10, unpacked",
                       self->folder, patterns[self->split]);
    state->records = GM_NEW(stage->pool, int64_t, state->files.count);
    if (!state->records) return gm_out_of_memory(err);
    for (size_t i = 0; i < state->files.count; i++) {
        GM_TRY(count_records(state->files.items[i], &state->records[i], err));
        stage->spec.examples += state->records[i];
    }
    return GM_OK;
}

static gm_status blame_files(const gm_stage *stage, gm_status status, gm_error *err) {
    return gm_blame(stage->object, ((const cifar10 *)stage->object->self)->folder ? "folder" : "files", status, err);
}

static gm_status cifar10_open(gm_stage *stage, gm_error *err) {
    stage->spec = (gm_data_spec){
        .count = 2,
        .columns = {{"input", gm_image_type((gm_image_shape){SIDE, SIDE, CHANNELS}), .high = 1},
                    {"target", GM_SCALAR(GM_I32), .classes = CLASSES}},
    };
    return blame_files(stage, find_records(stage, err), err);
}

/* Stores a record with its channels last. */
static gm_status read_record(gm_reader *reader, int64_t index, unsigned char *stored, gm_error *err) {
    const char *name = gm_reader_facts(reader)->name;
    unsigned char record[RECORD];
    size_t got;
    GM_TRY(gm_reader_read(reader, record, RECORD, &got, err));
    if (got < RECORD) return gm_fail(err, GM_E_DATA, "%s changed while it was read", name);
    if (record[0] >= CLASSES)
        return gm_fail(err, GM_E_DATA, "%s, record %" PRId64 ": the label is %d; expected 0 to %d", name, index + 1,
                       record[0], CLASSES - 1);
    *stored++ = record[0];
    for (int i = 0; i < PLANE; i++)
        for (int channel = 0; channel < CHANNELS; channel++) *stored++ = record[1 + channel * PLANE + i];
    return GM_OK;
}

static gm_status cifar10_load(gm_stage *stage, gm_error *err) {
    cifar10_state *state = stage->state;
    gm_status status = gm_bulk_allocate(&state->bulk, (size_t)stage->spec.examples * RECORD, err);
    size_t stored = 0;
    for (size_t i = 0; status == GM_OK && i < state->files.count; i++) {
        gm_reader *reader;
        status = gm_reader_open(state->files.items[i], &reader, err);
        for (int64_t j = 0; status == GM_OK && j < state->records[i]; j++)
            status = read_record(reader, j, state->bulk.bytes + stored++ * RECORD, err);
        gm_reader_close(reader);
    }
    return blame_files(stage, status, err);
}

static gm_status cifar10_read(gm_stage *stage, gm_pick *picks, int64_t count, const gm_array *columns, gm_error *err) {
    (void)err;
    const cifar10_state *state = stage->state;
    for (int64_t i = 0; i < count; i++) {
        const unsigned char *record = state->bulk.bytes + picks[i].index * RECORD;
        gm_scale_bytes(record + 1, RECORD - 1, (float *)columns[0].data + i * (RECORD - 1));
        ((int32_t *)columns[1].data)[i] = record[0];
    }
    return GM_OK;
}

static void cifar10_close(gm_stage *stage) { gm_bulk_free(&((cifar10_state *)stage->state)->bulk); }

const gm_component gm_cifar10 = {
    .name = "cifar10",
    .doc = "Colour images of 32 x 32 pixels in 10 classes, from the binary edition of CIFAR-10.",
    .kind = &gm_kind_data,
    .size = sizeof(cifar10),
    .fields = cifar10_fields,
    .check = cifar10_check,
    .methods =
        &(const gm_stage_methods){GM_STAGE_SOURCE, sizeof(cifar10_state), .open = cifar10_open, .load = cifar10_load,
                                  .read = cifar10_read, .reads_in_parallel = true, .close = cifar10_close},
};
