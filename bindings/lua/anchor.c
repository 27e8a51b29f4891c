/* Lua's strings do not remember where they came from. So the files are evaluated once more, with the override's
 * folder put before its value: the strings that then start with that folder are those that began with the value. */
#include <string.h>

#include "bindings/lua/evaluate.h"

static bool is_anchored(const char *text, const gm_term *twin, const gm_override *override) {
    /* The longer value led the files down another branch. All that is left to go by is the value itself. */
    if (!twin) return strcmp(text, strchr(override->text, '=') + 1) == 0;
    size_t size = strlen(override->folder);
    return strncmp(twin->text, override->folder, size) == 0 && twin->text[size] == '/' &&
           strcmp(twin->text + size + 1, text) == 0;
}

static void anchor_term(const gm_term *term, const gm_term *twin, const gm_override *override) {
    if (twin && (twin->type != term->type || twin->items.count != term->items.count ||
                 twin->entries.count != term->entries.count))
        twin = NULL;
    if (term->type == GM_TERM_STRING && is_anchored(term->text, twin, override))
        ((gm_term *)term)->folder = override->folder;
    if (term->expression) anchor_term(term->expression, twin ? twin->expression : NULL, override);
    for (size_t i = 0; i < term->items.count; i++)
        anchor_term(term->items.items[i], twin ? twin->items.items[i] : NULL, override);
    for (size_t i = 0; i < term->entries.count; i++)
        anchor_term(term->entries.items[i].value, twin ? twin->entries.items[i].value : NULL, override);
}

gm_status gm_anchor_names(const gm_lua_reading *evaluation, gm_program *program, gm_error *err) {
    gm_sources *sources = evaluation->sources;
    for (size_t i = 0; i < sources->overrides.count; i++) {
        const gm_override *override = &sources->overrides.items[i];
        if (!strchr(override->text, '=') || strcmp(override->folder, sources->folder) == 0) continue;
        gm_lua_reading probe = *evaluation;
        probe.anchored = override;
        gm_program twin;
        gm_status status = gm_evaluate(&probe, &twin, &(gm_problems){.pool = sources->pool}, err);
        if (status != GM_OK && status != GM_E_CONFIG) return status;
        bool alike = status == GM_OK && twin.statements.count == program->statements.count;
        for (size_t j = 0; j < program->statements.count; j++)
            anchor_term(program->statements.items[j].value, alike ? twin.statements.items[j].value : NULL, override);
    }
    return GM_OK;
}
