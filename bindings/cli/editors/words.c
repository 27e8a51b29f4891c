/* Works out from the commands' own tables what kind of word is being typed. */
#include <ctype.h>
#include <string.h>

#include "bindings/cli/arguments.h"
#include "bindings/cli/editors/offers.h"
#include "bindings/cli/foreign.h"
#include "bindings/cli/usage.h"
#include "bindings/run/folder.h"
#include "core/base/files.h"

typedef struct {
    gm_offers *offers;
    gm_arguments args; /* What the earlier words amount to. */
    gm_experiment *experiment;
} line;

static void offer_commands(gm_offers *offers, const char *typed) {
    for (const gm_command *const *command = gm_commands; *command; command++)
        gm_offer_word(offers, typed, (*command)->name, (*command)->doc);
}

/* A run's configs are those that it stored. */
static json_t *stored_sources(line *l) {
    if (!l->args.operands.count) return NULL;
    gm_folder run = {.sources = gm_pool_format(&l->args.pool, "%s/" GM_SOURCES_FILE, l->args.operands.items[0])};
    return run.sources && gm_is_file(run.sources) ? gm_folder_read_sources(&run) : NULL;
}

/* The configs on the line, whatever their faults. NULL only when the work itself fails. */
static const gm_experiment *experiment_of(line *l) {
    if (l->experiment) return l->experiment;
    gm_experiment_request request = {.keeps_faulty = true, .seconds_limit = 1};
    const gm_command *command = l->args.command;
    if (command->takes_overrides) request.overrides = l->args.overrides;
    if (gm_takes_configs(command)) request.files = l->args.operands;
    json_t *sources = command->takes_overrides && !gm_takes_configs(command) ? stored_sources(l) : NULL;
    request.sources = sources;
    gm_text problems = {0};
    gm_experiment_load(&request, &l->experiment, &problems);
    gm_text_free(&problems);
    json_decref(sources);
    l->offers->failed |= !l->experiment;
    return l->experiment;
}

/* `form` is a word of a usage, such as "inspect|verify" or "DIR". Gives false unless it lists choices. */
static bool offer_choices(gm_offers *offers, const char *typed, const char *form) {
    if (!islower((unsigned char)*form)) return false;
    for (size_t size;; form += size + 1) {
        size = strcspn(form, "| ]");
        gm_offer_word(offers, typed, gm_pool_copy(offers->pool, form, size), NULL);
        if (form[size] != '|') return true;
    }
}

static void offer_flag_values(line *l, const gm_flag *flag, const char *typed) {
    if (offer_choices(l->offers, typed, flag->value)) return;
    if (gm_after(flag->value, "DIR"))
        gm_offer_files(l->offers, typed, GM_NO_FILES);
    else if (gm_after(flag->value, "FILE") || strcmp(flag->name, "params_override") == 0)
        gm_offer_files(l->offers, typed, GM_ANY_FILES);
    else if (strcmp(flag->value, "PATH") == 0 && experiment_of(l))
        gm_offer_names(l->offers, typed, l->experiment, "");
    else if (strcmp(flag->name, "gin_bindings") == 0 && experiment_of(l))
        gm_offer_overrides(l->offers, typed, l->experiment);
}

enum { FLAG_TABLES = 3 };

static const gm_flag *flag_table(const gm_command *command, int number) {
    const gm_flag *tables[] = {command->flags, gm_common_flags, command->takes_overrides ? gm_foreign_flags : NULL};
    return tables[number];
}

/* The flag that `word` names, if it takes a value. */
static const gm_flag *flag_with_value(const gm_command *command, const char *word) {
    for (int table = 0; table < FLAG_TABLES && word[0] == '-' && word[1]; table++) {
        const gm_flag *flag = gm_match_flag(flag_table(command, table), word);
        if (flag) return flag->value ? flag : NULL;
    }
    return NULL;
}

static void offer_flags(line *l, const char *typed) {
    const char *binding = l->args.command->takes_overrides ? gm_after(typed, "--gin.") : NULL;
    const gm_flag *given = strchr(typed, '=') ? flag_with_value(l->args.command, typed) : NULL;
    if (binding && experiment_of(l)) gm_offer_overrides(l->offers, binding, l->experiment);
    if (given) offer_flag_values(l, given, strchr(typed, '=') + 1);
    for (int table = 0; table < FLAG_TABLES && !binding; table++) {
        for (const gm_flag *flag = flag_table(l->args.command, table); flag && flag->name; flag++) {
            const char *name = gm_after(flag->name, "gin.") ? "gin." : flag->name;
            gm_offer_word(l->offers, typed, gm_format("--%s", name).text, flag->doc);
        }
    }
}

static void offer_registered(line *l, const char *typed, bool kinds) {
    const gm_registry *registry = experiment_of(l) ? gm_experiment_registry(l->experiment) : NULL;
    for (size_t i = 0; registry && i < registry->entries.count; i++) {
        const gm_component *one = registry->entries.items[i].component;
        gm_offer_word(l->offers, typed, kinds ? one->kind->name : one->name, kinds ? one->kind->doc : one->doc);
    }
}

static void offer_operands(line *l, const char *typed) {
    const gm_command *command = l->args.command;
    const char *form = command->usage + (*command->usage == '[');
    size_t given = l->args.operands.count;
    if (command->takes_overrides && given && experiment_of(l)) gm_offer_overrides(l->offers, typed, l->experiment);
    if (command->max_operands >= 0 && given >= (size_t)command->max_operands) return;
    if (!given && offer_choices(l->offers, typed, form)) return;
    if (gm_after(form, "COMMAND")) offer_commands(l->offers, typed);
    if (gm_after(form, "COMMAND") || gm_after(form, "KIND"))
        offer_registered(l, typed, gm_after(form, "KIND"));
    else
        gm_offer_files(l->offers, typed, gm_after(form, "CONFIG") ? GM_CONFIG_FILES : GM_ANY_FILES);
}

void gm_offer_next_word(gm_offers *offers, gm_strings before, const char *typed) {
    if (before.count < 2) {
        offer_commands(offers, typed);
        if (*typed == '-') gm_offer_word(offers, typed, "--version", NULL);
        if (*typed == '-') gm_offer_word(offers, typed, "--help", NULL);
        return;
    }
    line l = {offers, .args = {.argv = before, .quiet = true}};
    gm_error ignored; /* The line is not finished, so it may well be wrong. */
    if (gm_find_command(before.items[1], &l.args.command, &ignored) != GM_OK) return;
    const char *last = before.items[before.count - 1];
    const gm_flag *pending = flag_with_value(l.args.command, last);
    if (pending && last[last[1] == '-' ? 2 + strlen(pending->name) : 2]) pending = NULL;
    offers->failed |= gm_parse_arguments(&l.args, &ignored) == GM_E_MEMORY;
    if (pending)
        offer_flag_values(&l, pending, typed);
    else if (*typed == '-')
        offer_flags(&l, typed);
    else
        offer_operands(&l, typed);
    gm_experiment_free(l.experiment);
    gm_pool_free(&l.args.pool);
}
