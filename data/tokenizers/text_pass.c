#include "data/tokenizers/text_pass.h"

#include <stdlib.h>

static gm_status take_pieces(gm_lines *lines, gm_take_piece *take, void *context, gm_error *err) {
    for (;;) {
        gm_span piece;
        GM_TRY(gm_lines_next(lines, &piece, err));
        if (piece.size == 0) return GM_OK;
        GM_TRY(take(context, piece, lines, err));
    }
}

gm_status gm_pass_over_text(const char *path, bool any_bytes, gm_take_piece *take, void *context, gm_error *err) {
    gm_lines *lines = calloc(1, sizeof *lines);
    if (!lines) return gm_out_of_memory(err);
    lines->any_bytes = any_bytes;
    gm_status status = gm_reader_open(path, &lines->reader, err);
    if (status == GM_OK) status = take_pieces(lines, take, context, err);
    if (status == GM_OK && lines->number == 0) status = gm_fail(err, GM_E_DATA, "'%s' is empty", path);
    gm_reader_close(lines->reader);
    free(lines);
    return status;
}

static gm_status count_piece(void *context, gm_span piece, const gm_lines *lines, gm_error *err) {
    (void)lines;
    gm_token_census *census = context;
    for (gm_span token; (token = census->methods->split(&piece)).size > 0; census->count++) {
        if (census->line_end_word && gm_token_is(token, census->line_end_word)) token = (gm_span){"\n", 1};
        if (!gm_token_set_add(&census->seen, token)) return gm_out_of_memory(err);
    }
    return GM_OK;
}

gm_status gm_take_census(gm_token_census *census, gm_strings files, gm_error *err) {
    for (size_t i = 0; i < files.count; i++)
        GM_TRY(gm_pass_over_text(files.items[i], census->methods->any_bytes, count_piece, census, err));
    return GM_OK;
}
