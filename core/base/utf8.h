/* Cutting UTF-8 text. Decoding is utf8proc's job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

static inline bool gm_continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/* Where the character that holds `text[at]` starts, so that a cut there splits none. Whatever the bytes are, it goes
 * back by less than the longest character. */
static inline size_t gm_character_start(const char *text, size_t at) {
    for (int back = 0; back < 3 && at > 0 && gm_continues_character(text[at]); back++) at--;
    return at;
}
