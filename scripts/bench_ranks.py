#!/usr/bin/env python3
"""Measures what more ranks give: speed, memory, and how well `gimlet plan` foresees it.

Run it on an idle machine, after building the release preset with MPI.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
GIMLET = ROOT / "build/release/gimlet"
WIDE = [ROOT / "configs/bench/lm-wide.lua", "train.threads=1", "train.device=cpu"]
SHARDED = "standard_rules.parameter_dims=2"
MIB = 1 << 20

# Runs a rank, and writes its peak resident memory, in KiB, to a file of its own in a folder.
WATCHER = """
import os, resource, subprocess, sys
status = subprocess.call(sys.argv[2:], close_fds=False)
with open(os.path.join(sys.argv[1], str(os.getpid())), "w") as file:
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
sys.exit(status)
"""


def answer(*command: object) -> Any:
    return json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)


def train(ranks: int, *settings: object) -> tuple[float, int]:
    """The seconds of a step, and the peak bytes of the rank that took the most."""
    launcher = ["mpirun", "--oversubscribe", "-n", ranks] if ranks > 1 else []
    with tempfile.TemporaryDirectory() as run, tempfile.TemporaryDirectory() as peaks:
        watcher = [sys.executable, "-c", WATCHER, peaks]
        summary = answer(*launcher, *watcher, GIMLET, "train", *WIDE, *settings, "-o", run, "--json", "--quiet")
        return summary["step_seconds"], 1024 * max(int(peak.read_text()) for peak in Path(peaks).iterdir())


def with_range(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def speed(rounds: int) -> None:
    """Each round times every layout, so that all meet the same noise."""
    layouts = {"data parallel": [], "fully sharded": [SHARDED], "tensor parallel": ["mesh.model=2"]}
    alone = []
    pairs: dict[str, list[float]] = {name: [] for name in layouts}
    for _ in range(rounds):
        alone.append(train(1)[0])
        for name, settings in layouts.items():
            pairs[name].append(train(2, *settings)[0])
    print("| Ranks | Step, ms | Speed-up (range) |\n|---|---|---|")
    print(f"| 1 | {1000 * statistics.median(alone):.0f} | |")
    for name, seconds in pairs.items():
        ratios = [one / two for one, two in zip(alone, seconds, strict=True)]
        print(f"| 2, {name} | {1000 * statistics.median(seconds):.0f} | {with_range(ratios)} |")


def memory() -> None:
    layouts = {
        "1": (1, []),
        "2, data parallel": (2, []),
        "4, tensor parallel": (4, ["mesh.model=4"]),
        "4, fully sharded": (4, [SHARDED]),
    }
    print(
        "| Ranks | Weights and optimizer, MiB | Planned in all | Measured peak | Plan's error |\n|---|---|---|---|---|"
    )
    for name, (ranks, settings) in layouts.items():
        planned = answer(GIMLET, "plan", *WIDE, *settings, "--ranks", ranks, "--json")["memory_bytes"]
        peak = train(ranks, *settings, "STEPS=3")[1]
        sizes = (planned["weights"] + planned["optimizer"], planned["total"], peak)
        print(f"| {name} | {' | '.join(f'{size / MIB:.0f}' for size in sizes)} | {planned['total'] / peak - 1:+.1%} |")


def planning(rounds: int) -> None:
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        plan = answer(GIMLET, "plan", ROOT / "configs/bench/lm-11b.lua", "--ranks", 512, "--json")
        seconds.append(time.perf_counter() - start)
    print(f"{plan['parameters']:,} parameters on 512 ranks: {with_range(seconds)} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "memory", "planning"])
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    if args.what == "memory":
        memory()
    else:
        (speed if args.what == "speed" else planning)(args.rounds)


if __name__ == "__main__":
    main()
