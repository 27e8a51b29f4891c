#!/usr/bin/env python3
"""Measures embedding tables: the time of a step against their rows, and the memory of a rank against the ranks.

Run it on an idle machine, after building the release preset with MPI. It needs about 8 GiB of memory and 8 of disk.
"""

import argparse
import statistics

from measuring import MIB, ROOT, train_on_ranks, with_range

CONFIG = [ROOT / "configs/bench/dlrm.lua", "train.threads=1", "train.device=cpu", "embedding_tables.split_above=0"]
UPDATES = {
    "sgd": [],
    "adagrad, accumulated and clipped": ["group.optimizer=adagrad", "train.accumulate=2", "train.clip_norm=1"],
}


def against_rows(rows: int, rounds: int) -> None:
    """Each round times both sizes, so that both meet the same noise."""
    print(f"| Tables' optimizer | {rows // 10:,} rows, ms | {rows:,} rows, ms | Ratio (range) |\n|---|---|---|---|")
    for name, settings in UPDATES.items():
        pairs = [
            [train_on_ranks(1, *CONFIG, *settings, f"ROWS={size}").step_seconds for size in (rows // 10, rows)]
            for _ in range(rounds)
        ]
        times = " | ".join(f"{1000 * statistics.median(side):.1f}" for side in zip(*pairs, strict=True))
        print(f"| {name} | {times} | {with_range([large / small for small, large in pairs])} |", flush=True)


def against_ranks(rows: int) -> None:
    one, four = (train_on_ranks(ranks, *CONFIG, f"ROWS={rows}", "STEPS=20", "train.log_every=1") for ranks in (1, 4))
    apart = max(abs(a - b) for a, b in zip(one.losses, four.losses, strict=True))
    print(f"Peak memory: {one.peak_bytes / MIB:.0f} MiB on 1 rank, and {four.peak_bytes / MIB:.0f} MiB on each of 4")
    print(f"That is {four.peak_bytes / one.peak_bytes:.2f} times as much; the losses differ by at most {apart:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rows", "ranks"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="in each of the 26 tables, at the larger size")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.what == "rows":
        against_rows(args.rows, args.rounds)
    else:
        against_ranks(args.rows)


if __name__ == "__main__":
    main()
