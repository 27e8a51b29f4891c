"""`corpus` against batchify and segmentify in NumPy."""

import numpy as np
import pytest
from taps import TINY_LANGUAGE_MODEL, configure, evaluation_examples, refusal, training_examples
from test_data import vocabulary_of

TRAIN = " = Title = \n\nThe cat sat on the mat <eos> and the Cat slept\n" + " ".join(f"w{i % 17}" for i in range(60))
VALID = "the dog sat on a café\n\nw3 w4\n"
BOTH = 'corpus { file = "train.txt", dictionary = { "train.txt", "valid.txt" }, length = 4 }'


def number(*texts):
    dictionary = {}
    words = [[word for line in text.splitlines() for word in [*line.split(), "<eos>"]] for text in texts]
    return [np.array([dictionary.setdefault(word, len(dictionary)) for word in each]) for each in words], dictionary


def batches(ids, size, length):
    rows = ids[: len(ids) // size * size].reshape(size, -1)
    return [
        (rows[:, o : o + length], rows[:, o + 1 : o + length + 1]) for o in range(0, rows.shape[1] - length, length)
    ]


@pytest.fixture(autouse=True)
def files(gimlet):
    gimlet.write("train.txt", TRAIN)
    gimlet.write("valid.txt", VALID)


def train(gimlet, *overrides, status=0):
    config = configure(gimlet, f"{BOTH} | batch {{ size = 2 }}", model=TINY_LANGUAGE_MODEL)
    return gimlet("train", config, "-o", "run", *overrides, status=status)


# With 9 rows the runs are a multiple of the length, and so have no target for their last window.
@pytest.mark.parametrize("size", [1, 4, 9, 15])
def test_batches_are_batchify_and_segmentify_and_start_over(gimlet, size):
    expected = batches(number(TRAIN)[0][0], size, 4) * 2
    inputs, targets = training_examples(gimlet, BOTH, size, steps=len(expected))
    assert np.array_equal(inputs, np.concatenate([x for x, _ in expected]))
    assert np.array_equal(targets, np.concatenate([y for _, y in expected]))


def test_wikitext(gimlet, sample_data):
    valid, test = sample_data("wikitext-2/valid.txt"), sample_data("wikitext-2/test.txt")
    ids, _ = number(valid.read_text(), test.read_text())
    assert [len(each) for each in ids] == [217646, 245569]
    expected = batches(ids[1], 256, 128)
    source = f'corpus {{ file = "{test}", dictionary = {{ "{valid}", "{test}" }}, length = 128 }}'
    inputs, targets = training_examples(gimlet, source, 256, steps=len(expected))
    assert np.array_equal(inputs, np.concatenate([x for x, _ in expected]))
    assert np.array_equal(targets, np.concatenate([y for _, y in expected]))


@pytest.mark.parametrize("size", [1, 2, 100])
def test_evaluation_has_every_target_once(gimlet, size):
    ids = number(TRAIN, VALID)[0][1]
    source = 'corpus { file = "valid.txt", length = 4 }'
    inputs, targets = evaluation_examples(gimlet, BOTH, source, size, TINY_LANGUAGE_MODEL)
    assert np.array_equal(targets[targets >= 0], ids[1:])
    assert np.array_equal(inputs[targets >= 0], ids[:-1])


@pytest.mark.parametrize(
    ("size", "multiple", "padded"), [(0, 0, 33), (0, 8, 40), (0, 11, 33), (40, 0, 40), (40, 8, 48), (33278, 8, 33280)]
)
def test_padding_is_in_the_vocabulary_and_in_the_softmax(gimlet, size, multiple, padded):
    words = ["\n" if word == "<eos>" else word for word in number(TRAIN, VALID)[1]]
    assert len(words) == 32
    train(gimlet, f"corpus.vocab_size={size}", f"corpus.vocab_multiple={multiple}")
    assert vocabulary_of(gimlet.folder / "run") == [*words, "<unk>", *(f"<pad {i}>" for i in range(33, padded))]
    assert f"vocab {padded}" in gimlet("checkpoint", "inspect", "run").stdout
    assert gimlet("infer", "run", "sample.max_tokens=3", input="the café\n").stdout.startswith("the café")


def test_too_little_text_or_vocabulary_is_explained(gimlet):
    assert "is 20, but the text has 32 different tokens" in train(gimlet, "corpus.vocab_size=20", status=2).stderr
    message = refusal(gimlet, 'corpus { file = "valid.txt", length = 5 }', model=TINY_LANGUAGE_MODEL)
    assert "valid.txt' is too short: it has 11 tokens, and a batch of 2 rows of length 5 needs 12" in message


def test_a_changed_dictionary_file_stops_a_resume(gimlet):
    train(gimlet, "train.steps=3", "--stop-at", 1)
    gimlet.write("valid.txt", VALID + "the\n")
    assert "valid.txt' has changed" in train(gimlet, "train.steps=3", status=2).stderr
