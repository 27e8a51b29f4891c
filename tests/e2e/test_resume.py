"""However a run is interrupted, starting it again ends with the bits of an unbroken one."""

import itertools
import json
import random
import resource
import shlex
import shutil
import signal
import subprocess
import time

import h5py
import pytest
from runs import (
    CLASSIFIER,
    FROM_FILES,
    LANGUAGE_MODEL,
    TEXT,
    arrays,
    assert_same_run,
    bits,
    checkpoints,
    fault_environment,
    flip_bit,
    logged_steps,
    metrics,
    record,
    saved_steps,
    snapshot,
    wait_until,
    with_fault,
    write_idx,
)

TRAIN = ("train", "tiny.lua", "-o", "run")
ENDLESS = (*TRAIN, "STEPS=1000000000", "train.checkpoint_every=0", "train.eval_every=0", "--quiet")


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


@pytest.fixture
def unbroken(gimlet, run):
    gimlet("train", "tiny.lua", "-o", "unbroken")
    return gimlet.folder / "unbroken"


def has_logged(run):
    log = run / "metrics.jsonl"
    return lambda: log.exists() and log.stat().st_size > 0


def test_stopping_at_every_step_leaves_no_trace(gimlet, run, unbroken):
    for step in range(1, 12):
        summary = gimlet.json(*TRAIN, "--stop-at", step)
        assert (summary["status"], summary["step"], saved_steps(run)[-1]) == ("stopped", step, step)
        assert metrics(run) == [line for line in metrics(unbroken) if line["step"] <= step]
    assert gimlet.json(*TRAIN, "--stop-at", 3)["step"] == 11
    assert gimlet.json(*TRAIN, "--stop-at", 99)["status"] == "finished"
    assert_same_run(run, unbroken)


def test_a_language_model_with_prefetching_resumes(gimlet):
    gimlet.write("lm.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    gimlet("train", "lm.lua", "-o", "unbroken")
    gimlet("train", "lm.lua", "-o", "run", "--stop-at", 4)
    gimlet("train", "lm.lua", "-o", "run")
    assert_same_run(gimlet.folder / "run", gimlet.folder / "unbroken")


def test_kill_at_every_call_that_changes_a_file(gimlet, run):
    command = (*TRAIN, "STEPS=6", "train.keep=1", "train.optimizer=sgd{lr=0.1}", "train.moving_average=0")
    gimlet(*command)
    unbroken = run.rename(gimlet.folder / "unbroken")
    struck = set()
    for at in itertools.count(1):
        status, _, stderr = with_fault(gimlet, "kill", at, *command)
        if "fault in" not in stderr:
            break
        assert status == -signal.SIGKILL
        struck.add(stderr.split("fault in ")[1].split()[0])
        assert "warning" not in gimlet(*command).stderr
        assert_same_run(run, unbroken)
        assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-00000006.h5"]
        assert not list(run.rglob("*.tmp"))
        assert record(run)["status"] == "finished"
        shutil.rmtree(run)
    assert struck >= {"mkdir", "write", "pwrite", "fdatasync", "fsync", "rename", "unlink"}


def test_kills_one_after_another_while_resuming(gimlet, run, unbroken):
    for at in itertools.count(1, 3):
        before = saved_steps(run)[-1:]
        status, _, _ = with_fault(gimlet, "kill", at, *TRAIN)
        assert saved_steps(run)[-1:] >= before
        if status != -signal.SIGKILL:
            break
    assert status == 0 and at > 20
    assert_same_run(run, unbroken)


def test_a_full_disk_at_any_call_is_reported_and_loses_nothing(gimlet, run):
    command = (*TRAIN, "STEPS=6", "train.keep=1", "train.optimizer=sgd{lr=0.1}", "train.moving_average=0", "--json")
    gimlet(*command)
    unbroken = run.rename(gimlet.folder / "unbroken")
    gimlet(*command, "--stop-at", 4)
    stopped = run.rename(gimlet.folder / "stopped")
    failures = 0
    for at in itertools.count(1):
        shutil.copytree(stopped, run)
        status, stdout, stderr = with_fault(gimlet, "full", at, *command)
        if "fault in" not in stderr:
            break
        if "fault in mkdir" not in stderr:  # The folders are there already.
            assert status == 1 and "No space left on device" in stderr, stderr
            assert "No space left on device" in json.loads(stdout)["error"]
            failures += 1
        assert saved_steps(run) and "warning" not in gimlet(*command).stderr
        assert_same_run(run, unbroken)
        shutil.rmtree(run)
    assert failures > 20


def test_a_file_size_limit_fails_the_run_and_keeps_the_checkpoint(gimlet, run, unbroken):
    gimlet(*TRAIN, "--stop-at", 2)
    limit = checkpoints(run)[0].stat().st_size // 2
    summary = gimlet.json(*TRAIN, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2))
    assert summary["status"] == record(run)["status"] == "failed" and "File too large" in summary["error"]
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-00000002.h5"]
    gimlet(*TRAIN)
    assert_same_run(run, unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGKILL])
def test_a_signal_from_outside(gimlet, run, number):
    with gimlet.start(*ENDLESS, "--json", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)) as process:
        try:
            wait_until(has_logged(run), process)
            process.send_signal(number)
            stdout, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    if number == signal.SIGKILL:
        step = 0
    else:
        summary = json.loads(stdout)
        step = summary["step"]
        assert (process.returncode, summary["status"], saved_steps(run)) == (128 + number, "stopped", [step])
    gimlet(*ENDLESS, "--stop-at", step + 5)
    resumed = run.rename(gimlet.folder / "resumed")
    gimlet(*ENDLESS, "--stop-at", step + 5)
    assert_same_run(resumed, run)


def test_under_nohup_a_hangup_changes_nothing(gimlet, run):
    env = fault_environment(gimlet, "signal", 30, FAULT_SIGNAL=f"{signal.SIGHUP:d}")
    done = gimlet(*TRAIN, env=env, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert "fault in" in done.stderr and record(run)["status"] == "finished"


def test_a_signal_at_any_stage_of_a_run(gimlet, run, unbroken):
    stops = set()
    for at in itertools.count(1, 11):
        status, stdout, stderr = with_fault(gimlet, "signal", at, *TRAIN, "--json", FAULT_SIGNAL=f"{signal.SIGTERM:d}")
        if "fault in" not in stderr:
            break
        summary = json.loads(stdout)
        assert (status, summary["status"]) in [(143, "stopped"), (0, "finished")]
        assert ([0] + saved_steps(run))[-1] == summary["step"]
        stops.add(summary["step"])
        gimlet(*TRAIN)
        assert_same_run(run, unbroken)
        shutil.rmtree(run)
    assert stops >= {0, 4, 8, 12}


def test_a_second_interrupt_does_not_wait_for_the_step(gimlet, run):
    with gimlet.start(*TRAIN, "EXAMPLES=1000000000000", "train.eval_every=2") as process:  # An endless evaluation.
        try:
            wait_until(has_logged(run), process)
            wait_until(lambda: process.send_signal(signal.SIGINT) or time.sleep(0.1) or process.poll(), process)
        finally:
            process.kill()
    assert process.returncode == 130 and not checkpoints(run)


def test_a_folder_has_one_writer_and_any_number_of_readers(gimlet, run):
    with gimlet.start(*TRAIN, "STEPS=1000000000", "train.checkpoint_every=1", "train.keep=1", "--quiet") as process:
        try:
            wait_until(lambda: checkpoints(run), process)
            assert "is in use" in gimlet.error(*TRAIN, status=1)
            for _ in range(10):
                assert gimlet("eval", "run", "--quiet").stderr == ""
        finally:
            process.kill()


def test_the_printed_command_resumes_a_run_without_a_name(gimlet, unbroken):
    odd = gimlet.folder / "it's a $folder é"
    odd.mkdir()
    result = gimlet("train", "../tiny.lua", "--stop-at", 3, "--quiet", cwd=odd)
    (run,) = (odd / "runs").iterdir()
    assert run.name.startswith("tiny-")
    command = result.stderr.removeprefix("to resume: ")
    assert shlex.split(command)[1:] == ["train", f"{run}/config.lua", "-o", str(run)]
    (gimlet.folder / "tiny.lua").unlink()
    subprocess.run(["sh", "-c", command], cwd="/", env=gimlet.env, check=True, capture_output=True)
    assert bits(run) == bits(unbroken) and metrics(run) == metrics(unbroken)
    assert gimlet.json("eval", run, "EXAMPLES=7") != gimlet.json("eval", run)  # It still has its macros.


def test_resuming_from_the_saved_config_keeps_the_macros(gimlet, run):
    with_fault(gimlet, "kill", 40, *TRAIN)
    assert (run / "config.lua").exists() and not checkpoints(run)
    gimlet("train", "run/config.lua", "-o", "run", "train.steps=7")
    assert gimlet.json("eval", "run", "EXAMPLES=7")["step"] == 7


def test_the_saved_config_repeats_the_run_after_files_and_environment_changed(gimlet):
    gimlet.write("base.lua", FROM_FILES)
    gimlet.write("top.lua", 'include "base.lua"\nWIDTH = 5')
    write_idx(gimlet, "train", 10)
    write_idx(gimlet, "test", 7)
    gimlet("train", "top.lua", "train.seed=3", "-o", "first", env={"RATE": "0.03"})
    gimlet.write("base.lua", FROM_FILES.replace("size = 4", "size = 2"))
    gimlet.write("top.lua", 'include "base.lua"')
    first, again = gimlet.folder / "first", gimlet.folder / "again"
    gimlet("train", first / "config.lua", "-o", again, env={"RATE": "0.5"}, cwd=first)
    assert bits(again) == bits(first) and metrics(again) == metrics(first)
    assert metrics(again, "train")[0]["lr"] == pytest.approx(0.03)


def test_a_finished_run_only_prints_its_summary(gimlet, run):
    first = gimlet.json(*TRAIN)
    before = snapshot(run)
    assert gimlet.json(*TRAIN) == first
    assert "train.steps: 12 -> 5" in gimlet(*TRAIN, "STEPS=5").stderr
    assert snapshot(run) == before


def test_more_steps_go_on_from_a_finished_run(gimlet, run, unbroken):
    gimlet(*TRAIN, "STEPS=7")
    assert "resuming from step 7" in gimlet(*TRAIN).stderr
    extra = [line for line in metrics(run) if line["step"] == 7]
    assert [line["split"] for line in extra] == ["train", "eval"]
    assert [line for line in metrics(run) if line["step"] != 7] == metrics(unbroken)
    assert checkpoints(run)[-1].read_bytes() == checkpoints(unbroken)[-1].read_bytes()


def test_fewer_steps_finish_a_stopped_run_where_it_is(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 7)
    summary = gimlet.json(*TRAIN, "STEPS=7")
    assert (summary["status"], logged_steps(run, "train"), logged_steps(run, "eval")) == (
        "finished",
        [2, 4, 6, 7],
        [5, 7],
    )


def test_a_run_past_its_steps_says_so(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 7)
    assert "already past train.steps" in gimlet(*TRAIN, "STEPS=3").stderr
    assert (record(run)["status"], saved_steps(run)) == ("finished", [4, 7])


def test_cadences_and_evaluation_data_may_change(gimlet, run, unbroken):
    gimlet(*TRAIN, "--stop-at", 6)
    gimlet(*TRAIN, "train.log_every=3", "train.eval_every=0", "train.keep=1", "EXAMPLES=4", "train.device=cpu")
    assert (logged_steps(run, "train"), saved_steps(run)) == ([2, 4, 6, 9, 12], [12])
    assert {**bits(run), "state": None} == {**bits(unbroken), "state": None}
    assert gimlet.json("show", "run/config.lua")["values"]["train.log_every"] == 3


def test_other_changes_are_refused_with_the_difference(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 6)
    before = snapshot(run)
    message = gimlet.error(*TRAIN, "LR=0.5", "train.seed=1", "train.keep=7")
    assert "0.01 -> 0.5" in message and "train.seed: 0 -> 1" in message and "--allow-changes" in message
    assert "train.keep" not in message
    message = gimlet.error(*TRAIN, "WIDTH=9", "--allow-changes")
    assert " 8] in the checkpoint" in message and " 9] in the model" in message
    assert snapshot(run) == before
    gimlet(*TRAIN, "LR=0.5", "--allow-changes")
    assert [line["lr"] for line in metrics(run, "train")] == pytest.approx([0.01] * 3 + [0.5] * 3)


def test_an_edit_of_the_saved_config_counts_as_a_change(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 6)
    gimlet.write("run/config.lua", (run / "config.lua").read_text() + "\ntrain.seed = 4\n")
    assert "train.seed: 0 -> 4" in gimlet.error("train", "run/config.lua", "-o", "run")


def test_another_optimizer_starts_afresh_on_the_same_weights(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 6, "train.optimizer=sgd{lr=0.1}", "train.moving_average=0")
    before = arrays(checkpoints(run)[-1])
    assert "starts afresh" in gimlet(*TRAIN, "LR=0", "--allow-changes").stderr
    after = arrays(checkpoints(run)[-1])
    for name in (name for name in before if name.startswith("params/")):
        assert (after[name] == before[name]).all()
        assert after[name.replace("params/", "average/")] == pytest.approx(before[name], rel=1e-5)


def test_changed_data_files_are_reported(gimlet):
    command = ("train", gimlet.write("files.lua", FROM_FILES), "-o", "run")
    write_idx(gimlet, "train", 10)
    write_idx(gimlet, "test", 7)
    gimlet(*command, "--stop-at", 2)
    write_idx(gimlet, "test", 7, salt=1)
    assert "test-images' has changed" in gimlet(*command, "--stop-at", 4).stderr
    write_idx(gimlet, "train", 10, salt=1)
    before = snapshot(gimlet.folder)
    message = gimlet.error(*command)
    assert "train-images' has changed" in message and "labels" not in message and "test-images" not in message
    assert snapshot(gimlet.folder) == before
    assert "train-images' has changed" in gimlet(*command, "--allow-changes").stderr


def test_another_vocabulary_of_the_same_size_is_never_accepted(gimlet):
    command = ("train", gimlet.write("lm.lua", LANGUAGE_MODEL), "-o", "run")
    gimlet.write("text.txt", TEXT)
    gimlet(*command, "--stop-at", 2)
    gimlet.write("text.txt", TEXT.replace("x", "q"))
    assert "another vocabulary" in gimlet.error(*command, "--allow-changes")


DAMAGE = {
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "empty": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "flipped weight": lambda path: flip_bit(path, next(name for name in arrays(path) if name.startswith("params/"))),
    "flipped config": lambda path: flip_bit(path, "config"),
    "misnamed": lambda path: shutil.copy(checkpoints(path.parents[1])[0], path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_set_aside(gimlet, run, unbroken, damage):
    gimlet(*TRAIN)
    last = checkpoints(run)[-1]
    for name in ("step-00000012.h5.damaged", "step-00000012.h5.damaged-2"):
        DAMAGE[damage](last)
        damaged = last.read_bytes()
        stderr = gimlet(*TRAIN).stderr
        assert "warning" in stderr and name in stderr and "resuming from step 8" in stderr
        assert last.with_name(name).read_bytes() == damaged
        assert_same_run(run, unbroken)


def test_with_every_checkpoint_damaged_the_run_starts_again(gimlet, run, unbroken):
    gimlet(*TRAIN, "--stop-at", 9)
    for path in checkpoints(run):
        DAMAGE["cut off"](path)
    assert "starts again" in gimlet(*TRAIN).stderr
    assert len(list(run.glob("checkpoints/*.damaged"))) == 2
    assert_same_run(run, unbroken)


def test_no_flipped_bit_and_no_cut_goes_unnoticed(gimlet, run):
    """Anywhere in the file, HDF5's own structures included."""
    gimlet(*TRAIN)
    whole, draw = checkpoints(run)[-1].read_bytes(), random.Random(0)
    for at in draw.sample(range(len(whole)), 600):
        gimlet.write(f"bad/flip-{at}", whole[:at] + bytes([whole[at] ^ 1 << draw.randrange(8)]) + whole[at + 1 :])
    for size in draw.sample(range(len(whole)), 100):
        gimlet.write(f"bad/cut-{size}", whole[:size])
    leaks = gimlet.write("leaks.txt", "leak:libhdf5\nleak:H5FL__malloc\n")  # It loses what it fails to read.
    options = {"status": 1, "env": {"LSAN_OPTIONS": f"suppressions={leaks}"}}
    verdicts = gimlet.json("checkpoint", "verify", *(gimlet.folder / "bad").iterdir(), **options)["checkpoints"]
    assert len(verdicts) == 700
    assert [each for each in verdicts if each["ok"] or "is damaged" not in each["error"]] == []


def test_a_read_error_sets_nothing_aside(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 9)
    before = snapshot(run)
    leaks = gimlet.write("leaks.txt", "leak:H5FL__malloc\n")  # HDF5 loses an object's header that it fails to read.
    for at in itertools.count(1, 2):
        status, _, stderr = with_fault(gimlet, "read", at, *TRAIN, LSAN_OPTIONS=f"suppressions={leaks}")
        if "fault in" not in stderr:
            break
        assert status == 1 and "Input/output error" in stderr and "damaged" not in stderr, stderr
        assert snapshot(run) == before
    assert at > 40


def test_a_newer_format_is_refused_and_left_alone(gimlet, run):
    gimlet(*TRAIN, "--stop-at", 9)
    with h5py.File(checkpoints(run)[-1], "r+") as file:
        file.attrs["format_version"] = 7
    before = snapshot(run)
    assert "format version 7" in gimlet.error(*TRAIN, status=1)
    assert "format version 7" in gimlet.error("eval", "run", status=1)
    assert snapshot(run) == before


@pytest.mark.parametrize(
    "tear",
    [
        lambda log: log + b'{"step": 11, "spl',
        lambda log: log + bytes(300),
        lambda log: log[:-1],
        lambda log: log[:-20],
        lambda log: b"".join(log.splitlines(keepends=True)[:-2]),
    ],
)
def test_a_torn_log_is_mended(gimlet, run, unbroken, tear):
    gimlet(*TRAIN, "--stop-at", 10)
    gimlet.write("run/metrics.jsonl", tear((run / "metrics.jsonl").read_bytes()))
    gimlet(*TRAIN)
    assert_same_run(run, unbroken)


def test_a_torn_line_of_evaluations_spoils_no_later_one(gimlet, run):
    gimlet(*TRAIN)
    log = gimlet.write("run/evaluations.jsonl", '{"step": 4, "wei')
    gimlet("eval", "run", "--from", 0)
    assert [json.loads(line)["step"] for line in log.read_text().splitlines()[1:]] == [8, 12]


def test_a_foreign_line_in_the_log_is_named_and_kept(gimlet, run, unbroken):
    gimlet(*TRAIN, "--stop-at", 10)
    gimlet.write("run/metrics.jsonl", "# mine\n" + (run / "metrics.jsonl").read_text())
    assert "metrics.jsonl:1:" in gimlet(*TRAIN).stderr
    assert (run / "metrics.jsonl").read_text() == "# mine\n" + (unbroken / "metrics.jsonl").read_text()


def test_the_checkpoints_alone_are_enough(gimlet, run, unbroken):
    gimlet(*TRAIN, "--stop-at", 6)
    for name in ("run.json", "config.lua", "sources/sources.json"):
        gimlet.write(f"run/{name}", "")
    assert "run.json' is missing or damaged" in gimlet(*TRAIN).stderr
    assert_same_run(run, unbroken)
    assert (run / "config.lua").read_text() == (unbroken / "config.lua").read_text()
