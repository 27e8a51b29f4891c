#include "checkpoints/reader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checkpoints/file_matrix.h"
#include "checkpoints/spec.h"
#include "checkpoints/storage.h"
#include "core/base/checksum.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"

gm_status gm_checkpoint_blame(const gm_checkpoint *checkpoint, gm_status status, gm_error *err) {
    if (status == GM_E_CHECKPOINT) return gm_context(err, status, "'%s' is damaged or no checkpoint", checkpoint->path);
    return gm_context(err, status, "cannot read the checkpoint '%s'", checkpoint->path);
}

gm_status gm_checkpoint_read_at(const gm_checkpoint *checkpoint, const gm_stored_array *array, size_t offset,
                                void *bytes, size_t size, gm_error *err) {
    return gm_read_at(checkpoint->file, bytes, size, array->offset + (off_t)offset, err);
}

gm_status gm_checkpoint_read_pieces(const gm_checkpoint *checkpoint, const gm_stored_array *array, gm_piece_taker *take,
                                    void *context, gm_error *err) {
    size_t total = (size_t)array->bytes;
    char *piece = malloc(GM_MIN(total + 1, GM_PIECE_BYTES));
    gm_status status = piece ? GM_OK : gm_out_of_memory(err);
    uint32_t crc = 0;
    for (size_t done = 0; status == GM_OK && done < total; done += GM_PIECE_BYTES) {
        size_t size = GM_MIN(total - done, GM_PIECE_BYTES);
        if (gm_leads(checkpoint->world)) status = gm_checkpoint_read_at(checkpoint, array, done, piece, size, err);
        if (status == GM_OK) status = gm_share_bytes(checkpoint->world, piece, size, err);
        if (status == GM_OK) crc = gm_crc32c(crc, piece, size);
        if (status == GM_OK && take) status = take(context, done, piece, size, err);
    }
    free(piece);
    if (status != GM_OK || crc == array->crc32c) return status;
    return gm_fail(err, GM_E_CHECKPOINT, "'%s' does not match its checksum", array->path);
}

static gm_status copy_piece(void *whole, size_t offset, void *bytes, size_t size, gm_error *err) {
    (void)err;
    memcpy((char *)whole + offset, bytes, size);
    return GM_OK;
}

gm_status gm_checkpoint_read_whole(gm_checkpoint *checkpoint, const char *path, char **bytes, size_t *size,
                                   gm_error *err) {
    const gm_stored_array *array = gm_checkpoint_find(checkpoint, path);
    if (!array) return gm_fail(err, GM_E_CHECKPOINT, "it has no array '%s'", path);
    *size = (size_t)array->bytes;
    *bytes = GM_NEW(&checkpoint->pool, char, *size + 1);
    return *bytes ? gm_checkpoint_read_pieces(checkpoint, array, copy_piece, *bytes, err) : gm_out_of_memory(err);
}

static gm_status read_json(gm_checkpoint *checkpoint, const char *path, json_t **json, gm_error *err) {
    char *text;
    size_t size;
    GM_TRY(gm_checkpoint_read_whole(checkpoint, path, &text, &size, err));
    json_error_t fault;
    json_decref(*json);
    *json = json_loadb(text, size, JSON_ALLOW_NUL, &fault);
    if (*json) return GM_OK;
    if (gm_json_lacked_memory(&fault)) return gm_out_of_memory(err);
    return gm_fail(err, GM_E_CHECKPOINT, "'%s' is not JSON: %s", path, fault.text);
}

/* Layer 2 comes before layer 10. */
static int compare_paths(const void *a, const void *b) {
    return strverscmp(((const gm_stored_array *)a)->path, ((const gm_stored_array *)b)->path);
}

gm_status gm_checkpoint_read_header(gm_checkpoint *checkpoint, gm_error *err) {
    char *config;
    size_t size;
    GM_TRY(gm_checkpoint_read_whole(checkpoint, "config", &config, &size, err));
    GM_TRY(read_json(checkpoint, "sources", &checkpoint->sources, err));
    GM_TRY(read_json(checkpoint, "state", &checkpoint->state, err));
    GM_TRY(read_json(checkpoint, "data/spec", &checkpoint->spec_json, err));
    checkpoint->header = (gm_checkpoint_header){checkpoint->header.step, config, checkpoint->sources, checkpoint->state,
                                                &checkpoint->spec};
    return gm_spec_from_json(checkpoint, checkpoint->spec_json, &checkpoint->spec, err);
}

static gm_status read_file(gm_checkpoint *checkpoint, gm_error *err) {
    GM_TRY(gm_checkpoint_read_index(checkpoint, err));
    gm_stored_arrays *arrays = &checkpoint->arrays;
    if (!arrays->count) return gm_fail(err, GM_E_CHECKPOINT, "it has no arrays");
    qsort(arrays->items, arrays->count, sizeof *arrays->items, compare_paths);
    return gm_checkpoint_read_header(checkpoint, err);
}

gm_status gm_checkpoint_open(const char *path, gm_checkpoint **checkpoint, gm_error *err) {
    *checkpoint = NULL;
    gm_checkpoint *opened = calloc(1, sizeof *opened);
    if (!opened) return gm_out_of_memory(err);
    opened->file = -1;
    opened->path = gm_pool_string(&opened->pool, path);
    gm_status status = opened->path ? gm_checkpoint_blame(opened, read_file(opened, err), err) : gm_out_of_memory(err);
    if (status == GM_OK)
        *checkpoint = opened;
    else
        gm_checkpoint_close(opened);
    return status;
}

void gm_checkpoint_let_go(gm_checkpoint *checkpoint) {
    if (checkpoint->file >= 0) close(checkpoint->file);
    checkpoint->file = -1;
}

void gm_checkpoint_close(gm_checkpoint *checkpoint) {
    if (!checkpoint) return;
    gm_checkpoint_let_go(checkpoint);
    json_decref(checkpoint->sources);
    json_decref(checkpoint->state);
    json_decref(checkpoint->spec_json);
    gm_pool_free(&checkpoint->pool);
    free(checkpoint);
}

const char *gm_checkpoint_path(const gm_checkpoint *checkpoint) { return checkpoint->path; }

const gm_checkpoint_header *gm_checkpoint_get_header(const gm_checkpoint *checkpoint) { return &checkpoint->header; }

gm_stored_arrays gm_checkpoint_arrays(const gm_checkpoint *checkpoint) { return checkpoint->arrays; }

const gm_stored_array *gm_checkpoint_find(const gm_checkpoint *checkpoint, const char *path) {
    const gm_stored_arrays *arrays = &checkpoint->arrays;
    return bsearch(&(gm_stored_array){.path = path}, arrays->items, arrays->count, sizeof *arrays->items,
                   compare_paths);
}

gm_status gm_checkpoint_verify(const gm_checkpoint *checkpoint, gm_error *err) {
    gm_status status = GM_OK;
    for (size_t i = 0; status == GM_OK && i < checkpoint->arrays.count; i++)
        status = gm_checkpoint_read_pieces(checkpoint, &checkpoint->arrays.items[i], NULL, NULL, err);
    return gm_checkpoint_blame(checkpoint, status, err);
}
