"""Two writers of one folder or file, and readers beside a trainer that saves and prunes."""

import shutil

import pytest
from pytorch import published_cases
from runs import CLASSIFIER, assert_same_run, checkpoints, held, logged_steps, record, results, snapshot, wait_until

TRAIN = ("train", "tiny.lua", "-o", "run")
LOG = {"FAULT_PATH": "/metrics.jsonl"}


@pytest.fixture
def run(gimlet):
    gimlet.write("tiny.lua", CLASSIFIER)
    return gimlet.folder / "run"


def test_of_runs_that_start_together_one_trains(gimlet, run):
    gimlet("train", "tiny.lua", "-o", "unbroken")
    for _ in range(5):
        processes = [gimlet.start(*TRAIN) for _ in range(4)]
        messages = [process.communicate(timeout=300)[1] for process in processes]
        assert sum("training 83 parameters" in message for message in messages) == 1
        for message, process in zip(messages, processes, strict=True):
            assert process.returncode == 0 or (process.returncode == 1 and "another gimlet process" in message), message
        assert_same_run(run, gimlet.folder / "unbroken")
        shutil.rmtree(run)


@pytest.mark.parametrize("cadence", ["train.log_every=1", "train.checkpoint_every=1"])
def test_a_run_whose_folder_was_removed_leaves_its_successor_alone(gimlet, run, cadence):
    rare = ("STEPS=1000", "train.log_every=0", "train.eval_every=0", "train.checkpoint_every=0", "train.keep=1")
    # The second call on the log is the second line, or the flush that starts the second save.
    with held(gimlet, 2, *TRAIN, *rare, cadence, settings=LOG) as first:
        shutil.rmtree(run)
        gimlet(*TRAIN, "LR=0.5")
        before = snapshot(run)
    assert first.returncode == 1 and "run' was moved or removed during the run" in first.messages
    assert snapshot(run) == before


def test_a_run_goes_on_when_an_editor_replaces_its_log(gimlet, run):
    with held(gimlet, 4, *TRAIN, settings=LOG) as trainer:
        shutil.copy(run / "metrics.jsonl", run / "edited").rename(run / "metrics.jsonl")
    assert trainer.returncode == 0 and trainer.messages.count("metrics.jsonl' was replaced or removed") == 1
    assert record(run)["status"] == "finished" and logged_steps(run, "train") == [2, 4, 6, 8, 10, 12]


@pytest.mark.parametrize(
    ("action", "source", "output"),
    [
        ("average", "run", "mean"),
        ("average", "run", "mean.h5"),
        ("import", "gpt2", "gpt2.h5"),
        ("export", "run", "model"),
    ],
)
def test_an_output_has_one_writer(gimlet, run, action, source, output):
    gimlet(*TRAIN)
    model = shutil.copytree(published_cases.FOLDER / "gpt2", gimlet.folder / "gpt2")
    (model / "tokenizer.json").write_text(published_cases.tokenizer_json("gpt2"))
    gimlet("checkpoint", action, source, "-o", f"alone/{output}")
    command = ("checkpoint", action, source, "-o", f"out/{output}")
    with held(gimlet, 5, *command, settings={"FAULT_PATH": "tmp/model" if action == "export" else ".h5.tmp"}) as first:
        assert "is in use by another gimlet process" in gimlet.error(*command, status=1)
    assert first.returncode == 0 and results(gimlet.folder / "out") == results(gimlet.folder / "alone")


@pytest.mark.parametrize(
    "reader",
    [
        "eval run",
        "infer run",
        "report run --html page.html",
        "diff run tiny.lua",
        "checkpoint inspect run",
        "checkpoint verify run",
        "checkpoint average run -o out",
        "checkpoint export run -o out",
        "train tiny.lua STEPS=1 warm_start.from=run -o out",
    ],
)
def test_a_reader_beside_a_trainer_that_keeps_one_checkpoint(gimlet, run, reader):
    with gimlet.start(*TRAIN, "STEPS=1e9", "train.checkpoint_every=1", "train.keep=1", "-q") as trainer:
        try:
            wait_until(lambda: checkpoints(run), trainer)
            for _ in range(8):
                assert "warning" not in gimlet(*reader.split(), input="0 0 0 0 0 0\n").stderr
                shutil.rmtree(gimlet.folder / "out", ignore_errors=True)
            assert trainer.poll() is None
        finally:
            trainer.kill()
