import gzip
import json
import re
import select
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from conftest import Gimlet
from data_files import CLASSIFIER, LANGUAGE_MODEL, idx_bytes, write_idx_pair

GREEDY = "sample.temperature=0"
TOKENS = "sample.max_tokens"


def trained(tmp_path_factory, files, *overrides):
    """A folder in which nothing is left of a run but its checkpoint, model.h5."""
    training = Gimlet(tmp_path_factory.mktemp("training"))
    write_idx_pair(training)
    for name, content in files.items():
        training.write(name, content)
    training("train", "config.lua", "-o", "run", *overrides)
    gimlet = Gimlet(tmp_path_factory.mktemp("inference"))
    shutil.copy(max(training.folder.glob("run/checkpoints/*.h5")), gimlet.folder / "model.h5")
    shutil.rmtree(training.folder)
    return gimlet


def trained_on_text(tmp_path_factory, line, *overrides):
    files = {"config.lua": LANGUAGE_MODEL, "text.txt": line * 20}
    return trained(tmp_path_factory, files, "train.steps=150", *overrides)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return trained(tmp_path_factory, {"config.lua": CLASSIFIER})


@pytest.fixture(scope="module")
def characters(tmp_path_factory):
    return trained_on_text(tmp_path_factory, "abé\\d\n")


def infer(gimlet, text, *args):
    return gimlet("infer", "model.h5", *args, input=text).stdout


def infer_json(gimlet, text, *args):
    return [json.loads(line) for line in infer(gimlet, text, *args, "--json").splitlines()]


def test_probabilities_are_those_of_the_stored_weights(classifier):
    images, labels = write_idx_pair(classifier)
    x = images.reshape(30, 6) / 255
    results = infer_json(classifier, "".join(",".join(map(str, row)) + "\n" for row in x))
    assert [result["class"] for result in results] == labels.tolist()
    with h5py.File(classifier.folder / "model.h5") as file:
        arrays = []
        file["params"].visititems(lambda _, item: arrays.append(item[()]) if isinstance(item, h5py.Dataset) else None)
    by_shape = {array.shape: array for array in arrays}
    logits = np.maximum(x @ by_shape[6, 8] + by_shape[(8,)], 0) @ by_shape[8, 3] + by_shape[(3,)]
    expected = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose([result["probabilities"] for result in results], expected, rtol=1e-3, atol=1e-7)


def test_a_file_in_batches_gives_the_bits_of_a_pipe(classifier):
    text = "".join(" ".join(map(str, row)) + "\n" for row in np.random.default_rng(0).random((70, 6)))
    expected = infer_json(classifier, text)
    for size in 1, 2, 29:
        assert infer_json(classifier, "", "--input", classifier.write("rows", text), "--batch-size", size) == expected
    result = classifier("infer", "model.h5", "--input", classifier.write("rows", f"{text}1 2\n{text}"), status=1)
    assert result.stdout.split() == [str(answer["class"]) for answer in expected]
    assert "rows', line 71: expected 6 numbers" in result.stderr
    assert "--scores is for a model that generates tokens" in classifier.error("infer", "model.h5", "--scores")


def test_idx_files_are_scaled_as_in_training(classifier):
    images, labels = write_idx_pair(classifier)
    expected = infer_json(classifier, "", "--input", "images")
    assert [result["class"] for result in expected] == labels.tolist()
    forms = [gzip.compress(idx_bytes(images)), idx_bytes(images.reshape(30, 6) / np.float32(255))]
    for content in forms:
        assert infer_json(classifier, "", "--input", classifier.write("other", content)) == expected
    with classifier.start("infer", "model.h5", stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write(forms[0])
        assert process.communicate()[0].split() == list(map(str, labels))


@pytest.mark.parametrize(
    "text",
    [
        "0 0.9 0.125 0 1 0",
        "\ufeff0\t.9\t0.125\t0\t1\t0\r\n\r\n",
        " 0 , 9e-1, +0.125, 0,1.0,0,\n,,,,,\n",
        "0;0,9;0,125;0;1;0\n",
        '"0","0.9","0.125","0","1","0"\n',
        "[[0, 0.9, 0.125], [0, 1, 0]]\n",
        "a,b,c,d,e,f\n0,0.9,0.125,0,1,0\n",
        "0,0.9,0.125" + " " * 70000 + "0,1,0\n",
    ],
    ids=range(8),
)
def test_numbers_read_the_same_however_they_were_written(classifier, text):
    (expected,) = infer_json(classifier, "0,0.9,0.125,0,1,0\n")
    assert infer_json(classifier, text) == [expected]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 1 0 0 1", "expected 6 numbers, got 5"),
        ("1 0 1 0 0 1 0", "expected 6 numbers, got 7; leave out any label"),
        ("0 255 0 0 1 0", "value 2 is 255, but the model was trained on values from 0 to 1; divide bytes by 255"),
        ("0 1 0 -0.5 1 0", "value 4 is -0.5, but"),
        ("0,1,,0,0,1,0", "value 3 is empty"),
        ("0 1 nan 0 1 0", "value 3, 'nan', is not a number"),
        ("0 1 0.5.1 0 1 0", "value 3, '0.5.1', is not a number"),
        ("0 1 1e39 0 1 0", "value 3, '1e39', is too large"),
        ("0;1,000;0;0;1;0", "value 2, '1,000', is ambiguous"),
        ("a b c d e f", "value 1, 'a', is not a number"),
    ],
)
def test_a_bad_line_is_named_and_earlier_results_stand(classifier, line, cause):
    result = classifier("infer", "model.h5", input=f"0 0 1 0 0 1\n\n{line}\n1 0 0 1 0 0\n", status=1)
    assert result.stdout == "2\n"
    assert f"standard input, line 3: {cause}" in result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (idx_bytes(np.zeros((2, 3, 2), np.uint8)), "holds examples of f32[height 3, width 2], but the model"),
        (idx_bytes(np.full((2, 6), 2, np.float32)), "example 1: value 1 is 2, but the model was trained on"),
        (gzip.compress(idx_bytes(np.zeros((2, 6), np.uint8))[:-1]), "is cut off"),
        ("0 1 0 0 1 0\n".encode("utf-16"), "is UTF-16 text"),
        (b"To be\n", "line 1: expected 6 numbers, or a header with as many names; got 'To be'"),
        (b"", "holds no input"),
        (b"a,b,c,d,e,f\n", "holds no input"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named(classifier, content, cause):
    classifier.write("bad", content)
    message = classifier.error("infer", "model.h5", "--input", "bad", status=1)
    assert "'bad'" in message
    assert cause in message


def test_missing_and_empty_input(classifier):
    assert "cannot read 'absent'" in classifier.error("infer", "model.h5", "--input", "absent")
    assert "mount it" in classifier.error("infer", "model.h5", "--input", "gs://bucket/inputs")
    result = classifier("infer", "model.h5", "--input", "-")
    assert result.stdout == ""
    assert "standard input holds no input" in result.stderr


def test_each_result_comes_before_the_next_line_is_written(characters):
    with characters.start(
        "infer", "model.h5", GREEDY, f"{TOKENS}=2", "train.device=cpu", stdin=subprocess.PIPE
    ) as process:
        for prompt, answer in [("\n", "ab\n"), ("a\r\n", "abé\n")]:
            process.stdin.write(prompt)
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 120)[0], "no answer came"
            assert process.stdout.readline() == answer
        assert process.communicate() == ("", "")
    assert process.returncode == 0


def test_a_failed_write_is_an_error(classifier):
    with open("/dev/full", "w") as full:
        message = classifier.error("infer", "model.h5", input="0 0 1 0 0 1\n", stdout=full, status=1)
    assert "cannot write to standard output" in message


def test_prompts_are_continued_on_one_line(characters):
    args = [GREEDY, f"{TOKENS}=6"]
    assert infer(characters, "ab\n\né\\d", *args).splitlines() == [r"abé\\d\nab", r"abé\\d\n", r"é\\d\nabé\\d"]
    assert infer_json(characters, "\ufeffab\r\n", *args) == [{"prompt": "ab", "continuation": "é\\d\nab"}]


def test_a_prompt_may_be_longer_than_the_context(characters):
    prompt = "d" * 100 + "abé"
    assert infer_json(characters, prompt, GREEDY, f"{TOKENS}=1") == [{"prompt": prompt, "continuation": "\\"}]


def test_unknown_characters_are_reported_and_kept(characters):
    result = characters("infer", "model.h5", input="ab\nZ\x1bab\n")
    assert result.stdout.splitlines()[1].startswith(r"Z\x1Bab")
    assert result.stderr.count("warning") == 1
    assert "standard input, line 2: the vocabulary lacks 'Z' and 1 more" in result.stderr


def test_sampling_follows_the_seed_and_the_number_of_the_input(characters):
    args = ["sample.temperature=10", f"{TOKENS}=40"]
    first, second = infer(characters, "a\na\n", *args).splitlines()
    assert first != second
    assert infer(characters, "b\na\n", *args).splitlines()[1] == second
    assert infer(characters, "a\n", *args, "train.seed=1").splitlines() != [first]


def test_a_text_model_refuses_what_is_no_text(characters):
    for content, cause in [(b"a\ncaf\xe9\n", "line 2: the byte 0xE9"), (idx_bytes(np.ones((1, 8), np.uint8)), "IDX")]:
        assert cause in characters.error("infer", "model.h5", "--input", characters.write("bad", content), status=1)


def test_words_are_joined_by_spaces(tmp_path_factory):
    words = trained_on_text(tmp_path_factory, "one two three\n", "text.tokenizer=words")
    lines = infer(words, "one\none  two \n\n", GREEDY, f"{TOKENS}=3").splitlines()
    assert lines == [r"one two three\n", r"one  two three\none", "one two three"]


def test_bytes_that_are_no_text_are_escaped(tmp_path_factory):
    model = trained_on_text(tmp_path_factory, b"a\xff\x00b\n", "text.tokenizer=bytes")
    model.write("prompts", b"a\xff\n")
    args = ["--input", "prompts", GREEDY, f"{TOKENS}=3"]
    assert infer(model, "", *args) == "a\\xFF\\x00b\\n\n"
    assert infer_json(model, "", *args) == [{"prompt": "a\ufffd", "continuation": "\0b\n"}]


def test_a_model_of_bare_ids_reads_and_writes_ids(tmp_path_factory):
    config = re.sub(r"text \{.*?\}", "synthetic { shape = { 8 }, vocab_size = 5, examples = 8 }", LANGUAGE_MODEL)
    model = trained(tmp_path_factory, {"config.lua": config})
    (result,) = infer_json(model, "4 0 2\n", f"{TOKENS}=4")
    assert result["prompt"] == [4, 0, 2]
    assert len(result["continuation"]) == 4
    assert infer(model, "4 0 2\n", f"{TOKENS}=4").split() == list(map(str, [4, 0, 2, *result["continuation"]]))
    assert "value 2 is 5, but the model reads ids from 0 to 4" in model.error(
        "infer", "model.h5", input="0 5", status=1
    )
