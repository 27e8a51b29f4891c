#include "bindings/run/answers.h"

#include <string.h>

#include "core/base/json.h"

typedef struct {
    const gm_inference *inference;
    const gm_example *example;
    const gm_origin *origin;
    const gm_prediction *prediction;
} answer;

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

static json_t *file_json(answer a) { return a.origin->file ? gm_json_string(a.origin->file) : NULL; }

static json_t *class_name_json(answer a, int32_t label) {
    const gm_vocabulary *names = a.inference->target->vocabulary;
    gm_span name = names ? gm_token_of(names, label) : (gm_span){0};
    return names ? gm_json_bytes(name.bytes, name.size) : NULL;
}

static json_t *class_json(answer a) {
    const gm_prediction *p = a.prediction;
    return json_pack("{so* si so* so}", "file", file_json(a), "class", p->label, "name", class_name_json(a, p->label),
                     "probabilities", reals_json(p->values, p->count));
}

static void end_line(gm_text *output, answer a) {
    if (a.inference->input.is_folder) {
        gm_text_add(output, "\t");
        gm_add_escaped(output, (gm_span){a.origin->file, strlen(a.origin->file)});
    }
    gm_text_add(output, "\n");
}

static void add_class(gm_text *output, answer a) {
    const gm_vocabulary *names = a.inference->target->vocabulary;
    if (names)
        gm_add_escaped(output, gm_token_of(names, a.prediction->label));
    else
        gm_text_add(output, "%d", a.prediction->label);
    end_line(output, a);
}

static json_t *values_json(answer a) {
    const gm_prediction *p = a.prediction;
    json_t *value = a.inference->target->type.rank ? reals_json(p->values, p->count) : gm_json_real(p->values[0]);
    return json_pack("{so* so}", "file", file_json(a), "value", value);
}

static void add_values(gm_text *output, answer a) {
    for (int64_t i = 0; i < a.prediction->count; i++) gm_text_add(output, "%s%.7g", i ? " " : "", a.prediction->values[i]);
    end_line(output, a);
}

static json_t *detection_json(answer a, const gm_detection *found, int64_t mask_size) {
    json_t *mask = mask_size ? json_array() : NULL;
    for (int64_t row = 0; row < mask_size; row++)
        gm_json_append(&mask, reals_json(found->mask + row * mask_size, mask_size));
    const float box[] = {found->box.left, found->box.top, found->box.width, found->box.height};
    return json_pack("{si so* so so so*}", "class", found->label, "name", class_name_json(a, found->label), "score",
                     gm_json_real(found->score), "box", reals_json(box, 4), "mask", mask);
}

static json_t *objects_json(answer a, int64_t mask_size) {
    const gm_detections *found = a.prediction->detections;
    json_t *objects = json_array();
    for (int64_t i = 0; i < found->count; i++) gm_json_append(&objects, detection_json(a, &found->items[i], mask_size));
    return json_pack("{so* so}", "file", file_json(a), "objects", objects);
}

static json_t *detections_json(answer a) { return objects_json(a, a.prediction->detections->mask_size); }

static void add_detections(gm_text *output, answer a) { add_json(output, objects_json(a, 0)); }

static json_t *ids_json(const int32_t *ids, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) gm_json_append(&array, json_integer(ids[i]));
    return array;
}

static const gm_array *prompt_of(answer a) { return &a.example->columns[gm_find_column(&a.inference->spec, "input")]; }

/* The prompt as it was given, then its continuation. */
static gm_text continued(answer a) {
    gm_text text = {0};
    gm_text_append(&text, a.origin->line.bytes, a.origin->line.size);
    gm_decode(a.inference->input.codec, a.prediction->sequences->ids, a.prediction->sequences->count, &text);
    return text;
}

static json_t *sequences_json(answer a) {
    const gm_sequence *best = a.prediction->sequences;
    if (!a.inference->input.codec)
        return json_pack("{so so}", "prompt", ids_json(prompt_of(a)->data, gm_elements(&prompt_of(a)->type)),
                         "continuation", ids_json(best->ids, best->count));
    gm_text text = continued(a);
    size_t start = a.origin->line.size;
    json_t *json = text.failed ? NULL
                               : json_pack("{so so}", "prompt", gm_json_bytes(gm_text_get(&text), start), "continuation",
                                           gm_json_bytes(gm_text_get(&text) + start, text.size - start));
    gm_text_free(&text);
    return json;
}

static void add_sequences(gm_text *output, answer a) {
    const gm_sequence *best = a.prediction->sequences;
    if (a.inference->input.codec) {
        gm_text text = continued(a);
        gm_add_escaped(output, (gm_span){gm_text_get(&text), text.size});
        output->failed |= text.failed;
        gm_text_free(&text);
    } else {
        const int32_t *prompt = prompt_of(a)->data;
        for (int64_t i = 0; i < gm_elements(&prompt_of(a)->type); i++)
            gm_text_add(output, "%s%d", i ? " " : "", prompt[i]);
        for (int64_t i = 0; i < best->count; i++) gm_text_add(output, " %d", best->ids[i]);
    }
    gm_text_add(output, "\n");
}

static const struct {
    json_t *(*json)(answer a);
    void (*add_plain)(gm_text *output, answer a);
} forms[] = {[GM_ANSWER_CLASS] = {class_json, add_class},
             [GM_ANSWER_VALUES] = {values_json, add_values},
             [GM_ANSWER_SEQUENCES] = {sequences_json, add_sequences},
             [GM_ANSWER_DETECTIONS] = {detections_json, add_detections}};

static answer answer_at(const gm_inference *inference, size_t index) {
    const gm_window *window = &inference->window;
    return (answer){inference, &window->examples.items[index], &window->origins.items[index],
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
