/* A component is a constructor that experiment files can name. Its one table of fields drives checking, help, the
 * saved config and the reference docs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/base/error.h"
#include "core/base/pool.h"

typedef struct gm_component gm_component;
typedef struct gm_instance gm_instance;
struct gm_term;

/* What a slot takes: model, layer, data, optimizer, schedule, ... Each kind's header defines its methods. */
typedef struct {
    const char *name, *doc;
    /* If set, a bare number in a slot of this kind means this component, with the number as its first field. */
    const gm_component *from_number;
} gm_kind;

/* A component with its fields filled in. */
typedef struct {
    const gm_component *component;
    const gm_instance *instance; /* Its place in the config; NULL for a bare number. */
    void *self;
} gm_object;

/* The C types of list fields. */
#define GM_LIST_OF(type)                                                                                               \
    struct {                                                                                                           \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type takes none. */                                      \
        size_t count;                                                                                                  \
    }
typedef GM_LIST_OF(int64_t) gm_ints;
typedef GM_LIST_OF(double) gm_reals;
typedef GM_LIST_OF(const char *) gm_strings;
typedef GM_LIST_OF(gm_object *) gm_objects;

typedef enum {
    GM_FIELD_BOOL,
    GM_FIELD_INT,
    GM_FIELD_REAL,
    GM_FIELD_STRING,
    GM_FIELD_FILE,     /* The name of a file to read. Arrives absolute. */
    GM_FIELD_CHOICE,   /* One of `choices`. Arrives as its index. */
    GM_FIELD_SLOT,     /* A reference to a component of `kind`. */
    GM_FIELD_PIPELINE, /* One or more references of `kind`, joined by `|`. */
} gm_field_type;

typedef struct {
    const char *name;
    size_t offset;
    gm_field_type type;
    bool list;       /* Holds a list of that type, empty by default. Range and choices apply to each item. */
    bool required;   /* Has no default. */
    bool optional;   /* Takes `none`, which arrives as NULL or an empty pipeline. That is its default, unless def.s. */
    bool takes_auto; /* A whole number that may be "auto" too, which arrives as 0. */
    bool may_change; /* This value, and all below it, may differ when a run resumes. */
    bool checkpoint; /* Makes a file field name a checkpoint or a run. That is no data, and is opened only if needed. */
    bool file_list;  /* Makes a file field name any number of files, as file_list.h describes. */
    struct {
        bool b;
        int64_t i;
        double r;                   /* Also the default of a slot that takes numbers, when `s` is NULL. */
        const char *s;              /* A string, a choice, or the name of a slot's default component. */
        const struct gm_term *term; /* In place of the others: any value that a file could give. */
    } def;
    const char *range;          /* An interval such as "[0, 1)" or "(0, inf)". Numbers are always finite. */
    const char *const *choices; /* Ends with NULL. */
    const gm_kind *kind;
    const char *scope; /* What the slot holds is always in this scope. */
    const char *doc;   /* One sentence. */
    /* Makes a file field name a folder. Gives the paths of the files in it that count as data, in a fixed order. */
    gm_status (*list_folder)(gm_pool *pool, const char *folder, gm_strings *files, gm_error *err);
} gm_field;

/* The member's C type is checked here, at compile time. */
/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): types and designators take none. */
#define GM_FIELD(T, member, c_type, field_type) \
    .name = #member, .offset = _Generic(((T *)0)->member, c_type: offsetof(T, member)), .type = field_type
#define GM_BOOL(T, member)            GM_FIELD(T, member, bool, GM_FIELD_BOOL)
#define GM_INT(T, member)             GM_FIELD(T, member, int64_t, GM_FIELD_INT)
#define GM_REAL(T, member)            GM_FIELD(T, member, double, GM_FIELD_REAL)
#define GM_STRING(T, member)          GM_FIELD(T, member, const char *, GM_FIELD_STRING)
#define GM_FILE(T, member)            GM_FIELD(T, member, const char *, GM_FIELD_FILE)
#define GM_CHECKPOINT(T, member)      GM_FILE(T, member), .checkpoint = true
#define GM_FILE_LIST(T, member)       GM_FILE(T, member), .file_list = true
#define GM_CHOICE(T, member, names)   GM_FIELD(T, member, int, GM_FIELD_CHOICE), .choices = names
#define GM_SLOT(T, member, of)        GM_FIELD(T, member, gm_object *, GM_FIELD_SLOT), .kind = &of
#define GM_PIPELINE(T, member, of)    GM_FIELD(T, member, gm_objects, GM_FIELD_PIPELINE), .kind = &of
#define GM_INTS(T, member)            GM_FIELD(T, member, gm_ints, GM_FIELD_INT), .list = true
#define GM_REALS(T, member)           GM_FIELD(T, member, gm_reals, GM_FIELD_REAL), .list = true
#define GM_STRINGS(T, member)         GM_FIELD(T, member, gm_strings, GM_FIELD_STRING), .list = true
#define GM_FILES(T, member)           GM_FIELD(T, member, gm_strings, GM_FIELD_FILE), .list = true
#define GM_SLOTS(T, member, of)       GM_FIELD(T, member, gm_objects, GM_FIELD_SLOT), .kind = &of, .list = true
/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

typedef struct gm_checker gm_checker;

/* Reports a fault in a component's `field` (NULL: in the whole), at the statement that set it. */
void gm_complain(gm_checker *checker, const char *field, const char *format, ...) GM_PRINTF(3, 4);

struct gm_component {
    const char *name, *doc;
    const gm_kind *kind;
    size_t size;
    const gm_field *fields; /* Ends with {0}; NULL if there are none. */
    /* Optional: checks what no single field can, such as heads that do not divide the width. Touches no file. */
    void (*check)(const void *self, gm_checker *checker);
    /* Optional, for methods that serve many components: tells a new `self` its object. */
    void (*introduce)(void *self, const gm_object *object);
    const void *methods; /* The kind's table of methods. */
};

size_t gm_field_count(const gm_component *component);
/* The index of the named field, or -1. */
int gm_find_field(const gm_component *component, const char *name);
