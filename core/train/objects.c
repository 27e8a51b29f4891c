#include "core/train/objects.h"

#include <math.h>

#include "core/base/macros.h"

int64_t gm_add_run(int32_t *edges, int64_t count, int64_t first, int64_t end) {
    if (first >= end) return count;
    if (count && first <= edges[count - 1]) {
        edges[count - 1] = (int32_t)GM_MAX(edges[count - 1], end);
        return count;
    }
    edges[count] = (int32_t)first;
    edges[count + 1] = (int32_t)end;
    return count + 2;
}

bool gm_mask_has(gm_mask mask, int64_t pixel) {
    int64_t passed = 0;
    for (int64_t end = mask.count; passed < end;) {
        int64_t middle = (passed + end) / 2;
        if (mask.edges[middle] <= pixel) {
            passed = middle + 1;
        } else {
            end = middle;
        }
    }
    return passed % 2;
}

int64_t gm_mask_area(gm_mask mask) {
    int64_t area = 0;
    for (int64_t i = 0; i < mask.count; i += 2) area += mask.edges[i + 1] - mask.edges[i];
    return area;
}

int64_t gm_mask_overlap(gm_mask a, gm_mask b) {
    int64_t area = 0;
    for (int64_t i = 0, j = 0; i < a.count && j < b.count;) {
        area += GM_MAX(GM_MIN(a.edges[i + 1], b.edges[j + 1]) - GM_MAX(a.edges[i], b.edges[j]), 0);
        *(a.edges[i + 1] < b.edges[j + 1] ? &i : &j) += 2;
    }
    return area;
}

static double shared_length(double a, double a_length, double b, double b_length) {
    return fmax(fmin(a + a_length, b + b_length) - fmax(a, b), 0);
}

double gm_box_overlap(gm_box a, gm_box b) {
    return shared_length(a.left, a.width, b.left, b.width) * shared_length(a.top, a.height, b.top, b.height);
}
