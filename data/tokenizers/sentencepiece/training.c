#include "data/tokenizers/sentencepiece/training.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/base/files.h"
#include "data/tokenizers/text_pass.h"

/* The first pass only counts the lines that are not blank. */
typedef struct {
    int64_t seen, total, wanted;
    gm_text lines;
} sample;

static gm_status sample_line(void *context, gm_span piece, const gm_lines *lines, gm_error *err) {
    sample *s = context;
    bool blank = true;
    for (size_t i = 0; blank && i < piece.size; i++) blank = (unsigned char)piece.bytes[i] <= ' ';
    if (blank) return GM_OK;
    s->seen++;
    if (s->total == 0 || (s->seen * s->wanted) % s->total >= s->wanted) return GM_OK;
    gm_text_append(&s->lines, piece.bytes, piece.size);
    if (lines->inside_line) gm_text_append(&s->lines, "\n", 1);
    return s->lines.failed ? gm_out_of_memory(err) : GM_OK;
}

static gm_status take_sample(int64_t max_lines, gm_strings files, sample *s, gm_error *err) {
    for (size_t i = 0; i < files.count; i++) GM_TRY(gm_pass_over_text(files.items[i], false, sample_line, s, err));
    if (s->seen == 0) return gm_fail(err, GM_E_DATA, "there is no text to train SentencePiece on: every line is blank");
    *s = (sample){.total = s->seen, .wanted = GM_MIN(s->seen, max_lines)};
    for (size_t i = 0; i < files.count; i++) GM_TRY(gm_pass_over_text(files.items[i], false, sample_line, s, err));
    return GM_OK;
}

typedef struct {
    gm_pool *pool;
    gm_vocabulary *vocabulary;
} model_keeper;

static int keep_model(void *context, int32_t id, const char *bytes, size_t size) {
    (void)id;
    const model_keeper *keeper = context;
    keeper->vocabulary->rules = gm_pool_copy(keeper->pool, bytes, size);
    keeper->vocabulary->rules_size = size;
    return keeper->vocabulary->rules != NULL;
}

/* Named after all that decides the model. NULL where there is no cache. */
static const char *cached_path(gm_pool *pool, const gm_piece_training *training, const gm_text *lines) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!cache || *cache != '/') cache = home && *home == '/' ? gm_pool_format(pool, "%s/.cache", home) : NULL;
    if (!cache) return NULL;
    XXH128_hash_t hash = XXH3_128bits(lines->bytes, lines->size);
    return gm_pool_format(pool, "%s/gimlet/sentencepiece/%016" PRIx64 "%016" PRIx64 "-%s-%" PRId64 "-%s.model", cache,
                          hash.high64, hash.low64, training->algorithm, training->size,
                          gm_show_real(training->character_coverage).text);
}

/* Ranks may do this at the same time, so each has its own temporary file. A failure only costs the next run time. */
static void cache_model(gm_pool *pool, const char *path, const gm_vocabulary *vocabulary) {
    gm_error ignored;
    char *folder = gm_parent_folder(pool, path), *temporary = gm_pool_format(pool, "%s.XXXXXX", path);
    int file = folder && temporary && gm_make_folders(folder, &ignored) == GM_OK ? mkstemp(temporary) : -1;
    if (file < 0) return;
    bool written = gm_write_all(file, path, vocabulary->rules, vocabulary->rules_size, &ignored) == GM_OK;
    if (close(file) != 0 || !written || gm_commit_file(temporary, path, &ignored) != GM_OK) unlink(temporary);
}

static gm_status train_on(gm_pool *pool, const gm_piece_training *training, const sample *s,
                          const gm_listener *listener, gm_token_set *set, gm_vocabulary *vocabulary, gm_error *err) {
    const gm_piece_library *library;
    GM_TRY(gm_load_piece_library(&library, err));
    const char *path = cached_path(pool, training, &s->lines);
    if (path && gm_is_file(path) && gm_read_piece_model(pool, path, set, vocabulary, err) == GM_OK) return GM_OK;
    gm_token_set_free(set);
    gm_tell(listener, GM_NOTE, "training SentencePiece on %s lines", gm_show_count(s->wanted).text);
    gm_status status =
        library->train(training, s->lines.bytes, s->lines.size, keep_model, &(model_keeper){pool, vocabulary}, err);
    GM_TRY(gm_context(err, status, "SentencePiece cannot train %s pieces", gm_show_count(training->size).text));
    if (path) cache_model(pool, path, vocabulary);
    return gm_list_pieces(set, vocabulary, err);
}

gm_status gm_train_piece_model(gm_pool *pool, const gm_piece_training *training, int64_t max_lines,
                               const gm_vocabulary_request *request, gm_token_set *set, gm_vocabulary *vocabulary,
                               gm_error *err) {
    sample s = {0};
    gm_status status = take_sample(max_lines, request->files, &s, err);
    if (status == GM_OK) status = train_on(pool, training, &s, request->listener, set, vocabulary, err);
    gm_text_free(&s.lines);
    return status;
}
