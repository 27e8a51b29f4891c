#!/usr/bin/env python3
"""Times a training step of gimlet and of PyTorch on the same workloads, in turns, and prints the ratios.

Run it with a Python that has PyTorch, after building the release preset.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
STEPS = {
    "cpu": {"mlp": 2000, "lm-tiny": 100, "lm-wide": 8, "vgg": 12, "dlrm": 60},
    "cuda": {"mlp": 2000, "lm-tiny": 200, "lm-wide": 200, "lm-long": 30, "vgg": 200, "dlrm": 200},
}


class Timing(NamedTuple):
    seconds: float
    parameters: int


def measure(*command: object) -> Timing:
    result = json.loads(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout)
    return Timing(result["step_seconds"], result["parameters"])


class Setting(NamedTuple):
    threads: int
    device: str
    precision: str


def time_gimlet(workload: str, setting: Setting) -> Timing:
    config = ROOT / f"configs/bench/{workload}.lua"
    overrides = [f"train.{name}={value}" for name, value in setting._asdict().items()]
    overrides.append(f"STEPS={STEPS[setting.device][workload]}")
    with tempfile.TemporaryDirectory() as folder:
        return measure(ROOT / "build/release/gimlet", "train", config, *overrides, "-o", folder, "--json", "--quiet")


def time_pytorch(workload: str, setting: Setting, compiled: bool) -> Timing:
    options = [f"--{name}={value}" for name, value in setting._asdict().items()]
    options += [f"--steps={STEPS[setting.device][workload]}", *(["--compile"] if compiled else [])]
    return measure(sys.executable, ROOT / "tests/pytorch/bench.py", workload, *options)


def compare(workload: str, setting: Setting, rounds: int, modes: list[bool]) -> str:
    """One row of the table. Each round times both sides, so that both meet the same noise."""
    pairs = []
    for _ in range(rounds):
        ours, theirs = time_gimlet(workload, setting), min(time_pytorch(workload, setting, mode) for mode in modes)
        if ours.parameters != theirs.parameters:
            sys.exit(f"{workload}: gimlet has {ours.parameters} parameters, and PyTorch {theirs.parameters}")
        pairs.append((ours.seconds, theirs.seconds))
    ratios = [theirs / ours for ours, theirs in pairs]
    times = " | ".join(f"{1000 * statistics.median(side):.4g}" for side in zip(*pairs, strict=True))
    speed_up = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"| {workload} | {ours.parameters:,} | {times} | {speed_up} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workloads",
        nargs="*",
        metavar="WORKLOAD",
        help=f"of {', '.join(STEPS['cuda'])}; by default all that suit the device",
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--compile", action="store_true", help="also time torch.compile, and take the faster")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(STEPS[args.device]):
        parser.error(f"no such workload for this device: {', '.join(sorted(unknown))}")
    print("| Workload | Parameters | gimlet, ms | PyTorch, ms | Speed-up (range) |\n|---|---|---|---|---|")
    setting = Setting(args.threads, args.device, args.precision)
    for workload in args.workloads or STEPS[args.device]:
        print(compare(workload, setting, args.rounds, [False, True] if args.compile else [False]), flush=True)


if __name__ == "__main__":
    main()
