"""Tiny experiments, and ways to look into a run's folder."""

import hashlib
import json
import os
import re
import struct
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
from conftest import BINARY

# Dropout, shuffling over several passes, accumulation and a moving average all have to survive a resume.
CLASSIFIER = """
WIDTH, STEPS, LR, EXAMPLES = 8, 12, 0.01, 13
local function examples(count) return synthetic { shape = { 6 }, classes = 3, examples = count } end
train.model = classifier { body = mlp { hidden = { WIDTH }, dropout = 0.2 } }
train.data = examples(10) | shuffle {} | batch { size = 3 }
train.eval_data = examples(EXAMPLES) | batch { size = 5 }
train.optimizer = adamw { lr = LR }
train.accumulate, train.moving_average = 2, 0.9
train.steps, train.threads = STEPS, 1
train.log_every, train.eval_every, train.checkpoint_every, train.keep = 2, 5, 4, 2
"""

FROM_FILES = """
TRAIN, EVAL, WIDTH = "train", "test", 8
local function split(name) return idx { images = name .. "-images", labels = name .. "-labels" } end
train.model = classifier { body = mlp { hidden = { WIDTH } } }
train.data = split(TRAIN) | shuffle {} | batch { size = 4 }
train.eval_data = split(EVAL) | batch { size = 4 }
train.optimizer = adamw { lr = tonumber(env("RATE", "0.01")) }
train.steps, train.threads, train.log_every = 8, 1, 1
"""

LANGUAGE_MODEL = """
train.model = language_model {
  width = 8, body = transformer { layers = 1, block = block { attention = attention { heads = 2 } } },
}
train.data = text { file = "text.txt", length = 6 } | shuffle {} | batch { size = 2 } | prefetch {}
train.eval_data = text { file = "text.txt", length = 6 } | batch { size = 4 }
train.steps, train.threads, train.log_every = 9, 1, 1
"""
TEXT = "the naïve fox jumps over the lazy dog.\n" * 3


def write_idx(gimlet, name, count, salt=0):
    """Writes NAME-images and NAME-labels, and gives the pixels and the labels."""
    pixels = [[(37 * i + 91 * j + 53 * salt + i * j) % 256 for j in range(6)] for i in range(count)]
    labels = [i % 3 for i in range(count)]
    gimlet.write(f"{name}-images", struct.pack(">4I", 0x803, count, 2, 3) + bytes(sum(pixels, [])))
    gimlet.write(f"{name}-labels", struct.pack(">2I", 0x801, count) + bytes(labels))
    return pixels, labels


def checkpoints(run):
    return sorted(Path(run).glob("checkpoints/step-*.h5"))


def saved_steps(run):
    return [int(path.stem.removeprefix("step-")) for path in checkpoints(run)]


def arrays(path):
    """Every array of a checkpoint, as h5py reads it."""
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[...]}) if isinstance(item, h5py.Dataset) else None)
    return found


def bits(run):
    """What two runs must share to count as the same, whatever their configs' cadences and sources."""
    stored = arrays(checkpoints(run)[-1])
    return {name: array.tobytes() for name, array in stored.items() if name not in ("config", "sources")}


def metrics(run, split=None):
    lines = [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
    return [line for line in lines if split in (None, line["split"])]


def logged_steps(run, split):
    return [line["step"] for line in metrics(run, split)]


def record(run):
    return json.loads(Path(run, "run.json").read_text())


def snapshot(folder):
    """Changes if anything below the folder does."""
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in Path(folder).rglob("*")}


def assert_same_run(run, unbroken):
    """Byte for byte: the last checkpoint, and the log."""
    assert checkpoints(run)[-1].name == checkpoints(unbroken)[-1].name
    assert checkpoints(run)[-1].read_bytes() == checkpoints(unbroken)[-1].read_bytes()
    assert Path(run, "metrics.jsonl").read_text() == Path(unbroken, "metrics.jsonl").read_text()


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * (crc & 1))
    return crc ^ 0xFFFFFFFF


def flip_bit(path, name):
    """Flips a bit of an array in place."""
    with h5py.File(path) as file:
        offset = file[name].id.get_offset()
    content = bytearray(path.read_bytes())
    content[offset + 1] ^= 1
    path.write_bytes(content)


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def fault_environment(gimlet, kind, at, **settings):
    library = BINARY.parent / "tests/libfaults.so"
    assert library.exists(), "build the tests first"
    return {
        "LD_PRELOAD": os.fspath(library),
        "ASAN_OPTIONS": gimlet.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
        "FAULT": kind,
        "FAULT_AT": str(at),
        **{name: str(value) for name, value in settings.items()},
    }


def with_fault(gimlet, kind, at, *args, **settings):
    """Runs gimlet under faults.c, in a process group of its own. Gives the exit status, stdout and stderr."""
    with gimlet.start(*args, env=fault_environment(gimlet, kind, at, **settings), start_new_session=True) as process:
        stdout, stderr = process.communicate(timeout=300)
    return process.returncode, stdout, stderr


@contextmanager
def held(gimlet, at, *args, settings=None, **options):
    """Gives a process that has come to that call of faults.c, and goes no further until the block ends."""
    with gimlet.start(*args, env=fault_environment(gimlet, "hold", at, **(settings or {})), **options) as process:
        try:
            process.in_place = "main thread" in next(line for line in process.stderr if line.startswith("by "))
            yield process
        finally:
            gimlet.write("release", "")
            process.messages = process.stderr.read()
            process.communicate(timeout=300)
            (gimlet.folder / "release").unlink()


def results(folder):
    """The files below a folder that the same commands always write alike, and any that should not have stayed."""
    varies = re.compile(r"run\.json|sweep\.jsonl|events\.out\..*")  # They hold times, or tell of each start.
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and not varies.fullmatch(path.name))
    return {str(path.relative_to(folder)): hashlib.sha1(path.read_bytes()).hexdigest() for path in paths}
