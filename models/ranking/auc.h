/* The area under the ROC curve, exactly, over the whole evaluation set. */
#pragma once

#include "core/graph/graph.h"

/* Reports "auc" for logits f32[batch, 2] against the column "target". Ties count half. It is NaN if a class is absent.
 */
void gm_report_auc(gm_graph *g, gm_val logits);
