"""`arrays` against NumPy and h5py, which write its files."""

import gzip
import io
import zipfile

import h5py
import numpy as np
import pytest
from taps import evaluation_examples, refusal, training_examples

PAIR = 'arrays { inputs = "x.npy", targets = "y.npy" }'
IN_ONE = 'arrays { inputs = "data", input_name = "x", target_name = "y" }'
LABELS = np.array([2, 0, 1, 2, 1])
CODES = [kind + size for kind in "uif" for size in "248"]
TYPES = ["?", "u1", "i1", *(order + code for order in "<>" for code in CODES)]


def values(dtype="f4", shape=(5, 2, 3, 4)):
    """They reach both ends of the type."""
    dtype, random = np.dtype(dtype), np.random.default_rng(0)
    if dtype.kind == "f":
        return (random.normal(size=shape) * 10.0 ** random.integers(-7, 4, shape)).astype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    return np.frombuffer(random.bytes(np.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def as_read(array):
    return array.astype("f8").astype("f4") / np.float32(255 if array.dtype == "u1" else 1)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def write_pair(gimlet, x, y=LABELS):
    gimlet.write("x.npy", npy(x))
    gimlet.write("y.npy", npy(y))


def write_hdf5(gimlet, x, y=LABELS, userblock_size=None, **options):
    with h5py.File(gimlet.folder / "data", "w", userblock_size=userblock_size) as file:
        file.create_dataset("x", data=x, **options)
        file["y"] = y


def write_npz(gimlet, x, y=LABELS, save=np.savez):
    with open(gimlet.folder / "data", "wb") as file:
        save(file, x=x, y=y)


def assert_gives(gimlet, source, inputs, targets=LABELS):
    found = training_examples(gimlet, source, len(inputs))
    assert found[0].shape == inputs.shape and np.array_equal(found[0], inputs)
    assert found[1].shape == targets.shape and np.array_equal(found[1], targets)
    assert found[1].dtype.kind == targets.dtype.kind


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type(gimlet, dtype):
    x = values(dtype)
    write_pair(gimlet, x)
    assert_gives(gimlet, PAIR, as_read(x))
    write_hdf5(gimlet, x)
    assert_gives(gimlet, IN_ONE, as_read(x))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_orders_versions_and_channels_first(gimlet, order, version):
    x, y = values(), values(shape=(5, 3))
    gimlet.write("x.npy", npy(np.asarray(x, order=order), version))
    gimlet.write("y.npy", gzip.compress(npy(np.asarray(y, order=order), version)))
    assert_gives(gimlet, PAIR, x, y)
    assert_gives(gimlet, PAIR.replace("}", ", channels_first = true }"), x.transpose(0, 2, 3, 1), y)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("wide", [False, True])
def test_npz(gimlet, monkeypatch, save, wide):
    if wide:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    x = values(shape=(5, 40, 50))
    write_npz(gimlet, x, save=save)
    assert_gives(gimlet, IN_ONE, x)


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (2, 1, 2, 3), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "szip"},
        {"maxshape": (None, 2, 3, 4)},
        {"userblock_size": 512},
    ],
)
def test_hdf5_layouts(gimlet, options):
    write_hdf5(gimlet, values(), **options)
    assert_gives(gimlet, IN_ONE, values())


def test_hdf5_in_several_slabs_and_in_groups(gimlet):
    x = values(shape=(5000, 2))
    with h5py.File(gimlet.folder / "data", "w") as file:
        file.create_dataset("train/x", data=x, chunks=(1, 2))
        file["train/y"] = x[:, 0] > 0
    source = 'arrays { inputs = "data", input_name = "/train/x", target_name = "train/y" }'
    assert_gives(gimlet, source, x, (x[:, 0] > 0).astype(int))


@pytest.mark.parametrize("kind", ["npy", "hdf5"])
def test_a_file_too_large_to_hold_is_mapped(gimlet, kind):
    shape, last = (70000, 4096), values("u1", (7, 4096))
    if kind == "npy":
        np.lib.format.open_memmap(gimlet.folder / "data", "w+", "u1", shape)[-7:] = last
    else:
        with h5py.File(gimlet.folder / "data", "w", userblock_size=512) as file:
            file.create_dataset("x", shape, "u1", fill_time="never")[-7:] = last
    gimlet.env["TMPDIR"] = "/nowhere"
    [found] = training_examples(gimlet, 'arrays { inputs = "data" } | subset { from = 0.9999 }', 7, target=False)
    assert np.array_equal(found, as_read(last))


def test_kinds_of_target(gimlet):
    x = values("u1", (5,))
    write_pair(gimlet, x, LABELS[:, None])
    assert_gives(gimlet, PAIR.replace("}", ", scale_bytes = false }"), x[:, None])
    assert_gives(gimlet, PAIR.replace("}", ", real_targets = true }"), as_read(x[:, None]), LABELS[:, None] * 1.0)
    write_pair(gimlet, x, LABELS * 1.0)
    assert_gives(gimlet, PAIR.replace("}", ", classes = 7 }"), as_read(x[:, None]))
    assert_gives(gimlet, PAIR, as_read(x[:, None]), LABELS * 1.0)
    assert "whole numbers as floats" in gimlet.messages
    assert evaluation_examples(gimlet, PAIR.replace("}", ", classes = 7 }"), PAIR)[1].dtype.kind == "i"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e39])
def test_a_value_that_is_not_finite_is_named(gimlet, order, value):
    x = np.asarray(values("f8"), order=order)
    x[3, 1, 0, 2] = value
    write_pair(gimlet, x)
    assert f"x.npy': the value at [3, 1, 0, 2] is {value:g}, but values must be finite" in refusal(gimlet, PAIR)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1, -1, 0, 0], "y.npy': the value at [2] is -1, but classes go from 0 to 2"),
        ([0, 1, 2, 3, 0], "y.npy': the value at [3] is 3, but classes go from 0 to 2"),
        ([0, 1.5, 2, 0, 0], "y.npy': the value at [1] is 1.5, but classes go from 0 to 2"),
        ([0, 1], "x.npy', but 2 targets in"),
        (["a"] * 5, "y.npy' holds strings, '<U1'"),
        ([None] * 5, "y.npy' holds Python objects"),
        ([1j] * 5, "y.npy' holds another type, '<c16'"),
        (np.zeros(5, "i4,f4"), "y.npy' holds records"),
        (np.zeros((5, 0)), "y.npy' holds no values"),
        (3, "y.npy' has 0 dimensions"),
    ],
)
def test_bad_targets(gimlet, labels, cause):
    write_pair(gimlet, values(), labels)
    assert cause in refusal(gimlet, PAIR.replace("}", ", classes = 3 }"))


def test_evaluation_data_is_held_to_the_model(gimlet):
    write_pair(gimlet, values("u1"))
    write_hdf5(gimlet, values("u1"), LABELS + 1)
    assert "data', array 'y': the value at [0] is 3, but classes go from 0 to 2" in refusal(gimlet, PAIR, IN_ONE)
    write_hdf5(gimlet, values("u1") * 1.0)
    assert "but the model was trained on values from 0 to 1" in refusal(gimlet, PAIR, IN_ONE)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:40], "is cut off inside its header"),
        (lambda content: content[:-1], "is cut off: its header promises 480 bytes of values, but 479 follow"),
        (lambda content: content * 2, "is too long"),
        (lambda content: gzip.compress(content[:-1]), "is cut off"),
        (lambda content: gzip.compress(content * 2), "is too long"),
        (lambda content: b"1,2,3\n", "is not a .npy, .npz or HDF5 file"),
    ],
)
def test_a_damaged_npy(gimlet, damage, cause):
    write_pair(gimlet, values())
    assert f"'{gimlet.write('x.npy', damage(npy(values())))}' {cause}" in refusal(gimlet, PAIR)


@pytest.mark.parametrize("write", [write_hdf5, write_npz])
def test_names_and_a_cut(gimlet, write):
    write(gimlet, values())
    assert "holds several arrays, so name one: 'x', 'y'" in refusal(gimlet, 'arrays { inputs = "data" }', status=2)
    assert "has no array 'Y'; it holds 'x', 'y'" in refusal(gimlet, IN_ONE.replace('"y"', '"Y"'), status=2)
    path = gimlet.write("data", (gimlet.folder / "data").read_bytes()[:-9])
    assert f"'{path}'" in refusal(gimlet, IN_ONE)


def test_a_flipped_bit_in_an_npz(gimlet):
    write_npz(gimlet, values())
    content = bytearray((gimlet.folder / "data").read_bytes())
    content[content.index(values().tobytes())] ^= 1
    gimlet.write("data", content)
    assert "array 'x' is damaged: its checksum is wrong" in refusal(gimlet, IN_ONE)


def test_a_packed_file_gets_no_room_for_more_than_it_could_hold(gimlet):
    gimlet.env["TMPDIR"] = "/nowhere"
    content = npy(values(shape=(5, 2))).replace(b"(5, 2), }" + b" " * 8, b"(5, 100000000), }")
    write_pair(gimlet, values())
    gimlet.write("x.npy", gzip.compress(content))
    assert "promises 2,000,000,000 bytes of values, but it is too small to hold them" in refusal(gimlet, PAIR)
    with zipfile.ZipFile(gimlet.folder / "x.npy", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", content)
        archive.getinfo("x.npy").file_size += 2_000_000_000 - 40
    assert "x.npy' is cut off or damaged as a zip archive" in refusal(gimlet, PAIR)


def test_hdf5_that_cannot_be_read_truly(gimlet):
    write_hdf5(gimlet, values(), compression="lzf")
    assert "array 'x' is compressed with 'lzf'" in refusal(gimlet, IN_ONE)
    write_hdf5(gimlet, None, shape=(5, 2), dtype="f4")
    assert "no values were written" in refusal(gimlet, IN_ONE)
    write_hdf5(gimlet, values(), external=str(gimlet.folder / "raw"))
    assert "keeps its values in other files" in refusal(gimlet, IN_ONE)
    write_hdf5(gimlet, values(), ["cat"] * 5)
    assert "array 'y' holds strings" in refusal(gimlet, IN_ONE)


def test_infer_refuses_array_files_and_reads_what_it_suggests(gimlet):
    x = np.random.default_rng(0).random((5, 3))
    np.save(gimlet.folder / "x.npy", x)
    np.save(gimlet.folder / "y.npy", LABELS)
    np.savetxt(gimlet.folder / "x.txt", x)
    with h5py.File(gimlet.folder / "x.h5", "w") as file:
        file["x"] = x
    model = "classifier { body = mlp { hidden = { 4 } } }"
    gimlet.write("a.lua", f"train.model, train.data, train.steps = {model}, {PAIR} | batch {{ size = 5 }}, 1")
    gimlet("train", "a.lua", "-o", "run")
    for name in "x.npy", "x.h5":
        assert f"'{name}' is a .npy or HDF5 file" in gimlet.error("infer", "run", "--input", name, status=1)
    assert len(gimlet("infer", "run", "--input", "x.txt").stdout.split()) == 5
