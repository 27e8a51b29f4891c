/* Judges whole statements: their names before the tree is made, and their effect after. */
#include <ctype.h>
#include <string.h>

#include "core/config/print.h"
#include "core/config/resolver.h"
#include "core/config/schema.h"

gm_shared *gm_shared_record(gm_resolver *r, const char *name, size_t order) {
    for (size_t i = 0; i < r->shared.count; i++)
        if (strcmp(r->shared.items[i]->name, name) == 0) return r->shared.items[i];
    gm_shared *record = GM_NEW(r->pool, gm_shared, 1);
    if (!record || !GM_PUSH(r->pool, &r->shared, record)) return NULL;
    *record = (gm_shared){.name = name, .order = order};
    return record;
}

static bool knows_scope(const gm_resolver *r, const char *name) {
    for (size_t i = 0; i < r->scopes.count; i++)
        if (strcmp(r->scopes.items[i], name) == 0) return true;
    return false;
}

gm_status gm_note_scope(gm_resolver *r, const char *name) {
    return knows_scope(r, name) || GM_PUSH(r->pool, &r->scopes, name) ? GM_OK : gm_out_of_memory(r->err);
}

void gm_audit_arguments(gm_resolver *r, const gm_term *reference) {
    for (size_t i = 0; i < reference->entries.count; i++) {
        const gm_entry *argument = &reference->entries.items[i];
        if (gm_find_field(reference->component, argument->key->text) < 0)
            gm_problem_add(r->problems, GM_PROBLEM_ERROR, argument->place, "%s",
                           gm_no_such_field(reference->component, argument->key->text).text);
    }
}

static gm_status audit_term(gm_resolver *r, const gm_term *term, size_t order) {
    if (term->type == GM_TERM_REFERENCE) gm_audit_arguments(r, term);
    if (term->shared && !gm_shared_record(r, term->shared, order)) return gm_out_of_memory(r->err);
    for (size_t i = 0; i < term->scopes.count; i++) GM_TRY(gm_note_scope(r, term->scopes.items[i]));
    for (size_t i = 0; i < term->items.count; i++) GM_TRY(audit_term(r, term->items.items[i], order));
    for (size_t i = 0; i < term->entries.count; i++) GM_TRY(audit_term(r, term->entries.items[i].value, order));
    return GM_OK;
}

static bool names_a_field(const gm_statement *statement) {
    const char *name = statement->path.items[0].name;
    return name && gm_find_field(statement->component, name) >= 0;
}

/* A misspelt name is an error even in a statement that is replaced, or that finds no instance. */
gm_status gm_audit_names(gm_resolver *r) {
    for (size_t i = 0; i < r->program->statements.count; i++) {
        const gm_statement *statement = &r->program->statements.items[i];
        if (!names_a_field(statement))
            gm_problem_add(r->problems, GM_PROBLEM_ERROR, statement->place, "%s",
                           gm_no_such_field(statement->component, gm_show_step(statement->path.items[0]).text).text);
        GM_TRY(audit_term(r, statement->value, gm_order_of(r, statement)));
    }
    return GM_OK;
}

void gm_note_claim(gm_resolver *r, const gm_claim *claim) {
    if (!claim->statement || claim->verdict == GM_CLAIM_PASSES) return;
    gm_fate *outcome = gm_outcome_of(r, claim->statement);
    if (claim->verdict == GM_CLAIM_WINS || claim->verdict == GM_CLAIM_REPLACED)
        outcome->acted = true;
    else if (!outcome->failure.statement || claim->verdict < outcome->failure.verdict)
        outcome->failure = *claim;
}

static void audit_overwritten(gm_resolver *r, const gm_statement *statement) {
    enum { MOST_LISTED = 12 };
    const gm_overwritten *held = gm_outcome_of(r, statement)->overwritten.items;
    size_t count = gm_outcome_of(r, statement)->overwritten.count, other = 1;
    while (other < count && gm_terms_equal(held[0].value, held[other].value)) other++;
    if (other >= count) return;
    gm_error list = {{0}};
    for (size_t i = 0; i < count; i++)
        if (i < MOST_LISTED || i == other)
            gm_error_set(&list, "%s\n  %s = %s", list.text, held[i].path, gm_show_term(held[i].value).text);
    gm_problem_add(r->problems, GM_PROBLEM_ERROR, statement->place,
                   "%s reaches %zu instances that hold different values; set each by its path, or use a scope:%s",
                   gm_show_target(statement).text, count, list.text);
}

/* A scope that only some other choice of macros uses is no error, so a slip must be a close one. */
static bool is_slip(const gm_nearest *search) {
    size_t size = strlen(search->wanted);
    return search->best && 3 * search->distance <= GM_MAX(size, strlen(search->best)) &&
           !isdigit((unsigned char)search->wanted[size - 1]);
}

/* Says why no instance matched, or nothing if that is no news. */
static void explain_no_instance(gm_resolver *r, const gm_statement *statement, gm_error *why) {
    gm_label scopes = {{0}};
    for (size_t i = 0; i < statement->scopes.count; i++) {
        gm_nearest search = {.wanted = statement->scopes.items[i]};
        scopes = gm_format("%s%s%s", scopes.text, i ? "/" : " in scope ", search.wanted);
        if (knows_scope(r, search.wanted)) continue;
        for (size_t j = 0; j < r->scopes.count; j++) gm_nearest_offer(&search, r->scopes.items[j]);
        gm_error unknown;
        gm_error_set(&unknown, "there is no scope '%s'%s", search.wanted, gm_nearest_hint(&search).text);
        if (is_slip(&search))
            gm_problem_add(r->problems, GM_PROBLEM_ERROR, statement->place, "%s", unknown.text);
        else if (!r->partial)
            gm_error_set(why, "reaches nothing: %s", unknown.text);
        return;
    }
    if (!r->partial)
        gm_error_set(why, "reaches nothing: the experiment has no %s%s", statement->component->name, scopes.text);
}

static void explain_idle(gm_resolver *r, const gm_statement *statement, gm_error *why) {
    const gm_claim *failure = &gm_outcome_of(r, statement)->failure;
    if (!failure->statement)
        explain_no_instance(r, statement, why);
    else if (failure->verdict == GM_CLAIM_WRONG)
        gm_problem_add(r->problems, GM_PROBLEM_ERROR, statement->place, "%s: %s", gm_show_target(statement).text,
                       failure->reason);
    else if (failure->verdict == GM_CLAIM_MISSES)
        gm_error_set(why, "reaches nothing: %s", failure->reason);
    else if (failure->verdict == GM_CLAIM_OUTRANKED)
        gm_error_set(why, "loses everywhere to a value set in a longer scope (%s); name that scope, or give the path",
                     gm_show_place(failure->rival).text);
    else if (statement->must_act) /* In a file, this is how a later file takes a setting back. */
        gm_error_set(why, "reaches nothing: %s comes later, and replaces what it set",
                     gm_show_place(failure->rival).text);
}

gm_status gm_audit_outcomes(gm_resolver *r) {
    r->result->idle = GM_NEW(r->pool, const char *, r->program->statements.count);
    if (!r->result->idle) return gm_out_of_memory(r->err);
    for (size_t i = 0; i < r->program->statements.count && !r->program->incomplete; i++) {
        const gm_statement *statement = &r->program->statements.items[i];
        audit_overwritten(r, statement);
        if (r->outcomes[i].acted || !names_a_field(statement)) continue;
        gm_error why = {{0}};
        explain_idle(r, statement, &why);
        if (!*why.text) continue;
        r->result->idle[i] = gm_pool_string(r->pool, why.text);
        if (!r->result->idle[i]) return gm_out_of_memory(r->err);
    }
    return GM_OK;
}

void gm_report_idle(const gm_program *program, const gm_resolution *resolution, gm_problems *problems) {
    for (size_t i = 0; i < program->statements.count; i++) {
        const gm_statement *statement = &program->statements.items[i];
        if (resolution->idle[i])
            gm_problem_add(problems, statement->must_act ? GM_PROBLEM_ERROR : GM_PROBLEM_WARNING, statement->place,
                           "%s %s", gm_show_target(statement).text, resolution->idle[i]);
    }
}
