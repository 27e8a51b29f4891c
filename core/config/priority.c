/* Weighs the claims on one field: the longest scope wins, and among equals the last statement. Appends, changes to
 * single items and paths that lead further down then apply to the winner, in order. */
#include <inttypes.h>
#include <string.h>

#include "core/config/print.h"
#include "core/config/resolver.h"
#include "core/config/schema.h"

typedef struct {
    gm_resolver *r;
    const gm_field *field;
    const char *path;
    gm_content *content;
} weighing;

static size_t steps_left(const gm_claim *claim) {
    return claim->statement ? claim->statement->path.count - claim->step : 0;
}

static bool appends(const gm_claim *claim) { return claim->statement && claim->statement->appends; }

static bool sets_whole(const gm_claim *claim) { return steps_left(claim) == 0 && !appends(claim); }

static bool has_value(const gm_claim *claim) { return claim->rank >= 0 && claim->value->type != GM_TERM_REQUIRED; }

/* REQUIRED takes away a default, and never replaces a value. */
static bool beats(const gm_claim *a, const gm_claim *b) {
    if (has_value(a) != has_value(b)) return has_value(a);
    return a->rank != b->rank ? a->rank > b->rank : a->order > b->order;
}

static void lose(gm_claim *loser, const gm_claim *winner) {
    loser->verdict = has_value(loser) && loser->rank < winner->rank ? GM_CLAIM_OUTRANKED : GM_CLAIM_REPLACED;
    loser->rival = winner->place;
}

static gm_status end_path(weighing *w, gm_claim *claim, gm_verdict verdict, const char *reason) {
    claim->verdict = verdict;
    claim->reason = reason;
    return reason ? GM_OK : gm_out_of_memory(w->r->err);
}

static gm_status add_item(weighing *w, const gm_term *value, gm_claim *claim) {
    gm_weighed item = {.value = gm_read_typed(w->r->pool, value, w->field, true), .claim = claim};
    return item.value && GM_PUSH(w->r->pool, &w->content->items, item) ? GM_OK : gm_out_of_memory(w->r->err);
}

static bool is_sequence(const gm_field *field, const gm_term *value) {
    if (value->joins && value->items.count) return true;
    return value->type == (field->list ? GM_TERM_LIST : GM_TERM_PIPELINE);
}

/* Adds the items of a list or pipeline; anything else is one item. */
static gm_status add_items(weighing *w, const gm_term *written, gm_claim *claim) {
    const gm_term *value = gm_read_typed(w->r->pool, written, w->field, false);
    if (!value) return gm_out_of_memory(w->r->err);
    if (!is_sequence(w->field, value)) return add_item(w, written, claim);
    w->r->work += value->items.count;
    for (size_t i = 0; i < value->items.count; i++)
        GM_TRY((w->field->list ? add_item : add_items)(w, value->items.items[i], claim));
    return GM_OK;
}

static gm_status hold_winner(weighing *w, gm_claims claims) {
    gm_claim *winner = &claims.items[0];
    for (size_t i = 1; i < claims.count; i++)
        if (sets_whole(&claims.items[i]) && beats(&claims.items[i], winner)) winner = &claims.items[i];
    for (size_t i = 0; i < claims.count; i++) lose(&claims.items[i], winner);
    winner->verdict = GM_CLAIM_WINS;
    const gm_term *value = gm_read_typed(w->r->pool, winner->value, w->field, false);
    if (!value) return gm_out_of_memory(w->r->err);
    *w->content = (gm_content){.whole = {.value = value, .claim = winner}, .place = winner->place};
    if (!gm_field_has_items(w->field)) return GM_OK;
    bool empty = w->field->optional && (value->type == GM_TERM_NONE || value->type == GM_TERM_NIL);
    bool filled = is_sequence(w->field, value) || (!w->field->list && value->type == GM_TERM_REFERENCE);
    w->content->has_items = empty || filled;
    return filled ? add_items(w, value, winner) : GM_OK;
}

/* The value will be refused, and a path through it should not add a second message. */
static bool is_refused(const gm_term *value) {
    return value->type == GM_TERM_FAULTY || value->type == GM_TERM_REQUIRED || value->type == GM_TERM_TYPED;
}

/* Sends a path on to the instance in `holding`, whose field `step` names. */
static gm_status descend(weighing *w, gm_claim *claim, gm_weighed *holding, size_t step) {
    gm_pool *pool = w->r->pool;
    if (claim->order < holding->claim->order) {
        claim->verdict = GM_CLAIM_DISCARDED;
        claim->rival = holding->claim->place;
        return GM_OK;
    }
    if (is_refused(holding->value)) return GM_OK;
    if (!gm_field_takes_references(w->field) || holding->value->type != GM_TERM_REFERENCE)
        return end_path(
            w, claim, gm_field_takes_references(w->field) ? GM_CLAIM_MISSES : GM_CLAIM_WRONG,
            gm_pool_format(pool, "%s holds %s, which has no parameters", w->path, gm_show_term(holding->value).text));
    claim->verdict = GM_CLAIM_PASSES;
    return GM_PUSH(pool, &holding->below, (gm_descent){claim->statement, step}) ? GM_OK : gm_out_of_memory(w->r->err);
}

static gm_status find_stage(weighing *w, gm_claim *claim, const char *name, gm_weighed **found) {
    gm_nearest search = {.wanted = name};
    gm_label stages = {{0}}, indices = {{0}};
    size_t matches = 0;
    for (size_t i = 0; i < w->content->items.count; i++) {
        const gm_term *stage = w->content->items.items[i].value;
        if (stage->type != GM_TERM_REFERENCE) return GM_OK;
        gm_nearest_offer(&search, stage->component->name);
        stages = gm_format("%s%s%s", stages.text, i ? " | " : "", stage->component->name);
        if (strcmp(stage->component->name, name) != 0) continue;
        indices = gm_format("%s%s%zu", indices.text, matches ? " or " : "", i + 1);
        *found = matches++ ? NULL : &w->content->items.items[i];
    }
    if (matches == 1) return GM_OK;
    if (matches > 1)
        return end_path(w, claim, GM_CLAIM_WRONG,
                        gm_pool_format(w->r->pool, "%s has %zu stages named '%s'; give the index of one: %s", w->path,
                                       matches, name, indices.text));
    bool misspelt = !gm_registry_find(w->r->registry, name);
    return end_path(w, claim, misspelt ? GM_CLAIM_WRONG : GM_CLAIM_MISSES,
                    gm_pool_format(w->r->pool, "%s is %s, and has no stage '%s'%s", w->path,
                                   *stages.text ? stages.text : "none", name,
                                   misspelt ? gm_nearest_hint(&search).text : ""));
}

/* Leaves `found` NULL, with the claim's verdict given, if the step names no item. */
static gm_status find_item(weighing *w, gm_claim *claim, gm_weighed **found) {
    gm_step step = claim->statement->path.items[claim->step];
    size_t count = w->content->items.count;
    if (step.name && !w->field->list) return find_stage(w, claim, step.name, found);
    if (step.name || step.index < 1)
        return end_path(w, claim, GM_CLAIM_WRONG,
                        gm_pool_format(w->r->pool, "the items of %s go by index, from 1", w->path));
    if ((uint64_t)step.index > count)
        return end_path(w, claim, GM_CLAIM_MISSES,
                        gm_pool_format(w->r->pool, "%s has %zu item%s, so there is no item %" PRId64, w->path, count,
                                       count == 1 ? "" : "s", step.index));
    *found = &w->content->items.items[step.index - 1];
    return GM_OK;
}

static gm_status replace_item(weighing *w, gm_claim *claim, gm_weighed *item) {
    if (!beats(claim, item->claim)) {
        lose(claim, item->claim);
        return GM_OK;
    }
    if (steps_left(item->claim) == 1) lose(item->claim, claim);
    for (size_t i = 0; i < item->below.count; i++) {
        gm_claim discarded = {item->below.items[i].statement, .verdict = GM_CLAIM_DISCARDED, .rival = claim->place};
        gm_note_claim(w->r, &discarded);
    }
    *item = (gm_weighed){.value = gm_read_typed(w->r->pool, claim->value, w->field, true), .claim = claim};
    claim->verdict = GM_CLAIM_WINS;
    w->content->place = claim->place;
    return item->value ? GM_OK : gm_out_of_memory(w->r->err);
}

static gm_status apply_to_items(weighing *w, gm_claim *claim) {
    gm_content *content = w->content;
    const gm_claim *winner = content->whole.claim;
    size_t left = steps_left(claim);
    if (left == 0) {
        if (!beats(claim, winner)) return GM_OK;
        if (content->whole.value->type == GM_TERM_REQUIRED) content->has_items = true;
        claim->verdict = GM_CLAIM_WINS;
        content->place = claim->place;
        return add_items(w, claim->value, claim);
    }
    if (claim->order < winner->order && (left > 1 || !beats(claim, winner))) {
        claim->verdict = GM_CLAIM_DISCARDED;
        return GM_OK;
    }
    claim->verdict = GM_CLAIM_REPLACED; /* If the value is refused, so that no second message follows. */
    gm_weighed *item = NULL;
    if (content->has_items) GM_TRY(find_item(w, claim, &item));
    if (!item) return GM_OK;
    return left == 1 ? replace_item(w, claim, item) : descend(w, claim, item, claim->step + 1);
}

static gm_status apply(weighing *w, gm_claim *claim) {
    bool has_items = gm_field_has_items(w->field);
    if (appends(claim) && steps_left(claim) == (has_items ? 1 : 0))
        return end_path(w, claim, GM_CLAIM_WRONG,
                        gm_pool_format(w->r->pool, "+= appends to a list or a pipeline, but this takes %s",
                                       gm_describe_item(w->field).text));
    return has_items ? apply_to_items(w, claim) : descend(w, claim, &w->content->whole, claim->step);
}

gm_status gm_weigh(gm_resolver *r, const gm_field *field, const char *path, gm_claims claims, gm_content *content) {
    enum { MOST_WORK = 2000000 };
    r->work += claims.count;
    if (r->work > MOST_WORK)
        return gm_fail(r->err, GM_E_CONFIG, "the experiment is too large: it sets values more than %s times",
                       gm_show_count(MOST_WORK).text);
    weighing w = {r, field, path, content};
    GM_TRY(hold_winner(&w, claims));
    for (size_t i = 0; i < claims.count; i++)
        if (!sets_whole(&claims.items[i])) GM_TRY(apply(&w, &claims.items[i]));
    return GM_OK;
}

/* The value with its appends and changed items. NULL when memory runs out. */
static const gm_term *value_of(gm_pool *pool, const gm_field *field, const gm_content *content) {
    if (!content->has_items) return content->whole.value;
    const gm_term **items = GM_NEW(pool, const gm_term *, content->items.count);
    if (!items) return NULL;
    for (size_t i = 0; i < content->items.count; i++) items[i] = content->items.items[i].value;
    gm_term value = {.type = field->list ? GM_TERM_LIST : GM_TERM_PIPELINE, .items = {items, content->items.count}};
    return gm_pool_copy(pool, &value, sizeof value);
}

/* A binding that is only replaced by another of its own form has still levelled what the instances held. */
static bool overwrites(const gm_resolver *r, const gm_claim *claim, const gm_claim *winner) {
    if (!claim->statement || !has_value(claim) || claim->statement->component == r->result->root->component)
        return false;
    return claim->verdict == GM_CLAIM_WINS ||
           (claim->verdict == GM_CLAIM_REPLACED && winner->statement && claim->step == winner->step &&
            claim->statement->component == winner->statement->component &&
            claim->statement->scopes.count == winner->statement->scopes.count);
}

gm_status gm_note_overwritten(gm_resolver *r, const gm_field *field, const char *path, gm_claims claims,
                              const gm_content *content) {
    for (size_t i = 1; i < claims.count; i++) {
        const gm_claim *claim = &claims.items[i];
        if (!overwrites(r, claim, content->whole.claim)) continue;
        gm_claims earlier = {.items = gm_pool_copy(r->pool, claims.items, i * sizeof *claim), .count = i};
        if (!earlier.items) return gm_out_of_memory(r->err);
        gm_content before;
        GM_TRY(gm_weigh(r, field, path, earlier, &before));
        gm_overwritten held = {path, value_of(r->pool, field, &before)};
        if (!held.value) return gm_out_of_memory(r->err);
        if (!is_refused(held.value) && !GM_PUSH(r->pool, &gm_outcome_of(r, claim->statement)->overwritten, held))
            return gm_out_of_memory(r->err);
    }
    return GM_OK;
}
