/* A dataset of an HDF5 file. The library takes one call at a time, and a checkpoint's save would hold it up, so all
 * values are read or mapped at once, and batches never call it. */
#include <hdf5.h>
#include <string.h>

#include "data/files/array_formats.h"

enum { SLAB_BYTES = 64 << 20 };

/* Each is negative until it is open. */
typedef struct {
    hid_t access, file, dataset, type, space, layout;
} handles;

static herr_t take_innermost(unsigned depth, const H5E_error2_t *frame, void *cause) {
    if (depth == 0) gm_error_set(cause, "%s", frame->desc ? frame->desc : "");
    return H5_ITER_CONT;
}

static gm_status check(const gm_array_file *file, int64_t result, gm_error *err) {
    if (result >= 0) return GM_OK;
    gm_error cause = {"no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
    return gm_fail(err, GM_E_DATA, "cannot read %s: HDF5: %s", file->label, cause.text);
}

/* As for checkpoints: no clean-up at exit, no printing, and no filter that would load native code. */
static void start_library(void) {
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);
}

static gm_status open_file(const gm_array_file *file, handles *h, gm_error *err) {
    GM_TRY(check(file, h->access = H5Pcreate(H5P_FILE_ACCESS), err));
    GM_TRY(check(file, H5Pset_fapl_sec2(h->access), err));
    GM_TRY(check(file, H5Pset_file_locking(h->access, false, true), err));
    return check(file, h->file = H5Fopen(file->path, H5F_ACC_RDONLY, h->access), err);
}

static gm_status open_dataset(const gm_array_file *file, handles *h, gm_error *err) {
    GM_TRY(check(file, h->dataset = H5Dopen2(h->file, file->name, H5P_DEFAULT), err));
    GM_TRY(check(file, h->type = H5Dget_type(h->dataset), err));
    GM_TRY(check(file, h->space = H5Dget_space(h->dataset), err));
    return check(file, h->layout = H5Dget_create_plist(h->dataset), err);
}

typedef struct {
    gm_pool *pool;
    gm_array_names names;
} listing;

/* Links to other files are left out: a run would not notice if those changed. */
static herr_t note_dataset(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    listing *list = context;
    hid_t dataset = link->type == H5L_TYPE_EXTERNAL ? H5I_INVALID_HID : H5Dopen2(group, name, H5P_DEFAULT);
    if (dataset < 0) return H5_ITER_CONT;
    H5Dclose(dataset);
    const char *kept = gm_pool_string(list->pool, name);
    return kept && GM_PUSH(list->pool, &list->names, kept) ? H5_ITER_CONT : H5_ITER_ERROR;
}

/* h5py writes truth values as an enumeration. The library converts any float of another size to 32 bits. */
static gm_status find_element(gm_array_file *file, hid_t type, gm_error *err) {
    H5T_class_t class = H5Tget_class(type);
    size_t size = H5Tget_size(type);
    bool usual = size == 1 || size == 2 || size == 4 || size == 8;
    if (class == H5T_FLOAT)
        file->element = (gm_element){'f', .size = size >= 8 ? 8 : 4};
    else if (class == H5T_ENUM)
        file->element = (gm_element){'i', .size = 8};
    else if (class == H5T_INTEGER)
        file->element = (gm_element){H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', .size = usual ? size : 8};
    else
        return gm_fail(err, GM_E_DATA, "%s holds %s; expected truth values, integers or floats", file->label,
                       class == H5T_STRING ? "strings" : "records or lists");
    return GM_OK;
}

static hid_t memory_type(gm_element element) {
    bool is_signed = element.kind != 'u';
    if (element.kind == 'f') return element.size == 4 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
    if (element.size == 1) return is_signed ? H5T_STD_I8LE : H5T_STD_U8LE;
    if (element.size == 2) return is_signed ? H5T_STD_I16LE : H5T_STD_U16LE;
    if (element.size == 4) return is_signed ? H5T_STD_I32LE : H5T_STD_U32LE;
    return is_signed ? H5T_STD_I64LE : H5T_STD_U64LE;
}

static gm_status check_storage(const gm_array_file *file, const handles *h, gm_error *err) {
    /* A part that is missing would read as zeros. */
    if (H5Pget_layout(h->layout) == H5D_VIRTUAL || H5Pget_external_count(h->layout) > 0)
        return gm_fail(err, GM_E_DATA, "%s keeps its values in other files; copy them into one", file->label);
    if (H5Dget_storage_size(h->dataset) == 0)
        return gm_fail(err, GM_E_DATA, "%s was created, but no values were written to it", file->label);
    for (int i = 0; i < H5Pget_nfilters(h->layout); i++) {
        char name[64] = "";
        H5Z_filter_t filter = H5Pget_filter2(h->layout, (unsigned)i, NULL, NULL, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return gm_fail(err, GM_E_DATA, "%s is compressed with '%s', filter %d; save it with gzip, or plain",
                           file->label, name, filter);
    }
    return GM_OK;
}

static gm_status describe(gm_array_file *file, handles *h, gm_error *err) {
    listing list = {.pool = file->pool};
    GM_TRY(check(file, H5Lvisit(h->file, H5_INDEX_NAME, H5_ITER_INC, note_dataset, &list), err));
    if (file->name) file->name += strspn(file->name, "/");
    GM_TRY(gm_choose_array(file, list.names, err));
    GM_TRY(open_dataset(file, h, err));
    GM_TRY(find_element(file, h->type, err));
    hsize_t extents[H5S_MAX_RANK];
    GM_TRY(check(file, file->rank = H5Sget_simple_extent_dims(h->space, extents, NULL), err));
    for (int i = 0; i < GM_MIN(file->rank, GM_MAX_RANK); i++) file->extents[i] = (int64_t)GM_MIN(extents[i], INT64_MAX);
    GM_TRY(gm_check_array_extents(file, err));
    return check_storage(file, h, err);
}

/* In slabs of whole chunks: the library's own memory grows with the number of chunks in one call. */
static gm_status copy_values(gm_array_file *file, const handles *h, gm_error *err) {
    hsize_t start[H5S_MAX_RANK] = {0}, count[H5S_MAX_RANK] = {0}, chunk[H5S_MAX_RANK] = {1};
    hsize_t rows = (hsize_t)file->extents[0], row_size = gm_array_file_bytes(file) / rows;
    if (H5Pget_layout(h->layout) == H5D_CHUNKED) GM_TRY(check(file, H5Pget_chunk(h->layout, H5S_MAX_RANK, chunk), err));
    hsize_t step = GM_MAX(chunk[0], 1) * GM_MIN(GM_MAX(SLAB_BYTES / row_size / GM_MAX(chunk[0], 1), 1), 4096);
    for (int i = 1; i < file->rank; i++) count[i] = (hsize_t)file->extents[i];
    gm_status status = gm_bulk_allocate(&file->bulk, gm_array_file_bytes(file), err);
    for (; status == GM_OK && start[0] < rows; start[0] += step) {
        count[0] = GM_MIN(step, rows - start[0]);
        hid_t room = H5Screate_simple(file->rank, count, NULL);
        bool read = room >= 0 && H5Sselect_hyperslab(h->space, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
                    H5Dread(h->dataset, memory_type(file->element), room, h->space, H5P_DEFAULT,
                            file->bulk.bytes + start[0] * row_size) >= 0;
        status = check(file, read ? 0 : -1, err);
        if (room >= 0) H5Sclose(room);
    }
    if (status == GM_OK) file->values = file->bulk.bytes;
    return status;
}

static gm_status read_values(gm_array_file *file, handles *h, gm_error *err) {
    GM_TRY(open_dataset(file, h, err));
    if (H5Sget_simple_extent_ndims(h->space) != file->rank ||
        H5Sget_simple_extent_npoints(h->space) != gm_array_file_elements(file))
        return gm_fail(err, GM_E_DATA, "%s changed while it was read", file->label);
    size_t size = gm_array_file_bytes(file);
    haddr_t offset = H5Dget_offset(h->dataset);
    hsize_t file_size = 0;
    void *descriptor = NULL;
    bool mappable = size > GM_BULK_IN_MEMORY && H5Tequal(h->type, memory_type(file->element)) > 0 &&
                    H5Fget_filesize(h->file, &file_size) >= 0 && offset < file_size && size <= file_size - offset &&
                    H5Fget_vfd_handle(h->file, H5P_DEFAULT, &descriptor) >= 0;
    if (!mappable) return copy_values(file, h, err);
    GM_TRY(gm_bulk_map(&file->bulk, *(int *)descriptor, offset + size, err));
    file->values = file->bulk.bytes + offset;
    return GM_OK;
}

static gm_status with_file(gm_array_file *file, gm_status (*use)(gm_array_file *, handles *, gm_error *),
                           gm_error *err) {
    handles h = {-1, -1, -1, -1, -1, -1};
    start_library();
    gm_status status = open_file(file, &h, err);
    if (status == GM_OK) status = use(file, &h, err);
    hid_t all[] = {h.layout, h.space, h.type, h.dataset, h.file, h.access};
    for (size_t i = 0; i < GM_COUNT(all); i++)
        if (all[i] >= 0) H5Idec_ref(all[i]);
    return status;
}

static gm_status load_hdf5(gm_array_file *file, gm_error *err) { return with_file(file, read_values, err); }

gm_status gm_open_hdf5(gm_array_file *file, gm_error *err) {
    start_library();
    if (H5Fis_hdf5(file->path) <= 0) return GM_OK;
    file->load = load_hdf5;
    return with_file(file, describe, err);
}
