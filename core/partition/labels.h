/* An op's layout, read for one call. */
#pragma once

#include "core/graph/op.h"

/* The letters, then the axes that `*` stands for, from the last. */
enum { GM_NO_LABEL = -1, GM_LABELS = GM_LETTERS + GM_MAX_RANK, GM_OPERANDS = GM_MAX_INPUTS + GM_MAX_OUTPUTS };

typedef struct {
    gm_layout layout;
    gm_type types[GM_OPERANDS]; /* The inputs, then from GM_MAX_INPUTS on the outputs. Absent ones have rank 0. */
    int of[GM_OPERANDS][GM_MAX_RANK];
    gm_axis first[GM_LABELS]; /* The first axis with each label; of size 0 if there is none. */
} gm_labels;

/* False if the op's labels do not fit its operands. */
bool gm_read_labels(const gm_call *call, gm_labels *labels);
/* The operand's axis with that label, or -1. */
int gm_axis_labelled(const gm_labels *labels, int operand, int label);

static inline int gm_label_of(char letter) { return letter ? letter - 'a' : GM_NO_LABEL; }
