"""Each fault in a module is an error with its file and line."""

import pytest
from modules import TOKENS, component, layer, train, write

GOOD = {"name": '"mine"', "kind": '"layer"', "doc": '"Fine."', "apply": "function(_, x) return x end"}


def definition(**changes):
    """Its keys are on lines 2, 3, ... in the order of GOOD, and new ones follow."""
    keys = {key: value for key, value in {**GOOD, **changes}.items() if value}
    return "define {\n" + "".join(f"  {key} = {value},\n" for key, value in keys.items()) + "}\n"


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (definition() + definition(), "m.lua:8: define mine: the name is taken: m.lua:1 defined it"),
        (definition() + "local x = = 1", "m.lua:7: unexpected symbol near '='"),
        ('require "m"', "m.lua:1: require cycle: m.lua -> m.lua"),
        ("define 'mine'", "m.lua:1: define takes one table"),
        (definition(name='"Mine"'), "m.lua:2: define: the name 'Mine' must be a word in lower case"),
        (definition(name='"end"'), "m.lua:2: define: the name 'end' is a keyword of Lua"),
        *[
            (definition(name=f'"{word}"'), f"m.lua:2: define {word}: the name is part of the language")
            for word in ("train", "math", "scope", "ops", "include", "io")
        ],
        (definition(kind='"layr"'), "m.lua:3: define mine: the kind is \"layr\"; did you mean 'layer'?"),
        (definition(kind='"optimizer"'), 'm.lua:3: define mine: the kind is "optimizer", but must be one of layer,'),
        (definition(doc='"a\\nb"'), "m.lua:4: define mine: its doc must be one line of help"),
        (definition(apply=None), "m.lua:1: define mine: a layer's apply must be a function, but is nil"),
        (definition(apply=None, aply="print"), "m.lua:5: define mine: there is no key \"aply\"; did you mean 'apply'?"),
        (definition(parameters="{ width = 3 }"), "define mine: the parameters must be a list of entries"),
        ('local rate = env("RATE", "1")\n' + definition(), "m.lua:1: env would not be stored"),
        ("ops.exp(1)", "m.lua:1: ops work only within a component's functions"),
        ("local f = ops.sillu", "m.lua:1: there is no op \"sillu\"; did you mean 'silu'?"),
    ],
)
def test_a_bad_module(gimlet, module, message):
    write(gimlet, module)
    assert message in gimlet.error("show", "e.lua")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('"first", "number", default = 1', "it is listed twice"),
        ('"n", "int", default = 1', 'the type is "int"'),
        ('"n", "integer", defualt = 1', "there is no key \"defualt\"; did you mean 'default'?"),
        ('"n", "integer"', "it needs a default, required = true or optional = true"),
        ('"n", "integer", default = 1, required = true', "it is required, so it can have no default"),
        ('"n", "integer", default = 1.5', "the default 1.5 should be a whole number"),
        ('"n", "number", default = 0/0', "should be in (-inf, inf)"),
        ('"n", "number", default = 1, range = "[0, 1)"', "the default 1 should be in [0, 1)"),
        ('"n", "number", default = 1, range = "0..1"', 'the range "0..1" must be an interval'),
        ('"n", "number", required = true, range = "(1, 1)"', "the range (1, 1) holds no number"),
        ('"n", "string", default = "a", range = "[0, 1]"', "only a number can have a range"),
        ('"n", "string", default = "c", choices = { "a" }', 'the default "c" should be one of its choices'),
        ('"n", "string", required = true, choices = {}', "the choices must be a list of one or more strings"),
        ('"n", "integer", list = true, default = 1', "the default is 1, but should be a list"),
        ('"n", "integer", list = 1, default = {}', "list must be true or false"),
        ('"n", "layer", default = "rms_norm"', "should be a reference to a layer"),
        ('"n", "layer", default = sgd {}', "the default sgd {...} should be a reference to a layer"),
    ],
)
def test_a_bad_parameter(gimlet, entry, message):
    entries = f'{{\n{{ "first", "boolean", default = true, doc = "A." }},\n{{ {entry}, doc = "B." }},\n}}'
    write(gimlet, definition(parameters=entries))
    error = gimlet.error("show", "e.lua")
    assert "m.lua:8: define mine: parameter " in error
    assert message in error


def test_values_are_checked_as_those_of_a_builtin_component(gimlet):
    schema = '{ "n", "integer", required = true, range = "[1, 9]", doc = "." }'
    check = 'check = function(self)\nassert(self.n % 2 == 0, "n must be even") end, apply = function(_, x) return x'
    write(gimlet, component("mine", "layer", check, schema))
    assert "e.lua:2: train.model.body.n is required" in gimlet.error("show", "e.lua")
    assert "expected a whole number in [1, 9], but got 10" in gimlet.error("show", "e.lua", "mine.n=10")
    assert "e.lua:2: train.model.body: m.lua:2: n must be even" in gimlet.error("show", "e.lua", "mine.n=3")
    gimlet("show", "e.lua", "mine.n=4")


def test_two_modules_cannot_define_one_name(gimlet):
    write(gimlet, definition(), 'require "other"')
    gimlet.write("other.lua", "\n" + definition())
    assert "other.lua:3: define mine: the name is taken: m.lua:1 defined it" in gimlet.error("show", "e.lua")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (definition(), "e.lua:2: define works only while a module is being loaded"),
        ("require('m').make()", "define works only while a module is being loaded"),
        ("require('m').scale = 3", "m.lua:1: this module's variables were changed after it was loaded"),
        ("require('m').set(3)", "m.lua:1: this module's variables were changed after it was loaded"),
        ("stored_modules { { name = 'a', text = '', requires = { b = 2 } } }", "e.lua:2: stored module 1 is damaged"),
    ],
)
def test_a_file_cannot_change_what_a_module_defines(gimlet, config, message):
    module = "local m, shift = { scale = 1 }, 0\n" + layer("return x * m.scale + shift")
    write(gimlet, module + "function m.set(n) shift = n end\nfunction m.make() define {} end\nreturn m", config)
    assert message in gimlet.error("show", "e.lua")


X = "f32[batch 1, feature 6]"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('return x + ops.linear("a", x, { "mlp", 5 })', f"add: cannot compute {X} + f32[batch 1, mlp 5]"),
        ("return x - ops.sum(x, { axis = -1 })", "which puts the batch against another axis"),
        (
            'return ops.dense(x, ops.parameter("w", { { "a", 5 }, { "b", 2 } }, { normal = 1 }))',
            f"{X} by f32[a 5, b 2]",
        ),
        ('return ops.reshape(x, { { "a", 5 } })', f"cannot reshape {X} to f32[a 5]"),
        ("return ops.concat(x, ops.sum(x))", f"concat: cannot join {X} and f32[] along axis 2"),
        ("return ops.slice(x, { from = 3, to = 7 })", f"slice: axis 2 of {X} has no places from 3 to 7"),
        ("return ops.sum(x, { axis = 3 })", f"sum: {X} has no axis 3"),
        ("return ops.sum(x, { axis = 'mlp' })", f'{X} has no axis "mlp"'),
        ("return ops.rotary(x, { heads = 2 })", f"rotary: the input is {X}, but should be f32[batch, length, width]"),
        ("return ops.pick(x, x)", f"pick: the ids are {X}, but for {X} they should be i32[batch 1]"),
        ('return ops.apply("a", attention {}, x)', "attention: attention: the query is f32[batch 1, joined_kv 6]"),
        ("pcall(ops.pick, x, x) return x", "pick: the ids are"),
        ("return ops.dropout(x)", "dropout: rate is required"),
        ("return ops.dropout(x, { rate = 1 })", "dropout: rate takes a number in [0, 1), but got 1"),
        ("return ops.dropout(x, { rate = true })", "dropout: rate takes a number, but got true"),
        ("return ops.dropout(x, { rat = 0.1 })", "has no parameter 'rat'; did you mean 'rate'?"),
        ("return ops.dropout(x, 0.1)", "dropout: it takes 1 operand, but got 2"),
        ("return ops.exp()", "exp: the operand 'x' is missing"),
        ("return x + {}", "add: operand 2 is a table, but should be a value"),
        ("return x / 0", "division by zero"),
        ("if x > 0 then return x end", "a value has no numbers while it is traced"),
        ("return x:relu()", "write ops.relu(x)"),
        ("return x * self.scale", 'mine has no parameter "scale"'),
        ("return x * scale", "there is no component or variable 'scale'"),
        ("return x * WIDTH", "a module sees no macros"),
        ("return x * math.random()", "there are no random numbers"),
        ("return x * env('A', 1)", "env would not be stored"),
        ("return require 'other'", "cannot require 'other' here"),
        ("define {}", "define works only while a module is being loaded"),
        ("error 'not today'", "not today"),
        ("coroutine.yield()", "attempt to yield"),
        ('return ops.parameter("a/b", {}, { constant = 1 })', "parameter takes a name first"),
        ('return ops.parameter("w", { "mlp", 5 }, { constant = 1 })', "an axis is a name and an extent"),
        ('return ops.parameter("w", { { "mlp", 2.5 } }, { constant = 1 })', "the extent of 'mlp' is 2.5"),
        ('return ops.parameter("w", { { "a", 1 << 40 }, { "b", 1 << 40 } }, { normal = 1 })', "too large for memory"),
        ('return ops.parameter("w", { { "a", 2 }, { "a", 3 } }, { normal = 1 })', "axes to have distinct names"),
        ('return ops.parameter("w", {})', "parameter takes an initialiser last"),
        ('return ops.linear("a", x, { "mlp", 5 }, { bais = false })', "linear has one option"),
        (
            'return ops.apply("a", rms_norm, ops.apply("a", rms_norm, x))',
            "the name 'a' is taken in this scope, by m.lua:2",
        ),
        ('return ops.apply("a", mlp { hidden = { 0 } }, x)', "mlp.hidden.1: expected a whole number in [1, inf)"),
        ('return ops.apply("a", mlp { hiden = { 1 } }, x)', "mlp has no parameter 'hiden'"),
        ('return ops.apply("a", sgd { lr = 1 }, x)', "it got the optimizer sgd"),
        ('return ops.apply("a", mine {}, x)', "more than 64 deep; does mine apply itself?"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
        ("local t = {} while true do t[#t + 1] = ('x'):rep(4096):rep(4096) end", "stopped at the memory limit"),
    ],
)
def test_a_fault_while_tracing(gimlet, body, message):
    write(gimlet, layer(body))
    error = gimlet.error("plan", "e.lua", status=1 if "too large" in message else 2)
    assert message in error
    assert error.count("m.lua:2: ") == 1, error


def test_an_endless_loop_within_other_layers_is_stopped(gimlet):
    outer = layer('return (pcall(ops.apply, "a", transformer { layers = 2, block = inner {} }, x))')
    write(gimlet, layer("while true do end", "inner") + outer)
    assert "m.lua:2: stopped at the time limit of 5 s for a component's function" in gimlet.error("plan", "e.lua")


def test_a_shape_error_in_a_slot_names_the_instance_and_the_line(gimlet):
    slot = '{ "inner", "layer", default = attention {}, doc = "." }'
    write(gimlet, layer('local y = x\nreturn ops.apply("a", self.inner, y)', parameters=slot))
    error = gimlet.error("plan", "e.lua")
    assert "m.lua:3: " in error
    assert "train.model.body.inner: attention: the query is" in error


@pytest.mark.parametrize(
    ("slot", "kind", "function", "message"),
    [
        (
            "classifier.body",
            "layer",
            "apply = function()",
            "m.lua:1: mine: apply returns nil, but should return a value",
        ),
        (
            "classifier.loss",
            "loss",
            "apply = function(_, x) return x",
            "m.lua:1: it gives f32[batch 1, classes 3], but",
        ),
        ("classifier.loss", "loss", "apply = function(_, x) return x, 1", "as its summed loss, which should be one"),
        ("train.model", "model", "objective = function(_, b) return ops.sum(b.input)", "returns nil as its count"),
        (
            "train.model",
            "model",
            "objective = function(_, b) return b.label",
            'm.lua:1: the data has no column "label"',
        ),
        ("adamw.lr", "schedule", "at = function(_, step) return 4 - step", "m.lua:1: mine: at returns -1 for step 5"),
        ("adamw.lr", "schedule", "at = function() return ops.exp(1)", "only a layer, a loss or a model can use"),
        ("adamw.lr", "schedule", "at = function() return ops.value_at(mine, 1, 1)", "does mine apply itself?"),
        (
            "classifier.body",
            "layer",
            'apply = function(_, x) return ops.pass().training and ops.linear("a", x, x:axis(2)) or x',
            "the parameter 'body/a/weight' exists only in training",
        ),
    ],
)
def test_a_wrong_result(gimlet, slot, kind, function, message):
    write(gimlet, component("mine", kind, function), f"train.model = classifier {{}}\n{slot} = mine {{}}")
    assert message in gimlet.error("train", "e.lua", "-o", "run")


DECODER = '{ "decoding", "decoding", default = sample {}, doc = "." }'


@pytest.mark.parametrize(
    ("predict", "schema", "message"),
    [
        ("nil", DECODER, "stored m.lua:1: mine: it has no function predict"),
        ("function(_, x) return x end", DECODER, "predict gives i32[batch 1, length 8], but should give the logits"),
        ("function(_, x) return x end", "", 'to continue a prompt, it needs the parameter { "decoding"'),
    ],
)
def test_a_model_that_cannot_predict(gimlet, predict, schema, message):
    functions = f'predict = {predict}, objective = function() return ops.parameter("w", {{}}, {{ normal = 1 }}) ^ 2, 1'
    write(gimlet, component("mine", "model", functions, schema), "train.model = mine {}", TOKENS)
    assert message in gimlet.error("infer", train(gimlet, "run"), input="th\n")
