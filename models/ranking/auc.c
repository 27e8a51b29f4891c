#include "models/ranking/auc.h"

#include <math.h>
#include <stdlib.h>

#include "core/train/tally.h"

typedef struct {
    float score;
    int32_t positive;
} note;

static gm_status note_example(const void *self, const gm_scored_example *example, gm_text *notes, gm_error *err) {
    (void)self, (void)err;
    const float *logits = example->outputs[0].data;
    note n = {logits[1] - logits[0], *(const int32_t *)example->truth.data};
    if (n.positive >= 0) gm_text_append(notes, &n, sizeof n);
    return GM_OK;
}

static int by_score(const void *a, const void *b) {
    float first = ((const note *)a)->score, second = ((const note *)b)->score;
    return (first > second) - (first < second);
}

/* The share of the pairs of a positive and a negative example in which the positive one scores higher. */
static double area(note *notes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (isnan(notes[i].score)) return NAN;
    qsort(notes, count, sizeof *notes, by_score);
    double won = 0, positives = 0, negatives = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double tied_positives = 0;
        for (; end < count && notes[end].score == notes[first].score; end++) tied_positives += notes[end].positive;
        double tied_negatives = (double)(end - first) - tied_positives;
        won += tied_positives * (negatives + tied_negatives / 2);
        positives += tied_positives;
        negatives += tied_negatives;
    }
    return positives > 0 && negatives > 0 ? won / (positives * negatives) : NAN;
}

static gm_status score(const void *self, void *notes, size_t size, double *values, gm_error *err) {
    (void)self, (void)err;
    values[0] = area(notes, size / sizeof(note));
    return GM_OK;
}

void gm_report_auc(gm_graph *g, gm_val logits) {
    static const gm_scorer auc = {.metrics = {"auc"}, .truth = "target", .note = note_example, .score = score};
    gm_report_scored(g, &auc, NULL, &logits, 1);
}
