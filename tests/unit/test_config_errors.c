/* Mistakes in experiment files, and the limits. */
#include <signal.h>

#include "bindings/lua/sandbox.h"
#include "tests/support/toys.h"

static void all_errors_come_together_with_their_lines(void **state) {
    (void)state;
    fails("train.model = pair {\n"
          "  teacher = nett {},\n"
          "  student = net { -- a comment with { and '\n"
          "    name = [[ } ]] .. \"\\\"}\",\n"
          "    hiden = { 1 },\n"
          "    dropout = 1,\n"
          "  },\n"
          "}\n"
          "train.steps =\n"
          "  '12'\n"
          "adam.decai = 1\n"
          "width = 3\n",
          "wave.peak=-1",
          "main.lua:2: there is no component or variable 'nett'; did you mean 'net'?\n"
          "main.lua:12: 'width' is not a macro, as those are in upper case; write WIDTH or 'local width'\n"
          "main.lua:5: net has no parameter 'hiden'; did you mean 'hidden'?\n"
          "main.lua:11: adam has no parameter 'decai'; did you mean 'decay'?\n"
          "main.lua:6: train.model.student.dropout: expected a number in [0, 1), but got 1\n"
          "argument 'wave.peak=-1': train.optimizer.lr.peak: expected a number in (0, inf), but got -1\n"
          "main.lua:9: train.steps: expected a whole number in [1, inf), but got \"12\"");
    fails("local function make()\n  return net { dropout = 2 }\nend\ntrain.model = make()", "",
          "main.lua:2: train.model.dropout");
}

static void surplus_values_are_refused(void **state) {
    (void)state;
    fails("adam.lr = 1e-3, 5", "", "main.lua:1: adam.lr is given several values");
    fails("A = 10,000", "", "main.lua:1: A is given several values");
    fails("B = {\n} --[[\n]]\nnet.dropout = 0,1", "", "main.lua:4: net.dropout is given several values");
    fails("for i = 1, 2 do local a = \"x\", \"y\" end", "", "main.lua:1: a is given several values");
    gives("A, B = 1, 2; C,D=3,4\nE, -- e = 1,000\n F = 5, 6\nG = { a = 1, 2 }; H = 'x = 1,2'\nfor i = 1, 2 do end", "",
          "{'B': 2, 'D': 4, 'F': 6, 'H': 'x = 1,2'}");
}

static void values_are_checked_against_their_fields(void **state) {
    (void)state;
    gives("train.steps = 1e3; net.hidden = { 768 / 12 }", "", "{'train.steps': 1000, 'train.model.hidden': [64]}");
    fails("train.steps = 2.5", "", "but got 2.5");
    fails("train.steps = 2^63", "", "expected a whole number");
    fails("adam.decay = 1/0; net.dropout = 0/0", "", "but got 0/0\nbut got math.huge");
    fails("adam.lr = -1", "", "expected a component of kind schedule or a number in [0, inf), but got -1");
    fails("train.model = adam {}", "",
          "expected a component of kind layer, but got adam {}, which is of kind optimizer");
    fails("train.model = none", "", "expected a component of kind layer, but got none");
    fails("train.steps = nil", "", "but got nil");
    fails("train.optimizer = 'plain'", "", "write it without quotes, as plain {}");
    fails("train.data = source { file = 'a' } | net {}", "", "train.data.net: expected a component of kind data");
    fails("train.data = { mix {} }", "", "or several joined by |, but got { mix {} }");
    fails("train.data = mix {} | 3", "", "main.lua:1: | joins references and pipelines, but got 3");
    fails("net.activation = 'gleu'", "",
          "expected one of \"relu\", \"gelu\", \"none\", but got \"gleu\"; did you mean 'gelu'?");
    fails("net.hidden = { 1, nil, 3 }", "", "expected a list");
    fails("net.name = 'a\\0b'", "", "net.name cannot hold a string with a NUL byte");
    fails("train.data.source.file = 'gs://bucket/a'", "", "mount it, or copy it");
    fails("train.data.source.file = ''", "", "expected a file name, but got \"\"");
    fails("train.model = attend {}\nattend.heads = 3", "", "main.lua:2: train.model.heads: 3 heads do not divide 8");
    fails("train.model = attend { heads = 0 }", "", "expected a whole number in [1, inf), but got 0");
}

static void required_values(void **state) {
    (void)state;
    fails("\nadam.lr = wave {}", "",
          "main.lua:2: train.optimizer.lr.peak is required, but nothing sets it; it takes a number");
    fails("train.model = net { dropout = REQUIRED }", "", "main.lua:1: train.model.dropout is required");
    gives("net.dropout = 0.5; train.model = net { dropout = REQUIRED }", "", "{'train.model.dropout': 0.5}");
    gives("train.steps = REQUIRED", "", "{'train.steps': 10}");
}

static void nothing_is_ignored_in_silence(void **state) {
    (void)state;
    fails("train.model = net { hiden = 1 }\ntrain.model = net {}", "", "main.lua:1: net has no parameter 'hiden'");
    fails("plain.momentum = 1", "", "plain has no parameter 'momentum'; it has lr");
    fails("train.optimizer.lr.peek = 1", "",
          "main.lua:1: train.optimizer.lr.peek: wave has no parameter 'peek'; did you mean 'peak'?");
    fails("train.steps.x = 1", "", "train.steps holds 10, which has no parameters");
    fails("train.model = net { 256 }", "", "each argument needs a name");
    fails("train.model = net 'big'", "", "net takes named arguments in braces");
    fails("train.model = net { bias = true,\n bias = false }", "", "main.lua:2: net is given 'bias' twice");
    gives("train.model = net { name = (function() local name = 'a'; name = 'b'; return name end)() }", "",
          "{'train.model.name': 'b'}");
    fails("wave.warmup = train.steps // 10", "", "main.lua:1: train.steps can be set, but not read");
    fails("wave.warmup = train.steps", "", "main.lua:1: train.steps can be set, but not read");
    fails("if net.bias then train.steps = 1 end", "", "main.lua:1: net.bias can be set, but not read");
    gives("local lr = train.optimizer.lr\nlr.peak = 1", "", "{'train.optimizer.lr.peak': 1.0}");
    fails("local model = net {}\nmodel.bias = false", "", "main.lua:2: net {...} has no field 'bias' to read or set");
    fails("batch = 128", "", "'batch' is a component, and cannot be set");
    fails("function helper() return 1 end\ntrain.steps = helper()", "", "main.lua:1: 'helper' is not a macro");
    fails("train.steps = stepz * 2", "", "main.lua:1: there is no component or variable 'stepz'");
}

static void errors_of_lua_name_their_place(void **state) {
    (void)state;
    fails("\ntrain.steps = = 1", "", "main.lua:2: unexpected symbol near '='");
    fails("train.steps =\xC2\xA0 1", "", "look for a curly quote, a no-break space");
    fails("\nlocal x = nil + 1", "", "main.lua:2: attempt to perform arithmetic on a nil value");
    fails("\nerror({})", "", "main.lua:2: error was called with a table");
    fails("\nerror('plain', 0)", "", "main.lua:2: plain");
    fails("\nlocal x = ('%d'):format('a')", "", "main.lua:2: bad argument");
    fails("\x1bLua", "", "main.lua:1: attempt to load a binary chunk");
    fails("local function f() return 1 + f() end\nf()", "", "main.lua:1: stack overflow");
}

static void only_the_pure_libraries_are_there(void **state) {
    (void)state;
    fails("os.exit(0)", "", "main.lua:1: experiment files get only Lua's pure libraries, and 'os' is not among them");
    fails("io.open 'x'", "", "'io' is not among them");
    fails("load 'return 1'", "", "'load' is not among them");
    fails("X = math.random()", "", "main.lua:1: an experiment must be the same each time it is read");
    fails("setmetatable({}, { __gc = print })", "", "__gc and __mode");
    fails("for _ in pairs { [{}] = 1 } do end", "", "has no fixed order");
    fails("X = ('%p'):format {}", "", "%p shows an address");
    gives("X = tostring {} .. ('%s'):format(print)", "", "{'X': 'tablefunction'}");
    gives("local t, s = { e = 1, b = 1, d = 1, a = 1, c = 1, 7, [true] = 1 }, ''\n"
          "for k in pairs(t) do s = s .. tostring(k); t.d = nil end\n"
          "for k in next, t do s = s .. tostring(k) end; X = s",
          "", "{'X': '1abcetrue1abcetrue'}");
    gives("W = 1; math.seen = (math.seen or 0) + W; X = math.seen; W = 2", "", "{'X': 2}");
    gives("function string.twice(s) return s .. s end; X = ('a'):twice()", "", "{'X': 'aa'}");
    toy_result result = toy_load("W = 1; print('W is', W); W = 2", "");
    assert_string_equal(gm_text_get(&result.notes), "main.lua:1: W is\t2\n");
    toy_free(&result);
}

static void endless_loops_are_stopped(void **state) {
    (void)state;
    static const char *const loops[] = {
        "\nwhile true do end",
        "\nwhile true do pcall(function() while true do end end) end",
        "\nxpcall(error, function() while true do end end)",
        "\ncoroutine.wrap(function() while true do end end)()",
        "\nlocal x <close> = setmetatable({}, { __close = function() while true do end end })",
        "\nlocal s = (''):rep(1e15)",
        "\nlocal s = ('a'):rep(40):find(('a*'):rep(40) .. 'b')",
        "\ntable.move({}, 1, 1e15, 1)",
        "\nwhile true do local s = tostring {} .. env('HOME', '') end",
    };
    for (size_t i = 0; i < GM_COUNT(loops); i++) {
        write_text("main.lua", loops[i]);
        toy_result result =
            toy_request((gm_experiment_request){.files = {(const char *[]){"main.lua"}, 1}, .seconds_limit = 0.2}, "");
        assert_int_equal(result.status, GM_E_CONFIG);
        assert_contains(gm_text_get(&result.errors), "main.lua:2: stopped at the time limit of 0.2 s");
        toy_free(&result);
    }
    gives("", "", "{'train.steps': 10}");
}

static void endless_loops_are_stopped_without_signals(void **state) {
    (void)state;
    signal(SIGVTALRM, SIG_DFL);
    gm_sandbox_spare_signals(true);
    write_text("main.lua", "\nwhile true do pcall(coroutine.wrap(function() while true do end end)) end");
    toy_result result =
        toy_request((gm_experiment_request){.files = {(const char *[]){"main.lua"}, 1}, .seconds_limit = 0.2}, "");
    gm_sandbox_spare_signals(false);
    assert_contains(gm_text_get(&result.errors), "main.lua:2: stopped at the time limit of 0.2 s");
    assert_true(signal(SIGVTALRM, SIG_DFL) == SIG_DFL);
    toy_free(&result);
}

static void runaway_sizes_are_stopped(void **state) {
    (void)state;
    fails("\nlocal s = ('x'):rep(1 << 30)", "", "main.lua:2: stopped at the memory limit of 256.0 MiB");
    fails("local s = 'x'\nwhile true do pcall(function() s = s .. s end) end", "",
          "main.lua:2: stopped at the memory limit");
    fails("while true do train.steps = 1 end", "", "main.lua:1: the experiment has more than 20000 bindings");
    fails("local m = net {}; for _ = 1, 40 do m = tower { inner = m } end; train.model = m", "",
          "nested more than 32 deep");
    fails("local m = net {}; for _ = 1, 1e6 do m = tower { inner = m } end", "",
          "main.lua:1: a value is nested more than 100 deep");
    fails("local t = {}; for _ = 1, 1e4 do t = { t } end; X = t", "", "the macro X is nested more than 100 deep");
    fails("local m = net {}; for _ = 1, 60 do m = pair { teacher = m, student = m } end", "", "a value has more than");
    fails("local m = net {}; for _ = 1, 15 do m = shared(pair { teacher = m, student = m }) end; train.model = m", "",
          "more than 20,000 instances");
    fails("train.model = tower {}\ntower.inner = tower {}", "",
          "main.lua:2: references are nested more than 32 deep; does a binding put tower inside itself?");
    fails("train.model = tower {}\ntower.inner = shared(tower {})", "",
          "main.lua:2: train.model.inner.inner: the shared tower would contain itself");
    gives("local m = net {}; for _ = 1, 31 do m = scope.a(stack { layers = { m } }) end; train.model = m", "",
          "{'train.model': 'stack'}");
}

static void odd_values_survive_saving(void **state) {
    (void)state;
    gives("net.name = 'a\"b\\\\c\\n\\r\\t\\0011\\xff\xc3\xa9]]'; source['until'] = math.mininteger; adam.decay = 0.1 + "
          "0.2\n"
          "A = -math.huge; B = { ['end'] = 5e-324, ['a b'] = -0.0, [1.5] = 1e300 }",
          "", "{'train.optimizer.decay': 0.30000000000000004, 'train.data.source.until': -9223372036854775808}");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_errors_come_together_with_their_lines),
        cmocka_unit_test(surplus_values_are_refused),
        cmocka_unit_test(values_are_checked_against_their_fields),
        cmocka_unit_test(required_values),
        cmocka_unit_test(nothing_is_ignored_in_silence),
        cmocka_unit_test(errors_of_lua_name_their_place),
        cmocka_unit_test(only_the_pure_libraries_are_there),
        cmocka_unit_test(endless_loops_are_stopped),
        cmocka_unit_test(endless_loops_are_stopped_without_signals),
        cmocka_unit_test(runaway_sizes_are_stopped),
        cmocka_unit_test(odd_values_survive_saving),
    };
    return cmocka_run_group_tests(tests, toys_set_up, toys_tear_down);
}
