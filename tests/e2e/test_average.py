"""Averages of checkpoints, and exports of the best weights."""

import itertools
import json
import shutil

import numpy as np
import pytest
from ranks import mpirun, needs_mpi
from runs import (
    CLASSIFIER,
    LANGUAGE_MODEL,
    TEXT,
    arrays,
    checkpoints,
    flip_bit,
    metrics,
    saved_steps,
    snapshot,
    with_fault,
)

TRAIN = ("train", "tiny.lua", "-o", "run")
EVERY_STEP = ("train.checkpoint_every=1", "train.keep=0")
AVERAGE = ("checkpoint", "average")


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


def assert_is_mean(path, sources):
    got, stored = arrays(path), [arrays(source) for source in sources]
    assert got.keys() == stored[-1].keys()
    for name in got.keys() - {"state"}:
        expected = stored[-1][name]
        if name.startswith(("params/", "average/")):
            expected = np.mean([each[name] for each in reversed(stored)], 0, np.float64).astype(np.float32)
        assert (got[name].dtype, got[name].shape) == (expected.dtype, expected.shape), name
        assert got[name].tobytes() == expected.tobytes(), name


def test_a_run_stands_for_its_newest_eight(gimlet, run):
    gimlet(*TRAIN, *EVERY_STEP)
    result = gimlet.json(*AVERAGE, "run")
    assert result == {"path": str(run / "avg/checkpoints/step-00000012.h5"), "step": 12, "steps": [*range(5, 13)]}
    assert_is_mean(result["path"], checkpoints(run)[-8:])
    assert gimlet.json("checkpoint", "inspect", "run/avg")["eval"] == {}
    flip_bit(checkpoints(run)[-1], "params/head/weight")
    assert "checksum" in gimlet(*AVERAGE, "run", "--last", 2).stderr
    assert saved_steps(run / "avg") == [11]
    assert_is_mean(checkpoints(run / "avg")[0], checkpoints(run)[-3:-1])


def test_a_list_in_any_order_with_tensors_of_several_pieces(gimlet, run):
    gimlet(*TRAIN, *EVERY_STEP, "STEPS=3", "WIDTH=50000", "train.optimizer=sgd{lr=LR}", "train.moving_average=0")
    first, _, third = checkpoints(run)
    assert "steps [1, 3]" in gimlet(*AVERAGE, third, first, "-o", "mean.h5").stdout
    assert_is_mean(gimlet.folder / "mean.h5", [first, third])


def test_the_mean_of_two_keeps_its_types_and_serves_infer_eval_and_resuming(gimlet, run):
    gimlet.write("tiny.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    gimlet(*TRAIN, *EVERY_STEP, "--stop-at", 2)
    gimlet(*AVERAGE, "run", "-o", "mean")
    assert_is_mean(checkpoints(gimlet.folder / "mean")[0], checkpoints(run))
    assert len(gimlet("infer", "mean", input="the\n").stdout.splitlines()) == 1
    losses = [gimlet.json("eval", path)["eval"]["loss"] for path in (checkpoints(run)[1], "mean", checkpoints(run)[0])]
    assert losses[0] < losses[1] < losses[2]
    assert "resuming from step 2" in gimlet("train", "tiny.lua", "-o", "mean").stderr
    assert "is in the way" in gimlet.error(*AVERAGE, "run", "-o", "mean")


def test_what_cannot_be_averaged_is_refused_and_nothing_changes(gimlet, run):
    gimlet(*TRAIN)
    gimlet("train", "tiny.lua", "WIDTH=9", "-o", "wide")
    (gimlet.folder / "empty").mkdir()
    older, newer = checkpoints(run)
    before = snapshot(gimlet.folder)
    for words, message in [
        (("run", "-o", "run"), "would replace its own input"),
        (("run", "-o", "run/checkpoints"), "holds checkpoints"),
        (("run", "-o", "wide"), "is in the way"),
        ((older, newer, "-o", newer), "would replace its own input"),
        ((older, newer), "needs -o"),
        ((older, older, "-o", "mean"), "named twice"),
        ((older, newer, "-o", "mean", "--last", 2), "--last is for a run"),
        (("run", "wide", "-o", "mean"), "is a folder"),
        ((older, checkpoints(gimlet.folder / "wide")[0], "-o", "mean"), "differ in the shape of 'body/1/bias'"),
        (("run", "--last", 0), "--last"),
    ]:
        assert message in gimlet.error(*AVERAGE, *words)
    assert "has no checkpoint" in gimlet.error(*AVERAGE, "empty", status=1)
    assert snapshot(gimlet.folder) == before


@pytest.mark.parametrize(("count", "steps"), [(3, [4, 8, 12]), (5, [4, 8, 12]), (1, [12])])
def test_a_run_keeps_and_averages_its_last_checkpoints(gimlet, run, count, steps):
    options = (f"train.average_last_checkpoints={count}", "train.keep=1")
    gimlet(*TRAIN, *options, "--stop-at", 8)
    assert not (run / "avg").exists()
    gimlet(*TRAIN, *options)
    assert saved_steps(run) == steps
    assert_is_mean(checkpoints(run / "avg")[0], checkpoints(run))
    gimlet(*TRAIN, *options, "STEPS=13")
    assert saved_steps(run / "avg") == [13]


@pytest.mark.parametrize(("every", "steps"), [(4, [4, 8, 12]), (0, [12])])
def test_stops_do_not_change_the_average(gimlet, run, every, steps):
    options = ("train.average_last_checkpoints=3", f"train.checkpoint_every={every}")
    for stop in (5, 9, 10, 11):
        gimlet(*TRAIN, *options, "--stop-at", stop)
    gimlet(*TRAIN, *options)
    gimlet("train", "tiny.lua", *options, "-o", "unbroken")
    assert saved_steps(gimlet.folder / "unbroken") == steps
    assert checkpoints(run / "avg")[0].read_bytes() == checkpoints(gimlet.folder / "unbroken/avg")[0].read_bytes()


def test_an_average_of_too_few_is_warned_of(gimlet, run):
    gimlet(*TRAIN, "train.average_last_checkpoints=3", "--stop-at", 8)
    told = gimlet(*TRAIN, "train.average_last_checkpoints=3", "train.checkpoint_every=7").stderr
    assert "the average is of 1 in place of 3 checkpoints" in told


def exported_steps(run):
    return [int(path.stem.removeprefix("step-")) for path in sorted((run / "export").iterdir())]


def record_steps(run, name, sign):
    lines = metrics(run, "eval")
    return [e["step"] for i, e in enumerate(lines) if all(sign * e[name] > sign * old[name] for old in lines[:i])]


@pytest.mark.parametrize(("name", "sign", "keep"), [("loss", -1, 2), ("accuracy", 1, 0)])
def test_each_strict_record_is_exported_across_restarts(gimlet, run, name, sign, keep):
    command = (*TRAIN, f"train.export_on_best={name}", f"train.keep_exports={keep}", "train.eval_every=1", "LR=0.1")
    for step in (3, 10, 20, 30):
        gimlet(*command, "STEPS=30", "--stop-at", step)
    records = record_steps(run, name, sign)
    assert 2 < len(records) < 30 and exported_steps(run) == records[-keep:]
    best = run / f"export/step-{records[-1]:08}.h5"
    assert not any(path.startswith("optimizer/") for path in arrays(best))
    assert json.loads(arrays(best)["state"].item())["hooks"]["train"]["best"]["step"] == records[-1]
    assert gimlet.json("eval", "run/export")["eval"][name] == metrics(run, "eval")[records[-1] - 1][name]
    assert gimlet("infer", "run/export", input="1 0 1 0 0 1\n").stdout.strip() in "012"


def test_an_export_that_cannot_work_is_refused(gimlet, run):
    assert "did you mean 'accuracy'" in gimlet.error(*TRAIN, "train.export_on_best=acuracy")
    assert "needs train.eval_data" in gimlet.error(*TRAIN, "train.export_on_best=loss", "train.eval_data=none")


def products(run):
    return {str(path.relative_to(run)): path.read_bytes() for path in run.rglob("*.h5*")}


SMALL = ("train.model=classifier{}", "train.optimizer=sgd{lr=LR}", "train.moving_average=0", "STEPS=4", "LR=0.1")
PRODUCING = ("train.export_on_best=loss", "train.keep_exports=1", "train.eval_every=1", "train.checkpoint_every=2")


def test_a_kill_at_any_moment_leaves_the_same_exports_and_average(gimlet, run):
    command = (*TRAIN, *SMALL, *PRODUCING, "train.average_last_checkpoints=2")
    gimlet(*command)
    expected = products(run)
    assert len(expected) == 4 and len(record_steps(run, "loss", -1)) == 4
    for at in itertools.count(1, 3):
        shutil.rmtree(run)
        if "fault in" not in with_fault(gimlet, "kill", at, *command)[2]:
            break
        saved = saved_steps(run)
        assert not saved or (run / f"export/step-{saved[-1]:08}.h5").exists()  # The best that a resume knows of.
        gimlet(*command)
        assert products(run) == expected
    assert at > 60


@needs_mpi
def test_ranks_export_and_average_whole_tensors(gimlet, run):
    mpirun(gimlet, 2, *TRAIN, "mesh.model=2", "STEPS=4", *PRODUCING, "train.average_last_checkpoints=2")
    assert_is_mean(checkpoints(run / "avg")[0], checkpoints(run))
    best = metrics(run, "eval")[exported_steps(run)[0] - 1]
    assert gimlet.json("eval", "run/export")["eval"]["loss"] == pytest.approx(best["loss"], rel=1e-5)
