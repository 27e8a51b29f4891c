"""The source tfrecord, and what holds for all data that streams."""

import gzip
import io
import re

import numpy as np
import pytest
from PIL import Image
from ranks import mpirun, needs_mpi
from record_files import failure, tapped, tfrecords
from runs import assert_same_run, metrics
from taps import configure

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 4, 5, 3), np.uint8)


def png(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "PNG")
    return content.getvalue()


def source(settings=""):
    return f'tfrecord {{ files = "data", {settings} }}'


def test_an_image_and_its_label_are_found(gimlet):
    examples = [{"image/format": b"png", "image/encoded": png(p), "image/class/label": i} for i, p in enumerate(PIXELS)]
    gimlet.write("data", gzip.compress(tfrecords(examples)))
    images, labels = tapped(gimlet, source(), 6, ids=False)
    assert np.array_equal(images, PIXELS / np.float32(255)) and labels.tolist() == list(range(6))
    gimlet.write("data", tfrecords([*examples, examples[0] | {"image/encoded": png(PIXELS[0, :3])}]))
    assert re.search("record 7 at byte .*: the image is 3 x 5, but the first is 4 x 5", failure(gimlet, source()))
    assert tapped(gimlet, source("size = { 2, 2 }, channels = 1"), 7, ids=False)[0].shape == (7, 2, 2, 1)


def test_plain_bytes_take_a_shape(gimlet):
    gimlet.write("data", tfrecords({"raw": pixels.tobytes(), "y": [0.5, float(i)]} for i, pixels in enumerate(PIXELS)))
    images, targets = tapped(gimlet, source('input = { "raw" }, shape = { 4, 5, 3 }, label = "y"'), 6, ids=False)
    assert np.array_equal(images, PIXELS / np.float32(255)) and targets.tolist() == [[0.5, i] for i in range(6)]


MIXED = [
    {"x": [1.5, 2.0], "n": -7, "tags": [3, 0], "city": b"Oslo", "label": 1.0},
    {"city": b"Lima", "n": 1 << 40, "x": [0.0, -1.0], "label": 0.0},
    {"x": [3.0, 4.0], "n": 0, "tags": [], "city": b"Oslo", "label": 1.0},
]
CHOSEN = 'input = { "n", "x" }, ids = { "tags", "city" }, vocab_sizes = { 4, 1000 }, multi_hot_sizes = { 3, 1 }'


def test_numbers_are_joined_and_bags_padded(gimlet):
    gimlet.write("data", tfrecords(MIXED))
    numbers, labels, ids = tapped(gimlet, source(CHOSEN + ", classes = 2"), 3)
    assert numbers.tolist() == [[-7, 1.5, 2], [1 << 40, 0, -1], [0, 3, 4]]
    assert labels.dtype == np.int32 and labels.tolist() == [1, 0, 1]
    assert ids[:, :3].tolist() == [[3, 0, -1], [-1] * 3, [-1] * 3]
    assert ids[0, 3] == ids[2, 3] != ids[1, 3] and 0 <= ids[1, 3] < 1000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"x": 1.0}, "expected 3 values, as in the first record, but there are 2"),
        ({"x": [1.0, float("inf")]}, "'x' holds inf"),
        ({"tags": 4}, "'tags' has the id 4; vocab_sizes allows 0 to 3"),
        ({"tags": [1] * 4}, "expected at most 3; raise multi_hot_sizes"),
        ({"label": 0.5}, "'label' is 0.5; expected a class from 0 to 1"),
    ],
)
def test_a_record_that_does_not_fit_is_named(gimlet, change, cause):
    gimlet.write("data", tfrecords([*MIXED, MIXED[0] | change]))
    message = failure(gimlet, source(CHOSEN + ", classes = 2"))
    assert f"data', record 4 at byte {len(tfrecords(MIXED))}: " in message and cause in message


def test_the_features_are_listed_when_one_must_be_chosen(gimlet):
    gimlet.write("data", tfrecords(MIXED))
    assert "set input or ids; the features are 'x' (2 float), 'n' (1 int64)" in failure(gimlet, source(), status=2)
    assert "no feature 'y'; it has 'x' (2 float)" in failure(gimlet, source('input = { "y" }'))
    gimlet.write("data", "x,y\n1,2\n3,4\n5,6\n")
    assert "is no TFRecord file" in failure(gimlet, source())


def test_the_published_samples(gimlet, sample_data):
    folder = sample_data("tfrecord")
    train, test = (f'tfrecord {{ files = "{folder}/mnist_{n}.tfrecord", channels = 1 }}' for n in ("train", "test"))
    model = "classifier { body = mlp { hidden = { 32 } } }"
    config = configure(
        gimlet, train + " | shuffle {} | batch { size = 20 }", test + " | batch { size = 8 }", model, 100
    )
    summary = gimlet.json("train", config, "adamw.lr=0.01", "train.log_every=10")
    assert summary["train"]["accuracy"] == 1 and summary["eval"]["accuracy"] >= 0.25
    penguins = f'tfrecord {{ files = "{folder}/penguin-*", input = {{ "body_mass_g" }}, label = "species" }}'
    assert sorted(set(tapped(gimlet, penguins, 334, ids=False)[1])) == [0, 1, 2]
    adults = f'tfrecord {{ files = "{folder}/adult_test.recordio.gz", input = {{ "age" }}, label = "education_num" }}'
    ages = np.loadtxt(sample_data("adult/adult_test.csv"), delimiter=",", skiprows=1, usecols=0)
    assert np.array_equal(tapped(gimlet, adults, 9769, ids=False)[0].ravel(), ages)


@pytest.fixture
def streamed(gimlet):
    """A config whose data is many times its buffer, over several passes."""
    points = np.random.default_rng(1).random((303, 2), "f4").tolist()
    examples = [{"x": point, "label": int(point[0] > point[1])} for point in points]
    gimlet.write("data-0", tfrecords(examples[:200]))
    gimlet.write("data-1", gzip.compress(tfrecords(examples[200:])))
    data = 'tfrecord { files = "data-*", input = { "x" }, classes = 2, buffer_bytes = 4096 }'
    return configure(
        gimlet, data + " | shuffle {} | batch { size = 16 } | prefetch {}", data + " | batch { size = 7 }", steps=45
    )


def test_a_stream_resumes_to_the_same_bits_and_is_evaluated_whole(gimlet, streamed):
    summary = gimlet.json("train", streamed, "-o", "unbroken")
    for step in (7, 19, 40):
        gimlet("train", streamed, "-o", "run", "--stop-at", step)
    gimlet("train", streamed, "-o", "run")
    assert_same_run(gimlet.folder / "run", gimlet.folder / "unbroken")
    held_whole = gimlet.json("eval", "run", "eval/tfrecord.buffer_bytes=1000000")
    assert held_whole["eval"] == summary["eval"]
    assert "set classes" in gimlet.error("train", streamed, "tfrecord.classes=0")


@needs_mpi
def test_a_stream_does_not_depend_on_the_ranks(gimlet, streamed):
    gimlet("train", streamed, "train.log_every=1", "-o", "one")
    mpirun(gimlet, 3, "train", streamed, "train.log_every=1", "-o", "three")
    for alone, together in zip(metrics(gimlet.folder / "one"), metrics(gimlet.folder / "three"), strict=True):
        assert together["loss"] == pytest.approx(alone["loss"], rel=1e-5)
