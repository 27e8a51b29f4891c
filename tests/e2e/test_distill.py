"""A student that learns from a frozen teacher."""

import shutil

import numpy as np
import pytest
from pytorch import distill_case as case
from pytorch.cases import PROBE, read_arrays
from pytorch.translation_cases import PAIRS, SGD, write_pairs
from ranks import mpirun, needs_mpi
from runs import CLASSIFIER, arrays, assert_same_run, checkpoints, metrics
from test_pytorch import TOLERANCE, assert_matches

TRAIN = ("train", "case.lua", "-o", "run")
EVALUATED = 'train.eval_data=parallel_text{source="source",target="target"}|batch{size=7}'


@pytest.fixture
def run(gimlet):
    write_pairs(gimlet.folder)
    gimlet.write("case.lua", PAIRS + SGD + case.MODELS)
    gimlet("train", "case.lua", *case.MAKE_TEACHER)
    return gimlet.folder / "run"


def split(run, group="params"):
    """The bytes of the teacher's arrays, and of the student's."""
    stored = {path: array.tobytes() for path, array in read_arrays(run, group).items()}
    teacher = {path.removeprefix("teacher/"): data for path, data in stored.items() if path.startswith("teacher/")}
    return teacher, {path: data for path, data in stored.items() if not path.startswith("teacher/")}


def test_losses_gradients_and_updates_match_pytorch(gimlet, root, run):
    expected = np.load(root / "tests/pytorch/fixtures/distill.npz")
    paths = list(expected["paths"])
    gimlet("train", "case.lua", *PROBE, "-o", "probe")
    gimlet(*TRAIN)
    np.testing.assert_allclose([line["loss"] for line in metrics(run)], expected["losses"], rtol=TOLERANCE)
    for line in metrics(run):
        soft = case.SOFT_WEIGHT * case.TEMPERATURE**2 * line["soft_loss"]
        assert line["loss"] == pytest.approx(soft + case.HARD_WEIGHT * line["hard_loss"], rel=1e-6)
    velocities = read_arrays(gimlet.folder / "probe", "optimizer")
    assert_matches({p.removesuffix("/velocity"): v for p, v in velocities.items()}, paths, expected["gradients"])
    before, after = read_arrays(gimlet.folder / "probe", "params"), read_arrays(run, "params")
    assert_matches({path: after[path] - before[path] for path in paths}, paths, expected["changes"], before)


def test_the_teacher_is_frozen_and_a_resume_does_not_need_its_file(gimlet, run):
    options = ("train.optimizer=adamw{weight_decay=0.5}", "train.moving_average=0.9", "train.accumulate=2", EVALUATED)
    teacher = split(gimlet.folder / "teacher")[1]
    plan, alone = (gimlet.json("plan", "case.lua", *options, f"MODEL={name}") for name in ("DISTILL", "STUDENT"))
    assert plan["trainable_parameters"] == alone["parameters"] < plan["parameters"] and plan["state"] == alone["state"]
    gimlet("train", "case.lua", *options, "-o", "unbroken")
    gimlet(*TRAIN, *options, "--stop-at", 2)
    shutil.rmtree(gimlet.folder / "teacher")
    gimlet(*TRAIN, *options)
    assert_same_run(run, gimlet.folder / "unbroken")
    assert split(run)[0] == teacher


def test_without_the_soft_loss_the_student_trains_as_it_does_alone(gimlet, run):
    gimlet(*TRAIN, "attention.dropout=0.5", "distill.soft_weight=0", "distill.hard_weight=1")
    gimlet("train", "case.lua", "MODEL=STUDENT", "attention.dropout=0.5", "-o", "alone")
    for path, array in read_arrays(gimlet.folder / "alone", "params").items():
        np.testing.assert_allclose(read_arrays(run, "params")[path], array, atol=1e-6)


def test_the_student_is_exported_as_an_ordinary_model(gimlet, run):
    summary = gimlet.json(*TRAIN, EVALUATED, "train.export_on_best=loss")
    shutil.rmtree(gimlet.folder / "teacher")
    assert split(run / "student") == ({}, split(run)[1])
    for path in checkpoints(run / "student")[0], run / "export/step-00000005.h5":
        stored = arrays(path)
        assert not any("teacher" in name for name in stored)
        assert b"distill" not in stored["config"].item().split(b"macros_applied()")[1]
        assert gimlet.json("eval", path)["eval"] == gimlet.json("eval", "run")["eval"] == summary["eval"]
    assert gimlet.json("eval", "run/student", "eval/batch.size=2")["eval"] == pytest.approx(summary["eval"], rel=1e-5)
    for start in "run", "run/student":
        assert "warning" not in gimlet("plan", "case.lua", "MODEL=STUDENT", f"warm_start.from={start}").stderr


def test_a_run_that_saves_nothing_finishes_without_a_student(gimlet, run):
    assert gimlet.json(*TRAIN, "train.save=false")["status"] == "finished"
    assert not list(run.rglob("*.h5"))


def test_the_student_starts_from_a_checkpoint_of_its_own(gimlet, run):
    gimlet("train", "case.lua", "MODEL=STUDENT", "-o", "alone")
    gimlet(*TRAIN, "warm_start.from=alone", "sgd.lr=0")
    assert split(run) == (split(gimlet.folder / "teacher")[1], split(gimlet.folder / "alone")[1])
    gimlet.write("words", (gimlet.folder / "words").read_text().replace("w3\nw4", "w4\nw3"))
    gimlet("train", "case.lua", "MODEL=STUDENT", "-o", "other")
    assert "has another vocabulary than in" in gimlet.error("plan", "case.lua", "warm_start.from=other")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("MODEL=distill{teacher=TEACHER,student=STUDENT}", "teacher_checkpoint is required"),
        ("distill.teacher_checkpoint=nowhere", "train.model.teacher_checkpoint: cannot read"),
        ("distill.teacher_checkpoint=.", "has no usable checkpoint"),
        ("train.model.teacher.encoder.layers=1", "give the teacher the config that it was trained with"),
        ("train.model.student=DISTILL", "must be train.model itself"),
        ("train.model.student.vocab_size=20", "the teacher's"),
    ],
)
def test_faults_are_named(gimlet, run, override, message):
    assert message in gimlet.error(*TRAIN, override)
    assert not run.exists()


def test_a_teacher_with_other_settings_draws_a_warning(gimlet, run):
    changed = "train.model.teacher.encoder.block.attention.heads"
    assert f"{changed}: 2 -> 4" in gimlet("plan", "case.lua", f"{changed}=4").stderr


def test_classifiers_distil_and_the_student_predicts(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    gimlet("train", "tiny.lua", "-o", "teacher")
    teacher = 'teacher=classifier{body=mlp{hidden={8}}},teacher_checkpoint="teacher"'
    gimlet("train", "tiny.lua", f"train.model=distill{{{teacher},student=classifier{{}}}}", "-o", "run")
    assert split(gimlet.folder / "run")[0] == split(gimlet.folder / "teacher", "average")[1]
    answers = [gimlet.json("infer", path, input="1 0 1 0 0 1\n") for path in ("run", "run/student")]
    assert answers[0] == answers[1] != gimlet.json("infer", "teacher", input="1 0 1 0 0 1\n")


def test_the_config_makes_a_smaller_student(gimlet, root):
    write_pairs(gimlet.folder)
    files = [f"{split}_{side.upper()}={side}" for split in ("TRAIN", "EVAL") for side in ("source", "target")]
    common = (*files, "STEPS=2", "WIDTH=16", "LAYERS=2", "MAX_LENGTH=14", "train.threads=1")
    teacher = gimlet.json("train", root / "configs/translate.lua", *common, "-o", "teacher")
    done = gimlet("train", root / "configs/distill.lua", *common, "TEACHER=teacher", "STUDENT_WIDTH=8", "-o", "run")
    assert "warning" not in done.stderr
    assert gimlet.json("checkpoint", "inspect", "run/student")["parameters"] < teacher["parameters"] / 4
    assert gimlet.json("eval", "run/student")["eval"]["chrf"] == metrics(gimlet.folder / "run", "eval")[-1]["chrf"]
    lines = [gimlet("infer", path, input="w3 w4\nw5\n").stdout for path in ("run", "run/student")]
    assert lines[0] == lines[1] and lines[0].count("\n") == 2


@needs_mpi
@pytest.mark.parametrize("model", [1, 2])
def test_a_mesh_follows_one_rank(gimlet, run, model):
    gimlet("train", "case.lua", "-o", "one")
    mpirun(gimlet, 2, *TRAIN, f"mesh.model={model}")
    expected = read_arrays(gimlet.folder / "one/student", "params")
    for path, array in read_arrays(run / "student", "params").items():
        np.testing.assert_allclose(array, expected[path], atol=1e-5)
