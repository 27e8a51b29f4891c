"""Components that modules define: what they compute, and how runs keep them."""

import json
import math
import re
import shutil

import h5py
import manual
import numpy as np
import pytest
import runs
from conftest import BINARY
from modules import EXAMPLES, TOKENS, component, layer, train, write

TINY = ["STEPS=4", "WIDTH=8", "HEADS=2", "LAYERS=2", "CONTEXT=12", "BATCH=2", "train.threads=1", "train.log_every=1"]


def parameters(run):
    return {name[7:]: array for name, array in runs.arrays(runs.checkpoints(run)[-1]).items() if name[:7] == "params/"}


def test_a_block_in_lua_trains_to_the_same_bits_as_its_twin_in_c(gimlet, root):
    folders = [train(gimlet, name, root / f"configs/bench/{name}.lua", *TINY) for name in ("lm-tiny", "lm-tiny-lua")]
    assert runs.bits(folders[0]) == runs.bits(folders[1])
    assert runs.metrics(folders[0]) == runs.metrics(folders[1])
    in_c, in_lua = (gimlet.json("plan", folder / "config.lua") for folder in folders)
    assert in_c == in_lua


def test_the_tutorial_shows_the_files_that_are_tested(root):
    page = (root / "docs/lua-components.md").read_text()
    for name in ("llama/block.lua", "llama/model.lua", "llama.lua"):
        assert f"```lua\n{(root / 'configs' / name).read_text()}```" in page
    assert len((root / "configs/llama/block.lua").read_text().splitlines()) < 60


def test_the_other_examples_of_the_page_train(gimlet):
    config = "train.model = classifier { loss = focal {} }\ntrain.optimizer = sgd { lr = restarts { period = 4 } }"
    write(gimlet, manual.files("docs/lua-components.md")["extras.lua"], config)
    rates = [line["lr"] for line in runs.metrics(train(gimlet, "run"), "train")]
    assert rates[4:] == rates[:2] != rates[2:4]


def test_the_tutorials_model_learns_and_continues_a_prompt(gimlet, root):
    """Each next character needs earlier ones, so decoding is right only if caches and positions are."""
    gimlet.write("text.txt", "abacbcabcb" * 60)
    sizes = ["STEPS=300", "WIDTH=16", "HEADS=2", "llama_block.kv_heads=1", "LAYERS=2", "CONTEXT=24", "BATCH=4"]
    arguments = [root / "configs/llama.lua", "TEXT=text.txt", *sizes, "cosine.peak=0.01", "train.threads=1"]
    assert gimlet.json("train", *arguments, "-o", "run")["train"]["perplexity"] < 1.2
    shutil.copy(runs.checkpoints(gimlet.folder / "run")[-1], gimlet.folder / "alone.h5")
    result = gimlet("infer", "alone.h5", "sample.temperature=0", "sample.max_tokens=15", input="abacbca\n")
    assert result.stdout == ("abacbcabcb" * 3)[:22] + "\n"


EMULATOR = BINARY.parent / "tests/emulator"


@pytest.mark.skipif(not (EMULATOR / "libgimlet-cuda.so").exists(), reason="built without a CUDA toolkit")
def test_the_tutorials_model_follows_the_cpu_on_cuda(gimlet, root):
    gimlet.env.update(LD_LIBRARY_PATH=str(EMULATOR), CUDA_VISIBLE_DEVICES="0")
    gimlet.write("text.txt", runs.TEXT * 2)
    losses, texts = [], []
    for device in ("cuda", "cpu"):
        run = train(gimlet, device, root / "configs/llama.lua", "TEXT=text.txt", *TINY, f"train.device={device}")
        losses.append([line["loss"] for line in runs.metrics(run)])
        texts.append(gimlet("infer", run, "sample.max_tokens=8", input="the\n").stdout)
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)
    assert texts[0] == texts[1]


def test_a_lua_model_equals_the_classifier_and_predicts_as_it_does(gimlet):
    module = """
    local function logits(self, input, data)
      local features = ops.apply("body", mlp { hidden = self.hidden }, input)
      return ops.linear("head", features, { "classes", data.target.classes })
    end
    define { name = "mine", kind = "model", doc = "A classifier.", predict = logits,
      parameters = { { "hidden", "integer", list = true, default = { 5, 4 }, doc = "The widths." } },
      objective = function(self, batch, data)
        return ops.cross_entropy(logits(self, batch.input, data), batch.target)
      end }
    """
    write(gimlet, module, "train.model = mine {}")
    ours, theirs = train(gimlet, "a"), train(gimlet, "b", "e.lua", "train.model=classifier{body=mlp{hidden={5,4}}}")
    assert runs.bits(ours) == runs.bits(theirs)
    assert runs.metrics(ours) == runs.metrics(theirs)
    assert gimlet.json("infer", ours, input="0 0.2 0.4 0.6 0.8 1\n") == gimlet.json(
        "infer", theirs, input="0 0.2 0.4 0.6 0.8 1\n"
    )


def test_a_loss_for_each_target_is_summed_and_counted_without_padding(gimlet):
    body = "apply = function(_, logits, target)\nreturn 2 - ops.pick(ops.log_softmax(logits), target)"
    config = "train.model = language_model { width = 4, body = rms_norm {}, loss = mine {} }\n"
    config += 'train.eval_data = text { file = "text.txt", length = 50 } | batch { size = 2 }'
    write(gimlet, component("mine", "loss", body), config, TOKENS.replace("12", "50"))
    ours = gimlet.json("train", "e.lua", "-o", "a")["eval"]
    theirs = gimlet.json("train", "e.lua", "train.model.loss=cross_entropy", "-o", "b")["eval"]
    assert ours == pytest.approx({"loss": theirs["loss"] + 2, "accuracy": theirs["accuracy"]}, rel=1e-5)


def test_a_schedule_gives_each_steps_rate_wherever_the_run_resumes(gimlet):
    at = "at = function(self, step, steps)\ncalls = calls + 1\n"
    at += "return ops.value_at(self.inner, step, steps) * ops.value_at(self.factor, 1, 1) + calls * 1e-6"
    slots = '{ "inner", "schedule", default = cosine { peak = 0.1 }, doc = "A." },'
    slots += '{ "factor", "schedule", default = 0.5, doc = "B." }'
    config = "train.model = classifier {}\ntrain.optimizer = sgd { lr = mine {} }"
    write(gimlet, "local calls = 0\n" + component("mine", "schedule", at, slots), config)
    arguments = ["e.lua", "train.steps=1030"]
    whole = train(gimlet, "whole", *arguments)
    expected = [0.025 * (1 + math.cos(math.pi * i / 1030)) + (i % 1024 + 1) * 1e-6 for i in range(1030)]
    assert [line["lr"] for line in runs.metrics(whole, "train")] == pytest.approx(expected, rel=1e-6)
    train(gimlet, "broken", *arguments, "--stop-at", 500)
    assert runs.bits(train(gimlet, "broken", *arguments)) == runs.bits(whole)


def test_parameters_have_their_scopes_axes_and_initial_values(gimlet):
    body = """
    local tied = shared(rms_norm {})
    x = ops.apply("first", tied, ops.apply(1, self.parts[1], ops.apply("absent", self.absent, x)))
    x = ops.apply("wrapped", wrapper { inner = tied }, ops.apply("passed", wrapper { inner = self.parts[2] }, x))
    return ops.within("outer", function()
      local wide = ops.parameter("normal", { x:axis(2), { "mlp", 999 } }, { normal = 2 })
      local flat = ops.parameter("uniform", { { "mlp", 999 } }, { uniform = 3 })
      return ops.dense(x, wide, flat) * ops.parameter("scale", {}, { constant = 0.25 })
    end)"""
    slots = '{ "parts", "layer", list = true, required = true, doc = "A." },'
    slots += '{ "absent", "layer", optional = true, doc = "B." }'
    wrapper = layer(
        'return ops.apply("inner", self.inner, x)', "wrapper", '{ "inner", "layer", required = true, doc = "C." }'
    )
    config = "local norm = shared(layer_norm { bias = false })\n"
    config += "train.model, train.optimizer = classifier { body = mine { parts = { norm, norm } } }, sgd { lr = 0 }"
    write(gimlet, wrapper + layer(body, parameters=slots), config)
    run = train(gimlet, "run")
    found = {name[5:]: array for name, array in parameters(run).items() if name.startswith("body/")}
    assert sorted(found) == ["1/gain", "first/gain", "outer/normal", "outer/scale", "outer/uniform"]
    assert found["outer/scale"] == 0.25
    assert found["outer/normal"].std() == pytest.approx(2, rel=0.05)
    assert 2.9 < np.abs(found["outer/uniform"]).max() <= 3
    with h5py.File(runs.checkpoints(run)[-1]) as file:
        assert list(file["params/body/outer/normal"].attrs["axes"])[1] == b"mlp"


def test_a_function_sees_its_values_its_input_and_the_pass(gimlet):
    body = """local pass = ops.pass()
    print(self.n, self.r, self.s, self.b, self.o, #self.l, x, x.shape[2], x.dtype, x:size "embed", x.axes[1][1])
    print(pass.training, pass.causal, pass.decoding) ops.set_causal(false) return x"""
    schema = """{ "n", "integer", default = 2.0, doc = "." }, { "r", "number", default = 1, doc = "." },
    { "s", "string", choices = { "a", "b" }, default = "a", doc = "." }, { "b", "boolean", default = false, doc = "." },
    { "o", "number", optional = true, doc = "." }, { "l", "string", list = true, default = {}, doc = "." }"""
    config = "train.model = language_model { width = 4, body = block { attention = mine {}, feed_forward = mine {} } }"
    write(gimlet, layer(body, parameters=schema), config, TOKENS)
    notes = gimlet("plan", "e.lua", "mine.s=b", "mine.l=[x,y]").stderr
    assert "m.lua:5: 2\t1.0\tb\tfalse\tnil\t2\tf32[batch 2, length 12, embed 4]\t12\tf32\t4\tbatch\n" in notes
    assert re.findall("m.lua:6: (.*)", notes) == ["false\ttrue\tfalse"] * 2 + ["true\ttrue\tfalse"] * 2


def test_what_a_module_keeps_lasts_for_one_trace(gimlet):
    body = 'kept = kept or ops.parameter("shift", { x:axis(-1) }, { constant = 1 }) return x + kept'
    config = "train.model = classifier { body = transformer { layers = 3, block = mine {}, norm = none } }"
    write(gimlet, "local kept\n" + layer(body), config)
    assert sorted(parameters(train(gimlet, "run"))) == ["body/1/shift", "head/bias", "head/weight"]


def test_a_module_hides_a_builtin_only_from_those_who_name_it(gimlet):
    module = layer('return ops.apply("inner", builtin.layer_norm { bias = false }, x)', "layer_norm")
    write(gimlet, module, "train.model = classifier { body = transformer { layers = 1, block = layer_norm {} } }")
    first = train(gimlet, "first")
    assert [name for name in sorted(parameters(first)) if "gain" in name] == ["body/1/inner/gain", "body/norm/gain"]
    assert runs.bits(train(gimlet, "again", "first/config.lua")) == runs.bits(first)


def test_only_the_pass_that_settles_defines(gimlet):
    gimlet.write("a.lua", layer("return x", parameters='{ "a", "integer", default = 1, doc = "." }'))
    gimlet.write("b.lua", layer("return x", parameters='{ "b", "integer", default = 2, doc = "." }'))
    gimlet.write(
        "e.lua", f'KIND = "a"\nrequire(KIND)\nBODY = mine {{}}\ntrain.model = classifier {{ body = BODY }}{EXAMPLES}'
    )
    gimlet.write("later.lua", 'KIND = "b"')
    values = gimlet.json("show", "e.lua", "later.lua")["values"]
    assert values["train.model.body.b"] == 2
    assert [name for name in values if name.startswith("module.")] == ["module.b"]


def test_a_gin_file_imports_a_module(gimlet):
    write(gimlet, layer("return x * self.k", parameters='{ "k", "number", default = 1, doc = "." }'))
    gimlet.write("data.lua", EXAMPLES)
    gimlet.write("e.gin", "import m\ntrain.model = @classifier()\nclassifier.body = @mine()\nmine.k = 3\n")
    assert runs.bits(train(gimlet, "a", "data.lua", "e.gin")) == runs.bits(train(gimlet, "b", "e.lua", "mine.k=3"))


def test_list_and_help_show_a_modules_components(gimlet):
    write(
        gimlet, layer("return x", parameters='{ "sizes", "integer", list = true, default = { 3 }, doc = "How wide." }')
    )
    assert re.search(r"mine +For tests\.", gimlet("list", "layer", "--module", "m").stdout)
    (described,) = gimlet.json("help", "mine", "--module", "m.lua")["parameters"]
    assert (described["name"], described["default"], described["doc"]) == ("sizes", [3], "How wide.")
    assert "cannot require 'absent.lua'" in gimlet.error("list", "--module", "absent")


@pytest.fixture
def stopped(gimlet):
    """A run that stopped halfway, whose module needs another, and the same run unbroken."""
    gimlet.write("lib/scale.lua", b"\xef\xbb\xbf-- caf\xe9\r\nreturn { by = 2 }")
    body = 'return ops.dropout(ops.linear("a", x, { "mlp", 5 }) * scale.by, { rate = 0.2 }) -- ]] ]=] ]==]'
    write(gimlet, 'local scale = require "lib.scale"\n' + layer(body))
    return train(gimlet, "run", "e.lua", "--stop-at", 3), train(gimlet, "whole")


def test_a_run_needs_none_of_its_modules_files(gimlet, stopped):
    run, whole = stopped
    prediction, score = gimlet.json("infer", whole, input="0 0.2 0.4 0.6 0.8 1\n"), gimlet.json("eval", whole)
    shutil.rmtree(gimlet.folder / "lib")
    gimlet.write("m.lua", "error 'not to be read'")
    runs.assert_same_run(train(gimlet, "run", "run/config.lua"), whole)
    copy = train(gimlet, "copy", "run/config.lua")
    assert runs.bits(copy) == runs.bits(whole)
    assert (copy / "config.lua").read_text() == (whole / "config.lua").read_text()
    shutil.copy(runs.checkpoints(run)[-1], gimlet.folder / "alone.h5")
    for stored in (run, copy, "alone.h5"):
        for overrides in ([], ["train.threads=2"]):
            assert gimlet.json("eval", stored, *overrides) == score
            assert gimlet.json("infer", stored, *overrides, input="0 0.2 0.4 0.6 0.8 1\n") == prediction
        assert gimlet.json("diff", stored, whole) == {"changes": []}
    assert json.dumps(gimlet.json("report", run, copy)).count('"finished"') >= 2


def test_a_changed_module_is_a_change_like_any_other(gimlet, stopped):
    run, whole = stopped
    gimlet.write("lib/scale.lua", "return { by = 3 }")
    before = runs.snapshot(run)
    assert re.search(r'module\.lib\.scale: "\w{16}" -> "\w{16}"', gimlet.error("train", "e.lua", "-o", run))
    assert runs.snapshot(run) == before
    (change,) = gimlet.json("diff", run, "e.lua")["changes"]
    assert change["path"] == "module.lib.scale"
    assert None is not change["before"] != change["after"] is not None
    train(gimlet, "run", "e.lua", "--allow-changes")
    assert "by = 3" in (run / "config.lua").read_text()
    assert runs.bits(run) != runs.bits(whole)
    assert "module.lib.scale" in gimlet("report", run, whole).stdout


def test_a_module_that_the_run_does_not_use_may_change(gimlet):
    write(gimlet, layer("return x"), "train.model = classifier {}")
    train(gimlet, "run", "e.lua", "--stop-at", 3)
    gimlet.write("m.lua", layer("return 2 * x"))
    assert runs.saved_steps(train(gimlet, "run"))[-1] == 6
