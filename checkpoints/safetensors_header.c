#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checkpoints/safetensors.h"
#include "core/base/files.h"
#include "core/base/json.h"

enum { LENGTH_BYTES = 8, LARGEST_HEADER = 100000000 };

gm_label gm_show_shape(const gm_type *type) {
    gm_label shown = {""};
    for (int i = 0; i < type->rank; i++)
        shown = gm_format("%s%s%" PRId64, shown.text, i ? ", " : "", type->axes[i].size);
    return gm_format("[%s]", shown.text);
}

/* -1 unless it is a whole number of at least 0. */
static int64_t count_at(const json_t *list, size_t index) {
    const json_t *value = json_array_get(list, index);
    return json_is_integer(value) ? GM_MAX(json_integer_value(value), -1) : -1;
}

static gm_status read_type(const json_t *entry, gm_safetensor *tensor, gm_error *err) {
    static const char *const floats[] = {[GM_F32] = "F32", [GM_BF16] = "BF16", [GM_F16] = "F16"};
    for (size_t i = 0; i < GM_COUNT(floats); i++) {
        if (!floats[i] || strcmp(floats[i], tensor->element) != 0) continue;
        tensor->is_float = true;
        tensor->type.dtype = (gm_dtype)i;
    }
    const json_t *shape = json_object_get(entry, "shape");
    bool valid = json_is_array(shape) && json_array_size(shape) <= GM_MAX_RANK;
    for (size_t i = 0; valid && i < json_array_size(shape); i++) {
        tensor->type.axes[tensor->type.rank++] = (gm_axis){"", count_at(shape, i)};
        valid = count_at(shape, i) >= 0;
    }
    return valid ? GM_OK : gm_fail(err, GM_E_DATA, "its shape is not a list of at most %d sizes", GM_MAX_RANK);
}

/* `data_bytes` is what follows the header. */
static gm_status read_entry(const json_t *entry, int64_t data_bytes, gm_safetensor *tensor, gm_error *err) {
    if (!*tensor->element) return gm_fail(err, GM_E_DATA, "it has no dtype");
    GM_TRY(read_type(entry, tensor, err));
    const json_t *offsets = json_object_get(entry, "data_offsets");
    int64_t begin = count_at(offsets, 0), end = count_at(offsets, 1);
    if (json_array_size(offsets) != 2 || begin < 0 || end < begin)
        return gm_fail(err, GM_E_DATA, "its data_offsets are not a start and an end");
    if (end > data_bytes)
        return gm_fail(err, GM_E_DATA,
                       "its data_offsets end at %" PRId64 ", but the file has only %" PRId64
                       " bytes of data; was it cut off?",
                       end, data_bytes);
    tensor->offset = begin;
    tensor->bytes = end - begin;
    if (!tensor->is_float || gm_bytes(&tensor->type) == tensor->bytes) return GM_OK;
    return gm_fail(err, GM_E_DATA, "its data_offsets span %" PRId64 " bytes, but %s %s takes %" PRId64, tensor->bytes,
                   tensor->element, gm_show_shape(&tensor->type).text, gm_bytes(&tensor->type));
}

static int by_offset(const void *a, const void *b) {
    const gm_safetensor *x = a, *y = b;
    int64_t difference = x->offset != y->offset ? x->offset - y->offset : x->bytes - y->bytes;
    return (difference > 0) - (difference < 0);
}

typedef struct {
    gm_pool *pool;
    const char *path;
    int64_t data_start, data_bytes;
    json_t *header;
} listing;

/* The format allows no overlap and no gap. Makes the offsets count from the start of the file. */
static gm_status place_tensors(const listing *l, gm_safetensor *tensors, size_t count, gm_error *err) {
    if (count) qsort(tensors, count, sizeof *tensors, by_offset);
    int64_t end = 0;
    for (gm_safetensor *tensor = tensors; tensor < tensors + count; tensor++) {
        if (tensor->offset != end)
            return gm_fail(err, GM_E_DATA,
                           "tensor '%s': its data_offsets start at %" PRId64 ", but what comes before ends at %" PRId64,
                           tensor->name, tensor->offset, end);
        end += tensor->bytes;
        tensor->offset += l->data_start;
    }
    if (end == l->data_bytes) return GM_OK;
    return gm_fail(err, GM_E_DATA, "its last %" PRId64 " bytes belong to no tensor", l->data_bytes - end);
}

static gm_status list_tensors(const listing *l, gm_safetensors *tensors, gm_error *err) {
    size_t first = tensors->count;
    const char *name;
    json_t *entry;
    json_object_foreach(l->header, name, entry) {
        if (strcmp(name, "__metadata__") == 0) continue;
        const char *element = json_string_value(json_object_get(entry, "dtype"));
        gm_safetensor tensor = {gm_pool_string(l->pool, name), l->path,
                                .element = gm_pool_string(l->pool, element ? element : "")};
        if (!tensor.name || !tensor.element) return gm_out_of_memory(err);
        GM_TRY(gm_context(err, read_entry(entry, l->data_bytes, &tensor, err), "tensor '%s'", name));
        if (!GM_PUSH(l->pool, tensors, tensor)) return gm_out_of_memory(err);
    }
    if (tensors->count == first) return gm_fail(err, GM_E_DATA, "it holds no tensor");
    return place_tensors(l, tensors->items + first, tensors->count - first, err);
}

static gm_status read_header(listing *l, int file, gm_error *err) {
    struct stat info;
    uint64_t length;
    if (fstat(file, &info) != 0) return gm_fail(err, GM_E_IO, "%s", strerror(errno));
    GM_TRY(gm_read_at(file, &length, LENGTH_BYTES, 0, err));
    if (memcmp(&length, "version ", LENGTH_BYTES) == 0)
        return gm_fail(err, GM_E_DATA, "it is only a Git LFS pointer; run `git lfs pull` in its folder");
    length = le64toh(length);
    if (length > (uint64_t)(info.st_size - LENGTH_BYTES))
        return gm_fail(err, GM_E_DATA,
                       "its header would take %" PRIu64 " of its %" PRId64
                       " bytes; it is cut off, or no safetensors file",
                       length, (int64_t)info.st_size);
    if (length > LARGEST_HEADER)
        return gm_fail(err, GM_E_DATA, "its header is larger than the limit of %s bytes",
                       gm_show_count(LARGEST_HEADER).text);
    l->data_start = LENGTH_BYTES + (int64_t)length;
    l->data_bytes = info.st_size - l->data_start;
    char *text = GM_NEW(l->pool, char, length + 1);
    if (!text) return gm_out_of_memory(err);
    GM_TRY(gm_read_at(file, text, length, LENGTH_BYTES, err));
    json_error_t fault;
    l->header = json_loadb(text, length, JSON_REJECT_DUPLICATES, &fault);
    if (json_is_object(l->header)) return GM_OK;
    if (!l->header && gm_json_lacked_memory(&fault)) return gm_out_of_memory(err);
    return gm_fail(err, GM_E_DATA, "its header is not a JSON object: %s", l->header ? "it is a list" : fault.text);
}

gm_status gm_list_safetensors(gm_pool *pool, const char *path, gm_safetensors *tensors, gm_error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return gm_fail_on("read", path, err);
    listing l = {pool, .path = path};
    gm_status status = read_header(&l, file, err);
    close(file);
    if (status == GM_OK) status = list_tensors(&l, tensors, err);
    json_decref(l.header);
    return gm_context(err, status, "'%s'", path);
}
