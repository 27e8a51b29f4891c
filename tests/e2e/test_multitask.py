"""Several tasks in one model, and adaptive expert selection."""

import json

import numpy as np
import pytest
from gpu.models import MULTITASK
from pytorch import cases, multitask_case
from ranks import mpirun, needs_mpi
from runs import arrays, assert_same_run, checkpoints, metrics
from test_pytorch import assert_matches

# One parameter counts the steps, and the loss at each tenth step is read from a list.
SCRIPTED = """
define { name = "scripted", kind = "model", doc = "Follows a script.",
  parameters = { { "body", "layer", default = mixture_of_experts {}, doc = "Is routed." },
                 { "losses", "string", required = true, doc = "At steps 10, 20, and so on." } },
  objective = function(self, batch)
    local counter = ops.sum(ops.parameter("counter", { { "one", 1 } }, { constant = 0 }))
    local step, i = ops.stop_gradient(counter), 0
    local loss = step - counter + 0 * ops.sum(ops.apply("body", self.body, batch.input))
    for value in self.losses:gmatch "%S+" do
      i = i + 1
      loss = loss + tonumber(value) * ops.relu(1 - ops.abs(step - 10 * i))
    end
    return loss, ops.constant { value = 1 }
  end }
"""
SCRIPT = """
require "scripted"
local losses = { a = "5 4 4.1 4.2 3.9 4 4 4 4 4 4", b = "9 8 7 6 5 5 5 4 4 4 3", c = "1 1 1 1 1 1 1 1 1 1 1" }
local tasks, data = {}, {}
for i, name in ipairs { "a", "b", "c" } do
  local k, examples = name == "c" and 4 or 2, synthetic { shape = { 2, 4 }, classes = 2, examples = 2 }
  tasks[i] = task { name = name, router = router { k = k }, model = scripted { losses = losses[name] } }
  data[i] = task_data { name = name, data = examples | batch { size = 2 } }
end
train.model = multitask { tasks = tasks }
train.data, train.eval_data = by_task { tasks = data }, by_task { tasks = data }
train.hooks = { adaptive_experts { every = 10, patience = 15, max_k = 4 } }
train.optimizer = sgd { lr = 1 }
train.steps, train.eval_every, train.checkpoint_every, train.threads = 110, 10, 10, 1
"""
# a is the usual example. b goes on when a is frozen, and keeps an expert that helps. c starts at the limit.
SCRIPTED_K = {"a": [2, 2, 2, 3, 3, 3, 4, 3, 3, 3, 3], "b": [2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4], "c": [4] * 11}

# The rate is high enough for losses to rise.
MODEL = (
    MULTITASK
    + """
train.optimizer, train.moving_average = sgd { lr = 0.5, momentum = 0.9 }, 0.5
train.steps, train.log_every, train.eval_every, train.checkpoint_every, train.keep = 16, 1, 2, 2, 0
train.threads, train.clip_norm = 1, 1
"""
)


def adapted(checkpoint):
    (state,) = json.loads(arrays(checkpoint)["state"].tobytes())["hooks"].values()
    return state["adapted_tasks"]


def only_metrics(line):
    return {name: value for name, value in line.items() if name not in ("step", "split")}


@pytest.fixture
def run(gimlet):
    gimlet.write("model.lua", MODEL)
    gimlet("train", "model.lua", "-o", "run")
    return gimlet.folder / "run"


def step_with_moved_k(run):
    return next(line["step"] for line in metrics(run, "eval") if (line["cls/k"], line["det/k"]) != (1, 2))


def test_training_matches_pytorch(gimlet, root):
    expected = np.load(root / "tests/pytorch/fixtures/multitask.npz")
    multitask_case.write_case(gimlet.folder)
    gimlet("train", "case.lua", *cases.PROBE, "-o", "probe")
    gimlet("train", "case.lua", "-o", "run")
    names = ("loss", "cls/loss", "cls/aux_loss", "det/loss", "det/aux_loss")
    np.testing.assert_allclose(
        [[line[name] for name in names] for line in metrics(gimlet.folder / "run")], expected["log"], rtol=1e-4
    )
    before, after = (cases.read_arrays(gimlet.folder / run, "params") for run in ("probe", "run"))
    assert_matches(
        {path: after[path] - before[path] for path in after}, list(expected["paths"]), expected["changes"], before
    )


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=needs_mpi)])
def test_scripted_losses_move_each_k_by_the_rule(gimlet, ranks):
    gimlet.write("scripted.lua", SCRIPTED)
    gimlet.write("script.lua", SCRIPT)
    command = ["train", "script.lua", "-o", "run", "--quiet"]
    for stop in (["--stop-at", 45], ["--stop-at", 70], ["--stop-at", 80], []):  # In a trial, at its start, once frozen.
        gimlet(*command, *stop) if ranks == 1 else mpirun(gimlet, ranks, *command, *stop)
    log = metrics(gimlet.folder / "run", "eval")
    assert {name: [line[f"{name}/k"] for line in log] for name in SCRIPTED_K} == SCRIPTED_K
    state = adapted(checkpoints(gimlet.folder / "run")[-1])
    assert state["a"] == {"k": 3, "best": pytest.approx(3.9), "best_step": 50, "trial": False, "frozen": True}
    assert not state["b"]["frozen"]


def test_a_run_resumed_across_a_change_of_k_keeps_its_bits(gimlet, run):
    moved = step_with_moved_k(run)
    assert moved < 15
    for stop in (moved - 1, moved, moved + 1):
        gimlet("train", "model.lua", "-o", "stopped", "--stop-at", stop)
    gimlet("train", "model.lua", "-o", "stopped")
    assert_same_run(gimlet.folder / "stopped", run)


def test_aes_takes_k_from_each_checkpoint(gimlet, run):
    logged = metrics(run, "eval")
    series = gimlet.json("eval", "run", "--from", 0, "--aes")["evaluations"]
    assert [result["eval"] for result in series] == [only_metrics(line) for line in logged]
    flags = ["--config_path", "model.lua", "--output_dir", "run", "--gin_bindings", "train.threads = 1"]
    assert gimlet.json("eval", *flags, "--aes")["eval"] == only_metrics(logged[-1])

    index = step_with_moved_k(run) // 2 - 1
    result = gimlet("eval", checkpoints(run)[index], "--json")
    plain = json.loads(result.stdout)["eval"]
    assert (plain["cls/k"], plain["det/k"]) == (1, 2)
    assert plain["loss"] != logged[index]["loss"]
    assert "training had moved it" in result.stderr
    assert "uses the checkpoint's k" in gimlet("infer", checkpoints(run)[index], input="0 " * 36).stderr


def test_evaluation_covers_each_task_once_whatever_its_batches(gimlet, run):
    whole = gimlet.json("eval", "run", "CLS_EVAL=11", "DET_EVAL=20")["eval"]
    assert whole["det/box_ap50"] > 0
    assert whole["cls/accuracy"] * 11 == pytest.approx(round(whole["cls/accuracy"] * 11))
    assert whole["loss"] == pytest.approx(whole["cls/loss"] + 0.5 * whole["det/loss"])
    for sizes in (["CLS_EVAL=1", "DET_EVAL=19"], ["CLS_EVAL=10", "DET_EVAL=3"]):
        assert gimlet.json("eval", "run", *sizes)["eval"] == pytest.approx(whole, rel=1e-4)


@needs_mpi
def test_split_experts_follow_one_rank_and_agree_on_k(gimlet, run):
    layout = ["mesh.model=2", 'standard_rules.additional=["expert=data"]']
    mpirun(gimlet, 4, "train", "model.lua", *layout, "-o", "many", "--quiet")
    assert step_with_moved_k(run)
    for got, expected in zip(metrics(gimlet.folder / "many"), metrics(run), strict=True):
        assert only_metrics(got) == pytest.approx(only_metrics(expected), abs=1e-3), expected["step"]


def test_the_memory_plan_allows_for_the_largest_k(gimlet):
    gimlet.write("model.lua", MODEL)
    fixed, growing, large = (
        gimlet.json("plan", "model.lua", *settings)
        for settings in (
            ["adaptive_experts.max_k=1"],
            [],
            ["train.model.tasks.1.router.k=3", "train.model.tasks.2.router.k=3"],
        )
    )
    assert (
        fixed["memory_bytes"]["activations"]
        < growing["memory_bytes"]["activations"]
        == large["memory_bytes"]["activations"]
    )
    assert fixed["flops_per_step"] == growing["flops_per_step"] < large["flops_per_step"]


def test_infer_does_the_chosen_task(gimlet, run):
    assert gimlet("infer", "run", input="0.5 " * 36).stdout.strip() in "012"
    scene = "0.5 " * 144
    found = json.loads(gimlet("infer", "run", "multitask.task=det", "--json", input=scene).stdout)["objects"]
    assert found == sorted(found, key=lambda o: -o["score"])
    assert np.shape(found[0]["mask"]) == (4, 4)
    plain = json.loads(gimlet("infer", "run", "multitask.task=det", input=scene).stdout)["objects"]
    assert plain == [{key: o[key] for key in ("class", "score", "box")} for o in found]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("multitask.task=dte", "the tasks are cls, det"),
        ("train.model.tasks.2.name=cls", "two are named 'cls'"),
        ("train.model.tasks.2.name=a/b", "letters, digits"),
        ("train.model.tasks.2.name=seg", "the data has no task 'seg'"),
        ("train.eval_data.by_task.tasks.1.name=seg", "the training data has no task 'seg'"),
        ("train.model.body=transformer{layers=1}", "shared(...)"),
        ("train.model.tasks.1.model=classifier{}", "has no mixture_of_experts"),
        ("train.model.tasks.2.router.group_size=10", "group_size is 10, which does not divide the 36 tokens"),
        ("train.model.tasks.2.model.body.patches.size=6", "each of the 3 x 3 cells"),
        ("train.model=classifier{}", "so the model must be multitask"),
        ("adaptive_experts.max_k=5", "max_k = 5"),
        ("scenes.max_side=13", "up to size, 12"),
    ],
)
def test_what_does_not_fit_is_refused(gimlet, setting, words):
    gimlet.write("model.lua", MODEL)
    assert words in gimlet.error("train", "model.lua", setting, "-o", "run")
    assert not (gimlet.folder / "run").exists()


def test_the_shipped_config_takes_one_expert_as_a_dense_baseline(gimlet, root):
    values = gimlet.json("show", root / "configs/multitask.lua", "EXPERTS=1", "K=1")["values"]
    assert {value for path, value in values.items() if path.endswith((".k", ".max_k", ".experts"))} == {1}


def test_the_shipped_config_takes_a_coco_folder(gimlet, root):
    multitask_case.write_scenes(gimlet.folder)
    files = [f"COCO_{split}{part}" for split in ("TRAIN", "EVAL") for part in ("=scenes.json", "_IMAGES=scenes")]
    small = ["STEPS=2", "GRID=2", "PATCH=4", "LAYERS=2", "eval/subset.max_examples=8", "adaptive_experts.every=1"]
    summary = gimlet.json("train", root / "configs/multitask.lua", "COCO=.", *files, *small, "-o", "run")
    assert {"cls/accuracy", "det/box_ap50", "det/mask_ap"} <= summary["eval"].keys()
    assert arrays(checkpoints(gimlet.folder / "run")[-1])["params/det/head/classes/bias"].shape == (4,)
