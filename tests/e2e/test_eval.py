"""`gimlet eval` on a range of checkpoints, and following a run."""

import contextlib
import fcntl
import json
import signal

import pytest
from ranks import launched, mpirun, needs_mpi
from runs import CLASSIFIER, assert_same_run, checkpoints, flip_bit, metrics, saved_steps, snapshot, wait_until
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

TRAIN = ("train", "tiny.lua", "train.checkpoint_every=2", "train.eval_every=2", "train.keep=0")
ENDLESS = ("train", "tiny.lua", "STEPS=100000000", "train.log_every=0", "train.eval_every=0", "-q", "-o", "run")


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


@pytest.fixture
def finished(gimlet, run):
    gimlet(*TRAIN, "-o", "run")
    return run


@contextlib.contextmanager
def started(gimlet, *args):
    with gimlet.start(*args) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(process):
    stdout, stderr = process.communicate(timeout=120)
    return process.returncode, json.loads(stdout), stderr


def steps(document):
    return [one["step"] for one in document["evaluations"]]


def kept(run):
    path = run / "evaluations.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def assert_as_in_training(run, evaluations):
    logged = {line.pop("step"): line for line in metrics(run, "eval")}
    assert evaluations
    for one in evaluations:
        assert one["eval"] | {"split": "eval"} == logged[one["step"]]


@pytest.mark.parametrize(
    ("flags", "expected", "warning"),
    [
        ("--from 0", [2, 4, 6, 8, 10, 12], ""),
        ("--from 4 --to 8", [4, 6, 8], ""),
        ("--from 2 --to 11 --every 4", [2, 6, 10], ""),
        ("--every 4", [4, 8, 12], ""),
        ("--to 5", [2, 4], ""),
        ("--from 6 --every 3", [6, 12], "no usable checkpoint at step 9\n"),
        ("--from 10 --to 21 --every 2", [10, 12], "at step 14, nor up to step 20\n"),
    ],
)
def test_a_range_gives_what_training_measured(gimlet, finished, flags, expected, warning):
    done = gimlet("eval", "run", *flags.split(), "--json", "-q")
    result = json.loads(done.stdout)
    assert steps(result) == expected
    assert (result["step"], result["eval"]) == (expected[-1], result["evaluations"][-1]["eval"])
    assert_as_in_training(finished, result["evaluations"])
    assert done.stderr.endswith(warning) and bool(done.stderr) == bool(warning)


def test_results_are_kept_beside_the_runs_own_files(gimlet, finished):
    before = {path: state for path, state in snapshot(finished).items() if path.is_file()}
    averaged = gimlet.json("eval", "run", "--from", 10)["evaluations"]
    live = gimlet.json("eval", "run", "--from", 12, "--weights", "live", "EXAMPLES=7")["evaluations"]
    assert before.items() <= snapshot(finished).items()
    assert kept(finished) == [*(one | {"overrides": []} for one in averaged), live[0] | {"overrides": ["EXAMPLES=7"]}]
    files = sorted(finished.glob("tensorboard/eval-*/*"))
    for file, split, results in zip(files, ("eval_ema", "eval"), (averaged, live), strict=True):
        events = LegacyEventFileLoader(str(file)).Load()
        found = {(value.tag, event.step): value.simple_value for event in events for value in event.summary.value}
        expected = {(f"{split}/{name}", one["step"]): value for one in results for name, value in one["eval"].items()}
        assert found == pytest.approx(expected | {("eval_secs", one["step"]): one["seconds"] for one in results})
        assert all(one["seconds"] > 0 for one in results)
    assert gimlet.json(*TRAIN, "-o", "run", "STEPS=14")["step"] == 14


def test_a_folder_that_takes_no_results_loses_none(gimlet, finished):
    (finished / "evaluations.jsonl").mkdir()
    done = gimlet("eval", "run", "--from", 10)
    assert [line.split()[1] for line in done.stdout.splitlines()] == ["10", "12"]
    assert done.stderr.count("the results are not kept") == 1


def test_the_weights_are_chosen_by_a_flag(gimlet, finished):
    live, averaged = (gimlet.json("eval", "run", "--weights", name) for name in ("live", "averaged"))
    assert live == gimlet.json("eval", "run", "train.moving_average=0") != averaged == gimlet.json("eval", "run")
    gimlet(*TRAIN, "-o", "plain", "train.moving_average=0")
    assert "no averaged weights" in gimlet.error("eval", "plain", "--weights=averaged", "--from=0")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --from 8 --to 4", "--to is '4', but must be a whole number of at least 8"),
        ("run --every 0", "--every is '0'"),
        ("run --from 13", "it has 6, from step 2 to step 12"),
        ("run --timeout 5", "--timeout needs --watch"),
        ("run --watch --timeout 5m", "--timeout is '5m'"),
        ("run --weights ema", "must be live or averaged"),
        ("run --aes=maybe", "must be true or false"),
        ("run --watch WIDHT=3", "WIDTH"),
        ("run/checkpoints/step-00000002.h5 --watch", "needs a run's folder"),
        ("absent --from 0", "there is no run 'absent'"),
        ("gs://bucket/run --watch", "mount it"),
    ],
)
def test_bad_requests(gimlet, finished, words, message):
    assert message in gimlet.json("eval", *words.split(), status=2)["error"]


def test_a_damaged_checkpoint_is_passed_over(gimlet, finished):
    flip_bit(checkpoints(finished)[-2], "params/body/1/weight")
    done = gimlet("eval", "run", "--from", 8, "--json")
    assert steps(json.loads(done.stdout)) == [8, 12]
    assert "passing over step 10" in done.stderr
    assert "no usable checkpoint in the range" in gimlet.error("eval", "run", "--from=10", "--to=10", status=1)


def test_a_watch_may_start_before_its_run(gimlet, run):
    with started(gimlet, "eval", "run", "--watch", "--from=0", "--json") as watcher:
        assert "waiting for a run to start" in watcher.stderr.readline()
        gimlet(*TRAIN, "-o", "run")
        status, result, _ = outcome(watcher)
    assert (status, result["status"], steps(result)) == (0, "finished", [2, 4, 6, 8, 10, 12])
    assert_as_in_training(run, result["evaluations"])
    gimlet(*TRAIN, "-o", "unwatched")
    assert_same_run(run, gimlet.folder / "unwatched")


@pytest.mark.parametrize(("ending", "exits", "name"), [(signal.SIGTERM, 0, "stopped"), (signal.SIGKILL, 1, "killed")])
def test_a_watch_ends_with_a_run_that_prunes_under_its_feet(gimlet, run, ending, exits, name):
    with (
        started(gimlet, *ENDLESS, "train.checkpoint_every=1", "train.keep=1") as trainer,
        started(gimlet, "eval", "run", "--watch", "--json", "-q") as watcher,
    ):
        wait_until(lambda: len(kept(run)) >= 4, watcher)
        trainer.send_signal(ending)
        status, result, _ = outcome(watcher)
    assert (status, result["status"], result["step"]) == (exits, name, saved_steps(run)[-1])
    assert steps(result) == sorted(set(steps(result)))


def test_a_watch_tells_of_a_run_that_diverged(gimlet, run):
    gimlet(*TRAIN, "-o", "run", "--stop-at", 4)
    gimlet(*TRAIN, "-o", "run", "LR=1e30", "--allow-changes", status=1)
    result = gimlet.json("eval", "run", "--watch", status=1)
    assert (result["status"], result["step"]) == ("diverged", saved_steps(run)[-1])
    assert "diverged at step" in result["error"]


def test_a_checkpoint_that_is_being_copied_in_is_taken_once_it_is_whole(gimlet, finished):
    last = checkpoints(finished)[-1]
    whole = last.read_bytes()
    last.write_bytes(whole[: len(whole) // 2])
    with (finished / "metrics.jsonl").open("a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)  # As the run's writer does.
        with started(gimlet, "eval", "run", "--watch", "--json") as watcher:
            wait_until(lambda: kept(finished), watcher)
            last.write_bytes(whole)
            fcntl.flock(log, fcntl.LOCK_UN)
            status, result, stderr = outcome(watcher)
    assert (status, steps(result)) == (0, [10, 12])
    assert "passing over step 12" in stderr


def test_a_watch_of_a_run_that_never_saves(gimlet, run):
    result = gimlet.json("eval", "run", "--watch", "--timeout", 0.1, status=1)
    assert (result["status"], result["step"], run.exists()) == ("timed_out", None, False)
    with started(gimlet, *ENDLESS, "train.checkpoint_every=0") as trainer:
        assert "WIDTH" in gimlet.error("eval", "run", "--watch", "WIDHT=3")
        assert "no new checkpoint" in gimlet.error("eval", "run", "--watch", "--timeout", 0.1, status=1)
        assert trainer.poll() is None


def test_a_signal_or_the_last_step_ends_a_watch_of_a_live_run(gimlet, run):
    gimlet(*TRAIN, "-o", "run")
    with started(gimlet, *ENDLESS, "train.checkpoint_every=0", "train.keep=0") as trainer:
        wait_until(lambda: '"running"' in (run / "run.json").read_text(), trainer)
        with started(gimlet, "eval", "run", "--watch", "--json") as watcher:
            wait_until(lambda: kept(run), watcher)
            watcher.terminate()
            status, result, _ = outcome(watcher)
        assert (status, result["status"], steps(result)) == (128 + signal.SIGTERM, "interrupted", [12])
        assert steps(gimlet.json("eval", "run", "--watch", "--from=10", "--to=12")) == [10, 12]


def test_aes_without_the_hook_gets_a_warning_in_training(gimlet, run):
    assert "--aes has no effect" in gimlet(*TRAIN, "-o", "run", "--aes").stderr
    assert "--aes" not in gimlet(*TRAIN, "-o", "run", "--noaes").stderr


def test_the_trainer_and_the_evaluator_take_the_same_flags(gimlet, run):
    flags = ("--config_path", "tiny.lua", "--output_dir", "run")
    with started(gimlet, "eval", *flags, "--gin_bindings", "EXAMPLES=7", "--json") as watcher:
        assert "waiting" in watcher.stderr.readline()
        gimlet("train", *flags, "--gin_bindings", "WIDTH=5", "--noaes")
        status, result, _ = outcome(watcher)
    assert (status, result["status"], result["step"]) == (0, "finished", 12)
    assert result["eval"] == gimlet.json("eval", "run", "EXAMPLES=7")["eval"] != gimlet.json("eval", "run")["eval"]
    assert gimlet.json("eval", *flags, "--aes")["step"] == 12
    assert kept(run)[-1]["overrides"][-1] == "--aes"


@needs_mpi
def test_a_range_on_two_ranks(gimlet, finished):
    flip_bit(checkpoints(finished)[-2], "average/body/1/weight")
    alone = gimlet.json("eval", "run", "--from=6")["evaluations"]
    done = mpirun(gimlet, 2, "eval", "run", "--from=6", "--json")
    together = json.loads(done.stdout)["evaluations"]
    assert [one["eval"] for one in together] == [pytest.approx(one["eval"]) for one in alone]
    assert [line["step"] for line in kept(finished)] == [6, 8, 12] * 2
    assert done.stderr.count("passing over step 10") == 1


@needs_mpi
def test_two_ranks_watch_a_run_that_starts_late_and_prunes(gimlet, run):
    with launched(gimlet, 2, "eval", "run", "--watch", "--json", "mesh.model=2") as watcher:
        assert "waiting for a run to start" in watcher.stderr.readline()
        with started(gimlet, *ENDLESS, "train.checkpoint_every=1", "train.keep=1") as trainer:
            wait_until(lambda: len(kept(run)) >= 4, watcher)
            trainer.terminate()
            status, result, stderr = outcome(watcher)
    assert (status, result["status"], result["step"]) == (0, "stopped", saved_steps(run)[-1]), stderr
    assert result["eval"] == pytest.approx(gimlet.json("eval", "run")["eval"], abs=1e-5)
    assert [line["step"] for line in kept(run)] == steps(result)
