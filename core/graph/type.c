#include "core/graph/type.h"

#include <inttypes.h>
#include <string.h>

const char *gm_dtype_name(gm_dtype dtype) {
    static const char *const names[] = {[GM_F32] = "f32", [GM_I32] = "i32", [GM_BF16] = "bf16", [GM_F16] = "f16"};
    return names[dtype];
}

size_t gm_dtype_size(gm_dtype dtype) { return dtype == GM_BF16 || dtype == GM_F16 ? 2 : 4; }

static int64_t product(int64_t first, const gm_axis *axes, int count) {
    for (int i = 0; i < count; i++)
        if (__builtin_mul_overflow(first, axes[i].size, &first)) return INT64_MAX;
    return first;
}

int64_t gm_elements(const gm_type *type) { return product(1, type->axes, type->rank); }

int64_t gm_bytes(const gm_type *type) { return product((int64_t)gm_dtype_size(type->dtype), type->axes, type->rank); }

int64_t gm_columns(const gm_type *type) { return type->rank ? type->axes[type->rank - 1].size : 1; }

int64_t gm_rows(const gm_type *type) { return product(1, type->axes, type->rank - 1); }

bool gm_type_equal(const gm_type *a, const gm_type *b) {
    if (a->dtype != b->dtype || a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->axes[i].size != b->axes[i].size) return false;
    return true;
}

bool gm_seek_axis(const gm_type *type, gm_nearest *search) {
    for (int i = 0; i < type->rank; i++) {
        if (strcmp(type->axes[i].name, search->wanted) == 0) return true;
        gm_nearest_offer(search, type->axes[i].name);
    }
    return false;
}

gm_type gm_type_prepend(const gm_type *type, gm_axis axis) {
    gm_type longer = {.dtype = type->dtype, .rank = type->rank + 1, .axes = {axis}};
    for (int i = 0; i < type->rank; i++) longer.axes[i + 1] = type->axes[i];
    return longer;
}

gm_label gm_show_type(const gm_type *type) {
    gm_label axes = {{0}};
    for (int i = 0; i < type->rank; i++)
        axes = gm_format("%s%s%s %" PRId64, axes.text, i ? ", " : "", type->axes[i].name, type->axes[i].size);
    return gm_format("%s[%s]", gm_dtype_name(type->dtype), axes.text);
}
