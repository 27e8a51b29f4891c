#!/usr/bin/env python3
"""Writes fixtures/distill.npz. Needs PyTorch, transformers and a release build."""

import functools
import subprocess
import tempfile
from pathlib import Path

import cases
import distill_case as case
import numpy as np
import torch
import torch.nn.functional as F
import translation_cases
from make_fixtures import record
from make_translation_fixtures import HERE, SGD, halves, interleaved, translation


def loss(teacher, w, step, _):
    logits, target = translation(interleaved, w, step)
    taught, real = translation(halves, teacher, step)[0], target >= 0
    soft = F.cross_entropy(logits[real] / case.TEMPERATURE, (taught[real] / case.TEMPERATURE).softmax(-1))
    classes = logits.shape[-1]  # PyTorch gives the label a share of what it spreads.
    hard = F.cross_entropy(logits[real], target[real], label_smoothing=case.SMOOTHING * classes / (classes - 1))
    return case.SOFT_WEIGHT * case.TEMPERATURE**2 * soft + case.HARD_WEIGHT * hard


def initial_weights(folder):
    translation_cases.write_pairs(folder)
    (folder / "case.lua").write_text(translation_cases.PAIRS + case.MODELS)
    for words in case.MAKE_TEACHER, ["MODEL=STUDENT", *cases.PROBE, "-o", "student"]:
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", *words, "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return (cases.read_arrays(folder / name, "params") for name in ("teacher", "student"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        teacher, student = initial_weights(Path(temporary))
    frozen = {path: torch.tensor(array).double() for path, array in teacher.items()}
    np.savez_compressed(HERE / "fixtures/distill", **record(student, functools.partial(loss, frozen), **SGD))
