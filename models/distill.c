/* Knowledge distillation, after Hinton, Vinyals and Dean (arXiv 1503.02531). */
#include "models/distill.h"

#include <string.h>

#include "core/config/tree.h"
#include "core/ops/arithmetic/op.h"
#include "core/ops/elementwise/op.h"
#include "core/train/tally.h"
#include "models/losses/loss.h"

static const gm_field distill_fields[] = {
    {GM_SLOT(gm_distillation, teacher, gm_kind_model), .required = true,
     .doc = "The teacher, as it was trained. It is frozen, has no dropout, and runs only in training."},
    {GM_CHECKPOINT(gm_distillation, teacher_checkpoint), .required = true,
     .doc =
         "Its weights and vocabularies: a checkpoint, or a run for its newest. A run that resumes does not read it."},
    {GM_SLOT(gm_distillation, student, gm_kind_model), .required = true,
     .doc = "The model that learns, is evaluated and predicts. train.warm_start gives it weights to start from."},
    {GM_REAL(gm_distillation, temperature), .def.r = 2, .range = "[1e-3, 1e3]",
     .doc = "Divides the logits of both for the soft loss."},
    {GM_REAL(gm_distillation, soft_weight), .def.r = 1, .range = "[0, 1e6]",
     .doc = "With the square of the temperature, multiplies the cross-entropy against the teacher."},
    {GM_REAL(gm_distillation, hard_weight), .def.r = 1, .range = "[0, 1e6]",
     .doc = "Multiplies the student's own loss against the target."},
    {0},
};

const gm_distillation *gm_distillation_of(const gm_object *model) {
    return model->component == &gm_distill ? model->self : NULL;
}

const gm_object *gm_student_of(const gm_object *model) {
    return gm_distillation_of(model) ? gm_distillation_of(model)->student : model;
}

bool gm_belongs_to_teacher(const char *parameter) { return gm_after(parameter, GM_TEACHER "/"); }

static const gm_model_methods *methods_of(const gm_object *model) { return model->component->methods; }

static void distill_check(const void *self, gm_checker *checker) {
    const gm_distillation *d = self;
    const char *path = checker->object->instance->path;
    if (path && strcmp(path, "train.model") != 0)
        gm_complain(checker, NULL, "distill must be train.model itself, as only there is its teacher loaded");
    if (methods_of(d->teacher)->multitask) gm_complain(checker, "teacher", "cannot have several tasks");
    if (methods_of(d->student)->multitask) gm_complain(checker, "student", "cannot have several tasks");
    if (d->soft_weight == 0 && d->hard_weight == 0)
        gm_complain(checker, "soft_weight", "is 0, and so is hard_weight, so there is nothing to learn from");
}

static gm_objective trace_part(gm_graph *g, const gm_object *model, const gm_data_spec *spec, const gm_val *columns) {
    gm_pass outer = *gm_pass_of(g);
    gm_objective objective = methods_of(model)->objective(model->self, g, spec, columns);
    *gm_pass_of(g) = outer;
    gm_type logits = gm_type_of(g, objective.output), ids = gm_type_of(g, objective.target);
    if (!objective.output.id || ids.dtype != GM_I32 || logits.rank != ids.rank + 1 || gm_columns(&logits) < 2)
        gm_graph_fail(g, GM_E_SHAPE, "distillation needs logits over the target's classes or tokens, and it has none");
    gm_blame_in_graph(g, model);
    return objective;
}

/* Without a clock there is no dropout, and without a tally its layers add no losses. */
static gm_val teacher_logits(const gm_distillation *d, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    gm_pass *pass = gm_pass_of(g), outer = *pass;
    pass->clock = GM_ABSENT;
    pass->tally = NULL;
    gm_enter(g, GM_TEACHER);
    gm_val logits = trace_part(g, d->teacher, spec, columns).output;
    gm_leave(g);
    *pass = outer;
    return gm_stop_gradient(g, logits);
}

/* A learner trains and averages the parameters that an evaluation declares, so it leaves the teacher's alone. */
static gm_objective distill_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    const gm_distillation *d = self;
    if (!gm_pass_of(g)->clock.id) return trace_part(g, d->student, spec, columns);
    gm_val teacher = teacher_logits(d, g, spec, columns); /* First, so that its activations are gone again. */
    gm_objective hard = trace_part(g, d->student, spec, columns);
    if (gm_graph_status(g) != GM_OK) return hard;
    gm_val soft = gm_distillation_loss(g, hard.output, teacher, hard.target, d->temperature);
    gm_report(g, "soft_loss", soft, hard.count);
    gm_report(g, "hard_loss", hard.loss, hard.count);
    gm_val loss = gm_add(g, gm_affine(g, soft, d->soft_weight * d->temperature * d->temperature, 0),
                         gm_affine(g, hard.loss, d->hard_weight, 0));
    return (gm_objective){.loss = loss, .count = hard.count, .correct = hard.correct};
}

static gm_status distill_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    const gm_distillation *d = predictor->self;
    predictor->self = d->student->self;
    gm_status status = methods_of(d->student)->predict(predictor, questions, err);
    predictor->self = d;
    return status;
}

const gm_component gm_distill = {
    .name = "distill",
    .doc = "Trains a student on a frozen teacher's probabilities as well as on the targets.",
    .kind = &gm_kind_model,
    .size = sizeof(gm_distillation),
    .fields = distill_fields,
    .check = distill_check,
    .methods = &(const gm_model_methods){.objective = distill_objective, .predict = distill_predict}};
