#include "core/graph/tensor.h"

#include "core/graph/device.h"

gm_tensor gm_whole_tensor(const char *path, gm_type type, gm_device *device) {
    gm_tensor tensor = {.path = path, .type = type, .part = type, .device = device};
    for (int i = 0; i < GM_MAX_RANK; i++) tensor.mesh_axes[i] = GM_NO_MESH_AXIS;
    return tensor;
}

size_t gm_tensors_bytes(gm_tensors tensors) {
    size_t bytes = 0;
    for (size_t i = 0; i < tensors.count; i++) bytes += (size_t)gm_bytes(&tensors.items[i]->part);
    return bytes;
}

static gm_status check_span(const gm_tensor *tensor, size_t offset, size_t size, gm_error *err) {
    size_t bytes = tensor->data ? (size_t)gm_bytes(&tensor->part) : 0;
    if (offset <= bytes && size <= bytes - offset) return GM_OK;
    return gm_fail(err, GM_E_DEVICE, "'%s' has %zu bytes, not %zu from byte %zu on", tensor->path, bytes, size, offset);
}

gm_status gm_tensor_read(const gm_tensor *tensor, size_t offset, void *host, size_t size, gm_error *err) {
    GM_TRY(check_span(tensor, offset, size, err));
    GM_TRY(tensor->device->download(tensor->device, host, (const char *)tensor->data + offset, size, err));
    return tensor->device->wait(tensor->device, err);
}

gm_status gm_tensor_write(gm_tensor *tensor, size_t offset, const void *host, size_t size, gm_error *err) {
    GM_TRY(check_span(tensor, offset, size, err));
    return tensor->device->upload(tensor->device, (char *)tensor->data + offset, host, size, err);
}

int64_t gm_tensor_place(const gm_tensor *tensor, int64_t index) {
    int64_t stride = gm_elements(&tensor->type), part_stride = gm_elements(&tensor->part), place = 0;
    if (index >= stride) return part_stride;
    for (int i = 0; i < tensor->type.rank; i++) {
        int64_t held = tensor->part.axes[i].size;
        stride /= tensor->type.axes[i].size;
        part_stride /= held;
        int64_t along = index / stride - tensor->first[i];
        if (along < 0) return place;
        if (along >= held) return place + held * part_stride;
        place += along * part_stride;
        index %= stride;
    }
    return place;
}

int64_t gm_tensor_index(const gm_tensor *tensor, int64_t place) {
    int64_t index = 0, stride = 1;
    for (int i = tensor->type.rank - 1; i >= 0; i--) {
        index += (place % tensor->part.axes[i].size + tensor->first[i]) * stride;
        place /= tensor->part.axes[i].size;
        stride *= tensor->type.axes[i].size;
    }
    return index;
}

int64_t gm_tensor_run(const gm_tensor *tensor) {
    int64_t run = 1;
    for (int i = tensor->type.rank - 1; i >= 0; i--) {
        run *= tensor->part.axes[i].size;
        if (tensor->part.axes[i].size != tensor->type.axes[i].size) break;
    }
    return run;
}
