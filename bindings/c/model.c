/* The embedding interface: evaluating and predicting. */
#include <stdlib.h>
#include <string.h>

#include "bindings/c/context.h"
#include "bindings/run/answers.h"
#include "core/train/progress.h"

struct gimlet_model {
    gimlet *context;
    gm_inference inference;
};

static gm_status open_model(gimlet_model *model, const char *path, const char *const *overrides, gm_error *err) {
    GM_TRY(gm_need_argument(path, "path", err));
    gm_strings list = {.items = (const char **)overrides};
    while (overrides && overrides[list.count]) list.count++;
    GM_TRY(gm_trained_open(path, list, &model->context->listener, &model->inference.trained, err));
    return gm_inference_load(&model->inference, err);
}

gimlet_model *gimlet_model_open(gimlet *context, const char *path, const char *const *overrides) {
    if (!gm_context_enter(context)) return NULL;
    gm_error err;
    gimlet_model *model = calloc(1, sizeof *model);
    if (model) model->context = context;
    context->holders += model != NULL;
    gm_status status = model ? open_model(model, path, overrides, &err) : gm_out_of_memory(&err);
    if (gm_context_leave(context, status, err.text) == GIMLET_OK) return model;
    gimlet_model_free(model);
    return NULL;
}

void gimlet_model_free(gimlet_model *model) {
    if (!model) return;
    gm_inference_close(&model->inference);
    gimlet_free(model->context);
    free(model);
}

static bool enter(const gimlet_model *model) {
    if (!model || !gm_context_enter(model->context)) return false;
    gm_context_forget(model->context);
    return true;
}

int gimlet_evaluate(gimlet_model *model) {
    if (!enter(model)) return GIMLET_FAILED;
    gm_trained *trained = &model->inference.trained;
    gm_metrics metrics;
    gm_error err;
    gm_status status = gm_trained_evaluate(trained, &metrics, &err);
    if (status == GM_OK)
        status = gm_context_keep(
            model->context,
            json_pack("{sI so}", "step", (json_int_t)trained->step, "eval", gm_metrics_to_json(&metrics)), &err);
    return gm_context_leave(model->context, status, err.text);
}

static gm_status prepare(gm_inference *run, gm_error *err) {
    GM_TRY(gm_inference_prepare(run, err));
    if (!run->table.schema) return GM_OK;
    return gm_fail(err, GM_E_DATA, "the model reads the rows of a table, which only `gimlet infer` takes");
}

/* `status` is that of taking the input. */
static int answer(gimlet_model *model, gm_status status, const gm_array *example, gm_error *err) {
    gm_inference *run = &model->inference;
    if (status == GM_OK) status = gm_inference_take(run, example, err);
    if (status == GM_OK) status = gm_inference_predict(run, err);
    if (status == GM_OK) status = gm_inference_check(run, 0, err);
    if (status == GM_OK) status = gm_context_keep(model->context, gm_answer_json(run, 0), err);
    return gm_context_leave(model->context, status, err->text);
}

int gimlet_infer_text(gimlet_model *model, const char *text) {
    if (!enter(model)) return GIMLET_FAILED;
    gm_inference *run = &model->inference;
    gm_array example;
    gm_error err;
    gm_status status = gm_need_argument(text, "text", &err);
    if (status == GM_OK) status = prepare(run, &err);
    if (status == GM_OK) status = gm_infer_input_take_text(&run->input, (gm_span){text, strlen(text)}, &example, &err);
    return answer(model, status, &example, &err);
}

int gimlet_infer_numbers(gimlet_model *model, const double *numbers, size_t count) {
    if (!enter(model)) return GIMLET_FAILED;
    gm_inference *run = &model->inference;
    gm_array example;
    gm_error err;
    gm_status status = gm_need_argument(numbers, "numbers", &err);
    if (status == GM_OK) status = prepare(run, &err);
    if (status == GM_OK) status = gm_infer_input_take_numbers(&run->input, numbers, count, &example, &err);
    return answer(model, status, &example, &err);
}
