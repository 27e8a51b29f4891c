#include "data/files/coco_mask.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "core/base/macros.h"

/* COCO traces an outline on a grid that is this much finer than the pixels. */
enum { FINE = 5 };

typedef struct {
    int64_t x, y;
} point;

static point corner(const json_t *polygon, size_t index) {
    size_t at = 2 * index % json_array_size(polygon);
    return (point){(int64_t)(FINE * json_number_value(json_array_get(polygon, at)) + 0.5),
                   (int64_t)(FINE * json_number_value(json_array_get(polygon, at + 1)) + 0.5)};
}

static gm_status check_polygon(const json_t *polygon, const gm_object_list *image, int64_t *room, gm_error *err) {
    size_t size = json_array_size(polygon);
    if (!json_is_array(polygon) || size % 2) return gm_fail(err, GM_E_DATA, "a polygon must be a list of pairs x, y");
    for (size_t i = 0; i < size; i++) {
        const json_t *number = json_array_get(polygon, i);
        double extent = i % 2 ? image->height : image->width, value = json_number_value(number);
        if (!json_is_number(number)) return gm_fail(err, GM_E_DATA, "a polygon holds something other than numbers");
        if (value < -extent || value > 2 * extent)
            return gm_fail(err, GM_E_DATA, "a polygon has %s = %g, far outside the image", i % 2 ? "y" : "x", value);
    }
    for (size_t i = 0; i < size / 2; i++) *room += llabs(corner(polygon, i + 1).x - corner(polygon, i).x) / FINE + 2;
    return GM_OK;
}

/* The point after `step` of the `steps` from a to b. A side has the same points whichever way it is walked. */
static point along(point a, point b, int64_t step, int64_t steps) {
    bool flat = llabs(b.x - a.x) == steps, backwards = flat ? a.x > b.x : a.y > b.y;
    point from = backwards ? b : a, to = backwards ? a : b;
    int64_t t = backwards ? steps - step : step;
    double slope = (double)(flat ? to.y - from.y : to.x - from.x) / (double)steps;
    int64_t across = (int64_t)((double)(flat ? from.y : from.x) + slope * (double)t + 0.5);
    return flat ? (point){from.x + t, across} : (point){across, from.y + t};
}

/* The mask changes wherever the outline crosses the middle of a column of pixels. */
static int64_t trace_side(point a, point b, const gm_object_list *image, int32_t *edges, int64_t count) {
    int64_t steps = GM_MAX(llabs(b.x - a.x), llabs(b.y - a.y));
    for (int64_t step = 0; step < steps; step++) {
        point here = along(a, b, step, steps), next = along(a, b, step + 1, steps);
        int64_t x = GM_MIN(here.x, next.x);
        if (here.x == next.x || x % FINE != FINE / 2 || x / FINE >= image->width) continue;
        double y = ceil(((double)GM_MIN(here.y, next.y) + 0.5) / FINE - 0.5);
        edges[count++] = (int32_t)(x / FINE * image->height + (int64_t)fmin(fmax(y, 0), image->height));
    }
    return count;
}

static int by_place(const void *a, const void *b) {
    int32_t left = *(const int32_t *)a, right = *(const int32_t *)b;
    return (left > right) - (left < right);
}

static int64_t draw_polygons(const json_t *polygons, const gm_object_list *image, int32_t *edges) {
    int64_t count = 0, kept = 0;
    for (size_t p = 0; p < json_array_size(polygons); p++) {
        const json_t *polygon = json_array_get(polygons, p);
        int64_t first = count;
        for (size_t i = 0; i < json_array_size(polygon) / 2; i++)
            count = trace_side(corner(polygon, i), corner(polygon, i + 1), image, edges, count);
        qsort(edges + first, (size_t)(count - first), sizeof *edges, by_place);
    }
    /* Each pair is now a run of one polygon, and runs may overlap. */
    qsort(edges, (size_t)count / 2, 2 * sizeof *edges, by_place);
    for (int64_t i = 0; i + 1 < count; i += 2) kept = gm_add_run(edges, kept, edges[i], edges[i + 1]);
    return kept;
}

/* Run lengths, off and on by turns. */
typedef struct {
    const json_t *counts;
    size_t at, size; /* In the list or the string. */
    int64_t taken, last[2];
} runs;

static runs runs_of(const json_t *segmentation) {
    const json_t *counts = json_object_get(segmentation, "counts");
    return (runs){counts, .size = json_is_string(counts) ? json_string_length(counts) : json_array_size(counts)};
}

/* In a string, a signed number takes five bits from each character, the lowest first, and a sixth bit says that more
 * follow. From the fourth run on, it is the difference from the last run of the same colour. Below 0: a fault. */
static int64_t next_run(runs *r) {
    enum { BITS = 5, MORE = 1 << BITS, MOST_CHARACTERS = 7 };
    if (json_is_array(r->counts)) {
        const json_t *count = json_array_get(r->counts, r->at++);
        double run = json_is_number(count) ? json_number_value(count) : -1;
        return run >= 0 && run == floor(run) ? (int64_t)fmin(run, 0x1p62) : -1;
    }
    int64_t value = 0, unit = 1;
    int code = MORE;
    for (int i = 0; code & MORE; i++, unit *= MORE) {
        code = r->at < r->size ? json_string_value(r->counts)[r->at++] - '0' : -1;
        if (code < 0 || code >= 2 * MORE || i == MOST_CHARACTERS) return -1;
        value += code % MORE * unit;
    }
    if (code >= MORE / 2) value -= unit;
    if (r->taken > 2) value += r->last[r->taken % 2];
    return r->last[r->taken++ % 2] = value;
}

static gm_status check_runs(const json_t *segmentation, const gm_object_list *image, int64_t *room, gm_error *err) {
    double height, width;
    runs r = runs_of(segmentation);
    if (json_unpack((json_t *)segmentation, "{s[FF!]}", "size", &height, &width) != 0 || !r.size)
        return gm_fail(err, GM_E_DATA, "expected a list of polygons, or an object with \"size\" and \"counts\"");
    if (height != image->height || width != image->width)
        return gm_fail(err, GM_E_DATA, "its size is %g x %g, but the image's is %d x %d", height, width, image->height,
                       image->width);
    int64_t left = (int64_t)image->height * image->width;
    for (; r.at < r.size; ++*room) {
        int64_t run = next_run(&r);
        if (run < 0) return gm_fail(err, GM_E_DATA, "run %" PRId64 " of its counts is no length", *room + 1);
        if (run > left) return gm_fail(err, GM_E_DATA, "its counts cover more pixels than the image has");
        left -= run;
    }
    return left ? gm_fail(err, GM_E_DATA, "its counts leave out %" PRId64 " of the image's pixels", left) : GM_OK;
}

gm_status gm_check_coco_mask(const json_t *segmentation, const gm_object_list *image, int64_t *room, gm_error *err) {
    *room = 0;
    if (!json_is_array(segmentation)) return check_runs(segmentation, image, room, err);
    for (size_t i = 0; i < json_array_size(segmentation); i++)
        GM_TRY(check_polygon(json_array_get(segmentation, i), image, room, err));
    return GM_OK;
}

int64_t gm_draw_coco_mask(const json_t *segmentation, const gm_object_list *image, int32_t *edges) {
    if (json_is_array(segmentation)) return draw_polygons(segmentation, image, edges);
    int64_t count = 0, pixel = 0;
    bool on = false;
    for (runs r = runs_of(segmentation); r.at < r.size; on = !on) {
        int64_t run = next_run(&r);
        if (on) count = gm_add_run(edges, count, pixel, pixel + run);
        pixel += run;
    }
    return count;
}
