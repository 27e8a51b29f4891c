#include "core/train/sparse_sums.h"

#include <string.h>

#include "core/graph/record.h"
#include "core/ops/embedding/op.h"

/* A later trace learns from the name whether the lists have only the rank's own rows. */
static const char *rows_name(gm_graph *g, const gm_variable *parameter, bool own_rows) {
    return gm_pool_format(&g->pool, "%s/%s", parameter->name, own_rows ? "own rows" : "rows");
}

static gm_gradient lists(gm_graph *g, const gm_variable *parameter, bool own_rows, int64_t places) {
    gm_axis touched = {"touched", places};
    gm_type values = GM_TYPE(GM_F32, touched, parameter->tensor.type.axes[1]);
    const char *values_name = gm_pool_format(&g->pool, "%s/values", parameter->name);
    gm_gradient kept = {.values = gm_variable_value(g, GM_ROLE_BUFFER, values_name, values, GM_ZEROS),
                        .own_rows = own_rows};
    kept.rows =
        gm_variable_value(g, GM_ROLE_BUFFER, rows_name(g, parameter, own_rows), GM_TYPE(GM_I32, touched), GM_ZEROS);
    return kept;
}

gm_gradient gm_kept_sparse(gm_graph *g, const gm_variable *parameter) {
    for (int own_rows = 0; own_rows < 2; own_rows++) {
        const char *name = rows_name(g, parameter, own_rows);
        for (size_t i = 0; name && i < g->variables->all.count; i++) {
            const gm_variable *rows = g->variables->all.items[i];
            if (rows->role == GM_ROLE_BUFFER && strcmp(rows->name, name) == 0)
                return lists(g, parameter, own_rows, gm_elements(&rows->tensor.type));
        }
    }
    return (gm_gradient){0};
}

/* The first trace is of a full batch, and so makes room for a shorter one too. */
void gm_keep_sparse(gm_graph *g, const gm_variable *parameter, gm_gradient gradient, gm_val number, int64_t batches) {
    gradient = gm_merge_rows(g, parameter->tensor.type, gradient);
    gm_gradient kept = gm_kept_sparse(g, parameter);
    if (!kept.rows.id)
        kept = lists(g, parameter, gradient.own_rows, batches * gm_type_of(g, gradient.rows).axes[0].size);
    gm_keep_rows(g, kept, batches, gradient, number);
}
