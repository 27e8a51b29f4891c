#!/usr/bin/env python3
"""configs/translate.lua in PyTorch, with nn.Transformer, for timing.

Prints one JSON line: the target tokens that training takes in a second, and the parameter count. As in gimlet, a batch
holds pairs whose longer sides are equally long, and padding is not counted. Batches are made beforehand.
"""

import argparse
import collections
import json
import math
import random
import time
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

WIDTH, HEADS, LAYERS, DROPOUT, BATCH_TOKENS, MIN_COUNT = 128, 4, 3, 0.1, 2048, 2
PADDING, START, END, UNKNOWN = range(4)
WARM_UP_STEPS = 3


def encode(path):
    """Each line's ids, and the size of the vocabulary."""
    lines = [line.split() for line in path.read_text().splitlines()]
    counts = collections.Counter(word for line in lines for word in line)
    ids = {word: i for i, word in enumerate((word for word in counts if counts[word] >= MIN_COUNT), UNKNOWN + 1)}
    return [[ids.get(word, UNKNOWN) for word in line] for line in lines], UNKNOWN + 1 + len(ids)


def make_batches(sources, targets):
    buckets = collections.defaultdict(list)
    for source, target in zip(sources, targets, strict=True):
        buckets[max(len(source), len(target) + 1)].append((source, [START, *target, END]))
    batches = []
    for length, pairs in buckets.items():
        rows = max(BATCH_TOKENS // length, 1)
        batches += [pairs[first : first + rows] for first in range(0, len(pairs), rows)]
    random.Random(0).shuffle(batches)
    return [
        [
            nn.utils.rnn.pad_sequence(list(map(torch.tensor, side)), batch_first=True)
            for side in zip(*batch, strict=True)
        ]
        for batch in batches
    ]


class Translator(nn.Module):
    def __init__(self, source_words, target_words):
        super().__init__()
        self.source, self.target = nn.Embedding(source_words, WIDTH), nn.Embedding(target_words, WIDTH)
        for embedding in self.source, self.target:
            nn.init.normal_(embedding.weight, std=WIDTH**-0.5)
        angles = torch.arange(1024)[:, None] / 10000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], -1).flatten(1))
        with warnings.catch_warnings(action="ignore"):  # That nested tensors do not suit norm_first.
            self.body = nn.Transformer(
                WIDTH, HEADS, LAYERS, LAYERS, 4 * WIDTH, DROPOUT, batch_first=True, norm_first=True
            )

    def embed(self, embedding, ids):
        return F.dropout(embedding(ids) * WIDTH**0.5 + self.positions[: ids.shape[1]], DROPOUT)

    def forward(self, source, target):
        y = self.body(
            self.embed(self.source, source),
            self.embed(self.target, target[:, :-1]),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1] - 1, device=target.device),
            tgt_is_causal=True,
            src_key_padding_mask=source == PADDING,
            memory_key_padding_mask=source == PADDING,
        )
        logits = F.linear(y, self.target.weight).flatten(0, 1)
        return F.cross_entropy(logits, target[:, 1:].flatten(), ignore_index=PADDING, label_smoothing=0.1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    (sources, source_words), (targets, target_words) = encode(args.source), encode(args.target)
    batches = [[side.to(args.device) for side in batch] for batch in make_batches(sources, targets)]
    batches = [batches[step % len(batches)] for step in range(WARM_UP_STEPS + args.steps)]
    tokens = sum((target[:, 1:] != PADDING).sum().item() for _, target in batches[WARM_UP_STEPS:])
    model = Translator(source_words, target_words).to(args.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, betas=(0.9, 0.98), fused=True)

    def train(batches):
        for batch in batches:
            loss = model(*batch)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()
        assert math.isfinite(loss.item())  # Which waits for a GPU.
        return time.perf_counter()

    start = train(batches[:WARM_UP_STEPS])
    seconds = train(batches[WARM_UP_STEPS:]) - start
    print(json.dumps({"tokens_per_second": tokens / seconds, "parameters": sum(p.numel() for p in model.parameters())}))


if __name__ == "__main__":
    main()
