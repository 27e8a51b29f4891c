#!/usr/bin/env python3
"""Trains configs/translate.lua and its twin in PyTorch in turns, and prints their target tokens a second.

Run it with a Python that has PyTorch, after building the release preset.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measuring import GIMLET, ROOT, run


class Speed(NamedTuple):
    tokens_per_second: float
    parameters: int


def time_gimlet(args: argparse.Namespace) -> Speed:
    settings = [
        f"{split}_{side.upper()}={getattr(args, side)}" for split in ("TRAIN", "EVAL") for side in ("source", "target")
    ]
    settings += [f"STEPS={args.steps}", f"train.log_every={args.steps}", "train.eval_data=none"]
    settings += [f"train.threads={args.threads}", f"train.device={args.device}"]
    with tempfile.TemporaryDirectory() as folder:
        result = run(GIMLET, "train", ROOT / "configs/translate.lua", *settings, "-o", folder, "--json")
    # Only the log line has the speed.
    rate = re.findall(r"([\d,]+) target tokens/s", result.stderr)[-1]
    return Speed(float(rate.replace(",", "")), json.loads(result.stdout)["parameters"])


def time_pytorch(args: argparse.Namespace) -> Speed:
    options = [f"--{name}={getattr(args, name)}" for name in ("steps", "threads", "device")]
    result = run(sys.executable, ROOT / "tests/pytorch/bench_translation.py", args.source, args.target, *options)
    return Speed(**json.loads(result.stdout))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="plain text with one sentence on each line")
    parser.add_argument("target", type=Path, help="its translation")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Round | gimlet, tokens/s | PyTorch, tokens/s | Speed-up |\n|---|---|---|---|")
    ratios = []
    for number in range(1, args.rounds + 1):
        ours, theirs = time_gimlet(args), time_pytorch(args)
        if ours.parameters != theirs.parameters:
            sys.exit(f"gimlet has {ours.parameters} parameters, and PyTorch {theirs.parameters}")
        ratios.append(ours.tokens_per_second / theirs.tokens_per_second)
        print(
            f"| {number} | {ours.tokens_per_second:,.0f} | {theirs.tokens_per_second:,.0f} | {ratios[-1]:.2f} |",
            flush=True,
        )
    print(f"| Median | | | {statistics.median(ratios):.2f} |")


if __name__ == "__main__":
    main()
