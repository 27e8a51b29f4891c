#include "bindings/sweep/words.h"

#include <ctype.h>
#include <string.h>

#include "core/base/json.h"

static const char openers[] = "([{", closers[] = ")]}", blanks[] = " \t\n";

/* The partner of the quote at `start`, or NULL. */
static const char *closing_quote(const char *start) {
    for (const char *at = start + 1; *at; at++) {
        if (*at == *start) return at;
        at += *at == '\\' && at[1];
    }
    return NULL;
}

/* Finds the first comma outside brackets and quotes, or else the end; with `to_partner`, the first bracket's partner.
 * As in a single value, an apostrophe within a word opens nothing. */
static gm_status find_end(const char *text, bool to_partner, const char **end, gm_error *err) {
    char awaited[200];
    size_t depth = 0;
    const char *at = text;
    for (; *at && (depth || *at != ','); at++) {
        const char *opener = strchr(openers, *at);
        if (strchr("'\"", *at) && (at == text || !isalnum((unsigned char)at[-1]))) {
            at = closing_quote(at);
            if (!at) return gm_fail(err, GM_E_CONFIG, "a quote is not closed");
        } else if (opener) {
            if (depth == sizeof awaited) return gm_fail(err, GM_E_CONFIG, "brackets are nested too deeply");
            awaited[depth++] = closers[opener - openers];
        } else if (strchr(closers, *at)) {
            if (!depth) return gm_fail(err, GM_E_CONFIG, "'%c' closes nothing", *at);
            if (awaited[--depth] != *at) return gm_fail(err, GM_E_CONFIG, "'%c' is missing", awaited[depth]);
            if (!depth && to_partner) break;
        }
    }
    *end = at;
    return depth ? gm_fail(err, GM_E_CONFIG, "'%c' is missing", awaited[depth - 1]) : GM_OK;
}

gm_status gm_split_choices(gm_pool *pool, const char *text, gm_strings *parts, gm_error *err) {
    GM_ARRAY(const char *) found = {0};
    for (const char *end = ","; *end; text = end + 1) {
        text += strspn(text, blanks);
        GM_TRY(find_end(text, false, &end, err));
        size_t size = (size_t)(end - text);
        while (size && strchr(blanks, text[size - 1])) size--;
        const char *part = gm_pool_copy(pool, text, size);
        if (!part || !GM_PUSH(pool, &found, part)) return gm_out_of_memory(err);
    }
    *parts = (gm_strings){found.items, found.count};
    return GM_OK;
}

gm_status gm_open_brackets(gm_pool *pool, const char *text, const char **inside, gm_error *err) {
    const char *end;
    *inside = NULL;
    if (!*text || !strchr(openers, *text)) return GM_OK;
    GM_TRY(find_end(text, true, &end, err));
    if (!*end || end[1]) return GM_OK;
    *inside = gm_pool_copy(pool, text + 1, (size_t)(end - text - 1));
    return *inside ? GM_OK : gm_out_of_memory(err);
}

const char *gm_unquote(gm_pool *pool, const char *text) {
    const char *end = *text == '"' || *text == '\'' ? closing_quote(text) : NULL;
    if (!end || end[1]) return text;
    char *plain = gm_pool_string(pool, text), *to = plain;
    if (!plain) return NULL;
    for (const char *at = text + 1; at < end; at++) {
        at += *at == '\\' && strchr("\\'\"", at[1]);
        *to++ = *at;
    }
    *to = '\0';
    return plain;
}

/* Copies the word at `*text` without its quoting, and moves past it. */
static gm_status read_word(const char **text, char *word, gm_error *err) {
    const char *at = *text;
    char quote = '\0';
    for (; *at && (quote || !strchr(blanks, *at)); at++) {
        if (*at == quote) {
            quote = '\0';
        } else if (!quote && strchr("'\"", *at)) {
            quote = *at;
        } else if (!quote && strchr("|&;<>`$", *at)) {
            return gm_fail(err, GM_E_CONFIG, "'%c' needs a shell, and none is used; quote it, or name a script", *at);
        } else {
            at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("\\\"$`", at[1])));
            *word++ = *at;
        }
    }
    *text = at;
    return quote ? gm_fail(err, GM_E_CONFIG, "a quote is not closed") : GM_OK;
}

gm_status gm_split_command(gm_pool *pool, const char *text, gm_strings *words, gm_error *err) {
    GM_ARRAY(const char *) found = {0};
    char *word = GM_NEW(pool, char, strlen(text) + 1);
    for (text += strspn(text, blanks); *text; text += strspn(text, blanks)) {
        if (!word || !GM_PUSH(pool, &found, word)) return gm_out_of_memory(err);
        GM_TRY(read_word(&text, word, err));
        word += strlen(word) + 1;
    }
    *words = (gm_strings){found.items, found.count};
    return found.count ? GM_OK : gm_fail(err, GM_E_CONFIG, "it names no command");
}

json_t *gm_words_to_json(gm_strings words) {
    json_t *array = json_array();
    for (size_t i = 0; i < words.count; i++) gm_json_append(&array, gm_json_string(words.items[i]));
    return array;
}

gm_strings gm_words_in_json(gm_pool *pool, const json_t *array) {
    gm_strings words = {.items = GM_NEW(pool, const char *, json_array_size(array))};
    for (size_t i = 0; i < json_array_size(array) && words.items; i++)
        if (json_is_string(json_array_get(array, i)))
            words.items[words.count++] = json_string_value(json_array_get(array, i));
    return words;
}

gm_strings gm_join_words(gm_pool *pool, const gm_strings *lists, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += lists[i].count;
    gm_strings all = {.items = GM_NEW(pool, const char *, total + 1)};
    for (size_t i = 0; i < count && all.items; i++)
        for (size_t j = 0; j < lists[i].count; j++) all.items[all.count++] = lists[i].items[j];
    return all;
}
