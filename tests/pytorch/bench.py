#!/usr/bin/env python3
"""The benchmark workloads in PyTorch, written the way a speed-minded user would write them.

    bench.py WORKLOAD [--compile] [--steps N] [--threads N] [--device cuda] [--precision tf32|bf16]

Prints one JSON line: the median seconds of a whole training step (forward, backward,
update), the parameter count and the peak resident memory. Batches are made beforehand.
"""

import argparse
import contextlib
import itertools
import json
import math
import resource
import statistics
import time

import torch
import torch.nn.functional as F
from torch import nn


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        batch, length, width = x.shape
        q, k, v = self.qkv(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(y.transpose(1, 2).reshape(batch, length, width))


class Switch(nn.Module):
    """Top-1 experts with capacity counted per sequence, dispatched by index."""

    def __init__(self, width, hidden, experts, capacity_factor=1.25):
        super().__init__()
        self.experts, self.capacity_factor = experts, capacity_factor
        self.router = nn.Linear(width, experts, bias=False)
        self.up = nn.Parameter(torch.randn(experts, width, hidden) / math.sqrt(width))
        self.down = nn.Parameter(torch.randn(experts, hidden, width) / math.sqrt(hidden))

    def forward(self, x):
        batch, length, width = x.shape
        capacity = math.ceil(length / self.experts * self.capacity_factor)
        gate, expert = self.router(x).softmax(-1).max(-1)
        place = F.one_hot(expert, self.experts).cumsum(1).gather(2, expert[..., None])[..., 0] - 1
        slots = self.experts * batch * capacity
        slot = (expert * batch + torch.arange(batch, device=x.device)[:, None]) * capacity + place
        slot = torch.where(place < capacity, slot, slots).flatten()
        inputs = x.new_zeros(slots + 1, width).index_add(0, slot, x.flatten(0, 1))[:slots]
        outputs = F.gelu(inputs.view(self.experts, -1, width) @ self.up) @ self.down
        outputs = F.pad(outputs.flatten(0, 1), (0, 0, 0, 1))
        return outputs.index_select(0, slot).view_as(x) * gate[..., None]


class Block(nn.Module):
    def __init__(self, width, heads, experts, dropout):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.dropout = nn.Dropout(dropout)
        if experts:
            self.feed_forward = Switch(width, 4 * width, experts)
        else:
            self.feed_forward = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        x = x + self.dropout(self.attention(self.norm1(x)))
        return x + self.dropout(self.feed_forward(self.norm2(x)))


class LanguageModel(nn.Module):
    def __init__(self, vocab, length, width, heads, layers, experts=0, dropout=0.1):
        super().__init__()
        self.tokens = nn.Embedding(vocab, width)
        self.positions = nn.Parameter(torch.zeros(length, width))
        self.blocks = nn.Sequential(*(Block(width, heads, experts * (i % 2), dropout) for i in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocab, bias=False)

    def forward(self, tokens, targets):
        logits = self.head(self.norm(self.blocks(self.tokens(tokens) + self.positions)))
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten())


class Classifier(nn.Sequential):
    def forward(self, x, labels):
        return F.cross_entropy(super().forward(x), labels)


def tower(sizes):
    return [layer for a, b in itertools.pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU())]


class Dlrm(nn.Module):
    """Summed bags of ids, then three cross layers of low rank."""

    def __init__(self, tables, rows, width, rank):
        super().__init__()
        joined = (tables + 1) * width
        self.tables = nn.ModuleList(nn.EmbeddingBag(rows, width, mode="sum", sparse=True) for _ in range(tables))
        for table in self.tables:
            nn.init.normal_(table.weight, std=0.05)
        self.bottom = nn.Sequential(*tower([13, 64, width]))
        self.cross = nn.ModuleList(
            nn.Sequential(nn.Linear(joined, rank, bias=False), nn.Linear(rank, joined)) for _ in range(3)
        )
        self.top = nn.Sequential(*tower([joined, 256, 128]), nn.Linear(128, 1))

    def forward(self, numbers, ids, labels):
        x = first = torch.cat([*(table(i) for table, i in zip(self.tables, ids, strict=True)), self.bottom(numbers)], 1)
        for layer in self.cross:
            x = first * layer(x) + x
        return F.binary_cross_entropy_with_logits(self.top(x)[:, 0], labels)


def dlrm():
    return (
        Dlrm(tables=26, rows=100_000, width=32, rank=64),
        lambda: (torch.rand(1024, 13), torch.randint(100_000, (26, 1024, 8)), torch.randint(2, (1024,)).float()),
    )


def optimizers_of(model):
    sparse = [p for name, p in model.named_parameters() if name.startswith("tables.")]
    dense = [p for name, p in model.named_parameters() if not name.startswith("tables.")]
    return [torch.optim.AdamW(dense, lr=3e-4, fused=True), *([torch.optim.SGD(sparse, lr=0.01)] if sparse else [])]


def language_model(batch, vocab, length, **shape):
    return (
        LanguageModel(vocab, length, **shape),
        lambda: (torch.randint(vocab, (batch, length)), torch.randint(vocab, (batch, length))),
    )


def mlp():
    return (
        Classifier(*tower([784, 256, 128]), nn.Linear(128, 10)),
        lambda: (torch.rand(64, 784), torch.randint(10, (64,))),
    )


def vgg():
    layers = []
    for a, b in itertools.pairwise((3, 32, 64, 128)):
        layers += [nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.Conv2d(b, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    model = Classifier(*layers, nn.Flatten(), *tower([2048, 256]), nn.Linear(256, 10))
    return (
        model.to(memory_format=torch.channels_last),
        lambda: (torch.rand(64, 3, 32, 32).to(memory_format=torch.channels_last), torch.randint(10, (64,))),
    )


WORKLOADS = {
    "mlp": mlp,
    "vgg": vgg,
    "dlrm": dlrm,
    "lm-tiny": lambda: language_model(16, 256, 64, width=64, heads=4, layers=4),
    "switch": lambda: language_model(16, 4096, 128, width=128, heads=4, layers=4, experts=8),
    "lm-long": lambda: language_model(8, 50304, 1024, width=768, heads=12, layers=12),
    "lm-wide": lambda: language_model(8, 8192, 128, width=768, heads=12, layers=2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp32", "tf32", "bf16"], default="fp32")
    args = parser.parse_args()
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = args.precision == "tf32"
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)

    model, make_batch = WORKLOADS[args.workload]()
    model.to(args.device)
    batches = [[x.to(args.device) for x in make_batch()] for _ in range(16)]
    optimizers = optimizers_of(model)
    loss_of = torch.compile(model) if args.compile else model

    seconds = []
    for step in range(3 + args.steps):
        start = time.perf_counter()
        with torch.autocast(args.device, torch.bfloat16) if args.precision == "bf16" else contextlib.nullcontext():
            loss = loss_of(*batches[step % len(batches)])
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        # As gimlet does, a GPU is left to run ahead: it is waited for only after the warm-up and at the end.
        if args.device == "cpu" or step in (2, 2 + args.steps):
            assert math.isfinite(loss.item())
        seconds.append(time.perf_counter() - start)
    typical = statistics.median if args.device == "cpu" else statistics.mean
    print(
        json.dumps(
            {
                "workload": args.workload,
                "compiled": args.compile,
                "step_seconds": typical(seconds[3:]),
                "first_step_seconds": seconds[0],
                "parameters": sum(p.numel() for p in model.parameters()),
                "peak_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
            }
        )
    )


if __name__ == "__main__":
    main()
