"""TFRecord files and click logs for tests."""

import math
import struct

import numpy as np
from native import BUILT
from runs import crc32c
from taps import configure, take_columns


def varint(number):
    number %= 1 << 64
    digits = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(values):
    values = values if isinstance(values, list) else [values]
    if values and isinstance(values[0], bytes):
        return field(1, b"".join(field(1, value) for value in values))
    if values and isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(map(varint, values))))


def checked(content):
    crc = crc32c(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % (1 << 32))


def example_bytes(example):
    """A dictionary of features as a tf.Example."""
    entries = (field(1, field(1, name.encode()) + field(2, feature(values))) for name, values in example.items())
    return field(1, b"".join(entries))


def tfrecords(examples):
    """The bytes of a file with these dictionaries of features."""
    payloads = map(example_bytes, examples)
    return b"".join(checked(struct.pack("<Q", len(payload))) + checked(payload) for payload in payloads)


def multi_hot_examples(count, vocab_sizes, multi_hot_sizes, seed=0):
    """As the Model Garden names their features. The label follows the first number."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        numbers = random.random(13, "f4").tolist()
        bags = [
            random.integers(0, size, slots).tolist() for size, slots in zip(vocab_sizes, multi_hot_sizes, strict=True)
        ]
        yield (
            {"label": int(numbers[0] > 0.5)}
            | {f"dense-feature-{i}": number for i, number in enumerate(numbers, 1)}
            | {f"sparse-feature-{i}": bag for i, bag in enumerate(bags, 14)}
        )


def raw_rows(count, seed=0):
    """Lists of 40 cells, some empty and some negative."""
    random = np.random.default_rng(seed)

    def cell(text):
        return "" if random.random() < 0.2 else text

    return [
        [str(random.integers(2))]
        + [cell(str(random.integers(-3, 10 ** random.integers(1, 8)))) for _ in range(13)]
        + [cell(f"{random.integers(1 << 32):08x}") for _ in range(26)]
        for _ in range(count)
    ]


def as_text(rows, delimiter="\t", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def preprocess(rows, cap):
    """The numbers, labels and ids of raw rows."""
    numbers = [[math.log(max(float(cell or 0), 0) + 1) for cell in row[1:14]] for row in rows]
    return numbers, [int(row[0]) for row in rows], [[int(cell or "0", 16) % cap for cell in row[14:]] for row in rows]


def tapped(gimlet, source, count, ids=True):
    """The input, the target and the ids of all the examples of a source, which must have `count`."""
    tap = f'tap {{ path = "tapped", ids = {str(ids).lower()} }}'
    config = configure(gimlet, f"{source} | {tap} | blank {{}} | batch {{ size = {count + 1}, passes = 1 }}")
    gimlet("train", config, "--plugin", BUILT / "tap.so")
    columns = take_columns(gimlet.folder / "tapped", 2 + ids)
    assert len(columns[0]) == count
    return columns[:2] + [column.view(np.int32) for column in columns[2:]]


def failure(gimlet, source, status=1):
    """The message of a run that reads all of a source."""
    config = configure(gimlet, f"{source} | blank {{}} | batch {{ size = 50, passes = 1 }}", steps=1000)
    return gimlet.error("train", config, "--plugin", BUILT / "tap.so", status=status)
