/* On each axis of the mesh the first of these decides: the variables that the node changes, which cannot move; terms
 * that it can pass on; the rules, applied to its labels as to a tensor's axes; a split that an input has already. */
#include "core/partition/choice.h"

#include <inttypes.h>

typedef struct {
    gm_graph *g;
    const gm_mesh *mesh;
    const gm_node *node;
    const gm_placement *inputs;
    gm_choice *choice;
    bool decided[GM_MESH_AXES];
    bool settled[GM_LABELS]; /* It is split, or a rule keeps it whole. */
} chooser;

static void decide(chooser *c, gm_mesh_axis on, gm_cut cut) {
    c->choice->cuts[on] = cut;
    c->decided[on] = true;
    if (cut.kind == GM_SPLIT) c->settled[cut.axis] = true;
}

/* An input's cut, in terms of labels. A split of an axis with no label gives whole. */
static gm_cut labelled_cut(const chooser *c, int input, gm_mesh_axis on) {
    gm_cut cut = c->inputs[input].on[on];
    if (cut.kind != GM_SPLIT) return cut;
    cut.axis = c->choice->labels.of[input][cut.axis];
    return cut.axis == GM_NO_LABEL ? (gm_cut){0} : cut;
}

static void follow_variables(chooser *c) {
    for (int i = 0; i < c->node->op->inputs; i++)
        for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++)
            if (c->node->in[i].id && (c->node->op->updates & GM_BIT(i))) decide(c, on, labelled_cut(c, i, on));
}

/* A whole number joins terms for nothing, which lets a long sum of scalars be reduced once. */
static bool can_pass_terms(const chooser *c, gm_mesh_axis on) {
    const gm_labels *labels = &c->choice->labels;
    bool any = false;
    for (int i = 0; i < c->node->op->inputs; i++) {
        if (!c->node->in[i].id || !(labels->layout.linear & GM_BIT(i))) continue;
        if (c->inputs[i].on[on].kind != GM_TERMS && labels->types[i].rank) return false;
        any |= c->inputs[i].on[on].kind == GM_TERMS;
    }
    return any;
}

static bool fits(const chooser *c, gm_mesh_axis on, gm_cut cut) {
    const gm_labels *labels = &c->choice->labels;
    int64_t pieces = gm_pieces(c->mesh, on, cut);
    for (int i = 0; i < GM_OPERANDS; i++) {
        int axis = gm_axis_labelled(labels, i, cut.axis);
        if (axis >= 0 && labels->types[i].axes[axis].size % pieces) return false;
    }
    return cut.axis != gm_label_of(labels->layout.units.letter) || labels->layout.units.count % pieces == 0;
}

/* Gives whole if the label cannot be split. */
static gm_cut cut_for(chooser *c, gm_mesh_axis on, int label) {
    for (int i = 0; i < c->node->op->inputs; i++) {
        gm_cut cut = labelled_cut(c, i, on);
        if (cut.kind == GM_SPLIT && cut.axis == label && fits(c, on, cut)) return cut;
    }
    gm_units units = c->choice->labels.layout.units;
    gm_axis axis = c->choice->labels.first[label];
    if (label == gm_label_of(units.letter) && units.count > 1 && units.count % c->mesh->sizes[on])
        gm_graph_fail(c->g, GM_E_SHAPE,
                      "%s%s has %" PRId64 " %s, which the %d ranks of the mesh's %s axis do not divide", c->node->scope,
                      c->node->op->name, units.count, units.noun, c->mesh->sizes[on], gm_mesh_axis_names[on]);
    gm_cut cut = {GM_SPLIT, label, gm_edges_for(&c->g->variables->cutter, on, axis.name, axis.size)};
    return cut.edges && fits(c, on, cut) ? cut : (gm_cut){0};
}

/* To one label, or with GM_NO_LABEL to all. */
static void apply_rules(chooser *c, int only) {
    gm_ruling rulings[GM_LABELS + GM_MESH_AXES];
    int labels[GM_LABELS], count = 0, taken = 0;
    for (int label = 0; label < GM_LABELS; label++) {
        gm_axis axis = c->choice->labels.first[label];
        if (!axis.size || c->settled[label] || (only != GM_NO_LABEL && label != only)) continue;
        labels[count] = label;
        rulings[count++] = (gm_ruling){.name = axis.name};
    }
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++)
        if (c->decided[on]) rulings[count + taken++] = (gm_ruling){"", true, on};
    gm_apply_rules(c->mesh->rules, rulings, count + taken);
    for (int i = 0; i < count; i++) {
        gm_mesh_axis on = rulings[i].axis;
        c->settled[labels[i]] = rulings[i].decided;
        gm_cut cut = on == GM_NO_MESH_AXIS ? (gm_cut){0} : cut_for(c, on, labels[i]);
        if (cut.kind == GM_SPLIT) decide(c, on, cut);
    }
}

static void keep_a_split(chooser *c, gm_mesh_axis on) {
    for (int i = 0; i < c->node->op->inputs && !c->decided[on]; i++) {
        gm_cut cut = labelled_cut(c, i, on);
        if (cut.kind == GM_SPLIT && !c->settled[cut.axis] && fits(c, on, cut)) decide(c, on, cut);
    }
}

static void place_crossing(chooser *c, gm_crossing crossing) {
    int label = gm_label_of(crossing.letter);
    gm_ruling ruling = {.name = c->choice->labels.first[label].name};
    c->settled[gm_label_of(crossing.with)] = true;
    if (!c->choice->labels.first[label].size) return;
    gm_apply_rules(c->mesh->rules, &ruling, 1);
    gm_mesh_axis on = ruling.axis;
    if (on == GM_NO_MESH_AXIS) return;
    if (!c->decided[on] && !crossing.only) decide(c, on, cut_for(c, on, label));
    gm_cut first = c->choice->cuts[on];
    if (first.kind == GM_SPLIT && first.axis == gm_label_of(crossing.with))
        c->choice->crossing[on] = cut_for(c, on, label);
}

void gm_choose(gm_graph *g, const gm_node *node, const gm_placement *inputs, gm_choice *choice) {
    *choice = (gm_choice){0};
    gm_call call = gm_call_of(g, node);
    if (!gm_read_labels(&call, &choice->labels)) {
        gm_graph_fail(g, GM_E_SHAPE, "%s: the labels '%s' do not fit it", node->op->name, choice->labels.layout.axes);
        return;
    }
    chooser c = {.g = g, .mesh = g->variables->cutter.mesh, .node = node, .inputs = inputs, .choice = choice};
    gm_crossing crossing = choice->labels.layout.crossing;
    if (crossing.letter) c.settled[gm_label_of(crossing.letter)] = true;
    follow_variables(&c);
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++)
        if (!c.decided[on] && can_pass_terms(&c, on)) decide(&c, on, (gm_cut){.kind = GM_TERMS});
    if (choice->labels.layout.first) apply_rules(&c, gm_label_of(choice->labels.layout.first));
    apply_rules(&c, GM_NO_LABEL);
    if (crossing.letter) place_crossing(&c, crossing);
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++) keep_a_split(&c, on);
}

gm_placement gm_operand_placement(const gm_choice *choice, int operand) {
    const gm_layout *layout = &choice->labels.layout;
    bool is_output = operand >= GM_MAX_INPUTS, is_real = choice->labels.types[operand].dtype != GM_I32;
    gm_placement placement = {0};
    for (gm_mesh_axis on = 0; on < GM_MESH_AXES; on++) {
        gm_cut cut = choice->cuts[on];
        if (cut.kind == GM_TERMS && (is_output || (layout->linear & GM_BIT(operand)))) placement.on[on] = cut;
        if (cut.kind != GM_SPLIT) continue;
        gm_cut crossing = choice->crossing[on];
        if (crossing.kind == GM_SPLIT && gm_axis_labelled(&choice->labels, operand, crossing.axis) >= 0) cut = crossing;
        int axis = gm_axis_labelled(&choice->labels, operand, cut.axis);
        if (axis >= 0) {
            placement.on[on] = (gm_cut){GM_SPLIT, axis, cut.edges};
        } else if (is_output && is_real && cut.axis != gm_label_of(layout->joined)) {
            placement.on[on].kind = GM_TERMS;
        }
    }
    return placement;
}
