#include "data/tokenizers/token_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "data/files/lines.h"

/* One pass over the file, which counts its tokens and hands each to `take` if there is one. */
typedef struct reading {
    gm_token_file *file;
    bool (*take)(struct reading *reading, gm_span token, int64_t line); /* False when memory runs out. */
    int64_t index;

    gm_token_set *seen;
    gm_codec codec;
    gm_unknowns unknowns;
    int64_t unknown_line; /* Of the first. */
} reading;

static gm_status split_lines(reading *r, gm_lines *lines, gm_error *err) {
    const char *line_end = r->file->line_end;
    size_t line_end_size = line_end ? strlen(line_end) : 0;
    lines->any_bytes = r->file->methods->any_bytes;
    for (;;) {
        gm_span piece;
        GM_TRY(gm_lines_next(lines, &piece, err));
        if (piece.size == 0) return GM_OK;
        for (gm_span token; (token = r->file->methods->split(&piece)).size > 0; r->index++) {
            if (line_end && token.size == line_end_size && memcmp(token.bytes, line_end, token.size) == 0)
                token = (gm_span){"\n", 1};
            if (r->take && !r->take(r, token, lines->number)) return gm_out_of_memory(err);
        }
    }
}

static gm_status split_file(reading *r, gm_error *err) {
    gm_lines *lines = calloc(1, sizeof *lines);
    if (!lines) return gm_out_of_memory(err);
    gm_status status = gm_reader_open(r->file->path, &lines->reader, err);
    if (status == GM_OK) status = split_lines(r, lines, err);
    gm_reader_close(lines->reader);
    free(lines);
    return status;
}

static bool tally_token(reading *r, gm_span token, int64_t line) {
    (void)line;
    return gm_token_set_add(r->seen, token);
}

gm_status gm_count_tokens(gm_token_file *file, gm_token_set *seen, gm_error *err) {
    reading r = {file, seen ? tally_token : NULL, .seen = seen};
    GM_TRY(split_file(&r, err));
    file->count = file->total = r.index;
    return file->total > 0 ? GM_OK : gm_fail(err, GM_E_DATA, "'%s' is empty", file->path);
}

static bool store_token(reading *r, gm_span token, int64_t line) {
    gm_token_file *file = r->file;
    int64_t at = r->index - file->first;
    if (at < 0 || at >= file->count) return true;
    if (r->unknowns.count == 0) r->unknown_line = line;
    int32_t id = gm_encode(&r->codec, token, &r->unknowns);
    if (file->id_size == 1) file->ids.bytes[at] = (uint8_t)id;
    if (file->id_size == 2) ((uint16_t *)file->ids.bytes)[at] = (uint16_t)id;
    if (file->id_size == 4) ((int32_t *)file->ids.bytes)[at] = id;
    return true;
}

static int32_t stored_id(const gm_token_file *file, int64_t at) {
    if (file->id_size == 1) return file->ids.bytes[at];
    return file->id_size == 2 ? ((const uint16_t *)file->ids.bytes)[at] : ((const int32_t *)file->ids.bytes)[at];
}

gm_status gm_load_tokens(gm_token_file *file, const gm_stage *source, gm_error *err) {
    const gm_vocabulary *vocabulary = source->spec.columns[0].vocabulary;
    file->id_size = vocabulary->count <= 1 << 8 ? 1 : vocabulary->count <= 1 << 16 ? 2 : 4;
    reading r = {file, .take = store_token};
    gm_status status = gm_codec_open(&r.codec, vocabulary, err);
    if (status == GM_OK) status = gm_bulk_allocate(&file->ids, (size_t)file->count * file->id_size, err);
    if (status == GM_OK) status = split_file(&r, err);
    gm_codec_close(&r.codec);
    GM_TRY(status);
    if (r.index != file->total) return gm_fail(err, GM_E_DATA, "'%s' changed while it was read", file->path);
    /* In training text they are the words that the vocabulary was told to leave out. */
    if (r.unknowns.count > 0)
        gm_tell(
            source->options->listener, source->options->model_spec ? GM_WARNING : GM_NOTE,
            "'%s': the vocabulary lacks %s of %s tokens, which are read as unknown; the first is %s, on line %" PRId64,
            file->path, gm_show_count(r.unknowns.count).text, gm_show_count(file->count).text, r.unknowns.first.text,
            r.unknown_line);
    return GM_OK;
}

void gm_token_file_close(gm_token_file *file) { gm_bulk_free(&file->ids); }

void gm_read_window(const gm_token_file *file, gm_window window, const gm_array *columns, int64_t row) {
    int32_t *input = (int32_t *)columns[0].data + row * window.length;
    int32_t *target = (int32_t *)columns[1].data + row * window.length;
    int64_t size = GM_MIN(window.length, file->count - 1 - window.start);
    for (int64_t i = 0; i < window.length; i++) {
        input[i] = i < size ? stored_id(file, window.start + i) : 0;
        target[i] = i >= window.uncounted && i < size ? stored_id(file, window.start + i + 1) : -1;
    }
}

gm_status gm_borrow_vocabulary(const gm_stage *source, const gm_vocabulary **vocabulary, gm_error *err) {
    const gm_column *input = gm_model_column(source, "input");
    if (!input || !input->vocabulary)
        return gm_fail(err, GM_E_SHAPE, "the model was not trained on text, so it has no vocabulary");
    *vocabulary = input->vocabulary;
    return GM_OK;
}

void gm_set_token_columns(gm_data_spec *spec, int64_t length, const gm_vocabulary *vocabulary) {
    gm_type ids = GM_TYPE(GM_I32, {"length", length});
    spec->count = 2;
    spec->columns[0] = (gm_column){"input", ids, vocabulary->count, .vocabulary = vocabulary};
    spec->columns[1] = (gm_column){"target", ids, vocabulary->count, .vocabulary = vocabulary};
}
