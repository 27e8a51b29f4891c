"""--params_override in each of its forms, and the aliases that a config declares for it."""

import ast
import json

import pytest

CONFIG = """\
STEPS, RATE, BIAS, NAME, HIDDEN, SPARE = 10, 0.1, true, "x", { 4 }, nil
OPTIONS = { seed = 1, inner = { keep = 2, on = false } }
local _ = { NAME, SPARE }
train.model = classifier { body = mlp { hidden = HIDDEN, bias = BIAS } }
train.data = idx { images = "i", labels = "l" } | batch { size = 4 }
train.eval_data = idx { images = "i", labels = "l" } | batch { size = 4 }
train.optimizer = adamw { lr = RATE }
train.steps, train.seed, train.keep = STEPS, OPTIONS.seed, OPTIONS.inner.keep
"""

ALIASES = """\
REPLICAS = 2
aliases {
  ["trainer.steps"] = "STEPS",
  ["trainer.options"] = "OPTIONS",
  ["model.bias"] = "mlp.bias",
  ["train.batch_size"] = { to = "train.data.batch.size", convert = function(size) return size * REPLICAS end },
  ["data.prefix"] = { "NAME", { to = "idx.images", type = "string", convert = function(s) return s .. ".idx" end } },
  optimizer = { to = "train.optimizer", convert = { SGD = sgd { lr = RATE }, Adam = adamw {} } },
}
ignored_keys("they mean something only on a TPU", { "runtime", "trainer.use_orbit" })
aliases { ["runtime.threads"] = "train.threads" }
"""


@pytest.fixture(autouse=True)
def configs(gimlet):
    gimlet.write("main.lua", CONFIG)
    gimlet.write("aliases.lua", ALIASES)


def show(gimlet, override, *more):
    shown = gimlet.json("show", "main.lua", "aliases.lua", "--params_override", override, *more)
    return {**shown["macros"], **shown["values"]}


def refusal(gimlet, override, *more):
    return gimlet.error("show", "main.lua", "aliases.lua", "--params_override", override, *more)


TREE = {"STEPS": 20, "HIDDEN": [3, 2], "NAME": "gs://b/t*,u", "mlp": {"bias": "false"}, "adamw": {"epsilon": 1e-4}}
BLOCK = "STEPS: 20\nHIDDEN:\n- 3\n- 2\nNAME: gs://b/t*,u  # Why.\nmlp:\n  bias: no\nadamw: {epsilon: 1e-4}\n"


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TREE),
        json.dumps(TREE, separators=(",", ":")),
        json.dumps(TREE, indent="\t"),
        repr(TREE),
        repr(TREE).replace("'", "").replace("gs://b/t*,u", '"gs://b/t*,u"'),
        BLOCK,
        "\ufeff---\n" + BLOCK.replace("\n", "\r\n"),
    ],
)
def test_every_form_gives_the_same(gimlet, text, in_file):
    expected = show(gimlet, "STEPS = 20, HIDDEN=[3, 2],NAME='gs://b/t*,u',mlp.bias=False,adamw.epsilon=1e-4")
    assert [expected[key] for key in ("train.steps", "HIDDEN", "NAME")] == [20, [3, 2], "gs://b/t*,u"]
    assert (expected["train.model.body.bias"], expected["train.optimizer.epsilon"]) == (False, 1e-4)
    assert show(gimlet, gimlet.write("override.yaml", text) if in_file else text) == expected


def test_empty_text_does_nothing(gimlet):
    unchanged = show(gimlet, "")
    assert unchanged["STEPS"] == 10
    for text in (" ", "{}", "{trainer: , train: {}}", gimlet.write("empty.yaml", "# Nothing.\n")):
        assert show(gimlet, text) == unchanged


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("{BIAS: 'false'}", "BIAS", False),
        ("BIAS=off", "BIAS", False),
        ("STEPS=1.5e4", "STEPS", 15000),
        ("STEPS=010", "STEPS", 8),
        ("{STEPS: '1_000'}", "STEPS", 1000),
        ("RATE=1", "RATE", 1.0),
        ("NAME=010", "NAME", "010"),
        ("NAME=no", "NAME", "no"),
        ("{NAME: 1.10}", "NAME", "1.10"),
        ("{NAME: gs://b/day_*/*}", "NAME", "gs://b/day_*/*"),
        ("{NAME: 'None'}", "NAME", "None"),
        ("NAME=None", "NAME", None),
        ("{SPARE: ['true', '07', 07, a]}", "SPARE", [True, "07", 7, "a"]),
        ("{HIDDEN: !!python/tuple ['2', 3.0]}", "HIDDEN", [2, 3]),
        ("{'HIDDEN': (2, 3), 'NAME': '(a, b)'}", "HIDDEN", [2, 3]),
        ("{'HIDDEN': (2, 3), 'NAME': '(a, b)'}", "NAME", "(a, b)"),
        ("{SPARE: ((1,), (), (x))}", "SPARE", [[1], [], "(x)"]),
        ("HIDDEN=(2, 3),STEPS=1", "HIDDEN", [2, 3]),
        ("OPTIONS.inner.on=yes", "OPTIONS", {"inner": {"keep": 2, "on": True}, "seed": 1}),
        ("{SPARE: &a {keep: 7}, OPTIONS: {inner: {<<: *a}}}", "train.keep", 7),
        ("train.seed=1.5e4", "train.seed", 15000),
        ("{mlp: {hidden: ['5', 0x10]}}", "train.model.body.hidden", [5, 16]),
        ("train.freeze=[010, no]", "train.freeze", ["010", "no"]),
        ("train.eval_data=null", "train.eval_data", None),
        ("{train: {eval_data: 'None'}}", "train.eval_data", None),
        ("train.optimizer=sgd", "train.optimizer", "sgd"),
        ("scope.eval.batch.size=9", "train.eval_data.batch.size", 9),
        ("{eval/batch: {size: 9}}", "train.eval_data.batch.size", 9),
    ],
)
def test_a_value_converts_by_the_declared_type(gimlet, text, key, value):
    assert json.dumps(show(gimlet, text)[key]) == json.dumps(value)


def test_aliases(gimlet):
    text = "{trainer: {steps: '7', options: {seed: 4}}, model: {bias: 'false'}, train: {batch_size: '8', keep: 5},"
    found = show(gimlet, text + " data: {prefix: 007}, optimizer: SGD, RATE: 0.5}", "REPLICAS=3")
    assert [found[f"train.{key}"] for key in ("steps", "seed", "keep", "data.batch.size")] == [7, 4, 5, 24]
    assert (found["train.model.body.bias"], found["NAME"]) == (False, "007")
    assert found["train.data.idx.images"] == str(gimlet.folder / "007.idx")
    assert (found["train.optimizer"], found["train.optimizer.lr"]) == ("sgd", 0.5)
    assert show(gimlet, "trainer.steps=3", "trainer.steps=4")["train.steps"] == 4


def test_a_yaml_file_may_hold_references(gimlet):
    gimlet.write("o.yaml", "train:\n  optimizer: sgd{lr=0.5}\n")
    shown = gimlet.json("show", "main.lua", "--params_override=o.yaml")["values"]
    assert (shown["train.optimizer"], shown["train.optimizer.lr"]) == ("sgd", 0.5)


def test_an_alias_sets_a_required_macro(gimlet):
    start, alias, use = "SEED = REQUIRED.integer\n", 'aliases { ["run.seed"] = "SEED" }\n', "train.seed = SEED\n"
    gimlet.write("aliases.lua", start + alias + use)
    assert show(gimlet, "run.seed='5'")["train.seed"] == 5
    gimlet.write("aliases.lua", start + use + alias)
    assert "the alias 'run.seed' must be declared before SEED is read" in refusal(gimlet, "run.seed=5")


def test_ignored_keys_get_one_note(gimlet):
    text = "runtime.tpu.name=x,runtime.threads=2,trainer.use_orbit=true"
    assert show(gimlet, text)["train.threads"] == 2
    assert gimlet("show", "main.lua", "aliases.lua", f"--params_override={text}").stderr == (
        "ignoring runtime.tpu.name, trainer.use_orbit: they mean something only on a TPU\n"
    )


def test_every_unknown_key_is_named_with_its_line(gimlet):
    gimlet.write("o.yaml", "trainer:\n  stepz: 1\n  steps: 2\nother:\n  a: {}\nSTEP: 1\ntrain:\n  stepz: 1\na.b: 1\n")
    found = refusal(gimlet, "o.yaml")
    assert "o.yaml:2: unknown key 'trainer.stepz': it is no macro, parameter or alias; did you mean 'trainer.s" in found
    for part in ("5: unknown key 'other.a'", "6: there is no macro 'STEP'", "8: train has no parameter 'stepz'"):
        assert f"o.yaml:{part}" in found
    assert "o.yaml:9: unknown key 'a.b': in YAML and JSON a dot does not nest" in found


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("BIAS=maybe", "argument '--params_override BIAS': BIAS: expected true or false, but got maybe"),
        ("mlp.bias=2", "train.model.body.bias: expected true or false"),
        ("STEPS=[1]", "STEPS: expected a value like 10, but got a list"),
        ("OPTIONS.inner.kep=1", "OPTIONS.inner has no key 'kep'; did you mean 'keep'?"),
        ("optimizer=Lion", 'optimizer: expected one of "Adam", "SGD", but got "Lion"'),
        ("train.batch_size=many", 'train.batch_size: cannot convert "many"'),
        ("NAME=a,b", "expected KEY=VALUE, but found 'b'"),
        ("STEPS=1,STEPS=2", "the key 'STEPS' is given twice"),
        ("{STEPS: 1", "argument '--params_override': did not find expected ',' or '}'"),
        ("{NAME: !!binary eA==}", "the tag 'tag:yaml.org,2002:binary' is not read"),
        ('{NAME: "a\\0"}', "a NUL byte"),
        ("absent.yaml", "cannot read 'absent.yaml': there is no such file"),
    ],
)
def test_a_bad_override(gimlet, text, message):
    assert message in refusal(gimlet, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("STEPS: 1\n\tNAME: 2\n", "2: found a tab character"),
        ("STEPS: 1\nSTEPS: 2\n", "2: the key 'STEPS' is given twice"),
        ("STEPS: 1\n---\nNAME: a\n", "2: a second document"),
        ("\n- 1\n", "2: expected a mapping"),
        (b"STEPS: 1\nNAME: caf\xe9\n", "2: this is not UTF-8"),
        ("\nSPARE: " + "[" * 5000, "2: a value is nested more than 100 deep"),
        ("mlp:\n\tbias: no\n", "2: found character that cannot start any token"),
        ("A0: &0 [1]\n" + "".join(f"A{i + 1}: &{i + 1} [*{i}, *{i}]\n" for i in range(60)), "17: a value has more"),
        ("SPARE: &a [*a]", "1: nothing is named &a"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file(gimlet, text, message):
    gimlet.write("o.yaml", text)
    assert f"o.yaml:{message}" in refusal(gimlet, "o.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('aliases { a = "STEPZ" }', "the alias 'a': there is no macro 'STEPZ'; did you mean 'STEPS'?"),
        ('aliases { a = "adamv.lr" }', "the alias 'a': there is no component 'adamv'"),
        ('aliases { a = { to = "STEPS", conver = print } }', "the alias 'a': it has no 'conver'"),
        ('aliases { a = "adamw.rl" }', "the alias 'a': adamw has no parameter 'rl'"),
        ('aliases { a = "--quiet" }', "the alias 'a': the flags that it may stand for are --batch-size, "),
        ('aliases { a = { lacks = "this", to = "STEPS" } }', "the alias 'a': it has no 'to'"),
        ('aliases { "STEPS" }', "a key is a dotted name"),
        ('ignored_keys { "a" }', "write ignored_keys("),
    ],
)
def test_a_bad_declaration(gimlet, text, message):
    gimlet.write("bad.lua", "\n" + text)
    assert f"bad.lua:2: {message}" in gimlet.error("show", "main.lua", "bad.lua")


def leaves(tree, prefix=""):
    for key, value in tree.items():
        yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@pytest.mark.parametrize("quote", ["'", ""])
def test_a_real_override_arrives_whole(gimlet, root, quote):
    """Each key is the alias of a macro of its own, whose default has the right type and the wrong value."""
    text = (root / "tests/gin/dlrm_params_override.txt").read_text()
    expected = [{"true": True, "false": False}.get(str(value), value) for _, value in leaves(ast.literal_eval(text))]
    defaults = {int: "-1", float: "-1.0", str: '""', list: "{ -1 }"}
    lines = []
    for i, ((key, _), value) in enumerate(zip(leaves(ast.literal_eval(text)), expected, strict=True)):
        default = str(not value).lower() if isinstance(value, bool) else defaults[type(value)]
        lines.append(f'M{i} = {default}; assert(M{i} ~= nil); aliases {{ ["{key}"] = "M{i}" }}')
    gimlet.write("aliases.lua", "\n".join(lines))
    found = show(gimlet, text.replace("'", quote))
    assert json.dumps([found[f"M{i}"] for i in range(len(expected))]) == json.dumps(expected)


@pytest.mark.parametrize("text", ["eval/batch.size=9", "STEPS=3,eval/batch.size=9", "runs/rate=1/more.yaml"])
def test_a_key_may_have_a_scope(gimlet, text):
    gimlet.write("runs/rate=1/more.yaml", "eval/batch: {size: 9}")
    shown = show(gimlet, text)
    assert (shown["train.data.batch.size"], shown["train.eval_data.batch.size"]) == (4, 9)
