"""What a pipeline gives, seen through the plug-in tests/native/tap.c."""

import math

import numpy as np
from native import BUILT

PLUGIN = ["--plugin", BUILT / "tap.so"]
LINEAR = "classifier {}"
TINY_LANGUAGE_MODEL = "language_model { width = 4, body = transformer { layers = 1 } }"


def take_columns(path, count=2):
    """Gives the examples of a tap's file as one array for each column, and removes the file."""
    content, columns = path.read_bytes(), []
    path.unlink()
    at = 0
    while at < len(content):
        rank, classes, *extents = np.frombuffer(content, np.int64, 10, at)
        values = np.frombuffer(content, np.int32 if classes else np.float32, math.prod(extents[:rank]), at + 80)
        columns.append(values.reshape(extents[:rank]))
        at += 80 + values.nbytes
    return [np.stack(columns[i::count]) for i in range(count)]


def configure(gimlet, data, eval_data="none", model=LINEAR, steps=1):
    settings = {"data": data, "eval_data": eval_data, "model": model, "steps": steps, "threads": 1}
    return gimlet.write("tapped.lua", "".join(f"train.{name} = {value}\n" for name, value in settings.items()))


def training_examples(gimlet, pipeline, size, *args, steps=1, target=True):
    tap = f'tap {{ path = "tapped", target = {str(target).lower()} }}'
    config = configure(gimlet, f"{pipeline} | {tap} | blank {{}} | batch {{ size = {size} }}", steps=steps)
    gimlet.messages = gimlet("train", config, *PLUGIN, *args).stderr
    return take_columns(gimlet.folder / "tapped", 1 + target)


def evaluation_examples(gimlet, training, pipeline, size=3, model=LINEAR):
    tapped = f'{pipeline} | tap {{ path = "tapped" }} | batch {{ size = {size} }}'
    config = configure(gimlet, f"{training} | batch {{ size = 2 }}", tapped, model)
    gimlet.messages = gimlet("train", config, *PLUGIN).stderr
    return take_columns(gimlet.folder / "tapped")


def refusal(gimlet, pipeline, eval_pipeline=None, status=1, model=LINEAR):
    """The message of a run that must not get to its first step."""
    eval_data = f"{eval_pipeline} | batch {{ size = 2 }}" if eval_pipeline else "none"
    config = configure(gimlet, f"{pipeline} | batch {{ size = 2 }}", eval_data, model)
    message = gimlet.error("train", config, status=status)
    assert "step 1" not in message
    return message
