/* The objects of a scene are just what its pixels show. */
#include <math.h>
#include <string.h>

#include "core/train/objects.h"
#include "tests/support/pipelines.h"

enum { SIZE = 20, SCENES = 64 };
static const char description[] = "synthetic shape=7,7 low=0 high=1 classes=3 examples=64 | scenes size=20 min_side=5 "
                                  "max_side=11 threshold=0.6 | batch size=64";

static void check_object(const gm_image_object *object, int *owners) {
    int left = SIZE, top = SIZE, right = 0, bottom = 0;
    for (int y = 0; y < SIZE; y++) {
        for (int x = 0; x < SIZE; x++) {
            if (!gm_mask_has(gm_mask_of(object), x * SIZE + y)) continue;
            owners[y * SIZE + x]++;
            left = GM_MIN(left, x);
            top = GM_MIN(top, y);
            right = GM_MAX(right, x + 1);
            bottom = y + 1;
        }
    }
    assert_in_range(object->label, 0, 2);
    assert_int_equal(lroundf(object->box.left * SIZE), left);
    assert_int_equal(lroundf(object->box.top * SIZE), top);
    assert_int_equal(lroundf(object->box.width * SIZE), right - left);
    assert_int_equal(lroundf(object->box.height * SIZE), bottom - top);
}

static void masks_are_the_bright_pixels_and_boxes_their_bounds(void **state) {
    (void)state;
    gm_stream *stream = start_stream(description, 0, NULL);
    gm_batch batch = next_batch(stream);
    int scenes_with[4] = {0};
    for (int i = 0; i < SCENES; i++) {
        const float *pixels = gm_example_of(batch.columns[0], i).data;
        const gm_object_list *list = gm_example_of(batch.columns[1], i).data;
        assert_in_range(list->count, 1, 3);
        scenes_with[list->count]++;
        int owners[SIZE * SIZE] = {0};
        const gm_image_object *object = gm_first_object(list);
        for (int n = 0; n < list->count; n++, object = gm_next_object(object)) {
            check_object(object, owners);
            if (n) assert_true(gm_box_overlap(object->box, gm_first_object(list)->box) < 1e-6);
        }
        for (int at = 0; at < SIZE * SIZE; at++) assert_int_equal(owners[at], pixels[at] > 0.6);
    }
    assert_true(scenes_with[1] && scenes_with[2] && scenes_with[3]);
    gm_stream_close(stream);
}

static void every_pass_has_the_same_scenes(void **state) {
    (void)state;
    gm_stream *stream = start_stream(description, 0, NULL);
    static float first[SCENES * SIZE * SIZE];
    memcpy(first, next_batch(stream).columns[0].data, sizeof first);
    assert_memory_equal(next_batch(stream).columns[0].data, first, sizeof first);
    gm_stream_close(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(masks_are_the_bright_pixels_and_boxes_their_bounds),
                                       cmocka_unit_test(every_pass_has_the_same_scenes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
