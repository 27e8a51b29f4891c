#include "core/train/outline.h"

#include "core/train/tasks.h"

gm_batch gm_outline_example(const gm_data_spec *model) {
    gm_batch batch = {.size = 1};
    for (int i = 0; i < model->count; i++)
        batch.columns[i].type = gm_type_in_batch(model, i, &(gm_batch_shape){.rows = 1});
    return batch;
}

static bool is_at_work(gm_outlines outlines, int column) {
    return !outlines.task || gm_name_in_task(outlines.model->columns[column].name, outlines.task);
}

gm_batch gm_outline_full(gm_outlines outlines, size_t index) {
    const gm_data_spec *model = outlines.model, *data = outlines.data;
    gm_batch_shape shape = data->shapes.count ? data->shapes.items[index] : gm_widest_shape(data);
    gm_batch batch = gm_outline_example(model);
    batch.size = shape.rows;
    for (int i = 0; i < model->count; i++) {
        int found = gm_find_column(data, model->columns[i].name);
        gm_axis *axes = batch.columns[i].type.axes;
        if (is_at_work(outlines, i)) axes[0].size = data->shapes.count ? shape.rows : gm_rows_in_batch(data, found);
        if (model->columns[i].ragged)
            axes[1].size = shape.lengths[found] ? shape.lengths[found] : data->columns[found].type.axes[0].size;
    }
    return batch;
}

static int64_t short_rows(gm_outlines outlines, int ranks) {
    const gm_data_spec *data = outlines.data;
    for (int i = 0; outlines.task && i < data->count; i++)
        if (gm_name_in_task(data->columns[i].name, outlines.task))
            return data->columns[i].examples % data->columns[i].batch_size;
    return data->short_rows == GM_ANY_ROWS ? ranks - 1 : data->short_rows;
}

gm_batch gm_outline_short(gm_outlines outlines, int ranks) {
    int64_t rows = short_rows(outlines, ranks);
    size_t widest = gm_outline_count(outlines);
    while (widest > 0 && gm_outline_full(outlines, widest - 1).size <= rows) widest--;
    if (rows == 0 || rows >= ranks || widest == 0) return (gm_batch){0};
    gm_batch batch = gm_outline_full(outlines, widest - 1);
    batch.size = rows;
    for (int i = 0; i < outlines.model->count; i++)
        if (is_at_work(outlines, i)) batch.columns[i].type.axes[0].size = rows;
    return batch;
}
