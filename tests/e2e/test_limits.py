"""Each limit of docs/limits.md refuses what passes it, by name, under a cap on memory and on processor time."""

import gzip
import json
import os
import re
import resource
import shutil
import struct
import zlib

import pytest
from conftest import ROOT, SANITIZED
from pytorch import published_cases
from record_files import checked
from runs import CLASSIFIER

MIB = 1 << 20
TRANSLATION = (
    "encoder_decoder { width = 4, encoder = transformer { layers = 1 }, decoder = transformer { layers = 1 } }"
)
PNG_START = b"\x89PNG\r\n\x1a\n"


def cap():
    """Without its limit, most of these inputs would take far more, or never end."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (640 * MIB, 640 * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def sparse(start, size=100 << 30):
    """Zeros follow, which take no room on the disk."""

    def write(path):
        path.write_bytes(start)
        os.truncate(path, size)

    return write


def bomb(start, byte):
    """Two MiB of gzip, in which 2 GiB of that byte follow."""
    return lambda path: path.write_bytes(gzip.compress(start) + gzip.compress(byte * MIB) * 2048)


def png_of(width, height):
    chunks = [b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(bytes(99))]
    return PNG_START + b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)


def refusal(gimlet, files, *args, status):
    gimlet.write("tiny.lua", CLASSIFIER)
    for name, content in files.items():
        content(gimlet.write(name, "")) if callable(content) else gimlet.write(name, content)
    try:
        return gimlet.error(*args, status=status, preexec_fn=cap)
    finally:
        for name in files:  # A backup of the temporary folder should not meet 100 GiB.
            (gimlet.folder / name).unlink()


def chain(extension, count, line):
    return {f"a{i or ''}.{extension}": line.replace("NEXT", f"a{i + 1}.{extension}") for i in range(count)} | {
        f"a{count}.{extension}": ""
    }


# The limit on time takes its time, and is tested in test_config.py.
FILES = {
    "Lua: memory": ({"a.lua": "local s = 'x' while true do s = s .. s end"}, "memory limit of 256.0 MiB"),
    "Lua: size": ({"a.lua": sparse(b"--")}, "larger than the limit of 16.0 MiB"),
    "Lua: an endless file": ({"a.lua": "include '/dev/zero'"}, "larger than the limit of 16.0 MiB"),
    "Lua: brackets": ({"a.lua": "X = " + "(" * 100_000}, "a.lua"),
    "Lua: recursion": ({"a.lua": "local function f() return 1 + f() end f()"}, "a.lua:1: stack overflow"),
    "Lua: depth": ({"a.lua": "local t = {} for _ = 1, 1e5 do t = { t } end X = t"}, "nested more than 100 deep"),
    "Lua: parts": ({"a.lua": "local t = {} for _ = 1, 60 do t = { t, t } end X = t"}, "more than 500000 parts"),
    "Lua: includes": (chain("lua", 40, "include 'NEXT'"), "more than 32 deep"),
    "Lua: bindings": ({"a.lua": "while true do train.steps = 1 end"}, "more than 20000 bindings"),
    "Lua: references": (
        {"a.lua": "local l = mlp {} for _ = 1, 40 do l = recompute { layer = l } end train.model.body = l"},
        "nested more than 32 deep",
    ),
    "Lua: instances": (
        {"a.lua": "local l = layer_norm{} for _ = 1, 15 do l = sequential{layers = {l, l}} end train.model.body = l"},
        "more than 20,000 instances",
    ),
    "Gin: size": ({"a.gin": sparse(b"#")}, "larger than the limit of 16.0 MiB"),
    "Gin: depth": ({"a.gin": "X = " + "[" * 100_000}, "a.gin:1: a value is nested more than 100 deep"),
    "Gin: digits": ({"a.gin": "X = " + "9" * 100_000}, "a.gin:1: a number has more than 4300 digits"),
    "Gin: includes": (chain("gin", 40, "include 'NEXT'"), "more than 32 deep"),
    "Gin: statements": (chain("gin", 25, "include 'NEXT'\ninclude 'NEXT'"), "more than 100000 statements"),
    "YAML: size": ({"a.yaml": sparse(b"#")}, "larger than the limit of 16.0 MiB"),
    "YAML: depth": ({"a.yaml": "X: " + "[" * 100_000}, "a.yaml:1: a value is nested more than 100 deep"),
    "YAML: parts": ({"a.yaml": "X: [" + "1, " * 1_000_000 + "]"}, "more than 200000 parts"),
    "YAML: aliases": (
        {"a.yaml": "A0: &0 [1]\n" + "".join(f"A{i + 1}: &{i + 1} [*{i}, *{i}]\n" for i in range(60))},
        "more than 100000 parts",
    ),
    "JSON: depth": ({"a.json": '{"X": ' * 100_000}, "a.json:1: a value is nested more than 100 deep"),
}


@pytest.mark.parametrize("name", FILES)
def test_configs(gimlet, name):
    files, message = FILES[name]
    first = next(iter(files))
    given = (first,) if first.endswith((".lua", ".gin")) else ("--params_override", first)
    assert message in refusal(gimlet, files, "show", "tiny.lua", *given, status=2)


COMMAND_LINES = {
    "a list's depth": (["show", "mlp.hidden=" + "[" * 50_000 + "]" * 50_000], "nested more than 100 deep"),
    "an expression's depth": (["show", "LR=" + "(" * 50_000 + "1" + ")" * 50_000], "LR"),
    "an expression's memory": (["show", "LR=#('x'):rep(1e9)"], "memory limit of 256.0 MiB"),
    "a Gin binding": (["show", "--gin_bindings", "LR = " + "[" * 50_000], "nested more than 100 deep"),
    "a grid": (["sweep", "LR=range(0,1e9)", "WIDTH=range(1,1e9)", "-o", "out"], "the limit is 10,000"),
    "draws": (["sweep", "LR=uniform(0,1)", "--trials", 10**12, "-o", "out"], "the limit is 10,000"),
    "seeds": (["sweep", "LR=1,2", "--seeds", 5001, "-o", "out"], "the limit is 10,000"),
    "jobs": (["sweep", "LR=1,2", "-j", 1001, "-o", "out"], "the limit is 1,000"),
    "rungs": (["sweep", "LR=1,2", "--prune", "asha", "--rungs", 9, "-o", "out"], "the limit is 8"),
    "a space's depth": (["sweep", "mlp.hidden=" + "[" * 50_000, "-o", "out"], "nested too deeply"),
    "ranks": (["plan", "--ranks", 10**9], "16384"),
}


@pytest.mark.parametrize("name", COMMAND_LINES)
def test_command_lines(gimlet, name):
    (command, *args), message = COMMAND_LINES[name]
    assert message in refusal(gimlet, {}, command, "tiny.lua", *args, status=2)
    assert not (gimlet.folder / "out").exists()


def source(text, model="classifier {}"):
    return f"train.data = {text} | batch {{ size = 1 }}\ntrain.model = {model}\ntrain.steps, train.threads = 1, 1"


def pairs(tokenizer):
    return source(f'parallel_text {{ files = "pairs", tokenizer = {tokenizer} }}', TRANSLATION)


TABLE = source('tabular { files = "data", label = "y" }', "table_model {}")
IMAGES = source('image_folder { folder = "images" }')
IDX = source('idx { images = "data", labels = "data" }')
COCO = source('coco { annotations = "data", images = ".", size = { 8, 8 } }')
DATA = {
    "a line of parallel text": (
        source('parallel_text { files = "data", tokenizer = bytes {} }', TRANSLATION),
        {"data": bomb(b"a\tb\n", b"x")},
        "data', line 2: the line is longer than 64.0 MiB",
    ),
    "a line whose words are counted": (
        source('parallel_text { files = "data" }', TRANSLATION),
        {"data": bomb(b"a\tb\n", b"x")},
        "data', line 2: the line is longer than 64.0 MiB",
    ),
    "a record of a table": (
        TABLE,
        {"data": bomb(b'x,y\n1,2\n3,"', b"x")},
        "line 3: the record is longer than 64.0 MiB",
    ),
    "cells": (TABLE, {"data": "x,y\n1,2\n" + "," * (60 * MIB)}, "line 3: the record has more than 1,000,000 cells"),
    "a line of a click log": (
        source('criteo { files = "data", row_cap = 2 }', "dlrm { bottom_mlp = { 4 }, top_mlp = { 1 } }"),
        {"data": bomb(b"1" + b"\t1" * 39 + b"\n", b"1")},
        "line 2: the line is longer than 64.0 KiB",
    ),
    "a TFRecord": (
        source('tfrecord { files = "data" }'),
        {"data": bomb(checked(struct.pack("<Q", 2**31 - 9)), b"x")},
        "record 1 at byte 0 (unpacked): it is larger than the limit of 256.0 MiB",
    ),
    "pixels": (IMAGES, {f"images/{i}/a.png": png_of(10**5, 10**5) for i in "ab"}, "more than 268,435,456 pixels"),
    "an image's file": (IMAGES, {f"images/{i}/a.png": sparse(PNG_START) for i in "ab"}, "the limit of 256.0 MiB"),
    "axes of IDX": (IDX, {"data": b"\0\0\x08\xff" + bytes(2000)}, "has 255 dimensions; expected 1 to 6"),
    "an example of IDX": (IDX, {"data": b"\0\0\x08\x04" + b"\xff" * 16}, "its header makes one example"),
    "a promise of IDX": (IDX, {"data": gzip.compress(b"\0\0\x08\x02" + b"\x7f" * 8)}, "too small to hold them"),
    "the header of .npy": (
        source('arrays { inputs = "data" }'),
        {"data": sparse(b"\x93NUMPY\2\0\xff\xff\xff\x7f")},
        "is cut off inside its header",
    ),
    "the depth of JSON": (COCO, {"data": "[" * 1_000_000}, "column 2049: maximum parsing depth"),
    "JSON that outgrows memory": (COCO, {"data": bomb(b"[", b"[],")}, "data': out of memory"),
    "a token": (
        pairs('words { file = "data" }'),
        {"data": bomb(b"<blank>\n<s>\n</s>\n", b"x")},
        "line 4: the line is too",
    ),
    "a file of words": (pairs('words { file = "data" }'), {"data": sparse(b"<blank>\n")}, "the limit of 256.0 MiB"),
    "a SentencePiece model": (
        pairs('sentencepiece { file = "data" }'),
        {"data": sparse(b"")},
        "the limit of 256.0 MiB",
    ),
}


@pytest.mark.parametrize("name", DATA)
def test_data(gimlet, name):
    if SANITIZED and "outgrows memory" in name:
        pytest.skip("only the cap ends it")
    config, files, message = DATA[name]
    gimlet.write("pairs", "a b\tc d\n")
    assert message in refusal(gimlet, files, "train", gimlet.write("c.lua", config), "-o", "run", status=1)
    assert not (gimlet.folder / "run").exists()


def test_a_line_for_infer(gimlet):
    gimlet("train", gimlet.write("tiny.lua", CLASSIFIER), "-o", "run")
    message = refusal(gimlet, {"input": bomb(b"0 0 0 0 0 0\n", b"1")}, "infer", "run", "--input", "input", status=1)
    assert "'input', line 2: the line is longer than 64.0 MiB" in message


def test_a_model_that_outgrows_the_cap(gimlet):
    assert "too large for memory" in refusal(gimlet, {}, "train", "tiny.lua", "WIDTH=2e9", status=1)


GPT2 = json.loads((published_cases.FOLDER / "gpt2/config.json").read_text())
PUBLISHED = {
    "the header of safetensors": (
        "model.safetensors",
        sparse(struct.pack("<Q", 1 << 36)),
        "limit of 100,000,000 bytes",
    ),
    "its depth": ("model.safetensors", struct.pack("<Q", 10**6) + b"[" * 10**6, "maximum parsing depth"),
    "the size of a tokenizer": ("tokenizer.json", sparse(b"{"), "the limit of 256.0 MiB"),
    "the depth of a tokenizer": ("tokenizer.json", '{"a":' * 100_000, "maximum parsing depth"),
    "tokens": ("config.json", json.dumps(GPT2 | {"vocab_size": 10**9}), "the limit is 100,000,000"),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_models(gimlet, name):
    file, content, message = PUBLISHED[name]
    model = shutil.copytree(published_cases.FOLDER / "gpt2", gimlet.folder / "model")
    (model / "tokenizer.json").write_text(published_cases.tokenizer_json("gpt2"))
    said = refusal(gimlet, {f"model/{file}": content}, "checkpoint", "import", "model", "-o", "model.h5", status=1)
    assert message in said and file in said


def test_the_manual_has_each_figure_that_is_enforced():
    page = (ROOT / "docs/limits.md").read_text().replace(",", "")
    for *_, message in (*FILES.values(), *COMMAND_LINES.values(), *DATA.values(), *PUBLISHED.values()):
        for figure in re.findall(r"(?:than|of|is) (\d+(?: [KM]iB| s\b)?)", message.replace(",", "").replace(".0", "")):
            assert re.search(rf"\b{figure}\b", page), message
