#!/usr/bin/env python3
"""Measures what more ranks give: speed, memory, and how well `gimlet plan` foresees it.

Run it on an idle machine, after building the release preset with MPI.
"""

import argparse
import statistics
import time

from measuring import GIMLET, MIB, ROOT, answer, train_on_ranks, with_range

WIDE = [ROOT / "configs/bench/lm-wide.lua", "train.threads=1", "train.device=cpu"]
SHARDED = "standard_rules.parameter_dims=2"


def speed(rounds: int) -> None:
    """Each round times every layout, so that all meet the same noise."""
    layouts = {"data parallel": [], "fully sharded": [SHARDED], "tensor parallel": ["mesh.model=2"]}
    alone = []
    pairs: dict[str, list[float]] = {name: [] for name in layouts}
    for _ in range(rounds):
        alone.append(train_on_ranks(1, *WIDE).step_seconds)
        for name, settings in layouts.items():
            pairs[name].append(train_on_ranks(2, *WIDE, *settings).step_seconds)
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
        peak = train_on_ranks(ranks, *WIDE, *settings, "STEPS=3").peak_bytes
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
    if args.what == "memory":
        memory()
    else:
        (speed if args.what == "speed" else planning)(args.rounds)


if __name__ == "__main__":
    main()
