/* A command of the `gimlet` program, and its parsed arguments. */
#pragma once

#include "core/base/pool.h"
#include "core/config/component.h"

enum { GM_EXIT_OK = 0, GM_EXIT_FAILURE = 1, GM_EXIT_USAGE = 2, GM_EXIT_SIGNAL = 128 };

typedef struct {
    const char *name;  /* "stop-at" */
    char letter;       /* 'o', or 0. */
    const char *value; /* "STEP"; NULL for a switch. */
    const char *doc;
} gm_flag;

typedef struct gm_command gm_command;

typedef struct {
    gm_pool pool; /* Freed when the command returns. */
    const gm_command *command;
    gm_strings argv;            /* The whole command line. */
    gm_strings operands;        /* Files, folders and names. */
    gm_strings overrides;       /* NAME=VALUE and NAME+=VALUE. */
    gm_strings plugins;         /* The files of --plugin. They are loaded before the command runs. */
    bool json, quiet;           /* Every command takes --json and --quiet. */
    bool names_output_dir, aes; /* --output_dir and --aes, of other tools' flags. */
    bool only_evaluates;        /* --mode=eval, of the same. */
    const char **values;        /* One for each flag of the command: NULL if absent, "" for a switch. */
} gm_arguments;

struct gm_command {
    const char *name;
    const char *usage;              /* "CONFIG... [NAME=VALUE...]" */
    const char *doc;                /* One sentence. */
    const char *details;            /* Optional paragraphs for `gimlet help COMMAND`. */
    const gm_flag *flags;           /* Ends with {0}; NULL if there are none. */
    int min_operands, max_operands; /* A maximum of -1 is no limit. */
    bool takes_overrides;
    bool passes_arguments;          /* Every word after the first operand is an operand too, whatever it looks like. */
    int (*run)(gm_arguments *args); /* Gives the exit status. */
};

/* Whether its operands are experiment files, of which there may be any number, and not a run. */
static inline bool gm_takes_configs(const gm_command *command) {
    return command->takes_overrides && command->max_operands < 0;
}

/* Every command, in the order of `gimlet help`. Ends with NULL. The table is in main.c. */
extern const gm_command *const gm_commands[];

/* Leaves each flag of `args->command` absent. */
gm_status gm_clear_flags(gm_arguments *args, gm_error *err);
/* The flags that every command takes. Ends with {0}. */
extern const gm_flag gm_common_flags[];

/* The flag that "--name", "--name=value", "-x" or "-xvalue" names, or NULL. */
const gm_flag *gm_match_flag(const gm_flag *flags, const char *word);

/* The value of one of the command's flags: NULL if absent, "" for a switch. */
const char *gm_flag_value(const gm_arguments *args, const char *name);
/* Reads a whole number of at least `least`. Leaves `value` alone when the flag is absent. */
gm_status gm_flag_int(const gm_arguments *args, const char *name, int64_t least, int64_t *value, gm_error *err);
