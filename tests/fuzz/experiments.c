#include "tests/fuzz/experiments.h"

#include <lua.h>
#include <stdlib.h>
#include <string.h>

#include "checkpoints/series.h"
#include "core/base/files.h"

/* The linker sends calls of NAME to __wrap_NAME; see CMakeLists.txt. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
__typeof__(lua_sethook) __wrap_lua_sethook, __real_lua_sethook;
__typeof__(gm_read_file) __wrap_gm_read_file, __real_gm_read_file;
__typeof__(gm_list_checkpoints) __wrap_gm_list_checkpoints;

/* The compiler cannot count what Lua runs. libFuzzer reads these too: one for each step from a line to another. */
__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t steps[1 << 15];
static uint32_t last_line;
static lua_Hook sandbox_hook;

/* The sandbox's hook has looked up the source. A user's file is named "=#N", and its lines are no coverage. */
__attribute__((no_sanitize("address", "undefined"))) static void count_step(lua_State *L, lua_Debug *frame) {
    sandbox_hook(L, frame);
    if (frame->source[0] != '=' || frame->source[1] != 'l') return;
    uint32_t line = (uint32_t)frame->currentline;
    for (const char *c = frame->source + strlen("=language/"); *c; c++) line = line * 1031 + (uint8_t)*c;
    line *= 0x9E3779B1;
    steps[(line ^ last_line) >> 17] = 1;
    last_line = line << 3 | line >> 29;
}

void __wrap_lua_sethook(lua_State *L, lua_Hook hook, int mask, int count) {
    sandbox_hook = hook;
    last_line = 0;
    __real_lua_sethook(L, count_step, mask, count);
}

/* An input may name any file, but gets only its own and the shipped configs. */
gm_status __wrap_gm_read_file(gm_pool *pool, const char *path, size_t limit, char **bytes, size_t *size,
                              gm_error *err) {
    char *real = realpath(path, NULL);
    bool allowed = real && (gm_after(real, fuzz_folder()) || strstr(real, "/configs/"));
    free(real);
    return allowed ? __real_gm_read_file(pool, path, limit, bytes, size, err)
                   : gm_fail(err, GM_E_IO, "'%s' is no file of the input", path);
}

gm_status __wrap_gm_list_checkpoints(gm_pool *pool, const char *path, gm_series *series, gm_error *err) {
    (void)pool;
    *series = (gm_series){0};
    return gm_fail(err, GM_E_IO, "'%s' is no checkpoint of the input", path);
}
/* NOLINTEND(bugprone-reserved-identifier) */

gm_strings fuzz_arguments(gm_pool *pool) {
    gm_error err;
    char *text;
    size_t size;
    if (gm_read_file(pool, "arguments", 1 << 20, &text, &size, &err) != GM_OK) return (gm_strings){0};
    gm_strings words = {.items = GM_NEW(pool, const char *, size)};
    for (const char *word = text; word < text + size; word += strlen(word) + 1) words.items[words.count++] = word;
    return words;
}

static void read_back(const gm_experiment *experiment) {
    gm_text text = {0}, problems = {0};
    gm_experiment_text(experiment, &text);
    gm_experiment *again;
    gm_status status = gm_experiment_load(&(gm_experiment_request){.text = gm_text_get(&text)}, &again, &problems);
    if (status != GM_OK) fuzz_fail("%s\nThis does not load: %s", gm_text_get(&text), gm_text_get(&problems));
    gm_pool pool = {0};
    gm_changes changes = {0};
    gm_error err;
    FUZZ_CHECK(gm_compare_experiments(&pool, experiment, again, &changes, &err) == GM_OK);
    if (changes.count) fuzz_fail("%s\nThis gives another %s", gm_text_get(&text), changes.items[0].path);
    gm_pool_free(&pool);
    gm_experiment_free(again);
    gm_text_free(&text);
}

static void check_json(json_t *json) {
    FUZZ_CHECK(json != NULL);
    json_decref(json);
}

/* libFuzzer would learn the words from strstr and put them in an input, which a message may quote. */
static bool mentions(const char *text, const char *words) {
    for (; *text; text++) {
        size_t same = 0;
        while (words[same] && words[same] == text[same]) same++;
        if (!words[same]) return true;
    }
    return false;
}

void fuzz_experiment(gm_experiment_request request) {
    gm_text problems = {0};
    gm_experiment *experiment;
    request.seconds_limit = 2;
    gm_status status = gm_experiment_load(&request, &experiment, &problems);
    /* Lua's own errors reach the user, so a slip of the language would pass for a refusal. This is how Lua names
     * one of the language's variables. */
    if (mentions(gm_text_get(&problems), " value (local '") || mentions(gm_text_get(&problems), " value (upvalue '"))
        fuzz_fail("the language has failed: %s", gm_text_get(&problems));
    bool accepted = fuzz_accepted(status, gm_text_get(&problems));
    gm_text_free(&problems);
    if (!accepted) return;
    const char *gin_form = gm_experiment_program(experiment)->gin_form;
    if (gin_form) check_json(json_loads(gin_form, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL));
    if (!request.unresolved) {
        check_json(gm_experiment_json(experiment));
        check_json(gm_experiment_sources(experiment));
        read_back(experiment);
    }
    gm_experiment_free(experiment);
}
