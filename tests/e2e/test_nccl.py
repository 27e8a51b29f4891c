"""Trainings on several emulated GPUs."""

import pytest
from conftest import BINARY
from gpu import models
from ranks import emulated_gpus, mpirun, needs_mpi, needs_nccl
from runs import assert_same_run, metrics, saved_steps

pytestmark = [needs_mpi, needs_nccl]
SHARDED = ["standard_rules.parameter_dims=2", "standard_rules.activation_dims=2"]
CLASSIFIER = models.MODELS["classifier"] + "\ntrain.steps, train.checkpoint_every = 12, 2"


def train(gimlet, count, *args, gpus=None, env=None, **options):
    env = {**emulated_gpus(gpus or count), **(env or {})}
    return mpirun(gimlet, count, "train", "c.lua", "--quiet", *args, env=env, **options)


@pytest.mark.parametrize(
    ("rows", "columns", "rules", "eager"), [(2, 1, [], "0"), (1, 2, [], "1"), (2, 2, SHARDED, "0")], ids=str
)
def test_a_mesh_of_gpus_follows_one_cpu(gimlet, rows, columns, rules, eager):
    steps = 5
    gimlet.write("c.lua", models.MODELS["language_model"] + f"\ntrain.steps, train.log_every = {steps}, 1")
    gimlet("train", "c.lua", "train.threads=1", "-o", "one")
    args = ["train.device=cuda", f"mesh.model={columns}", *rules, "-o", "many"]
    train(gimlet, rows * columns, *args, env={"EMULATOR_EAGER": eager})
    expected, got = ([line["loss"] for line in metrics(gimlet.folder / run)] for run in ("one", "many"))
    assert len(expected) == steps + 1
    assert got == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("setting", "message"), [("EMULATOR_NCCL_FAIL_AT", "network error"), ("EMULATOR_NCCL_HANG_AT", "waited 3 s for")]
)
def test_a_job_that_nccl_fails_ends_and_resumes(gimlet, setting, message):
    gimlet.write("c.lua", CLASSIFIER + "\nmesh.timeout = 3")
    assert message in train(gimlet, 2, "-o", "run", env={setting: "12"}, status=1).stderr
    assert 0 < saved_steps(gimlet.folder / "run")[-1] < 12
    for run in ("run", "unbroken"):
        train(gimlet, 2, "-o", run)
    assert_same_run(gimlet.folder / "run", gimlet.folder / "unbroken")


def test_more_ranks_than_gpus_are_refused(gimlet):
    gimlet.write("c.lua", CLASSIFIER)
    assert train(gimlet, 3, gpus=2, status=2).stderr.count("ranks 0 and 2 have the same GPU") == 1


def test_ranks_on_two_kinds_of_device_are_refused(gimlet):
    gimlet.write("c.lua", CLASSIFIER)
    without_gpu = [":", "-n", 1, "env", "CUDA_VISIBLE_DEVICES=", BINARY, "train", "c.lua", "--quiet"]
    said = train(gimlet, 1, *without_gpu, status=2).stderr
    assert "the device" in said and "cuda" in said and "cpu" in said
