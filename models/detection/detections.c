#include "models/detection/detections.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    int64_t cell;
    int32_t label;
    float score;
} candidate;

typedef GM_ARRAY(candidate) candidates;

static int by_falling_score(const void *a, const void *b) {
    const candidate *left = a, *right = b;
    if (left->score != right->score) return left->score > right->score ? -1 : 1;
    if (left->cell != right->cell) return left->cell < right->cell ? -1 : 1;
    return left->label - right->label;
}

static gm_status find_candidates(gm_pool *pool, const gm_array *classes, double min_score, candidates *all,
                                 gm_error *err) {
    int64_t count = gm_columns(&classes->type);
    for (int64_t cell = 0; cell < gm_rows(&classes->type); cell++) {
        const float *logits = (const float *)classes->data + cell * count;
        double top = -INFINITY, sum = 0;
        for (int64_t i = 0; i < count; i++) top = fmax(top, logits[i]);
        for (int64_t i = 0; i < count; i++) sum += exp(logits[i] - top);
        for (int32_t label = 0; label < count - 1; label++) {
            double score = exp(logits[label] - top) / sum;
            if (score > min_score && !GM_PUSH(pool, all, (candidate){cell, label, (float)score}))
                return gm_out_of_memory(err);
        }
    }
    if (all->count) qsort(all->items, all->count, sizeof *all->items, by_falling_score);
    return GM_OK;
}

/* Along one axis, cut off at the image's borders. */
static void decode_side(float offset, float size, double anchor, int64_t cell, int64_t cells, float *start,
                        float *length) {
    double centre = (double)cell + 0.5 + anchor * offset / GM_OFFSET_SCALE,
           half = anchor * exp((double)size / GM_SIZE_SCALE) / 2;
    double from = fmin(fmax((centre - half) / (double)cells, 0), 1),
           to = fmin(fmax((centre + half) / (double)cells, 0), 1);
    *start = (float)from;
    *length = (float)(to - from);
}

static gm_box decode_box(const gm_array *boxes, int64_t cell, double anchor) {
    int64_t rows = boxes->type.axes[0].size, columns = boxes->type.axes[1].size;
    const float *code = (const float *)boxes->data + 4 * cell;
    gm_box box;
    decode_side(code[0], code[2], anchor, cell / columns, rows, &box.top, &box.height);
    decode_side(code[1], code[3], anchor, cell % columns, columns, &box.left, &box.width);
    return box;
}

static bool is_suppressed(const gm_detections *found, int32_t label, gm_box box, double max_iou) {
    for (const gm_detection *better = found->items; better < found->items + found->count; better++) {
        if (better->label != label) continue;
        double overlap = gm_box_overlap(better->box, box);
        if (overlap > max_iou * (gm_box_area(better->box) + gm_box_area(box) - overlap)) return true;
    }
    return false;
}

gm_status gm_detect(gm_pool *pool, const gm_array *outputs, gm_detection_rule rule, gm_detections *found,
                    gm_error *err) {
    candidates all = {0};
    GM_TRY(find_candidates(pool, &outputs[GM_CELL_CLASSES], rule.min_score, &all, err));
    int64_t pixels = gm_columns(&outputs[GM_CELL_MASKS].type);
    *found = (gm_detections){GM_NEW(pool, gm_detection, (size_t)rule.max_objects), 0, llround(sqrt((double)pixels))};
    if (!found->items) return gm_out_of_memory(err);
    for (size_t i = 0; i < all.count && found->count < rule.max_objects; i++) {
        candidate c = all.items[i];
        gm_box box = decode_box(&outputs[GM_CELL_BOXES], c.cell, rule.anchor);
        if (!(gm_box_area(box) > 0) || is_suppressed(found, c.label, box, rule.max_iou)) continue;
        const float *logits = (const float *)outputs[GM_CELL_MASKS].data + c.cell * pixels;
        float *mask = GM_NEW(pool, float, (size_t)pixels);
        if (!mask) return gm_out_of_memory(err);
        for (int64_t j = 0; j < pixels; j++) mask[j] = 1 / (1 + expf(-logits[j]));
        found->items[found->count++] = (gm_detection){c.label, c.score, box, mask};
    }
    return GM_OK;
}

/* A pixel's middle, between two places of the mask. */
typedef struct {
    bool inside;
    int64_t low, high;
    double share; /* Of the second. */
} sample;

static sample sample_at(int64_t pixel, int64_t pixels, double start, double length, int64_t size) {
    double within = (((double)pixel + 0.5) / (double)pixels - start) / length;
    double place = fmin(fmax(within * (double)size - 0.5, 0), (double)size - 1);
    return (sample){within >= 0 && within < 1, (int64_t)place, GM_MIN((int64_t)place + 1, size - 1),
                    place - floor(place)};
}

static double blend(const float *row, sample at) { return row[at.low] + at.share * (row[at.high] - row[at.low]); }

gm_status gm_paste_mask(gm_pool *pool, const gm_detection *found, int64_t mask_size, const gm_object_list *image,
                        gm_mask *mask, gm_error *err) {
    /* Down one column, the value is linear between the mask's rows, so each holds at most one run. */
    int32_t *edges = GM_NEW(pool, int32_t, (size_t)(image->width * (2 * mask_size + 4)));
    sample *rows = GM_NEW(pool, sample, (size_t)image->height);
    float *column = GM_NEW(pool, float, (size_t)mask_size);
    if (!edges || !rows || !column) return gm_out_of_memory(err);
    for (int64_t y = 0; y < image->height; y++)
        rows[y] = sample_at(y, image->height, found->box.top, found->box.height, mask_size);
    int64_t count = 0;
    for (int64_t x = 0; x < image->width; x++) {
        sample across = sample_at(x, image->width, found->box.left, found->box.width, mask_size);
        if (!across.inside) continue;
        for (int64_t i = 0; i < mask_size; i++) column[i] = (float)blend(found->mask + i * mask_size, across);
        for (int64_t y = 0, pixel = x * image->height; y < image->height; y++, pixel++)
            if (rows[y].inside && blend(column, rows[y]) > 0.5) count = gm_add_run(edges, count, pixel, pixel + 1);
    }
    *mask = (gm_mask){edges, count};
    return GM_OK;
}
