#include "bindings/cli/vocabulary.h"

#include "bindings/cli/console.h"
#include "bindings/run/stored.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "data/tokenizers/sentencepiece/pieces.h"
#include "data/tokenizers/word_file.h"

/* As the file that its tokenizer loads. */
static gm_status write_one(gm_pool *pool, const char *folder, const gm_column *column, json_t **paths, gm_error *err) {
    const gm_vocabulary *vocabulary = column->vocabulary;
    bool has_pieces = gm_tokenizer_fits(&gm_sentencepiece, vocabulary);
    const char *path = gm_pool_format(pool, "%s/%s.%s", folder, column->name, has_pieces ? "model" : "vocab");
    gm_text content = {0};
    if (has_pieces) gm_text_append(&content, vocabulary->rules, vocabulary->rules_size);
    gm_status status = has_pieces ? GM_OK : gm_format_word_file(vocabulary, &content, err);
    if (status == GM_OK && (!path || content.failed)) status = gm_out_of_memory(err);
    if (status == GM_OK) status = gm_make_folders(folder, err);
    if (status == GM_OK) status = gm_write_file(path, content.bytes, content.size, err);
    if (status == GM_OK) gm_json_set(paths, column->name, gm_json_string(path));
    gm_text_free(&content);
    return status;
}

static gm_status write_all(gm_arguments *args, const gm_data_spec *spec, json_t **paths, gm_error *err) {
    for (const gm_column *column = spec->columns; column < spec->columns + spec->count; column++) {
        bool is_text = column->vocabulary && (strcmp(column->name, "input") == 0 || column->ragged);
        if (is_text) GM_TRY(write_one(&args->pool, gm_flag_value(args, "output"), column, paths, err));
    }
    return !*paths || json_object_size(*paths) ? GM_OK : gm_fail(err, GM_E_DATA, "the model was not trained on text");
}

int gm_write_vocabularies(gm_arguments *args) {
    if (args->operands.count > 2 || !gm_flag_value(args, "output"))
        return gm_report_failure(args, GM_E_CONFIG, "checkpoint vocabulary takes one run or checkpoint, and -o FOLDER");
    gm_listener listener = gm_console_listener(args);
    gm_checkpoint *checkpoint;
    gm_error err;
    json_t *paths = json_object(), *path;
    gm_status status = gm_open_newest_checkpoint(args->operands.items[1], &listener, &checkpoint, &err);
    if (status == GM_OK) status = write_all(args, gm_checkpoint_get_header(checkpoint)->spec, &paths, &err);
    gm_checkpoint_close(checkpoint);
    if (status == GM_OK && args->json) return gm_print_json(args, paths);
    gm_text text = {.failed = !paths};
    const char *column;
    json_object_foreach(paths, column, path) { gm_text_add(&text, "%s\n", json_string_value(path)); }
    json_decref(paths);
    if (status == GM_OK) return gm_print_text(args, &text);
    gm_text_free(&text);
    return gm_report_failure(args, status, err.text);
}
