#!/usr/bin/env python3
"""Writes the fixtures of zoo_cases.py, as make_fixtures.py does those of cases.py.

The blocks are PyTorch's own modules, where it has them. `w` holds the weights by path.
"""

import functools
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import cases
import numpy as np
import torch
import torch.nn.functional as F
import zoo_cases as zoo
from make_fixtures import HERE, one, record
from torch import nn
from torch.func import functional_call


def attention_weights(w, name):
    packed = [f"{name}/attention/{part}" for part in ("query", "key", "value")]
    return {
        "in_proj_weight": torch.cat([w[f"{part}/weight"].T for part in packed]),
        "in_proj_bias": torch.cat([w[f"{part}/bias"] for part in packed]),
        "out_proj.weight": w[f"{name}/attention/output/weight"].T,
        "out_proj.bias": w[f"{name}/attention/output/bias"],
    }


def dense_block(w, name, x, mask):
    width = x.shape[-1]
    weights = {f"self_attn.{key}": value for key, value in attention_weights(w, name).items()}
    for i, (linear, norm) in enumerate([("up", "attention"), ("down", "feed_forward")], 1):
        weights[f"linear{i}.weight"] = w[f"{name}/feed_forward/{linear}/weight"].T
        weights[f"linear{i}.bias"] = w[f"{name}/feed_forward/{linear}/bias"]
        weights[f"norm{i}.weight"] = w[f"{name}/{norm}_norm/gain"]
        weights[f"norm{i}.bias"] = w[f"{name}/{norm}_norm/bias"]
    layer = nn.TransformerEncoderLayer(width, zoo.heads(width), 4 * width, dropout=0, batch_first=True)
    return functional_call(layer, weights, (x, mask), strict=True)


def accepted(gates, k, capacity):
    """1 where an expert takes a token: each sequence's first choices in order, then its second ones."""
    taken = torch.zeros_like(gates)
    for sequence, choices in enumerate(gates.topk(k).indices):
        for rank in range(k):
            for token, expert in enumerate(choices[:, rank]):
                taken[sequence, token, expert] = taken[sequence, :, expert].sum() < capacity
    return taken


def expert_block(w, name, x, mask, k, length):
    def norm(part, y):
        return F.layer_norm(y, y.shape[-1:], w[f"{name}/{part}_norm/gain"], w[f"{name}/{part}_norm/bias"])

    attention = nn.MultiheadAttention(x.shape[-1], zoo.heads(x.shape[-1]), batch_first=True)
    mixed, _ = functional_call(attention, attention_weights(w, name), (x, x, x), {"attn_mask": mask}, strict=True)
    x = norm("attention", x + mixed)
    gates = (x @ w[f"{name}/feed_forward/router/weight"]).softmax(-1)
    taken = accepted(gates.detach(), k, math.ceil(length / zoo.EXPERTS * 1.25 * k))
    hidden = torch.einsum("bsd,edh->bseh", x, w[f"{name}/feed_forward/up/weight"]).relu()
    outputs = torch.einsum("bseh,ehd->bsed", hidden, w[f"{name}/feed_forward/down/weight"])
    return norm("feed_forward", x + torch.einsum("bse,bsed->bsd", gates * taken, outputs))


def encoder(model, w, name, x, mask=None):
    x = dense_block(w, f"{name}/1", x, mask)
    k = {"moe": 2, "switch": 1}.get(model[1:])
    return expert_block(w, f"{name}/2", x, mask, k, zoo.SIZES[model][1]) if k else dense_block(w, f"{name}/2", x, mask)


def vector_loss(model, x, w, *_):
    if "mlp" not in model:
        return (
            torch.sigmoid(encoder(model, w, "body", x) @ w["body/norm/1/weight"] + w["body/norm/1/bias"]).sum(-1).mean()
        )
    for layer in ("body/1/1", "body/2/1"):
        if model == "Tmlp":
            x = torch.sigmoid(x @ w[f"{layer}/weight"] + w[f"{layer}/bias"])
        else:
            x = torch.linalg.matrix_power(x @ w[f"{layer}/1/weight"] + w[f"{layer}/1/bias"], 4)
    return x.sum(-1).mean()


def word_loss(model, w, step, _):
    width, length = zoo.SIZES[model]
    splits = [[word for line in text.splitlines() for word in [*line.split(), "<eos>"]] for text in zoo.TEXTS.values()]
    ids = {word: i for i, word in enumerate(dict.fromkeys(sum(splits, [])))}
    assert len(w["tokens"]) == zoo.PADDING * (len(ids) // zoo.PADDING + 1)
    rows = torch.tensor([ids[word] for word in splits[0][: len(splits[0]) // zoo.BATCH * zoo.BATCH]]).view(
        zoo.BATCH, -1
    )
    window = rows[:, step * length : (step + 1) * length + 1]

    features = torch.arange(width, dtype=torch.float64)
    angles = torch.arange(length)[:, None] / 10000 ** (2 * (features // 2) / width)
    x = F.embedding(window[:, :-1], w["tokens"]) * math.sqrt(width)
    x = x + torch.where(features % 2 == 0, angles.sin(), angles.cos())
    x = encoder(model, w, "body", x, nn.Transformer.generate_square_subsequent_mask(length, dtype=x.dtype))
    return F.cross_entropy((x @ w["head/weight"] + w["head/bias"]).flatten(0, 1), window[:, 1:].flatten())


def image_loss(model, w, step, _):
    records = torch.tensor(zoo.RECORDS[step * zoo.BATCH : (step + 1) * zoo.BATCH])
    images = records[:, 1:].view(-1, 3, 32, 32).double() / 255
    x = F.conv2d(images, w["body/patches/weight"].permute(3, 2, 0, 1), w["body/patches/bias"], stride=4)
    x = torch.cat([w["body/class_token"].expand(zoo.BATCH, 1, -1), x.flatten(2).transpose(1, 2)], 1)
    x = encoder(model, w, "body/body", x + w["body/positions"])
    return F.cross_entropy(x[:, 0] @ w["head/weight"] + w["head/bias"], records[:, 0].long())


def probe(model, group, module=""):
    """A group of the checkpoint after one step that changes no weight."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        zoo.write_case(folder, f"hap_{model}")
        (folder / "probe.lua").write_text(module)
        (folder / "body.lua").write_text('require "probe"\ntrain.model.body = probe {}' if module else "")
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", "body.lua", *cases.PROBE, "-o", "run"]
        subprocess.run([*command, "--quiet"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return cases.read_arrays(folder / "run", group)


def synthetic_batch(model):
    """A T model's one batch is the gradient of a factor for each of its elements."""
    module = """define { name = "probe", kind = "layer", doc = "Scales.", apply = function(_, x)
      return x * ops.parameter("factor", { { "example", BATCH }, x:axis(2), x:axis(3) }, { constant = 1 })
    end }""".replace("BATCH", str(zoo.BATCH))
    gradient = torch.tensor(probe(model, "optimizer", module)["body/factor/velocity"]).double()
    return gradient * gradient[..., 0].numel()


def loss_of(model):
    if model[0] == "T":
        return functools.partial(vector_loss, model, synthetic_batch(model))
    return functools.partial(word_loss if model[0] == "R" else image_loss, model)


if __name__ == "__main__":
    for model in sys.argv[1:] or zoo.SIZES:
        results = record(probe(model, "params"), loss_of(model), one(torch.optim.Adam, 0.01, eps=1e-3), clip=0.5)
        np.savez_compressed(HERE / "fixtures" / f"hap_{model}", **results)
