#!/usr/bin/env python3
"""Writes fixtures/multitask.npz for multitask_case.py. Needs PyTorch, h5py and a release build.

gimlet gives only the initial weights. The targets too are worked out here, in pixels, from the boxes and bitmaps.
"""

import math
import subprocess
import tempfile
from pathlib import Path

import cases
import multitask_case as mc
import numpy as np
import torch
import torch.nn.functional as F
from make_expert_fixtures import one_group
from make_fixtures import conv, linear, norm

HERE = Path(__file__).resolve().parent
BACKGROUND, IGNORED = 3, -100


def backbone(w, task, images, patch):
    """The tokens, and the balancing loss."""
    x = conv(w, f"{task}/body/patches", images[:, None], stride=patch).flatten(2).transpose(1, 2)
    x = x + w[f"{task}/body/positions"]
    h = norm(w, "body/1/attention_norm", x)
    q, k, v = (
        linear(w, f"body/1/attention/{part}", h).unflatten(-1, (2, -1)).transpose(1, 2)
        for part in ("query", "key", "value")
    )
    x = x + linear(w, "body/1/attention/output", F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
    own = {path.replace("1/feed_forward/", "").replace(f"router/{task}", "router"): value for path, value in w.items()}
    groups = norm(w, "body/1/feed_forward_norm", x).flatten(0, 1).split(mc.ROUTERS[task]["group_size"])
    outputs, aux, _ = zip(*(one_group(own, mc.MIXTURE, mc.ROUTERS[task], group, 0) for group in groups), strict=True)
    return norm(w, "body/norm", x + torch.cat(outputs).view_as(x)), torch.stack(aux).mean()


def targets(objects):
    middle, anchor = mc.PATCH // 2, mc.ANCHOR * mc.PATCH
    labels = np.full((mc.HEIGHT // mc.PATCH, mc.WIDTH // mc.PATCH), BACKGROUND)
    boxes, masks = np.zeros((*labels.shape, 4)), np.zeros((*labels.shape, mc.MASK**2))
    for o in sorted(objects, key=lambda o: (not o["crowd"], o["box"][2] * o["box"][3])):
        if o["crowd"]:
            labels[o["mask"][middle :: mc.PATCH, middle :: mc.PATCH]] = IGNORED
            continue
        left, top, width, height = o["box"]
        (row, down), (column, across) = divmod(top + height / 2, mc.PATCH), divmod(left + width / 2, mc.PATCH)
        cell, places = (int(row), int(column)), (np.arange(mc.MASK) + 0.5) / mc.MASK
        labels[cell] = o["label"]
        boxes[cell][:2] = 10 * (down - middle) / anchor, 10 * (across - middle) / anchor
        boxes[cell][2:] = 5 * math.log(height / anchor), 5 * math.log(width / anchor)
        masks[cell] = o["mask"][
            np.ix_((top + height * places).astype(int), (left + width * places).astype(int))
        ].ravel()
    return labels, boxes, masks


def rows(step, batch):
    return slice(step * mc.ACCUMULATE * batch, (step + 1) * mc.ACCUMULATE * batch)


def classification(w, step):
    x, aux = backbone(w, "cls", torch.tensor(mc.THINGS[rows(step, mc.CLS_BATCH)]).double(), 3)
    return F.cross_entropy(
        linear(w, "cls/head", x.mean(1)), torch.tensor(mc.LABELS[rows(step, mc.CLS_BATCH)]).long()
    ), aux


def detection(w, step):
    x, aux = backbone(w, "det", torch.tensor(mc.SCENES[rows(step, mc.DET_BATCH)] / 255), mc.PATCH)
    parts = zip(*map(targets, mc.OBJECTS[rows(step, mc.DET_BATCH)]), strict=True)
    labels, boxes, masks = (torch.tensor(np.stack(part)).flatten(0, 2) for part in parts)
    x, filled = x.flatten(0, 1), (labels >= 0) & (labels != BACKGROUND)
    loss = F.cross_entropy(linear(w, "det/head/classes", x), labels, ignore_index=IGNORED)
    loss = loss + F.huber_loss(linear(w, "det/head/boxes", x[filled]), boxes[filled])
    return loss + mc.MASK_WEIGHT * F.binary_cross_entropy_with_logits(
        linear(w, "det/head/masks", x[filled]), masks[filled]
    ), aux


def record():
    with tempfile.TemporaryDirectory() as folder:
        mc.write_case(Path(folder))
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", *cases.PROBE, "-o", "run", "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        initial = cases.read_arrays(Path(folder) / "run", "params")
    w = {path: torch.tensor(array, dtype=torch.float64, requires_grad=True) for path, array in initial.items()}
    optimizer = torch.optim.SGD(w.values(), mc.RATE)
    log = []
    for step in range(mc.STEPS):
        (cls, cls_aux), (det, det_aux) = classification(w, step), detection(w, step)
        optimizer.zero_grad()
        (cls + cls_aux + mc.DET_WEIGHT * (det + det_aux)).backward()
        optimizer.step()
        log.append([value.item() for value in (cls + mc.DET_WEIGHT * det, cls, cls_aux, det, det_aux)])
    changes = np.concatenate([(w[path].detach().numpy() - initial[path]).ravel() for path in w])
    return {"paths": list(w), "log": log, "changes": changes.astype(np.float32)}


if __name__ == "__main__":
    np.savez_compressed(HERE / "fixtures/multitask", **record())
