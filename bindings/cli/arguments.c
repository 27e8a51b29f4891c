#include "bindings/cli/arguments.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "bindings/cli/console.h"
#include "bindings/cli/foreign.h"
#include "bindings/cli/usage.h"
#include "core/base/text.h"

static bool is_override(const char *word) {
    if (!isalpha((unsigned char)*word) && *word != '_') return false;
    const char *end = word;
    while (isalnum((unsigned char)*end) || (*end && strchr("_./[]-,", *end))) end++;
    return end[*end == '+'] == '=' && access(word, F_OK) != 0;
}

static gm_status unknown_flag(const gm_command *command, const char *word, gm_error *err) {
    gm_label name = gm_format("%.*s", (int)strcspn(word, "="), word);
    gm_nearest search = {.wanted = name.text + strspn(name.text, "-")};
    for (const gm_flag *flag = command->flags; flag && flag->name; flag++) gm_nearest_offer(&search, flag->name);
    for (const gm_flag *flag = gm_common_flags; flag->name; flag++) gm_nearest_offer(&search, flag->name);
    for (const gm_flag *flag = gm_foreign_flags; command->takes_overrides && flag->name; flag++)
        gm_nearest_offer(&search, flag->name);
    bool names_value = strchr(name.text, '.') || isupper((unsigned char)*search.wanted);
    if (command->takes_overrides && names_value && is_override(word + strspn(word, "-")))
        return gm_fail(err, GM_E_CONFIG, "%s has no flag '%s'; an override has no dashes before it: %s", command->name,
                       name.text, word + strspn(word, "-"));
    if (search.best)
        return gm_fail(err, GM_E_CONFIG, "%s has no flag '%s'; did you mean '--%s'?", command->name, name.text,
                       search.best);
    return gm_fail(err, GM_E_CONFIG, "%s has no flag '%s'; see 'gimlet help %s'", command->name, name.text,
                   command->name);
}

/* Reads the flag at `*at`, and moves on to its value if that is the next word. */
static gm_status read_flag(gm_arguments *args, size_t *at, gm_error *err) {
    const char *word = args->argv.items[*at];
    const gm_flag *own = gm_match_flag(args->command->flags, word);
    const gm_flag *flag = own ? own : gm_match_flag(gm_common_flags, word);
    if (!flag) return unknown_flag(args->command, word, err);
    const char *rest = word + 2 + (word[1] == '-' ? strlen(flag->name) : 0);
    const char *value = rest + (*rest == '=');
    if (*rest && !flag->value) return gm_fail(err, GM_E_CONFIG, "--%s takes no value, but got '%s'", flag->name, value);
    if (!*rest && flag->value && *at + 1 < args->argv.count && strncmp(args->argv.items[*at + 1], "--", 2) != 0)
        value = args->argv.items[++*at];
    if (flag->value && !*value) return gm_fail(err, GM_E_CONFIG, "--%s needs a value: %s", flag->name, flag->value);
    if (!own && flag->value) args->plugins.items[args->plugins.count++] = value;
    if (!own) return GM_OK;
    const char **slot = &args->values[own - args->command->flags];
    if (*slot && flag->value) return gm_fail(err, GM_E_CONFIG, "--%s is given twice", flag->name);
    *slot = value;
    return GM_OK;
}

bool gm_read_common_flags(gm_arguments *args) {
    bool help = false;
    bool *const switches[] = {&args->json, &args->quiet, &help};
    for (size_t i = 2; i < args->argv.count && strcmp(args->argv.items[i], "--") != 0; i++) {
        const char *word = args->argv.items[i];
        if (args->command && args->command->passes_arguments && (word[0] != '-' || !word[1])) break;
        const gm_flag *flag = word[0] == '-' && word[1] ? gm_match_flag(gm_common_flags, word) : NULL;
        if (flag && !flag->value) *switches[flag - gm_common_flags] = true;
        if (flag && flag->value && !strchr(word, '=') && i + 1 < args->argv.count && args->argv.items[i + 1][0] != '-')
            i++;
    }
    return help;
}

static gm_status check_counts(const gm_arguments *args, gm_error *err) {
    const gm_command *command = args->command;
    if (args->overrides.count && !command->takes_overrides)
        return gm_fail(err, GM_E_CONFIG, "%s takes no overrides, and no file is named '%s'", command->name,
                       args->overrides.items[0]);
    bool too_few = args->operands.count < (size_t)command->min_operands;
    if (too_few && args->overrides.count && gm_is_foreign_flag(args->overrides.items[0]))
        return gm_fail(err, GM_E_CONFIG, "%s also needs %s", command->name,
                       gm_takes_configs(command) ? "a config: --config_path FILE" : "the run: --output_dir DIR");
    if (too_few && args->overrides.count)
        return gm_fail(err, GM_E_CONFIG, "too few arguments, as '%s' is no file but an override; usage: gimlet %s %s",
                       args->overrides.items[0], command->name, command->usage);
    if (too_few)
        return gm_fail(err, GM_E_CONFIG, "too few arguments; usage: gimlet %s %s", command->name, command->usage);
    if (command->max_operands >= 0 && args->operands.count > (size_t)command->max_operands)
        return gm_fail(err, GM_E_CONFIG, "unexpected argument '%s'; usage: gimlet %s %s",
                       args->operands.items[command->max_operands], command->name, command->usage);
    return GM_OK;
}

/* Turns a parsed `train --mode=eval` into `eval` of its run. */
static gm_status follow_mode(gm_arguments *args, gm_error *err) {
    if (!args->only_evaluates || strcmp(args->command->name, "train") != 0) return GM_OK;
    const char *run = gm_flag_value(args, "output-dir");
    if (!run) return gm_fail(err, GM_E_CONFIG, "--mode=eval also needs the run: --model_dir DIR");
    for (const gm_flag *flag = args->command->flags; flag->name; flag++)
        if (gm_flag_value(args, flag->name) && strcmp(flag->name, "output-dir") != 0)
            return gm_fail(err, GM_E_CONFIG, "--%s is for training, so it does not go with --mode=eval", flag->name);
    gm_listener listener = gm_console_listener(args);
    gm_tell(&listener, GM_NOTE, "evaluating with the config files that the run has stored");
    args->operands.items[0] = run;
    args->operands.count = 1;
    GM_TRY(gm_find_command("eval", &args->command, err));
    return gm_clear_flags(args, err);
}

gm_status gm_parse_arguments(gm_arguments *args, gm_error *err) {
    GM_TRY(gm_clear_flags(args, err));
    args->operands.items = GM_NEW(&args->pool, const char *, args->argv.count);
    args->overrides.items = GM_NEW(&args->pool, const char *, args->argv.count);
    args->plugins.items = GM_NEW(&args->pool, const char *, args->argv.count);
    if (!args->operands.items || !args->overrides.items || !args->plugins.items) return gm_out_of_memory(err);
    bool flags_ended = false;
    for (size_t i = 2; i < args->argv.count; i++) {
        const char *word = args->argv.items[i];
        if (flags_ended || word[0] != '-' || !word[1]) {
            bool passes = args->command->passes_arguments;
            gm_strings *list = !passes && is_override(word) ? &args->overrides : &args->operands;
            list->items[list->count++] = word;
            flags_ended |= passes;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (args->command->takes_overrides && gm_is_foreign_flag(word)) {
            GM_TRY(gm_read_foreign_flag(args, &i, err));
        } else {
            GM_TRY(read_flag(args, &i, err));
        }
    }
    GM_TRY(check_counts(args, err));
    return follow_mode(args, err);
}
