"""Small runs of configs/hap.lua, and their data. make_zoo_fixtures.py is PyTorch's side."""

import numpy as np

BATCH = 2
EXPERTS = 4
HEADS = 2
PADDING = 4

_random = np.random.RandomState(1)  # The legacy generator's numbers never change.
RECORDS = _random.randint(256, size=(12, 3073)).astype(np.uint8)
RECORDS[:, 0] %= 10


def _lines(count, words):
    return "".join(" ".join(f"w{i}" for i in _random.randint(words, size=n % 7)) + "\n" for n in range(count))


TEXTS = {"train.txt": _lines(50, 9), "valid.txt": _lines(9, 11), "test.txt": _lines(9, 14)}

# The width, and the length of a sequence. An odd width leaves a sine without its cosine.
SIZES = {"Tmlp": (6, 4), "Tmlp2": (6, 6), "Rtransformer": (8, 8), "Rmoe": (8, 8), "Rswitch": (9, 8)}
SIZES |= {"Ttransformer": (8, 6), "Tmoe": (8, 8), "Vtransformer": (8, 64), "Vmoe": (8, 64), "Vswitch": (8, 64)}


def heads(width):
    return 3 if width % HEADS else HEADS


def config(model):
    width, length = SIZES[model]
    # The sum of a new norm's outputs is constant. One more layer after it gives the blocks gradients to compare.
    ending = f'train.model.body.norm = mlp {{ hidden = {{ {width} }}, activation = "sigmoid" }}'
    # The large epsilon keeps Adam from blowing up rounding noise, as in the other cases.
    return f"""include "hap.lua"
MODEL, DATA, LAYERS, WIDTH, SEQLEN, HEADS = "{model}", "data", 2, {width}, {length}, {heads(width)}
BATCH, EXPERTS, PADDING, DROPOUT, LR, STEPS = {BATCH}, {EXPERTS}, {PADDING}, 0, 0.01, 5
adamw.epsilon, train.eval_data, train.log_every = 1e-3, none, 1
{ending if model in ("Ttransformer", "Tmoe") else ""}"""


CASES = {f"hap_{model}": config(model) for model in SIZES}


def write_data(folder):
    """One folder that holds both a corpus and CIFAR-10's files."""
    folder.mkdir(exist_ok=True)
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    (folder / "data_batch_1.bin").write_bytes(RECORDS.tobytes())
    (folder / "test_batch.bin").write_bytes(RECORDS[:5].tobytes())


def write_case(folder, name):
    write_data(folder / "data")
    (folder / "case.lua").write_text(CASES[name])
