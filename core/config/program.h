/* What a reader makes of experiment files and overrides: plain statements, not yet resolved. */
#pragma once

#include "core/config/tree.h"

typedef enum {
    GM_TERM_NIL,
    GM_TERM_NONE,
    GM_TERM_BOOL,
    GM_TERM_INT,
    GM_TERM_REAL,
    GM_TERM_STRING,    /* `text`; if it names a file, that is relative to `folder`. */
    GM_TERM_LIST,      /* `items` */
    GM_TERM_TABLE,     /* `entries`. Only macros can hold one. */
    GM_TERM_REFERENCE, /* `component`, named as `text`, with `entries` as its arguments. */
    GM_TERM_PIPELINE,  /* `items` */
    GM_TERM_REQUIRED,
    /* `text` as typed on the command line, with each way to read it. The field that it reaches picks one: the text
     * itself, `expression`, or, if `bracketed`, `items` that are TYPED in their turn. */
    GM_TERM_TYPED,
    GM_TERM_FAULTY, /* The reader has reported it. */
} gm_term_type;

typedef struct gm_term gm_term;

typedef struct {
    const gm_term *key, *value;
    gm_place place;
} gm_entry;

/* A value as it was written. */
struct gm_term {
    gm_term_type type;
    union {
        bool b;
        int64_t i;
        double r;
    };
    const char *text, *folder;
    GM_LIST_OF(const gm_term *) items;
    GM_LIST_OF(gm_entry) entries; /* In the order of their keys. */
    bool joins; /* A list from a language with no `|`: where a pipeline is wanted, its items are joined. */

    const gm_component *component;
    gm_instance *instance; /* If set, the reference stands for this one, which is resolved already. */
    gm_strings scopes;     /* Outermost first. */
    const char *shared; /* References with the same text here stand for one instance. NULL: each use makes its own. */
    gm_place place;

    bool bracketed;
    const gm_term *expression; /* NULL if the text is none, and then `error` says why. */
    const char *error;
};

/* Compares by content. 1 equals 1.0. */
bool gm_terms_equal(const gm_term *a, const gm_term *b);

/* One part of a path: a parameter or a stage by name, or else an item by its index, from 1. */
typedef struct {
    const char *name;
    int64_t index;
} gm_step;

typedef GM_LIST_OF(gm_step) gm_path;

/* scopes/component.path = value */
typedef struct {
    gm_strings scopes;
    const gm_component *component;
    gm_path path; /* Never empty. */
    const gm_term *value;
    bool appends;
    bool must_act; /* To have no effect is an error, not a warning. */
    gm_place place;
} gm_statement;

typedef struct {
    const gm_term *value;
    gm_place place;
    bool appends;
} gm_assignment;

typedef struct {
    const char *name;
    const gm_term *value;
    GM_LIST_OF(gm_assignment) assignments; /* In order. */
    bool read;                             /* By a file or an override. */
} gm_macro;

/* A flag of the command that a key of another tool stands for. */
typedef struct {
    const char *name;  /* Without the dashes. */
    const char *value; /* NULL: the flag is not set. */
} gm_aliased_flag;

typedef struct {
    GM_LIST_OF(gm_statement) statements; /* In order. Macros have done their work in them. */
    GM_LIST_OF(gm_macro) macros;
    GM_LIST_OF(gm_aliased_flag) flags; /* In order. */
    bool incomplete;                   /* A file ended early on an error, so what is missing proves nothing. */
    const char *gin_form; /* On request, in place of all the rest: the bindings of Gin files, as JSON text. */
} gm_program;

/* The last value that an alias gave the flag, or NULL. */
const char *gm_program_flag(const gm_program *program, const char *name);
