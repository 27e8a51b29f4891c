#!/usr/bin/env python3
"""Prints the table of docs/gpu.md: what one step of each benchmark workload asks of a GPU.

It needs a build with CUDA and the tests, but no GPU: the emulator counts the launches, and runs none.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from measuring import GIMLET, ROOT

WORKLOADS = ["mlp", "lm-tiny", "switch", "dlrm", "vgg", "lm-wide"]


def describe(gimlet: Path, emulator: Path, name: str) -> str:
    settings = {"EMULATOR_IDLE": "1", "EMULATOR_COUNTS": "1", "CUDA_VISIBLE_DEVICES": "0"}
    env = {**os.environ, **settings, "LD_LIBRARY_PATH": str(emulator)}
    args = [str(ROOT / f"configs/bench/{name}.lua"), "STEPS=1", "train.device=cuda", "--json"]
    plan = json.loads(subprocess.run([gimlet, "plan", *args], env=env, capture_output=True, check=True).stdout)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [gimlet, "train", *args], cwd=folder, env=env, capture_output=True, text=True, check=False
        )
    # With no kernel run, the loss is what the emulator's memory starts as: not a number.
    counts = re.search(r"(\d+) kernel launches, .* (\d+) products", done.stderr)
    if not counts or json.loads(done.stdout).get("status") != "diverged":
        raise SystemExit(done.stderr)
    moved = plan["moved_bytes_per_step"]
    cells = [plan["ops_per_step"], *counts.groups(), f"{moved / 1e6:,.0f}", f"{plan['flops_per_step'] / moved:.0f}"]
    return f"| {name} | {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gimlet", type=Path, default=GIMLET)
    parser.add_argument("--emulator", type=Path, help="its folder; by default tests/emulator beside the program")
    options = parser.parse_args()
    emulator = options.emulator or options.gimlet.parent / "tests/emulator"
    print("| Workload | Ops | Own kernels | Calls of cuBLAS | MB moved | FLOPs a byte |\n|---|---|---|---|---|---|")
    for name in WORKLOADS:
        print(describe(options.gimlet.resolve(), emulator.resolve(), name), flush=True)


if __name__ == "__main__":
    main()
