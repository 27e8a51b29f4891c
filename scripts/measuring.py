"""What the benchmarks and the checks on request share: running commands, and showing what was measured."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
GIMLET = ROOT / "build/release/gimlet"
MIB = 1 << 20

# Runs a rank, and writes its peak resident memory, in KiB, to a file of its own in a folder.
WATCHER = """
import os, resource, subprocess, sys
status = subprocess.call(sys.argv[2:], close_fds=False)
with open(os.path.join(sys.argv[1], str(os.getpid())), "w") as file:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(status)
"""


def run(*command: object, text: str = "", folder: Path | str | None = None) -> subprocess.CompletedProcess[str]:
    """Gives a command `text` to read. If it fails, so does this program, with its messages."""
    # Open MPI refuses root by default, and a container is often like that.
    env = dict.fromkeys(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"], "1") | dict(os.environ)
    words = list(map(str, command))
    result = subprocess.run(words, input=text, cwd=folder, env=env, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(f"{result.stderr}this failed: {' '.join(words)}")
    return result


def answer(*command: object) -> Any:
    return json.loads(run(*command).stdout)


class Training(NamedTuple):
    step_seconds: float
    peak_bytes: int  # Of the rank that took the most.
    losses: list[float]


def train_on_ranks(ranks: int, *arguments: object) -> Training:
    launcher = ["mpirun", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as peaks:
        watcher = [sys.executable, "-c", WATCHER, peaks]
        summary = answer(*launcher, *watcher, GIMLET, "train", *arguments, "-o", folder, "--json", "--quiet")
        losses = [json.loads(line)["loss"] for line in Path(folder, "metrics.jsonl").read_text().splitlines()]
        peak = 1024 * max(int(peak.read_text()) for peak in Path(peaks).iterdir())
        return Training(summary["step_seconds"], peak, losses)


def with_range(values: Sequence[float], digits: int = 2) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"
