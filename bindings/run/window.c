#include "bindings/run/window.h"

#include <string.h>

#include "core/parallel/agreement.h"

/* Stands before the values of each column. A column has the spec's axes, but a sequence has a length of its own. */
typedef struct {
    int64_t number, given, extents[GM_MAX_RANK];
} heading;

gm_status gm_window_add(gm_window *window, const gm_data_spec *spec, gm_example example, gm_origin origin,
                        gm_error *err) {
    for (const gm_array *column = example.columns; column < example.columns + spec->count; column++) {
        heading head = {.number = example.number, .given = column->data != NULL};
        for (int i = 0; i < column->type.rank; i++) head.extents[i] = column->type.axes[i].size;
        gm_text_append(&window->packed, &head, sizeof head);
        if (column->data) gm_text_append(&window->packed, column->data, (size_t)gm_bytes(&column->type));
    }
    gm_origin copy = {{gm_pool_copy(&window->pool, origin.line.bytes, origin.line.size), origin.line.size},
                      origin.file ? gm_pool_string(&window->pool, origin.file) : NULL,
                      origin.line_number};
    bool copied = copy.line.bytes && (copy.file || !origin.file) && GM_PUSH(&window->pool, &window->origins, copy);
    return copied && !window->packed.failed ? GM_OK : gm_out_of_memory(err);
}

/* Gives the place after it. */
static char *unpack_example(char *at, const gm_data_spec *spec, gm_array *columns, gm_example *example) {
    for (int c = 0; c < spec->count; c++) {
        heading head;
        memcpy(&head, at, sizeof head);
        at += sizeof head;
        *example = (gm_example){columns, head.number};
        if (!head.given) continue;
        columns[c] = (gm_array){spec->columns[c].type, at};
        for (int i = 0; i < columns[c].type.rank; i++) columns[c].type.axes[i].size = head.extents[i];
        at += gm_bytes(&columns[c].type);
    }
    return at;
}

gm_status gm_window_unpack(gm_window *window, const gm_data_spec *spec, gm_world *world, gm_error *err) {
    size_t size = window->packed.size;
    GM_TRY(gm_share_bytes(world, &size, sizeof size, err));
    if (size == 0) return GM_OK;
    char *at = gm_leads(world) ? window->packed.bytes : gm_pool_alloc(&window->pool, size, 1);
    if (!at) return gm_out_of_memory(err);
    GM_TRY(gm_share_bytes(world, at, size, err));
    for (const char *end = at + size; at < end;) {
        gm_array *columns = GM_NEW(&window->pool, gm_array, (size_t)spec->count);
        if (!columns || !GM_PUSH(&window->pool, &window->examples, (gm_example){0})) return gm_out_of_memory(err);
        at = unpack_example(at, spec, columns, &window->examples.items[window->examples.count - 1]);
    }
    return GM_OK;
}

void gm_window_free(gm_window *window) {
    gm_text_free(&window->packed);
    gm_pool_free(&window->pool);
    *window = (gm_window){0};
}
