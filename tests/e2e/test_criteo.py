"""The source criteo and lists of files, against the same preprocessing in Python."""

import csv
import gzip
import os
import re

import numpy as np
import pytest
from conftest import ROOT
from record_files import as_text, failure, multi_hot_examples, preprocess, raw_rows, tapped, tfrecords
from runs import bits, record
from taps import configure

CONFIG = ROOT / "configs/dlrm.lua"
CAP = 1009
HEADER = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
ROWS = raw_rows(120)


def source(files="log", settings=f"row_cap = {CAP}"):
    return f'criteo {{ files = "{files}", {settings} }}'


def assert_reads(gimlet, rows, files="log"):
    numbers, labels, ids = tapped(gimlet, source(files), len(rows))
    expected = preprocess(rows, CAP)
    np.testing.assert_allclose(numbers, expected[0], rtol=1e-6)
    assert labels.tolist() == expected[1] and ids.tolist() == expected[2]


def with_cell(line, column, text, rows=ROWS):
    rows = [list(row) for row in rows]
    rows[line - 1][column - 1] = text
    return rows


SAVED = {
    "plain": as_text(ROWS),
    "gzip": gzip.compress(as_text(ROWS).encode()),
    "mark, CRLF and no last newline": "\ufeff" + as_text(ROWS, end="\r\n")[:-2],
    "CR": as_text(ROWS, end="\r"),
    "empty lines": as_text(ROWS[:5], end="\n\n") + "\t" * 39 + "\n" + as_text(ROWS[5:]),
    "capitals and spaces": as_text(ROWS[:1]) + as_text(ROWS[1:], " \t ").upper(),
    "a tab after every row": as_text(ROWS, end="\t\n"),
    "a comma after every row": as_text([["click", *(f"f{i}" for i in range(39))], *ROWS], ",", ",\n"),
    "commas without a header": as_text(ROWS, ","),
    "tabs with a header": as_text([HEADER, *ROWS]),
    "other names": as_text([["click", *(f"f{i}" for i in range(39))], *ROWS], ","),
    "columns in another order": as_text([[*row[::-1], "x"] for row in [HEADER, *ROWS]], ";").lower(),
    "title, quotes and UTF-16": ("Clicks\n\n" + as_text([[f'"{c}"' for c in r] for r in [HEADER, *ROWS]], ",")).encode(
        "utf-16"
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_raw_rows_read_however_they_were_saved(gimlet, form):
    gimlet.write("log", SAVED[form])
    assert_reads(gimlet, ROWS)


def test_a_negative_count_is_clamped_before_the_logarithm(gimlet):
    gimlet.write("log", as_text(with_cell(1, 2, "-3", with_cell(1, 3, "-1"))))
    numbers = tapped(gimlet, source(), len(ROWS))[0]
    assert numbers[0, :2].tolist() == [0, 0] and np.isfinite(numbers).all()


def test_raw_ids_past_a_table_are_hashed_in(gimlet):
    gimlet.write("log", as_text([["1", "5", "ffffffff", "abc"], ["0", "", "", "123456789abcdef0"]]))
    ids = tapped(gimlet, source(settings="dense_features = 1, vocab_sizes = { 7, 1000 }, row_cap = 300"), 2)[2]
    assert ids.tolist() == [[0xFFFFFFFF % 7, 0xABC % 1000 % 300], [0, 0x123456789ABCDEF0 % 1000 % 300]]


def test_preprocessed_ids_past_a_table_are_refused(gimlet):
    gimlet.write("log", "1\t0.25\t-1\t6\t12345678\n0\t1e-3\t\t-1\t\n1\t-2.5\t0.12345678901234567\t3.0\t0\n")
    numbers, labels, ids = tapped(gimlet, source(settings="dense_features = 2, vocab_sizes = { 7, 2e7 }"), 3)
    assert np.array_equal(numbers, np.float32([[0.25, 0], [1e-3, 0], [-2.5, 0.12345678901234567]]))
    assert labels.tolist() == [1, 0, 1] and ids.tolist() == [[6, 12345678], [0, 0], [3, 0]]
    message = failure(gimlet, source(settings="dense_features = 2, vocab_sizes = { 6, 2e7 }"))
    assert "log', line 1, column 4: the id 6 is past the end of a vocabulary of 6" in message


def test_numbers_and_ids_of_every_length(gimlet):
    digits = "9081726354987654321"
    reals = [sign + digits[:i] + "." + digits[i:j] for sign in ("", "-") for j in range(1, 20) for i in range(j + 1)]
    rows = [["0", real, digits[: i % 19 + 1]] for i, real in enumerate(reals)]
    gimlet.write("log", as_text(row + row[-1:] * 25 for row in rows))
    numbers, _, ids = tapped(gimlet, source(settings="dense_features = 1, row_cap = 2147483647"), len(rows))
    assert np.array_equal(numbers.ravel(), np.float32([float(real) for real in reals]))
    assert ids[:, 0].tolist() == [int(row[2]) % 2147483647 for row in rows]


def test_raw_and_preprocessed_files_are_not_mixed(gimlet):
    gimlet.write("a", as_text(ROWS))
    gimlet.write("b", as_text([["1"] + ["12"] * 39]))
    assert re.search("b' looks preprocessed, but '.*a' looks raw", failure(gimlet, source("a,b")))
    assert tapped(gimlet, source("b", 'row_cap = 99, format = "raw"'), 1)[2][0, 0] == 0x12


@pytest.fixture
def trained(gimlet):
    """Gives the answers to ROWS of a model in the folder "run"."""
    gimlet.write("log", as_text(ROWS))
    gimlet("train", CONFIG, "TRAIN=log", "ROW_CAP=99", "train.threads=1", "-o", "run")
    return gimlet("infer", "run", "--input", "log").stdout


def test_evaluation_and_infer_are_held_to_the_format_of_training(gimlet, trained):
    gimlet.write("b", as_text([["1"] + ["12"] * 39]))
    cause = "it looks preprocessed, but the model's training data is raw"
    assert f"b': {cause}" in gimlet.error("train", CONFIG, "TRAIN=log", "EVAL=b", "ROW_CAP=99", status=1)
    assert f"b': {cause}" in gimlet.error("eval", "run", "EVAL=b", status=1)
    assert f"b', line 1: {cause}" in gimlet.error("infer", "run", "--input", "b", status=1)
    # Too few ids to tell by, so they are hexadecimal as in training.
    few = [gimlet("infer", "run", input=as_text([["1"] * 14 + [id] + [""] * 25])).stdout for id in ("12", "00000012")]
    assert few[0] == few[1]
    anyway = gimlet("infer", "run", "--input", "b", "criteo.format=raw").stdout
    assert anyway == gimlet("infer", "run", input=as_text([["1"] + ["12"] * 13 + ["00000012"] * 26])).stdout


def test_infer_reads_what_training_reads(gimlet, trained):
    unlabelled = [row[1:] for row in ROWS]
    for content in [*SAVED.values(), as_text(unlabelled), as_text([row[::-1] for row in [HEADER[1:], *unlabelled]])]:
        gimlet.write("new", content)
        assert gimlet("infer", "run", "--input", "new").stdout == trained
    gimlet.write("new", as_text(["", *row] for row in unlabelled))
    assert gimlet("infer", "run", "--input", "new").stdout == trained
    # A tab after each row does not make a label of the first number.
    gimlet.write("new", as_text(unlabelled, end="\t\n"))
    assert "'new', line 1, column" in gimlet("infer", "run", "--input", "new", status=1).stderr
    # A row that has lost its last cell is not one without a label.
    gimlet.write("new", as_text([*ROWS[:5], ROWS[5][:-1]]))
    assert "line 6, column 40: expected 40 cells" in gimlet("infer", "run", "--input", "new", status=1).stderr


def test_infer_answers_each_row_as_it_comes(gimlet, trained):
    with gimlet.start("infer", "run", stdin=-1) as process:
        for row, answer in zip(ROWS[:3], trained.splitlines(), strict=False):
            print(*row, sep="\t", file=process.stdin, flush=True)
            assert process.stdout.readline().strip() == answer
        assert process.communicate()[0] == ""


def test_a_stream_of_every_form_resumes_to_the_same_bits(gimlet):
    forms = ["plain", "gzip", "tabs with a header", "title, quotes and UTF-16", "a tab after every row"]
    for i, form in enumerate(forms):
        gimlet.write(f"log{i}", SAVED[form])
    settings = ("TRAIN=log?", "ROW_CAP=9", "BATCH=20", "criteo.buffer_bytes=8000", "train.accumulate=2")
    command = ("train", CONFIG, *settings, "train.threads=1", "-o")
    assert gimlet.json(*command, "whole")["step"] == 15
    for step in range(2, 15, 2):
        gimlet(*command, "cut", "--stop-at", step)
    gimlet(*command, "cut")
    assert bits(gimlet.folder / "cut") == bits(gimlet.folder / "whole")


def test_the_rest_of_a_bag_is_a_function_of_its_table_and_first_id(gimlet):
    gimlet.write("log", as_text([["1", "1", str(i % 100), str(i % 100)] for i in range(200)]))
    ids = tapped(
        gimlet, source(settings="dense_features = 1, vocab_sizes = { 100, 100 }, multi_hot_sizes = { 30, 30 }"), 200
    )[2]
    assert ids[:100, 0].tolist() == ids[:100, 30].tolist() == list(range(100))
    assert np.array_equal(ids[:100], ids[100:]) and np.mean(ids[:, 1:30] == ids[:, 31:]) < 0.03
    counts = np.bincount(ids[:100, 1:30].ravel())
    assert len(counts) == 100 and counts.min() > 10 and counts.max() < 55


BAGS = "vocab_sizes = { 5, 4e7, 90 }, multi_hot_sizes = { 3, 1, 20 }, row_cap = 1000"
EXAMPLES = list(multi_hot_examples(40, [5, 40000000, 90], [3, 1, 20]))


def test_multi_hot_tfrecords(gimlet):
    gimlet.write("log", tfrecords(EXAMPLES))
    numbers, labels, ids = tapped(gimlet, source(settings=BAGS), len(EXAMPLES))
    values = [list(example.values()) for example in EXAMPLES]
    assert numbers.tolist() == [row[1:14] for row in values] and labels.tolist() == [row[0] for row in values]
    assert np.array_equal(ids, np.array([sum(row[14:], []) for row in values]) % 1000)


@pytest.mark.parametrize("buffer", [1024, 1 << 20])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sparse-feature-14": [1, 2]}, "the feature 'sparse-feature-14' has 2 int64 values; expected 3"),
        ({"sparse-feature-14": [1, 5, 2]}, "the feature 'sparse-feature-14': the id 5 is past the end"),
        ({"sparse-feature-15": -2}, "the feature 'sparse-feature-15': the id -2 is negative"),
        ({"dense-feature-2": float("nan")}, "the feature 'dense-feature-2': is nan"),
        ({"dense-feature-3": None}, "it has no feature 'dense-feature-3'"),
        ({"label": 2}, "the feature 'label': is 2; expected 0 or 1"),
    ],
)
def test_a_bad_record_is_named(gimlet, change, cause, buffer):
    bad = {name: value for name, value in (EXAMPLES[0] | change).items() if value is not None}
    gimlet.write("log", tfrecords([*EXAMPLES[:30], bad, *EXAMPLES[30:]]))
    message = failure(gimlet, source(settings=f"{BAGS}, buffer_bytes = {buffer}") + " | shuffle {}")
    assert f"log', record 31 at byte {len(tfrecords(EXAMPLES[:30]))}: {cause}" in message


@pytest.mark.parametrize("place", [0, 9, 100])
def test_damage_is_found_in_a_file_that_is_read_in_pieces(gimlet, place):
    content, offset = bytearray(tfrecords(EXAMPLES)), len(tfrecords(EXAMPLES[:25]))
    content[offset + place] ^= 1
    gimlet.write("log", content)
    message = failure(gimlet, source(settings=f"{BAGS}, buffer_bytes = 4096") + " | shuffle {}")
    assert f"log', record 26 at byte {offset}: it is damaged" in message


@pytest.mark.parametrize("buffer", [4096, 1 << 20])
@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (as_text(with_cell(90, 1, "2")), "line 90, column 1: the label is '2'"),
        (as_text(with_cell(90, 1, "")), "line 90, column 1: the label is ''"),
        (as_text(with_cell(1, 1, "yes")), "line 1, column 1: the label is 'yes'"),
        (as_text(with_cell(90, 5, "1x")), "line 90, column 5: '1x' is not a number"),
        (as_text(with_cell(90, 5, "1.382")), "line 90, column 5: '1.382' is ambiguous"),
        (as_text(with_cell(90, 40, "0123456g")), "line 90, column 40: '0123456g' is no id"),
        (as_text(ROWS) + "1\t2\t3", "line 121, column 4: expected 40 cells"),
        (as_text(with_cell(90, 40, "1\t2")), "line 90, column 41: expected 40 cells .* but there are 41"),
        (as_text(with_cell(1, 40, "\t")), "line 1, column 41: expected 40 cells, but there are 41"),
        (as_text(ROWS[:89], end="\t\n") + as_text([["1"] * 41]), "line 90, column 41: expected 40 cells"),
        ("Clicks\n" + as_text(ROWS), "line 1: this is no row, and no header follows it"),
        (as_text([["Id", *HEADER]] + [["7", *r] for r in with_cell(90, 5, "-")], ","), "line 91, column 6: '-' is not"),
        (as_text([HEADER, *ROWS[:89], ROWS[0][:-1]], ","), "line 91, column 40: expected 40 cells, but there are 39"),
        (as_text([HEADER[:-1], *ROWS], ","), "line 1: the header has no column 'C26'"),
    ],
    ids=lambda value: value if len(value) < 80 else "",
)
def test_a_bad_cell_is_named(gimlet, content, fault, buffer):
    gimlet.write("log", content)
    message = failure(gimlet, source(settings=f"row_cap = 9, buffer_bytes = {buffer}") + " | shuffle {}")
    assert re.search(f"log', {fault}", message), message


def test_the_published_samples(gimlet, sample_data):
    folder = sample_data("criteo")
    assert_reads(
        gimlet, [line.split("\t") for line in (folder / "part-2.tsv").read_text().splitlines()], folder / "*2*"
    )
    for path in sample_data("criteo-csv").iterdir():
        with path.open(newline="") as file:
            assert_reads(gimlet, [row[-40:] for row in csv.reader(file)][1:], path)
    labels = tapped(gimlet, source(sample_data("tfrecord") / "criteo_sample.*"), 200)[1]
    with (sample_data("criteo-csv") / "criteo_sample.txt").open() as file:
        assert labels.sum() == sum(int(row["label"]) for row in csv.DictReader(file))


def test_a_list_keeps_its_order_and_a_pattern_sorts_its_files(gimlet):
    for name, rows in {"z": ROWS[:9], "day_1/b": ROWS[30:], "day_1/a": ROWS[20:30], "day_0/a": ROWS[9:20]}.items():
        gimlet.write(name, as_text(rows))
    gimlet.write("day_0/_SUCCESS", "")
    assert_reads(gimlet, ROWS, "z, day_*/*")


def test_odd_names_of_files_and_folders_are_saved(gimlet):
    gimlet.folder /= "a,[b]*"
    gimlet.write("clicks, May [1].tsv", as_text(ROWS))
    gimlet.write("b.tsv", as_text(ROWS))
    for run, files in enumerate(["clicks, May [1].tsv", "b.tsv,c*"]):
        gimlet("train", configure(gimlet, source(files) + " | batch { size = 2 }"), "-o", run)
        gimlet("train", gimlet.folder / f"{run}/config.lua", "-o", gimlet.folder / f"again{run}", cwd="/")


def test_a_list_that_names_nothing_is_refused(gimlet):
    gimlet.write("day/a", as_text(ROWS))
    assert re.search("no file matches '/.*/day/b\\*'", failure(gimlet, source("day/a,day/b*"), status=2))
    assert "day/b': No such file" in failure(gimlet, source("day/a,day/b"), status=2)
    assert "is a folder; for its files, write" in failure(gimlet, source("day"), status=2)
    assert "mount it" in failure(gimlet, source("day/a,gs://bucket/b"), status=2)
    gimlet.write("header", ",".join(HEADER))
    assert "header' holds no examples" in failure(gimlet, source("header"))


def test_a_file_that_joins_a_pattern_is_a_change(gimlet):
    size = gimlet.write("day_0", as_text(ROWS)).stat().st_size
    command = "train", configure(gimlet, source("day_*") + " | batch { size = 2 }", steps=3), "-o", "run"
    gimlet(*command, "--stop-at", 1)
    [entry] = record(gimlet.folder / "run")["data_files"]
    assert (entry["path"], entry["bytes"]) == (str(gimlet.folder / "day_*"), size)
    gimlet.write("day_1", as_text(ROWS))
    assert "day_*' has changed" in gimlet.error(*command)


def test_a_terabyte_is_not_read_to_start_and_its_changes_are_noticed(gimlet):
    log = gimlet.write("log", as_text(ROWS))
    os.truncate(log, 1 << 40)  # A hole, which takes no room.
    data = source(settings="row_cap = 9, buffer_bytes = 4096") + " | batch { size = 2 }"
    command = "train", configure(gimlet, data, steps=9), "-o", "run"
    gimlet(*command, "--stop-at", 1)
    assert "written to" not in gimlet(*command, "--stop-at", 2).stderr

    def change(offset):
        with log.open("r+b") as file:
            file.seek(offset)
            file.write(b"1")

    change(1 << 20)
    assert "log' has been written to or copied" in gimlet(*command, "--stop-at", 3).stderr
    change((1 << 40) - 1)
    assert "log' has changed" in gimlet.error(*command)
