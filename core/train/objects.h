/* The objects in an image, as the column "objects" holds them: a list, then each object with its mask, in 32-bit
 * words. The column's `classes` and `vocabulary` are theirs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The size is that of the image as it was annotated, however it has been resized since. */
typedef struct {
    int32_t height, width, count;
} gm_object_list;

/* As shares of the image's width and height. */
typedef struct {
    float left, top, width, height;
} gm_box;

/* Pixels are numbered down each column in turn. The mask is off at first, and changes at each of these rising places.
 */
typedef struct {
    const int32_t *edges;
    int64_t count;
} gm_mask;

typedef struct {
    int32_t label;
    int32_t is_crowd; /* It stands for many objects, which are neither to be found nor wrong to find. */
    gm_box box;
    int32_t edge_count;
    int32_t edges[];
} gm_image_object;

enum { GM_LIST_WORDS = sizeof(gm_object_list) / 4, GM_OBJECT_WORDS = sizeof(gm_image_object) / 4 };

/* In a column of a class for each cell of a grid: a cell with no object, and one that is not counted. */
enum { GM_EMPTY_CELL = -1, GM_IGNORED_CELL = -2 };

static inline gm_image_object *gm_first_object(const gm_object_list *list) { return (gm_image_object *)(list + 1); }
static inline gm_image_object *gm_next_object(const gm_image_object *object) {
    return (gm_image_object *)(object->edges + object->edge_count);
}
static inline gm_mask gm_mask_of(const gm_image_object *object) { return (gm_mask){object->edges, object->edge_count}; }

/* Builds a mask from runs of pixels, from `first` up to `end`, that come by rising `first`. Gives the new count. */
int64_t gm_add_run(int32_t *edges, int64_t count, int64_t first, int64_t end);
bool gm_mask_has(gm_mask mask, int64_t pixel);
int64_t gm_mask_area(gm_mask mask);
int64_t gm_mask_overlap(gm_mask a, gm_mask b);
double gm_box_overlap(gm_box a, gm_box b);
static inline double gm_box_area(gm_box box) { return (double)box.width * box.height; }

/* An object that a model has found. */
typedef struct {
    int32_t label;
    float score;
    gm_box box;
    const float *mask; /* The chance that it covers each cell of a square grid over its box, row by row. */
} gm_detection;

typedef struct {
    gm_detection *items; /* By falling score. */
    int64_t count, mask_size;
} gm_detections;
