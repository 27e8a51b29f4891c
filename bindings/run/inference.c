#include "bindings/run/inference.h"

#include <sys/stat.h>

#include "core/parallel/agreement.h"
#include "data/files/pixels.h"
#include "data/sources/tabular.h"

enum { BATCHES_IN_WINDOW = 32, MOST_WINDOW_BYTES = 1 << 25 };

gm_status gm_inference_load(gm_inference *inference, gm_error *err) {
    inference->trained.options.aes = true;
    return gm_trained_load(&inference->trained, NULL, err);
}

static gm_status prepare_reading(gm_infer_input *input, const gm_column *column, gm_codec *codec, gm_error *err) {
    input->column = column;
    if (!column->vocabulary || column->type.rank != 1 || input->codec) return GM_OK;
    gm_codec_close(codec); /* After an earlier failure. */
    GM_TRY(gm_codec_open(codec, column->vocabulary, err));
    input->codec = codec;
    return GM_OK;
}

static gm_status prepare_targets(gm_inference *inference, gm_error *err) {
    const gm_column *target = inference->target;
    bool is_sequence = target->type.dtype == GM_I32 && target->type.rank == 1;
    if (!is_sequence && (inference->scores_targets || inference->shows_scores))
        return gm_fail(err, GM_E_CONFIG, "--%s is for a model that generates tokens",
                       inference->scores_targets ? "targets" : "scores");
    if (!is_sequence) return GM_OK;
    inference->targets.listener = inference->trained.listener;
    if (inference->scores_targets) {
        inference->input.part = GM_FIRST_OF_PAIR;
        inference->targets.part = GM_SECOND_OF_PAIR;
    }
    if (inference->input.codec && inference->input.codec->vocabulary == target->vocabulary)
        inference->targets.codec = inference->input.codec;
    return prepare_reading(&inference->targets, target, &inference->target_codec, err);
}

gm_status gm_inference_prepare(gm_inference *inference, gm_error *err) {
    if (!inference->batch_size) inference->batch_size = GM_USUAL_BATCH_SIZE;
    inference->spec = gm_predicted_spec(inference->trained.train->model, inference->trained.spec);
    const gm_data_spec *spec = &inference->spec;
    int input = gm_find_column(spec, "input"), target = gm_find_column(spec, "target");
    const char *schema = target < 0 ? NULL : spec->columns[target].table;
    if ((input < 0 && !schema) || target < 0)
        return gm_fail(err, GM_E_CHECKPOINT, "there is nothing to predict: the model was trained on data with no %s",
                       input < 0 ? "input" : "target");
    inference->input.listener = inference->trained.listener;
    inference->target = &spec->columns[target];
    inference->table = (gm_infer_table){schema, gm_dialect_of(inference->trained.train->data),
                                        .listener = inference->trained.listener};
    if (!schema) GM_TRY(prepare_reading(&inference->input, &spec->columns[input], &inference->codec, err));
    if (!schema && gm_find_column(spec, "ids") >= 0)
        GM_TRY(gm_infer_ids_open(&inference->input.with_ids, spec, inference->trained.train->data.items[0], err));
    GM_TRY(prepare_targets(inference, err));
    return inference->trained.learner ? GM_OK : gm_inference_load(inference, err);
}

gm_status gm_inference_open(gm_inference *inference, const char *path, gm_error *err) {
    return inference->table.schema ? gm_infer_table_open(&inference->table, path, err)
                                   : gm_infer_input_open(&inference->input, path, err);
}

/* `columns` are the spec's. */
static gm_status add_to_window(gm_inference *inference, gm_array *columns, gm_error *err) {
    const gm_data_spec *spec = &inference->spec;
    if (inference->input.with_ids.column) columns[gm_find_column(spec, "ids")] = inference->input.with_ids.ids;
    for (int i = 0; i < spec->count; i++)
        if (columns[i].data && columns[i].type.dtype == GM_F32)
            gm_normalize_values(&spec->columns[i].preparation, columns[i].data, gm_elements(&columns[i].type));
    const gm_infer_input *input = &inference->input;
    gm_origin origin = {{gm_text_get(&input->line), input->line.size}, input->file, gm_infer_input_line(input)};
    return gm_window_add(&inference->window, spec, (gm_example){columns, input->count - 1}, origin, err);
}

static gm_status read_target(gm_inference *inference, bool has_input, gm_array *target, gm_error *err) {
    GM_TRY(gm_infer_input_next(&inference->targets, target, err));
    if (has_input == (target->data != NULL)) return GM_OK;
    const gm_infer_input *longer = has_input ? &inference->input : &inference->targets;
    return gm_fail(err, GM_E_DATA, "%s: the %s ended before this line",
                   gm_infer_input_place(longer, gm_infer_input_line(longer)).text, has_input ? "targets" : "inputs");
}

static gm_status read_row(gm_inference *inference, gm_error *err) {
    gm_array columns[GM_MAX_COLUMNS] = {0};
    GM_TRY(gm_infer_table_next(&inference->table, &inference->spec, columns, err));
    if (inference->table.ended) return GM_OK;
    inference->input.count = inference->table.count;
    return add_to_window(inference, columns, err);
}

/* Adds nothing at the end. */
static gm_status read_example(gm_inference *inference, gm_error *err) {
    if (inference->table.schema) return read_row(inference, err);
    gm_array columns[GM_MAX_COLUMNS] = {0}, *example = &columns[gm_find_column(&inference->spec, "input")];
    GM_TRY(gm_infer_input_next(&inference->input, example, err));
    if (inference->scores_targets)
        GM_TRY(read_target(inference, example->data, &columns[gm_find_column(&inference->spec, "target")], err));
    return example->data ? add_to_window(inference, columns, err) : GM_OK;
}

/* Whether the next input may be long in coming, or may depend on the last answer. */
static bool is_conversation(const gm_inference *inference) {
    const gm_infer_input *input = &inference->input;
    const gm_reader *reader = input->lines && !input->is_idx ? input->lines->reader : inference->table.reader;
    struct stat info;
    return reader && (fstat(gm_reader_facts(reader)->descriptor, &info) != 0 || !S_ISREG(info.st_mode));
}

static gm_status read_window(void *context, gm_error *err) {
    gm_inference *inference = context;
    const gm_window *window = &inference->window;
    size_t most = is_conversation(inference) ? 1 : (size_t)GM_MIN(inference->batch_size, 1 << 20) * BATCHES_IN_WINDOW;
    for (size_t count = 0; inference->held_status == GM_OK && count < most; count++) {
        inference->held_status = read_example(inference, &inference->held_error);
        if (window->origins.count == count || window->packed.size > MOST_WINDOW_BYTES) break;
    }
    if (window->origins.count > 0 && !window->packed.failed) return GM_OK;
    *err = inference->held_error;
    return inference->held_status;
}

gm_status gm_inference_next(gm_inference *inference, bool wanted, gm_error *err) {
    gm_world *world = inference->trained.seat.world;
    gm_window_free(&inference->window);
    GM_TRY(gm_work_patiently(world, gm_leads(world) && wanted ? read_window : NULL, inference, err));
    return gm_window_unpack(&inference->window, &inference->spec, world, err);
}

gm_status gm_inference_take(gm_inference *inference, const gm_array *example, gm_error *err) {
    gm_array columns[GM_MAX_COLUMNS] = {0};
    columns[gm_find_column(&inference->spec, "input")] = *example;
    gm_window_free(&inference->window);
    GM_TRY(add_to_window(inference, columns, err));
    return gm_window_unpack(&inference->window, &inference->spec, NULL, err);
}

gm_status gm_inference_predict(gm_inference *inference, gm_error *err) {
    gm_window *window = &inference->window;
    inference->predictions = GM_NEW(&window->pool, gm_prediction, window->examples.count);
    if (!inference->predictions) return gm_out_of_memory(err);
    gm_questions questions = {window->examples.items, inference->predictions, (int64_t)window->examples.count,
                              inference->batch_size};
    return gm_learner_predict(inference->trained.learner, questions, err);
}

gm_status gm_inference_check(const gm_inference *inference, size_t index, gm_error *err) {
    const char *refusal = inference->predictions[index].refusal;
    if (!refusal) return GM_OK;
    int64_t line = inference->window.origins.items[index].line_number;
    return gm_fail(err, GM_E_DATA, "%s: %s", gm_infer_input_place(&inference->input, line).text, refusal);
}

void gm_inference_close(gm_inference *inference) {
    gm_window_free(&inference->window);
    gm_infer_input_close(&inference->input);
    gm_infer_input_close(&inference->targets);
    gm_infer_table_close(&inference->table);
    gm_codec_close(&inference->codec);
    gm_codec_close(&inference->target_codec);
    gm_trained_close(&inference->trained);
}
