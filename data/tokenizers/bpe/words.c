#include "data/tokenizers/bpe/words.h"

#include <string.h>
#include <utf8proc.h>

typedef enum { LETTER, NUMBER, SPACE, OTHER } character_class;

static character_class class_at(gm_span text, size_t at, size_t *size) {
    utf8proc_int32_t c = (unsigned char)text.bytes[at];
    *size = 1;
    if (c < 0x80) {
        if ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') return LETTER;
        if (c >= '0' && c <= '9') return NUMBER;
        return c == ' ' || (c >= '\t' && c <= '\r') ? SPACE : OTHER;
    }
    utf8proc_ssize_t found =
        utf8proc_iterate((const unsigned char *)text.bytes + at, (utf8proc_ssize_t)(text.size - at), &c);
    if (found < 1) return OTHER;
    *size = (size_t)found;
    utf8proc_category_t category = utf8proc_category(c);
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) return LETTER;
    if (category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO) return NUMBER;
    return c == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) ? SPACE : OTHER;
}

static size_t contraction_size(gm_span text) {
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; *text.bytes == '\'' && i < GM_COUNT(endings); i++) {
        size_t size = strlen(endings[i]);
        if (text.size >= size && memcmp(text.bytes, endings[i], size) == 0) return size;
    }
    return 0;
}

gm_span gm_take_gpt2_word(gm_span *text) {
    size_t end = contraction_size(*text), size, last = 0;
    if (end > 0) return gm_span_take(text, end);
    if (*text->bytes == ' ' && text->size > 1 && class_at(*text, 1, &size) != SPACE) end = 1;
    character_class run = class_at(*text, end, &size);
    for (; end < text->size && class_at(*text, end, &size) == run; end += size) last = end;
    /* A run of white space leaves its last character to what follows. */
    return gm_span_take(text, run == SPACE && end < text->size && last > 0 ? last : end);
}
