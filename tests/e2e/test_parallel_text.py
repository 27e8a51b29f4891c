"""Training on parallel text: variable shapes, resuming, and data that ends."""

import json
import random

import h5py
import numpy as np
import pytest
from ranks import EMULATOR, emulated_gpus, mpirun, needs_mpi
from runs import CLASSIFIER, arrays, assert_same_run, checkpoints, crc32c, metrics, record, snapshot

CONFIG = """
FILE, DROPOUT = "pairs.tsv", 0.2
local attend = attention { heads = 2, dropout = DROPOUT }
local function stack(cross)
  return transformer { layers = 1, block = block { attention = attend, cross_attention = cross, dropout = DROPOUT } }
end
train.model = encoder_decoder { width = 8, dropout = DROPOUT, encoder = stack(none), decoder = stack(attend) }
train.data = parallel_text { files = FILE } | shuffle {} | batch { size = 2 } | prefetch {}
train.optimizer = sgd { lr = 0.1 }
train.steps, train.threads, train.log_every = 12, 1, 1
"""
TOKENS = ["batch.unit=tokens", "batch.size=40"]


def write_pairs(gimlet, name, lengths):
    """The lengths are those of both sides, with the target's end. Any file of 12 words has the whole vocabulary."""
    words = (f"w{i % 12}" for i in range(10**9))
    lines = [" ".join(next(words) for _ in range(n)) for n in lengths]
    gimlet.write(name, "".join(f"{line}\t{' '.join(reversed(line.split()[1:]))}\n" for line in lines))


def some_lengths(count, longest=12):
    return random.Random(count).choices(range(1, longest + 1), k=count)


def weights(run):
    return {name: array for name, array in arrays(checkpoints(run)[-1]).items() if name.startswith("params/")}


def assert_close_runs(run, other):
    assert [line["loss"] for line in metrics(run)] == pytest.approx([line["loss"] for line in metrics(other)], rel=1e-4)
    ours, theirs = weights(run), weights(other)
    assert ours and ours.keys() == theirs.keys()
    for name, array in ours.items():
        np.testing.assert_allclose(array, theirs[name], atol=2e-5, err_msg=name)


@pytest.fixture(autouse=True)
def config(gimlet, monkeypatch):
    monkeypatch.chdir(gimlet.folder)
    gimlet.write("c.lua", CONFIG)
    write_pairs(gimlet, "pairs.tsv", some_lengths(10))


def test_targets_of_1_and_9_tokens_give_one_update_in_one_batch_or_two(gimlet):
    write_pairs(gimlet, "pairs.tsv", [1, 9])
    gimlet("train", "c.lua", "train.steps=2", "-o", "one")
    gimlet("train", "c.lua", "train.steps=2", "batch.size=1", "train.accumulate=2", "-o", "two")
    assert_close_runs("one", "two")


def test_padding_changes_no_result(gimlet):
    buckets = ["train", "c.lua", "batch.bucket_width=8"]
    gimlet(*buckets, "-o", "tight")
    gimlet(*buckets, "batch.pad_to_boundary=true", "-o", "padded")
    assert_close_runs("tight", "padded")


MIXED = [
    "FILE=pairs.tsv,more.tsv",
    "parallel_text.weights=[3,1]",
    "shuffle.window=8",
    "batch.bucket_window=15",
    *TOKENS,
]


@pytest.mark.parametrize(("options", "stops"), [([], [3, 4]), (MIXED, [1, 2, 5, 9])], ids=["second pass", "mixed"])
def test_a_resumed_run_keeps_its_bits(gimlet, options, stops):
    write_pairs(gimlet, "more.tsv", some_lengths(30))
    command = ["train", "c.lua", "train.accumulate=2", *options]
    gimlet(*command, "-o", "unbroken")
    for step in stops:
        assert gimlet.json(*command, "-o", "run", "--stop-at", step)["status"] == "stopped"
    gimlet(*command, "-o", "run")
    assert_same_run("run", "unbroken")


def move_checkpoint(run, step, passes):
    """Rewrites the checkpoint as one that was made at `step`, so many passes later."""
    path = checkpoints(run)[-1]
    with h5py.File(path, "r+") as file:
        state, dtype = json.loads(file["state"][()]), file["state"].dtype
        state["train"]["step"] = state["logged"]["step"] = step
        state["cursor"][0] += passes
        text = json.dumps(state).encode()
        del file["state"]
        file["state"] = np.array(text, h5py.string_dtype(h5py.check_string_dtype(dtype).encoding, len(text)))
        file["state"].attrs["crc32c"] = np.uint32(crc32c(text))
        file.attrs.modify("step", step)
    path.rename(path.with_name(f"step-{step:08}.h5"))


@pytest.mark.parametrize(
    "options", [["train.data=parallel_text{files=FILE}|batch{size=2}"], MIXED], ids=["plain", "mixed"]
)
@pytest.mark.parametrize("step", [660_000, 10**12])
def test_a_late_checkpoint_resumes_by_seeking(gimlet, options, step):
    """No replay would reach the second step, or that pass. Without a shuffle, all passes are alike."""
    write_pairs(gimlet, "more.tsv", some_lengths(30))
    command = ["train", "c.lua", "DROPOUT=0", "train.accumulate=2", *options]
    gimlet(*command, "train.steps=3", "-o", "run")
    move_checkpoint("run", step, passes=10**12)
    summary = gimlet.json(*command, f"train.steps={step + 2}", "-o", "run")
    assert (summary["last_step"], summary["num_steps"]) == (step + 2, 2)
    if options is not MIXED:
        assert summary["last_loss"] == gimlet.json(*command, "train.steps=5", "-o", "early")["last_loss"]


def test_a_single_pass_applies_its_last_short_group_and_stays_finished(gimlet):
    command = ["train", "c.lua", "DROPOUT=0", "batch.passes=1"]
    summary = gimlet.json(*command, "train.accumulate=2", "-o", "run")
    assert (summary["status"], summary["step"]) == ("finished", 3)
    gimlet(*command, "batch.size=4", "-o", "large")  # Batches of 4, 4 and 2.
    assert_close_runs("run", "large")
    before = snapshot("run/checkpoints"), metrics("run")
    for more in [], ["train.steps=50"]:
        again = gimlet.json(*command, "train.accumulate=2", *more, "-o", "run")
        assert (again["status"], again["step"], record("run")["status"]) == ("finished", 3, "finished")
        assert (snapshot("run/checkpoints"), metrics("run")) == before


def test_any_pipeline_may_end(gimlet):
    """Two passes over 10 examples are 7 batches of up to 3, in 4 updates."""
    gimlet.write("classifier.lua", CLASSIFIER)
    command = ["train", "classifier.lua", "train.data.batch.passes=2"]
    summary = gimlet.json(*command, "-o", "unbroken")
    assert (summary["status"], summary["step"]) == ("finished", 4)
    assert [line["step"] for line in metrics("unbroken", "eval")] == [4]
    gimlet(*command, "-o", "run", "--stop-at", 3)
    gimlet(*command, "-o", "run")
    assert_same_run("run", "unbroken")


def test_the_first_task_to_end_ends_the_run(gimlet):
    gimlet.write(
        "tasks.lua",
        """
local function job(name) return task { name = name, model = classifier { body = mlp { hidden = { 4 } } } } end
local function data(name, passes)
  return task_data { name = name,
    data = synthetic { shape = { 3 }, classes = 2, examples = 7 } | batch { size = 3, passes = passes } }
end
train.model = multitask { tasks = { job "a", job "b" } }
train.data = by_task { tasks = { data("a", 0), data("b", 1) } }
train.steps, train.threads = 20, 1
""",
    )
    for _ in range(2):
        summary = gimlet.json("train", "tasks.lua", "-o", "run")
        assert (summary["status"], summary["step"]) == ("finished", 3)


@pytest.mark.skipif(not (EMULATOR / "libgimlet-cuda.so").exists(), reason="built without a CUDA toolkit")
def test_a_gpu_that_runs_ahead_stops_with_the_data(gimlet):
    command = ["train", "c.lua", *TOKENS, "batch.passes=7", "train.steps=100", "train.log_every=100"]
    gimlet(*command, "-o", "cpu")
    gimlet(*command, "train.device=cuda", "-o", "gpu", env=emulated_gpus(1))
    assert 12 < metrics("gpu")[-1]["step"] == metrics("cpu")[-1]["step"] < 100
    assert_close_runs("gpu", "cpu")


@needs_mpi
@pytest.mark.parametrize(
    ("lines", "options", "steps"),
    [(9, ["train.accumulate=2"], 3), (40, [*TOKENS, "batch.bucket_window=15"], None)],
    ids=["five batches", "tokens"],
)
def test_two_ranks_end_together_and_draw_what_one_does(gimlet, lines, options, steps):
    """The last of the five batches has one row, which is too few to share."""
    write_pairs(gimlet, "pairs.tsv", some_lengths(lines))
    command = ["train", "c.lua", "batch.passes=1", "train.steps=100", *options]
    alone = gimlet.json(*command, "-o", "one")
    mpirun(gimlet, 2, *command, "-o", "two")
    assert record("two")["status"] == "finished" and metrics("two")[-1]["step"] == (steps or alone["step"]) < 100
    assert_close_runs("two", "one")


def planned(gimlet, lengths, *options):
    write_pairs(gimlet, "pairs.tsv", lengths)
    plan = gimlet.json("plan", "c.lua", "batch.unit=tokens", "batch.size=600", *options)
    return plan["memory_bytes"]["activations"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_memory_plan_is_that_of_the_worst_real_batch(gimlet, ranks):
    each = [planned(gimlet, [length] * 400, "--ranks", ranks) for length in (3, 20, 100)]
    assert planned(gimlet, [3, 20, 100] * 400, "--ranks", ranks) == max(each)


def test_the_memory_plan_covers_a_short_batch_that_ranks_cannot_share(gimlet):
    """Of 6 rows, each of 6 ranks has one; but a last batch of 5 goes whole to all."""
    assert planned(gimlet, [100] * 11, "--ranks", 6) > 0.7 * planned(gimlet, [100] * 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["batch.size_multiple=4"], "is 2, but size_multiple is 4"),
        (["batch.pad_to_boundary=true"], "there are no buckets"),
        (["parallel_text.source=pairs.tsv"], "set either source and target, or files"),
        (["parallel_text.weights=[1,2]"], "one item for each file"),
        (["parallel_text.joint_vocabulary=true", "parallel_text.target_tokenizer=bytes"], "has one tokenizer"),
    ],
)
def test_settings_that_cannot_work_are_refused(gimlet, options, message):
    assert message in gimlet.error("plan", "c.lua", *options)
