#!/usr/bin/env python3
"""Times greedy decoding of one prompt on the CPU, side by side with the transformers library.

The models have the shapes of t5-small and distilgpt2, and random weights. Run it with a Python that has PyTorch and
transformers, after building the release preset.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import transformers

ROOT = Path(__file__).resolve().parents[1]
PROMPT = list(range(5, 25))
CONFIG = """
include "{model}/model.lua"
LAYERS = {layers}
train.data = synthetic {{ shape = {{ 4 }}, vocabulary_size = VOCABULARY_SIZE, examples = 1 }} | batch {{ size = 1 }}
train.optimizer, train.steps, train.device, train.threads = sgd {{ lr = 1e-6 }}, 1, "cpu", {threads}
train.model.{slot} = greedy {{ tokens = {tokens} }}
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def library_decoder(model: str, args: argparse.Namespace) -> Callable[[], object]:
    if model == "t5":
        config = transformers.T5Config(num_layers=args.layers, decoder_start_token_id=0)
        network = transformers.T5ForConditionalGeneration(config).eval()
    else:
        network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=args.layers)).eval()
    ids = torch.tensor([PROMPT])
    options = {"do_sample": False, "min_new_tokens": args.tokens, "max_new_tokens": args.tokens, "pad_token_id": 0}
    return lambda: network.generate(ids, attention_mask=torch.ones_like(ids), **options)


def compare(model: str, folder: Path, args: argparse.Namespace) -> None:
    slot = "decoding" if model == "t5" else "decoder"
    config = CONFIG.format(model=ROOT / "configs" / model, slot=slot, **vars(args))
    (folder / "config.lua").write_text(config)
    subprocess.run(
        [args.gimlet, "train", "config.lua", "-o", "run", "--quiet"], cwd=folder, check=True, stdout=subprocess.DEVNULL
    )
    theirs = library_decoder(model, args)
    command = [args.gimlet, "infer", "run", "--quiet"]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ours() -> None:
            assert process.stdin
            assert process.stdout
            print(*PROMPT, file=process.stdin, flush=True)
            assert len(process.stdout.readline().split()) == args.tokens + (0 if model == "t5" else len(PROMPT))

        rounds = [(seconds(ours), seconds(theirs)) for _ in range(args.rounds + 1)][1:]
    own, other = (args.tokens / statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{model}: gimlet {own:.1f} tokens/s, transformers {other:.1f}, ratio {own / other:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gimlet", type=lambda path: Path(path).resolve(), default=ROOT / "build/release/gimlet")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--tokens", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    for model in "t5", "gpt2":
        with tempfile.TemporaryDirectory() as folder:
            compare(model, Path(folder), args)


if __name__ == "__main__":
    main()
