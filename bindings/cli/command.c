#include "bindings/cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const gm_flag gm_common_flags[] = {
    {.name = "json", .doc = "Print the result as JSON."},
    {.name = "quiet", .letter = 'q', .doc = "Print no progress and no notes."},
    {.name = "help", .letter = 'h', .doc = "Describe the command."},
    {.name = "plugin", .value = "FILE", .doc = "Load components from a shared library. May be repeated."},
    {0},
};

const gm_flag *gm_match_flag(const gm_flag *flags, const char *word) {
    for (const gm_flag *flag = flags; flag && flag->name; flag++) {
        size_t size = strlen(flag->name);
        if (word[1] == '-' && strncmp(word + 2, flag->name, size) == 0 && strchr("=", word[2 + size])) return flag;
        if (word[1] == flag->letter && (flag->value || !word[2])) return flag;
    }
    return NULL;
}

gm_status gm_clear_flags(gm_arguments *args, gm_error *err) {
    size_t flag_count = 0;
    while (args->command->flags && args->command->flags[flag_count].name) flag_count++;
    args->values = GM_NEW(&args->pool, const char *, flag_count);
    return args->values ? GM_OK : gm_out_of_memory(err);
}

const char *gm_flag_value(const gm_arguments *args, const char *name) {
    for (const gm_flag *flag = args->command->flags; flag && flag->name; flag++)
        if (strcmp(flag->name, name) == 0) return args->values[flag - args->command->flags];
    return NULL;
}

gm_status gm_flag_int(const gm_arguments *args, const char *name, int64_t least, int64_t *value, gm_error *err) {
    const char *text = gm_flag_value(args, name);
    if (!text) return GM_OK;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < least)
        return gm_fail(err, GM_E_CONFIG, "--%s is '%s', but must be a whole number of at least %" PRId64, name, text,
                       least);
    *value = number;
    return GM_OK;
}
