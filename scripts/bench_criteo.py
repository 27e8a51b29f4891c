#!/usr/bin/env python3
"""Measures how fast one core reads and parses Criteo's TSV, beside awk splitting the same file into its cells.

The time is that of a whole pass of training a linear model, less that of a tiny file, so the reader alone is faster.
Run it on an idle machine, after building the release preset.
"""

import argparse
import random
import resource
import tempfile
from pathlib import Path

from measuring import GIMLET, run

ROWS = 20000
CONFIG = """
FILE, SHUFFLE = "tiny.tsv", false
local source = criteo { files = FILE, row_cap = 100000 }
train.data = (SHUFFLE and source | shuffle {} or source) | batch { size = 4096, passes = 1 }
train.model, train.optimizer = classifier {}, sgd {}
train.steps, train.log_every, train.checkpoint_every, train.threads, train.device = 1e9, 0, 0, 1, "cpu"
""".strip()


def raw_row(draw: random.Random) -> str:
    """About as long and as full as the published ones."""
    counts = [str(int(draw.lognormvariate(2, 2.5))) if draw.random() < 0.76 else "" for _ in range(13)]
    ids = [f"{draw.getrandbits(32):08x}" if draw.random() < 0.9 else "" for _ in range(26)]
    return "\t".join([draw.choice("0001"), *counts, *ids]) + "\n"


def preprocessed_row(draw: random.Random) -> str:
    reals = [f"{draw.expovariate(0.4):.7g}" if draw.random() < 0.76 else "0.0" for _ in range(13)]
    ids = [str(draw.randrange(10 ** draw.randint(1, 7))) for _ in range(26)]
    return "\t".join([draw.choice("0001"), *reals, *ids]) + "\n"


def cpu_seconds(folder: str, *command: object) -> float:
    """The least of three runs, user and system time together."""
    times = []
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run(*command, folder=folder)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500, help="the size of the file, which goes in $TMPDIR")
    parser.add_argument("--gimlet", type=Path, default=GIMLET)
    options = parser.parse_args()
    train = [options.gimlet.resolve(), "train", "bench.lua", "--quiet"]
    draw = random.Random(0)
    for name, make_row in {"raw": raw_row, "preprocessed": preprocessed_row}.items():
        with tempfile.TemporaryDirectory() as folder:
            block = "".join(make_row(draw) for _ in range(ROWS))
            with Path(folder, "large.tsv").open("w") as file:
                file.writelines([block] * (options.megabytes * 10**6 // len(block) + 1))
            Path(folder, "tiny.tsv").write_text(make_row(draw))
            Path(folder, "bench.lua").write_text(CONFIG)
            megabytes = Path(folder, "large.tsv").stat().st_size / 1e6
            start = cpu_seconds(folder, *train)
            awk = cpu_seconds(folder, "awk", "-F\t", "{ sum += $40 } END { print sum }", "large.tsv")
            for order, shuffle in {"in order": "false", "shuffled": "true"}.items():
                seconds = cpu_seconds(folder, *train, "FILE=large.tsv", f"SHUFFLE={shuffle}") - start
                print(f"{name}, {order}: {megabytes / seconds:.0f} MB/s, {awk / seconds:.1f} times awk's", flush=True)


if __name__ == "__main__":
    main()
