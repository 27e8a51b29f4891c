"""Tiny stand-ins for the files and runs that the manual's examples name, and small versions of the shipped configs."""

import gzip
import json
import re
import shutil

import h5py
import numpy as np
import sentencepiece
from conftest import BINARY, ROOT
from data_files import idx_bytes
from native import HEADERS
from PIL import Image
from pytorch import published_cases
from record_files import as_text, raw_rows, tfrecords

PAIRS = "TRAIN_SOURCE=train.en TRAIN_TARGET=train.de EVAL_SOURCE=val.en EVAL_TARGET=val.de"

# In examples and shipped configs alike.
REPLACEMENTS = {
    "/usr/share/datasets/fashion-mnist": "fashion-mnist",
    r"(--trials|\btrials =) \d+": r"\1 2",
    r"(?i)(row_cap *=) \d+": r"\1 100",
}
# The most that a shipped config keeps of each size.
CEILINGS = {"LAYERS": 2, "WIDTH": 16, "HEADS": 2, "HEAD_WIDTH": 8, "HIDDEN": 32}
CEILINGS |= {"BATCH": 4, "CONTEXT": 16, "EXPERTS": 4}
BRIEFLY = "\ntrain.steps = 9\ntrain.threads = 1\n"  # Both Lua and Gin.

# How to make a run that a page uses without making it.
RUNS = {
    "runs/fashion": "gimlet train configs/fashion_mnist.lua WIDTH=2 batch.size=1 train.steps=8000 train.keep=0 "
    "train.log_every=0 train.moving_average=0.9 -o runs/fashion",
    "runs/base": "gimlet train configs/fashion_mnist.lua -o runs/base",
    "runs/sweep": "gimlet sweep configs/fashion_mnist.lua WIDTH=2,4 -o runs/sweep",
    "runs/book": "gimlet train configs/char_lm.lua TEXT=book.txt -o runs/book",
    "runs/en-de": f"gimlet train configs/translate.lua {PAIRS} train.checkpoint_every=3 -o runs/en-de",
    "runs/pets": "gimlet train configs/fashion_mnist.lua train.eval_data=none "
    """'train.data=image_folder{folder="pets"}|batch{size=2}' -o runs/pets""",
    "a.h5": "gimlet train configs/fashion_mnist.lua WIDTH=2 -o mean\n"
    "for name in a b c; do cp mean/checkpoints/*.h5 $name.h5; done",
}


def localize(text):
    for pattern, replacement in REPLACEMENTS.items():
        text = re.sub(pattern, replacement, text)
    return text


def shorten(config):
    """A config that sets the number of steps gets few."""
    return localize(config) + BRIEFLY * bool(re.search(r"train\.steps|steps = %", config))


def lower_size(assignment):
    name, value = assignment[1], int(assignment[2])
    return f"{name} = {min(value, CEILINGS.get(name, value))}"


def write_configs(gimlet):
    shutil.copytree(ROOT / "examples", gimlet.folder / "examples")
    shutil.copytree(ROOT / "configs", gimlet.folder / "configs")
    for path in [*gimlet.folder.glob("configs/**/*.lua"), *gimlet.folder.glob("configs/*.gin")]:
        text = path.read_text()
        # The benchmarks' sizes are what their plans are about, and the MLP is small as it is.
        if path.parent.name != "bench" and path.stem != "fashion_mnist":
            text = re.sub(r"^(\w+) *= *(\d+)\b", lower_size, text, flags=re.MULTILINE)
        path.write_text(shorten(text))


def write_images(gimlet, random):
    images, labels = random.integers(0, 256, (24, 28, 28), np.uint8), np.arange(24, dtype=np.uint8) % 10
    for name, array in ("images-idx3", images), ("labels-idx1", labels):
        content = gzip.compress(idx_bytes(array))
        gimlet.write(f"train-{name[:6]}.gz", content)
        for prefix in "fashion-mnist/train", "fashion-mnist/t10k", "other-images/t10k":
            gimlet.write(f"{prefix}-{name}-ubyte.gz", content)

    pets = [f"pets/{kind}/{i}.png" for kind in ("cat", "dog") for i in range(5)]
    for name in *pets, "photo.jpg", "photos/a.jpg", "scene.png":
        Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(gimlet.write(name, b""))

    records = b"".join(bytes([label]) + random.bytes(3072) for label in labels[:8])
    for folder in "cifar-10", "cifar-10-batches-bin":
        gimlet.write(f"{folder}/data_batch_1.bin", records)
        gimlet.write(f"{folder}/test_batch.bin", records)

    np.save(gimlet.folder / "x.npy", images.reshape(24, 1, 28, 28))
    np.save(gimlet.folder / "y.npy", labels)
    with h5py.File(gimlet.folder / "data.h5", "w") as file:
        file["train/x"], file["train/y"] = images, labels

    png = (gimlet.folder / "scene.png").read_bytes()
    gimlet.write("mnist_train.tfrecord", tfrecords({"image": png, "label": i} for i in range(2)))
    gimlet.write("old/0", tfrecords({"image_raw": images[i].tobytes(), "digit": i} for i in range(2)))


def write_texts(gimlet, random):
    def sentences(words, count):
        return "".join(" ".join(random.choice(words.split(), 5)) + " .\n" for _ in range(count))

    english, german = "Once upon a time the dog runs", "es war einmal ein hund läuft"
    gimlet.write("book.txt", sentences(english, 400))
    for split, count in ("train", 16), ("val", 2), ("test", 2):
        gimlet.write(f"{split}.en", sentences(english, count))
        gimlet.write(f"{split}.de", sentences(german, count))
        gimlet.write(f"{split}.tsv", "".join(f"{source}\t{target}\n" for source, target in published_cases.PAIRS))
    for folder in ".", "wikitext-2":
        for split, count in ("train", 700), ("valid", 30), ("test", 30):
            gimlet.write(f"{folder}/{split}.txt", sentences(english, count))


def write_records(gimlet, random):
    rows = raw_rows(32)
    gimlet.write("day_0.gz", gzip.compress(as_text(rows).encode()))
    gimlet.write("day_0.tsv", as_text(rows))
    gimlet.write("test.tsv", as_text(rows))
    header = ["label", *(f"I{i + 1}" for i in range(13)), *(f"C{i + 1}" for i in range(26))]
    gimlet.write("test.csv", as_text([header, *rows], ","))
    ads = ({"age": 30, "price": 0.5, "city": b"Ulm", "tags": [1, 2], "label": i} for i in range(2))
    gimlet.write("ads-0", tfrecords(ads))

    people = [[str(random.integers(18, 80)), "ab"[i % 2], ("<=50K", ">50K")[i % 3 > 0]] for i in range(40)]
    for name in "adult.csv", "new.csv":
        gimlet.write(name, as_text([["age", "workclass", "income"], *people], ","))
    gimlet.write("test.tfrecord", tfrecords({"age": 30, "workclass": b"a", "income": b">50K"} for _ in range(2)))
    homes = [[str(1 + i % 5), str(10115 + i % 3), "Ann", "Bob"] for i in range(40)]
    gimlet.write("homes.csv", as_text([["rooms", "zip", "agent", "Listed by"], *homes], ","))


def write_published_models(gimlet):
    folder = shutil.copytree(published_cases.FOLDER / "t5", gimlet.folder / "t5-small")
    (folder / "tokenizer.json").write_text(published_cases.tokenizer_json("t5"))

    bpe = json.loads(gimlet.write("tokenizer.json", published_cases.tokenizer_json("gpt2")).read_text())["model"]
    gimlet.write("vocab.json", json.dumps(bpe["vocab"]))
    gimlet.write("merges.txt", "".join(f"{left} {right}\n" for left, right in bpe["merges"]))
    options = {"vocab_size": 40, "hard_vocab_limit": False, "model_prefix": gimlet.folder / "spiece", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(input=gimlet.folder / "book.txt", **options)


def write_package_file(gimlet):
    """For pkg-config, in place of an installed gimlet. A program that loads a sanitized library must be sanitized."""
    built = BINARY.parent
    sanitized = "GIMLET_SANITIZE:BOOL=ON" in (built / "CMakeCache.txt").read_text()
    libraries = f"-L{built} -Wl,-rpath,{built} -lgimlet" + " -fsanitize=address,undefined" * sanitized
    gimlet.write(
        "gimlet.pc", f"Name: gimlet\nDescription:\nVersion: 0\nCflags: -I{HEADERS} -Werror\nLibs: {libraries}\n"
    )


def write_all(gimlet):
    random = np.random.default_rng(0)
    write_configs(gimlet)
    write_images(gimlet, random)
    write_texts(gimlet, random)
    write_records(gimlet, random)
    write_published_models(gimlet)
    write_package_file(gimlet)
