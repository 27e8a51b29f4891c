#include "core/train/model.h"

#include "core/config/tree.h"
#include "core/train/tally.h"

const gm_kind gm_kind_model = {.name = "model", .doc = "Turns a batch into a loss, and an input into a prediction."};

void gm_blame_in_graph(gm_graph *g, const gm_object *object) {
    gm_error *err = gm_graph_claim_error(g);
    if (err) gm_blame(object, NULL, gm_graph_status(g), err);
}

gm_data_spec gm_predicted_spec(const gm_object *model, const gm_data_spec *spec) {
    const gm_multitask_methods *multitask = ((const gm_model_methods *)model->component->methods)->multitask;
    gm_data_spec own = *spec;
    if (multitask) gm_task_spec(spec, multitask->predicted(model->self), &own);
    return own;
}

static void check_scalar(gm_graph *g, const char *name, gm_val x) {
    gm_type type = gm_type_of(g, x);
    if (!x.id || !gm_type_equal(&type, &GM_SCALAR(GM_F32)))
        gm_graph_fail(g, GM_E_SHAPE, "its %s is %s, but should be one number", name,
                      x.id ? gm_show_type(&type).text : "missing");
}

void gm_enter_objective(gm_graph *g, gm_objective objective) {
    check_scalar(g, "loss", objective.loss);
    check_scalar(g, "count", objective.count);
    if (objective.correct.id) check_scalar(g, "accuracy", objective.correct);
    gm_add_loss(g, "loss", objective.loss, objective.count);
    if (objective.correct.id) gm_report(g, "accuracy", objective.correct, objective.count);
    if (objective.has_perplexity) gm_report(g, "perplexity", objective.loss, objective.count);
}
