#!/usr/bin/env python3
"""Times a training step of gimlet and of PyTorch on the same workloads, in turns, and prints the ratios.

Run it with a Python that has PyTorch, after building the release preset.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from measuring import GIMLET, ROOT, with_range

BUILD = GIMLET.parent
STEPS = {
    "cpu": {"mlp": 2000, "lm-tiny": 100, "switch": 16, "dlrm": 60, "vgg": 24, "lm-wide": 8},
    "cuda": {"mlp": 2000, "lm-tiny": 200, "switch": 200, "dlrm": 200, "vgg": 200, "lm-wide": 200, "lm-long": 30},
}

UNCOMPILABLE = {"dlrm"}  # torch.compile fails on sparse gradients.


class Timing(NamedTuple):
    seconds: float
    parameters: int
    peak_bytes: int


class Setting(NamedTuple):
    threads: int
    device: str
    precision: str


def run_watched(*command: object) -> tuple[Any, int]:
    """The JSON that a command prints, and its peak memory."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return json.loads(output), usage.ru_maxrss * 1024


def config_of(workload: str) -> Path:
    return ROOT / f"configs/bench/{workload}.lua"


def time_gimlet(workload: str, setting: Setting, *overrides: str) -> Timing:
    settings = [f"train.{name}={value}" for name, value in setting._asdict().items()]
    settings += [f"STEPS={STEPS[setting.device][workload]}", *overrides]
    with tempfile.TemporaryDirectory() as folder:
        result, peak = run_watched(GIMLET, "train", config_of(workload), *settings, "-o", folder, "--json", "--quiet")
    return Timing(result["step_seconds"], result["parameters"], peak)


def time_pytorch(workload: str, setting: Setting, compiled: bool) -> Timing:
    options = [f"--{name}={value}" for name, value in setting._asdict().items()]
    options += [f"--steps={STEPS[setting.device][workload]}", *(["--compile"] if compiled else [])]
    result = run_watched(sys.executable, ROOT / "tests/pytorch/bench.py", workload, *options)[0]
    return Timing(result["step_seconds"], result["parameters"], result["peak_bytes"])


def flops_of(workload: str, *overrides: str) -> float:
    plan = run_watched(GIMLET, "plan", config_of(workload), "train.device=cpu", *overrides, "--json")[0]
    return float(plan["flops_per_step"])


def fma_peak(threads: int) -> float:
    subprocess.run(["cmake", "--build", BUILD, "--target", "fma_peak"], stdout=subprocess.DEVNULL, check=True)
    return float(run_watched(BUILD / "tests/fma_peak", threads)[0])


def compare(workload: str, setting: Setting, rounds: int, modes: list[bool], peaks: list[float]) -> list[str]:
    """One row of the table. Each round times both sides, so that both meet the same noise, and adds to `peaks`."""
    ours, theirs = [], []
    left_out = ["fails"] if True in modes and workload in UNCOMPILABLE else []
    modes = [False] if left_out else modes
    for _ in range(rounds):
        if setting.device == "cpu":
            peaks.append(fma_peak(setting.threads))
        ours.append(time_gimlet(workload, setting))
        theirs.append([time_pytorch(workload, setting, mode) for mode in modes])
        if ours[0].parameters != theirs[0][0].parameters:
            sys.exit(f"{workload}: gimlet has {ours[0].parameters} parameters, and PyTorch {theirs[0][0].parameters}")
    medians = [statistics.median(timing.seconds for timing in side) for side in (ours, *zip(*theirs, strict=True))]
    ratios = [min(peers).seconds / own.seconds for own, peers in zip(ours, theirs, strict=True)]
    times = [f"{float(f'{1000 * seconds:.3g}'):g}" for seconds in medians]
    row = [workload, f"{ours[0].parameters:,}", *times, *left_out, with_range(ratios)]
    if setting.device != "cpu":
        return row
    own_peak = max(timing.peak_bytes for timing in ours)
    their_peak = min(timing.peak_bytes for peers in theirs for timing in peers)
    share = flops_of(workload) / medians[0] / max(peaks)  # Noise only ever lowers a peak.
    return [*row, f"{share:.0%}", f"{own_peak / 1e6:.0f} / {their_peak / 1e6:.0f} ({own_peak / their_peak:.0%})"]


def print_row(cells: Sequence[str], is_header: bool = False) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
    if is_header:
        print("|" + "---|" * len(cells))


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
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile, which takes minutes at first")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(STEPS[args.device]):
        parser.error(f"no such workload for this device: {', '.join(sorted(unknown))}")
    header = ["Workload", "Parameters", "gimlet, ms", "Eager, ms", *([] if args.eager else ["Compiled, ms"])]
    header.append("Speed-up (range)")
    if args.device == "cpu":
        header += ["Share of the peak", "Peak memory, MB: gimlet / PyTorch"]
    print_row(header, is_header=True)
    setting = Setting(args.threads, args.device, args.precision)
    peaks: list[float] = []
    for workload in args.workloads or STEPS[args.device]:
        print_row(compare(workload, setting, args.rounds, [False] if args.eager else [False, True], peaks))
    if peaks:
        print(f"\nThe FMA peak is {max(peaks) / 1e9:.0f} GFLOP/s, the best of {len(peaks)} tries.")


if __name__ == "__main__":
    main()
