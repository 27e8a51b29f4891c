"""`cifar10` and `image_folder` against NumPy and Pillow, and images for `gimlet infer`."""

import gzip
import io
import json
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps
from runs import record
from taps import configure, evaluation_examples, refusal, training_examples

FOLDER = 'image_folder { folder = "pets" }'
RANDOM = np.random.default_rng(0)


def picture(height=9, width=13):
    return Image.fromarray(RANDOM.integers(0, 256, (height, width, 3), dtype=np.uint8))


def encode(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def pillows(content, mode="RGB", size=None):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert(mode)
    return np.atleast_3d(image.resize(size[::-1], Image.Resampling.BILINEAR) if size else image)


def decode(gimlet, contents, options=""):
    """The images as `image_folder` gives them, in bytes."""
    for i, content in enumerate(contents):
        gimlet.write(f"pets/cat/{i:02}.png", content)
    return training_examples(gimlet, FOLDER.replace("}", f", {options} }}"), len(contents))[0] * 255


def assert_near(found, expected, steps):
    assert found.shape == np.shape(expected)
    assert np.abs(found - expected).max() <= steps + 1e-3


def write_pets(gimlet, folder="pets", names=("cat", "dog", "émeu")):
    """The class is the channel that is bright."""
    for name in names:
        for i in range(4):
            pixels = np.array(picture(9 + i, 13)) // 2
            pixels[..., "cde".index(name[0].replace("é", "e"))] += 120
            gimlet.write(f"{folder}/{name}/{i}.png", encode(Image.fromarray(pixels)))
    return f'image_folder {{ folder = "{folder}", size = {{ 6, 8 }} }}'


def records(count):
    rows = RANDOM.integers(0, 256, (count, 3073), dtype=np.uint8)
    rows[:, 0] %= 10
    return rows


def assert_records(found, rows):
    assert np.array_equal(found[0], rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1) / np.float32(255))
    assert np.array_equal(found[1], rows[:, 0])


def test_cifar10_from_a_folder_or_files(gimlet):
    first, second, test = records(3), records(2), records(4)
    gimlet.write("c/cifar-10-batches-bin/data_batch_1.bin", first.tobytes())
    gimlet.write("c/cifar-10-batches-bin/data_batch_1.bin.gz", gzip.compress(first.tobytes()))
    gimlet.write("c/cifar-10-batches-bin/data_batch_2.bin.gz", gzip.compress(second.tobytes()))
    path = gimlet.write("c/cifar-10-batches-bin/test_batch.bin", test.tobytes())
    assert_records(training_examples(gimlet, 'cifar10 { folder = "c" }', 8), np.concatenate([first, second, first]))
    files = f'cifar10 {{ files = "{path}" }}'
    assert_records(training_examples(gimlet, files, 4), test)
    assert_records(evaluation_examples(gimlet, files, f'cifar10 {{ folder = "{path.parent}", split = "test" }}'), test)


def test_real_cifar10(gimlet, sample_data):
    folder = sample_data("cifar-10-bin")
    rows = np.concatenate([np.fromfile(folder / f"data_batch_{i}.bin", np.uint8) for i in (1, 2)]).reshape(-1, 3073)
    found = training_examples(gimlet, f'cifar10 {{ folder = "{folder}" }} | subset {{ from = 0.45, to = 0.55 }}', 200)
    assert_records(found, rows[900:1100])


def test_bad_cifar10(gimlet):
    source, rows = 'cifar10 { folder = "c" }', records(3)
    gimlet.write("c/data_batch_1", "a pickle")
    assert "holds no data_batch_*.bin; gimlet reads the binary edition" in refusal(gimlet, source)
    path = gimlet.write("c/data_batch_1.bin", rows.tobytes()[:-1])
    assert f"'{path}' holds 9,218 bytes, which is no whole number of records" in refusal(gimlet, source)
    assert "Not a directory" in refusal(gimlet, f'cifar10 {{ folder = "{path}" }}', status=2)
    rows[2, 0] = 10
    path.write_bytes(rows.tobytes())
    assert f"'{path}', record 3: the label is 10; expected 0 to 9" in refusal(gimlet, source)


def raw_png(samples, colour, depth, interlaced, palette):
    """Pillow writes few of PNG's forms."""

    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    def line(row):
        return b"\0" + np.packbits((row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1).astype(np.uint8)).tobytes()

    adam7 = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    passes = [samples[y::dy, x::dx] for y, dy, x, dx in adam7] if interlaced else [samples]
    header = struct.pack(">2I5B", samples.shape[1], samples.shape[0], depth, colour, 0, 0, interlaced)
    chunks = [(b"IHDR", header), (b"gAMA", struct.pack(">I", 100000))]
    chunks += [(b"PLTE", palette.tobytes()), (b"tRNS", b"\0")] if colour == 3 else []
    chunks += [(b"IDAT", zlib.compress(b"".join(line(row) for each in passes for row in each))), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*each) for each in chunks)


@pytest.mark.parametrize("interlaced", [0, 1])
def test_every_png_colour_type_and_depth(gimlet, interlaced):
    forms = {0: (1, [1, 2, 4, 8, 16]), 2: (3, [8, 16]), 3: (1, [1, 2, 4, 8]), 4: (2, [8, 16]), 6: (4, [8, 16])}
    contents, expected = [], []
    for colour, (channels, depths) in forms.items():
        for depth in depths:
            samples = RANDOM.integers(0, 2**depth, (9, 13, channels))
            palette = RANDOM.integers(0, 256, (2**depth, 3), dtype=np.uint8)
            contents.append(raw_png(samples, colour, depth, interlaced, palette))
            colours = samples[..., [0, 1, 2] if channels > 2 else [0, 0, 0]] * 255 / (2**depth - 1)
            expected.append(palette[samples[..., 0]] if colour == 3 else colours)
    assert_near(decode(gimlet, contents), expected, 0.5)


@pytest.mark.parametrize(("mode", "channels"), [("RGB", 3), ("L", 1)])
def test_jpeg_forms(gimlet, mode, channels):
    smooth = picture(3, 4).resize((40, 30), Image.Resampling.BICUBIC)
    cmyk = Image.merge("CMYK", [*smooth.split(), smooth.convert("L")])
    images = [smooth, smooth.convert("L"), cmyk]
    contents = [encode(image, "JPEG", progressive=way) for image in images for way in (False, True)]
    contents += [encode(smooth, "JPEG", subsampling=0) + b"what a phone appends"]
    expected = [np.atleast_3d(Image.fromarray(pillows(content)).convert(mode)) for content in contents]
    assert_near(decode(gimlet, contents, f"channels = {channels}"), expected, 2)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.parametrize("order", "<>")
def test_exif_orientation(gimlet, format, order):
    contents = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = order
        exif.update({0x10F: "maker", 0x112: orientation})
        contents.append(encode(picture(*((9, 13) if orientation < 5 else (13, 9))), format, exif=exif))
    assert_near(decode(gimlet, contents), [pillows(content) for content in contents], 2 if format == "JPEG" else 0)


@pytest.mark.parametrize("cache", ["true", "false"])
def test_mixed_sizes_are_resized_as_pillow_does(gimlet, cache):
    contents = [encode(picture(*size)) for size in [(1, 1), (10, 14), (3, 5), (97, 61), (7, 200), (20, 28)]]
    found = decode(gimlet, contents, f"size = {{ 10, 14 }}, cache = {cache}")
    assert_near(found, [pillows(content, size=(10, 14)) for content in contents], 1)
    assert "01.png' is 10 x 14, but" in refusal(gimlet, FOLDER)


def test_real_jpegs(gimlet, sample_data):
    folder = sample_data("cifar-10-jpeg")
    paths = sorted(folder.glob("*/*.jpg"))
    images, labels = training_examples(gimlet, f'image_folder {{ folder = "{folder}" }}', len(paths))
    assert_near(images * 255, [pillows(path.read_bytes()) for path in paths], 2)
    assert list(labels) == [i // 5 for i in range(50)]
    photos = [path.read_bytes() for path in sample_data("coco-tiny/train2017").iterdir()]
    assert_near(decode(gimlet, photos, "size = { 48, 64 }"), [pillows(each, size=(48, 64)) for each in photos], 2)


def test_stray_files_are_told_and_odd_names_are_read(gimlet):
    for name in ["b/A.JPG", "b/deeper/c d.Jpeg", "B/x.PNG", "stray.png", ".hidden/x.png", "__MACOSX/b/x.png"]:
        gimlet.write(f"pets/{name}", encode(picture()))
    for name in [".DS_Store", "b/Thumbs.db", "b/._A.JPG", "b/x.gif", "empty/notes.txt"]:
        gimlet.write(f"pets/{name}", "no image")
    assert list(training_examples(gimlet, FOLDER, 4)[1]) == [0, 1, 1, 0]
    pets = gimlet.folder / "pets"
    assert f"skipped hidden and system files: '{pets}/.DS_Store' and 4 more" in gimlet.messages
    assert f"in the folder of a class: '{pets}/stray.png' and 2 more" in gimlet.messages
    assert f"the class '{pets}/empty' has no images" in gimlet.messages


def test_a_wrong_level_of_folder(gimlet):
    write_pets(gimlet, "all/train")
    write_pets(gimlet, "all/val")
    training_examples(gimlet, 'image_folder { folder = "all", size = { 2, 2 } }', 1)
    assert "their names are those of splits" in gimlet.messages
    assert "holds no folders; expected one for each class" in refusal(gimlet, 'image_folder { folder = "all/val/cat" }')
    (gimlet.folder / "all/val/cat/up").symlink_to("..")
    assert "do links form a circle?" in refusal(gimlet, 'image_folder { folder = "all/val" }')


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>404</html>", "is not a PNG or JPEG image"),
        (encode(picture(), "GIF"), "is a GIF image"),
        (encode(picture())[:-40], "cannot be read as a PNG image: it is cut off"),
        (encode(picture()).replace(b"IDAT", b"IDATx"), "cannot be read as a PNG image"),
        (encode(picture(), "JPEG")[:-40], "cannot be read as a JPEG image: it is cut off"),
        (encode(picture(), "JPEG")[:-40] + b"\xff\xd9", "cannot be read as a JPEG image: Corrupt"),
        (encode(picture(), "JPEG", progressive=True)[:-40], "cannot be read as a JPEG image: it is cut off"),
    ],
    ids=range(8),
)
def test_an_unreadable_image_is_named_before_the_first_step(gimlet, content, cause):
    source = write_pets(gimlet)
    path = gimlet.write("pets/émeu/last.jpg", content)
    assert f"image_folder.folder: '{path}' {cause}" in refusal(gimlet, source)
    if "cannot" not in cause:
        assert f"'{path}' {cause}" in refusal(gimlet, source.replace("size", "cache = false, size"))


def test_evaluation_classes_match_by_name(gimlet):
    training, held_out = write_pets(gimlet), write_pets(gimlet, "test", ["dog", "e\u0301meu"])
    assert list(evaluation_examples(gimlet, training, held_out)[1]) == [1] * 4 + [2] * 4
    write_pets(gimlet, "test", ["cats"])
    assert "not trained on a class 'cats'; did you mean 'cat'?" in refusal(gimlet, training, held_out, status=2)


def test_folders_for_a_model_whose_classes_are_numbers(gimlet):
    training = "synthetic { shape = { 9, 13 }, classes = 12 }"
    source = 'image_folder { folder = "pets", channels = 1 }'
    for name in ("10", "2"):
        gimlet.write(f"pets/{name}/0.png", encode(picture()))
    assert list(evaluation_examples(gimlet, training, source)[1]) == [10, 2]
    gimlet.write("pets/12/0.png", encode(picture()))
    assert "it has a class '12', but the model's go from 0 to 11" in refusal(gimlet, training, source, status=2)
    gimlet.write("pets/cat/0.png", encode(picture()))
    assert "have no names to match them by" in refusal(gimlet, training, source, status=2)


@pytest.mark.parametrize("change", ["content", "class", "removal", "litter"])
def test_a_resume_notices_a_changed_folder(gimlet, change):
    command = ["train", configure(gimlet, write_pets(gimlet) + " | batch { size = 2 }", steps=3), "-o", "run"]
    gimlet(*command, "--stop-at", 1)
    [entry] = record(gimlet.folder / "run")["data_files"]
    assert entry["bytes"] == sum(path.stat().st_size for path in gimlet.folder.glob("pets/*/*"))
    last = gimlet.folder / "pets/cat/3.png"
    if change == "litter":
        gimlet.write("pets/cat/.DS_Store", "x")
        assert gimlet.json(*command, "image_folder.cache=false")["step"] == 3
        return
    if change == "content":
        last.write_bytes(encode(picture()))
    elif change == "class":
        last.rename(gimlet.folder / "pets/dog/-.png")
    else:
        last.unlink()
    assert "pets' has changed since the run last read it" in gimlet.error(*command)


def test_infer_takes_images_and_prepares_them_as_evaluation_does(gimlet):
    prepare = (
        "random_crop { size = { 4, 5 } } | random_flip {} | normalize { mean = { .2, .5, .7 }, deviation = { .3 } }"
    )
    data = f"{write_pets(gimlet)} | {prepare} | batch {{ size = 12 }}"
    summary = gimlet.json("train", configure(gimlet, data, data, steps=200), "-o", "run")
    shutil.move(gimlet.folder / "pets", gimlet.folder / "new")
    paths = sorted(str(path.relative_to(gimlet.folder)) for path in gimlet.folder.glob("new/*/*"))
    names = [path.split("/")[1] for path in paths]

    answers = [json.loads(line) for line in gimlet("infer", "run", "--input", "new", "--json").stdout.splitlines()]
    assert [(each["file"], each["name"]) for each in answers] == list(zip(paths, names, strict=True))
    loss = -np.mean([np.log(each["probabilities"][i // 4]) for i, each in enumerate(answers)])
    assert loss == pytest.approx(summary["eval"]["loss"], rel=1e-4)

    assert gimlet("infer", "run", "--input", "new").stdout.startswith("cat\tnew/cat/0.png\n")
    assert gimlet("infer", "run", input="".join(f'"{path}"\r\n' for path in paths)).stdout.split() == names
    assert gimlet("infer", "run", "--input", paths[-1]).stdout == "émeu\n"
    gimlet.write("cut.png", encode(picture())[:60])
    message = gimlet.error("infer", "run", input=f"{paths[0]}\ncut.png\n", status=1)
    assert "line 2: 'cut.png' cannot be read as a PNG image: it is cut off" in message


def test_infer_refuses_an_image_for_another_model(gimlet):
    gimlet("train", configure(gimlet, "synthetic { shape = { 4 }, classes = 2 } | batch { size = 2 }"), "-o", "run")
    gimlet.write("a.png", encode(picture()))
    assert "'a.png' is an image, but the model reads" in gimlet.error("infer", "run", "--input", "a.png", status=1)
