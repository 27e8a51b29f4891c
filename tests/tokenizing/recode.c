/* recode FOLDER: for each line of standard input, prints the ids that a Hugging Face folder's tokenizer gives it.
 * A line is a JSON string, so that it can hold anything. One that is a list of ids is decoded instead. The first line
 * of the output describes the vocabulary. */
#include <stdio.h>
#include <stdlib.h>

#include "core/base/json.h"
#include "data/tokenizers/huggingface.h"
#include "data/tokenizers/tokenizer_json.h"

static void print(json_t *json) {
    (void)json_dumpf(json, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    (void)putchar('\n');
    json_decref(json);
}

static gm_status answer(const gm_codec *codec, const json_t *asked, gm_encoded *encoded, gm_error *err) {
    encoded->ids.count = 0;
    if (json_is_string(asked)) {
        GM_TRY(gm_encode(codec, gm_json_span(asked), encoded, err));
        json_t *ids = json_array();
        for (size_t i = 0; i < encoded->ids.count; i++) gm_json_append(&ids, json_integer(encoded->ids.items[i]));
        print(ids);
        return GM_OK;
    }
    for (size_t i = 0; i < json_array_size(asked); i++)
        if (!GM_PUSH(&encoded->pool, &encoded->ids, (int32_t)json_integer_value(json_array_get(asked, i))))
            return gm_out_of_memory(err);
    gm_text text = {0};
    gm_decode(codec, encoded->ids.items, (int64_t)encoded->ids.count, &text);
    print(json_stringn(gm_text_get(&text), text.size)); /* Prints nothing if the text is not UTF-8. */
    gm_text_free(&text);
    return GM_OK;
}

static gm_status answer_lines(const gm_codec *codec, gm_error *err) {
    const gm_vocabulary *v = codec->vocabulary;
    print(json_pack("{ss sI sI sI}", "tokenizer", v->tokenizer, "count", (json_int_t)v->count, "start",
                    (json_int_t)v->start, "end", (json_int_t)v->end));
    gm_encoded encoded = {0};
    gm_status status = GM_OK;
    char *line = NULL;
    size_t room = 0;
    while (status == GM_OK && getline(&line, &room, stdin) > 0) {
        json_t *asked = json_loads(line, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        status = asked ? answer(codec, asked, &encoded, err) : gm_fail(err, GM_E_DATA, "not JSON: %s", line);
        json_decref(asked);
    }
    free(line);
    gm_pool_free(&encoded.pool);
    return status;
}

int main(int count, char **arguments) {
    gm_error err = {"usage: recode FOLDER"};
    gm_pool pool = {0};
    gm_codec codec = {0};
    const gm_vocabulary *vocabulary = NULL;
    gm_status status =
        count == 2 ? gm_read_huggingface_vocabulary(&pool, arguments[1], &vocabulary, &err) : GM_E_CONFIG;
    if (status == GM_OK) status = gm_codec_open(&codec, vocabulary, &err);
    if (status == GM_OK) status = answer_lines(&codec, &err);
    if (status != GM_OK) (void)fprintf(stderr, "%s\n", err.text);
    gm_codec_close(&codec);
    gm_pool_free(&pool);
    return status != GM_OK;
}
