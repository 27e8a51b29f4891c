"""train.trace: a Chrome trace of a few steps, and a table of where their time went."""

import re

import pytest
from conftest import BINARY
from ranks import mpirun, needs_mpi
from runs import CLASSIFIER, LANGUAGE_MODEL, TEXT, bits, metrics
from traces import names, spans

EMULATOR = BINARY.parent / "tests/emulator"
TRAIN = ("train", "tiny.lua", "train.trace=true", "-o", "run")


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


def test_ops_lie_within_layers_phases_and_steps(gimlet, run):
    gimlet.write("tiny.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    table = gimlet(*TRAIN, "train.steps=20", "transformer.recompute=true").stderr
    row = spans(run)["rank 0"]
    assert names(row, "step") == [f"step {step}" for step in (11, 12, 13, 14)]
    first = [span for span in row if span["within"][:1] == ["step 11"]]
    assert names(first, "phase") == ["data", "forward", "backward", "recompute", "backward", "update"]
    around = [(span["name"], *span["within"][1:]) for span in first if span["cat"] == "op"]
    for phase, op in (("forward", "attention"), ("recompute", "attention"), ("backward", "attention_back")):
        assert (op, phase, "body", "body/1", "body/1/attention") in around

    shown = {name: (float(ms), float(share)) for name, ms, share in re.findall(r"(\S+) +([\d.]+) +([\d.]+)%", table)}
    for name in ("data", "forward", "backward", "update", "body", "body/1/attention", "dense"):
        microseconds = sum(span["dur"] for span in row if span["name"] == name)
        assert shown[name][0] == pytest.approx(microseconds / 4000, abs=0.002)
    assert sum(shown[phase][1] for phase in set(names(row, "phase"))) == pytest.approx(100, abs=0.3)


def test_it_changes_no_result_and_may_change_on_resume(gimlet, run):
    plain = gimlet.folder / "plain"
    gimlet("train", "tiny.lua", "-o", plain)
    gimlet("train", "tiny.lua", "-o", run, "--stop-at", 5)
    assert not (run / "trace.json").exists()
    gimlet(*TRAIN)
    assert (bits(run), metrics(run)) == (bits(plain), metrics(plain))
    row = spans(run)["rank 0"]
    assert names(row, "step") == [f"step {step}" for step in (9, 10, 11, 12)]
    assert names(row, "phase")[-2:] == ["data", "update"]  # An accumulated update is a job of its own.


def test_a_short_start_is_traced_as_far_as_it_goes(gimlet, run):
    assert gimlet.json(*TRAIN, "--stop-at", 2)["step_seconds"] > 0
    assert names(spans(run)["rank 0"], "step") == ["step 1", "step 2"]
    gimlet(*TRAIN, "STEPS=6", "LR=1e30", "--allow-changes", status=1)
    assert names(spans(run)["rank 0"], "step") == ["step 3", "step 4"]
    assert "ended before" in gimlet("train", "tiny.lua", "train.trace=true", "STEPS=30", "LR=1e30", status=1).stderr


@needs_mpi
def test_each_rank_has_a_row(gimlet, run):
    assert mpirun(gimlet, 3, *TRAIN).stderr.count("traced 4 steps") == 1
    rows = spans(run)
    assert sorted(rows) == ["rank 0", "rank 1", "rank 2"]
    for row in rows.values():
        assert names(row, "step") == [f"step {step}" for step in (9, 10, 11, 12)]
        assert {span["within"][1] for span in row if span["name"].endswith("_exchange")} == {"communication"}
    mpirun(gimlet, 3, "train", "tiny.lua", "-o", "plain")
    assert bits(run) == bits(gimlet.folder / "plain")


@pytest.mark.skipif(not (EMULATOR / "libgimlet-cuda.so").exists(), reason="built without a CUDA toolkit")
def test_a_gpu_is_timed_by_events(gimlet, run):
    """The emulator runs a kernel only when it is waited for, so the host's clock would see no time in the large one."""
    gimlet.env.update(LD_LIBRARY_PATH=str(EMULATOR), CUDA_VISIBLE_DEVICES="0")
    settings = ("train.device=cuda", "train.log_every=0", "train.eval_every=0", "STEPS=16", "WIDTH=2000")
    gimlet(*TRAIN, *settings)
    row = spans(run)["rank 0"]
    assert names(row, "step") == [f"step {step}" for step in (11, 12, 13, 14)]
    in_ops, in_steps = (sum(span["dur"] for span in row if span["cat"] == level) for level in ("op", "step"))
    assert in_ops > in_steps / 10
    gimlet("train", "tiny.lua", *settings, "-o", "plain")
    assert bits(run) == bits(gimlet.folder / "plain")
