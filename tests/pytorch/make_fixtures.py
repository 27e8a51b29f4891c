#!/usr/bin/env python3
"""Writes fixtures/CASE.npz for each case of cases.py. Needs PyTorch, h5py and a release build.

gimlet gives only the initial weights. Everything else is computed here, by PyTorch in double precision.
"""

import functools
import subprocess
import tempfile
from pathlib import Path

import cases
import numpy as np
import torch
import torch.nn.functional as F
from torch import optim

HERE = Path(__file__).resolve().parent


def linear(w, name, x):
    return F.linear(x, w[f"{name}/weight"].T, w.get(f"{name}/bias"))


def norm(w, name, x):
    return F.layer_norm(x, x.shape[-1:], w[f"{name}/gain"], w[f"{name}/bias"])


def pictures(first, batches, images=cases.IMAGES):
    rows = slice(first * 2 * cases.BATCH, (first + batches) * 2 * cases.BATCH)
    return torch.tensor(images[rows] / 255), torch.tensor(cases.LABELS[rows]).long()


def prose(first, batches):
    windows = torch.tensor(list(cases.TEXT.encode())).unfold(0, cases.LENGTH + 1, cases.LENGTH)
    return windows[first * cases.BATCH : (first + batches) * cases.BATCH]


def classifier_loss(activation, w, first, batches):
    images, labels = pictures(first, batches)
    x = images.flatten(1)
    for layer in (1, 2):
        x = activation(linear(w, f"body/{layer}", x))
    return F.cross_entropy(linear(w, "head", x), labels)


def focal_loss(w, first, batches):
    images, labels = pictures(first, batches)
    h = linear(w, "body/up", images)
    h = h - h.mean(-1, keepdim=True)
    h = h / (h.square().sum(1, keepdim=True) + 0.1).sqrt() * w["body/gain"]
    x = torch.cat([h[..., :4].softmax(-1), F.softplus(h[..., 2:])], -1)
    losses = F.cross_entropy(linear(w, "head", x.flatten(1)), labels, reduction="none")
    return ((1 - torch.exp(-losses)) ** 1.5 * losses).mean()


def conv(w, name, x, **options):
    return F.conv2d(x, w[f"{name}/weight"].permute(3, 2, 0, 1), w.get(f"{name}/bias"), **options)


def vgg(w, x):
    for stage, depth in enumerate((2, 1), 1):
        for layer in range(1, depth + 1):
            x = F.relu(conv(w, f"body/stages/{stage}/{layer}", x, padding=1))
        x = F.max_pool2d(x, 2)
    return F.relu(linear(w, "body/hidden/1", F.adaptive_avg_pool2d(x, 4).flatten(1)))


def image_layers(w, x):
    x = F.max_pool2d(F.tanh(conv(w, "body/1", x, stride=2, padding=2)), 3, 1, 1)
    x = F.adaptive_avg_pool2d(F.avg_pool2d(F.gelu(conv(w, "body/3", x)), 3, 1, 1), 4)
    return conv(w, "body/6", x, stride=2, padding=1).permute(0, 2, 3, 1).flatten(1)


def photo_recipe(body):
    def loss(w, first, batches):
        photos, labels = pictures(first, batches, cases.PHOTOS)
        return F.cross_entropy(linear(w, "head", body(w, photos.permute(0, 3, 1, 2))), labels)

    return {"loss": loss, "optimizers": one(optim.SGD, 0.1, momentum=0.9)}


def attention(w, name, x):
    q, k, v = (
        linear(w, f"{name}/{part}", x).unflatten(-1, (2, -1)).transpose(1, 2) for part in ("query", "key", "value")
    )
    return linear(
        w, f"{name}/output", F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
    )


def language_model_loss(w, first, batches):
    windows = prose(first, batches)
    x = F.embedding(windows[:, :-1], w["tokens"]) + w["positions"]
    for block in ("body/1", "body/2"):
        x = x + attention(w, f"{block}/attention", norm(w, f"{block}/attention_norm", x))
        hidden = F.gelu(linear(w, f"{block}/feed_forward/up", norm(w, f"{block}/feed_forward_norm", x)))
        x = x + linear(w, f"{block}/feed_forward/down", hidden)
    x = norm(w, "body/norm", x)
    logits = linear(w, "head", x) if "head/weight" in w else x @ w["tokens"].T
    return F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def rms_norm(w, name, x):
    return F.rms_norm(x, x.shape[-1:], w[f"{name}/gain"], 1e-5)


def rotary(x, base):
    depth = x.shape[-1]
    angles = torch.arange(x.shape[-2])[:, None] * base ** -(torch.arange(0, depth, 2, dtype=x.dtype) / depth)
    first, second = x.chunk(2, -1)
    return x * angles.cos().repeat(1, 2) + torch.cat([-second, first], -1) * angles.sin().repeat(1, 2)


def llama_block(w, name, x):
    h = rms_norm(w, f"{name}/attention_norm", x)
    q, k, v = (
        linear(w, f"{name}/attention/{part}", h).unflatten(-1, (-1, 4)).transpose(1, 2)
        for part in ("query", "key", "value")
    )
    mixed = F.scaled_dot_product_attention(rotary(q, 50), rotary(k, 50), v, is_causal=True, enable_gqa=True)
    x = x + linear(w, f"{name}/attention/output", mixed.transpose(1, 2).flatten(2))
    h = rms_norm(w, f"{name}/feed_forward_norm", x)
    gated = F.silu(linear(w, f"{name}/feed_forward/gate", h)) * linear(w, f"{name}/feed_forward/up", h)
    return x + linear(w, f"{name}/feed_forward/down", gated)


def llama_loss(w, first, batches):
    windows = prose(first, batches)
    x = llama_block(w, "body/2", llama_block(w, "body/1", F.embedding(windows[:, :-1], w["tokens"])))
    logits = linear(w, "head", rms_norm(w, "body/norm", x))
    return F.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten())


def grouped(w):
    return [
        optim.SGD([w["body/2/weight"], w["head/weight"]], 0.5),
        optim.AdamW([w["body/2/bias"], w["head/bias"]], 0.05),
    ]


def one(optimizer, *args, **options):
    return lambda w: [optimizer(w.values(), *args, **options)]


def mlp(activation):
    return functools.partial(classifier_loss, activation)


RECIPES = {
    "mlp_adamw": {"loss": mlp(F.relu), "optimizers": one(optim.AdamW, 0.05, weight_decay=0.1), "cosine": True},
    "mlp_momentum": {"loss": mlp(F.tanh), "optimizers": one(optim.SGD, 0.2, momentum=0.9, weight_decay=0.01)},
    "mlp_nesterov": {"loss": mlp(F.silu), "optimizers": one(optim.SGD, 0.2, momentum=0.8, nesterov=True), "batches": 2},
    "mlp_adagrad": {"loss": mlp(F.sigmoid), "optimizers": one(optim.Adagrad, 0.3, initial_accumulator_value=0.1)},
    "mlp_adafactor": {"loss": mlp(F.tanh), "optimizers": one(optim.Adafactor, 0.1, weight_decay=0.2, d=1.1)},
    "mlp_groups": {"loss": mlp(functools.partial(F.gelu, approximate="tanh")), "optimizers": grouped, "clip": 0.3},
    "lm_adamw": {"loss": language_model_loss, "optimizers": one(optim.AdamW, 0.01, eps=1e-3), "clip": 1},
    "lm_adagrad": {"loss": language_model_loss, "optimizers": one(optim.Adagrad, 0.02, eps=1e-2), "clip": 1},
    "lm_tied_sgd": {"loss": language_model_loss, "optimizers": one(optim.SGD, 0.2)},
    "vgg": photo_recipe(vgg),
    "image_layers": photo_recipe(image_layers),
    "lua_llama": {"loss": llama_loss, "optimizers": one(optim.SGD, 0.05, momentum=0.9)},
    "lua_focal": {"loss": focal_loss, "optimizers": one(optim.SGD, 0.2)},
}


def initial_weights(name):
    with tempfile.TemporaryDirectory() as folder:
        cases.write_case(Path(folder), name)
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", *cases.PROBE, "-o", "run", "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return cases.read_arrays(Path(folder) / "run", "params")


def record(initial, loss, optimizers, clip=None, batches=1, cosine=False):
    w = {path: torch.tensor(array, dtype=torch.float64, requires_grad=True) for path, array in initial.items()}
    gradients = torch.autograd.grad(loss(w, 0, 1), list(w.values()))
    optimizers = optimizers(w)
    trained = [p for optimizer in optimizers for p in optimizer.param_groups[0]["params"]]
    schedules = [optim.lr_scheduler.CosineAnnealingLR(optimizers[0], cases.STEPS)] if cosine else []
    losses = []
    for step in range(cases.STEPS):
        value = loss(w, step * batches, batches)
        for p, gradient in zip(trained, torch.autograd.grad(value, trained), strict=True):
            p.grad = gradient
        if clip:
            torch.nn.utils.clip_grad_norm_(trained, clip)
        for stepper in optimizers + schedules:
            stepper.step()
        losses.append(value.item())
    changes = [w[path].detach().numpy() - initial[path] for path in w]
    return {
        "paths": list(w),
        "losses": losses,
        "gradients": np.concatenate([gradient.numpy().ravel() for gradient in gradients]).astype(np.float32),
        "changes": np.concatenate([change.ravel() for change in changes]).astype(np.float32),
    }


if __name__ == "__main__":
    (HERE / "fixtures").mkdir(exist_ok=True)
    for case in cases.CASES:
        np.savez_compressed(HERE / "fixtures" / case, **record(initial_weights(case), **RECIPES[case]))
