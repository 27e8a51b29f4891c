"""`infer` on a translation model. tests/unit/test_decoding.c checks the searches themselves."""

import json
import random
import select
import subprocess

import pytest
from conftest import Gimlet
from ranks import mpirun, needs_mpi

CONFIG = """
local function stack(cross_attention)
  return transformer { layers = 1, block = block { cross_attention = cross_attention } }
end
train.model = encoder_decoder {
  width = 32, tie_embeddings = true, encoder = stack(none), decoder = stack(attention {}),
  embedding_init = random_normal { deviation = 0.3 }, decoding = beam_search { max_tokens = 12 },
}
train.data      = parallel_text { source = "train.src", target = "train.tgt" } | shuffle {} | batch { size = 32 }
train.eval_data = parallel_text { source = "val.src", target = "val.tgt" } | batch { size = 7, bucket_width = 2 }
train.optimizer = adamw { lr = linear_decay { peak = 1e-2, warmup = 20 } }
train.steps, train.threads = 300, 1
"""
WORDS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf", ".": "!"}
GREEDY = "train.model.decoding=greedy{max_tokens=12}"
SAMPLE = "train.model.decoding=sample{max_tokens=12, temperature=3}"


def write_pairs(gimlet, name, count):
    draw = random.Random(count)
    sentences = [draw.sample(list(WORDS), draw.randint(1, 6)) for _ in range(count)]
    gimlet.write(f"{name}.src", "".join(" ".join(words) + "\n" for words in sentences))
    gimlet.write(f"{name}.tgt", "".join(" ".join(map(WORDS.get, words)) + "\n" for words in sentences))


def write_task(gimlet):
    write_pairs(gimlet, "train", 400)
    write_pairs(gimlet, "val", 45)
    gimlet.write("config.lua", CONFIG)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    gimlet = Gimlet(tmp_path_factory.mktemp("translation"))
    write_task(gimlet)
    gimlet("train", "config.lua", "-o", "run")
    gimlet.write("mixed.src", (gimlet.folder / "val.src").read_text() + "\n" + "one two " * 20 + "\nsix\n")
    return gimlet


def infer(gimlet, *args, text=""):
    return gimlet("infer", "run", *args, input=text).stdout.splitlines()


def infer_json(gimlet, *args, text=""):
    return [json.loads(line) for line in infer(gimlet, *args, "--json", text=text)]


def lines_of(gimlet, name):
    return (gimlet.folder / name).read_text().splitlines()


@pytest.mark.parametrize("decoding", [GREEDY, "beam_search.beam_width=3"])
def test_a_file_is_translated_in_its_order(model, decoding):
    pairs = list(zip(infer(model, "--input", "val.src", decoding), lines_of(model, "val.tgt"), strict=True))
    assert sum(ours == theirs for ours, theirs in pairs) > 0.9 * len(pairs)


@pytest.mark.parametrize("decoding", [GREEDY, SAMPLE, "beam_search.n_best=4"])
def test_batches_and_threads_change_no_bit(model, decoding):
    one_by_one = infer_json(model, decoding, text=(model.folder / "mixed.src").read_text())
    assert len(one_by_one) == 48
    assert infer_json(model, decoding, "--input", "mixed.src") == one_by_one
    assert infer_json(model, decoding, "--input", "mixed.src", "--batch-size", 5, "train.threads=2") == one_by_one


def test_a_beam_of_one_is_greedy(model):
    args = ["--input", "mixed.src", "--scores"]
    assert infer(model, *args, "beam_search.beam_width=1") == infer(model, *args, GREEDY)


@needs_mpi
@pytest.mark.parametrize(("data", "split", "dims"), [(3, 1, 1), (1, 2, 1), (2, 2, 2)])
def test_a_mesh_gives_the_same_translations(model, data, split, dims):
    args = ["--input", model.write("few.src", "one two .\n\nfive\nthree one\n" * 2), "beam_search.n_best=2", "--scores"]
    layout = [f"mesh.model={split}", f"standard_rules.activation_dims={dims}", f"standard_rules.parameter_dims={dims}"]
    many = mpirun(model, data * split, "infer", "run", *args, *layout).stdout.splitlines()
    for ours, theirs in zip(many, infer(model, *args), strict=True):
        assert ours.split(" ||| ")[1:] == theirs.split(" ||| ")[1:]
        assert float(ours.split("|")[0] or 0) == pytest.approx(float(theirs.split("|")[0] or 0), abs=1e-4)


def test_n_best_lines_come_best_first_and_an_empty_line_stays_empty(model):
    args = ["beam_search.n_best=3", "--scores"]
    lines = infer(model, *args, text="two one\n \r\nfour\n")
    assert len(lines) == 9
    assert lines[3:6] == ["", "", ""]
    scores, texts = zip(*(line.split(" ||| ") for line in lines[:3]), strict=True)
    assert texts[0] == "zwei eins"
    assert len(set(texts)) == 3
    assert list(map(float, scores)) == sorted(map(float, scores), reverse=True)
    (result,) = infer_json(model, *args, text="two one\n")
    assert result == {"source": "two one", **result["n_best"][0], "n_best": result["n_best"]}
    assert [f"{best['score']:.6f} ||| {best['translation']}" for best in result["n_best"]] == lines[:3]
    assert infer_json(model, text="\n") == [{"source": "", "translation": "", "score": 0}]


def test_lengths_have_bounds(model):
    lines = infer(model, "--input", "val.src", "beam_search.min_tokens=3", "beam_search.max_tokens=4")
    assert {len(line.split()) for line in lines} == {3, 4}


def test_scores_of_given_pairs_add_up_to_the_evaluation_loss(model):
    args = ["--input", "val.src", "--targets", "val.tgt"]
    parts = [line.split(" ||| ") for line in infer(model, *args, "--token-scores")]
    assert [target for _, target, _ in parts] == lines_of(model, "val.tgt")
    assert infer(model, *args) == [f"{score} ||| {target}" for score, target, _ in parts]
    for score, target, values in parts:
        assert len(values.split()) == len(target.split())
        assert 0 < sum(map(float, values.split())) < float(score) + 1e-5
    tokens = sum(len(target.split()) + 1 for _, target, _ in parts)
    loss = model.json("eval", "run")["eval"]["loss"]
    assert sum(float(score) for score, _, _ in parts) / tokens == pytest.approx(loss, rel=1e-4)


def test_a_translation_scores_as_its_search_said(model):
    found = infer_json(model, "--input", "val.src", "beam_search.length_penalty=1")
    model.write("found", "".join(result["translation"] + "\n" for result in found))
    scored = infer_json(model, "--input", "val.src", "--targets", "found")
    assert [-result["cross_entropy"] for result in scored] == pytest.approx([result["score"] for result in found])


def test_blank_lines_of_pairs_are_scored(model):
    results = infer_json(model, "--targets", model.write("blanks", "eins\n\n\n"), text="\none\n\n")
    assert [result["tokens"] for result in results] == [["eins"], [], []]
    assert all(result["cross_entropy"] > 0 for result in results)


def test_unequal_files_are_named_and_earlier_results_stand(model):
    model.write("short", "eins\n")
    result = model("infer", "run", "--input", "val.src", "--targets", "short", status=1)
    assert len(result.stdout.splitlines()) == 1
    assert "'val.src', line 2: the targets ended before this line" in result.stderr
    message = model.error("infer", "run", "--targets", "val.tgt", input="one\n", status=1)
    assert "'val.tgt', line 2: the inputs ended before this line" in message


def test_bad_settings_are_refused(model):
    assert "n_best is 5, but a beam_width of 4" in model.error("infer", "run", "beam_search.n_best=5")
    assert "--token-scores needs --targets" in model.error("infer", "run", "--token-scores")
    assert "cannot read 'absent'" in model.error("infer", "run", "--targets", "absent")


def test_learned_positions_bound_both_sides(gimlet):
    write_task(gimlet)
    gimlet("train", "config.lua", "train.steps=1", "train.model.positions=learned", "-o", "run")
    gimlet.write("long", "one\n" + "two " * 30 + "\none\n")
    result = gimlet("infer", "run", "--input", "long", "beam_search.min_tokens=12", status=1)
    (first,) = result.stdout.splitlines()
    assert len(first.split()) == 7
    assert "'long', line 2: the source has 30 tokens, but the model has learned only 6 positions" in result.stderr
    message = gimlet.error("infer", "run", "--targets", "long", input="one\n" * 3, status=1)
    assert "line 2: the target has 31 tokens, but the model has learned only 7 positions" in message


def test_each_translation_comes_before_the_next_line_is_written(model):
    with model.start("infer", "run", "train.device=cpu", stdin=subprocess.PIPE) as process:
        for source, translation in [("two one\n", "zwei eins\n"), ("\n", "\n")]:
            process.stdin.write(source)
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 120)[0], "no answer came"
            assert process.stdout.readline() == translation
        assert process.communicate() == ("", "")
