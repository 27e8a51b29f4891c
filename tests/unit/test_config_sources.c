/* Includes, modules, variables and file names, from the disk and from stored sources. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/config/flat.h"
#include "tests/support/toys.h"

/* The value at `path` is the scratch folder's file `name`. */
static void assert_file(const toy_result *result, const char *path, const char *name) {
    char *folder = realpath(scratch_path(""), NULL);
    assert_toy_values(result, gm_format("{'%s': '%s/%s'}", path, folder, name).text);
    free(folder);
}

static void includes_look_beside_then_in_the_working_folder_then_on_the_path(void **state) {
    (void)state;
    write_text("sub/a.lua", "include 'b.lua'; include 'c.lua'; include 'd.lua'");
    write_text("sub/b.lua", "B = 'beside'");
    write_text("b.lua", "B = 'working'");
    write_text("c.lua", "C = 'working'");
    write_text("far/c.lua", "C = 'path'");
    write_text("far/d.lua", "D = 'path'");
    fails("include 'sub/a.lua'", "", "sub/a.lua:1: cannot include 'd.lua': there is no such file in");
    setenv("GIMLET_PATH", ":nowhere:far", 1);
    gives("include 'sub/a.lua'", "", "{'B': 'beside', 'C': 'working', 'D': 'path'}");
    unsetenv("GIMLET_PATH");
    fails("include 'b'", "", "did you mean 'b.lua'?");
    fails("include 'gs://bucket/b.lua'", "", "mount it, or copy it");
    fails("include(3)", "", "include takes one name");
}

static void cycles_are_named(void **state) {
    (void)state;
    write_text("sub/loop.lua", "\ninclude '../sub/../main.lua'");
    fails("include 'sub/loop.lua'", "", "sub/loop.lua:2: include cycle: main.lua -> sub/loop.lua -> main.lua");
    write_text("self.lua", "require 'self'");
    fails("require 'self'", "", "self.lua:1: require cycle: self.lua -> self.lua");
    write_text("twice.lua", "train.steps = 3");
    gives("include 'twice.lua'; train.steps = 4; include 'twice.lua'", "", "{'train.steps': 3}");
}

static void modules_see_no_macros_and_make_no_bindings(void **state) {
    (void)state;
    write_text("lib/nets.lua", "return { wide = function(n) return net { hidden = { 4 * n } } end,\n"
                               "peek = function() return W end,\n"
                               "bind = function(target) target.steps = 1 end }");
    gives("W = 2; train.model = require('lib.nets').wide(W); X = require 'lib.nets' == require 'lib/nets'", "",
          "{'train.model.hidden': [8], 'X': true}");
    fails("W = 2; require('lib.nets').peek()", "", "lib/nets.lua:2: a module sees no macros");
    fails("require('lib.nets').bind(train)", "", "lib/nets.lua:3: only an experiment file can make bindings");
    write_text("sets.lua", "W = 1");
    fails("require 'sets'", "", "sets.lua:1: only an experiment file can set a global");
    fails("require 'absent'", "", "main.lua:1: cannot require 'absent.lua'");
}

static void text_is_read_as_editors_save_it(void **state) {
    (void)state;
    gives("\xEF\xBB\xBFX = [[a\r\nb]]\r\ntrain.steps = 3 -- caf\xE9", "", "{'X': 'a\\nb', 'train.steps': 3}");
    fails("#!/usr/bin/env gimlet\r\n\rtrain.steps = 0", "", "main.lua:3: train.steps");
    scratch_file("wide.lua", "\xFF\xFEX\0=\0001\0", 8);
    fails("include 'wide.lua'", "", "wide.lua:1: this file is in UTF-16; save it as UTF-8");
    scratch_file("binary.lua", "\x89HDF\r\n\x1A\n\0\0", 10);
    fails("include 'binary.lua'", "", "binary.lua:1: this is a binary file");
}

static void variables(void **state) {
    (void)state;
    setenv("GIMLET_TEST_A", "set", 1);
    gives("A = env('GIMLET_TEST_A', 'x'); B = env('GIMLET_TEST_B', 2); C = env('GIMLET_TEST_B', nil)", "",
          "{'A': 'set', 'B': 2, 'C': null}");
    fails("A = env 'GIMLET_TEST_B'", "", "main.lua:1: the variable GIMLET_TEST_B is not set");
    setenv("GIMLET_TEST_C", "0", 1);
    gives("A = env('GIMLET_TEST_C', 7); B = env('GIMLET_TEST_C', true); C = env 'GIMLET_TEST_C'", "",
          "{'A': 0, 'B': false, 'C': '0'}");
    fails("A = env('GIMLET_TEST_A', 7)", "", "GIMLET_TEST_A is \"set\", but its default makes it a number");
    fails("A = env('GIMLET_TEST_A', false)", "", "but its default makes it true or false");
}

static void file_names_are_relative_to_the_working_folder(void **state) {
    (void)state;
    write_text("sub/data.lua", "train.data.source.file = './x//y.txt'");
    toy_result result = toy_load("include 'sub/data.lua'", "eval/source.file=z=1.txt");
    assert_file(&result, "train.data.source.file", "x/y.txt");
    assert_file(&result, "train.eval_data.source.file", "z=1.txt");
    toy_free(&result);
}

static void assert_stored_files(const json_t *sources, const char *overrides, const char *train, const char *eval) {
    toy_result result = toy_request((gm_experiment_request){.sources = sources}, overrides);
    assert_toy_values(&result, "{'train.steps': 7, 'train.model.name': 'old-default'}");
    assert_file(&result, "train.data.source.file", train);
    assert_file(&result, "train.eval_data.source.file", eval);
    json_t *stored_again = gm_experiment_sources(result.experiment);
    toy_result again = toy_request((gm_experiment_request){.sources = stored_again}, "");
    assert_file(&again, "train.eval_data.source.file", eval);
    json_decref(stored_again);
    toy_free(&again);
    toy_free(&result);
}

static void stored_sources_need_nothing_else(void **state) {
    (void)state;
    write_text("gone/module.lua", "return 7 -- caf\xE9");
    write_text("gone/part.lua", "DATA = 'data'; NAME = 'a'; EVAL = 'e.csv'; train.steps = require 'module'\n"
                                "net.name = env('GIMLET_TEST_A') .. env('GIMLET_TEST_B', '-default')\n"
                                "train.data.source.file = DATA .. '/' .. NAME; train.eval_data.source.file = EVAL");
    setenv("GIMLET_TEST_A", "old", 1);
    toy_result result = toy_load("include 'gone/part.lua'", "EVAL=first.csv\neval/batch.size=5");
    json_t *sources = gm_experiment_sources(result.experiment);
    toy_free(&result);
    write_text("main.lua", "error 'changed'");
    write_text("other/gone/part.lua", "error 'another'");
    assert_true(unlink("gone/part.lua") == 0 && unlink("gone/module.lua") == 0 && chdir("other") == 0);
    setenv("GIMLET_TEST_A", "new", 1);
    setenv("GIMLET_TEST_B", "new", 1);

    assert_stored_files(sources, "", "data/a", "first.csv");
    assert_stored_files(sources, "EVAL=test.csv", "data/a", "other/test.csv");
    assert_stored_files(sources, "EVAL=data/a", "data/a", "other/data/a");
    assert_stored_files(sources, "DATA=data\nEVAL=../up.csv", "other/data/a", "up.csv");
    assert_stored_files(sources, "NAME=first.csv", "data/first.csv", "first.csv");
    assert_stored_files(sources, "train.eval_data=source{file='new.csv'}", "data/a", "other/new.csv");
    assert_int_equal(chdir(".."), 0);

    json_object_set_new(json_array_get(json_object_get(sources, "lookups"), 0), "file", json_integer(99));
    result = toy_request((gm_experiment_request){.sources = sources}, "");
    assert_int_equal(result.status, GM_E_CHECKPOINT);
    assert_contains(gm_text_get(&result.errors), "the stored sources are damaged");
    toy_free(&result);
    json_decref(sources);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(includes_look_beside_then_in_the_working_folder_then_on_the_path),
        cmocka_unit_test(cycles_are_named),
        cmocka_unit_test(modules_see_no_macros_and_make_no_bindings),
        cmocka_unit_test(text_is_read_as_editors_save_it),
        cmocka_unit_test(variables),
        cmocka_unit_test(file_names_are_relative_to_the_working_folder),
        cmocka_unit_test(stored_sources_need_nothing_else),
    };
    return cmocka_run_group_tests(tests, toys_set_up, toys_tear_down);
}
