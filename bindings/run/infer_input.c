#include "bindings/run/infer_input.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "bindings/run/infer_image.h"
#include "core/base/files.h"
#include "data/files/array_file.h"
#include "data/tokenizers/sentence.h"

static const char *name_of(const gm_infer_input *input) { return gm_reader_facts(input->lines->reader)->name; }

gm_error gm_infer_input_place(const gm_infer_input *input, int64_t line) {
    gm_error place;
    if (input->lines)
        gm_error_set(&place, "%s, line %" PRId64, name_of(input), line);
    else
        gm_error_set(&place, "input %" PRId64, line);
    return place;
}

int64_t gm_infer_input_line(const gm_infer_input *input) { return input->lines ? input->lines->number : input->count; }

/* Of the input that is being read. */
static gm_error place_of(const gm_infer_input *input) {
    return gm_infer_input_place(input, gm_infer_input_line(input) + !input->lines);
}

static gm_status make_room(gm_infer_input *input, gm_error *err) {
    if (!input->features) input->features = GM_NEW(&input->pool, float, (size_t)gm_elements(&input->column->type));
    return input->features ? GM_OK : gm_out_of_memory(err);
}

/* An IDX file may hold the model's examples flattened, or the other way round. */
static gm_status open_idx(gm_infer_input *input, gm_error *err) {
    const gm_type *given = &input->idx.type, *wanted = &input->column->type;
    if (wanted->dtype != GM_F32)
        return gm_fail(err, GM_E_DATA, "%s is an IDX file, but this model reads prompts", name_of(input));
    GM_TRY(gm_idx_read_header(input->lines->reader, &input->idx, err));
    bool flattened = (given->rank == 1 || wanted->rank == 1) && gm_elements(given) == gm_elements(wanted);
    if (!flattened && !gm_type_equal(given, wanted))
        return gm_fail(err, GM_E_DATA, "%s holds examples of %s, but the model was built for %s", name_of(input),
                       gm_show_type(given).text, gm_show_type(wanted).text);
    input->stored = gm_pool_alloc(&input->pool, 1, input->idx.example_size);
    return input->stored ? GM_OK : gm_out_of_memory(err);
}

static gm_status open_folder(gm_infer_input *input, const char *path, gm_error *err) {
    input->is_folder = true;
    GM_TRY(gm_add_images(&input->pool, path, &input->images, err));
    gm_tell_skipped(&input->images, "PNG or JPEG images", input->listener);
    return input->images.paths.count ? GM_OK : gm_fail(err, GM_E_DATA, "'%s' holds no PNG or JPEG images", path);
}

/* A checkpoint does not say how `arrays` scaled and ordered its values. */
static gm_status refuse_arrays(const gm_infer_input *input, gm_error *err) {
    bool are_arrays;
    GM_TRY(gm_detect_arrays(input->lines->reader, &are_arrays, err));
    if (!are_arrays) return GM_OK;
    return gm_fail(err, GM_E_DATA,
                   "%s is a .npy or HDF5 file, which infer does not read; give it one example on each line, as "
                   "numpy.savetxt writes them",
                   name_of(input));
}

gm_status gm_infer_input_open(gm_infer_input *input, const char *path, gm_error *err) {
    GM_TRY(make_room(input, err));
    if (path && gm_is_folder(path) && gm_takes_images(input->column)) return open_folder(input, path, err);
    input->lines = GM_NEW(&input->pool, gm_lines, 1);
    if (!input->lines) return gm_out_of_memory(err);
    input->lines->any_bytes = input->codec && input->codec->methods->any_bytes;
    GM_TRY(gm_reader_open_any(path, &input->lines->reader, err));
    if (input->with_ids.column) return GM_OK;
    GM_TRY(gm_idx_detect(input->lines->reader, &input->is_idx, err));
    if (input->is_idx) return open_idx(input, err);
    if (input->lines->any_bytes) return GM_OK;
    GM_TRY(gm_detect_image(input->lines->reader, &input->is_image, err));
    return refuse_arrays(input, err);
}

static gm_status take_image(gm_infer_input *input, gm_reader *reader, gm_array *example, gm_error *err) {
    if (!gm_takes_images(input->column))
        return gm_fail(err, GM_E_DATA, "%s is an image, but the model reads %s, not grey or RGB images from 0 to 1",
                       gm_reader_facts(reader)->name, gm_show_type(&input->column->type).text);
    GM_TRY(gm_read_image_input(reader, input->column, input->features, err));
    *example = (gm_array){input->column->type, input->features};
    return GM_OK;
}

static gm_status take_image_file(gm_infer_input *input, const char *path, gm_array *example, gm_error *err) {
    gm_reader *reader;
    GM_TRY(gm_reader_open(path, &reader, err));
    input->file = path;
    gm_status status = take_image(input, reader, example, err);
    gm_reader_close(reader);
    return status;
}

static gm_status next_from_folder(gm_infer_input *input, gm_array *example, gm_error *err) {
    if (input->count == (int64_t)input->images.paths.count) return GM_OK;
    return take_image_file(input, input->images.paths.items[input->count], example, err);
}

static gm_status next_from_image(gm_infer_input *input, gm_array *example, gm_error *err) {
    return input->count > 0 ? GM_OK : take_image(input, input->lines->reader, example, err);
}

static gm_status next_from_idx(gm_infer_input *input, gm_array *example, gm_error *err) {
    if (input->count == input->idx.examples) return GM_OK;
    GM_TRY(gm_idx_read(&input->idx, input->count, 1, input->stored, err));
    GM_TRY(gm_idx_check(&input->idx, input->stored, input->count, input->column->low, input->column->high, err));
    gm_idx_features(&input->idx, input->stored, input->features);
    *example = (gm_array){input->column->type, input->features};
    return GM_OK;
}

static gm_array ids_so_far(gm_infer_input *input) {
    void *ids = input->encoded.ids.items ? (void *)input->encoded.ids.items : input; /* No data would mean the end. */
    return (gm_array){GM_TYPE(GM_I32, {"length", (int64_t)input->encoded.ids.count}), ids};
}

/* Sentences come by the thousand, and rare words are in many, so only the first is told of. */
static void tell_of_unknowns(gm_infer_input *input) {
    gm_unknowns unknowns = input->encoded.unknowns;
    if (unknowns.count == 0 || input->told_of_unknowns) return;
    input->told_of_unknowns = input->column->ragged;
    gm_tell(input->listener, GM_WARNING, "%s: the vocabulary lacks %s%s, which the model reads as unknown%s",
            place_of(input).text, unknowns.first.text,
            unknowns.count > 1 ? gm_format(" and %" PRId64 " more", unknowns.count - 1).text : "",
            input->told_of_unknowns ? "; later lines get no such warning" : "");
}

static gm_span trim(gm_span text, const char *fillers) {
    while (text.size > 0 && *text.bytes && strchr(fillers, *text.bytes)) gm_span_take(&text, 1);
    while (text.size > 0 && text.bytes[text.size - 1] && strchr(fillers, text.bytes[text.size - 1])) text.size--;
    return text;
}

/* A blank sentence has no tokens at all, not even its markers, and so gets an empty answer. */
static gm_status encode_line(gm_infer_input *input, gm_span line, gm_error *err) {
    if (!input->column->ragged || input->part == GM_SECOND_OF_PAIR)
        return gm_encode(input->codec, line, &input->encoded, err);
    if (input->part == GM_NO_PAIR && trim(line, " \t").size == 0) return GM_OK;
    return gm_encode_sentence(input->codec, &input->column->preparation, line, &input->encoded, err);
}

static gm_status parse_prompt(gm_infer_input *input, gm_span line, gm_array *example, gm_error *err) {
    input->encoded.unknowns.count = 0;
    GM_TRY(encode_line(input, line, err));
    tell_of_unknowns(input);
    if (input->encoded.ids.count == 0 && !input->column->ragged && input->part != GM_SECOND_OF_PAIR) {
        int32_t line_end = (int32_t)input->codec->line_end;
        if (line_end < 0) return gm_fail(err, GM_E_DATA, "the prompt is empty, and there is no end-of-line token");
        if (!GM_PUSH(&input->encoded.pool, &input->encoded.ids, line_end)) return gm_out_of_memory(err);
    }
    *example = ids_so_far(input);
    return GM_OK;
}

static gm_status take_ids(gm_infer_input *input, gm_array *example, gm_error *err) {
    for (size_t i = 0; i < input->numbers.values.count; i++) {
        double value = input->numbers.values.items[i];
        if (value < 0 || value >= (double)input->column->classes || value != floor(value))
            return gm_fail(err, GM_E_DATA, "value %zu is %s, but the model reads ids from 0 to %" PRId64, i + 1,
                           gm_show_real(value).text, input->column->classes - 1);
        if (!GM_PUSH(&input->encoded.pool, &input->encoded.ids, (int32_t)value)) return gm_out_of_memory(err);
    }
    *example = ids_so_far(input);
    return GM_OK;
}

static gm_status take_features(gm_infer_input *input, gm_array *example, gm_error *err) {
    const gm_column *column = input->column;
    int64_t count = (int64_t)input->numbers.values.count, wanted = gm_elements(&column->type);
    if (count != wanted)
        return gm_fail(err, GM_E_DATA, "expected %" PRId64 " numbers, got %" PRId64 "%s", wanted, count,
                       count == wanted + 1 ? "; leave out any label"
                       : count > wanted    ? "; write decimals with a point, and one example on each line"
                                           : "");
    for (int64_t i = 0; i < count; i++) {
        double value = input->numbers.values.items[i];
        if (column->low < column->high && (value < column->low || value > column->high))
            return gm_fail(err, GM_E_DATA,
                           "value %" PRId64 " is %s, but the model was trained on values from %g to %g%s", i + 1,
                           gm_show_real(value).text, column->low, column->high,
                           column->high == 1 && value > 1 && value <= 255 ? "; divide bytes by 255" : "");
        input->features[i] = (float)value;
    }
    *example = (gm_array){column->type, input->features};
    return GM_OK;
}

static gm_status take_numbers(gm_infer_input *input, gm_array *example, gm_error *err) {
    if (input->with_ids.column) return gm_infer_ids_take(&input->with_ids, &input->numbers, example, err);
    return input->column->type.dtype == GM_I32 ? take_ids(input, example, err) : take_features(input, example, err);
}

static gm_status skip_header(const gm_infer_input *input, gm_error *err) {
    int64_t wanted = gm_elements(&input->column->type);
    if ((int64_t)input->numbers.words != wanted)
        return gm_fail(err, GM_E_DATA, "expected %" PRId64 " numbers, or a header with as many names; got %s", wanted,
                       gm_show_span((gm_span){input->line.bytes, input->line.size}).text);
    gm_tell(input->listener, GM_WARNING, "%s: skipped as a header; values go by position, not by name",
            place_of(input).text);
    return GM_OK;
}

/* A blank line is no input, and nor is a first line of names. */
static gm_status parse_numbers(gm_infer_input *input, gm_span line, gm_array *example, gm_error *err) {
    gm_status status = gm_read_numbers(line, &input->numbers, err);
    bool has_numbers = input->numbers.values.count > 0, is_first = !input->past_header;
    if (status == GM_OK && !has_numbers) return GM_OK;
    input->past_header = true;
    if (status == GM_E_DATA && !has_numbers && is_first) return skip_header(input, err);
    GM_TRY(status);
    return take_numbers(input, example, err);
}

/* File managers and spreadsheets put quotes around a path. */
static gm_status parse_path_or_numbers(gm_infer_input *input, gm_span line, gm_array *example, gm_error *err) {
    gm_span name = trim(line, " \t\"'");
    if (!gm_is_image_name(name)) return parse_numbers(input, line, example, err);
    input->past_header = true;
    gm_text_clear(&input->path);
    gm_text_append(&input->path, name.bytes, name.size);
    return input->path.failed ? gm_out_of_memory(err) : take_image_file(input, gm_text_get(&input->path), example, err);
}

static gm_status read_line(gm_infer_input *input, bool *ended, gm_error *err) {
    GM_TRY(gm_lines_next_whole(input->lines, &input->line, err));
    *ended = input->line.size == 0;
    if (!*ended) input->line.bytes[--input->line.size] = '\0'; /* In place of its "\n". */
    return GM_OK;
}

static gm_status next_from_lines(gm_infer_input *input, gm_array *example, gm_error *err) {
    if (input->with_ids.criteo) return gm_infer_ids_next_row(&input->with_ids, input->lines->reader, example, err);
    input->encoded.ids.count = 0;
    while (!example->data) {
        bool ended;
        GM_TRY(read_line(input, &ended, err));
        if (ended) break;
        gm_span line = {gm_text_get(&input->line), input->line.size};
        gm_status status = input->with_ids.column
                               ? gm_infer_ids_parse(&input->with_ids, line, example, err)
                               : (input->codec ? parse_prompt : parse_path_or_numbers)(input, line, example, err);
        if (status != GM_OK) return gm_context(err, status, "%s", place_of(input).text);
    }
    return GM_OK;
}

gm_status gm_infer_input_next(gm_infer_input *input, gm_array *example, gm_error *err) {
    example->data = NULL;
    input->file = NULL;
    GM_TRY((input->is_folder  ? next_from_folder
            : input->is_image ? next_from_image
            : input->is_idx   ? next_from_idx
                              : next_from_lines)(input, example, err));
    input->count += example->data != NULL;
    if (input->count > 0) return GM_OK;
    /* A pipe may well bring nothing; a file without input is a mistake. */
    if (gm_reader_facts(input->lines->reader)->size >= 0)
        return gm_fail(err, GM_E_DATA, "%s holds no input", name_of(input));
    gm_tell(input->listener, GM_WARNING, "%s holds no input", name_of(input));
    return GM_OK;
}

gm_status gm_infer_input_take_text(gm_infer_input *input, gm_span text, gm_array *example, gm_error *err) {
    if (!input->codec) return gm_fail(err, GM_E_DATA, "the model reads numbers, not text");
    if (!input->codec->methods->any_bytes) GM_TRY(gm_check_utf8(text, err));
    input->encoded.ids.count = 0;
    gm_text_clear(&input->line);
    gm_text_append(&input->line, text.bytes, text.size);
    if (input->line.failed) return gm_out_of_memory(err);
    GM_TRY(parse_prompt(input, text, example, err));
    input->count++;
    return GM_OK;
}

gm_status gm_infer_input_take_numbers(gm_infer_input *input, const double *numbers, size_t count, gm_array *example,
                                      gm_error *err) {
    if (input->codec) return gm_fail(err, GM_E_DATA, "the model reads text, not numbers");
    if (!count) return gm_fail(err, GM_E_DATA, "the input is empty");
    GM_TRY(make_room(input, err));
    input->encoded.ids.count = input->numbers.values.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(numbers[i]) <= FLT_MAX))
            return gm_fail(err, GM_E_DATA, "value %zu is %g, but must be finite as a float", i + 1, numbers[i]);
        if (!GM_PUSH(&input->numbers.pool, &input->numbers.values, numbers[i])) return gm_out_of_memory(err);
    }
    GM_TRY(take_numbers(input, example, err));
    input->count++;
    return GM_OK;
}

void gm_infer_input_close(gm_infer_input *input) {
    if (input->lines) gm_reader_close(input->lines->reader);
    gm_text_free(&input->line);
    gm_text_free(&input->path);
    gm_infer_ids_close(&input->with_ids);
    gm_pool_free(&input->numbers.pool);
    gm_pool_free(&input->encoded.pool);
    gm_pool_free(&input->pool);
}
