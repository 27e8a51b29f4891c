"""A start that cannot repeat what a folder holds, or cannot read it, loses none of it."""

import itertools
import json
import shutil

import pytest
from runs import CLASSIFIER, FROM_FILES, checkpoints, record, saved_steps, snapshot, with_fault, write_idx

TRAIN = ("train", "tiny.lua", "-o", "run")
EXPORTING = ("train.export_on_best=loss", "train.keep_exports=1")


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


def assert_keeps_log_and_export(gimlet, run, *command):
    (export,) = (run / "export").iterdir()
    best, log = export.read_bytes(), (run / "metrics.jsonl").read_bytes()
    warnings = gimlet(*command, "--stop-at", 1).stderr
    assert f"{export.name}.earlier" in warnings and "metrics.jsonl.earlier" in warnings
    assert not export.exists() and export.with_suffix(".h5.earlier").read_bytes() == best
    assert (run / "metrics.jsonl.earlier").read_bytes() == log


@pytest.mark.parametrize("killed", [False, True], ids=["ended", "killed"])
@pytest.mark.parametrize("loss", [lambda path: path.write_text("x"), lambda path: path.unlink()], ids=["bad", "gone"])
def test_the_log_and_the_exports_outlive_the_loss_of_the_checkpoints(gimlet, run, loss, killed):
    gimlet(*TRAIN, *EXPORTING)
    if killed:
        started = record(run) | {"status": "running"}
        started["summary"] |= {"status": "running", "step": 0}
        (run / "run.json").write_text(json.dumps(started))
    for path in checkpoints(run):
        loss(path)
    assert_keeps_log_and_export(gimlet, run, *TRAIN, *EXPORTING)


def test_they_outlive_a_change_to_a_run_that_saves_nothing(gimlet, run):
    command = (*TRAIN, *EXPORTING, "train.save=false")
    gimlet(*command)
    assert_keeps_log_and_export(gimlet, run, *command, "train.threads=2")


def test_they_outlive_a_retry_after_a_divergence(gimlet, run):
    command = (*TRAIN, *EXPORTING, "train.checkpoint_every=0")
    gimlet(*command, "train.optimizer=sgd{lr=piecewise{boundaries={6},values={0.1,1e30}}}", status=1)
    assert_keeps_log_and_export(gimlet, run, *command, "--allow-changes")


def test_they_outlive_a_start_that_had_no_room_to_keep_them(gimlet, run):
    command = (*TRAIN, *EXPORTING, "train.checkpoint_every=0")
    gimlet(*command)
    checkpoints(run)[-1].unlink()
    status, _, stderr = with_fault(gimlet, "full", 1, *command, FAULT_PATH=".earlier")
    assert status == 1 and "No space left" in stderr
    assert_keeps_log_and_export(gimlet, run, *command)


def killed_before_saving(gimlet, *command):
    _, _, stderr = with_fault(gimlet, "kill", 1, *command, FAULT_PATH="checkpoints/step")
    assert "fault in" in stderr
    return stderr


def test_it_is_the_last_start_that_must_be_repeated_and_not_the_checkpoints(gimlet, run):
    command = (*TRAIN, "train.checkpoint_every=0")
    gimlet(*command, "--stop-at", 1)
    for _ in range(2):
        assert "earlier" not in killed_before_saving(gimlet, *command, "LR=0.1", "--allow-changes")
    log = (run / "metrics.jsonl").read_bytes()
    gimlet(*command)
    assert (run / "metrics.jsonl.earlier").read_bytes() == log


def test_the_steps_before_a_warm_start_are_no_lost_checkpoint(gimlet, run):
    gimlet("train", "tiny.lua", "-o", "base", "--stop-at", 9)
    command = (*TRAIN, "warm_start.from=base", "warm_start.continues=true")
    killed_before_saving(gimlet, *command)
    assert "earlier" not in gimlet(*command).stderr


def test_a_lower_keep_is_warned_of_and_waits_for_a_save(gimlet, run):
    gimlet(*TRAIN, "train.keep=0", "STEPS=100", "--stop-at", 20)
    gimlet(*TRAIN)
    assert saved_steps(run) == [4, 8, 12, 16, 20]
    assert "has 5 checkpoints, and now keeps only 2" in gimlet(*TRAIN, "STEPS=21").stderr
    assert saved_steps(run) == [20, 21]


def test_no_failed_look_at_the_folder_is_taken_for_an_absence(gimlet, run):
    for split in ("train", "test"):
        write_idx(gimlet, split, 8)
    gimlet.write("tiny.lua", FROM_FILES)
    gimlet(*TRAIN, "--stop-at", 4)
    start = shutil.copytree(run, gimlet.folder / "start")
    for at in itertools.count(1):
        shutil.rmtree(run)
        shutil.copytree(start, run)
        status, _, stderr = with_fault(gimlet, "look", at, *TRAIN, "--stop-at", 5, FAULT_PATH=run)
        assert status in (0, 1, 2) and "damaged" not in stderr and "starts again" not in stderr, stderr
        assert saved_steps(run)[0] == 4
        assert (run / "metrics.jsonl").read_text().startswith((start / "metrics.jsonl").read_text())
        if "fault in" not in stderr:
            break
    assert at > 5


def test_another_tools_checkpoints_do_not_make_a_run(gimlet, run):
    for name in ("checkpoints/step-00001000.h5", "run.json", "metrics.jsonl"):
        gimlet.write(f"run/{name}", "{}\n")
    before = snapshot(run)
    assert "is not a run" in gimlet.error(*TRAIN)
    assert snapshot(run) == before


def test_the_best_result_on_other_data_is_warned_of(gimlet, run):
    warning = "still compare with the results on the earlier data"
    gimlet(*TRAIN, "--stop-at", 5)
    assert warning not in gimlet(*TRAIN, "EXAMPLES=20", "--stop-at", 6).stderr
    assert warning not in gimlet(*TRAIN, *EXPORTING, "EXAMPLES=20", "--stop-at", 7).stderr
    assert warning in gimlet(*TRAIN, *EXPORTING).stderr
    assert set(record(run)["changed"]) == {
        "train.eval_data.synthetic.examples",
        "train.export_on_best",
        "train.keep_exports",
    }


def test_a_name_that_could_not_be_saved_is_refused_before_training(gimlet, run):
    gimlet.write("tiny.lua", CLASSIFIER + 'synthetic.axes = { "gr\\xF6sse" }')
    assert "axes: the byte 0xF6 is not valid UTF-8" in gimlet.error(*TRAIN)


def test_a_refused_change_of_steps_names_the_override_that_works(gimlet, run):
    gimlet.write("tiny.lua", CLASSIFIER + "train.optimizer.lr = cosine { peak = LR, warmup = STEPS // 4 }")
    gimlet(*TRAIN)
    assert "give train.steps=20" in gimlet.error(*TRAIN, "STEPS=20")
    assert gimlet.json(*TRAIN, "train.steps=20")["step"] == 20
