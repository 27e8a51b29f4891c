#!/usr/bin/env python3
"""Writes fixtures/CASE.npz for each case of ranking_cases.py. Needs PyTorch, scikit-learn, h5py and a release build.

gimlet gives only the initial weights. Everything else is computed here, in double precision.
"""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import cases
import numpy as np
import ranking_cases as ranking
import torch
import torch.nn.functional as F
from make_fixtures import HERE, linear
from sklearn.metrics import roc_auc_score
from torch import optim


def dot(_, vectors):
    stacked = torch.stack(vectors, 1)
    rows, columns = torch.tril_indices(len(vectors), len(vectors), -1)
    return (stacked @ stacked.mT)[:, rows, columns]


def cross(w, vectors):
    x = torch.cat(vectors, 1)
    return x * linear(w, "interaction", x) + x


def dcn(w, vectors):
    x = first = torch.cat(vectors, 1)
    for layer in (1, 2):
        x = first * linear(w, f"interaction/{layer}/up", linear(w, f"interaction/{layer}/down", x)) + x
    return x


RECIPES = {
    "dlrm_dot": {"interaction": dot, "sparse": lambda tables: optim.SGD(tables, 0.5)},
    "dlrm_cross": {
        "interaction": cross,
        "sparse": lambda tables: optim.Adagrad(tables, 0.1, initial_accumulator_value=0.1),
    },
    "dlrm_dcn": {
        "interaction": dcn,
        "sparse": lambda tables: optim.SparseAdam(tables, 0.05, eps=1e-4),
        "concat_dense": False,
        "batches": 2,
        "clip": 0.3,
    },
}


def forward(name, w, first, size):
    """The logits and the labels."""
    (widths, pooling, *_), recipe = ranking.CASES[name], RECIPES[name]
    numbers, bags, labels = ranking.examples(first, size)
    dense = F.relu(linear(w, "bottom/2", F.relu(linear(w, "bottom/1", torch.tensor(numbers)))))
    vectors, stacked = [], Counter()
    for rows, width, ids in zip(ranking.ROWS, widths, bags, strict=True):
        stack = f"embeddings/{'large' if rows > ranking.SPLIT_ABOVE else 'small'}_{width}"
        vectors.append(F.embedding_bag(torch.tensor(ids) + stacked[stack], w[stack], mode=pooling, sparse=True))
        stacked[stack] += rows
    x = recipe["interaction"](w, [*vectors, dense])
    if recipe.get("concat_dense", True):
        x = torch.cat([dense, x], 1)
    return linear(w, "top/2", F.relu(linear(w, "top/1", x)))[:, 0], torch.tensor(labels).double()


def initial_weights(name):
    with tempfile.TemporaryDirectory() as folder:
        ranking.write_case(Path(folder), name)
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", *cases.PROBE, "-o", "run", "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return cases.read_arrays(Path(folder) / "run", "params")


def evaluate(name, w):
    logits, labels = forward(name, w, 0, ranking.EVAL_EXAMPLES)
    return {
        "eval_loss": F.binary_cross_entropy_with_logits(logits, labels).item(),
        "eval_auc": roc_auc_score(labels.numpy(), logits.detach().numpy()),
        "eval_accuracy": ((logits > 0) == labels).double().mean().item(),
        "eval_prediction_mean": logits.sigmoid().mean().item(),
        "eval_label_mean": labels.mean().item(),
    }


def record(name):
    initial, recipe = initial_weights(name), RECIPES[name]
    w = {path: torch.tensor(array, dtype=torch.float64, requires_grad=True) for path, array in initial.items()}

    def loss(first, size):
        return F.binary_cross_entropy_with_logits(*forward(name, w, first, size))

    gradients = [gradient.to_dense() for gradient in torch.autograd.grad(loss(0, ranking.BATCH), list(w.values()))]
    optimizers = [
        recipe["sparse"]([p for path, p in w.items() if path.startswith("embeddings/")]),
        optim.SGD([p for path, p in w.items() if not path.startswith("embeddings/")], 0.2),
    ]
    size, losses = ranking.BATCH * recipe.get("batches", 1), []
    for step in range(ranking.STEPS):
        value = loss(step * size, size)
        slopes = torch.autograd.grad(value, list(w.values()))
        norm = sum(slope.to_dense().square().sum() for slope in slopes).sqrt().item()
        for p, slope in zip(w.values(), slopes, strict=True):
            p.grad = slope * min(1, recipe.get("clip", norm) / norm)
        for optimizer in optimizers:
            optimizer.step()
        losses.append(value.item())
    changes = [w[path].detach().numpy() - initial[path] for path in w]
    return {
        "paths": list(w),
        "losses": losses,
        "gradients": np.concatenate([gradient.numpy().ravel() for gradient in gradients]).astype(np.float32),
        "changes": np.concatenate([change.ravel() for change in changes]).astype(np.float32),
        **evaluate(name, w),
    }


if __name__ == "__main__":
    for case in ranking.CASES:
        np.savez_compressed(HERE / "fixtures" / case, **record(case))
