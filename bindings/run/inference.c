#include "bindings/run/inference.h"

#include "core/base/json.h"
#include "core/parallel/agreement.h"
#include "data/files/pixels.h"

gm_status gm_inference_load(gm_inference *inference, gm_error *err) {
    inference->trained.options.aes = true;
    return gm_trained_load(&inference->trained, NULL, err);
}

gm_status gm_inference_prepare(gm_inference *inference, gm_error *err) {
    inference->spec = gm_predicted_spec(inference->trained.train->model, inference->trained.spec);
    const gm_data_spec *spec = &inference->spec;
    int input = gm_find_column(spec, "input"), target = gm_find_column(spec, "target");
    if (input < 0 || target < 0)
        return gm_fail(err, GM_E_CHECKPOINT, "there is nothing to predict: the model was trained on data with no %s",
                       input < 0 ? "input" : "target");
    const gm_vocabulary *vocabulary = spec->columns[input].vocabulary;
    inference->input.column = &spec->columns[input];
    inference->input.listener = inference->trained.listener;
    inference->target = &spec->columns[target];
    if (inference->target->type.rank == 1 && inference->target->vocabulary != vocabulary)
        return gm_fail(err, GM_E_CHECKPOINT, "the model's input and target have different vocabularies");
    if (vocabulary && !inference->input.codec) {
        gm_codec_close(&inference->codec); /* After an earlier failure. */
        GM_TRY(gm_codec_open(&inference->codec, vocabulary, err));
        inference->input.codec = &inference->codec;
    }
    return inference->trained.learner ? GM_OK : gm_inference_load(inference, err);
}

static gm_status read_example(void *context, gm_error *err) {
    gm_inference *inference = context;
    return gm_infer_input_next(&inference->input, &inference->example, err);
}

/* An example has its column's axes, but a prompt has a length of its own. */
static gm_status share_example(gm_world *world, gm_inference *inference, gm_error *err) {
    gm_array *example = &inference->example;
    int64_t head[2 + GM_MAX_RANK] = {example->data != NULL, inference->input.count};
    for (int i = 0; i < example->type.rank; i++) head[2 + i] = example->type.axes[i].size;
    GM_TRY(gm_share_bytes(world, head, sizeof head, err));
    if (!head[0]) return GM_OK;
    if (!gm_leads(world)) {
        inference->input.count = head[1];
        example->type = inference->input.column->type;
        for (int i = 0; i < example->type.rank; i++) example->type.axes[i].size = head[2 + i];
        gm_pool_free(&inference->received);
        example->data = gm_pool_alloc(&inference->received, 1, (size_t)gm_bytes(&example->type));
        if (!example->data) return gm_out_of_memory(err);
    }
    return gm_share_bytes(world, example->data, (size_t)gm_bytes(&example->type), err);
}

gm_status gm_inference_next(gm_inference *inference, bool wanted, gm_error *err) {
    gm_world *world = inference->trained.seat.world;
    inference->example.data = NULL;
    GM_TRY(gm_work_patiently(world, gm_leads(world) && wanted ? read_example : NULL, inference, err));
    return world ? share_example(world, inference, err) : GM_OK;
}

gm_status gm_inference_predict(gm_inference *inference, gm_error *err) {
    const gm_infer_input *input = &inference->input;
    gm_prediction *prediction = &inference->prediction;
    if (inference->example.type.dtype == GM_F32)
        gm_normalize_values(&input->column->preparation, inference->example.data,
                            gm_elements(&inference->example.type));
    GM_TRY(gm_learner_predict(inference->trained.learner, &inference->example, input->count - 1, prediction, err));
    if (prediction->probabilities || !input->codec) return GM_OK;
    gm_text_clear(&inference->text);
    gm_text_append(&inference->text, gm_text_get(&input->line), input->line.size);
    gm_decode(input->codec, prediction->ids, prediction->count, &inference->text);
    return inference->text.failed ? gm_out_of_memory(err) : GM_OK;
}

static json_t *ids_json(const int32_t *ids, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) gm_json_append(&array, json_integer(ids[i]));
    return array;
}

static json_t *reals_json(const float *values, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) gm_json_append(&array, gm_json_real(values[i]));
    return array;
}

gm_span gm_inference_class_name(const gm_inference *inference) {
    const gm_vocabulary *names = inference->target->vocabulary;
    return names ? gm_token_of(names, inference->prediction.ids[0]) : (gm_span){0};
}

static json_t *class_json(const gm_inference *inference) {
    const gm_prediction *prediction = &inference->prediction;
    json_t *probabilities = reals_json(prediction->probabilities, inference->target->classes);
    gm_span name = gm_inference_class_name(inference);
    const char *file = inference->input.file;
    return json_pack("{so* si so* so}", "file", file ? gm_json_string(file) : NULL, "class", prediction->ids[0], "name",
                     name.bytes ? gm_json_bytes(name.bytes, name.size) : NULL, "probabilities", probabilities);
}

static json_t *detection_json(const gm_inference *inference, const gm_detection *found, int64_t mask_size) {
    const gm_vocabulary *names = inference->target->vocabulary;
    gm_span name = names ? gm_token_of(names, found->label) : (gm_span){0};
    json_t *mask = mask_size ? json_array() : NULL;
    for (int64_t row = 0; row < mask_size; row++)
        gm_json_append(&mask, reals_json(found->mask + row * mask_size, mask_size));
    const float box[] = {found->box.left, found->box.top, found->box.width, found->box.height};
    return json_pack("{si so* so so so*}", "class", found->label, "name",
                     name.bytes ? gm_json_bytes(name.bytes, name.size) : NULL, "score", gm_json_real(found->score),
                     "box", reals_json(box, 4), "mask", mask);
}

static json_t *detections_json(const gm_inference *inference, bool masks) {
    const gm_detections *found = inference->prediction.detections;
    json_t *objects = json_array();
    for (int64_t i = 0; i < found->count; i++)
        gm_json_append(&objects, detection_json(inference, &found->items[i], masks ? found->mask_size : 0));
    const char *file = inference->input.file;
    return json_pack("{so* so}", "file", file ? gm_json_string(file) : NULL, "objects", objects);
}

json_t *gm_inference_boxes(const gm_inference *inference) { return detections_json(inference, false); }

json_t *gm_inference_json(const gm_inference *inference) {
    const gm_prediction *prediction = &inference->prediction;
    if (prediction->detections) return detections_json(inference, true);
    if (prediction->probabilities) return class_json(inference);
    const gm_array *example = &inference->example;
    if (!inference->input.codec)
        return json_pack("{so so}", "prompt", ids_json(example->data, gm_elements(&example->type)), "continuation",
                         ids_json(prediction->ids, prediction->count));
    const char *text = gm_text_get(&inference->text);
    size_t prompt_size = inference->input.line.size;
    return json_pack("{so so}", "prompt", gm_json_bytes(text, prompt_size), "continuation",
                     gm_json_bytes(text + prompt_size, inference->text.size - prompt_size));
}

void gm_inference_close(gm_inference *inference) {
    gm_text_free(&inference->text);
    gm_pool_free(&inference->received);
    gm_infer_input_close(&inference->input);
    gm_codec_close(&inference->codec);
    gm_trained_close(&inference->trained);
}
