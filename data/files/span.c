#include "data/files/span.h"

#include <utf8proc.h>

#include "core/base/utf8.h"

void gm_add_escaped(gm_text *text, gm_span span) {
    while (span.size > 0) {
        unsigned char first = (unsigned char)span.bytes[0];
        utf8proc_int32_t character;
        utf8proc_ssize_t size = utf8proc_iterate((const unsigned char *)span.bytes, (ssize_t)span.size, &character);
        gm_span taken = gm_span_take(&span, (size_t)GM_MAX(size, 1));
        if (first == '\n' || first == '\r' || first == '\\')
            gm_text_add(text, "\\%c", first == '\n' ? 'n' : first == '\r' ? 'r' : '\\');
        else if (size < 1 || (first < ' ' && first != '\t') || first == 0x7F)
            gm_text_add(text, "\\x%02X", first);
        else
            gm_text_append(text, taken.bytes, taken.size);
    }
}

gm_label gm_show_span(gm_span span) {
    enum { LONGEST = 40 };
    size_t size = span.size > LONGEST ? gm_character_start(span.bytes, LONGEST) : span.size;
    utf8proc_int32_t character;
    if (utf8proc_iterate((const unsigned char *)span.bytes, (ssize_t)size, &character) == (ssize_t)span.size &&
        span.size > 1)
        return gm_format("'%.*s' (U+%04X)", (int)size, span.bytes, (unsigned)character);
    gm_text text = {0};
    gm_add_escaped(&text, gm_span_take(&span, size));
    gm_label label = gm_format("'%s%s'", gm_text_get(&text), span.size > 0 ? "..." : "");
    gm_text_free(&text);
    return label;
}
