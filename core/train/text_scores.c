#include "core/train/text_scores.h"

#include <stdlib.h>

#include "core/config/tree.h"

const gm_kind gm_kind_scorer = {.name = "scorer", .doc = "Compares a model's translations with the evaluation data's."};

void gm_translations_free(gm_translations *translations) {
    for (int64_t i = 0; i < 3 * translations->count; i++) gm_text_free(&translations->sources[i]);
    free(translations->sources);
    *translations = (gm_translations){0};
}

typedef GM_ARRAY(int64_t) indices;

static gm_status list_examples(gm_stream *data, gm_pool *pool, indices *list, gm_error *err) {
    GM_TRY(gm_stream_seek(data, &(gm_cursor){0}, err));
    for (;;) {
        gm_batch batch;
        GM_TRY(gm_stream_next(data, &batch, err));
        if (batch.size == 0) return GM_OK;
        if (!batch.indices)
            return gm_fail(err, GM_E_CONFIG, "train.scorers needs parallel_text as the evaluation data");
        for (int64_t row = 0; row < batch.size; row++)
            if (!GM_PUSH(pool, list, batch.indices[row])) return gm_out_of_memory(err);
    }
}

static int rising(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static gm_status read_lines(const gm_stream *data, indices list, gm_translations *t, gm_error *err) {
    if (list.count == 0) return GM_OK;
    qsort(list.items, list.count, sizeof *list.items, rising);
    gm_text *texts = calloc(3 * list.count, sizeof *texts);
    if (!texts) return gm_out_of_memory(err);
    *t = (gm_translations){(int64_t)list.count, texts, texts + list.count, texts + 2 * list.count};
    for (size_t i = 0; i < list.count; i++) {
        GM_TRY(gm_stream_text(data, list.items[i], "input", &t->sources[i], err));
        GM_TRY(gm_stream_text(data, list.items[i], "target", &t->references[i], err));
        if (t->sources[i].failed || t->references[i].failed) return gm_out_of_memory(err);
    }
    return GM_OK;
}

gm_status gm_start_translations(gm_stream *data, gm_translations *translations, gm_error *err) {
    gm_pool pool = {0};
    indices list = {0};
    gm_status status = list_examples(data, &pool, &list, err);
    if (status == GM_OK) status = read_lines(data, list, translations, err);
    gm_pool_free(&pool);
    return status;
}

static const gm_text_scorer_methods *methods_of(const gm_object *scorer) { return scorer->component->methods; }

static bool holds_sentences(const gm_data_spec *spec, const char *name) {
    int column = gm_find_column(spec, name);
    return column >= 0 && spec->columns[column].ragged && spec->columns[column].vocabulary;
}

gm_status gm_name_text_scores(gm_objects scorers, const gm_data_spec *spec, gm_readout *readout, gm_pool *pool,
                              gm_error *err) {
    for (size_t i = 0; i < scorers.count; i++) {
        const gm_object *scorer = scorers.items[i];
        const char *name = methods_of(scorer)->metric(scorer->self);
        if (!holds_sentences(spec, "input") || !holds_sentences(spec, "target"))
            return gm_blame(scorer, NULL, gm_fail(err, GM_E_CONFIG, "it needs parallel_text as the evaluation data"),
                            err);
        if (gm_find_metric(gm_readout_metrics(readout), name))
            return gm_blame(scorer, NULL, gm_fail(err, GM_E_CONFIG, "there already is a metric '%s'", name), err);
        GM_TRY(gm_readout_add_metric(readout, pool, name, err));
    }
    return GM_OK;
}

gm_status gm_score_translations(gm_objects scorers, const gm_translations *translations, gm_metrics metrics,
                                gm_error *err) {
    gm_text_pair *pairs = calloc((size_t)translations->count + 1, sizeof *pairs);
    if (!pairs) return gm_out_of_memory(err);
    for (int64_t i = 0; i < translations->count; i++)
        pairs[i] = (gm_text_pair){&translations->hypotheses[i], &translations->references[i]};
    gm_status status = GM_OK;
    for (size_t i = 0; status == GM_OK && i < scorers.count; i++) {
        const gm_object *scorer = scorers.items[i];
        gm_metric *metric = gm_find_metric(metrics, methods_of(scorer)->metric(scorer->self));
        status = methods_of(scorer)->score(scorer->self, pairs, translations->count, &metric->value, err);
    }
    free(pairs);
    return status;
}
