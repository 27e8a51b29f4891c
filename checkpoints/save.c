#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checkpoints/gather.h"
#include "checkpoints/spec.h"
#include "checkpoints/storage.h"
#include "checkpoints/writer.h"
#include "core/base/checksum.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/parallel/agreement.h"

typedef struct {
    gm_pool pool;
    hid_t file, group_properties, array_properties;
    gm_piece_giver *give;
    void *context; /* Of that. */
    const char *path, *temporary;
    gm_error *err;
} writer;

/* An array to write. Its bytes are a tensor's, or lie in `host`. */
typedef struct {
    const char *path;
    hid_t element;
    int rank;
    hsize_t extents[GM_MAX_RANK];
    size_t size;
    const gm_tensor *tensor;
    const void *host;
} array;

static gm_status check(writer *w, int64_t result) { return result < 0 ? gm_hdf5_failure(GM_E_IO, w->err) : GM_OK; }

/* Closes an id, and gives the first failure. */
static gm_status finish(writer *w, hid_t id, gm_status status) {
    return gm_hdf5_close(id) || status != GM_OK ? status : gm_hdf5_failure(GM_E_IO, w->err);
}

/* A count of -1 makes a scalar. */
static gm_status write_attribute(writer *w, hid_t owner, const char *name, hid_t type, int count, const void *value) {
    hid_t space = H5Screate_simple(count >= 0, &(hsize_t){(hsize_t)count}, NULL);
    GM_TRY(check(w, space));
    hid_t attribute = H5Acreate2(owner, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    gm_status status = check(w, attribute < 0 ? -1 : H5Awrite(attribute, type, value));
    return finish(w, space, finish(w, attribute, status));
}

static gm_status write_axes(writer *w, hid_t dataset, const gm_type *type) {
    char names[GM_MAX_RANK * GM_AXIS_NAME_BYTES] = {0};
    size_t width = 1;
    for (int i = 0; i < type->rank; i++) width = GM_MAX(width, strlen(type->axes[i].name));
    if (width >= GM_AXIS_NAME_BYTES) return gm_fail(w->err, GM_E_IO, "the name of an axis is too long");
    for (int i = 0; i < type->rank; i++) strncpy(names + (size_t)i * width, type->axes[i].name, width);
    hid_t string = gm_hdf5_string(width);
    GM_TRY(check(w, string));
    return finish(w, string, write_attribute(w, dataset, "axes", string, type->rank, names));
}

/* HDF5 can make the groups along a path by itself, but stamps them with the time. */
static gm_status make_groups(writer *w, const char *path) {
    char *part = gm_pool_string(&w->pool, path);
    if (!part) return gm_out_of_memory(w->err);
    for (char *slash = strchr(part, '/'); slash; *slash = '/', slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        htri_t exists = H5Lexists(w->file, part, H5P_DEFAULT);
        GM_TRY(check(w, exists));
        if (exists) continue;
        hid_t group = H5Gcreate2(w->file, part, H5P_DEFAULT, w->group_properties, H5P_DEFAULT);
        GM_TRY(finish(w, group, check(w, group)));
    }
    return GM_OK;
}

static gm_status write_at(int file, const char *bytes, size_t size, off_t offset, gm_error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(file, bytes + done, size - done, offset + (off_t)done);
        if (wrote < 0 && errno != EINTR) return gm_fail(err, GM_E_IO, "%s", strerror(errno));
        if (wrote > 0) done += (size_t)wrote;
    }
    return GM_OK;
}

static gm_status fill(writer *w, hid_t dataset, const array *a) {
    haddr_t start = a->size ? H5Dget_offset(dataset) : 0;
    GM_TRY(check(w, start == HADDR_UNDEF ? -1 : 0));
    int file = gm_hdf5_descriptor(w->file);
    GM_TRY(check(w, file));
    uint32_t crc = 0;
    for (size_t done = 0; done < a->size; done += GM_PIECE_BYTES) {
        size_t size = GM_MIN(a->size - done, GM_PIECE_BYTES);
        const char *piece = a->tensor ? NULL : (const char *)a->host + done;
        if (a->tensor) GM_TRY(w->give(w->context, a->tensor, done, size, &piece, w->err));
        crc = gm_crc32c(crc, piece, size);
        GM_TRY(write_at(file, piece, size, (off_t)(start + done), w->err));
    }
    GM_TRY(write_attribute(w, dataset, "crc32c", H5T_STD_U32LE, -1, &crc));
    return a->tensor ? write_axes(w, dataset, &a->tensor->type) : GM_OK;
}

static gm_status write_array(writer *w, const array *a) {
    GM_TRY(make_groups(w, a->path));
    hid_t space = H5Screate_simple(a->rank, a->extents, NULL);
    GM_TRY(check(w, space));
    hid_t dataset = H5Dcreate2(w->file, a->path, a->element, space, H5P_DEFAULT, w->array_properties, H5P_DEFAULT);
    gm_status status = dataset < 0 ? check(w, dataset) : fill(w, dataset, a);
    return finish(w, space, finish(w, dataset, status));
}

static gm_status write_tensor(writer *w, const gm_tensor *tensor) {
    array a = {.path = tensor->path,
               .element = gm_hdf5_element(tensor->type.dtype),
               .rank = tensor->type.rank,
               .size = (size_t)gm_bytes(&tensor->type),
               .tensor = tensor};
    for (int i = 0; i < a.rank; i++) a.extents[i] = (hsize_t)tensor->type.axes[i].size;
    return write_array(w, &a);
}

static gm_status write_text(writer *w, const char *path, const char *text) {
    size_t size = GM_MAX(strlen(text), 1);
    hid_t string = gm_hdf5_string(size);
    GM_TRY(check(w, string));
    return finish(w, string, write_array(w, &(array){.path = path, .element = string, .size = size, .host = text}));
}

static gm_status write_json(writer *w, const char *path, const json_t *json) {
    gm_text text = {0};
    gm_json_write(&text, json, GM_JSON_LINE);
    gm_status status = text.failed ? gm_out_of_memory(w->err) : write_text(w, path, gm_text_get(&text));
    gm_text_free(&text);
    return status;
}

static gm_status write_vocabulary(writer *w, const char *name, const gm_vocabulary *vocabulary) {
    size_t size = (size_t)vocabulary->offsets[vocabulary->count], offsets = (size_t)vocabulary->count + 1;
    gm_label path = gm_vocabulary_path(name, "bytes");
    GM_TRY(write_array(w, &(array){path.text, H5T_STD_U8LE, 1, {size}, size, .host = vocabulary->bytes}));
    path = gm_vocabulary_path(name, "rules");
    size = vocabulary->rules_size;
    if (size) GM_TRY(write_array(w, &(array){path.text, H5T_STD_U8LE, 1, {size}, size, .host = vocabulary->rules}));
    path = gm_vocabulary_path(name, "offsets");
    return write_array(
        w, &(array){path.text, H5T_STD_I64LE, 1, {offsets}, offsets * sizeof(int64_t), .host = vocabulary->offsets});
}

static gm_status write_spec(writer *w, const gm_data_spec *spec) {
    for (int i = 0; i < spec->count; i++)
        if (spec->columns[i].vocabulary && gm_vocabulary_owner(spec, i) == i)
            GM_TRY(write_vocabulary(w, spec->columns[i].name, spec->columns[i].vocabulary));
    json_t *json = gm_spec_to_json(spec);
    gm_status status = write_json(w, "data/spec", json);
    json_decref(json);
    return status;
}

static gm_status write_contents(writer *w, const gm_checkpoint_header *header, gm_tensors tensors) {
    GM_TRY(write_attribute(w, w->file, "format_version", H5T_STD_I64LE, -1, &(int64_t){GM_CHECKPOINT_FORMAT}));
    GM_TRY(write_attribute(w, w->file, "step", H5T_STD_I64LE, -1, &header->step));
    GM_TRY(write_text(w, "config", header->config));
    GM_TRY(write_json(w, "sources", header->sources));
    GM_TRY(write_json(w, "state", header->state));
    GM_TRY(write_spec(w, header->spec));
    for (size_t i = 0; i < tensors.count; i++) GM_TRY(write_tensor(w, tensors.items[i]));
    return GM_OK;
}

/* Properties without time stamps. Groups keep their links in their own header, which has one checksum over all. */
static gm_status make_properties(writer *w, hid_t class, hid_t *properties) {
    GM_TRY(check(w, *properties = H5Pcreate(class)));
    GM_TRY(check(w, H5Pset_obj_track_times(*properties, false)));
    if (class != H5P_DATASET_CREATE) return check(w, H5Pset_link_phase_change(*properties, 1024, 1024));
    GM_TRY(check(w, H5Pset_layout(*properties, H5D_CONTIGUOUS)));
    GM_TRY(check(w, H5Pset_alloc_time(*properties, H5D_ALLOC_TIME_EARLY)));
    return check(w, H5Pset_fill_time(*properties, H5D_FILL_TIME_NEVER));
}

static gm_status write_file(writer *w, const char *path, const gm_checkpoint_header *header, gm_tensors tensors) {
    hid_t access = gm_hdf5_start(), creation = H5I_INVALID_HID;
    gm_status status = check(w, access);
    if (status == GM_OK) status = make_properties(w, H5P_FILE_CREATE, &creation);
    if (status == GM_OK) status = make_properties(w, H5P_GROUP_CREATE, &w->group_properties);
    if (status == GM_OK) status = make_properties(w, H5P_DATASET_CREATE, &w->array_properties);
    if (status == GM_OK) status = check(w, w->file = H5Fcreate(path, H5F_ACC_TRUNC, creation, access));
    if (status == GM_OK) status = write_contents(w, header, tensors);
    if (w->file >= 0 && H5Fclose(w->file) < 0 && status == GM_OK) status = gm_hdf5_failure(GM_E_IO, w->err);
    return finish(w, access,
                  finish(w, creation, finish(w, w->group_properties, finish(w, w->array_properties, status))));
}

static gm_status gather(void *gatherer, const gm_tensor *tensor, size_t offset, size_t size, const char **piece,
                        gm_error *err) {
    if (offset == 0) GM_TRY(gm_gather_begin(gatherer, tensor, err));
    return gm_gather_piece(gatherer, offset, size, piece, err);
}

/* The other ranks' side of write_tensor. */
static gm_status send_tensors(const writer *w, gm_tensors tensors) {
    for (size_t i = 0; i < tensors.count; i++) {
        const char *unused;
        for (size_t done = 0, size = (size_t)gm_bytes(&tensors.items[i]->type); done < size; done += GM_PIECE_BYTES)
            GM_TRY(w->give(w->context, tensors.items[i], done, GM_MIN(size - done, GM_PIECE_BYTES), &unused, w->err));
    }
    return GM_OK;
}

static gm_status blame(const writer *w, gm_status status, gm_error *err) {
    return w->path ? gm_context(err, status, "cannot save the checkpoint '%s'", w->path) : status;
}

static gm_status commit(void *context, gm_error *err) {
    const writer *w = context;
    return blame(w, gm_commit_file(w->temporary, w->path, err), err);
}

static gm_status save(gm_world *world, writer w, const gm_checkpoint_header *header, gm_tensors tensors) {
    gm_error *err = w.err;
    w.file = w.group_properties = w.array_properties = H5I_INVALID_HID;
    bool writes = gm_leads(world);
    if (writes) w.temporary = gm_pool_format(&w.pool, "%s.tmp", w.path);
    gm_status status = w.context && (w.temporary || !writes) ? GM_OK : gm_out_of_memory(err);
    if (status == GM_OK) status = writes ? write_file(&w, w.temporary, header, tensors) : send_tensors(&w, tensors);
    if (status != GM_OK && w.temporary) unlink(w.temporary);
    status = status == GM_OK ? gm_work_patiently(world, writes ? commit : NULL, &w, err)
                             : gm_agree(world, blame(&w, status, err), err);
    gm_pool_free(&w.pool);
    return status;
}

gm_status gm_checkpoint_write(const char *path, const gm_checkpoint_header *header, gm_tensors tensors,
                              gm_piece_giver *give, void *context, gm_error *err) {
    return save(NULL, (writer){.give = give, .context = context, .path = path, .err = err}, header, tensors);
}

bool gm_checkpoint_writes_concurrently(void) {
#ifdef H5_HAVE_THREADSAFE
    return true;
#else
    return false;
#endif
}

gm_status gm_checkpoint_save(gm_world *world, const char *path, const gm_checkpoint_header *header, gm_tensors tensors,
                             gm_error *err) {
    gm_gatherer *gatherer = gm_gatherer_new(world);
    gm_status status =
        save(world, (writer){.give = gather, .context = gatherer, .path = path, .err = err}, header, tensors);
    gm_gatherer_free(gatherer);
    return status;
}
