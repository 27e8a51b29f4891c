"""BLEU and chrF during evaluation, against sacrebleu."""

import gzip
import random
import subprocess

import pytest
import sacrebleu
from conftest import BINARY
from ranks import mpirun, needs_mpi
from runs import assert_same_run, metrics
from test_decoding import lines_of, write_task

SCORERS = "train.scorers={bleu{}, chrf{}, chrf{word_order=2}}"
NAMES = ("bleu", "chrf", "chrf_pp")


def expected(hypotheses, references):
    metrics = sacrebleu.BLEU(force=True), sacrebleu.CHRF(), sacrebleu.CHRF(word_order=2)
    return pytest.approx([metric.corpus_score(hypotheses, [references]).score for metric in metrics], abs=1e-6)


def scores(*corpora):
    """gimlet's three for each pair of lists of lines."""
    text = "".join(
        f"{len(ours)}\n" + "".join(f"{a}\n{b}\n" for a, b in zip(ours, theirs, strict=True)) for ours, theirs in corpora
    )
    result = subprocess.run([BINARY.parent / "tests/test_scorers", "-"], input=text.encode(), capture_output=True)
    assert result.returncode == 0, result.stderr
    return [list(map(float, line.split())) for line in result.stdout.splitlines()]


def test_awkward_text_scores_as_in_sacrebleu():
    pieces = [*"ab  1.,-'\"&;()<>/\\_~^`{|}é中😀„–\t\r\x0b\x1c\x85\xa0\u2003\u200b\u2028\u3000\ufeff\u0301٣"]
    pieces += ["&quot;", "&amp;", "&amp;lt;", "&gt;", "<skipped>", "3.5", "1,000", "2-3", "...", " the ", " cat "]
    draw = random.Random(0)
    corpora = [([""], [""]), (["a"], [""]), ([""], ["a"]), (["a b c"], ["a b c"]), (["w x y z"], ["a b c d"])]
    for _ in range(400):
        references = [draw.choices(pieces, k=draw.choice([0, 2, 9, 40])) for _ in range(draw.randint(1, 3))]
        changed = [[draw.choice([*[piece] * 8, "", draw.choice(pieces)]) for piece in line] for line in references]
        corpora.append((list(map("".join, changed)), list(map("".join, references))))
    for corpus, ours in zip(corpora, scores(*corpora), strict=True):
        assert ours == expected(*corpus), corpus


def test_real_text_scores_as_in_sacrebleu(sample_data):
    folder = sample_data("multi30k-en-de")
    raw = gzip.decompress((folder / "raw/val.de.gz").read_bytes()).decode().strip("\n").split("\n")
    lowered = (folder / "val.lc.norm.tok.de").read_text().splitlines()
    corpora = [(lowered, raw), (raw[1:], raw[:-1])]
    assert scores(*corpora) == [expected(*corpus) for corpus in corpora]


def test_training_scores_and_saves_what_infer_gives(gimlet):
    write_task(gimlet)
    # The raw lines count, not their tokens: this word is outside the vocabulary.
    gimlet.write("val.tgt", "\ufeffSechs, " + (gimlet.folder / "val.tgt").read_text().replace("\n", "\r\n"))
    references = (gimlet.folder / "val.tgt").read_text("utf-8-sig").splitlines()
    args = ["train", "config.lua", SCORERS, "train.steps=90", "train.eval_every=30", "train.moving_average=0.9"]
    args.append("train.export_on_best=bleu")
    summary = gimlet.json(*args, "-o", "run")
    logged = [line for line in metrics(gimlet.folder / "run") if line["split"] == "eval"]
    assert [line["step"] for line in logged] == [30, 60, 90]
    for line in logged:
        hypotheses = lines_of(gimlet, f"run/eval/predictions.txt.{line['step']}")
        assert [line[name] for name in NAMES] == expected(hypotheses, references)
    assert 0 < summary["eval"]["chrf"] == logged[-1]["chrf"] < 100
    assert gimlet("infer", "run", "--input", "val.src").stdout.splitlines() == hypotheses
    again = gimlet.json("eval", "run", "train.eval_data.batch.size=3")["eval"]
    assert [again[name] for name in NAMES] == [summary["eval"][name] for name in NAMES]
    assert "bleu" not in gimlet.json("eval", "run", "train.scorers={}")["eval"]
    assert "no effect" not in gimlet("eval", "run", "train.scorers={}").stderr

    gimlet(*args, "-o", "stopped", "--stop-at", 40)
    gimlet(*args, "-o", "stopped")
    assert_same_run(gimlet.folder / "stopped", gimlet.folder / "run")


@needs_mpi
def test_ranks_score_alike(gimlet):
    write_task(gimlet)
    mpirun(gimlet, 2, "train", "config.lua", SCORERS, "train.steps=60", "-o", "run")
    many, one = metrics(gimlet.folder / "run")[-1], gimlet.json("eval", "run")["eval"]
    assert [many[name] for name in NAMES] == [one[name] for name in NAMES]
    assert [one[name] for name in NAMES] == expected(
        lines_of(gimlet, "run/eval/predictions.txt.60"), lines_of(gimlet, "val.tgt")
    )


def test_scorers_that_cannot_apply_are_refused_before_training(gimlet):
    write_task(gimlet)
    assert "there already is a metric 'bleu'" in gimlet.error("plan", "config.lua", "train.scorers={bleu{}, bleu{}}")
    data = "synthetic{shape={4}, vocab_size=5} | batch{size=2}"
    message = gimlet.error("plan", "config.lua", SCORERS, f"train.data={data}", f"train.eval_data={data}")
    assert "it needs parallel_text" in message
