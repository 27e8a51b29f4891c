#include "data/tables/name_index.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static void fold_marks(gm_text *folded, gm_span name) {
    size_t start = folded->size, size = start;
    gm_text_append(folded, name.bytes, name.size);
    if (folded->failed) return;
    for (size_t i = start; i < folded->size; i++) {
        unsigned char c = (unsigned char)folded->bytes[i];
        if (isspace(c) && size > start && folded->bytes[size - 1] == '_') continue;
        folded->bytes[size++] = (char)(isspace(c) || c == '-' ? '_' : c == ',' ? '.' : tolower(c));
    }
    folded->bytes[folded->size = size] = '\0';
}

void gm_fold_name(gm_text *folded, gm_span name) {
    size_t plain = 0;
    while (plain < name.size && (unsigned char)name.bytes[plain] < 0x80) plain++;
    unsigned char *mapped = NULL;
    utf8proc_ssize_t size =
        plain == name.size ? -1
                           : utf8proc_map((const unsigned char *)name.bytes, (ssize_t)name.size, &mapped,
                                          UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    fold_marks(folded, size < 0 ? name : (gm_span){(char *)mapped, (size_t)size});
    free(mapped);
}

static gm_span fold(gm_name_index *index, gm_span name) {
    gm_text_clear(&index->room);
    gm_fold_name(&index->room, name);
    return (gm_span){gm_text_get(&index->room), index->room.size};
}

bool gm_index_name(gm_name_index *index, gm_span name) {
    int32_t number = (int32_t)index->exact.tokens.count;
    if (!gm_token_set_add(&index->exact, name) || !gm_token_set_add(&index->folded, fold(index, name))) return false;
    if (index->room.failed) return false;
    return index->owners.count == index->folded.tokens.count || GM_PUSH(&index->folded.pool, &index->owners, number);
}

int32_t gm_find_name(gm_name_index *index, gm_span name) {
    int32_t number = gm_token_set_find(&index->exact, name);
    if (number >= 0) return number;
    number = gm_token_set_find(&index->folded, fold(index, name));
    return number >= 0 && index->folded.tokens.items[number].uses == 1 ? index->owners.items[number] : -1;
}

void gm_name_index_free(gm_name_index *index) {
    gm_token_set_free(&index->exact);
    gm_token_set_free(&index->folded);
    gm_text_free(&index->room);
    *index = (gm_name_index){0};
}
