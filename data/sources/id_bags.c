#include "data/sources/id_bags.h"

#include <inttypes.h>

#include "core/base/text.h"

void gm_check_one_for_each(gm_ints list, const char *field, size_t features, gm_checker *checker) {
    if (list.count && list.count != features)
        gm_complain(checker, field, "has %zu items, but there are %zu id features", list.count, features);
}

gm_status gm_describe_ids(const gm_stage *source, const gm_id_feature *features, int64_t count, gm_column *column,
                          gm_error *err) {
    const gm_column *model = gm_model_column(source, "ids");
    if (model && model->feature_count != count)
        return gm_fail(err, GM_E_SHAPE, "it has %" PRId64 " id features, but the model was built for %" PRId64, count,
                       model->feature_count);
    int64_t slots = 0;
    for (int64_t i = 0; i < count; i++) {
        const gm_id_feature *own = &features[i], *wanted = model ? &model->features[i] : own;
        if (own->classes != wanted->classes || own->slots != wanted->slots)
            return gm_fail(err, GM_E_SHAPE,
                           "its feature '%s' has %s rows and bags of %" PRId64
                           ", but the model was built for %s and %" PRId64,
                           own->name, gm_show_count(own->classes).text, own->slots, gm_show_count(wanted->classes).text,
                           wanted->slots);
        slots += own->slots;
    }
    *column = (gm_column){"ids", GM_TYPE(GM_I32, {"slot", slots}), .features = features, .feature_count = count};
    return GM_OK;
}
