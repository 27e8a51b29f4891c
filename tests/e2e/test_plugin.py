"""Each kind of plug-in component, against its built-in twin where there is one."""

import json
import shlex

import h5py
import manual
import numpy as np
import pytest
from native import SPIRALS, TWINS, build_plugin
from runs import (
    CLASSIFIER,
    LANGUAGE_MODEL,
    TEXT,
    arrays,
    assert_same_run,
    bits,
    checkpoints,
    logged_steps,
    metrics,
    record,
    saved_steps,
    snapshot,
)
from test_cuda import EMULATOR

WITH_TWINS = ("--plugin", TWINS)
ROWS = [(i % 5 / 4, i % 7 / 8, -i / 16, i % 3) for i in range(11)]
FROM_ROWS = """
train.model = classifier {}
train.data = rows { file = "rows.txt" } | shuffle {} | batch { size = 4 } | prefetch {}
train.eval_data = rows { file = "rows.txt" } | batch { size = 4 }
train.optimizer = sgd { lr = 0.1 }
train.steps, train.threads, train.log_every = 9, 1, 1
"""


@pytest.fixture(autouse=True)
def experiments(gimlet):
    gimlet.write("a.lua", CLASSIFIER)
    gimlet.write("lm.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    gimlet.write("rows.lua", FROM_ROWS)
    gimlet.write("rows.txt", "".join(" ".join(map(str, row)) + "\n" for row in ROWS))


def train(gimlet, folder, *args, **options):
    gimlet("train", *args, "-o", folder, *WITH_TWINS, **options)
    return gimlet.folder / folder


def tensors(run, *folders):
    return {name: array for name, array in arrays(checkpoints(run)[-1]).items() if name.split("/")[0] in folders}


def assert_same_training(run, twin):
    ours, theirs = (tensors(each, "params", "optimizer", "average") for each in (run, twin))
    assert ours.keys() == theirs.keys()
    assert all(ours[name].tobytes() == theirs[name].tobytes() for name in ours)
    assert metrics(run) == metrics(twin)


def assert_close_weights(run, twin):
    ours, theirs = tensors(run, "params"), tensors(twin, "params")
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=2e-5, err_msg=name)


def memory(run, path):
    with h5py.File(checkpoints(run)[-1]) as file:
        return json.loads(file["state"][()])["hooks"][path]


def test_a_layer_and_a_model_train_and_predict_as_their_twins(gimlet):
    body = "{hidden={8,5},dropout=0.2,activation='gelu'}"
    twin = train(gimlet, "twin", "a.lua", "train.model=classifier{body=mlp" + body + "}")
    run = train(gimlet, "run", "a.lua", "train.model=twin_classifier{body=twin_mlp" + body + "}")
    assert_same_training(run, twin)
    inputs = {"input": "0 1 0.5 0 0.25 1\n"}
    assert gimlet.json("infer", run, *WITH_TWINS, **inputs) == gimlet.json("infer", twin, **inputs)
    assert gimlet.json("eval", run, *WITH_TWINS, "EXAMPLES=7") == gimlet.json("eval", twin, "EXAMPLES=7")


def test_a_language_model_trains_and_decodes_as_its_twin(gimlet):
    gimlet.write("twin.lua", LANGUAGE_MODEL.replace("language_model", "twin_language_model"))
    twin, run = train(gimlet, "twin", "lm.lua"), train(gimlet, "run", "twin.lua")
    assert_same_training(run, twin)
    ask = ("sample.max_tokens=20", *WITH_TWINS)
    assert gimlet.json("infer", run, *ask, input="the\n") == gimlet.json("infer", twin, *ask, input="the\n")


def test_a_list_of_layers_has_a_scope_for_each_unless_they_are_shared(gimlet):
    gimlet.write("b.lua", "local one = shared(layer_norm)\nclassifier.body = chain { layers = { one, rms_norm, one } }")
    names = tensors(train(gimlet, "run", "a.lua", "b.lua"), "params").keys()
    layers = {"params/body/layers/" + name for name in ("1/gain", "1/bias", "2/gain")}
    assert names == layers | {"params/head/weight", "params/head/bias"}


def test_a_loss_matches_its_twin(gimlet):
    twin, run = train(gimlet, "twin", "a.lua"), train(gimlet, "run", "a.lua", "classifier.loss=twin_cross_entropy")
    assert_close_weights(run, twin)
    for name in ("loss", "accuracy"):
        assert [line[name] for line in metrics(run)] == pytest.approx([line[name] for line in metrics(twin)], 1e-5)


def test_a_models_own_loss_reads_a_column_that_a_stage_added(gimlet):
    data = "rows{file='rows.txt'}|weigh|batch{size=4}"
    twin = train(gimlet, "twin", "rows.lua", "train.data=" + data.replace("|weigh", ""))
    changes = ["train.model=weighted_classifier", "train.data=" + data, "train.eval_data=" + data, "sgd.lr=0.05"]
    run = train(gimlet, "run", "rows.lua", *changes)
    assert_close_weights(run, twin)
    assert [line["loss"] for line in metrics(run)] == pytest.approx([2 * line["loss"] for line in metrics(twin)], 1e-5)


@pytest.mark.parametrize("config", ["a.lua", "lm.lua"])
def test_an_optimizer_matches_its_twin(gimlet, config):
    # The keys' biases have no true gradient, and Adam would blow up their rounding errors.
    common = [config, "train.clip_norm=0.5", *["attention.bias=false"] * (config == "lm.lua")]
    arguments = "{lr=cosine{peak=0.01,warmup=2},weight_decay=0.1}"
    twin = train(gimlet, "twin", *common, "train.optimizer=adamw" + arguments)
    assert_close_weights(train(gimlet, "run", *common, "train.optimizer=twin_adamw" + arguments), twin)


def test_an_optimizer_sees_only_the_values_before_the_update(gimlet):
    setup = ("rows.lua", "train.optimizer=lagging", "train.checkpoint_every=1", "train.steps=3")
    first, second, third = map(arrays, checkpoints(train(gimlet, "run", *setup)))
    start = first["optimizer/head/weight/first"]
    np.testing.assert_array_equal(first["params/head/weight"], start - 1)
    np.testing.assert_array_equal(second["optimizer/head/weight/second"], start)
    np.testing.assert_array_equal(third["params/head/weight"], second["params/head/weight"] - start / 2)


def test_an_overflow_skips_an_optimizers_update_and_its_state(gimlet):
    """One example is surely misjudged, and its doubled gradient times the first loss scale is too much for fp16."""
    gimlet.write("rows.txt", "900 900 -900 0\n900 900 -900 1\n")
    setup = ["rows.lua", "train.model=weighted_classifier", "train.data=rows{file='rows.txt'}|weigh|batch{size=2}"]
    setup += ["train.eval_data=none", "train.steps=1"]
    untouched = tensors(train(gimlet, "still", *setup, "sgd.lr=0"), "params")
    run = train(gimlet, "run", *setup, "train.optimizer=twin_adamw", "train.precision=fp16")
    assert [line["loss_scale"] for line in metrics(run)] == [2**14]
    assert all(np.array_equal(array, untouched[name]) for name, array in tensors(run, "params").items())
    assert tensors(run, "optimizer")["optimizer/head/weight/beta1_power"] == 1


def test_a_schedule_follows_the_one_in_its_slot(gimlet):
    rates = [line["lr"] for line in metrics(train(gimlet, "twin", "a.lua", "adamw.lr=cosine{peak=0.1}"), "train")]
    run = train(gimlet, "run", "a.lua", "adamw.lr=halved{base=cosine{peak=0.1}}")
    assert [line["lr"] for line in metrics(run, "train")] == rates[:3] + [rate / 2 for rate in rates[3:]]


def expected_loss(run, rows):
    weights, rows = tensors(run, "params"), np.array(rows)
    logits = rows[:, :3] @ weights["params/head/weight"] + weights["params/head/bias"]
    return np.mean(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(rows)), rows[:, 3].astype(int)])


@pytest.mark.parametrize(
    ("pipeline", "rows"),
    [
        ("rows{file='rows.txt'}", ROWS),
        ("rows{file='rows.txt',target_first=true}", ROWS),
        ("rows{file='rows.txt'}|skip{count=4}|jitter", ROWS[4:]),
    ],
)
def test_sources_and_stages_give_their_examples(gimlet, pipeline, rows):
    run = train(gimlet, "run", "rows.lua", f"train.eval_data={pipeline}|batch{{size=4}}")
    assert record(run)["summary"]["eval"]["loss"] == pytest.approx(expected_loss(run, rows), rel=1e-5)
    assert "rows.txt" in json.dumps(record(run)["data_files"])


def test_a_stage_passes_on_text_with_its_vocabulary(gimlet):
    gimlet.write("b.lua", LANGUAGE_MODEL.replace("length = 6 }", "length = 6 } | skip {}"))
    run, twin = train(gimlet, "run", "b.lua"), train(gimlet, "twin", "lm.lua")
    assert_same_training(run, twin)
    assert gimlet("infer", run, *WITH_TWINS, input="th\n").stdout == gimlet("infer", twin, input="th\n").stdout


def test_a_stages_draws_differ_by_pass_and_by_seed(gimlet):
    setup = ("rows.lua", "sgd.lr=0", "train.data=rows{file='rows.txt'}|jitter|batch{size=11}")
    assert len({line["loss"] for line in metrics(train(gimlet, "run", *setup), "train")}) == 9
    gimlet.write(
        "b.lua", "local data = spiral { points = 9 } | batch { size = 9 }\ntrain.data, train.eval_data = data, data"
    )
    run = train(gimlet, "spiral", "a.lua", "b.lua", "--plugin", SPIRALS)
    results = [gimlet.json("eval", run, "--plugin", SPIRALS, f"train.seed={seed}") for seed in (0, 0, 1)]
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("trainer", ["standard_trainer", "twin_trainer", "rounds"])
def test_a_run_of_every_kind_resumes_bit_for_bit(gimlet, trainer):
    gimlet.write(
        "b.lua",
        f"""train.model = twin_classifier {{ body = twin_mlp {{ hidden = {{ 4 }}, dropout = 0.3 }} }}
        train.data = rows {{ file = "rows.txt" }} | jitter | shuffle | batch {{ size = 4 }} | prefetch
        train.optimizer = twin_adamw {{ lr = halved {{ base = 0.1 }} }}
        train.hooks, train.trainer, train.eval_every = {{ tally, patience }}, {trainer}, 2""",
    )
    for stop in (2, 3, 7):
        train(gimlet, "run", "rows.lua", "b.lua", "--stop-at", stop)
        assert saved_steps(gimlet.folder / "run")[-1] == stop
    assert_same_run(train(gimlet, "run", "rows.lua", "b.lua"), train(gimlet, "unbroken", "rows.lua", "b.lua"))


@pytest.mark.skipif(not (EMULATOR / "libgimlet-cuda.so").exists(), reason="built without a CUDA toolkit")
def test_the_same_components_run_on_cuda(gimlet):
    setup = ["rows.lua", "train.model=twin_classifier{body=twin_mlp{hidden={5},dropout=0.3}}", "train.log_every=0"]
    setup += ["twin_classifier.loss=twin_cross_entropy"]
    setup += [
        "train.optimizer=twin_adamw{lr=0.01}",
        "train.clip_norm=0.5",
        "train.trainer=rounds{steps=7}",
        "train.steps=20",
    ]
    emulated = {"LD_LIBRARY_PATH": str(EMULATOR), "CUDA_VISIBLE_DEVICES": "0"}
    run = train(gimlet, "run", *setup, "train.device=cuda", env=emulated)
    assert (record(run)["summary"]["device"], logged_steps(run, "train")) == ("cuda", [7, 14, 20])
    assert_close_weights(run, train(gimlet, "twin", *setup, "train.device=cpu"))


def test_a_hook_stops_a_run_where_its_twin_does(gimlet):
    setup = ("a.lua", "STEPS=200", "train.eval_every=1", "train.moving_average=0", "LR=0", "train.checkpoint_every=0")
    twin = train(gimlet, "twin", *setup, "train.hooks={early_stopping{evaluations=4}}")
    run = train(gimlet, "run", *setup, "train.hooks={patience{evaluations=4}}")
    assert (record(run)["status"], saved_steps(run)) == ("early_stopped", [5])
    assert_same_training(run, twin)


def test_a_hook_follows_log_lines_and_its_memory_is_in_the_checkpoint(gimlet):
    run = train(gimlet, "run", "a.lua", "train.eval_data=none", "train.hooks={tally{limit=12}}")
    assert (record(run)["status"], logged_steps(run, "train")) == ("early_stopped", [2, 4, 6])
    losses = sum(line["loss"] for line in metrics(run))
    assert memory(run, "train.hooks.1") == {"steps": 12, "loss": pytest.approx(losses, 1e-12), "lowest": "-inf"}
    assert "needs train.log_every above 0" in gimlet.error(
        "show", "a.lua", "train.hooks={tally}", "train.log_every=0", *WITH_TWINS
    )


@pytest.mark.parametrize("extra", ["STEPS=13", "train.hooks={early_stopping{evaluations=1,min_improvement=9}}"])
def test_a_trainer_matches_its_twin(gimlet, extra):
    setup = ("a.lua", "train.keep=0", extra)
    twin, run = train(gimlet, "twin", *setup), train(gimlet, "run", *setup, "train.trainer=twin_trainer")
    assert_same_training(run, twin)
    assert (saved_steps(run), record(run)["status"]) == (saved_steps(twin), record(twin)["status"])


def test_a_trainer_that_diverges_keeps_its_last_good_checkpoint(gimlet):
    setup = ("a.lua", "train.checkpoint_every=1", "train.optimizer=sgd{lr=piecewise{boundaries={3},values={0.1,1e38}}}")
    twin = train(gimlet, "twin", *setup, status=1)
    run = train(gimlet, "run", *setup, "train.trainer=twin_trainer", status=1)
    assert record(run)["status"] == "diverged"
    assert record(run)["summary"]["error"] == record(twin)["summary"]["error"]
    assert saved_steps(run) == saved_steps(twin) != []


def test_a_trainer_keeps_its_own_cadence_and_may_stop(gimlet):
    run = train(gimlet, "run", "a.lua", "train.trainer=rounds{steps=5}")
    assert logged_steps(run, "train") == logged_steps(run, "eval") == [5, 10, 12]
    run = train(gimlet, "short", "a.lua", "train.trainer=rounds{most=2}")
    assert (record(run)["status"], saved_steps(run), memory(run, "train.trainer")) == ("stopped", [3, 6], {"rounds": 2})


def test_the_schema_serves_help_list_and_the_checks(gimlet):
    parameters = gimlet.json("help", "twin_mlp", *WITH_TWINS)["parameters"]
    built_in = [each for each in gimlet.json("help", "mlp")["parameters"] if not each["name"].endswith("init")]
    assert [(each["name"], each.get("default")) for each in parameters] == [
        (each["name"], each.get("default")) for each in built_in
    ]
    assert parameters[0]["takes"] == "a list, each item a whole number in [1, inf)"
    listed = gimlet.json("list", "data", *WITH_TWINS, f"--plugin={SPIRALS}", *WITH_TWINS)["components"]
    assert {"rows", "skip", "spiral", "idx"} <= {each["name"] for each in listed}
    gimlet.write("b.lua", "classifier.body = twin_mlp { dropout = 1, hiden = {}, hidden = { 1 } }")
    errors = gimlet.error("show", "a.lua", "b.lua", *WITH_TWINS)
    assert "b.lua:1: train.model.body.dropout: expected a number in [0, 1), but got 1" in errors
    assert "did you mean 'hidden'?" in errors
    gimlet.write("b.lua", "classifier.body = twin_mlp {}\ntwin_mlp.hidden = { 1, 2, 3, 4 }")
    assert "b.lua:2: train.model.body.hidden: 4 layers are too many" in gimlet.error(
        "show", "a.lua", "b.lua", *WITH_TWINS
    )


def test_a_run_says_which_plugin_it_needs(gimlet):
    stopped = gimlet("train", "rows.lua", "-o", "run", "--stop-at", 2, *WITH_TWINS, "--plugin", SPIRALS)
    run = gimlet.folder / "run"
    assert record(run)["plugins"] == [{"name": "twins", "file": str(TWINS)}, {"name": "spirals", "file": str(SPIRALS)}]
    before = snapshot(run)
    for command in (
        ["eval", run],
        ["eval", run, "train.threads=1"],
        ["infer", checkpoints(run)[0], "--plugin", SPIRALS],
        ["train", "run/config.lua", "-o", run],
        ["train", "a.lua", "-o", run, "--allow-changes"],
        ["diff", run, "a.lua"],
    ):
        assert gimlet.error(*command).endswith(
            ":1: the component 'rows' is missing: it comes from the plug-in 'twins'; pass its file with --plugin\n"
        )
    assert snapshot(run) == before
    gimlet("checkpoint", "verify", run)
    gimlet(*shlex.split(stopped.stderr.split("to resume:")[1])[1:])
    assert bits(run) == bits(train(gimlet, "unbroken", "rows.lua"))
    assert gimlet.json("diff", run, "rows.lua", *WITH_TWINS) == {"changes": []}
    assert gimlet.json("plan", "rows.lua", *WITH_TWINS)["parameters"] == 12


def test_a_hidden_built_in_never_stands_in_nor_is_stood_in_for(gimlet):
    hiding = {"env": {"TWINS_HIDE": "1"}}
    assert gimlet.json("help", "mlp", *WITH_TWINS, **hiding)["doc"] == "For tests."
    hidden, plain = train(gimlet, "hidden", "a.lua", **hiding), train(gimlet, "plain", "a.lua")
    assert "the component 'mlp' is missing" in gimlet.error("eval", hidden)
    assert "pass a build that has it" in gimlet.error("eval", hidden, *WITH_TWINS)
    assert "the built-in 'mlp', which the plug-in 'twins' hides" in gimlet.error("eval", plain, *WITH_TWINS, **hiding)
    explicit = train(gimlet, "explicit", "a.lua", "classifier.body=builtin.mlp{hidden={2,2,2,2}}", **hiding)
    assert gimlet.json("eval", explicit) == gimlet.json("eval", explicit, *WITH_TWINS, **hiding)


def test_sweeps_scripts_and_reports_take_plugins(gimlet):
    swept = gimlet.json(
        "sweep",
        "rows.lua",
        "skip.count=0,3",
        "train.data=rows{file='rows.txt'}|skip|batch{size=2}",
        "-o",
        "sweep",
        *WITH_TWINS,
    )
    assert [trial["status"] for trial in swept["trials"]] == ["finished"] * 2
    for path in gimlet.folder.glob("sweep/*/run.json"):
        assert str(TWINS) in record(path.parent)["command"]
    assert "skip.count" in gimlet("report", "sweep", *WITH_TWINS).stdout
    gimlet.write(
        "script.lua",
        """gimlet.train { configs = "rows.lua", output_dir = "run" }
        local swept = gimlet.sweep { configs = "rows.lua", space = { ["sgd.lr"] = { 0.1 } }, output_dir = "inner" }
        return { swept.status, gimlet.eval { run = "run" }.step }""",
    )
    assert json.loads(gimlet("run", *WITH_TWINS, "--json", "script.lua").stdout) == ["finished", 9]


def test_the_manuals_plugin_works(gimlet):
    source = manual.files("docs/plugins.md")["mine.c"]
    run = train(
        gimlet, "run", "a.lua", "classifier.body=gain{start=3}", "LR=0", "--plugin", build_plugin(gimlet, source)
    )
    assert tensors(run, "params")["params/body/gain"].tolist() == [3] * 6


WRAPPER = """define {
  name = "wrapper", kind = "layer", doc = "Makes a reference of its own.",
  apply = function(_, x) return ops.apply("inner", mlp { hidden = { 4 } }, x) end,
}"""


def test_a_need_outside_the_tree_is_recorded_too(gimlet):
    hiding = {"env": {"TWINS_HIDE": "1"}}
    gimlet.write("wrapper.lua", WRAPPER)
    gimlet.write("b.lua", 'require "wrapper"\ntrain.model = twin_classifier { body = wrapper }')
    hidden, plain = train(gimlet, "hidden", "rows.lua", "b.lua", **hiding), train(gimlet, "plain", "rows.lua", "b.lua")
    assert_same_training(hidden, plain)
    assert "the component 'mlp' is missing" in gimlet.error("eval", hidden, *WITH_TWINS)
    assert "the built-in 'mlp', which the plug-in 'twins' hides" in gimlet.error("eval", plain, *WITH_TWINS, **hiding)
    gimlet.write("c.lua", "SPARE = { chain {} }")
    assert "the component 'chain' is missing" in gimlet.error("eval", train(gimlet, "spare", "a.lua", "c.lua"))
    gimlet.write("wrapper.lua", WRAPPER.replace('"wrapper"', '"chain"'))
    assert "wrapper.lua:2: define chain: the name is taken" in gimlet.error("show", "rows.lua", "b.lua", *WITH_TWINS)
