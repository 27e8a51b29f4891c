"""Usage: seeds.py FOLDER

Writes each fuzz target's first inputs to FOLDER/TARGET/, and its dictionary to FOLDER/TARGET.dict. harness.h has the
form of an input. gimlet accepts every seed, which scripts/fuzz checks. Needs tests/e2e on Python's path.
"""

import base64
import gzip
import io
import json
import re
import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
from data_files import idx_bytes
from PIL import Image
from record_files import example_bytes, field, tfrecords, varint

ROOT = Path(__file__).resolve().parents[2]


def as_bytes(content):
    if isinstance(content, dict):
        content = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    return content.encode() if isinstance(content, str) else content


def seed(case, *files):
    return f"{case}\n".encode() + b"<file>".join(map(as_bytes, files))


def parts(*pieces):
    return b"<part>".join(map(as_bytes, pieces))


def packed(content):
    return gzip.compress(content, mtime=0)


def picture(form, mode="RGB", orientation=1):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x112] = orientation
    image = Image.frombytes("RGB", (3, 2), bytes(range(0, 252, 14))).convert(mode)
    image.save(file, form, optimize=True, **({"exif": exif} if orientation > 1 else {}))
    return file.getvalue()


SMALL_YAML = """\
trainer: &steps {steps: 1_000}
task:
  rate: 1e-1   # A comment.
  name: !!str 010
  optimizer: "SGD"
  coverage: ~
HIDDEN:
  - 0x10
  - 010
TABLE: {b: {c: 'y'}}
runtime:
  <<: *steps
BIAS: off
"""
OPENNMT_YAML = """\
auto_config: true
data:
  {train_features_file: [a, b], train_labels_file: [c, d], train_files_weights: [3, 1], eval_features_file: a,
   eval_labels_file: c, source_vocabulary: v, target_vocabulary: v, source_tokenization: {mode: space}}
params:
  {optimizer: Adam, optimizer_params: {beta_1: 0.8}, decay_type: NoamDecay, learning_rate: 2, beam_width: 2,
   decay_params: {model_dim: 8, warmup_steps: 20}, freeze_layers: [encoder/layers/0]}
train: {batch_size: 48, batch_type: tokens, max_step: 9}
eval: {scorers: bleu, early_stopping: {metric: bleu, min_improvement: 0.1, steps: 2}}
"""


def overrides():
    for words in [
        "WIDTH=2*3 RATE=1e-2 NAME=/a/b=c BIAS=false HIDDEN=[1,2] HIDDEN+=3 LIMIT={1,'a',[2]} TABLE={a=2}",
        "OPTIMIZER=adamw{lr=cosine{peak=0.1}} STAGES+=prefetch train.optimizer.lr.warmup=WIDTH//2",
        "eval/batch.size=7 a/synthetic.shape[1]=3 mlp.hidden.1=5 train.data.3.size=2 train.freeze=['a,b',c]",
        "train.optimizer=shared(sgd{lr=1}) train.eval_data=none train.device=cpu train.hooks=[] task.width=4",
        "--params_override=task.width=4,mlp.hidden=[6,3],NAME='a,b',runtime.x=1,model_dir=out",
        '--params_override={"WIDTH":4,"train":{"optimizer":"sgd{lr=0.1}","seed":1},"LIMIT":null}',
    ]:
        yield seed("small", words.replace(" ", "\0"))
    yield seed("small", "--params_override=params.yaml", SMALL_YAML)
    yield seed("opennmt", "--params_override=params.yaml", OPENNMT_YAML)
    yield seed("garden", "--params_override=" + (ROOT / "tests/gin/dlrm_params_override.txt").read_text())
    for words in [
        "A=1,'a,b',[2,3] B=choice(sgd{lr=1},x) C,D=(1,2),[3,4]",
        "A=range(0,1,0.1) B=range(9,-3,-2) C+=range(1,4)",
        "A=uniform(1,8) B=loguniform(2^-10,1e-1) C=uniform(-1.0,(1+2)*3) --gin.D=1,2 E=plain",
    ]:
        yield seed("sweep", words.replace(" ", "\0"))
    yield seed("launcher", 'srun -n 2 --name=\'a b\' "c \\" d" e\\ f')


RESOLVED_GIN = """\
import gimlet.optim as optim
include 'other.gin'
SIZES = [8, 4]
rate = 1e-3
train:
  model = @classifier()
  data = [@a/synthetic(), [@shuffle, @batch()]]
  optimizer = @k/gin.singleton()
  steps = %gin.REQUIRED
k/gin.singleton.constructor = @optim.adamw
adamw.lr = %rate
classifier.body = @b/c/mlp()
b/mlp.hidden = %SIZES
train.eval_data = None
train.freeze = ('a' "b", r'\\c')
"""


def gin():
    for case in json.loads((ROOT / "tests/gin/gin_cases.json").read_text()):
        if "expect" in case and list(case["files"]) == ["main.gin"] and not case["bindings"]:
            yield seed("syntax", case["files"]["main.gin"])
    other = "synthetic.shape = [3]\nsynthetic.classes = 2\nbatch.size = 2\n"
    yield seed("syntax", RESOLVED_GIN, other, "--gin_bindings=a.b = [1,\0--gin_bindings=2]\0--gin.C='d'")
    yield seed("resolved", RESOLVED_GIN, other, "--gin_bindings=train.steps = 3\0--gin.train.device=cpu\0rate=0.1")
    yield seed("resolved", (ROOT / "configs/fashion_mnist.gin").read_text())


def idx():
    images, labels = np.arange(24, dtype="u1").reshape(4, 2, 3), idx_bytes(np.arange(4, dtype="u1") % 3)
    lines = "a,b,c,d,e,f\r\n0, 0.5, 1e-1, 1, 0, 0\n\n[0 0 0 0 0 1]\n0,5;0;0;0;0;1"
    yield seed("plain", idx_bytes(images), labels, lines)
    yield seed("plain", packed(idx_bytes(images)), packed(labels[:6]) + packed(labels[6:]), picture("PNG"))
    yield seed("gzip", idx_bytes(images), labels, idx_bytes(images.reshape(4, 6)))
    yield seed("plain", idx_bytes(images.reshape(4, 1, 1, 1, 2, 3)), labels)
    yield seed("other", idx_bytes(images), labels, idx_bytes(images.astype("f4") / 30))
    for element, form in {0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0E: ">f8"}.items():
        values = np.arange(4).astype(form).tobytes()
        examples = struct.pack(">HBB2I", 0, element, 2, 4, 1) + values
        yield seed("plain", examples, struct.pack(">HBBI", 0, element, 1, 4) + values, examples)


def cifar():
    record = bytes([3]) + bytes(range(256)) * 12
    yield seed("files", record * 2)
    yield seed("files", packed(record * 5))
    yield seed("folder", record, packed(record))
    masks = [[[0, 0, 2.5, 0, 2, 2]], {"size": [2, 3], "counts": [1, 2, 3]}, {"size": [2, 3], "counts": "123"}, None]
    annotations = [
        {"id": i, "image_id": 7, "category_id": 1 + i % 2, "bbox": [0, 0.5, 2, 1], "iscrowd": i % 2, "segmentation": m}
        for i, m in enumerate(masks)
    ]
    images = [{"id": 7, "file_name": "a.png", "height": 2, "width": 3}]
    categories = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
    yield seed("coco", {"images": images, "categories": categories, "annotations": annotations}, picture("PNG"))


def npy_bytes(array, version=(1, 0)):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz_bytes(method, wide=False, **arrays):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.extra = struct.pack("<HHQ", 1, 8, len(npy_bytes(array))) if wide else b""
            archive.writestr(member, npy_bytes(array), method)
    return file.getvalue()


def npy():
    x, y = np.arange(24).reshape(4, 2, 3), np.arange(4) % 3
    for inputs, targets in [("u1", "i8"), ("f2", "?"), (">f4", ">u2"), ("f8", "f4"), ("i4", "i1")]:
        yield seed("plain", npy_bytes(x.astype(inputs)), npy_bytes(y.astype(targets), (2, 0)))
    yield seed("plain", npy_bytes(x.astype("u1").reshape(4, 1, 1, 1, 2, 3)), npy_bytes(y.astype("u1")))
    yield seed("gzip", npy_bytes(x.astype("f4")), npy_bytes(x[:, 0].astype("i2")))
    yield seed("channels", npy_bytes(np.asfortranarray(x.astype("i2")), (3, 0)), npy_bytes(y.astype("f4")))
    yield seed("other", npy_bytes(x.astype("u1")), npy_bytes(y), npy_bytes((x / 30).astype("f4")))
    yield seed("plain", npz_bytes(zipfile.ZIP_DEFLATED, x=x.astype("u1")), packed(npy_bytes(y)))
    yield seed("named", npz_bytes(zipfile.ZIP_STORED, wide=True, x=x.astype("u1"), y=y))
    yield seed("named", npz_bytes(zipfile.ZIP_DEFLATED, x=x.astype("f4"), y=y))


def tfrecord():
    def records(examples):
        return parts(*map(example_bytes, examples))

    numbers = [{"x": [0.5, i / 2], "y": i, "label": i % 3} for i in range(30)]
    yield seed("frames", tfrecords(numbers[:4]))
    yield seed("frames", packed(tfrecords(numbers[:4])))
    yield seed("numbers", records({"x": b"\1\2", "y": [-1, 300], "a/label": [0.5, 2.0]} for _ in range(2)))
    yield seed("ids", records(example | {"city": b"Oslo", "tags": [1, 4]} for example in numbers[:4]))
    yield seed("stream", records(numbers))
    for image in picture("PNG", "LA", 3), picture("JPEG", "L", 6), picture("JPEG", "CMYK"):
        yield seed("images", records([{"image": image, "label": 1}]))
    for names in "I1 I2 C1 C2", "dense-feature-1 dense-feature-2 sparse-feature-3 sparse-feature-4":
        values = dict(zip(names.split(), [0.5, 2, 8, [0, 4]], strict=True))
        yield seed("criteo", records({"label": i % 2} | values for i in range(4)))
    rows = [{"n": [i / 2, 1.0 + i % 2], "c": [b"u", b"v"][i % 2], "label": [b"a", b"b"][i // 3]} for i in range(6)]
    yield seed("table", records(rows), records(rows[:2]))


PLAIN = 'n,c,id,label\n1.5,u,1,a\n-2e3,v,2,b\nNA,u,3,a\n4,"v",4,b\n5,,5,a\n'
UNTIDY = """\
Sales

price;when;share;town;label\r
1.234,5 €;31.03.2024;12%;"Å; ""x""\n";3,5\r
(12);01.04.2024 10:30;1 234,5%;b;1\r
price;when;share;town;label\r
$7;02.04.24;-;b ;2,25\r
;;;;\r
1'000;3.4.2024;5%;B;7\r
"""
DATES = 'sep=|\nd|e|f|label\n2024-03-31T10:00:00Z|31-Mar-2024|3/31/24 1:05 PM|0\n2024-04-01|"April 1, 2024"|4/1/24|1\n'


def tables():
    yield seed("table", PLAIN, "C,N,ID\nu,2,1\nw,,2\n")
    yield seed("table", UNTIDY, UNTIDY.encode("cp1252"))
    yield seed("table", DATES, DATES)
    yield seed("table", PLAIN.replace(",", "\t").encode("utf-16"), PLAIN.encode("utf-16-be"))
    yield seed("parts", PLAIN, "\ufefflabel,id,c,n\ra,6,u,1\r")
    yield seed("other", PLAIN, 'label,c,n,id\nb,w,"1,234.5",1\n')
    told = "".join(f"{i},5:{'éab'[i % 3]}:x:{i // 2 % 2}\n" for i in range(9)) + "-9:a:x:1\n"
    yield seed("told", told.encode("latin1"), told.encode("latin1"))
    raw = "1\t5\t-1\t68fd1e64\tfb936136\n0\t\t300\t\t0a1b2c3d\n"
    yield seed("criteo", raw * 2, "5\t-1\t68fd1e64\t\n")
    yield seed("criteo", 'C2,label,I1,I2,x,C1\n499,1,0.5,1e1,"a,b",8\n-1,0,,2,c,0\n', "1,0.5,2,3,4\n")
    yield seed("stream", raw * 24, raw * 2)


def charsmap():
    """SentencePiece's table of replacements, a double-array trie, with one: A becomes a."""
    units = [0] * 256
    units[0x41], units[0x40] = 0x41 | 1 << 8 | 1 << 10, 1 << 31
    return struct.pack("<257I", 4 * len(units), *units) + b"a\0"


PIECES = ["<pad>", "</s>", "<unk>", "▁", "a", "b", "▁a", "ab", "é"]


def piece_model(algorithm=1, table=b""):
    kinds = [3, 3, 2] + [1] * 6
    pieces = (
        field(1, field(1, piece.encode()) + b"\x15" + struct.pack("<f", -i) + b"\x18" + varint(kinds[i]))
        for i, piece in enumerate(PIECES)
    )
    return b"".join(pieces) + field(2, b"\x18" + varint(algorithm)) + field(3, field(2, table))


def byte_vocabulary():
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, visible + list(range(256, 512 - len(visible)))), "ab", "Ġab", "<|endoftext|>"]
    return {token: i for i, token in enumerate(tokens)}


def vocabularies():
    text = "\ufeffab a b\tAb é ab\r\nb's  12 <unk>\t字 a\u0301 <extra_id_0><|endoftext|>\n"
    for case in "characters", "bytes", "words", "corpus":
        yield seed(case, text)
    yield seed("pairs", text * 3 + "\n", "x y\nz\n" * 3 + "\n")
    yield seed("word_file", text, "<blank>\n<s>\n</s>\nab\r\na\né")
    yield seed("word_file", text, "<unk>\t0\n<s>\t0\n</s>\t0\nab\t-1.5\n")
    yield seed("pieces", text, piece_model(table=charsmap()))
    yield seed("pieces", text, piece_model(algorithm=2))
    yield seed("merges", text, "#version: 0.2\na b\nĠ ab\n", byte_vocabulary())
    model = {"vocab": byte_vocabulary(), "merges": ["a b", ["Ġ", "ab"]]}
    added = [{"id": 259, "content": "<x>", "lstrip": False}]
    bpe = {"added_tokens": added, "pre_tokenizer": {"type": "ByteLevel"}, "model": model}
    yield seed("json", text, bpe, {"vocab_size": 264, "eos_token_id": 258})
    steps = [{"type": "Precompiled", "precompiled_charsmap": base64.b64encode(charsmap()).decode()}, {"type": "Strip"}]
    unigram = {
        "added_tokens": [{"id": 1, "content": "</s>"}],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}, {"type": "Metaspace"}]},
        "model": {"unk_id": 2, "vocab": [[piece, -i if i > 2 else 0] for i, piece in enumerate(PIECES)]},
    }
    yield seed("json", text, unigram, {"decoder_start_token_id": 0})
    tokenizer_config = {"extra_ids": 1, "added_tokens_decoder": {"10": {"content": "<x>"}}}
    yield seed("folder", text, piece_model(table=charsmap()), {"vocab_size": 16}, tokenizer_config, {"<y>": 11})


def safetensors():
    def file(**tensors):
        header, end = {"__metadata__": {"format": "pt"}}, 0
        for name, (dtype, shape, size) in tensors.items():
            header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]}
            end += size
        return as_bytes(header), bytes(range(end))

    first = file(a=("F32", [2, 3], 24), b=("F16", [2, 3], 12), c=("BOOL", [2], 2))
    second = file(d=("BF16", [], 2), e=("F32", [0, 4], 0), f=("BF16", [1, 2, 2], 8))
    yield seed("whole", struct.pack("<Q", len(first[0])) + b"".join(first))
    yield seed("sized", parts(*first))
    yield seed("sized", parts(*second))
    yield seed("shards", {"weight_map": {"a": "a", "b": "a", "d": "b"}}, parts(*first), parts(*second))


# The words of a dictionary are the short strings in these sources. libFuzzer cannot see Lua or Jansson compare them.
TARGETS = {
    overrides: "bindings/params/*.lua bindings/lua/language/overrides.lua bindings/sweep/parse.c configs/opennmt/keys*",
    gin: "bindings/gin/*.lua data/stages/*.c core/optim/*.c",
    idx: "data/files/numbers.c",
    cifar: "data/files/coco*.c",
    npy: "data/files/np*.c",
    tfrecord: "data/sources/tfrecord.c",
    tables: "data/tables/*.c data/files/csv*.c",
    vocabularies: "data/tokenizers/*.c data/tokenizers/*/*.c",
    safetensors: "checkpoints/safetensors_header.c",
}
NUMBERS = (
    "0 -1 1,1,1,1,1,1, 2147483647 2147483648 4294967296 9223372036854775807 -9223372036854775808 1e38 1e308 5e-324"
)
SYNTAX = "''' \"\"\" \\u \\U \\x \\N 0x 0o 0b 1j () [] {} @ % = += : / .. // ^ | # &a *a <<: --- ? - ! 0/0 1/0"


def dictionary(target, patterns):
    words = {"<file>", "<part>", *NUMBERS.split(), *(SYNTAX.split() if target in (overrides, gin) else [])}
    for path in (path for pattern in patterns.split() for path in ROOT.glob(pattern)):
        literals = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r"#include.*", "", path.read_text()))
        words |= {word for word in literals if re.fullmatch(r"[^\s%\\]{2,32}", word)}
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word.encode()) + '"\n' for word in sorted(words))


def main(folder):
    for target, patterns in TARGETS.items():
        (folder / target.__name__).mkdir(parents=True)
        (folder / f"{target.__name__}.dict").write_text(dictionary(target, patterns))
        for number, content in enumerate(target()):
            (folder / target.__name__ / str(number)).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
