#include "core/config/program.h"

#include <string.h>

static bool same_text(const char *a, const char *b) { return a == b || (a && b && strcmp(a, b) == 0); }

static bool same_parts(const gm_term *a, const gm_term *b) {
    if (a->items.count != b->items.count || a->entries.count != b->entries.count || a->scopes.count != b->scopes.count)
        return false;
    for (size_t i = 0; i < a->items.count; i++)
        if (!gm_terms_equal(a->items.items[i], b->items.items[i])) return false;
    for (size_t i = 0; i < a->entries.count; i++) {
        const gm_entry *left = &a->entries.items[i], *right = &b->entries.items[i];
        if (!gm_terms_equal(left->key, right->key) || !gm_terms_equal(left->value, right->value)) return false;
    }
    for (size_t i = 0; i < a->scopes.count; i++)
        if (!same_text(a->scopes.items[i], b->scopes.items[i])) return false;
    return true;
}

bool gm_terms_equal(const gm_term *a, const gm_term *b) {
    if (a->type == GM_TERM_INT && b->type == GM_TERM_REAL) return (double)a->i == b->r;
    if (a->type == GM_TERM_REAL && b->type == GM_TERM_INT) return gm_terms_equal(b, a);
    if (a->type != b->type) return false;
    switch (a->type) {
    case GM_TERM_BOOL: return a->b == b->b;
    case GM_TERM_INT: return a->i == b->i;
    case GM_TERM_REAL: return a->r == b->r;
    case GM_TERM_REFERENCE: return a->component == b->component && same_text(a->shared, b->shared) && same_parts(a, b);
    default: return same_text(a->text, b->text) && same_parts(a, b);
    }
}

const char *gm_program_flag(const gm_program *program, const char *name) {
    for (size_t i = program->flags.count; i-- > 0;)
        if (strcmp(program->flags.items[i].name, name) == 0) return program->flags.items[i].value;
    return NULL;
}
