/* The features of a decoded tf.Example as the values of columns. The caller adds the record's place to a failure. */
#pragma once

#include "data/files/image.h"
#include "data/files/tf_example.h"

/* For messages: "'age' (1 int64), 'name' (1 bytes)". */
gm_error gm_list_tf_features(const gm_tf_example *example);
gm_status gm_need_tf_feature(const gm_tf_example *example, const char *name, const gm_tf_feature **feature,
                             gm_error *err);

/* The feature that passes the test; NULL if none does, or several. */
const gm_tf_feature *gm_only_tf_feature(const gm_tf_example *example,
                                        bool (*test)(const gm_tf_example *, const gm_tf_feature *));
bool gm_is_tf_image(const gm_tf_example *example, const gm_tf_feature *feature);

/* The caller frees the image, on failure too. */
gm_status gm_tf_image(const gm_tf_example *example, const char *name, int64_t channels, gm_image *image, gm_error *err);
/* Joins the values of the features, as far as `room` goes, and counts them all. Bytes are scaled to [0, 1]. */
gm_status gm_tf_numbers(const gm_tf_example *example, gm_strings names, float *values, int64_t room, int64_t *count,
                        gm_error *err);
gm_status gm_tf_class(const gm_tf_example *example, const char *name, int64_t classes, int32_t *label, gm_error *err);
/* Strings are hashed. Slots that are left over get -1, and all do if the example lacks the feature. */
gm_status gm_tf_bag(const gm_tf_example *example, const gm_id_feature *wanted, int32_t *bag, gm_error *err);
