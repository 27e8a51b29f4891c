#!/usr/bin/env python3
"""Writes fixtures/CASE.npz for each case of expert_cases.py. Needs PyTorch, h5py and a release build.

gimlet gives only the initial weights. PyTorch takes each update's batches as one, with the padding removed, and routes
token by token in double precision. The noise is drawn here by the formulas of core/base/random.h.
"""

import math
import subprocess
import tempfile
from pathlib import Path

import cases
import expert_cases as ec
import numpy as np
import torch
import torch.nn.functional as F
from make_fixtures import linear

HERE = Path(__file__).resolve().parent
ACTIVATIONS = {"relu": F.relu, "silu": F.silu, "gelu_tanh": lambda x: F.gelu(x, approximate="tanh")}


def mix(x):
    x %= 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def uniform(key, index):
    x = (index + key) * 0x9E3779B1 % 2**32
    x = ((x ^ x >> 16) + (key >> 32)) * 0x21F0AAAD % 2**32
    x = (x ^ x >> 15) * 0x735A2D97 % 2**32
    return ((x ^ x >> 15) >> 8) / 2**24


def noise(step, token):
    example, place = divmod(token, ec.LENGTH)
    key = 0
    for number in (*b"draw/body/router/", 0, step, (example << 32) + place):
        key = mix(mix(key + 0x9E3779B97F4A7C15) + number * 0x9E3779B97F4A7C15)
    return [
        math.sqrt(-2 * math.log(1 - uniform(key, e))) * math.cos(2 * math.pi * uniform(mix(~key), e))
        for e in range(ec.EXPERTS)
    ]


def expert(w, mixture, e, x):
    def project(name, x):
        return x @ w[f"body/{name}/weight"][e] + (w[f"body/{name}/bias"][e] if mixture["bias"] else 0)

    return project("down", ACTIVATIONS[mixture["activation"]](project("up", x)))


def variation(v):
    return v.var(correction=0) / v.mean() ** 2


def one_group(w, mixture, router, x, draws):
    """The outputs, the weighted balancing losses, and the number of dropped choices."""
    k, deviation = router["k"], router.get("noise", 0) / ec.EXPERTS
    logits = x @ w["body/router/weight"]
    noisy = logits + deviation * draws
    gates = noisy.softmax(-1)
    top, choices = gates.topk(k)
    multiple = router.get("capacity_multiple", 1)
    capacity = router.get("capacity") or math.ceil(len(x) * k * router["capacity_factor"] / ec.EXPERTS)
    capacity = math.ceil(capacity / multiple) * multiple
    order = top[:, 0].argsort(descending=True) if router.get("batch_priority") else range(len(x))
    if router.get("renormalize"):
        top = top / top.sum(-1, keepdim=True)
    y, held = list(torch.zeros_like(x)), [0] * ec.EXPERTS
    for rank in range(k):
        for token in order:
            e = choices[token, rank]
            if held[e] < capacity:
                held[e] += 1
                y[token] = y[token] + top[token, rank] * expert(w, mixture, e, x[token])

    shares = choices.flatten().bincount(minlength=ec.EXPERTS) / choices.numel()
    aux = router.get("importance_weight", 0) * variation(logits.softmax(-1).sum(0))
    aux = aux + router.get("switch_weight", 0) * ec.EXPERTS * (shares * gates.mean(0)).sum()
    if deviation:
        threshold = noisy.topk(k).values[:, -1:]
        aux = aux + router["load_weight"] * variation(
            (1 - torch.special.ndtr((threshold - logits) / deviation)).mean(0)
        )
    return torch.stack(y), aux, choices.numel() - sum(held)


def losses(w, mixture, router, step):
    rows = slice((step - 1) * ec.ACCUMULATE * ec.BATCH, step * ec.ACCUMULATE * ec.BATCH)
    x = 2 * linear(w, "stem", torch.tensor(ec.INPUTS[rows]).double()).flatten(0, 1)
    targets = torch.tensor(ec.TARGETS[rows]).long().flatten()
    groups = [group[targets[group] >= 0] for group in torch.arange(len(x)).split(router.get("group_size", ec.LENGTH))]
    results = [
        one_group(w, mixture, router, x[group], torch.tensor([noise(step, int(token)) for token in group]))
        for group in groups
        if len(group)
    ]
    outputs, aux, dropped = zip(*results, strict=True)
    real = targets[targets >= 0]
    loss = F.cross_entropy(linear(w, "head", torch.cat(outputs)), real)
    return loss, torch.stack(aux).mean(), sum(dropped) / (len(real) * router["k"])


def record(name):
    with tempfile.TemporaryDirectory() as folder:
        ec.write_case(Path(folder), name)
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", *cases.PROBE, "-o", "run", "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        initial = cases.read_arrays(Path(folder) / "run", "params")
    w = {path: torch.tensor(array, dtype=torch.float64, requires_grad=True) for path, array in initial.items()}
    optimizer = torch.optim.SGD(w.values(), ec.RATE)
    log = []
    for step in range(1, ec.STEPS + 1):
        loss, aux, dropped = losses(w, *ec.CASES[name], step)
        optimizer.zero_grad()
        (loss + aux).backward()
        optimizer.step()
        log.append([loss.item(), aux.item(), dropped])
    changes = np.concatenate([(w[path].detach().numpy() - initial[path]).ravel() for path in w])
    return {"paths": list(w), "log": log, "changes": changes.astype(np.float32)}


if __name__ == "__main__":
    for case in ec.CASES:
        np.savez_compressed(HERE / "fixtures" / case, **record(case))
