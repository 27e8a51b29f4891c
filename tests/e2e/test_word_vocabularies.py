"""Vocabularies of words in OpenNMT's format."""

import gzip

import pytest
from taps import configure, refusal, training_examples
from test_span_corruption import MODEL
from test_subwords import stored_tokens

FIRST = ["<blank>", "<s>", "</s>"]


def as_file(*tokens):
    return "".join(f"{token}\n" for token in tokens)


def train_pairs(gimlet, tokenizer, run="run"):
    gimlet.write("source", "z b a <unk>\nb y z b\nc a\n")
    gimlet.write("target", "one\ntwo\nthree\n")
    data = f'parallel_text {{ source = "source", target = "target", tokenizer = {tokenizer} }} | batch {{ size = 2 }}'
    gimlet("train", configure(gimlet, data, model=MODEL), "-o", run)
    return stored_tokens(gimlet.folder / gimlet.json("checkpoint", "inspect", run)["path"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "b z a y c"),
        ("min_count = 2", "b z a"),
        ("size = 6", "b z"),
        ("size_multiple = 3", "b z a y c"),
        ("size = 6, size_multiple = 8", "b z averyunlikelytoken0 averyunlikelytoken1"),
    ],
)
def test_words_come_by_falling_count_then_first_use_and_load_again(gimlet, options, words):
    wanted = [*FIRST, *words.split()]
    assert train_pairs(gimlet, f"words {{ {options} }}") == [*wanted, "<unk>"]
    assert gimlet("checkpoint", "vocabulary", "run", "-o", "out").stdout == "out/input.vocab\nout/target.vocab\n"
    assert (gimlet.folder / "out/input.vocab").read_text() == as_file(*wanted)
    assert train_pairs(gimlet, 'words { file = "out/input.vocab" }', "again") == [*wanted, "<unk>"]


SOURCE = 'text { file = "text", length = 5, tokenizer = words { file = "vocab" } }'


def ids_by(gimlet, content):
    """Of "a b c new", the end of the line, and "a"."""
    gimlet.write("vocab", content)
    gimlet.write("text", "a b c new\na\n")
    return list(training_examples(gimlet, SOURCE, 1)[0][0])


PLAIN = as_file(*FIRST, "c", "b", "a")


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        "\ufeff" + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.rstrip(),
        gzip.compress(PLAIN.encode()),
        as_file("<unk>\t0", "<s>\t0", "</s>\t0", "c\t-1.5", "b\t-2", "a\t-3"),
    ],
    ids=["plain", "bom", "crlf", "no last newline", "gzip", "sentencepiece"],
)
def test_an_id_is_a_line_number_however_the_file_was_saved(gimlet, content):
    assert ids_by(gimlet, content) == [5, 4, 3, 6, 2]
    assert "warning" not in gimlet.messages


@pytest.mark.parametrize(
    ("line", "fault"), [("a\r", "is a duplicate"), ("x y", "holds white space"), ("<unk>", "stands for")]
)
def test_ids_never_shift(gimlet, line, fault):
    assert ids_by(gimlet, as_file(*FIRST, "a", line, "b", "c")) == [3, 5, 6, 7, 2]
    assert "vocab', line 5: " in gimlet.messages and fault in gimlet.messages


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_file(*FIRST, "a", "", "a\r"), "line 5: the line is blank"),
        (as_file(*FIRST, "a", "  ", "b"), "line 5: the line is blank"),
        (as_file(*FIRST, "a\rb"), "line 4: the token"),
        (as_file(*FIRST, "a").encode() + b"caf\xe9\n", "line 5: the byte 0xE9 is not valid UTF-8"),
        (as_file("the", "a"), "line 1: expected <blank>"),
        (as_file(*FIRST), "ends at line 3, before its first word"),
        (as_file("<unk>\t0", "a"), "line 2: expected a token, a tab and a score"),
        (PLAIN.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_broken_file_is_named_with_its_line(gimlet, content, message):
    gimlet.write("vocab", content)
    gimlet.write("text", "a b c d e f g\n")
    error = refusal(gimlet, SOURCE)
    assert "vocab'" in error and message in error
