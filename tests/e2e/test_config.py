"""The experiment language with the real components, through show and diff."""

import json
import shutil
import subprocess

import manual
import pytest
from conftest import BINARY

TINY = """
WIDTH = 4
FF = 4 * WIDTH
train.model = classifier { body = mlp { hidden = { FF } } }
train.data = synthetic { shape = { 3 }, classes = 2 } | batch { size = 4 }
train.steps = 2
train.threads = 1
"""


@pytest.fixture
def small(gimlet):
    for name, text in manual.files("docs/language.md").items():
        gimlet.write(name, text)
    return "small.lua"


def test_the_manuals_examples(gimlet, root, small):
    shown = gimlet.json("show", small)
    assert json.loads(manual.blocks("docs/language.md", "json")[0].text).items() <= shown["values"].items()
    assert shown == gimlet.json("show", root / "configs/fashion_mnist.lua")
    assert gimlet("show", "wider.lua").stderr == ""
    assert gimlet.json("diff", small, "wider.lua")["changes"] == [
        {"path": "train.model.body.hidden", "before": [256, 128], "after": [512, 256]},
        {"path": "train.eval_data.batch.size", "before": 1000, "after": 500},
        {"path": "train.optimizer.lr.peak", "before": 0.002, "after": 0.001},
        {"path": "train.optimizer.lr.warmup", "before": 400, "after": 1000},
        {"path": "train.optimizer.weight_decay", "before": 0.01, "after": 0.05},
        {"path": "train.steps", "before": 8000, "after": 20000},
    ]


def test_derived_values_follow_an_override(gimlet):
    shown = gimlet.json("show", gimlet.write("a.lua", TINY), "WIDTH=256")
    assert shown["macros"] == {"WIDTH": 256, "FF": 1024}
    assert shown["values"]["train.model.body.hidden"] == [1024]


def test_json_is_flat_with_defaults_and_short_numbers(gimlet, small):
    text = gimlet("show", small, "--json").stdout
    assert '"train.optimizer.lr.peak": 0.002,' in text
    values = json.loads(text)["values"]
    assert values["train.optimizer.beta1"] == 0.9
    assert not any(isinstance(value, dict) for value in values.values())


def test_a_value_may_hold_an_equals_sign(gimlet, small):
    shown = gimlet.json("show", small, "DATA=a/step=5.h5")
    assert shown["macros"]["DATA"] == "a/step=5.h5"
    assert shown["values"]["train.data.idx.images"] == f"{gimlet.folder}/a/step=5.h5/train-images-idx3-ubyte.gz"


def test_a_list_grows(gimlet, small):
    assert gimlet.json("show", small, "mlp.hidden+=[32]")["values"]["train.model.body.hidden"] == [256, 128, 32]


@pytest.mark.parametrize(
    "config", [["fashion_mnist.lua"], ["char_lm.lua", "TEXT=caf\udce9 é.txt"], ["bench/lm-tiny.lua"]]
)
def test_show_loads_back_to_the_same(gimlet, root, config):
    arguments = ["show", root / "configs" / config[0], *config[1:]]
    first = gimlet(*arguments)
    assert first.stderr == ""
    saved = gimlet.write("elsewhere/config.lua", first.stdout)
    assert gimlet("show", saved, cwd=saved.parent).stdout == first.stdout
    assert gimlet.json("show", saved) == gimlet.json(*arguments)


def test_bindings_reach_default_components(gimlet):
    config = gimlet.write(
        "lm.lua", TINY + "train.model = language_model { width = 8, body = transformer { layers = 1 } }"
    )
    assert gimlet.json("show", config, "attention.heads=2")["values"]["train.model.body.block.attention.heads"] == 2


def test_why(gimlet, small):
    (train, held_out) = gimlet.json("show", "wider.lua", "batch.size=3", "--why", "batch.size")["values"]
    assert (train["path"], train["value"]) == ("train.data.batch.size", 3)
    assert [(s["outcome"], s["value"], s["file"], s["line"], s["argument"]) for s in held_out["statements"]] == [
        ("replaced", 1000, "small.lua", 13, None),
        ("wins", 500, "wider.lua", 5, None),
        ("outranked", 3, None, None, "batch.size=3"),
    ]
    assert gimlet("show", "wider.lua", "--why=WIDTH").stdout.splitlines() == [
        "WIDTH = 512",
        "  replaced   small.lua:3: WIDTH = 256",
        "  wins       wider.lua:3: WIDTH = 512",
    ]
    assert "wins       the default: beta1 = 0.9" in gimlet("show", small, "--why", "train.optimizer.beta1").stdout
    assert gimlet("show", small, "--why", "train.data[3].size").stdout.startswith("train.data.batch.size = 128\n")
    assert "did you mean 'train.steps'?" in gimlet.error("show", small, "--why", "train.stesp")


def test_unresolved_needs_no_whole_experiment(gimlet):
    gimlet.write("part.lua", "N = 2\nscope.eval.batch.size = 2 * N\n")
    assert gimlet("show", "part.lua", "--unresolved").stdout == "N = 2\nscope.eval.batch.size = 4 -- part.lua:2\n"
    statements = gimlet.json("show", "part.lua", "--unresolved", "mlp.hidden+=[1]")["statements"]
    assert [(s["target"], s["value"], s["appends"]) for s in statements] == [
        ("scope.eval.batch.size", 4, False),
        ("mlp.hidden", "[1]", True),
    ]


def test_diff_takes_configs_runs_and_checkpoints(gimlet):
    gimlet.write("a.lua", TINY)
    gimlet("train", "a.lua", "WIDTH=2", "-o", "run")
    checkpoint = shutil.copy(gimlet.folder / "run/checkpoints/step-00000002.h5", gimlet.folder / "weights")
    for other in "run", checkpoint:
        assert (
            gimlet("diff", "a.lua", other).stdout
            == "- train.model.body.hidden = { 16 }\n+ train.model.body.hidden = { 8 }\n"
        )
    assert gimlet("diff", "run", checkpoint).stdout == ""
    gimlet.write("b.lua", TINY + "train.optimizer = sgd {}")
    assert {"path": "train.optimizer.beta1", "before": 0.9} in gimlet.json("diff", "a.lua", "b.lua")["changes"]
    assert "WIDTH has been applied already" in gimlet.error("show", "run/config.lua", "WIDTH=3")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train.optimizer = adam {}", "bad.lua:2: there is no component or variable 'adam'; did you mean 'adamw'?"),
        ("train.steps = 'ten'", 'bad.lua:2: train.steps: expected a whole number in [1, inf), but got "ten"'),
        ("mlp.dropout = 1.5", "bad.lua:2: train.model.body.dropout: expected a number in [0, 1), but got 1.5"),
        ("train.model = classifier { body = REQUIRED }", "bad.lua:2: train.model.body is required"),
        ("include 'bad.lua'", "bad.lua:2: include cycle: bad.lua -> bad.lua"),
        ("while true do end", "bad.lua:2: stopped at the time limit of 5 s"),
        (
            "local t = { 'x' } for i = 2, 99 do t[i] = t[i - 1] .. t[i - 1] end",
            "bad.lua:2: stopped at the memory limit",
        ),
    ],
)
def test_a_bad_config_is_refused_before_anything_is_written(gimlet, line, message):
    gimlet.write("a.lua", TINY)
    gimlet.write("bad.lua", f"include 'a.lua'\n{line}\n")
    assert message in gimlet.error("train", "bad.lua", "-o", "run")
    assert not (gimlet.folder / "run").exists()


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("a.yaml", "give --params_override=a.yaml"),
        ("++train.seed=3", "an override has no + before it: train.seed=3"),
        ("~train.eval_data", "write train.eval_data=none"),
    ],
)
def test_the_habits_of_hydra_get_advice(gimlet, word, advice):
    gimlet.write("a.yaml", "train: {seed: 3}")
    assert gimlet.error("show", gimlet.write("tiny.lua", TINY), word).endswith(advice + "\n")


def test_files_that_cannot_be_read(gimlet):
    errors = gimlet.error("show", "absent.lua", ".", "gs://bucket/a.lua").splitlines()
    assert [("no such file" in errors[0]), ("is a folder" in errors[1]), ("mount it" in errors[2])] == [True] * 3
    gimlet.write("wide.lua", TINY.encode("utf-16"))
    assert gimlet.error("show", "wide.lua") == "error: wide.lua:1: this file is in UTF-16; save it as UTF-8\n"


def test_a_pipe_is_read_once_for_all_passes(gimlet):
    assert gimlet.json("show", "/dev/stdin", input=TINY + "WIDTH = 5")["macros"]["FF"] == 20


def test_include_finds_the_installed_configs(gimlet, root):
    gimlet.write("a.lua", "include 'fashion_mnist.lua'")
    if BINARY.parents[2] == root:
        assert gimlet.json("show", "a.lua")["macros"]["WIDTH"] == 256
    gimlet.write("prefix/share/gimlet/configs/fashion_mnist.lua", TINY)
    installed = shutil.copy(BINARY, gimlet.write("prefix/bin/gimlet", ""))
    shown = subprocess.run([installed, "show", "a.lua", "--json"], cwd=gimlet.folder, capture_output=True, check=True)
    assert json.loads(shown.stdout)["macros"]["WIDTH"] == 4


@pytest.mark.parametrize(
    ("override", "ending"),
    [
        (
            "beta1=0.8",
            "there is no macro 'beta1'; a parameter is written with its component: adafactor.beta1, adamw.beta1, "
            "lazy_adam.beta1",
        ),
        ("WIDTH.size=2", "WIDTH is a macro, which is set as a whole: WIDTH=VALUE"),
        ("train.device=gpu", 'expected one of "auto", "cpu", "cuda", but got "gpu"'),
    ],
)
def test_advice_on_an_override(gimlet, override, ending):
    gimlet.write("tiny.lua", TINY)
    assert gimlet.error("show", "tiny.lua", override).endswith(ending + "\n")


def test_pythons_false_is_not_true_in_silence(gimlet):
    gimlet.write("tiny.lua", TINY + "FAST = nil\nif FAST then train.steps = 1 end")
    warning = "warning: argument 'FAST=False': False is read as a string; write false, or quote it\n"
    assert gimlet("show", "tiny.lua", "FAST=False").stderr == warning
    assert gimlet("show", "tiny.lua", 'FAST="False"').stderr == ""


@pytest.mark.parametrize("command", ["show", "plan", "train"])
def test_a_macro_whose_value_ends_up_nowhere(gimlet, command):
    gimlet.write("tiny.lua", TINY + "LR = 0.5\ntrain.optimizer = adamw { lr = LR }")
    warning = "warning: argument 'LR=0.1': this has no effect: every value is the same without it\n"
    assert gimlet(command, "tiny.lua", "-q", "LR=0.1", "WIDTH=2", "train.optimizer=sgd").stderr == warning
    assert gimlet(command, "tiny.lua", "-q", "LR=0.1", "WIDTH=4").stderr == ""


def test_a_copied_package_of_modules_hides_the_installed_one(gimlet, root):
    for name in ("llama.lua", "char_lm.lua", "llama/model.lua"):
        gimlet.write(f"copy/{name}", (root / "configs" / name).read_text())
    gimlet.write("copy/llama/block.lua", 'error "the copy"')
    assert "the copy" in gimlet.error("show", "copy/llama.lua", "TEXT=a")
