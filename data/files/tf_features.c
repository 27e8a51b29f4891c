#include "data/files/tf_features.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

gm_error gm_list_tf_features(const gm_tf_example *example) {
    gm_error list = {{0}};
    for (size_t i = 0; i < example->features.count; i++) {
        const gm_tf_feature *feature = &example->features.items[i];
        gm_error_set(&list, "%s%s%s (%zu %s)", list.text, i ? ", " : "", gm_show_span(feature->name).text,
                     feature->count, feature->kind ? gm_tf_kind_name(feature->kind) : "values");
    }
    return list;
}

gm_status gm_need_tf_feature(const gm_tf_example *example, const char *name, const gm_tf_feature **feature,
                             gm_error *err) {
    if ((*feature = gm_find_tf_feature(example, name))) return GM_OK;
    return gm_fail(err, GM_E_DATA, "it has no feature '%s'; it has %s", name,
                   example->features.count ? gm_list_tf_features(example).text : "none");
}

const gm_tf_feature *gm_only_tf_feature(const gm_tf_example *example,
                                        bool (*test)(const gm_tf_example *, const gm_tf_feature *)) {
    const gm_tf_feature *found = NULL;
    for (size_t i = 0; i < example->features.count; i++) {
        if (!test(example, &example->features.items[i])) continue;
        if (found) return NULL;
        found = &example->features.items[i];
    }
    return found;
}

bool gm_is_tf_image(const gm_tf_example *example, const gm_tf_feature *feature) {
    return feature->kind == GM_TF_BYTES && feature->count == 1 && gm_starts_image(example->bytes.items[feature->first]);
}

static gm_status wrong_values(const char *name, const gm_tf_feature *feature, const char *expected, gm_error *err) {
    return gm_fail(err, GM_E_DATA, "the feature '%s' has %zu %s values; expected %s", name, feature->count,
                   gm_tf_kind_name(feature->kind), expected);
}

gm_status gm_tf_image(const gm_tf_example *example, const char *name, int64_t channels, gm_image *image,
                      gm_error *err) {
    const gm_tf_feature *feature;
    *image = (gm_image){0};
    GM_TRY(gm_need_tf_feature(example, name, &feature, err));
    if (feature->kind != GM_TF_BYTES || feature->count != 1) return wrong_values(name, feature, "one image", err);
    return gm_decode_image(example->bytes.items[feature->first], gm_format("the feature '%s'", name).text, channels,
                           image, err);
}

gm_status gm_tf_numbers(const gm_tf_example *example, gm_strings names, float *values, int64_t room, int64_t *count,
                        gm_error *err) {
    *count = 0;
    for (size_t n = 0; n < names.count; n++) {
        const gm_tf_feature *feature;
        GM_TRY(gm_need_tf_feature(example, names.items[n], &feature, err));
        for (size_t i = 0; i < feature->count; i++) {
            if (feature->kind == GM_TF_BYTES) {
                gm_span bytes = example->bytes.items[feature->first + i];
                if (values && *count + (int64_t)bytes.size <= room)
                    gm_scale_bytes((const unsigned char *)bytes.bytes, (int64_t)bytes.size, values + *count);
                *count += (int64_t)bytes.size;
                continue;
            }
            float value = gm_tf_number(example, feature, i);
            if (!isfinite(value))
                return gm_fail(err, GM_E_DATA, "the feature '%s' holds %g", names.items[n], (double)value);
            if (values && *count < room) values[*count] = value;
            ++*count;
        }
    }
    return GM_OK;
}

gm_status gm_tf_class(const gm_tf_example *example, const char *name, int64_t classes, int32_t *label, gm_error *err) {
    const gm_tf_feature *feature;
    GM_TRY(gm_need_tf_feature(example, name, &feature, err));
    if (feature->kind == GM_TF_BYTES || feature->count != 1) return wrong_values(name, feature, "one class", err);
    double value = feature->kind == GM_TF_INTS ? (double)example->ints.items[feature->first]
                                               : example->floats.items[feature->first];
    if (!(value >= 0 && value < (double)classes && value == floor(value)))
        return gm_fail(err, GM_E_DATA, "the feature '%s' is %.17g; expected a class from 0 to %" PRId64, name, value,
                       classes - 1);
    *label = (int32_t)value;
    return GM_OK;
}

/* Trained models rest on the hash: it must never change. */
gm_status gm_tf_bag(const gm_tf_example *example, const gm_id_feature *wanted, int32_t *bag, gm_error *err) {
    const gm_tf_feature *feature = gm_find_tf_feature(example, wanted->name);
    memset(bag, -1, (size_t)wanted->slots * sizeof *bag);
    if (!feature) return GM_OK;
    if (feature->kind == GM_TF_FLOATS) return wrong_values(wanted->name, feature, "int64 or bytes", err);
    if ((int64_t)feature->count > wanted->slots)
        return wrong_values(wanted->name, feature,
                            gm_format("at most %" PRId64 "; raise multi_hot_sizes", wanted->slots).text, err);
    for (size_t i = 0; i < feature->count; i++) {
        const gm_span *text = feature->kind == GM_TF_BYTES ? &example->bytes.items[feature->first + i] : NULL;
        int64_t id = text ? (int64_t)(XXH3_64bits(text->bytes, text->size) % (uint64_t)wanted->classes)
                          : example->ints.items[feature->first + i];
        if (id < 0 || id >= wanted->classes)
            return gm_fail(err, GM_E_DATA, "the feature '%s' has the id %" PRId64 "; vocab_sizes allows 0 to %" PRId64,
                           wanted->name, id, wanted->classes - 1);
        bag[i] = (int32_t)id;
    }
    return GM_OK;
}
