#include "data/tokenizers/word_file.h"

#include <inttypes.h>
#include <string.h>

#include "data/tokenizers/text_pass.h"

extern const gm_component gm_words;

static const char *const first_tokens[] = {"<blank>", "<s>", "</s>"};
enum { FIRST_TOKENS = GM_COUNT(first_tokens), MOST_WARNINGS = 5 };

bool gm_start_word_list(gm_token_set *set, gm_vocabulary *vocabulary) {
    int64_t blank;
    return gm_add_named_token(set, first_tokens[0], &blank) && gm_add_sentence_marks(set, vocabulary);
}

typedef struct {
    const char *path;
    const gm_listener *listener;
    gm_token_set *set;
    bool has_scores;
    int64_t lines, idle; /* Lines that no word can stand for. */
} reading;

/* Why no word of a text would get this token's line, or nothing. */
static const char *why_idle(const reading *r, gm_span token) {
    if (gm_token_is(token, GM_UNKNOWN_WORD)) return "stands for unknown words, whose id comes after the last line's";
    if (gm_token_set_find(r->set, token) >= 0) return "is a duplicate";
    gm_span rest = token;
    bool is_word = ((const gm_tokenizer_methods *)gm_words.methods)->split(&rest).size == token.size;
    return is_word ? NULL : "holds white space";
}

/* A line that no word gets keeps its id all the same, so that those after it keep theirs. */
static gm_status add_token(reading *r, gm_span token, gm_error *err) {
    const char *fault = why_idle(r, token);
    if (fault && r->idle++ < MOST_WARNINGS)
        gm_tell(r->listener, GM_WARNING, "'%s', line %" PRId64 ": %s %s, so no word gets this line's id", r->path,
                r->lines, gm_show_span(token).text, fault);
    int64_t count = (int64_t)r->set->tokens.count;
    if (!gm_token_is(token, GM_UNKNOWN_WORD) && !gm_token_set_add(r->set, token)) return gm_out_of_memory(err);
    return gm_pad_tokens(r->set, count + 1) ? GM_OK : gm_out_of_memory(err);
}

static gm_status read_token(reading *r, gm_span token, gm_error *err) {
    const char *tab = memchr(token.bytes, '\t', token.size);
    if (r->lines == 1) r->has_scores = tab;
    if (strspn(token.bytes, " \t") == token.size) /* Its "\n" follows. */
        return gm_fail(err, GM_E_DATA, "the line is blank; every line must hold one token");
    if (r->has_scores && (!tab || tab == token.bytes))
        return gm_fail(err, GM_E_DATA, "expected a token, a tab and a score, as the first line has a tab; got %s",
                       gm_show_span(token).text);
    if (r->has_scores) token.size = (size_t)(tab - token.bytes);
    if (memchr(token.bytes, '\r', token.size))
        return gm_fail(err, GM_E_DATA, "the token %s holds a carriage return", gm_show_span(token).text);
    if (r->has_scores) {
        int32_t id = gm_token_set_find(r->set, token);
        return (id > 0 && id < FIRST_TOKENS) || gm_token_is(token, GM_UNKNOWN_WORD) ? GM_OK : add_token(r, token, err);
    }
    if (r->lines > FIRST_TOKENS) return add_token(r, token, err);
    if (gm_token_is(token, first_tokens[r->lines - 1])) return GM_OK;
    return gm_fail(err, GM_E_DATA, "expected %s, got %s; a vocabulary starts with the lines <blank>, <s> and </s>",
                   first_tokens[r->lines - 1], gm_show_span(token).text);
}

static gm_status read_line(void *context, gm_span piece, const gm_lines *lines, gm_error *err) {
    reading *r = context;
    r->lines = lines->number;
    if (GM_MAX(gm_reader_facts(lines->reader)->size, gm_reader_tell(lines->reader)) > GM_MOST_TOKENIZER_BYTES)
        return gm_fail(err, GM_E_DATA, "'%s' is larger than the limit of %s for a vocabulary", r->path,
                       gm_show_bytes(GM_MOST_TOKENIZER_BYTES).text);
    gm_status status = lines->inside_line ? gm_fail(err, GM_E_DATA, "the line is too long for a token")
                                          : read_token(r, (gm_span){piece.bytes, piece.size - 1}, err);
    return gm_context(err, status, "'%s', line %" PRId64, r->path, r->lines);
}

gm_status gm_read_word_file(const char *path, const gm_listener *listener, gm_token_set *set, gm_vocabulary *vocabulary,
                            gm_error *err) {
    if (!gm_start_word_list(set, vocabulary)) return gm_out_of_memory(err);
    reading r = {path, listener, .set = set};
    GM_TRY(gm_pass_over_text(path, false, read_line, &r, err));
    if (set->tokens.count == FIRST_TOKENS)
        return gm_fail(err, GM_E_DATA, "'%s' ends at line %" PRId64 ", before its first word", path, r.lines);
    if (r.idle > MOST_WARNINGS)
        gm_tell(listener, GM_WARNING, "'%s' has %" PRId64 " more such lines", path, r.idle - MOST_WARNINGS);
    return GM_OK;
}

gm_status gm_format_word_file(const gm_vocabulary *vocabulary, gm_text *text, gm_error *err) {
    bool fits = strcmp(vocabulary->tokenizer, gm_words.name) == 0 && vocabulary->count > FIRST_TOKENS &&
                vocabulary->unknown == vocabulary->count - 1;
    for (int i = 0; fits && i < FIRST_TOKENS; i++) fits = gm_token_is(gm_token_of(vocabulary, i), first_tokens[i]);
    if (!fits)
        return gm_fail(err, GM_E_DATA,
                       "this vocabulary has no file; only SentencePiece models and the words of parallel text have");
    for (int64_t id = 0; id < vocabulary->unknown; id++) {
        gm_span token = gm_token_of(vocabulary, id);
        gm_text_append(text, token.bytes, token.size);
        gm_text_append(text, "\n", 1);
    }
    return text->failed ? gm_out_of_memory(err) : GM_OK;
}
