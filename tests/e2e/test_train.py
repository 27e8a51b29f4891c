"""`gimlet train` and `gimlet plan`: the summary, the folder, the cadences and the refusals."""

import contextlib
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios

import numpy as np
import pytest
from runs import (
    CLASSIFIER,
    FROM_FILES,
    LANGUAGE_MODEL,
    TEXT,
    arrays,
    assert_same_run,
    checkpoints,
    logged_steps,
    metrics,
    record,
    saved_steps,
    snapshot,
    write_idx,
)

TRAIN = ("train", "tiny.lua", "-o", "run")
PARAMETERS = 6 * 8 + 8 + 8 * 3 + 3
HUGE = "train.model.body.hidden=[2000000,2000000]"


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


def test_summary_and_folder(gimlet, run):
    second = gimlet.write("sub/tiny.lua", b"train.seed = 5 -- caf\xe9\r\n")
    summary = gimlet.json("train", "tiny.lua", "sub/tiny.lua", "-o", "run")
    keys = "status step output_dir parameters device ranks mesh step_seconds data_wait"
    keys += " average_loss last_loss last_learning_rate last_step num_steps train eval"
    assert list(summary) == keys.split()
    assert (summary["ranks"], summary["mesh"]) == (1, {"data": 1, "model": 1})
    assert [summary[key] for key in list(summary)[:5]] == ["finished", 12, str(run), PARAMETERS, "cpu"]
    assert summary["step_seconds"] > 0
    assert metrics(run)[-2:] == [{"step": 12, "split": split, **summary[split]} for split in ("train", "eval")]
    assert {path.name for path in run.iterdir()} == {
        "checkpoints",
        "config.lua",
        "metrics.jsonl",
        "run.json",
        "sources",
        "tensorboard",
    }
    assert (run / "sources/tiny.lua").read_text() == CLASSIFIER
    assert (run / "sources/2/tiny.lua").read_bytes() == second.read_bytes()
    stored = record(run)
    assert (stored["status"], stored["summary"], stored["host"]) == ("finished", summary, os.uname().nodename)
    assert stored["command"][1:] == ["train", "tiny.lua", "sub/tiny.lua", "-o", "run", "--json"]
    assert stored["version"] == gimlet.json("--version")["version"]


def test_data_files_are_recorded(gimlet):
    write_idx(gimlet, "train", 10)
    gimlet("train", gimlet.write("files.lua", FROM_FILES), "EVAL=train", "-o", "run")
    assert record(gimlet.folder / "run")["data_files"] == [  # The hashes are from libxxhash's one-shot XXH3_64bits.
        {"path": str(gimlet.folder / "train-images"), "split": "train", "bytes": 76, "xxh3": "add9cebd2c7d5c9c"},
        {"path": str(gimlet.folder / "train-labels"), "split": "train", "bytes": 18, "xxh3": "1a903a611d2db4bb"},
    ]


@pytest.mark.parametrize(
    ("overrides", "logged", "evaluated", "saved"),
    [
        ("", [2, 4, 6, 8, 10, 12], [5, 10, 12], [8, 12]),
        ("train.keep=0 STEPS=10", [2, 4, 6, 8, 10], [5, 10], [4, 8, 10]),
        ("train.log_every=0 train.eval_every=0 train.checkpoint_every=0", [12], [12], [12]),
        ("train.eval_data=none train.log_every=5 train.keep=1", [5, 10, 12], [], [12]),
    ],
)
def test_cadences(gimlet, run, overrides, logged, evaluated, saved):
    gimlet(*TRAIN, *overrides.split())
    assert (logged_steps(run, "train"), logged_steps(run, "eval"), saved_steps(run)) == (logged, evaluated, saved)


def test_pruning_spares_the_files_of_users(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 1)
    names = ["best.h5", "step-1.h5", "step-00000001.h5.bak", "notes.tmp"]
    for name in names:
        gimlet.write(f"run/checkpoints/{name}", "mine")
    gimlet(*TRAIN, "train.keep=1")
    assert {path.name for path in (run / "checkpoints").iterdir()} == {*names, "step-00000012.h5"}


def test_runs_without_a_name_get_a_folder_each(gimlet, run):
    folders = {gimlet.json("train", "tiny.lua")["output_dir"] for _ in range(3)}
    assert folders == {str(path) for path in (gimlet.folder / "runs").iterdir()} and len(folders) == 3


@pytest.mark.parametrize("name", ["notes.txt", "run.json", "config.lua", "metrics.jsonl", "checkpoints/model.pt"])
def test_a_folder_that_is_no_run_is_refused(gimlet, run, name):
    gimlet.write(f"run/{name}", '{"status": "mine"}')
    before = snapshot(run)
    assert "is not a run and is not empty" in gimlet.error(*TRAIN)
    assert snapshot(run) == before


def test_a_folder_that_cannot_be_made(gimlet, run):
    assert "is a file" in gimlet.error("train", "tiny.lua", "-o", "tiny.lua")
    assert "Not a directory" in gimlet.error("train", "tiny.lua", "-o", "tiny.lua/run", status=1)


def test_missing_files_are_reported_together_and_nothing_is_made(gimlet):
    gimlet.write("files.lua", FROM_FILES)
    write_idx(gimlet, "train", 10)
    (gimlet.folder / "train-labels").unlink()
    (gimlet.folder / "test-images").mkdir()
    before = snapshot(gimlet.folder)
    for command in ("train", "plan"):
        lines = gimlet.error(command, "files.lua").splitlines()
        assert len(lines) == 3 and all("files.lua:3: " in line for line in lines)
        assert "train.data.idx.labels" in lines[0] and "No such file" in lines[0] and "Is a directory" in lines[1]
    assert snapshot(gimlet.folder) == before


@pytest.mark.parametrize("name", ["train-images", "test-images", "test-labels"])
@pytest.mark.parametrize("size", [0, -1])
def test_an_empty_or_cut_off_data_file_makes_no_folder(gimlet, name, size):
    gimlet.write("files.lua", FROM_FILES)
    write_idx(gimlet, "train", 10)
    write_idx(gimlet, "test", 7)
    gimlet.write(name, (gimlet.folder / name).read_bytes()[:size])
    assert name in gimlet.json("train", "files.lua", "-o", "run", status=1)["error"]
    assert not (gimlet.folder / "run").exists()


def test_plan_counts_what_train_makes(gimlet, run):
    plan = gimlet.json("plan", "tiny.lua")
    assert not run.exists() and plan["fits"]
    assert plan["parameters"] == plan["trainable_parameters"] == PARAMETERS
    assert plan["flops_per_step"] > 0 and plan["memory_bytes"]["total"] >= 4 * 4 * PARAMETERS
    gimlet(*TRAIN)
    shapes = {name: list(a.shape) for name, a in arrays(checkpoints(run)[-1]).items() if name.startswith("params/")}
    assert {f"params/{name}": tensor["shape"] for name, tensor in plan["params"].items()} == shapes
    text = gimlet("plan", "tiny.lua").stdout
    assert f"parameters  {PARAMETERS}" in text and all(name in text for name in plan["params"])


def test_a_model_too_large_is_planned_but_not_trained(gimlet, run):
    result = gimlet("plan", "tiny.lua", HUGE, "--json")
    plan = json.loads(result.stdout)
    assert plan["parameters"] == 7 * 2_000_000 + 2_000_001 * 2_000_000 + 2_000_001 * 3 and not plan["fits"]
    size = f"{plan['memory_bytes']['total'] / 2**40:.1f} TiB"
    assert size in result.stderr and "does not fit" in gimlet("plan", "tiny.lua", HUGE).stdout
    assert size in gimlet.error(*TRAIN, HUGE, status=1)
    assert not run.exists()


def first_stop(values, evaluations, min_improvement):
    """The rule, written out again. Higher is better. Gives the number of evaluations made."""
    for count in range(evaluations + 1, len(values) + 1):
        reference, *recent = values[count - evaluations - 1 : count]
        if not any(value - reference > min_improvement for value in recent):
            return count
    return None


@pytest.mark.parametrize(("metric", "sign", "margin"), [("loss", -1, 0), ("loss", -1, 0.02), ("accuracy", 1, 0)])
def test_early_stopping_follows_the_rule_across_restarts(gimlet, run, metric, sign, margin):
    common = ("tiny.lua", "STEPS=90", "LR=0.1", "train.eval_every=3", "train.log_every=7")
    gimlet("train", *common, "-o", "full")
    values = [sign * line[metric] for line in metrics(gimlet.folder / "full", "eval")]
    last = 3 * first_stop(values, 2, margin)
    hook = f'train.hooks=[early_stopping{{metric="{metric}", evaluations=2, min_improvement={margin}}}]'
    summary = gimlet.json("train", *common, hook, "-o", "unbroken")
    assert (summary["status"], summary["step"]) == ("early_stopped", last)
    for step in range(last - 7, last):
        assert gimlet.json("train", *common, hook, "-o", "run", "--stop-at", step)["status"] == "stopped"
    for _ in range(2):
        assert gimlet.json("train", *common, hook, "-o", "run")["status"] == "early_stopped"
    assert_same_run(run, gimlet.folder / "unbroken")
    assert [(line["step"], line["split"]) for line in metrics(run)[-2:]] == [(last, "train"), (last, "eval")]
    assert gimlet.json("train", *common, "-o", "run", "--allow-changes")["step"] == 90


def test_the_evaluation_at_an_earlier_end_does_not_count_for_early_stopping(gimlet, run):
    flat = (*TRAIN, "LR=0", "train.moving_average=0", "train.hooks=[early_stopping{evaluations=2}]")
    gimlet(*flat, "STEPS=7")
    assert gimlet.json(*flat, "STEPS=50")["step"] == 15


def test_early_stopping_that_cannot_work_is_refused(gimlet, run):
    message = gimlet.error(*TRAIN, 'train.hooks=[early_stopping{metric="acuracy"}]')
    assert "train.hooks.1.metric" in message and "did you mean 'accuracy'" in message
    assert "needs train.eval_data" in gimlet.error(*TRAIN, "train.hooks=[early_stopping{}]", "train.eval_data=none")
    assert "needs train.eval_every" in gimlet.error(*TRAIN, "train.hooks=[early_stopping{}]", "train.eval_every=0")
    assert not run.exists()


@pytest.mark.parametrize("cadence", [0, 1])
def test_divergence_leaves_the_last_good_checkpoint(gimlet, run, cadence):
    command = (*TRAIN, "train.keep=1", "train.eval_every=0", f"train.checkpoint_every={cadence}")
    gimlet(*command, "train.optimizer=sgd{lr=0.1}", "--stop-at", 3)
    good = checkpoints(run)[0].read_bytes()
    result = gimlet(*command, "train.optimizer=sgd{lr=1e300}", "--allow-changes", "--json", status=1)
    summary = json.loads(result.stdout)
    assert summary["status"] == record(run)["status"] == "diverged"
    assert summary["step"] == (4 if cadence else 5) and "that of step 3" in result.stderr
    assert [path.read_bytes() for path in (run / "checkpoints").iterdir()] == [good]
    assert all(np.isfinite(line["loss"]) for line in metrics(run))
    assert gimlet.json(*command, "train.optimizer=sgd{lr=0.1}")["status"] == "finished"
    assert logged_steps(run, "train") == [2, 4, 6, 8, 10, 12]


def test_divergence_in_the_last_update_is_not_finished(gimlet, run):
    summary = gimlet.json(*TRAIN, "STEPS=1", "train.optimizer=sgd{lr=1e300}", status=1)
    assert summary["status"] == "diverged" and not checkpoints(run)


def test_plain_progress_and_quiet(gimlet, run):
    result = gimlet(*TRAIN)
    assert len(re.findall(r"^step +\d+/12  train  loss [\d.]+.* steps/s  \d+:\d\d left$", result.stderr, re.M)) == 6
    assert len(re.findall(r"^step +\d+/12  eval   loss [\d.]+, accuracy", result.stderr, re.M)) == 3
    assert result.stdout.startswith("finished at step 12\n") and "\033" not in result.stderr
    assert gimlet("train", "tiny.lua", "--quiet").stderr == ""


def on_a_terminal(gimlet, words, columns, no_color="1"):
    """Gives what the command wrote to its standard error."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {"TERM": "xterm", "NO_COLOR": no_color, "LC_ALL": "C"}
    shown = b""
    with gimlet.start(*words, stderr=theirs, stdout=subprocess.DEVNULL, env=env) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # A terminal ends with EIO.
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert process.returncode == 0
    return shown


def test_the_bar_has_tokens_a_second(gimlet):
    gimlet.write("tiny.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    assert re.search(rb"loss \S+ +[\d,]+ tokens/s  .* steps/s", on_a_terminal(gimlet, TRAIN, 100))


@pytest.mark.parametrize(("columns", "no_color"), [(100, ""), (100, "1"), (30, "1")])
def test_the_bar_on_a_terminal(gimlet, run, columns, no_color):
    shown = on_a_terminal(gimlet, TRAIN, columns, no_color)
    assert (b"\033" in shown) == (not no_color)
    frames = [frame for frame in re.sub(r"\033\[[\d;]*m", "", shown.decode()).split("\r") if "/12" in frame]
    bars = [frame for frame in frames if "  eval   " not in frame]
    assert bars and all(len(bar) < columns for bar in bars)
    assert columns < 100 or any(re.match(r"step +\d+/12 #+-+  loss .* steps/s .* left", bar) for bar in bars)


@pytest.mark.parametrize("words", [("train", "tiny.lua", "-o"), ("train", "tiny.lua", "--model_dir"), ("eval",)])
def test_a_url_is_no_folder(gimlet, run, words):
    assert "'gs://bucket/run': gimlet reads no URLs: mount it" in gimlet.error(*words, "gs://bucket/run")
    assert [path.name for path in gimlet.folder.iterdir()] == ["tiny.lua"]
