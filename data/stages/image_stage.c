#include "data/stages/image_stage.h"

#include "core/config/tree.h"

void gm_check_image_size(gm_ints size, gm_checker *checker) {
    if (size.count != 0 && size.count != 2)
        gm_complain(checker, "size", "expected two numbers, a height and a width; got %zu", size.count);
}

extern const gm_component gm_resize;

static gm_status find_images(gm_stage *stage, gm_ints size, gm_error *err) {
    gm_image_stage *state = stage->state;
    state->input = gm_find_column(&stage->spec, "input");
    if (state->input < 0) return gm_fail(err, GM_E_SHAPE, "it works on the column 'input', but there is none");
    bool has_objects = gm_find_column(&stage->spec, "objects") >= 0 || gm_find_column(&stage->spec, "boxes") >= 0;
    if (has_objects && stage->object->component != &gm_resize)
        return gm_fail(err, GM_E_SHAPE, "it would move the images, but not the objects that are marked in them");
    gm_type *type = &stage->spec.columns[state->input].type;
    if (!gm_find_image_shape(type, &state->from))
        return gm_fail(err, GM_E_SHAPE, "it needs images, f32[height, width] or f32[height, width, channels], not %s",
                       gm_show_type(type).text);
    for (size_t i = 0; i < size.count; i++) type->axes[i].size = size.items[i];
    gm_find_image_shape(type, &state->to);
    return GM_OK;
}

gm_status gm_image_stage_open(gm_stage *stage, gm_ints size, gm_error *err) {
    return gm_blame(stage->object, NULL, find_images(stage, size, err), err);
}

gm_status gm_image_stage_load(gm_stage *stage, gm_error *err) {
    gm_image_stage *state = stage->state;
    state->image = GM_NEW(stage->pool, float, (size_t)gm_image_values(state->from));
    state->row = GM_NEW(stage->pool, float, (size_t)(state->from.width * state->from.channels));
    return state->image && state->row ? GM_OK : gm_blame(stage->object, NULL, gm_out_of_memory(err), err);
}

/* Stored runs resume through this key: it must never change. Two stages of one component get different ones. */
static gm_key stage_key(const gm_stage *stage) {
    uint64_t twins = 0;
    for (const gm_stage *earlier = stage->before; earlier; earlier = earlier->before)
        twins += earlier->object->component == stage->object->component;
    return gm_key_with(gm_key_named(stage->options->seed, stage->object->component->name), twins);
}

/* One example at a time, which then stays in the cache on its way through all the stages. */
gm_status gm_image_stage_read(gm_stage *stage, gm_image_change *change, gm_pick *picks, int64_t count,
                              const gm_array *columns, gm_error *err) {
    const gm_image_stage *state = stage->state;
    gm_key key = stage_key(stage);
    for (int64_t i = 0; i < count; i++) {
        gm_array rows[GM_MAX_COLUMNS] = {0};
        for (int j = 0; j < stage->spec.count; j++)
            rows[j] = (gm_array){gm_type_prepend(&stage->before->spec.columns[j].type, (gm_axis){"batch", 1}),
                                 (char *)columns[j].data + i * gm_bytes(&stage->spec.columns[j].type)};
        float *to = rows[state->input].data;
        rows[state->input].data = state->image;
        gm_key drawn = gm_key_with(gm_key_with(key, (uint64_t)picks[i].pass), (uint64_t)picks[i].index);
        GM_TRY(gm_methods_of(stage->before)->read(stage->before, &picks[i], 1, rows, err));
        change(stage, drawn, (gm_pixels){state->from, .reals = state->image}, to);
    }
    return GM_OK;
}
