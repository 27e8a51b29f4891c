"""SentencePiece and byte-level BPE, against their own libraries, on tiny models."""

import codecs
import gzip
import io
import json
import shutil
import struct
import unicodedata

import h5py
import pytest
import sentencepiece
from conftest import BINARY, ROOT
from record_files import field
from taps import TINY_LANGUAGE_MODEL, configure, refusal, training_examples
from tokenizing.varied_text import recode, varied_lines

LINES = varied_lines(300)
PLAIN = [line for line in LINES if "<" not in line and "\n" not in line]
RECORDED = json.loads(gzip.decompress((ROOT / "tests/pytorch/fixtures/tokenizers.json.gz").read_bytes()))
BPE, UNIGRAM = RECORDED["bpe"], RECORDED["unigram"]


def answers(folder, questions):
    return recode(str(BINARY.parent / "tests/recode"), str(folder), questions)[1]


def facts(folder):
    return recode(str(BINARY.parent / "tests/recode"), str(folder), [])[0]


def stored_tokens(checkpoint, column="input"):
    with h5py.File(checkpoint) as file:
        content, offsets = (file[f"data/vocabularies/{column}/{part}"][:] for part in ("bytes", "offsets"))
    return [content[a:b].tobytes().decode() for a, b in zip(offsets[:-1], offsets[1:], strict=True)]


@pytest.fixture(autouse=True)
def own_cache(gimlet):
    gimlet.env["XDG_CACHE_HOME"] = str(gimlet.folder / "cache")


@pytest.fixture(scope="module")
def bpe(tmp_path_factory):
    """A folder with one for each form of the model's files."""
    folder, model = tmp_path_factory.mktemp("bpe"), json.loads(BPE["json"])["model"]
    for form in ("json", "files"):
        (folder / form).mkdir()
    (folder / "json/tokenizer.json").write_text(BPE["json"])
    (folder / "files/vocab.json").write_text(json.dumps(model["vocab"], separators=(",", ":")))
    (folder / "files/merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in model["merges"]))
    return folder


@pytest.fixture(scope="module")
def t5(tmp_path_factory):
    """A model with T5's ids, and a folder that holds it."""
    folder, model = tmp_path_factory.mktemp("t5"), io.BytesIO()
    options = {"vocab_size": 350, "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1, "minloglevel": 2}
    options["model_type"] = "bpe"  # A unigram model has ties, which versions of the library break differently.
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(PLAIN), model_writer=model, **options)
    (folder / "spiece.model").write_bytes(model.getvalue())
    (folder / "config.json").write_text('{"vocab_size": 512, "decoder_start_token_id": 0, "eos_token_id": 1}')
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()), folder


def running_ids(gimlet, source, tokenizer, count):
    pipeline = f'{source} {{ file = "text", length = {count - 1}, tokenizer = {tokenizer} }}'
    inputs, targets = training_examples(gimlet, pipeline, 1)
    return [*inputs[0], targets[0][-1]]


@pytest.mark.parametrize("form", ["json", "files"])
def test_bpe_has_the_ids_of_the_library_and_loses_nothing(bpe, form):
    lines, ids = map(list, zip(*BPE["lines"], strict=True))
    assert answers(bpe / form, lines) == ids
    assert answers(bpe / form, ids) == lines
    assert facts(bpe / form) == {"tokenizer": "byte_bpe", "count": 700, "start": 0, "end": 0}


def test_parts_of_characters_are_decoded_as_the_library_does(bpe):
    texts, ids = map(list, zip(*BPE["decoded"], strict=True))
    assert answers(bpe / "json", ids) == texts


@pytest.mark.parametrize("source", ["text", "corpus"])
def test_bpe_reads_a_file_as_one_text(gimlet, bpe, source):
    text, wanted = BPE["file"]
    gimlet.write("text", text)
    tokenizer = f'byte_bpe {{ file = "{bpe}/files/vocab.json", merges = "{bpe}/files/merges.txt" }}'
    assert running_ids(gimlet, source, tokenizer, len(wanted)) == wanted


def test_bpe_files_read_the_same_however_they_were_saved(gimlet, bpe):
    for name in ("vocab.json", "merges.txt"):
        gimlet.write(name, codecs.BOM_UTF8 + (bpe / "files" / name).read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert answers(gimlet.folder, LINES) == answers(bpe / "files", LINES)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("files/merges.txt", lambda text: text.replace("\n", "\nlonely\n", 1), "line 2: expected two tokens"),
        ("files/merges.txt", lambda text: text.replace("\n", "\nqq zz\n", 1), "line 2: the vocabulary lacks"),
        ("files/merges.txt", lambda text: text + text.splitlines()[1], "repeats an earlier merge"),
        ("files/vocab.json", lambda text: text[:100], "line 1, column"),
        ("files/vocab.json", lambda text: text.replace('"!":1', '"!":2'), "needs an id of its own"),
        ("files/vocab.json", lambda text: text.replace('"!":', '"no bang":'), "no token for the byte 0x21"),
        ("json/tokenizer.json", lambda text: text.replace('"ByteLevel"', '"Split"'), "pre_tokenizer is not GPT-2's"),
        ("json/tokenizer.json", lambda text: text.replace('"id":0', '"id":9'), "would have the id 0"),
        ("json/config.json", lambda _: '{"vocab_size": 300}', "vocab_size is 300, but the tokenizer has"),
        ("json/config.json", lambda _: '{"vocab_size": 700700}', "vocab_size is 700700, but the tokenizer has 700"),
        ("json/config.json", lambda _: '{"eos_token_id": 50256}', "eos_token_id must be one id below"),
        ("json/spiece.model", lambda _: "<unk>\t0\n", "not a SentencePiece model"),
        ("json/spiece.model", lambda _: "", "not a SentencePiece model"),
    ],
)
def test_broken_files_are_named(gimlet, bpe, name, change, message):
    shutil.copytree(bpe, gimlet.folder, dirs_exist_ok=True)
    path = gimlet.folder / name
    path.write_text(change(path.read_text() if path.exists() else ""))
    gimlet.write("text", "some text")
    tokenizer = f'huggingface_tokenizer {{ folder = "{path.parent}" }}'
    error = refusal(gimlet, f'text {{ file = "text", length = 1, tokenizer = {tokenizer} }}')
    assert message in error and path.name in error


def test_sentencepiece_has_the_ids_and_the_text_of_the_library(t5):
    model, folder = t5
    assert facts(folder) == {"tokenizer": "sentencepiece", "count": 512, "start": 0, "end": 1}
    composed = [unicodedata.normalize("NFC", line) for line in PLAIN]  # On other text, a folder follows transformers.
    ids = answers(folder, composed)
    assert ids == model.encode(composed)
    known = [each for each in ids if each and model.unk_id() not in each]
    assert len(known) > 50 and answers(folder, known) == model.decode(known)
    fox, dog = model.encode(["fox", "dog"])
    assert answers(folder, ["fox <extra_id_0> dog<extra_id_99></s>"]) == [[*fox, 449, *dog, 350, 1]]


def table_with(units):
    """A model's table for normalizing: a trie with these of its 256 units set, and one replacement."""
    return field(3, field(2, struct.pack("<257I", 1024, *(units.get(i, 0) for i in range(256))) + b"a\0"))


HAS_VALUE, IS_VALUE, OFFSET = 1 << 8, 1 << 31, 1 << 10


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (table_with({0: 2_000_000 * OFFSET}), "its table for normalizing text is damaged"),
        (table_with({65: 65 + HAS_VALUE + OFFSET, 64: IS_VALUE + 2**30}), "its table for normalizing text is damaged"),
        (table_with({65: 65 + HAS_VALUE + 65 * OFFSET}), "its table for normalizing text is damaged"),  # A circle.
        (field(3, field(2, b"\0\0\0\0a")) + field(3, b""), "its table for normalizing text is damaged"),
        (field(1, field(1, b"A" * 200_000)), "it has a piece of more than 8000 bytes"),
    ],
    ids=range(5),
)
def test_a_model_that_would_crash_sentencepiece_is_refused(gimlet, t5, more, cause):
    gimlet.write("text", "A" * 100)
    gimlet.write("model", (t5[1] / "spiece.model").read_bytes() + more)
    source = 'text { file = "text", length = 1, tokenizer = sentencepiece { file = "model" } }'
    assert f"model': {cause}" in refusal(gimlet, source)


def test_a_folder_normalizes_by_graphemes_as_transformers_does(gimlet):
    model, letters = io.BytesIO(), "\u1eb9 \u1ec7 \ud55c \u1112 \u1161 \u11ab f i"
    options = {"vocab_size": 20, "model_type": "bpe", "character_coverage": 1, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter([letters]), model_writer=model, **options)
    gimlet.write("spiece.model", model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    two_accents, jamo = "e\u0323\u0302", "\u1112\u1161\u11ab"
    one_accent, ligature, apart = answers(gimlet.folder, [two_accents, "\ufb01", jamo])
    assert one_accent == pieces.encode("\u1eb9") != pieces.encode(two_accents)
    assert ligature == pieces.encode("fi")
    assert pieces.decode(apart) == jamo != pieces.decode(pieces.encode(jamo))


def test_a_unigram_model_may_be_only_in_tokenizer_json(gimlet):
    gimlet.write("tokenizer.json", UNIGRAM["json"])
    lines, ids = map(list, zip(*UNIGRAM["lines"], strict=True))
    assert answers(gimlet.folder, lines) == ids


@pytest.mark.parametrize("source", ["text", "corpus"])
def test_sentencepiece_ends_each_line_with_its_end(gimlet, t5, source):
    model, folder = t5
    gimlet.write("text", "\n".join(PLAIN))
    wanted = [each for line in PLAIN for each in [*model.encode(line), 1]]
    assert running_ids(gimlet, source, f'sentencepiece {{ file = "{folder}/spiece.model" }}', len(wanted)) == wanted


def train(gimlet, tokenizer, run="run"):
    data = f'text {{ file = "text", length = 8, tokenizer = {tokenizer} }} | batch {{ size = 2 }}'
    gimlet.messages = gimlet("train", configure(gimlet, data, data, TINY_LANGUAGE_MODEL), "-o", run).stderr
    return gimlet.json("checkpoint", "inspect", run)["path"]


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_training_repeats_and_gives_a_model_that_the_library_loads(gimlet, algorithm):
    gimlet.write("text", "\n".join(PLAIN))
    tokenizer = (
        f'sentencepiece {{ size = 380, algorithm = "{algorithm}", extra_ids = 2, special_tokens = {{ "<q>" }} }}'
    )
    models = []
    for run in ("first", "second"):
        gimlet.env["XDG_CACHE_HOME"] = str(gimlet.folder / f"{run} cache")
        tokens = stored_tokens(gimlet.folder / train(gimlet, tokenizer, run))
        models.append((gimlet.folder / gimlet.json("checkpoint", "vocabulary", run, "-o", run)["input"]).read_bytes())
    assert models[0] == models[1]
    model = sentencepiece.SentencePieceProcessor(model_proto=models[0])
    assert tokens == [*model.id_to_piece(list(range(380))), "<q>", "<extra_id_1>", "<extra_id_0>"]


def test_a_trained_model_is_cached_for_its_text_and_options(gimlet):
    def trains(size=300):
        train(gimlet, f"sentencepiece {{ size = {size} }}", next(runs))
        assert "LOG" not in gimlet.messages
        return "training SentencePiece" in gimlet.messages

    runs = iter("abcdef")
    gimlet.write("text", "\n".join(PLAIN))
    assert trains() and not trains() and trains(301)
    for path in gimlet.folder.glob("cache/gimlet/sentencepiece/*"):
        path.write_bytes(b"damaged")
    assert trains() and not trains()
    gimlet.write("text", "\n".join(PLAIN[:-1]))
    assert trains()


@pytest.mark.parametrize(
    ("text", "size", "message"),
    [("\n \n", 50, "every line is blank"), ("abcdefghijk\n", 5, "SentencePiece cannot train 5 pieces")],
)
def test_text_that_cannot_be_trained_on_is_explained(gimlet, text, size, message):
    gimlet.write("text", text)
    assert message in refusal(
        gimlet, f'text {{ file = "text", length = 1, tokenizer = sentencepiece {{ size = {size} }} }}'
    )


@pytest.mark.parametrize("family", ["t5", "bpe"])
def test_a_checkpoint_alone_serves_infer(gimlet, t5, bpe, family):
    shutil.copytree(t5[1] if family == "t5" else bpe / "json", gimlet.folder / "model")
    gimlet.write("text", "\n".join(PLAIN))
    shutil.copy(gimlet.folder / train(gimlet, 'huggingface_tokenizer { folder = "model" }'), gimlet.folder / "alone.h5")
    shutil.rmtree(gimlet.folder / "model")
    (gimlet.folder / "text").unlink()
    answer = json.loads(gimlet("infer", "alone.h5", "sample.max_tokens=20", "--json", input="The quick\n").stdout)
    assert answer["prompt"] == "The quick" and len(answer["continuation"]) >= 10
    assert not set("▁Ġ") & set(answer["continuation"])
