#include "bindings/cli/tensors.h"

#include <string.h>

#include "core/base/json.h"

void gm_add_tensor_table(gm_text *text, const gm_listed_tensor *tensors, size_t count) {
    int path_width = 0, type_width = 0, size_width = 0;
    for (size_t i = 0; i < count; i++) {
        path_width = GM_MAX(path_width, (int)strlen(tensors[i].path));
        type_width = GM_MAX(type_width, (int)strlen(gm_show_type(tensors[i].type).text));
        size_width = GM_MAX(size_width, (int)strlen(gm_show_count(gm_elements(tensors[i].type)).text));
    }
    for (size_t i = 0; i < count; i++)
        gm_text_add(text, "%-*s  %-*s  %*s%s%s\n", path_width, tensors[i].path, type_width,
                    gm_show_type(tensors[i].type).text, size_width, gm_show_count(gm_elements(tensors[i].type)).text,
                    tensors[i].remark ? "  " : "", tensors[i].remark ? tensors[i].remark : "");
}

json_t *gm_type_to_json(const gm_type *type) {
    json_t *shape = json_array(), *axes = json_array();
    for (int i = 0; i < type->rank; i++) {
        gm_json_append(&shape, json_integer(type->axes[i].size));
        gm_json_append(&axes, gm_json_string(type->axes[i].name));
    }
    return json_pack("{ss so so}", "dtype", gm_dtype_name(type->dtype), "shape", shape, "axes", axes);
}

json_t *gm_tensors_to_json(const gm_listed_tensor *tensors, size_t count) {
    json_t *json = json_object();
    for (size_t i = 0; i < count; i++) gm_json_set(&json, tensors[i].path, gm_type_to_json(tensors[i].type));
    return json;
}
