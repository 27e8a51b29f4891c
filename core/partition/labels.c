#include "core/partition/labels.h"

#include <string.h>

/* `text` has the operand's `size` labels. */
static bool label_operand(gm_labels *labels, int operand, const char *text, int size) {
    const gm_type *type = &labels->types[operand];
    int many = (int)strcspn(text, "*."), spread = many < size ? type->rank - (size - 1) : 0;
    if (spread < 0 || (many >= size && size != type->rank)) return false;
    for (int axis = 0; axis < type->rank; axis++) {
        char mark = text[axis < many ? axis : axis < many + spread ? many : axis - spread + 1];
        if (mark == '_' || mark == '.' || type->axes[axis].size == 1) continue;
        if (mark != '*' && (mark < 'a' || mark > 'z')) return false;
        int label = mark == '*' ? GM_LETTERS + many + spread - 1 - axis : gm_label_of(mark);
        labels->of[operand][axis] = label;
        if (!labels->first[label].size) labels->first[label] = type->axes[axis];
    }
    return true;
}

bool gm_read_labels(const gm_call *call, gm_labels *labels) {
    const gm_op *op = call->op;
    *labels = (gm_labels){.layout.linear = op->linear};
    if (op->axes) gm_label_axes(&labels->layout, "%s", op->axes);
    if (op->layout) op->layout(call, &labels->layout);
    const gm_type *types[GM_OPERANDS];
    for (int i = 0; i < GM_OPERANDS; i++) {
        types[i] = i < GM_MAX_INPUTS ? call->in[i].type : call->out[i - GM_MAX_INPUTS].type;
        if (types[i]) labels->types[i] = *types[i];
        for (int axis = 0; axis < GM_MAX_RANK; axis++) labels->of[i][axis] = GM_NO_LABEL;
    }
    int operand = 0;
    for (const char *text = labels->layout.axes; *text;) {
        int size = (int)strcspn(text, ",-");
        if (size && operand >= GM_OPERANDS) return false;
        if (size && types[operand] && !label_operand(labels, operand, text, size)) return false;
        text += size;
        operand = *text == '-' ? GM_MAX_INPUTS : operand + 1;
        text += strspn(text, "->") + (*text == ',');
    }
    return true;
}

int gm_axis_labelled(const gm_labels *labels, int operand, int label) {
    for (int axis = 0; label != GM_NO_LABEL && axis < labels->types[operand].rank; axis++)
        if (labels->of[operand][axis] == label) return axis;
    return -1;
}
