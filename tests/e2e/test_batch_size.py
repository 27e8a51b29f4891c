"""The size of a batch and of an update, and the figures that a run gives of them."""

import json
import re

import numpy as np
import pytest
from pytorch.translation_cases import SOURCES, TARGETS, TRANSLATION, write_pairs
from ranks import MPI_ENV, mpirun, needs_mpi
from runs import CLASSIFIER, assert_same_run, bits, metrics, saved_steps
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = ("train", "tiny.lua", "-o", "run")
PAIRS = TRANSLATION + "train.steps, train.threads, train.log_every = 8, 1, 2\n"


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER + "train.accumulate = 1")
    gimlet.write("pairs.lua", PAIRS)
    write_pairs(gimlet.folder)
    return gimlet.folder / "run"


@pytest.mark.parametrize(("replicas", "batches"), [(1, 9), (4, 3), (8, 2)])
def test_the_batches_in_an_update_of_25000_tokens(gimlet, run, replicas, batches):
    sizes = ("batch.unit=tokens", f"batch.size={3072 * replicas}", "train.effective_batch_size=25000")
    plan = gimlet.json("plan", "pairs.lua", *sizes, "--ranks", replicas)
    assert (plan["batch_size"], plan["accumulate"]) == (3072 * replicas, batches)


def test_an_effective_size_is_accumulation(gimlet, run):
    gimlet(*TRAIN, "train.effective_batch_size=7")
    gimlet("train", "tiny.lua", "train.accumulate=3", "-o", "accumulated")
    assert bits(run) == bits(gimlet.folder / "accumulated")
    assert "leave train.accumulate at 1" in gimlet.error(*TRAIN, "train.effective_batch_size=7", "train.accumulate=2")


def test_eight_devices_with_one_partition_all_take_data(gimlet, run):
    assert "data 8 x model 1" in gimlet("plan", "tiny.lua", "train.num_devices=8", "mesh.model=1").stdout


WIDE = ('train.data=synthetic{shape={6},classes=3,examples=9999}|batch{size="auto"}', "WIDTH=200000")


def test_auto_is_about_the_largest_size_that_has_room(gimlet, run):
    plan = gimlet.json("plan", "tiny.lua", *WIDE, "--device-memory", 0.5)
    larger = gimlet.json("plan", "tiny.lua", *WIDE, f"train.data.batch.size={plan['batch_size'] * 17 // 16 + 1}")
    assert plan["memory_bytes"]["total"] <= 0.7 * 2**29 < larger["memory_bytes"]["total"]
    even = gimlet.json("plan", "tiny.lua", *WIDE, "--device-memory", 0.5, "train.effective_batch_size=1000")
    assert even["accumulate"] == -(-1000 // plan["batch_size"]) and even["batch_size"] == -(-1000 // even["accumulate"])
    assert gimlet.json("plan", "tiny.lua", *WIDE, "--device-memory", 80, "--ranks", 4)["batch_size"] == 4 * 512
    assert gimlet.json("plan", "tiny.lua", *WIDE, "--device-memory", 0.01)["fits"] is False
    assert gimlet.json("plan", "pairs.lua", "batch.unit=tokens", "batch.size=auto")["batch_size"] == 16384


def test_the_chosen_size_is_saved_and_kept(gimlet, run):
    auto = ("batch.size=auto", "eval/batch.size=auto")
    assert "chose train.data.batch.size=10" in gimlet("train", "tiny.lua", *auto, "-o", "unbroken").stderr
    gimlet(*TRAIN, *auto, "--stop-at", 5)
    values = gimlet.json("show", "run/config.lua")["values"]
    assert (values["train.data.batch.size"], values["train.eval_data.batch.size"]) == (10, 13)
    assert "chose train" not in gimlet(*TRAIN, *auto).stderr
    assert_same_run(run, gimlet.folder / "unbroken")
    gimlet("train", "run/config.lua", "-o", "again")
    assert bits(gimlet.folder / "again") == bits(run)
    assert gimlet.json("eval", "run", "EXAMPLES=20")["step"] == 12
    assert "needs a number here" in gimlet.error("eval", "run", "train.eval_data.batch.size=auto")
    assert 'or "auto"' in gimlet.error("plan", "tiny.lua", 'batch.size="all"')


@needs_mpi
def test_ranks_choose_one_size(gimlet, run):
    mpirun(gimlet, 2, *TRAIN, "batch.size=auto", "train.effective_batch_size=7", "--stop-at", 2)
    assert gimlet.json(*TRAIN, "batch.size=auto", "train.effective_batch_size=7")["step"] == 12
    assert gimlet.json("show", "run/config.lua")["values"]["train.data.batch.size"] == 8


def test_the_summary_is_of_this_start(gimlet, run):
    gimlet(*TRAIN, "train.log_every=1", "--stop-at", 5)
    summary = gimlet.json(*TRAIN, "train.log_every=1")
    lines = metrics(run, "train")[5:]
    assert summary["average_loss"] == pytest.approx(np.mean([line["loss"] for line in lines]), rel=1e-12)
    keys = ("last_loss", "last_learning_rate", "last_step", "num_steps")
    assert [summary[key] for key in keys] == [lines[-1]["loss"], lines[-1]["lr"], 12, 7]


def speeds(run):
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    tags = ("steps_per_sec", "words_per_sec/source", "words_per_sec/target")
    return [{event.step: event.value for event in board.Scalars(tag)} for tag in tags]


def assert_counts_tokens(run, steps):
    """The time cancels out of tokens a second over steps a second."""
    per_second, *sides = speeds(run)
    assert list(per_second) == steps
    for step in steps:
        rows = [(3 * (step - 2) + i) % len(SOURCES) for i in range(6)]
        expected = [sum(len(SOURCES[i]) for i in rows) / 2, sum(len(TARGETS[i]) + 1 for i in rows) / 2]
        assert [side[step] / per_second[step] for side in sides] == pytest.approx(expected, rel=1e-5)


def test_tokens_a_second_leave_out_padding_and_the_first_two_steps(gimlet, run):
    shown = gimlet("train", "pairs.lua", "-o", "run", "--stop-at", 4).stderr
    assert len(re.findall(r"train .* [\d,]+ source and [\d,]+ target tokens/s", shown)) == 1
    first = speeds(run)[0]
    gimlet("train", "pairs.lua", "-o", "run")
    assert_counts_tokens(run, [4, 8])
    assert speeds(run)[0][4] == first[4]
    assert "sec" not in json.dumps(metrics(run))


@needs_mpi
@pytest.mark.parametrize("model", [1, 2])
def test_tokens_are_counted_once_over_all_ranks(gimlet, run, model):
    command = ("train", "pairs.lua", "-o", "run", "train.steps=4", f"mesh.model={model}")
    assert "target tokens/s" in gimlet(*command, "train.num_devices=2", env=MPI_ENV).stderr
    assert_counts_tokens(run, [4])


@needs_mpi
def test_a_flat_metric_stops_two_ranks_cleanly(gimlet, run):
    flat = ("LR=0", "train.moving_average=0", "train.eval_every=1", "train.hooks=[early_stopping{evaluations=2}]")
    assert json.loads(mpirun(gimlet, 2, *TRAIN, *flat, "--json").stdout)["status"] == "early_stopped"
    assert saved_steps(run) == [3]
