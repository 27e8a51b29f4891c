#include "bindings/run/answers.h"

#include <string.h>

#include "bindings/run/answer_forms.h"
#include "core/base/json.h"

/* Releases the object. */
static void add_json(gm_text *output, json_t *object) {
    gm_json_write(output, object, GM_JSON_LINE);
    json_decref(object);
}

static json_t *reals_json(const float *values, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) gm_json_append(&array, gm_json_real(values[i]));
    return array;
}

static json_t *file_json(gm_answer a) { return a.origin->file ? gm_json_string(a.origin->file) : NULL; }

static json_t *class_name_json(gm_answer a, int32_t label) {
    const gm_vocabulary *names = a.inference->target->vocabulary;
    gm_span name = names ? gm_token_of(names, label) : (gm_span){0};
    return names ? gm_json_bytes(name.bytes, name.size) : NULL;
}

static json_t *class_json(gm_answer a) {
    const gm_prediction *p = a.prediction;
    return json_pack("{so* si so* so}", "file", file_json(a), "class", p->label, "name", class_name_json(a, p->label),
                     "probabilities", reals_json(p->values, p->count));
}

static void end_line(gm_text *output, gm_answer a) {
    if (a.inference->input.is_folder) {
        gm_text_add(output, "\t");
        gm_add_escaped(output, (gm_span){a.origin->file, strlen(a.origin->file)});
    }
    gm_text_add(output, "\n");
}

static void add_class(gm_text *output, gm_answer a) {
    const gm_vocabulary *names = a.inference->target->vocabulary;
    if (names)
        gm_add_escaped(output, gm_token_of(names, a.prediction->label));
    else
        gm_text_add(output, "%d", a.prediction->label);
    end_line(output, a);
}

static void add_probability(gm_text *output, gm_answer a) {
    gm_text_add(output, "%.7g", a.prediction->values[1]);
    end_line(output, a);
}

static json_t *values_json(gm_answer a) {
    const gm_prediction *p = a.prediction;
    json_t *value = a.inference->target->type.rank ? reals_json(p->values, p->count) : gm_json_real(p->values[0]);
    return json_pack("{so* so}", "file", file_json(a), "value", value);
}

static void add_values(gm_text *output, gm_answer a) {
    for (int64_t i = 0; i < a.prediction->count; i++)
        gm_text_add(output, "%s%.7g", i ? " " : "", a.prediction->values[i]);
    end_line(output, a);
}

static json_t *detection_json(gm_answer a, const gm_detection *found, int64_t mask_size) {
    json_t *mask = mask_size ? json_array() : NULL;
    for (int64_t row = 0; row < mask_size; row++)
        gm_json_append(&mask, reals_json(found->mask + row * mask_size, mask_size));
    const float box[] = {found->box.left, found->box.top, found->box.width, found->box.height};
    return json_pack("{si so* so so so*}", "class", found->label, "name", class_name_json(a, found->label), "score",
                     gm_json_real(found->score), "box", reals_json(box, 4), "mask", mask);
}

static json_t *objects_json(gm_answer a, int64_t mask_size) {
    const gm_detections *found = a.prediction->detections;
    json_t *objects = json_array();
    for (int64_t i = 0; i < found->count; i++) gm_json_append(&objects, detection_json(a, &found->items[i], mask_size));
    return json_pack("{so* so}", "file", file_json(a), "objects", objects);
}

static json_t *detections_json(gm_answer a) { return objects_json(a, a.prediction->detections->mask_size); }

static void add_detections(gm_text *output, gm_answer a) { add_json(output, objects_json(a, 0)); }

static const struct {
    json_t *(*json)(gm_answer a);
    void (*add_plain)(gm_text *output, gm_answer a);
} forms[] = {[GM_ANSWER_CLASS] = {class_json, add_class},
             [GM_ANSWER_PROBABILITY] = {class_json, add_probability},
             [GM_ANSWER_VALUES] = {values_json, add_values},
             [GM_ANSWER_SEQUENCES] = {gm_sequences_json, gm_add_sequences},
             [GM_ANSWER_DETECTIONS] = {detections_json, add_detections}};

static gm_answer answer_at(const gm_inference *inference, size_t index) {
    const gm_window *window = &inference->window;
    return (gm_answer){inference, &window->examples.items[index], &window->origins.items[index],
                       &inference->predictions[index]};
}

json_t *gm_answer_json(const gm_inference *inference, size_t index) {
    return forms[inference->predictions[index].kind].json(answer_at(inference, index));
}

void gm_add_json_answer(gm_text *output, const gm_inference *inference, size_t index) {
    add_json(output, gm_answer_json(inference, index));
}

void gm_add_plain_answer(gm_text *output, const gm_inference *inference, size_t index) {
    forms[inference->predictions[index].kind].add_plain(output, answer_at(inference, index));
}
