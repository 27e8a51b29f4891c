"""Event files, as TensorBoard's own code reads them."""

import itertools
import math
import shutil
import time

import numpy as np
import pytest
from runs import CLASSIFIER, metrics, with_fault
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import api_pb2, metadata
from tensorboard.util.tensor_util import make_ndarray

TRAIN = ("train", "tiny.lua", "-o", "run")


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


def event_file(run):
    *earlier, path = sorted((run / "tensorboard").iterdir())
    assert not any(file.read_bytes() for file in earlier)
    return path


def scalars(run):
    """Every scalar in the file but the speeds, with nothing purged: (tag, step, value, time)."""
    events = LegacyEventFileLoader(str(event_file(run))).Load()
    return [
        (value.tag, event.step, value.simple_value, event.wall_time)
        for event in events
        for value in event.summary.value
        if value.HasField("simple_value") and value.tag != "steps_per_sec"
    ]


def logged(run):
    return [
        (f"{line['split']}/{name}", line["step"], float(np.float32(value)))
        for line in metrics(run)
        for name, value in line.items()
        if name not in ("step", "split")
    ]


def assert_mirrors_the_log(run):
    assert [scalar[:3] for scalar in scalars(run)] == logged(run) != []


def watch(run):
    return EventAccumulator(str(run / "tensorboard"), size_guidance={"tensors": 0}).Reload()


def hyperparameters(board):
    content = board.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    values = metadata.parse_session_start_info_plugin_data(content).hparams
    return {name: getattr(value, value.WhichOneof("kind")) for name, value in values.items()}


def end_status(board):
    content = board.PluginTagToContent("hparams").get(metadata.SESSION_END_INFO_TAG)
    return content and metadata.parse_session_end_info_plugin_data(content).status


def test_scalars_are_those_of_the_log_with_the_time_of_day(gimlet, run):
    before = time.time()
    gimlet(*TRAIN, "STEPS=300")
    assert_mirrors_the_log(run)
    times = [before, *(scalar[3] for scalar in scalars(run)), time.time()]
    assert times == sorted(times)
    board = watch(run)
    assert {"train/loss", "train/lr", "eval/loss", "eval/accuracy"} <= set(board.PluginTagToContent("scalars"))
    assert end_status(board) == api_pb2.STATUS_SUCCESS


def test_hyperparameters_are_the_macros_and_every_value(gimlet, run):
    gimlet.write("more.lua", 'NOTE, FAST, NOTHING = "naïve \\xff" .. ("x"):rep(200), true, nil')
    arguments = ("tiny.lua", "more.lua", "LR=0.003", f"train.seed={2**62 + 1}")
    gimlet("train", *arguments, "-o", run)
    shown, found = gimlet.json("show", *arguments), hyperparameters(watch(run))
    assert set(found) == {*shown["macros"], *shown["values"]}
    assert found["LR"] == found["train.optimizer.lr"] == 0.003 and found["WIDTH"] == 8
    assert found["NOTE"] == "naïve \ufffd" + "x" * 200 and found["FAST"] is True and found["NOTHING"] == "none"
    assert found["train.optimizer"] == "adamw" and found["train.model.body.hidden"] == "[8]"
    assert found["train.seed"] == str(2**62 + 1)  # A double would round it.


def test_a_resumed_run_keeps_its_times_and_takes_its_new_values(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 6)
    first, name = scalars(run), event_file(run).name
    assert end_status(watch(run)) is None
    gimlet(*TRAIN, "STEPS=14")
    assert_mirrors_the_log(run)
    assert scalars(run)[: len(first)] == first and event_file(run).name > name
    assert hyperparameters(watch(run))["train.steps"] == 14


def test_a_tensorboard_that_watches_a_run_go_back_shows_each_step_once(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 10)
    board = watch(run)
    (run / "checkpoints/step-00000010.h5").unlink()
    gimlet(*TRAIN, "LR=0.1", "--allow-changes")
    seen = [("train/loss", e.step, make_ndarray(e.tensor_proto).item()) for e in board.Reload().Tensors("train/loss")]
    assert seen == [scalar for scalar in logged(run) if scalar[0] == "train/loss"]
    assert [step for _, step, _ in seen] == [2, 4, 6, 8, 10, 12]


def test_a_kill_at_any_stage_leaves_each_step_once(gimlet, run):
    command = (*TRAIN, "STEPS=6", "train.optimizer=sgd{lr=0.1}", "train.moving_average=0")
    gimlet(*command, "--stop-at", 3)
    stopped = run.rename(gimlet.folder / "stopped")
    for at in itertools.count(1, 5):
        shutil.copytree(stopped, run)
        if "fault in" not in with_fault(gimlet, "kill", at, *command)[2]:
            break
        assert sum(path.stat().st_size > 0 for path in run.glob("tensorboard/*tfevents*")) <= 1
        gimlet(*command)
        assert_mirrors_the_log(run)
        assert end_status(watch(run)) == api_pb2.STATUS_SUCCESS
        shutil.rmtree(run)
    assert at > 20


@pytest.mark.parametrize("damage", ["cut", "zeros", "flipped", "gone"])
def test_a_damaged_file_is_written_again(gimlet, run, damage):
    gimlet(*TRAIN, "--stop-at", 8)
    path = event_file(run)
    content = path.read_bytes()
    changed = {"cut": content[:-70], "zeros": bytes(len(content)), "flipped": content[:-60] + b"\xff" + content[-59:]}
    path.write_bytes(changed[damage]) if damage in changed else shutil.rmtree(path.parent)
    gimlet(*TRAIN)
    assert_mirrors_the_log(run)
    times = [scalar[3] for scalar in scalars(run)]
    assert times == sorted(times) and times[0] > time.time() - 3600


def test_a_long_log_is_copied_whole_and_other_files_stay(gimlet, run):
    command = (*TRAIN, "STEPS=2000", "train.log_every=1", "train.eval_every=0", "train.checkpoint_every=0")
    gimlet(*command, "--stop-at", 1990)
    other = gimlet.write("run/tensorboard/events.out.tfevents.1700000000.other.1.0", "theirs")
    gimlet(*command)
    assert other.read_text() == "theirs"
    other.unlink()
    assert_mirrors_the_log(run)


def test_a_diverged_run_is_a_failure(gimlet, run):
    gimlet(*TRAIN, "train.optimizer=sgd{lr=1e30}", "train.log_every=1", status=1)
    assert end_status(watch(run)) == api_pb2.STATUS_FAILURE
    assert math.isfinite(scalars(run)[0][2])
