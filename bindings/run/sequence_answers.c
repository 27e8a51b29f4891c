/* The forms of continuations, translations and scored targets. */
#include "bindings/run/answer_forms.h"
#include "core/base/json.h"

static const gm_array *column_of(gm_answer a, const char *name) {
    return &a.example->columns[gm_find_column(&a.inference->spec, name)];
}

static json_t *ids_json(const int32_t *ids, int64_t count) {
    json_t *array = json_array();
    for (int64_t i = 0; i < count; i++) gm_json_append(&array, json_integer(ids[i]));
    return array;
}

static const gm_codec *codec_of(gm_answer a) { return a.inference->targets.codec; }

/* The prompt as it was given, if there is one, and then the sequence. `start` is where that begins. */
static gm_text spelt(gm_answer a, const gm_sequence *sequence, size_t *start) {
    gm_text text = {0};
    if (a.prediction->continues) gm_text_append(&text, a.origin->line.bytes, a.origin->line.size);
    *start = text.size;
    gm_decode(codec_of(a), sequence->ids, sequence->count, &text);
    return text;
}

static json_t *text_json(gm_answer a, const gm_sequence *sequence) {
    if (!codec_of(a)) return ids_json(sequence->ids, sequence->count);
    size_t start;
    gm_text text = spelt(a, sequence, &start);
    json_t *json = text.failed ? NULL : gm_json_bytes(gm_text_get(&text) + start, text.size - start);
    gm_text_free(&text);
    return json;
}

static json_t *input_json(gm_answer a) {
    const gm_array *input = column_of(a, "input");
    json_t *given = a.inference->input.codec ? gm_json_bytes(a.origin->line.bytes, a.origin->line.size)
                                             : ids_json(input->data, gm_elements(&input->type));
    return json_pack("{so}", a.prediction->continues ? "prompt" : "source", given);
}

static json_t *token_json(gm_answer a, int32_t id) {
    if (!codec_of(a)) return json_integer(id);
    gm_span token = gm_token_of(codec_of(a)->vocabulary, id);
    return gm_json_bytes(token.bytes, token.size);
}

/* Unlike a negation, this never gives -0. */
static double cross_entropy(double log_probability) { return 0 - log_probability; }

static json_t *scored_json(gm_answer a) {
    const gm_sequence *target = a.prediction->sequences;
    json_t *json = input_json(a), *tokens = json_array();
    for (int64_t i = 0; i < target->count; i++) gm_json_append(&tokens, token_json(a, target->ids[i]));
    gm_json_set(&json, "tokens", tokens);
    gm_json_set(&json, "cross_entropy", gm_json_real(cross_entropy(target->score)));
    if (!a.inference->shows_token_scores) return json;
    json_t *values = json_array();
    for (int64_t i = 0; i < target->count; i++)
        gm_json_append(&values, gm_json_real(cross_entropy(target->token_scores[i])));
    gm_json_set(&json, "token_cross_entropies", values);
    return json;
}

/* Takes the object, and gives it back with the sequence's members. */
static json_t *with_sequence(json_t *json, gm_answer a, const gm_sequence *sequence) {
    gm_json_set(&json, a.prediction->continues ? "continuation" : "translation", text_json(a, sequence));
    if (a.inference->shows_scores || !a.prediction->continues)
        gm_json_set(&json, "score", gm_json_real(sequence->score));
    return json;
}

json_t *gm_sequences_json(gm_answer a) {
    const gm_prediction *p = a.prediction;
    if (p->sequences->token_scores) return scored_json(a);
    json_t *json = with_sequence(input_json(a), a, p->sequences);
    if (p->count == 1) return json;
    json_t *all = json_array();
    for (int64_t i = 0; i < p->count; i++) gm_json_append(&all, with_sequence(json_object(), a, &p->sequences[i]));
    gm_json_set(&json, "n_best", all);
    return json;
}

static void add_ids(gm_text *output, const int32_t *ids, int64_t count, bool follows) {
    for (int64_t i = 0; i < count; i++) gm_text_add(output, "%s%d", i || follows ? " " : "", ids[i]);
}

static void add_scored(gm_text *output, gm_answer a, const gm_sequence *target) {
    gm_text_add(output, "%.6f |||", cross_entropy(target->score));
    if (!codec_of(a)) add_ids(output, target->ids, target->count, true);
    for (int64_t i = 0; codec_of(a) && i < target->count; i++) {
        gm_text_add(output, " ");
        gm_add_escaped(output, gm_token_of(codec_of(a)->vocabulary, target->ids[i]));
    }
    if (!a.inference->shows_token_scores) return;
    gm_text_add(output, " |||");
    for (int64_t i = 0; i < target->count; i++) gm_text_add(output, " %.6f", cross_entropy(target->token_scores[i]));
}

static void add_generated(gm_text *output, gm_answer a, const gm_sequence *sequence) {
    const gm_array *input = column_of(a, "input");
    if (gm_elements(&input->type) == 0) return;
    if (a.inference->shows_scores) gm_text_add(output, "%.6f ||| ", sequence->score);
    if (!codec_of(a)) {
        if (a.prediction->continues) add_ids(output, input->data, gm_elements(&input->type), false);
        add_ids(output, sequence->ids, sequence->count, a.prediction->continues);
        return;
    }
    size_t start;
    gm_text text = spelt(a, sequence, &start);
    gm_add_escaped(output, (gm_span){gm_text_get(&text), text.size});
    output->failed |= text.failed;
    gm_text_free(&text);
}

void gm_add_sequences(gm_text *output, gm_answer a) {
    for (const gm_sequence *s = a.prediction->sequences; s < a.prediction->sequences + a.prediction->count; s++) {
        (s->token_scores ? add_scored : add_generated)(output, a, s);
        gm_text_add(output, "\n");
    }
}
