"""A large state is copied, and written while training goes on. All that holds for any other save holds for it."""

import itertools
import json
import resource
import shutil
import signal
from pathlib import Path

import pytest
from conftest import SANITIZED
from ranks import MPI_ENV, needs_mpi
from runs import CLASSIFIER, assert_same_run, checkpoints, held, metrics, record, saved_steps, wait_until, with_fault

# 160 bytes of state for each unit of width, which makes just over the 16 MiB at which copying starts.
STATE_BYTES = 160 * 110000
LARGE = ("train", "large.lua", "WIDTH=110000", "train.accumulate=1", "train.log_every=1", "train.eval_every=0")
TRAIN = (*LARGE, "STEPS=6", "train.checkpoint_every=2", "train.keep=1", "-o", "run")


@pytest.fixture
def run(gimlet):
    gimlet.write("large.lua", CLASSIFIER)
    yield gimlet.folder / "run"
    for path in gimlet.folder.rglob("*.h5"):
        path.unlink()


@pytest.fixture
def unbroken(gimlet, run):
    gimlet(*TRAIN)
    return run.rename(gimlet.folder / "unbroken")


def holding_save(gimlet, number, *args, **options):
    return held(gimlet, number, *args, settings=MPI_ENV, **options)


def wait_for_step(run, step, process):
    wait_until(lambda: f'"step": {step},' in (run / "metrics.jsonl").read_text(), process)


@pytest.mark.parametrize("extra", [["train.threads=3"], pytest.param(["train.num_devices=2"], marks=needs_mpi)])
def test_training_goes_on_and_the_file_has_the_state_of_its_own_step(gimlet, run, extra):
    command = (*TRAIN, "train.keep=0", *extra)
    gimlet(*command, "--stop-at", 2, env=MPI_ENV)  # The last save of a start is made in place.
    in_place = run.rename(gimlet.folder / "in-place")
    with holding_save(gimlet, 1, *command) as process:
        wait_for_step(run, 4, process)
        assert saved_steps(run) == []
    assert process.returncode == 0 and saved_steps(run) == [2, 4, 6]
    assert checkpoints(run)[0].read_bytes() == checkpoints(in_place)[0].read_bytes()


@needs_mpi
def test_a_state_that_is_split_over_ranks_is_saved_whole(gimlet, run):
    command = (*TRAIN, "WIDTH=240000", "train.keep=0", "train.num_devices=2", "mesh.model=2")
    gimlet(*command, "--stop-at", 2, env=MPI_ENV)
    in_place = run.rename(gimlet.folder / "in-place")
    gimlet(*command, "--stop-at", 3, env=MPI_ENV)
    assert checkpoints(run)[0].read_bytes() == checkpoints(in_place)[0].read_bytes()


def test_a_small_state_is_saved_in_place(gimlet, run):
    with holding_save(gimlet, 1, *TRAIN, "WIDTH=100000") as process:
        assert process.in_place
    assert process.returncode == 0


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer needs all the address space")
def test_with_no_room_for_a_copy_it_saves_in_place(gimlet, run, unbroken):
    with holding_save(gimlet, 1, *TRAIN, "--stop-at", 1) as process:
        used = int(Path(f"/proc/{process.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    shutil.rmtree(run)
    needed = gimlet.json("plan", *TRAIN[1:-2])["memory_bytes"]["total"]
    limit = int(max(used, needed)) + 2**20
    assert limit - used < 2 * STATE_BYTES
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))}
    with holding_save(gimlet, 1, *TRAIN, **options) as process:
        assert process.in_place
    assert process.returncode == 0
    assert_same_run(run, unbroken)


def test_the_old_checkpoint_stays_until_the_new_one_is_safe_and_a_signal_waits(gimlet, run):
    with holding_save(gimlet, 2, *TRAIN, "STEPS=1000") as process:
        assert not process.in_place
        wait_for_step(run, 6, process)
        process.send_signal(signal.SIGTERM)
        assert saved_steps(run) == [2] and record(run)["status"] == "running"
    assert process.returncode == 128 + signal.SIGTERM
    assert saved_steps(run) == [metrics(run)[-1]["step"]] and not list(run.rglob("*.tmp"))


def test_a_kill_or_a_full_disk_anywhere_loses_nothing(gimlet, run, unbroken):
    kinds = itertools.cycle(["kill", "full"])
    for at in itertools.count(30, 23):
        kind = next(kinds)
        status, stdout, stderr = with_fault(gimlet, kind, at, *TRAIN, "--json")
        if "fault in" not in stderr:
            break
        if kind == "full":
            assert status == 1 and "No space left on device" in json.loads(stdout)["error"], stderr
            assert (record(run)["status"] == "failed" or "run.json" in stderr) and not list(run.rglob("*.tmp"))
        assert "warning" not in gimlet(*TRAIN).stderr
        assert_same_run(run, unbroken)
        assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-00000006.h5"]
        shutil.rmtree(run)
    assert at > 150


def test_a_failed_write_ends_the_run_before_the_next_save_is_due(gimlet, run):
    command = (*TRAIN, "STEPS=1000000", "train.checkpoint_every=500", "train.log_every=0")
    gimlet(*command, "--stop-at", 1)
    options = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))}
    summary = gimlet.json(*command, status=1, **options)
    assert "step-00000500.h5" in summary["error"] and "File too large" in summary["error"]
    assert summary["step"] < 1000 and saved_steps(run) == [1]


def test_exports_and_the_average_are_those_of_a_run_that_saves_in_place(gimlet, run):
    extra = ("train.eval_every=1", "train.export_on_best=loss", "train.keep_exports=1")
    command = (*TRAIN, *extra, "train.average_last_checkpoints=2")
    for step in (2, 4, 6):
        gimlet(*command, "--stop-at", step)
    in_place = run.rename(gimlet.folder / "in-place")
    gimlet(*command)
    files = sorted(path.relative_to(in_place) for path in in_place.rglob("*.h5"))
    assert {path.parts[0] for path in files} == {"avg", "checkpoints", "export"}
    assert sorted(path.relative_to(run) for path in run.rglob("*.h5")) == files
    assert all((run / path).read_bytes() == (in_place / path).read_bytes() for path in files)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_copy_that_is_not_finite_is_not_saved(gimlet, run, threads):
    gimlet(*TRAIN, "--stop-at", 1)
    summary = gimlet.json(*TRAIN, "LR=1e39", f"train.threads={threads}", "--allow-changes", status=1)
    assert "step 2: the weights or the optimizer's state are no longer finite" in summary["error"]
    assert saved_steps(run) == [1]
