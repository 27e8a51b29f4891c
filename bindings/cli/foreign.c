#include "bindings/cli/foreign.h"

#include <string.h>

#include "bindings/cli/console.h"
#include "core/base/text.h"

enum {
    CONFIG_PATH,
    GIN_FILE,
    GIN_BINDINGS,
    GIN_DOT,
    GIN_SEARCH_PATHS,
    PARAMS_OVERRIDE,
    OUTPUT_DIR,
    MODEL_DIR,
    MODE,
    AES,
    COUNT
};

const gm_flag gm_foreign_flags[COUNT + 1] = {
    [CONFIG_PATH] = {"config_path", 0, "FILE", "A config, in Lua or Gin."},
    [GIN_FILE] = {"gin_file", 0, "FILE", "A config in Gin."},
    [GIN_BINDINGS] = {"gin_bindings", 0, "TEXT", "Gin statements, applied after all files."},
    [GIN_DOT] = {"gin.NAME=VALUE", 0, NULL, "One Gin binding."},
    [GIN_SEARCH_PATHS] = {"gin_search_paths", 0, "DIRS", "Where to look for files, with commas between the folders."},
    [PARAMS_OVERRIDE] = {"params_override", 0, "TEXT", "Overrides as a.b=1,c=2, YAML, JSON, or the name of a file."},
    [OUTPUT_DIR] = {"output_dir", 0, "DIR", "The run's folder."},
    [MODEL_DIR] = {"model_dir", 0, "DIR", "The run's folder."},
    [MODE] = {"mode", 0, "MODE",
              "train, train_and_eval or eval: sets the macro MODE; with eval, train evaluates the run."},
    [AES] = {"aes", 0, NULL, "Adaptive expert selection: each task's k comes from the checkpoint."},
};

/* Gives COUNT if the word is none. `rest` is what follows the name. */
static int find_flag(const char *word, const char **rest) {
    if ((*rest = gm_after(word, "--gin."))) return GIN_DOT;
    if (strcmp(word, "--noaes") == 0) word = "--aes=false";
    int flag = 0;
    for (; flag < COUNT; flag++) {
        *rest = gm_after(word, gm_format("--%s", gm_foreign_flags[flag].name).text);
        if (*rest && strchr("=", **rest)) break;
    }
    return flag;
}

bool gm_is_foreign_flag(const char *word) {
    const char *rest;
    return find_flag(word, &rest) != COUNT;
}

static gm_status add_word(gm_strings *list, const char *word, gm_error *err) {
    if (!word) return gm_out_of_memory(err);
    list->items[list->count++] = word;
    return GM_OK;
}

static gm_status set_folder(gm_arguments *args, const char *name, const char *folder, gm_error *err) {
    if (!gm_takes_configs(args->command)) return add_word(&args->operands, folder, err);
    for (const gm_flag *flag = args->command->flags; flag && flag->name; flag++) {
        if (strcmp(flag->name, "output-dir") != 0) continue;
        const char **slot = &args->values[flag - args->command->flags];
        if (*slot) return gm_fail(err, GM_E_CONFIG, "--%s: the run's folder is given twice", name);
        *slot = folder;
        return GM_OK;
    }
    gm_listener listener = gm_console_listener(args);
    gm_tell(&listener, GM_NOTE, "ignoring --%s: %s writes no run", name, args->command->name);
    return GM_OK;
}

static gm_status set_mode(gm_arguments *args, const char *mode, gm_error *err) {
    args->only_evaluates = strcmp(mode, "eval") == 0;
    if (!args->only_evaluates && strcmp(mode, "train") != 0 && strcmp(mode, "train_and_eval") != 0)
        return gm_fail(err, GM_E_CONFIG, "--mode is '%s', but must be train, eval or train_and_eval", mode);
    return add_word(&args->overrides, gm_pool_format(&args->pool, "MODE=%s", mode), err);
}

static gm_status take(gm_arguments *args, int flag, const char *value, gm_error *err) {
    const char *name = gm_foreign_flags[flag].name;
    args->names_output_dir |= flag == OUTPUT_DIR;
    if (flag == OUTPUT_DIR || flag == MODEL_DIR) return set_folder(args, name, value, err);
    if (flag == MODE) return set_mode(args, value, err);
    bool is_operand = (flag == CONFIG_PATH || flag == GIN_FILE) && gm_takes_configs(args->command);
    if (is_operand && flag == CONFIG_PATH) return add_word(&args->operands, value, err);
    return add_word(is_operand ? &args->operands : &args->overrides,
                    gm_pool_format(&args->pool, "--%s=%s", name, value), err);
}

/* As Abseil reads a boolean flag. */
static gm_status take_switch(const char *name, const char *rest, bool *value, gm_error *err) {
    static const char *const forms[] = {"", "=true", "=t", "=1", "=false", "=f", "=0"};
    for (size_t i = 0; i < GM_COUNT(forms); i++) {
        *value = i < 4;
        if (strcasecmp(rest, forms[i]) == 0) return GM_OK;
    }
    return gm_fail(err, GM_E_CONFIG, "--%s is '%s', but must be true or false", name, rest + 1);
}

gm_status gm_read_foreign_flag(gm_arguments *args, size_t *at, gm_error *err) {
    const char *word = args->argv.items[*at], *rest;
    int flag = find_flag(word, &rest);
    if (flag == AES) return take_switch(gm_foreign_flags[flag].name, rest, &args->aes, err);
    if (flag == GIN_DOT)
        return strchr(rest, '=') ? add_word(&args->overrides, word, err)
                                 : gm_fail(err, GM_E_CONFIG, "'%s' has no value; write %s=VALUE", word, word);
    const char *value = *rest ? rest + 1 : NULL;
    if (!value && *at + 1 < args->argv.count && !gm_after(args->argv.items[*at + 1], "--"))
        value = args->argv.items[++*at];
    /* Launch scripts pass these from variables, which may be empty. */
    if (value && !*value && (flag == GIN_BINDINGS || flag == GIN_SEARCH_PATHS || flag == PARAMS_OVERRIDE)) return GM_OK;
    if (value && *value) return take(args, flag, value, err);
    return gm_fail(err, GM_E_CONFIG, "--%s needs a value: %s", gm_foreign_flags[flag].name,
                   gm_foreign_flags[flag].value);
}
