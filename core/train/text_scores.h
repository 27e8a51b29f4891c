/* Metrics of the text that a model generates for the evaluation data, such as BLEU. Every rank translates all of it
 * and scores it, so all get the same values. */
#pragma once

#include "core/train/metrics.h"
#include "core/train/prediction.h"

extern const gm_kind gm_kind_scorer;

typedef struct {
    const gm_text *hypothesis, *reference;
} gm_text_pair;

typedef struct {
    const char *(*metric)(const void *self); /* Its name. */
    gm_status (*score)(const void *self, const gm_text_pair *pairs, int64_t count, double *score, gm_error *err);
} gm_text_scorer_methods;

/* In the order of the data's lines. Empty when zeroed. */
typedef struct {
    int64_t count;
    gm_text *sources, *hypotheses, *references;
} gm_translations;

void gm_translations_free(gm_translations *translations);

struct gm_learner;
/* Fills in the hypotheses. It needs the tokenizers, which the learner does not know. */
typedef gm_status gm_translator(struct gm_learner *learner, const gm_data_spec *spec, gm_translations *translations,
                                gm_error *err);

/* Makes one pass over the data, and gives the lines of its examples, with empty hypotheses. */
gm_status gm_start_translations(gm_stream *data, gm_translations *translations, gm_error *err);
/* Checks that the scorers can apply to the evaluation data, and adds their metrics. */
gm_status gm_name_text_scores(gm_objects scorers, const gm_data_spec *spec, gm_readout *readout, gm_pool *pool,
                              gm_error *err);
/* Sets those among the metrics. */
gm_status gm_score_translations(gm_objects scorers, const gm_translations *translations, gm_metrics metrics,
                                gm_error *err);
