/* For sources whose settings say what their column of ids holds. */
#pragma once

#include "core/train/stage.h"

/* For `check`: the list in `field` is empty, or has an item for each feature. */
void gm_check_one_for_each(gm_ints list, const char *field, size_t features, gm_checker *checker);

/* Makes the column "ids". In an evaluation the features must be the model's. */
gm_status gm_describe_ids(const gm_stage *source, const gm_id_feature *features, int64_t count, gm_column *column,
                          gm_error *err);
