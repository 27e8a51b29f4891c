#!/usr/bin/env python3
"""Imports published models, which it downloads, and times their greedy decoding on the CPU beside transformers'.

Both sides decode the same text, one prompt at a time, once they have loaded. Run it with a Python that has PyTorch and
transformers, after building the release preset. It needs GNU time.
"""

import argparse
import json
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from measuring import GIMLET, MIB, run
from published import MODELS, Library, download


def largest_tensor(path: Path) -> int:
    with path.open("rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
    spans: list[list[int]] = [entry["data_offsets"] for name, entry in header.items() if name != "__metadata__"]
    return max(end - start for start, end in spans)


def import_memory(folder: Path, output: Path, gimlet: Path) -> int:
    """A child of this process would start with PyTorch's memory as its peak."""
    peak = output.with_suffix(".peak")
    run("/usr/bin/time", "-f", "%M", "-o", peak, gimlet, "checkpoint", "import", folder, "-o", output)
    return 1024 * int(peak.read_text())


def speeds(library: Library, checkpoint: Path, args: argparse.Namespace) -> tuple[float, float]:
    """Tokens a second. The first prompt only warms up."""
    command = [args.gimlet, "infer", checkpoint, "--json", "--quiet", "train.device=cpu"]
    command += [f"train.threads={args.threads}", f"greedy.max_tokens={args.tokens}", f"greedy.min_tokens={args.tokens}"]
    key = "translation" if library.reads_pairs else "continuation"
    ours, theirs = [], []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin
        assert process.stdout
        for prompt in library.prompts()[: args.prompts + 1]:
            start = time.perf_counter()
            print(prompt, file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())[key]
            middle = time.perf_counter()
            wanted = library.greedy(prompt, args.tokens, args.tokens)
            ours.append(middle - start)
            theirs.append(time.perf_counter() - middle)
            if answer.split() != wanted.split():
                print(f"the outputs differ for {prompt!r}: {answer!r} and {wanted!r}", file=sys.stderr)
    return args.tokens / statistics.median(ours[1:]), args.tokens / statistics.median(theirs[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--gimlet", type=Path, default=GIMLET)
    parser.add_argument("--tokens", type=int, default=40, help="in each output")
    parser.add_argument("--prompts", type=int, default=9)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print("| Model | gimlet, tokens/s | transformers, tokens/s | Speed-up | Import's peak, MiB | Largest tensor, MiB |")
    print("|---|---|---|---|---|---|")
    for name in args.models:
        folder = download(name)
        with tempfile.TemporaryDirectory() as work:
            checkpoint = Path(work, "imported.h5")
            peak = import_memory(folder, checkpoint, args.gimlet)
            ours, theirs = speeds(Library(folder), checkpoint, args)
        largest = max(map(largest_tensor, folder.glob("model*.safetensors")))
        cells = [
            name,
            f"{ours:.1f}",
            f"{theirs:.1f}",
            f"{ours / theirs:.2f}",
            f"{peak / MIB:.0f}",
            f"{largest / MIB:.0f}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
