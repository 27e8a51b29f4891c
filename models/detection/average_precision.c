#include "models/detection/average_precision.h"

#include <math.h>
#include <stdlib.h>

enum { BOX, MASK, SHAPES };
enum { THRESHOLDS = 10, RECALLS = 101 };
typedef enum { MISS, HIT, IGNORED } outcome;

/* A detection, or an object that should be found. */
typedef struct {
    int64_t order; /* Set when all are together. */
    int32_t label;
    float score;
    bool is_truth;
    unsigned char outcomes[SHAPES][THRESHOLDS];
} note;

typedef struct {
    const gm_image_object *object;
    double overlaps[SHAPES]; /* With the detection in hand. */
    bool taken[SHAPES][THRESHOLDS];
} goal;

/* Against a crowd, only the detection's own area counts. */
static double overlap_share(double overlap, double own, double other, bool is_crowd) {
    return overlap > 0 ? overlap / (is_crowd ? own : own + other - overlap) : 0;
}

/* A detection takes the free object that it overlaps most. Failing that, a crowd excuses it. */
static outcome match(goal *goals, int32_t count, int shape, int threshold) {
    double least = 0.5 + threshold * ((0.95 - 0.5) / (THRESHOLDS - 1));
    goal *best = NULL;
    bool in_crowd = false;
    for (goal *g = goals; g < goals + count; g++) {
        if (g->taken[shape][threshold] || g->overlaps[shape] < least) continue;
        in_crowd |= g->object->is_crowd;
        if (!g->object->is_crowd && (!best || g->overlaps[shape] >= best->overlaps[shape])) best = g;
    }
    if (best) best->taken[shape][threshold] = true;
    return best ? HIT : in_crowd ? IGNORED : MISS;
}

static gm_status measure(gm_pool *pool, const gm_detection *found, int64_t mask_size, const gm_object_list *truth,
                         goal *goals, gm_error *err) {
    gm_mask mask = {0};
    for (goal *g = goals; g < goals + truth->count; g++) {
        const gm_image_object *object = g->object;
        g->overlaps[BOX] = g->overlaps[MASK] = 0;
        if (object->label != found->label) continue;
        if (!mask.edges) GM_TRY(gm_paste_mask(pool, found, mask_size, truth, &mask, err));
        g->overlaps[BOX] = overlap_share(gm_box_overlap(found->box, object->box), gm_box_area(found->box),
                                         gm_box_area(object->box), object->is_crowd);
        g->overlaps[MASK] = overlap_share((double)gm_mask_overlap(mask, gm_mask_of(object)), (double)gm_mask_area(mask),
                                          (double)gm_mask_area(gm_mask_of(object)), object->is_crowd);
    }
    return GM_OK;
}

gm_status gm_match_detections(gm_pool *pool, const gm_detections *found, const gm_object_list *truth, gm_text *notes,
                              gm_error *err) {
    goal *goals = GM_NEW(pool, goal, (size_t)truth->count);
    if (!goals) return gm_out_of_memory(err);
    const gm_image_object *object = gm_first_object(truth);
    for (int32_t i = 0; i < truth->count; i++, object = gm_next_object(object)) {
        goals[i].object = object;
        if (!object->is_crowd) gm_text_append(notes, &(note){.label = object->label, .is_truth = true}, sizeof(note));
    }
    for (const gm_detection *d = found->items; d < found->items + found->count; d++) {
        GM_TRY(measure(pool, d, found->mask_size, truth, goals, err));
        note n = {.label = d->label, .score = d->score};
        for (int shape = 0; shape < SHAPES; shape++)
            for (int t = 0; t < THRESHOLDS; t++)
                n.outcomes[shape][t] = (unsigned char)match(goals, truth->count, shape, t);
        gm_text_append(notes, &n, sizeof n);
    }
    return GM_OK;
}

/* By class; its objects first, then its detections by falling score. */
static int in_scoring_order(const void *a, const void *b) {
    const note *left = a, *right = b;
    if (left->label != right->label) return left->label - right->label;
    if (left->is_truth != right->is_truth) return right->is_truth - left->is_truth;
    if (left->score != right->score) return left->score > right->score ? -1 : 1;
    return left->order < right->order ? -1 : 1;
}

/* The mean, over the recalls 0, 0.01, ... 1, of the best precision at that recall or above. */
static double precision_of_class(const note *detections, size_t count, size_t objects, int shape, int threshold) {
    double best[RECALLS] = {0}, hits = 0, counted = 0, sum = 0;
    int reached = 0;
    for (const note *n = detections; n < detections + count; n++) {
        counted += n->outcomes[shape][threshold] != IGNORED;
        if (n->outcomes[shape][threshold] != HIT) continue;
        hits++;
        while (reached + 1 < RECALLS && (reached + 1) * 0.01 <= hits / (double)objects) reached++;
        best[reached] = fmax(best[reached], hits / counted);
    }
    for (int i = RECALLS - 1; i >= 0; i--) {
        if (i + 1 < RECALLS) best[i] = fmax(best[i], best[i + 1]);
        sum += best[i];
    }
    return sum / RECALLS;
}

gm_status gm_average_precision(const void *self, void *notes, size_t size, double *values, gm_error *err) {
    (void)self, (void)err;
    note *all = notes;
    size_t count = size / sizeof *all, classes = 0;
    for (size_t i = 0; i < count; i++) all[i].order = (int64_t)i;
    qsort(all, count, sizeof *all, in_scoring_order);
    double sums[SHAPES][2] = {{0}};
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t objects = 0;
        for (; end < count && all[end].label == all[first].label; end++) objects += all[end].is_truth;
        classes += objects > 0;
        for (int i = 0; objects && i < SHAPES * THRESHOLDS; i++) {
            int shape = i / THRESHOLDS, threshold = i % THRESHOLDS;
            double precision =
                precision_of_class(all + first + objects, end - first - objects, objects, shape, threshold);
            if (threshold == 0) sums[shape][0] += precision;
            sums[shape][1] += precision / THRESHOLDS;
        }
    }
    for (int i = 0; i < SHAPES * 2; i++) values[i] = classes ? sums[i / 2][i % 2] / (double)classes : 0;
    return GM_OK;
}
