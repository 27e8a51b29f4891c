/* A one-stage detector: each cell of a grid gives a class or the background, a box, and a mask within that box. */
#include <inttypes.h>
#include <math.h>

#include "core/ops/arithmetic/op.h"
#include "core/ops/axes/op.h"
#include "core/ops/elementwise/op.h"
#include "core/train/tally.h"
#include "models/detection/average_precision.h"
#include "models/layers/layer.h"
#include "models/losses/loss.h"
#include "models/models.h"
#include "models/predict.h"

typedef struct {
    gm_object *body, *head_init, *head_bias_init;
    double anchor, box_weight, mask_weight, min_score, max_iou;
    int64_t max_objects;
} detector;

static const gm_field detector_fields[] = {
    {GM_SLOT(detector, body, gm_kind_layer), .required = true,
     .doc = "Turns an image into a vector for each cell, row by row."},
    {GM_REAL(detector, anchor), .def.r = 2.5, .range = "(0, 1e4]",
     .doc = "The side of the square that boxes are measured against, in cells."},
    {GM_REAL(detector, box_weight), .def.r = 1, .range = "[0, 1e6]", .doc = "Of the Huber loss of the boxes."},
    {GM_REAL(detector, mask_weight), .def.r = 1, .range = "[0, 1e6]", .doc = "Of the cross-entropy of the masks."},
    {GM_REAL(detector, min_score), .def.r = 0.05, .range = "[0, 1)", .may_change = true,
     .doc = "An object's class must be likelier than this."},
    {GM_REAL(detector, max_iou), .def.r = 0.5, .range = "[0, 1]", .may_change = true,
     .doc = "An object is dropped if its box's IoU with a likelier one of its class is above this."},
    {GM_INT(detector, max_objects), .def.i = 100, .range = "[1, 10000]", .may_change = true,
     .doc = "The most objects that it finds in an image."},
    GM_HEAD_INIT_FIELDS(detector),
    {0},
};

/* The places of the columns in a spec. */
typedef struct {
    int input, target, boxes, masks;
} roles;

static bool find_roles(gm_graph *g, const gm_data_spec *spec, roles *r) {
    *r = (roles){gm_find_column(spec, "input"), gm_find_column(spec, "target"), gm_find_column(spec, "boxes"),
                 gm_find_column(spec, "masks")};
    if (r->input >= 0 && r->target >= 0 && r->boxes >= 0 && r->masks >= 0 && spec->columns[r->target].type.rank == 2 &&
        spec->columns[r->masks].type.rank == 4)
        return true;
    gm_graph_fail(g, GM_E_SHAPE,
                  "it needs data with objects, from coco or scenes, that has passed through cell_targets");
    return false;
}

static void trace_outputs(const detector *d, gm_graph *g, const gm_data_spec *spec, roles r, gm_val image,
                          gm_val *outputs) {
    const gm_column *target = &spec->columns[r.target];
    gm_val x = gm_apply(g, "body", d->body, image);
    gm_type type = gm_type_of(g, x);
    gm_axis down = target->type.axes[0], across = target->type.axes[1];
    bool fits = type.rank == 3 ? type.axes[1].size == down.size * across.size
                               : type.rank == 4 && type.axes[1].size == down.size && type.axes[2].size == across.size;
    if (!fits)
        gm_graph_fail(g, GM_E_SHAPE,
                      "its body gives %s, but should give a vector for each of the %" PRId64 " x %" PRId64
                      " cells of cell_targets",
                      gm_show_type(&type).text, down.size, across.size);
    x = gm_reshape(g, x, GM_TYPE(GM_F32, type.axes[0], down, across, gm_last_axis(g, x)));
    gm_linear_options head = {true, d->head_init, d->head_bias_init};
    int64_t side = gm_columns(&spec->columns[r.masks].type);
    outputs[GM_CELL_CLASSES] = gm_linear_with(g, "head/classes", x, (gm_axis){"classes", target->classes + 1}, head);
    outputs[GM_CELL_BOXES] = gm_linear_with(g, "head/boxes", x, (gm_axis){"box", 4}, head);
    outputs[GM_CELL_MASKS] = gm_linear_with(g, "head/masks", x, (gm_axis){"mask", side * side}, head);
}

static gm_val subtract(gm_graph *g, gm_val a, gm_val b) { return gm_broadcast(g, a, GM_MINUS, b); }

static gm_val magnitude(gm_graph *g, gm_val x) { return gm_map(g, x, (gm_map_attrs){.function = GM_MAP_ABS}); }

static gm_val at_most_1(gm_graph *g, gm_val x) { return gm_map(g, x, (gm_map_attrs){GM_MAP_CLAMP, 0, 1}); }

static gm_objective class_loss(gm_graph *g, gm_val logits, gm_val target, gm_val filled) {
    gm_val counted = at_most_1(g, gm_affine(g, gm_to_real(g, target), 1, -GM_IGNORED_CELL));
    gm_val logs = gm_softmax_of(g, logits, true);
    gm_val background = gm_slice(g, logs, (gm_slice_attrs){3, gm_last_axis(g, logits).size - 1, 1});
    background = gm_multiply(g, gm_reshape(g, background, gm_type_of(g, filled)), subtract(g, counted, filled));
    gm_val sum = gm_sum_all(g, gm_add(g, gm_pick(g, logs, target), background));
    return (gm_objective){.loss = gm_affine(g, sum, -1, 0), .count = gm_sum_all(g, counted)};
}

/* Huber's, with a delta of 1. */
static gm_val box_losses(const detector *d, gm_graph *g, gm_val outputs, gm_val boxes) {
    gm_val offsets = gm_affine(g, gm_slice(g, boxes, (gm_slice_attrs){3, 0, 2}), GM_OFFSET_SCALE / d->anchor, 0);
    gm_val sizes =
        gm_affine(g, gm_slice(g, boxes, (gm_slice_attrs){3, 2, 2}), GM_SIZE_SCALE, -GM_SIZE_SCALE * log(d->anchor));
    gm_val error = magnitude(g, subtract(g, outputs, gm_concat(g, offsets, sizes, 3))), near = at_most_1(g, error);
    return gm_multiply(g, near, gm_add(g, error, gm_affine(g, near, -0.5, 0)));
}

/* log(1 + e^x) - x t, in a form that cannot overflow. */
static gm_val mask_losses(gm_graph *g, gm_val logits, gm_val masks) {
    gm_val size = magnitude(g, logits),
           tail = gm_map(g, gm_affine(g, size, -1, 0), (gm_map_attrs){.function = GM_MAP_EXP});
    tail = gm_map(g, gm_affine(g, tail, 1, 1), (gm_map_attrs){.function = GM_MAP_LOG});
    gm_val slope = gm_affine(g, gm_reshape(g, masks, gm_type_of(g, logits)), -1, 0.5);
    return gm_add(g, gm_add(g, tail, gm_affine(g, size, 0.5, 0)), gm_multiply(g, logits, slope));
}

/* The mean over the cells that have an object. */
static void add_object_loss(gm_graph *g, const char *name, gm_val losses, double weight, gm_val filled) {
    gm_val of_cells = gm_reshape(g, gm_sum_along(g, losses, 3), gm_type_of(g, filled));
    gm_val sum =
        gm_affine(g, gm_sum_all(g, gm_multiply(g, of_cells, filled)), 1 / (double)gm_last_axis(g, losses).size, 0);
    gm_val count = gm_sum_all(g, filled);
    gm_add_loss(g, "loss", gm_affine(g, sum, weight, 0), count);
    gm_report(g, name, sum, count);
}

static gm_detection_rule rule_of(const detector *d) {
    return (gm_detection_rule){d->anchor, d->min_score, d->max_iou, d->max_objects};
}

static gm_status note_image(const void *self, const gm_scored_example *example, gm_text *notes, gm_error *err) {
    gm_pool pool = {0};
    gm_detections found;
    gm_status status = gm_detect(&pool, example->outputs, rule_of(self), &found, err);
    if (status == GM_OK) status = gm_match_detections(&pool, &found, example->truth.data, notes, err);
    gm_pool_free(&pool);
    return status;
}

static const gm_scorer average_precision = {
    {"box_ap50", "box_ap", "mask_ap50", "mask_ap"}, "objects", note_image, gm_average_precision};

static gm_objective detector_objective(const void *self, gm_graph *g, const gm_data_spec *spec, const gm_val *columns) {
    const detector *d = self;
    roles r;
    if (!find_roles(g, spec, &r)) return (gm_objective){0};
    gm_val outputs[GM_CELL_OUTPUTS];
    trace_outputs(d, g, spec, r, columns[r.input], outputs);
    if (gm_graph_status(g) != GM_OK) return (gm_objective){0};
    gm_val filled = gm_target_mask(g, columns[r.target]);
    gm_objective objective = class_loss(g, outputs[GM_CELL_CLASSES], columns[r.target], filled);
    gm_report(g, "head/class_loss", objective.loss, objective.count);
    add_object_loss(g, "head/box_loss", box_losses(d, g, outputs[GM_CELL_BOXES], columns[r.boxes]), d->box_weight,
                    filled);
    add_object_loss(g, "head/mask_loss", mask_losses(g, outputs[GM_CELL_MASKS], columns[r.masks]), d->mask_weight,
                    filled);
    gm_report_scored(g, &average_precision, d, outputs, GM_CELL_OUTPUTS);
    return objective;
}

static void trace_prediction(const void *context, gm_graph *g, const gm_val *inputs) {
    const gm_predictor *predictor = context;
    roles r;
    if (!find_roles(g, predictor->spec, &r)) return;
    gm_val outputs[GM_CELL_OUTPUTS];
    trace_outputs(predictor->self, g, predictor->spec, r, gm_given_column(predictor, inputs, "input"), outputs);
    for (int i = 0; i < GM_CELL_OUTPUTS; i++) gm_output(g, "cells", outputs[i]);
}

static gm_status read_objects(gm_predictor *predictor, const gm_array *outputs, gm_prediction *prediction,
                              gm_error *err) {
    gm_detections *found = GM_NEW(&predictor->pool, gm_detections, 1);
    *prediction = (gm_prediction){GM_ANSWER_DETECTIONS, .detections = found};
    return found ? gm_detect(&predictor->pool, outputs, rule_of(predictor->self), found, err) : gm_out_of_memory(err);
}

static gm_status detector_predict(gm_predictor *predictor, gm_questions questions, gm_error *err) {
    return gm_predict_rows(predictor, trace_prediction, read_objects, questions, err);
}

const gm_component gm_detector = {
    .name = "detector",
    .doc = "A body, then dense layers that give each cell a class, a box and a mask.",
    .kind = &gm_kind_model,
    .size = sizeof(detector),
    .fields = detector_fields,
    .methods = &(const gm_model_methods){.objective = detector_objective, .predict = detector_predict}};
