#include "bindings/run/translations.h"

#include <inttypes.h>

#include "bindings/run/infer_input.h"
#include "core/base/files.h"

typedef struct {
    gm_pool pool;
    gm_codec source_codec, target_codec;
    gm_infer_input input;
} translator;

static gm_status encode_sources(translator *t, const gm_data_spec *spec, const gm_translations *translations,
                                gm_example *examples, gm_error *err) {
    int input = gm_find_column(spec, "input");
    GM_TRY(gm_codec_open(&t->source_codec, spec->columns[input].vocabulary, err));
    t->input = (gm_infer_input){.column = &spec->columns[input], .codec = &t->source_codec};
    for (int64_t i = 0; i < translations->count; i++) {
        gm_array *columns = GM_NEW(&t->pool, gm_array, (size_t)spec->count);
        if (!columns) return gm_out_of_memory(err);
        gm_span line = {gm_text_get(&translations->sources[i]), translations->sources[i].size};
        GM_TRY(gm_infer_input_take_text(&t->input, line, &columns[input], err));
        columns[input].data = gm_pool_copy(&t->pool, columns[input].data, (size_t)gm_bytes(&columns[input].type));
        if (!columns[input].data) return gm_out_of_memory(err);
        examples[i] = (gm_example){columns, i};
    }
    return GM_OK;
}

static gm_status translate(translator *t, gm_learner *learner, const gm_data_spec *spec, gm_translations *translations,
                           gm_error *err) {
    gm_example *examples = GM_NEW(&t->pool, gm_example, (size_t)translations->count);
    gm_prediction *predictions = GM_NEW(&t->pool, gm_prediction, (size_t)translations->count);
    if (!examples || !predictions) return gm_out_of_memory(err);
    GM_TRY(encode_sources(t, spec, translations, examples, err));
    GM_TRY(gm_codec_open(&t->target_codec, spec->columns[gm_find_column(spec, "target")].vocabulary, err));
    GM_TRY(gm_learner_predict(learner, (gm_questions){examples, predictions, translations->count, GM_USUAL_BATCH_SIZE},
                              err));
    for (int64_t i = 0; i < translations->count; i++) {
        const gm_prediction *p = &predictions[i];
        if (p->refusal) return gm_fail(err, GM_E_DATA, "translating example %" PRId64 ": %s", i + 1, p->refusal);
        if (p->kind != GM_ANSWER_SEQUENCES)
            return gm_fail(err, GM_E_CONFIG, "train.scorers needs a model that generates text");
        gm_decode(&t->target_codec, p->sequences->ids, p->sequences->count, &translations->hypotheses[i]);
        if (translations->hypotheses[i].failed) return gm_out_of_memory(err);
    }
    return GM_OK;
}

gm_status gm_translate(gm_learner *learner, const gm_data_spec *spec, gm_translations *translations, gm_error *err) {
    translator t = {0};
    gm_status status = translate(&t, learner, spec, translations, err);
    gm_infer_input_close(&t.input);
    gm_codec_close(&t.source_codec);
    gm_codec_close(&t.target_codec);
    gm_pool_free(&t.pool);
    return status;
}

gm_status gm_save_translations(const gm_learner *learner, const char *run, int64_t step, gm_error *err) {
    const gm_translations *translations = gm_learner_translations(learner);
    if (translations->count == 0) return GM_OK;
    gm_text text = {0};
    for (const gm_text *line = translations->hypotheses; line < translations->hypotheses + translations->count;
         line++) {
        gm_add_escaped(&text, (gm_span){gm_text_get(line), line->size});
        gm_text_add(&text, "\n");
    }
    gm_pool pool = {0};
    const char *folder = gm_pool_format(&pool, "%s/eval", run);
    const char *path = gm_pool_format(&pool, "%s/eval/predictions.txt.%" PRId64, run, step);
    gm_status status = folder && path && !text.failed ? gm_make_folders(folder, err) : gm_out_of_memory(err);
    if (status == GM_OK) status = gm_write_file(path, text.bytes, text.size, err);
    gm_pool_free(&pool);
    gm_text_free(&text);
    return status;
}
