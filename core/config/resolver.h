/* What the resolver's files share. resolve.c walks the tree; at each field priority.c weighs the claims and
 * convert.c checks the winner; audit.c judges whole statements before and after the walk. */
#pragma once

#include "core/config/resolve.h"

/* A statement on its way down the tree. `step` is the part of its path that names a field of the next instance. */
typedef struct {
    const gm_statement *statement;
    size_t step;
} gm_descent;

typedef GM_ARRAY(gm_descent) gm_descents;

/* What a field, or one item of it, holds once the claims are weighed. */
typedef struct {
    const gm_term *value; /* Read by the field's type. */
    gm_claim *claim;
    gm_descents below;
} gm_weighed;

typedef struct {
    gm_weighed whole;
    bool has_items; /* The value is a list or a pipeline, as the field wants. */
    GM_ARRAY(gm_weighed) items;
    gm_place place; /* Of the last statement that changed it. */
} gm_content;

/* The one instance behind all the uses of a shared reference. */
typedef struct {
    const char *name;
    size_t order; /* Of the first statement that holds it. */
    gm_instance *instance;
    size_t size; /* Instances at and below it; 0 while it is being made. */
    /* Paths through its later uses come after it is made. So the tree is made again, with them `known`. */
    gm_descents late, known;
} gm_shared;

/* A value that a binding replaced. */
typedef struct {
    const char *path;
    const gm_term *value;
} gm_overwritten;

/* What became of a statement in the whole tree. */
typedef struct {
    bool acted;
    gm_claim failure; /* The most telling claim that did not act; its statement is NULL if there is none. */
    GM_ARRAY(gm_overwritten) overwritten;
} gm_fate;

typedef struct {
    gm_pool *pool;
    const gm_registry *registry;
    const gm_program *program;
    gm_resolution *result;
    gm_problems *problems;
    gm_error *err;

    gm_fate *outcomes; /* One for each statement. */
    GM_ARRAY(gm_shared *) shared;
    GM_ARRAY(const char *) scopes; /* Every name that some reference or field uses. */
    size_t instances, work;
    bool partial; /* A fault left a slot empty, so a binding that finds no instance may be right. */
} gm_resolver;

/* Statements take even numbers. Arguments in braces take the odd one after that of the statement they stand in. */
static inline size_t gm_order_of(const gm_resolver *r, const gm_statement *statement) {
    return 2 * (size_t)(statement - r->program->statements.items) + 2;
}

static inline gm_fate *gm_outcome_of(const gm_resolver *r, const gm_statement *statement) {
    return &r->outcomes[statement - r->program->statements.items];
}

/* priority.c: gives each claim its verdict. The first claim is the default, and the rest are in order. */
gm_status gm_weigh(gm_resolver *r, const gm_field *field, const char *path, gm_claims claims, gm_content *content);
/* Notes what each binding among the weighed claims replaced. */
gm_status gm_note_overwritten(gm_resolver *r, const gm_field *field, const char *path, gm_claims claims,
                              const gm_content *content);

/* convert.c: converts anything but a fitting reference, or reports why it cannot and sets `refused`. */
gm_status gm_convert(gm_resolver *r, const gm_field *field, bool item, const char *path, const gm_weighed *holding,
                     gm_value *value, bool *refused);

/* audit.c */
gm_status gm_audit_names(gm_resolver *r);
void gm_audit_arguments(gm_resolver *r, const gm_term *reference);
void gm_note_claim(gm_resolver *r, const gm_claim *claim);
gm_status gm_audit_outcomes(gm_resolver *r);
/* Finds or adds the record of a shared reference. NULL when memory runs out. */
gm_shared *gm_shared_record(gm_resolver *r, const char *name, size_t order);
gm_status gm_note_scope(gm_resolver *r, const char *name);
