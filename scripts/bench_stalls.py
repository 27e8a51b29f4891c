#!/usr/bin/env python3
"""Measures the times at which training stands still: the start, the wait for data, and a save of a large state.

Run it on an idle machine, after building the release preset. The data sets other than Fashion-MNIST are those of the
tests, in $GIMLET_SAMPLE_DATA; one that is absent is passed over.
"""

import argparse
import itertools
import json
import mmap
import os
import statistics
import struct
import tempfile
import time
from pathlib import Path

from measuring import GIMLET, ROOT, run, with_range

CONFIGS = ROOT / "configs"
SAMPLES = Path(os.environ.get("GIMLET_SAMPLE_DATA", ROOT.parent / "shared/data")).resolve()
FASHION = Path("/usr/share/datasets/fashion-mnist")

AUGMENTED = f"""
include "{CONFIGS}/fashion_vgg.lua"
train.data = cifar10 {{ folder = "{SAMPLES}/cifar-10-bin" }} | shuffle {{}} | random_crop {{ padding = 4 }}
  | random_flip {{}} | normalize {{ mean = {{ 0.49, 0.48, 0.45 }}, deviation = {{ 0.25 }} }} | batch {{ size = 64 }}
"""
PAIRS = [
    f"{split}_{side}={SAMPLES}/multi30k-en-de/{name}.lc.norm.tok.{language}"
    for split, name in (("TRAIN", "train"), ("EVAL", "val"))
    for side, language in (("SOURCE", "en"), ("TARGET", "de"))
]
TEXT, ADULT = SAMPLES / "tinyshakespeare/input.txt", SAMPLES / "adult/adult_train.csv"
# The data that each needs, the steps that take about two seconds, and its arguments.
PIPELINES: dict[str, tuple[Path, int, list[object]]] = {
    "Fashion-MNIST": (FASHION, 2000, [CONFIGS / "fashion_mnist.lua"]),
    "char_lm": (TEXT, 40, [CONFIGS / "char_lm.lua", f"TEXT={TEXT}"]),
    "translation": (SAMPLES / "multi30k-en-de", 20, [CONFIGS / "translate.lua", *PAIRS]),
    "Criteo": (SAMPLES / "criteo", 2000, [CONFIGS / "dlrm.lua", f"TRAIN={SAMPLES}/criteo/*.tsv", "PASSES=0"]),
    "table": (ADULT, 4000, [CONFIGS / "table.lua", f"TABLE={ADULT}", "LABEL=income"]),
    "CIFAR-10, augmented": (SAMPLES / "cifar-10-bin", 40, ["augmented.lua"]),
}


def train_command(options: argparse.Namespace, *args: object) -> list[str]:
    return list(map(str, [options.gimlet.resolve(), "train", *args, f"train.threads={options.threads}", "-o", "run"]))


def read_times(events: bytes) -> dict[int, float]:
    """Of the steps in a TensorBoard file. gimlet starts each event with its time and then its step."""
    times: dict[int, float] = {}
    at = 0
    while at < len(events):
        size, _, _, moment = struct.unpack_from("<QIBd", events, at)
        step = 0
        for place, byte in enumerate(events[at + 22 : at + 32]):
            step |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        times.setdefault(step, moment)
        at += size + 16
    return times


def ends_of_steps(options: argparse.Namespace, *args: object) -> list[float]:
    """When each step was logged, in seconds from the command."""
    command = train_command(options, *args, "train.log_every=1", "train.device=cpu", "--quiet")
    with tempfile.TemporaryDirectory() as folder:
        start = time.time()
        run(*command, folder=folder)
        times = read_times(next(Path(folder, "run/tensorboard").rglob("events.*")).read_bytes())
    return [moment - start for step, moment in sorted(times.items()) if step]


def measure_start(options: argparse.Namespace) -> None:
    times = [1000 * ends_of_steps(options, CONFIGS / "bench/mlp.lua", "STEPS=1")[0] for _ in range(6 * options.rounds)]
    print(f"from the command to the first update of mlp: {with_range(times, 1)} ms")


def share_of_data(options: argparse.Namespace, args: list[object]) -> float:
    """In per cent."""
    command = train_command(options, *args, "train.eval_data=none", "train.save=false", "train.device=cpu", "--json")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "augmented.lua").write_text(AUGMENTED)
        done = run(*command, folder=folder)
    return float(100 * json.loads(done.stdout)["data_wait"])


def measure_data(options: argparse.Namespace) -> None:
    for name, (needed, steps, args) in PIPELINES.items():
        if not needed.exists():
            print(f"{name}: {needed} is absent")
            continue
        shares = [share_of_data(options, [*args, f"STEPS={steps}"]) for _ in range(options.rounds)]
        print(f"{name}: {with_range(shares, 2)}% of a step waits for data", flush=True)


def seconds_to_copy(size: int) -> float:
    """One thread's best of three, between huge pages that have been touched."""
    with mmap.mmap(-1, 2 * size, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = b"\1" * len(range(0, 2 * size, mmap.PAGESIZE))
        times = []
        for _ in range(3):
            start = time.perf_counter()
            memory.move(size, 0, size)
            times.append(time.perf_counter() - start)
    return min(times)


def measure_save(options: argparse.Namespace) -> None:
    """dlrm's steps stay short however large its tables are, so a save stands out as one long step."""
    rows = int(options.gigabytes * 1e9) // (26 * 32 * 4)
    every = options.every
    settings = [f"ROWS={rows}", f"STEPS={every * (options.rounds + 2)}", f"train.checkpoint_every={every}"]
    ends = ends_of_steps(options, CONFIGS / "bench/dlrm.lua", *settings, "train.keep=1")
    copy = seconds_to_copy(rows * 26 * 32 * 4)
    steps = [later - earlier for earlier, later in itertools.pairwise(ends)]
    usual = statistics.median(steps)
    saves = range(every - 1, len(steps), every)
    stalls = [steps[at] - usual for at in saves]
    losses = [sum(steps[at : at + every]) - usual * len(steps[at : at + every]) for at in saves]
    print(f"a memory copy of {options.gigabytes:g} GB: {1000 * copy:.0f} ms; a step: {1000 * usual:.1f} ms")
    print(f"the first save stalls training for {stalls[0] / copy:.2f} copies")
    print(f"later saves for {with_range([stall / copy for stall in stalls[1:]], 2)}")
    print(
        f"with the slower steps beside the writing, a save costs {with_range([1000 * loss for loss in losses], 0)} ms"
    )


def main() -> None:
    parts = {"start": measure_start, "data": measure_data, "save": measure_save}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="one of the measurements")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--gigabytes", type=float, default=1, help="the size of the state; $TMPDIR needs twice that")
    parser.add_argument("--every", type=int, default=300, help="steps between saves, enough for one to be written")
    parser.add_argument("--gimlet", type=Path, default=GIMLET)
    options = parser.parse_args()
    for name, measure in parts.items():
        if options.only in (None, name):
            measure(options)


if __name__ == "__main__":
    main()
