/* Overrides, --params_override with its YAML, and the spaces and launchers of sweeps. */
#include <string.h>

#include "bindings/sweep/space.h"
#include "bindings/sweep/words.h"
#include "tests/fuzz/experiments.h"

/* A macro of each type, and an alias of each form. */
static const char small[] =
    "WIDTH, RATE, NAME, BIAS, HIDDEN, LIMIT = 8, 0.5, 'a', true, { 8, 4 }, nil\n"
    "TABLE, OPTIMIZER, STAGES = { a = 1, b = { c = 'x' } }, sgd {}, shuffle {} | batch { size = 4 }\n"
    "aliases { ['trainer.steps'] = 'train.steps', ['task.width'] = 'WIDTH', model_dir = '--output-dir',\n"
    "  ['task.rate'] = { 'RATE', 'sgd.momentum' }, ['task.coverage'] = { lacks = 'coverage', only = 0 },\n"
    "  ['task.name'] = { to = 'NAME', type = 'string', convert = function(name) return name end },\n"
    "  ['task.optimizer'] = { to = 'train.optimizer', convert = { SGD = sgd {}, Adam = adamw {} } } }\n"
    "ignored_keys('they are for a TPU', { 'runtime' })\n"
    "train.model = classifier { body = mlp { hidden = HIDDEN, bias = BIAS, dropout = RATE } }\n"
    "train.data = scope.a(synthetic { shape = { WIDTH }, classes = 2 }) | STAGES\n"
    "train.eval_data = idx { images = NAME, labels = 'b' } | batch { size = 2 }\n"
    "train.optimizer, train.steps = OPTIMIZER, 3\n";

static void override(const fuzz_case *c) {
    gm_pool pool = {0};
    fuzz_experiment((gm_experiment_request){.text = c->config, .overrides = fuzz_arguments(&pool)});
    gm_pool_free(&pool);
}

/* A sweep resumes by finding its trials' values in their spaces. */
static void draw_from(gm_pool *pool, const gm_space *space, double position) {
    gm_strings drawn = {GM_NEW(pool, const char *, space->names.count), space->names.count};
    for (size_t name = 0; name < drawn.count; name++)
        drawn.items[name] = gm_override_at(pool, space, name, gm_snap(space, position));
    if (gm_is_swept(space) && !gm_locate(space, drawn, &position))
        fuzz_fail("%s is not in the space %s", drawn.items[0], space->text);
}

static void sweep(const fuzz_case *c) {
    (void)c;
    static const double positions[] = {0, 0.3, 0.5, 1 - 0x1p-53};
    gm_pool pool = {0};
    gm_error err = {{0}};
    gm_spaces spaces;
    bool accepted = fuzz_accepted(gm_parse_spaces(&pool, fuzz_arguments(&pool), &spaces, &err), err.text);
    for (size_t i = 0; accepted && i < spaces.count; i++) {
        gm_space *space = &spaces.items[i];
        for (size_t j = 0; j < GM_COUNT(positions); j++) draw_from(&pool, space, positions[j]);
        space->integer = space->whole_bounds;
        for (size_t j = 0; space->integer && j < GM_COUNT(positions); j++) draw_from(&pool, space, positions[j]);
    }
    gm_pool_free(&pool);
}

static void launcher(const fuzz_case *c) {
    (void)c;
    gm_pool pool = {0};
    gm_error err = {{0}};
    gm_strings arguments = fuzz_arguments(&pool), words;
    if (arguments.count) fuzz_accepted(gm_split_command(&pool, arguments.items[0], &words, &err), err.text);
    gm_pool_free(&pool);
}

const fuzz_case fuzz_cases[FUZZ_MOST_CASES] = {
    {"small", "arguments params.yaml", override, small},
    {"opennmt", "arguments params.yaml", override, "include 'translate.lua'"},
    {"garden", "arguments params.yaml", override, "include 'dlrm_dcn_v2.lua'"},
    {"sweep", "arguments", sweep, NULL},
    {"launcher", "arguments", launcher, NULL},
    {0},
};
