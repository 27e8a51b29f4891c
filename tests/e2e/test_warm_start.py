"""A run that starts from another's weights."""

import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from pytorch.cases import read_arrays
from pytorch.translation_cases import TRANSLATION, write_pairs
from ranks import mpirun, needs_mpi
from runs import CLASSIFIER, LANGUAGE_MODEL, TEXT, arrays, assert_same_run, bits, checkpoints, flip_bit, record

TUNE = ("train", "tiny.lua", "-o", "run", "warm_start.from=base")
STILL = ("LR=0", "STEPS=1")  # The first checkpoint then holds the weights that the run started with.


@pytest.fixture
def base(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    gimlet("train", "tiny.lua", "-o", "base")
    return gimlet.folder / "base"


@pytest.fixture
def run(gimlet):
    return gimlet.folder / "run"


def assert_equal(got, expected):
    assert {name: array.tobytes() for name, array in got.items()} == {n: a.tobytes() for n, a in expected.items()} != {}


@pytest.mark.parametrize(("options", "group"), [((), "average"), (("warm_start.averaged=false",), "params")])
def test_only_the_weights_are_taken(gimlet, base, run, options, group):
    done = gimlet(*TUNE, *STILL, *options, "adamw.beta1=0.999999", "--json")
    assert "takes 4 of its 4 tensors" in done.stderr and "warning" not in done.stderr
    assert json.loads(done.stdout)["step"] == 1 and record(run)["data_files"] == []
    assert_equal(read_arrays(run, "params"), read_arrays(base, group))
    assert abs(read_arrays(run, "optimizer")["head/bias/mean"]).max() < 1e-5


def test_progress_in_the_folder_wins_and_needs_no_other_file(gimlet, base, run):
    gimlet("train", "tiny.lua", "-o", "unbroken", "warm_start.from=base")
    gimlet(*TUNE, "--stop-at", 5)
    shutil.rmtree(base)
    assert "resuming from step 5" in gimlet(*TUNE).stderr
    assert_same_run(run, gimlet.folder / "unbroken")
    assert gimlet.json("eval", "run", "EXAMPLES=7")["step"] == 12


def test_continuing_equals_one_run_where_the_data_starts_again(gimlet, base, run):
    data = "train.data=synthetic{shape={6},classes=3,examples=6}|batch{size=3}"  # One pass in each update.
    gimlet("train", "tiny.lua", data, "-o", "whole")
    gimlet("train", "tiny.lua", data, "-o", "half", "STEPS=6")
    summary = gimlet.json("train", "tiny.lua", data, "-o", "run", "warm_start.from=half", "warm_start.continues=true")
    assert (summary["last_step"], summary["num_steps"]) == (12, 6)
    assert bits(run) | {"state": 0} == bits(gimlet.folder / "whole") | {"state": 0}
    assert "continues from step 12" in gimlet.error("plan", "tiny.lua", TUNE[-1], "warm_start.continues=true")


def test_a_checkpoint_without_optimizer_state_serves(gimlet, base, run):
    with h5py.File(checkpoints(base)[-1], "r+") as file:
        del file["optimizer"], file["average"]
    assert "warning" not in gimlet(*TUNE, *STILL).stderr
    assert_equal(read_arrays(run, "params"), read_arrays(base, "params"))
    assert "starts afresh" in gimlet("plan", "tiny.lua", TUNE[-1], "warm_start.continues=true", "STEPS=13").stderr


def test_what_does_not_match_is_listed_both_ways_before_anything_is_made(gimlet, base, run):
    other = "train.model.body=sequential{layers={mlp{hidden={5}}}}"
    for command in (TUNE, ("plan", "tiny.lua", TUNE[-1])):
        message = gimlet.error(*command, other)
        assert "train.warm_start.from" in message and "warm_start.from=base" in message
        assert "body/1/1/bias: absent in the checkpoint, f32[mlp 5] in the model" in message
        assert "body/1/bias: f32[mlp 8] in the checkpoint, absent in the model" in message
        assert "head/weight: f32[mlp 8, classes 3] in the checkpoint, f32[mlp 5, classes 3] in the model" in message
    assert not run.exists()
    assert "warning: these have no match" in gimlet(*TUNE, other, *STILL, "warm_start.strict=false").stderr
    assert read_arrays(run, "params")["head/bias"].tobytes() == read_arrays(base, "average")["head/bias"].tobytes()


@pytest.mark.parametrize("rule", ["body/1/1=body/1", r"(b[a-z]+)/1/([0-9]+)=\1/\2"])
def test_renamed_parameters_are_found_and_skipped_ones_start_as_they_would_have(gimlet, base, run, rule):
    other = ("train.model.body=sequential{layers={mlp{hidden={WIDTH}}}}", "synthetic.classes=4", *STILL)
    gimlet("train", "tiny.lua", *other, "-o", "cold")
    assert "takes 2 of its 4" in gimlet(*TUNE, *other, f"warm_start.rename+={rule}", "warm_start.skip+=head").stderr
    cold, stored = read_arrays(gimlet.folder / "cold", "params"), read_arrays(base, "average")
    taken = {f"body/1/1/{name}": stored[f"body/1/{name}"] for name in ("weight", "bias")}
    assert_equal(read_arrays(run, "params"), cold | taken)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("warm_start.from=nowhere", "cannot read the run or checkpoint"),
        ("warm_start.from=empty", "has no usable checkpoint"),
        ("warm_start.from=tiny.lua", "is damaged or no checkpoint"),
        ("warm_start.skip+=haed", '"haed" matches no parameter'),
        ("warm_start.skip+=*", "no parameter would be taken"),
        ("warm_start.rename+=bod=body", '"bod=body" matches no parameter'),
        ("warm_start.rename+==student", "body/1/bias (as student/body/1/bias): absent"),
        ("warm_start.rename+=body=", "body/1/bias (as 1/bias): absent"),
        ("warm_start.rename+=body", "should have the form"),
        ("warm_start.rename+=(=x", "faulty regular expression"),
        (r"warm_start.rename+=body=\1", "no such group"),
        ("warm_start.new_vocabularies+=label", "no column 'label'"),
        ("warm_start.from=gs://base", "reads no URLs"),
    ],
)
def test_faults_are_named(gimlet, base, run, override, message):
    (gimlet.folder / "empty").mkdir()
    assert message in gimlet.error(*TUNE, override)
    assert not run.exists()


def test_a_damaged_checkpoint_is_passed_over_in_a_run_and_refused_by_name(gimlet, base):
    newest = checkpoints(base)[-1]
    flip_bit(newest, "params/head/weight")
    assert "of step 8" in gimlet("plan", "tiny.lua", TUNE[-1]).stderr
    assert "checksum" in gimlet.error("plan", "tiny.lua", f"warm_start.from={newest}")


def vocabularies(run):
    return {name: array for name, array in arrays(checkpoints(run)[-1]).items() if "vocabularies" in name}


def test_the_vocabulary_is_taken_over_and_kept_on_resume(gimlet, run):
    gimlet.write("lm.lua", LANGUAGE_MODEL)
    gimlet.write("text.txt", TEXT)
    gimlet("train", "lm.lua", "-o", "base")
    expected = vocabularies(gimlet.folder / "base")
    gimlet.write("text.txt", TEXT.replace("z", "q"))  # Its own vocabulary would be as large, in another order.
    tune = ("train", "lm.lua", "warm_start.from=base")
    assert "'q'" in gimlet(*tune, "-o", "unbroken").stderr
    anew = gimlet(*tune, "-o", "anew", "warm_start.new_vocabularies=[input,target]").stderr
    assert "'tokens' is taken, but may stand for the checkpoint's input" in anew
    assert "attention.heads: 2 -> 4" in gimlet("plan", *tune[1:], "attention.heads=4").stderr
    assert "new_vocabularies" in gimlet.error("plan", *tune[1:], "text.tokenizer=words")
    gimlet(*tune, "-o", "run", "--stop-at", 4)
    shutil.rmtree(gimlet.folder / "base")
    gimlet(*tune, "-o", "run")
    assert_same_run(run, gimlet.folder / "unbroken")
    assert_equal(vocabularies(run), expected)


def test_one_side_of_a_translation_gets_a_new_vocabulary(gimlet, run):
    write_pairs(gimlet.folder)
    gimlet.write("mt.lua", TRANSLATION.replace('file = "words"', "") + "train.steps, train.threads = 1, 1")
    gimlet("train", "mt.lua", "-o", "base")
    gimlet.write("source", "w4 w3\n" * 3)
    gimlet.write("target", "oui non\n" * 3)
    options = ("warm_start.new_vocabularies+=target", "warm_start.skip=[target,head]")
    gimlet("train", "mt.lua", "-o", "run", "warm_start.from=base", *options)
    before, after = vocabularies(gimlet.folder / "base"), vocabularies(run)
    assert after["data/vocabularies/input/bytes"].tobytes() == before["data/vocabularies/input/bytes"].tobytes()
    assert b"ouinon" in after["data/vocabularies/target/bytes"].tobytes()


def test_class_names_keep_their_numbers(gimlet, run):
    for folder, names in ("all", "abc"), ("some", "bc"), ("other", "abx"):
        for name in names:
            (gimlet.folder / folder / name).mkdir(parents=True)
            Image.new("L", (2, 2), ord(name)).save(gimlet.folder / folder / name / "1.png")
    config = (
        'DATA = "all"\ntrain.model, train.data = classifier {}, image_folder { folder = DATA } | batch { size = 2 }'
    )
    gimlet.write("tiny.lua", f"{config}\ntrain.steps, train.threads, train.optimizer = 1, 1, sgd {{ lr = 1 }}")
    gimlet("train", "tiny.lua", "-o", "base")
    message = gimlet.error(*TUNE, "DATA=other")
    assert "not trained on a class 'x'" in message and "new_vocabularies" in message
    gimlet(*TUNE, "DATA=some")
    assert_equal(vocabularies(run), vocabularies(gimlet.folder / "base"))
    moved = read_arrays(run, "params")["head/bias"] - read_arrays(gimlet.folder / "base", "params")["head/bias"]
    assert np.argmin(moved) == 0 and moved[2] > 0  # No example was of class a.


def test_a_sweep_checks_each_trial_against_the_checkpoint(gimlet, base):
    assert "does not fit" in gimlet.error("sweep", "tiny.lua", "warm_start.from=base", "WIDTH=8,9", "-o", "sweep")


@needs_mpi
def test_ranks_take_their_parts(gimlet, base, run):
    mpirun(gimlet, 2, *TUNE, *STILL, "mesh.model=2")
    assert_equal(read_arrays(run, "params"), read_arrays(base, "average"))


def test_options_without_a_checkpoint_are_refused(gimlet):
    assert "would do nothing" in gimlet.error("plan", gimlet.write("tiny.lua", CLASSIFIER), "warm_start.continues=true")
