"""200 kills at random moments. Each command is started again until it ends, with the files of an unbroken one.

A seed chooses a call on a file of the phase that is aimed at. Half the kills come within that call, and the others a
random time after it, so they land anywhere: within a step, or between two threads or processes. What each one leaves on
the disk shows where it landed.
"""

import json
import random
import shutil
import signal
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import sweeps
from runs import CLASSIFIER, results, saved_steps, with_fault

TRAIN = ("train", "tiny.lua", "-o", "out/run")
LONG = (*TRAIN, "STEPS=400", "train.log_every=5", "train.eval_every=30", "train.checkpoint_every=70")
# Just over the 16 MiB at which saves go to a thread of their own.
LARGE = (*TRAIN, "WIDTH=110000", "STEPS=4", "train.checkpoint_every=1", "train.keep=1", "train.eval_data=none")
PRODUCING = (*TRAIN, "train.export_on_best=loss", "train.keep_exports=2", "train.eval_every=1")
SWEEP = ("sweep", "swept.lua", "STEPS=18", "train.checkpoint_every=4", "train.threads=1", "-o", "out")
GRID = (*SWEEP, "LR=0.01,0.02,0.03", "-j", 2)
PRUNED = (*SWEEP, "LR=loguniform(1e-3,1e-1)", "--trials", 3, "--prune", "asha", "--rungs", 1)


def leaves(pattern):
    return lambda out, written, stderr: any(path.match(pattern) for path in written)


def is_past_its_checkpoint(out, written, stderr):
    log = out / "run/metrics.jsonl"
    lines = log.read_text().split("\n")[:-1] if log in written else []
    saving = any(path.suffix == ".tmp" for path in written)
    return bool(lines) and not saving and json.loads(lines[-1])["step"] > max(saved_steps(log.parent), default=0)


def is_in_a_background_save(out, written, stderr):
    return "by another thread" in stderr and leaves("checkpoints/*.tmp")(out, written, stderr)


def has_a_trial_under_way(out, written, stderr):
    return any(path.suffix == ".ticket" for path in written)


@dataclass
class Phase:
    kills: int
    command: tuple
    aim: str  # Part of the path of the calls that count.
    calls: int  # About how many of them an unbroken command makes.
    shows: Callable  # Whether a kill has landed in the phase.
    whole_group: bool = False


PHASES = {
    "training": Phase(40, LONG, "/metrics.jsonl", 90, is_past_its_checkpoint),
    "saving": Phase(35, TRAIN, "/checkpoints/", 150, leaves("checkpoints/*.tmp")),
    "saving in the background": Phase(15, LARGE, "/checkpoints/", 150, is_in_a_background_save),
    "exporting the best": Phase(20, PRODUCING, "/export/", 200, leaves("export/*.tmp")),
    "averaging at the end": Phase(15, (*TRAIN, "train.average_last_checkpoints=2"), "/avg/", 70, leaves("avg/*/*.tmp")),
    "checkpoint average": Phase(15, ("checkpoint", "average", "run", "-o", "out/mean"), "/mean/", 70, leaves("*.tmp")),
    "checkpoint export": Phase(
        10, ("checkpoint", "export", "run", "-o", "out/model"), ".gimlet-tmp", 12, leaves("*.gimlet-tmp/*")
    ),
    "the worker of a sweep": Phase(20, GRID, "/sweep.jsonl", 9, has_a_trial_under_way),
    "a sweep with its trials": Phase(15, GRID, "/out/", 150, has_a_trial_under_way, whole_group=True),
    "a pruned sweep with its trials": Phase(15, PRUNED, "/out/", 150, has_a_trial_under_way, whole_group=True),
}
assert sum(phase.kills for phase in PHASES.values()) == 200


def times(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def try_to_kill(gimlet, phase, draw):
    """Gives None if the command has ended first, and otherwise whether the kill landed in the phase."""
    out, before = gimlet.folder / "out", times(gimlet.folder / "out")
    delay = draw.choice([0, draw.randrange(1, 2000)])
    settings = {"FAULT_PATH": phase.aim, "FAULT_DELAY": delay, "FAULT_GROUP": int(phase.whole_group)}
    status, _, stderr = with_fault(gimlet, "kill", draw.randint(1, phase.calls), *phase.command, **settings)
    sweeps.wait_for_no_trials(out)
    assert status in (0, -signal.SIGKILL) and "warning" not in stderr, stderr
    written = [path for path, time in times(out).items() if before.get(path) != time]
    return None if status == 0 else phase.shows(out, written, stderr)


@pytest.mark.parametrize("name", PHASES)
def test_kills_at_random_moments(gimlet, name):
    phase, out, draw = PHASES[name], gimlet.folder / "out", random.Random(name)
    gimlet.write("tiny.lua", CLASSIFIER)
    gimlet.write("swept.lua", sweeps.CONFIG)
    gimlet("train", "tiny.lua", "-o", "run")
    gimlet(*phase.command)
    unbroken, landings = results(out), []
    assert any(path.endswith((".h5", ".safetensors")) for path in unbroken)
    shutil.rmtree(out)
    for _ in range(10 * phase.kills):
        saved = saved_steps(out / "run")[-1:]
        landed = try_to_kill(gimlet, phase, draw)
        assert saved_steps(out / "run")[-1:] >= saved
        landings += [] if landed is None else [landed]
        is_last, has_ended = len(landings) == phase.kills, landed is None
        if landed is not None and (out / "model").exists():  # An export that is whole is never written again.
            (out / "model.gimlet-lock").unlink(missing_ok=True)
            has_ended = True
        if is_last and not has_ended:
            gimlet(*phase.command)
        if is_last or has_ended:
            assert results(out) == unbroken
            shutil.rmtree(out)
        if is_last:
            break
    print(f"{sum(landings)} of {len(landings)} kills landed in the phase")
    assert len(landings) == phase.kills and sum(landings) >= phase.kills // 3
