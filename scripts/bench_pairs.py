#!/usr/bin/env python3
"""Measures parallel text, for docs/parallel-text.md: the time of a resume early and late, and memory by corpus size.

Run it after building the release preset.
"""

import argparse
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measuring import GIMLET, MIB

INDEX_BYTES = 16

CONFIG = """
local attend = attention { heads = 1 }
local function stack(cross)
  return transformer { layers = 1, block = block { attention = attend, cross_attention = cross } }
end
train.model = encoder_decoder { width = 4, encoder = stack(none), decoder = stack(attend) }
train.data = parallel_text { source = "a.source,b.source", target = "a.target,b.target", weights = { 3, 1 } }
  | shuffle { window = 20000 } | batch { size = 32, unit = "tokens", bucket_window = 20000 } | prefetch {}
train.accumulate, train.steps, train.threads = 2, 10000000, 1
train.log_every, train.checkpoint_every = 10000, 0
"""


def write_experiment(folder: Path, pairs: int) -> None:
    """A quarter of the pairs go in the first file."""
    (folder / "config.lua").write_text(CONFIG)
    draw = random.Random(0)
    words = [f"word{i}" for i in range(50)]
    for name, count in ("a", pairs // 4), ("b", pairs - pairs // 4):
        for side in "source", "target":
            with (folder / f"{name}.{side}").open("w") as file:
                for _ in range(count):
                    print(*draw.choices(words, k=draw.randint(4, 15)), file=file)


def train(folder: Path, run: str, stop_at: int) -> tuple[float, int]:
    """Gives the seconds that it took, and its peak memory in bytes."""
    command = [str(GIMLET), "train", "config.lua", "-o", run, "--stop-at", str(stop_at), "-q"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def resume(folder: Path, options: argparse.Namespace) -> None:
    write_experiment(folder, 40_000)
    times: dict[int, list[float]] = {100: [], options.late: []}
    for step in times:
        train(folder, f"at-{step}", step)
    for _ in range(9):
        for step, taken in times.items():
            shutil.copytree(folder / f"at-{step}", folder / "run")
            taken.append(train(folder, "run", step + 1)[0])
            shutil.rmtree(folder / "run")
    early, late = map(statistics.median, times.values())
    print(
        f"resuming for one step: {early:.3f} s at step 100, {late:.3f} s at {options.late:,}; ratio {late / early:.2f}"
    )


def memory(folder: Path, options: argparse.Namespace) -> None:
    peaks = []
    for pairs in options.pairs, 10 * options.pairs:
        write_experiment(folder, pairs)
        peaks.append(train(folder, f"of-{pairs}", 2000)[1])
        text = sum(path.stat().st_size for path in folder.glob("[ab].*"))
        print(f"{pairs:,} pairs, {text / MIB:.1f} MiB of text: peak {peaks[-1] / MIB:.1f} MiB")
    extra, index = peaks[1] - peaks[0], 9 * options.pairs * INDEX_BYTES
    print(f"extra memory {extra / MIB:.1f} MiB, extra index {index / MIB:.1f} MiB; ratio {extra / index:.2f}")


def main() -> None:
    measures = {"resume": resume, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--late", type=int, default=100_000, help="the step of the late resume")
    parser.add_argument("--pairs", type=int, default=100_000, help="in the smaller corpus")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measures[options.measure](Path(folder), options)


if __name__ == "__main__":
    main()
