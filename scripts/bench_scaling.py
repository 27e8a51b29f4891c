#!/usr/bin/env python3
"""Measures how a step's time and memory follow its work, on the CPU. Each pair of settings runs in turns.

growth   ten times the batch, the depth, the sequence length or the data
threads  two threads against one, beside what two separate programs gain on these cores
odd      widths and batches that are no multiple of the vector size
"""

import argparse
import statistics
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench import Setting, flops_of, print_row, time_gimlet
from measuring import with_range


class Pair(NamedTuple):
    title: str
    workload: str
    before: str
    after: str


PAIRS = {
    "growth": [
        Pair("Batch, 16 to 160", "lm-tiny", "", "BATCH=160 STEPS=12"),
        Pair("Depth, 4 to 40", "lm-tiny", "", "LAYERS=40 STEPS=12"),
        Pair("Length, 64 to 640", "lm-tiny", "", "CONTEXT=640 STEPS=8"),
        Pair("Examples, 100,000 to a million", "mlp", "synthetic.examples=100000", "synthetic.examples=1000000"),
    ],
    "odd": [
        Pair("mlp: widths 253 and 125, batch 61", "mlp", "", "mlp.hidden=[253,125] batch.size=61"),
        Pair("lm-tiny: width 60, length 61, batch 15", "lm-tiny", "", "WIDTH=60 CONTEXT=61 BATCH=15 VOCAB=251"),
        Pair("vgg: channels 31, 61, 125, batch 61", "vgg", "", "vgg.channels=[31,61,125] batch.size=61"),
        Pair("lm-wide: width 756, length 125, batch 7", "lm-wide", "", "WIDTH=756 CONTEXT=125 BATCH=7 VOCAB=8191"),
    ],
}


def compare(pair: Pair, rounds: int) -> list[str]:
    sides = (pair.before.split(), pair.after.split())
    runs = [[time_gimlet(pair.workload, Setting(2, "cpu", "fp32"), *side) for side in sides] for _ in range(rounds)]
    work = flops_of(pair.workload, *sides[1]) / flops_of(pair.workload, *sides[0])
    times = [after.seconds / before.seconds / work for before, after in runs]
    return [pair.title, f"{work:.2f}", with_range(times), f"{runs[0][1].peak_bytes / runs[0][0].peak_bytes:.2f}"]


def compare_threads(workload: str, steps: int, rounds: int) -> list[str]:
    """Cores that share a cache, memory or a host are slower together than alone. Two programs show by how much."""

    def seconds(threads: int) -> float:
        return time_gimlet(workload, Setting(threads, "cpu", "fp32"), f"STEPS={steps}", "train.save=false").seconds

    gains, limits = [], []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(rounds):
            alone = seconds(1)
            gains.append(alone / seconds(2))
            limits.append(2 * alone / statistics.mean(pool.map(seconds, (1, 1))))
    return [workload, with_range(gains), with_range(limits)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=[*PAIRS, "threads"])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.what == "threads":
        print_row(["Workload", "Two threads (range)", "Two programs (range)"], is_header=True)
        for workload, steps in (("switch", 10), ("dlrm", 40), ("vgg", 16), ("lm-wide", 5)):
            print_row(compare_threads(workload, steps, args.rounds))
        return
    print_row(["Change", "FLOPs, times", "Time for each FLOP, times (range)", "Peak memory, times"], is_header=True)
    for pair in PAIRS[args.what]:
        print_row(compare(pair, args.rounds))


if __name__ == "__main__":
    main()
