#include "data/tokenizers/token_file.h"

#include <inttypes.h>
#include <string.h>

#include "core/config/tree.h"
#include "data/tokenizers/text_pass.h"

/* One pass over the file, which counts its tokens and stores those that the file has room for. */
typedef struct {
    gm_token_file *file;
    gm_codec codec;
    gm_text held; /* Text that waits for the next piece. */
    gm_encoded encoded;
    int64_t index;
    int64_t unknown_line; /* Of the first. */
} reading;

static void store_id(gm_token_file *file, int64_t at, int32_t id) {
    if (file->id_size == 1) file->ids.bytes[at] = (uint8_t)id;
    if (file->id_size == 2) ((uint16_t *)file->ids.bytes)[at] = (uint16_t)id;
    if (file->id_size == 4) ((int32_t *)file->ids.bytes)[at] = id;
}

static gm_status take_text(reading *r, gm_span text, bool ends_line, gm_error *err) {
    gm_token_file *file = r->file;
    gm_encoded *encoded = &r->encoded;
    int64_t unknown_before = encoded->unknowns.count, unknown_stored = 0;
    encoded->ids.count = 0;
    GM_TRY(gm_encode(&r->codec, text, encoded, err));
    if (ends_line && !GM_PUSH(&encoded->pool, &encoded->ids, (int32_t)r->codec.line_end)) return gm_out_of_memory(err);
    int64_t at = r->index - file->first, count = (int64_t)encoded->ids.count;
    for (int64_t i = GM_MAX(-at, 0); file->ids.bytes && i < count && at + i < file->count; i++) {
        store_id(file, at + i, encoded->ids.items[i]);
        unknown_stored += encoded->ids.items[i] == file->vocabulary->unknown;
    }
    encoded->unknowns.count = GM_MIN(encoded->unknowns.count, unknown_before + unknown_stored);
    r->index += count;
    return GM_OK;
}

/* A subword may span lines, as a run of white space does. So what ends a piece is encoded with the next. */
static gm_status take_running_text(reading *r, gm_span piece, gm_error *err) {
    size_t size = piece.size;
    while (size > 0 && (unsigned char)piece.bytes[size - 1] <= ' ') size--;
    if (size > 0) {
        gm_text_append(&r->held, gm_span_take(&piece, size).bytes, size);
        GM_TRY(take_text(r, (gm_span){gm_text_get(&r->held), r->held.size}, false, err));
        gm_text_clear(&r->held);
    }
    gm_text_append(&r->held, piece.bytes, piece.size);
    return r->held.failed ? gm_out_of_memory(err) : GM_OK;
}

static gm_status take_piece(void *context, gm_span piece, const gm_lines *lines, gm_error *err) {
    reading *r = context;
    if (r->encoded.unknowns.count == 0) r->unknown_line = lines->number;
    if (r->codec.methods->knows_bytes && r->codec.methods->encode) return take_running_text(r, piece, err);
    bool ends_line = !lines->inside_line;
    return take_text(r, (gm_span){piece.bytes, piece.size - ends_line}, ends_line && r->codec.line_end >= 0, err);
}

static gm_status read_file(reading *r, gm_error *err) {
    gm_status status = gm_codec_open(&r->codec, r->file->vocabulary, err);
    r->codec.line_end_word = r->file->line_end_word;
    if (status == GM_OK) status = gm_pass_over_text(r->file->path, r->codec.methods->any_bytes, take_piece, r, err);
    if (status == GM_OK) status = take_text(r, (gm_span){gm_text_get(&r->held), r->held.size}, false, err);
    gm_codec_close(&r->codec);
    gm_text_free(&r->held);
    gm_pool_free(&r->encoded.pool);
    return status;
}

gm_status gm_count_tokens(gm_token_file *file, gm_error *err) {
    reading r = {.file = file, .index = file->total};
    if (file->total == 0) GM_TRY(read_file(&r, err));
    file->count = file->total = r.index;
    return GM_OK;
}

static int32_t stored_id(const gm_token_file *file, int64_t at) {
    if (file->id_size == 1) return file->ids.bytes[at];
    return file->id_size == 2 ? ((const uint16_t *)file->ids.bytes)[at] : ((const int32_t *)file->ids.bytes)[at];
}

gm_status gm_load_tokens(gm_token_file *file, const gm_stage *source, gm_error *err) {
    int64_t count = file->vocabulary->count;
    file->id_size = count <= 1 << 8 ? 1 : count <= 1 << 16 ? 2 : 4;
    GM_TRY(gm_bulk_allocate(&file->ids, (size_t)file->count * file->id_size, err));
    reading r = {.file = file};
    GM_TRY(read_file(&r, err));
    if (r.index != file->total) return gm_fail(err, GM_E_DATA, "'%s' changed while it was read", file->path);
    /* In training text they are the words that the vocabulary was told to leave out. */
    if (r.encoded.unknowns.count > 0)
        gm_tell(
            source->options->listener, source->options->model_spec ? GM_WARNING : GM_NOTE,
            "'%s': the vocabulary lacks %s of %s tokens, which are read as unknown; the first is %s, on line %" PRId64,
            file->path, gm_show_count(r.encoded.unknowns.count).text, gm_show_count(file->count).text,
            r.encoded.unknowns.first.text, r.unknown_line);
    return GM_OK;
}

void gm_token_file_close(gm_token_file *file) { gm_bulk_free(&file->ids); }

void gm_read_window(const gm_token_file *file, gm_token_window window, const gm_array *columns, int64_t row) {
    int32_t *input = (int32_t *)columns[0].data + row * window.length;
    int32_t *target = (int32_t *)columns[1].data + row * window.length;
    int64_t size = GM_MIN(window.length, file->count - 1 - window.start);
    for (int64_t i = 0; i < window.length; i++) {
        input[i] = i < size ? stored_id(file, window.start + i) : 0;
        target[i] = i >= window.uncounted && i < size ? stored_id(file, window.start + i + 1) : -1;
    }
}

gm_status gm_borrow_vocabulary(const gm_stage *source, const gm_component *tokenizer, const gm_vocabulary **vocabulary,
                               gm_error *err) {
    const gm_column *input = gm_model_column(source, "input");
    if (!input || !input->vocabulary)
        return gm_fail(err, GM_E_SHAPE, "the model was not trained on text, so it has no vocabulary");
    *vocabulary = input->vocabulary;
    const char *wanted = input->vocabulary->tokenizer;
    if (gm_tokenizer_fits(tokenizer, *vocabulary)) return GM_OK;
    return gm_fail(err, GM_E_CONFIG, "is %s, but the model's vocabulary is of %s; set tokenizer = %s {}",
                   tokenizer->name, wanted, wanted);
}

gm_status gm_find_vocabulary(gm_stage *source, const gm_object *tokenizer, gm_strings text, const char *field,
                             gm_token_file *file, gm_error *err) {
    if (source->options->model_spec) {
        gm_status status = gm_borrow_vocabulary(source, tokenizer->component, &file->vocabulary, err);
        return gm_blame(source->object, "tokenizer", status, err);
    }
    gm_vocabulary_request request = {text, .listener = source->options->listener};
    gm_status status = gm_make_vocabulary(source->pool, tokenizer, &request, &file->vocabulary, err);
    if (text.count == 1 && strcmp(text.items[0], file->path) == 0) file->total = request.tokens;
    return gm_blame(source->object, field, status, err);
}

void gm_set_token_columns(gm_data_spec *spec, int64_t length, const gm_vocabulary *vocabulary) {
    gm_type ids = GM_TYPE(GM_I32, {"length", length});
    spec->count = 2;
    spec->columns[0] = (gm_column){"input", ids, vocabulary->count, .vocabulary = vocabulary};
    spec->columns[1] = (gm_column){"target", ids, vocabulary->count, .vocabulary = vocabulary};
}
