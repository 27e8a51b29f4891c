#!/usr/bin/env python3
"""Writes fixtures/CASE.npz for each case of translation_cases.py. Needs PyTorch, transformers and a release build.

gimlet gives only the initial weights. They go into nn.Transformer, or into the transformers library's T5 or GPT-2.
"""

import functools
import math
import subprocess
import tempfile
from pathlib import Path

import cases
import numpy as np
import torch
import torch.nn.functional as F
import transformers
import translation_cases as case
from make_fixtures import one, record
from torch import nn
from torch.func import functional_call

HERE = Path(__file__).resolve().parent
PARTS = ("query", "key", "value")


def padded(lines):
    return nn.utils.rnn.pad_sequence([torch.tensor(line) for line in lines], batch_first=True, padding_value=-1)


def pairs(step):
    rows = slice(step * case.BATCH, (step + 1) * case.BATCH)
    return padded(case.SOURCES[rows]), padded([[*line, case.END] for line in case.TARGETS[rows]])


def call(module, weights, *args, **options):
    assert weights.keys() == dict(module.named_parameters(remove_duplicate=False)).keys()
    return functional_call(module.double().train(), weights, args, options, tie_weights=False)


def affine(w, theirs, ours):
    """A dense layer's or a norm's parameters, under PyTorch's names."""
    weight = w[f"{ours}/gain"] if f"{ours}/gain" in w else w[f"{ours}/weight"].T
    return {f"{theirs}.weight": weight} | ({f"{theirs}.bias": w[f"{ours}/bias"]} if f"{ours}/bias" in w else {})


def joined(w, path, name):
    return torch.cat([w[f"{path}/{part}/{name}"] for part in PARTS], -1)


def transformer_weights(w):
    weights = {}
    for stack, attentions in ("encoder", {}), ("decoder", {"multihead_attn": "cross_attention"}):
        attentions = {"self_attn": "attention", **attentions}
        weights |= affine(w, f"{stack}.norm", f"{stack}/norm")
        for layer in range(2):
            theirs, ours = f"{stack}.layers.{layer}", f"{stack}/{layer + 1}"
            for name, path in attentions.items():
                weights[f"{theirs}.{name}.in_proj_weight"] = joined(w, f"{ours}/{path}", "weight").T
                weights[f"{theirs}.{name}.in_proj_bias"] = joined(w, f"{ours}/{path}", "bias")
                weights |= affine(w, f"{theirs}.{name}.out_proj", f"{ours}/{path}/output")
            for i, branch in enumerate([*attentions.values(), "feed_forward"], 1):
                weights |= affine(w, f"{theirs}.norm{i}", f"{ours}/{branch}_norm")
            for i, part in enumerate(("up", "down"), 1):
                weights |= affine(w, f"{theirs}.linear{i}", f"{ours}/feed_forward/{part}")
    return weights


def interleaved(length, width):
    features = torch.arange(width, dtype=torch.float64)
    angles = torch.arange(length)[:, None] / 10000 ** (2 * (features // 2) / width)
    return torch.where(features % 2 == 0, angles.sin(), angles.cos())


def halves(length, width):
    rates = 10000 ** -(torch.arange(width // 2, dtype=torch.float64) / (width // 2 - 1))
    angles = torch.arange(1, length + 1)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)


def translation(positions, w, step):
    source, target = pairs(step)
    before = F.pad(target[:, :-1], (1, 0), value=case.START)
    x, y = (
        F.embedding(ids.clamp(min=0), w[f"{side}/tokens"]) * math.sqrt(8) + positions(ids.shape[1], 8)
        for side, ids in (("source", source), ("target", before))
    )
    y = call(
        nn.Transformer(8, 2, 2, 2, 10, dropout=0, batch_first=True, norm_first=True),
        transformer_weights(w),
        x,
        y,
        tgt_mask=nn.Transformer.generate_square_subsequent_mask(y.shape[1], dtype=y.dtype),
        src_key_padding_mask=source < 0,
        memory_key_padding_mask=source < 0,
    )
    return y @ w["head/weight"] + w["head/bias"] if "head/weight" in w else y @ w["target/tokens"].T, target


def t5_weights(w, gated):
    weights = {f"{name}.weight": w["tokens"] for name in ("shared", "encoder.embed_tokens", "decoder.embed_tokens")}
    weights["lm_head.weight"] = w["head/weight"].T if gated else w["tokens"]
    attention = dict(zip("qkvo", (*PARTS, "output"), strict=True))
    dense = {"wi_0": "gate", "wi_1": "up", "wo": "down"} if gated else {"wi": "up", "wo": "down"}
    own, cross = ("SelfAttention", "attention", attention), ("EncDecAttention", "cross_attention", attention)
    for stack, layers, branches in ("encoder", 2, [own]), ("decoder", 3, [own, cross]):
        weights |= affine(w, f"{stack}.final_layer_norm", f"{stack}/norm")
        table = w[f"{stack}/1/attention/position_bias/table"]
        weights[f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"] = table
        for layer in range(layers):
            for i, (name, path, parts) in enumerate([*branches, ("DenseReluDense", "feed_forward", dense)]):
                theirs, ours = f"{stack}.block.{layer}.layer.{i}", f"{stack}/{layer + 1}/{path}"
                weights |= affine(w, f"{theirs}.layer_norm", f"{ours}_norm")
                for part, own_part in parts.items():
                    weights |= affine(w, f"{theirs}.{name}.{part}", f"{ours}/{own_part}")
    return weights


def t5(gated, w, step):
    config = transformers.T5Config(
        vocab_size=case.TOKENS + 2,
        d_model=8,
        d_kv=6,
        d_ff=10,
        num_heads=2,
        num_layers=2,
        num_decoder_layers=3,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=9,
        dropout_rate=0.0,
        feed_forward_proj="gated-gelu" if gated else "relu",
        tie_word_embeddings=not gated,
        decoder_start_token_id=0,
    )
    source, target = pairs(step)
    inputs = {"attention_mask": source >= 0, "labels": target.masked_fill(target < 0, -100), "use_cache": False}
    model = transformers.T5ForConditionalGeneration(config)
    return call(model, t5_weights(w, gated), source.clamp(min=0), **inputs).logits, target


def gpt2(w, step):
    weights = {"transformer.wte.weight": w["tokens"], "transformer.wpe.weight": w["positions"]}
    weights |= {"lm_head.weight": w["tokens"]} | affine(w, "transformer.ln_f", "body/norm")
    dense = {"attn.c_proj": "attention/output", "mlp.c_fc": "feed_forward/up", "mlp.c_proj": "feed_forward/down"}
    for layer in range(2):
        theirs, ours = f"transformer.h.{layer}", f"body/{layer + 1}"
        weights |= affine(w, f"{theirs}.ln_1", f"{ours}/attention_norm")
        weights |= affine(w, f"{theirs}.ln_2", f"{ours}/feed_forward_norm")
        for name in ("weight", "bias"):
            weights[f"{theirs}.attn.c_attn.{name}"] = joined(w, f"{ours}/attention", name)
            weights |= {f"{theirs}.{part}.{name}": w[f"{ours}/{path}/{name}"] for part, path in dense.items()}
    dropouts = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "bos_token_id": 0, "eos_token_id": 0}
    config = transformers.GPT2Config(vocab_size=256, n_positions=16, n_embd=8, n_layer=2, n_head=2, **dropouts)
    windows = torch.tensor(list(case.TEXT)).unfold(0, case.LENGTH + 1, case.LENGTH)
    windows = windows[step * case.BATCH : (step + 1) * case.BATCH]
    return call(transformers.GPT2LMHeadModel(config), weights, windows[:, :-1], use_cache=False).logits, windows[:, 1:]


def loss(model, smoothing, z_loss, w, step, _):
    logits, target = model(w, step)
    logits, target, classes = logits[target >= 0], target[target >= 0], logits.shape[-1]
    # PyTorch gives the label a share of what it spreads.
    smoothed = F.cross_entropy(logits, target, label_smoothing=smoothing * classes / (classes - 1))
    return smoothed + z_loss * logits.logsumexp(-1).square().mean()


SGD = {"optimizers": one(torch.optim.SGD, 0.05, momentum=0.9)}
ADAMW = {"optimizers": one(torch.optim.AdamW, 0.01, eps=1e-3), "clip": 1}
# The model, its label smoothing and z-loss, and how it is trained.
RECIPES = {
    "translation_tied": (functools.partial(translation, interleaved), 0.1, 0, ADAMW),
    "translation_opennmt": (functools.partial(translation, halves), 0.1, 0, SGD),
    "t5_1_0": (functools.partial(t5, False), 0, 0.01, SGD),
    "t5_1_1": (functools.partial(t5, True), 0, 0.01, SGD),
    "gpt2": (gpt2, 0, 0, SGD),
}


def initial_weights(name):
    with tempfile.TemporaryDirectory() as folder:
        case.write_case(Path(folder), name)
        command = [HERE.parents[1] / "build/release/gimlet", "train", "case.lua", *cases.PROBE, "-o", "run", "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return cases.read_arrays(Path(folder) / "run", "params")


if __name__ == "__main__":
    for name, (model, smoothing, z_loss, training) in RECIPES.items():
        initial = initial_weights(name)
        results = record(initial, functools.partial(loss, model, smoothing, z_loss), **training)
        logits, target = model({path: torch.tensor(array).double() for path, array in initial.items()}, 0)
        results |= {"logits": logits[target >= 0].float().numpy(), "unpadded": (target >= 0).numpy()}
        np.savez_compressed(HERE / "fixtures" / name, **results)
