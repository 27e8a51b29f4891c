"""Plug-ins that cannot be loaded, that describe themselves wrongly, or that fail."""

import shutil

import pytest
from native import HEADERS, TWINS, build_plugin
from runs import CLASSIFIER, record

PRELUDE = """#include <math.h>
#include <stdlib.h>
#include <string.h>
#define DEFINE(...) GIMLET_DEFINE(g, &(gimlet_component){sizeof(gimlet_component), __VA_ARGS__})
#define FIELD(name, type, usual, limits) GIMLET_FIELD(g, name, type, usual, limits, "Help.")
static gimlet_value same(gimlet_host *g, gimlet_value x) { return x; }
static gimlet_value plain(gimlet_host *g, const char *p, gimlet_value w, gimlet_value d) { return d; }
static int is(int which) { return atoi(getenv("CASE")) == which; }
"""
LAYER = 'DEFINE("mine", "layer", "Help.", .apply = same);'

BAD_SCHEMAS = [
    (LAYER + LAYER, "mine: it is defined twice; the first is at mine.c:"),
    ('DEFINE("rows", "layer", "Help.", .apply = same);', "rows: it is defined twice; the first is at "),
    ('DEFINE("Mine", "layer", "Help.", .apply = same);', "'Mine'"),
    ('DEFINE("end", "layer", "Help.", .apply = same);', "'end'"),
    ('DEFINE("math", "layer", "Help.", .apply = same);', "'math'"),
    ('DEFINE("scope", "layer", "Help.", .apply = same);', "'scope'"),
    ('DEFINE("train", "layer", "Help.", .apply = same);', "'train'"),
    ('DEFINE(NULL, "layer", "Help.", .apply = same);', "name"),
    ('DEFINE("mine", "layer", NULL, .apply = same);', "doc"),
    ('DEFINE("mine", "lair", "Help.");', "there is no kind 'lair'; the kinds are layer, model"),
    ('DEFINE("mine", "layer", "Help.");', "the kind layer needs the function 'apply'"),
    ('DEFINE("mine", "hook", "Help.");', "needs the function 'after_log' or 'after_evaluation'"),
    ('DEFINE("mine", "layer", "Help.", .apply = same, .update = plain);', "no use for the function 'update'"),
    ('DEFINE("mine", "optimizer", "Help.", .update = plain);', "its field 'lr' must be there"),
    ('GIMLET_DEFINE(g, &(gimlet_component){.name = "mine"});', "set it to sizeof(gimlet_component)"),
    ("GIMLET_DEFINE(g, NULL);", "the component is NULL"),
    (
        "struct { gimlet_component c; long more; } s = {{sizeof s}, 1}; GIMLET_DEFINE(g, &s.c);",
        "sets a member that needs a newer gimlet",
    ),
    ('FIELD("a", "integer", "1", NULL);', "a field must follow its component's GIMLET_DEFINE"),
    (LAYER + 'FIELD("a", "int", "1", NULL);', "mine.a: there is no type 'int'; the types are boolean, integer"),
    (LAYER + 'FIELD("a", "integer", "1.5", NULL);', 'mine.a: the default "1.5" should be a whole number'),
    (LAYER + 'FIELD("a", "boolean", "1", NULL);', 'the default "1" should be true or false'),
    (LAYER + 'FIELD("a", "number", "0,5", NULL);', 'the default "0,5" should be a number'),
    (LAYER + 'FIELD("a", "number", "inf", NULL);', "default"),
    (LAYER + 'FIELD("a", "number", "1", "[0, 1)");', "[0, 1)"),
    (LAYER + 'FIELD("a", "number", "1", "0..1");', "0..1"),
    (LAYER + 'FIELD("a", "string", "", "[0, 1]");', "a string's limits are choices"),
    (LAYER + 'FIELD("a", "integer[]", "[1]", NULL);', "a list's default is"),
    (LAYER + 'FIELD("a", "layer", NULL, "[0, 1]");', "only numbers and strings can have limits"),
    (LAYER + 'FIELD("a", "number", NULL, "[1, 1)");', "the range [1, 1) holds no number"),
    (LAYER + 'FIELD("a", "string", "x", "x||y");', "has an empty choice"),
    (LAYER + 'FIELD("a", "string", "z", "x|y");', 'the default "z" should be one of "x", "y"'),
    (LAYER + 'FIELD("a", "layer", "adamw", NULL);', "adamw"),
    (LAYER + 'FIELD("a", "layer", "mlpp", NULL);', "mlpp"),
    (LAYER + 'FIELD("a", "decoding", NULL, NULL);', "only a model's field 'decoding' can have this type"),
    (LAYER + 'FIELD("a b", "number", "1", NULL);', "'a b'"),
    (LAYER + 'FIELD(NULL, "number", "1", NULL);', "name"),
    (LAYER + 'FIELD("a", "number", "1", NULL); FIELD("a", "number", "1", NULL);', "mine.a: it is defined twice"),
]


def test_a_bad_schema_is_refused_with_its_file_and_line(gimlet):
    cases = "".join(f"if (is({i})) {{ {code} }}\n" for i, (code, _) in enumerate(BAD_SCHEMAS))
    plugin = build_plugin(gimlet, PRELUDE + 'GIMLET_PLUGIN("mine", g) {\n' + cases + "}")
    for i, (code, message) in enumerate(BAD_SCHEMAS):
        error = gimlet.error("list", "--plugin", TWINS, "--plugin", plugin, env={"CASE": str(i)})
        start = f"error: cannot load the plug-in 'mine.so': mine.c:{PRELUDE.count(chr(10)) + 2 + i}: "
        assert error.startswith(start) and message in error[len(start) :], (code, error)
    assert "it defines no component" in gimlet.error("list", "--plugin", plugin, env={"CASE": "-1"})


def test_a_file_that_is_no_plugin_is_refused(gimlet):
    gimlet.write("text.so", "int main;" * 20)
    gimlet.write("empty.so", "")
    gimlet.write("cut.so", TWINS.read_bytes()[:6000])
    shutil.copy(TWINS, gimlet.folder / "copy.so")
    unlinked = 'int missing(void); GIMLET_PLUGIN("unlinked", g) { missing(); }'
    refusing = 'GIMLET_PLUGIN("refusing", g) { g->fail(g, NULL, "no licence for %d", 3); }'
    for file, message in {
        "absent.so": "No such file or directory",
        "libm.so.6": "No such file or directory",
        ".": "it is not a file",
        "text.so": "it is not a shared library",
        "empty.so": "it is not a shared library",
        "cut.so": "the file was cut short",
        "copy.so": f"a plug-in named 'twins' is loaded already, from '{TWINS}'",
        build_plugin(gimlet, "int other;", "other"): "it is no plug-in for gimlet",
        build_plugin(gimlet, unlinked, "unlinked"): "undefined symbol: missing",
        build_plugin(gimlet, refusing, "refusing"): "no licence for 3",
        build_plugin(gimlet, 'GIMLET_PLUGIN("it\'s", g) {}', "name"): "'it's' cannot be the name of a plug-in",
    }.items():
        error = gimlet.error("list", "--plugin", TWINS, "--plugin", file)
        assert error.startswith(f"error: cannot load the plug-in '{file}': {message}")
    assert "--plugin needs a value" in gimlet.error("list", "--plugin")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("PLUGIN_VERSION 1", "PLUGIN_VERSION 2", "'future' was built for version 2 of the plug-in interface, but"),
        ("PLUGIN_VERSION 1", "PLUGIN_VERSION 0", "'future' was built for version 0 of the plug-in interface, but"),
        ("struct gimlet_host {", "struct gimlet_host { void *more;", "'future' was built for a newer gimlet"),
    ],
)
def test_a_plugin_for_another_interface_is_refused_before_it_starts(gimlet, old, new, message):
    gimlet.write("other/gimlet/plugin.h", (HEADERS / "gimlet/plugin.h").read_text().replace(old, new))
    plugin = build_plugin(gimlet, 'GIMLET_PLUGIN("future", g) { __builtin_trap(); }', headers="other")
    assert message in gimlet.error("list", "--plugin", plugin)


VECTOR = '(gimlet_shape){1, {{"embed", 6}}}'
INPUT = f'g->add_column(g, "input", {VECTOR}, 0);'
# For each function: its signature, how it ends, where its component goes, the exit status, and the faults.
FAILURES = {
    "apply": (
        "gimlet_value apply(gimlet_host *g, gimlet_value x)",
        "return x;",
        "classifier.body = bad_layer",
        2,
        [
            (
                'g->fail(g, "width", "too narrow");',
                "train.model.body.width: bad_layer.apply, in the plug-in 'mine': too",
            ),
            ('x = gimlet_op1(g, "rellu", x); return g->shape(g, x).axes[0].size;', "did you mean 'relu'?"),
            ('return 1 / g->integer(g, "widht");', "did you mean 'width'?"),
            ('g->string(g, "width");', "g->string cannot read the field 'width', which takes a whole number"),
            ('g->integer(g, g->item(g, "width", 0));', "the field 'width' has no item at index 0"),
            ('g->apply(g, "width", NULL, x);', "g->apply cannot read the field 'width'"),
            ("return 0;", "it gives no value"),
            ("return 12345;", "a value that this call was not given"),
            ("static gimlet_value kept; if (!kept) kept = x; return kept;", "values last for one call"),
            ('g->option(g, "rate", 0.5);', "no op follows the option 'rate'"),
            ('g->option(g, "rate", 2); x = gimlet_op1(g, "dropout", x);', "rate takes a number in [0, 1), but got 2"),
            (f'x = gimlet_op2(g, "dense", x, g->declare(g, "w", {VECTOR}, "normal", 1));', "dense: "),
            (f'g->declare(g, "w", {VECTOR}, "gauss", 1);', "the law 'gauss' is none of"),
            (f'g->declare(g, "../w", {VECTOR}, "normal", 1);', "'../w' cannot be the name of a parameter"),
            (f'g->declare(g, "w", {VECTOR}, "normal", 1); g->declare(g, "w/b", {VECTOR}, "normal", 1);', "w/b"),
            ('g->declare(g, "w", (gimlet_shape){1}, "normal", 1);', "'NULL' cannot be the name of an axis"),
            ('g->declare(g, "w", (gimlet_shape){9}, "normal", 1);', "a shape has 0 to 6 axes, but this has 9"),
            (f"g->reshape(g, x, {VECTOR});", "cannot reshape f32[batch"),
            ("g->advance(g, 1);", "g->advance cannot be called here"),
            ('g->column(g, "target");', "g->column cannot be called here"),
        ],
    ),
    "update": (
        "gimlet_value update(gimlet_host *g, const char *path, gimlet_value w, gimlet_value d)",
        "return d;",
        "train.optimizer = bad_optimizer",
        2,
        [
            ('return gimlet_op1(g, "sum", d);', "it gives the direction f32[] for 'body/1/weight'"),
            ("g->assign(g, w, d);", "g->assign takes a state from g->declare"),
            (f'g->assign(g, g->declare(g, "s", {VECTOR}, "constant", 0), d);', "to a state of f32[embed 6]"),
            ('g->number(g, "lr");', "there is no step here at which to read the schedule 'lr'"),
        ],
    ),
    "open": (
        "int64_t open_source(gimlet_host *g, int64_t n)",
        INPUT + 'g->add_column(g, "target", (gimlet_shape){0}, 3); return 9;',
        "train.data = bad_source | batch { size = 2 }",
        None,
        [
            ("return 1;", "it adds no column"),
            (INPUT + "return 0;", "it gives 0 examples"),
            (f'g->add_column(g, "input", {VECTOR}, -1);', "cannot have -1 classes"),
            ('for (char s[] = "a"; *s < 122; ++*s) g->add_column(g, s, (gimlet_shape){0}, 0);', "at most 16 columns"),
        ],
    ),
    "read": (
        "void read_source(gimlet_host *g, int64_t pass, int64_t index)",
        'g->room(g, "input"); g->room(g, "target");',
        "train.data = bad_source | batch { size = 2 } | prefetch",
        1,
        [
            ('if (index == 5) g->fail(g, NULL, "a bad record");', "in the plug-in 'mine': example 5: a bad record"),
            ('*(int *)g->room(g, "target") = 3;', "its target holds 3 at index 0, but ids go from 0 to 2"),
            ('((float *)g->room(g, "input"))[4] = NAN;', "its input holds nan at index 4"),
            ('memset(g->room(g, "inptu"), 0, 24);', "the data has no column 'inptu'; it has input, target"),
            ("return;", "it does not write the column 'input'"),
            ('g->fetch(g, "input", 0);', "g->fetch cannot be called here"),
            (INPUT, "g->add_column cannot be called here"),
        ],
    ),
    "stage": (
        "void read_stage(gimlet_host *g, int64_t pass, int64_t index)",
        "",
        "train.data = synthetic { shape = { 6 }, classes = 3, examples = 4 } | bad_stage | batch { size = 2 }",
        1,
        [('g->fetch(g, "input", index + 1);', "it fetches example 4, but they go from 0 to 3")],
    ),
    "at": (
        "double at(gimlet_host *g, int64_t step, int64_t steps)",
        "return 0.1;",
        "adamw.lr = bad_schedule",
        1,
        [
            (
                "if (step == 3) return -1;",
                "step 3: b.lua:1: train.optimizer.lr: bad_schedule.at, in the plug-in 'mine': it gives -1",
            ),
            ('if (step == 2) g->fail(g, NULL, "out of rates");', "out of rates"),
        ],
    ),
    "after_log": (
        "void after_log(gimlet_host *g)",
        "",
        "train.hooks = { bad_hook }",
        1,
        [
            ('g->metric(g, "train", "los");', "train has no metric 'los'; it has loss, accuracy, lr"),
            ('g->metric(g, "test", "loss");', "the splits are train and eval, not 'test'"),
            ("g->save(g);", "g->save cannot be called here"),
        ],
    ),
    "wants_stop": (
        "int wants_stop(gimlet_host *g)",
        "return 0;",
        "train.hooks = { bad_hook }",
        1,
        [('g->remember(g, "x", 1);', "bad_hook.wants_stop, in the plug-in 'mine': g->remember cannot be called here")],
    ),
    "train": (
        "void train(gimlet_host *g)",
        "while (g->advance(g, 1)) {}",
        "train.trainer = bad_trainer",
        1,
        [("g->advance(g, 0);", "g->advance needs at least 1"), ('g->fail(g, NULL, "no more");', "no more")],
    ),
}
COMPONENTS = """GIMLET_PLUGIN("mine", g) {
    DEFINE("bad_layer", "layer", "Help.", .apply = apply);
    FIELD("width", "integer", "1", NULL);
    DEFINE("bad_optimizer", "optimizer", "Help.", .update = update);
    FIELD("lr", "schedule", "0.1", NULL);
    DEFINE("bad_source", "source", "Help.", .open = open_source, .read = read_source);
    DEFINE("bad_stage", "stage", "Help.", .read = read_stage);
    DEFINE("bad_schedule", "schedule", "Help.", .at = at);
    DEFINE("bad_hook", "hook", "Help.", .after_log = after_log, .wants_stop = wants_stop);
    DEFINE("bad_trainer", "trainer", "Help.", .train = train);
}"""


def test_a_function_that_fails_is_named_with_its_place_in_the_config(gimlet):
    source, cases = PRELUDE, []
    for signature, ending, statement, status, faults in FAILURES.values():
        source += f"static {signature} {{\n"
        for code, message in faults:
            source += f"if (is({len(cases)})) {{ {code} }}\n"
            cases.append((code, statement, status, message))
        source += ending + "}\n"
    plugin = build_plugin(gimlet, source + COMPONENTS)
    gimlet.write("a.lua", CLASSIFIER)
    for i, (code, statement, status, message) in enumerate(cases):
        gimlet.write("b.lua", statement)
        status = status or (1 if "examples" in message else 2)
        error = gimlet.error(
            "train", "a.lua", "b.lua", "-o", i, "--plugin", plugin, status=status, env={"CASE": str(i)}
        )
        assert "b.lua:1: train." in error and message in error, (code, error)
        run = gimlet.folder / str(i)
        assert not run.exists() or record(run)["status"] == "failed"
