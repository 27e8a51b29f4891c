"""Runs the cmocka program of tests/parallel on several ranks: over MPI, and over NCCL under the emulator."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BINARY
from ranks import emulated_gpus, mpirun, needs_mpi, needs_nccl
from runs import CLASSIFIER

pytestmark = needs_mpi
PROGRAM = BINARY.parent / "tests/test_transport"
EMULATOR_FAULT = 70


def passes(gimlet, count, *args, **options):
    """How many tests each rank has passed."""
    output = mpirun(gimlet, count, *args, program=PROGRAM, timeout=90, **options).stdout
    return output.count("OK ]") / count


def failure(gimlet, count, name, status=3, **options):
    result = mpirun(gimlet, count, name, program=PROGRAM, status=status, timeout=90, **options)
    return result.stdout + result.stderr


def on_gpus(count, **settings):
    return {**emulated_gpus(count), "GIMLET_TEST_CUDA": "1", **settings}


@pytest.mark.parametrize("count", [2, 4])
def test_over_mpi(gimlet, count):
    assert passes(gimlet, count) == 7


def test_an_all_reduce_over_a_grid_of_ranks(gimlet):
    assert passes(gimlet, 9, "test_*sums*") == 2


@pytest.mark.full_size
def test_counts_past_31_bits(gimlet):
    assert passes(gimlet, 2, "huge_counts") == 1


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fault_of_a_skipped_step", r"rank 0 waited 0.5 s for rank 1, in an all-reduce along 'data'"),
        ("fault_of_a_skipped_broadcast", r"rank 0 waited 0.5 s for rank 1, in a broadcast"),
        ("fault_of_unequal_counts", r"rank 1 expected 2004 bytes from rank 0, but got 2000|rank 0.*truncated"),
    ],
)
def test_a_fault_over_mpi_is_returned(gimlet, name, message):
    assert re.search(f"failure: .*({message})", failure(gimlet, 2, name))


def test_a_launcher_that_mpi_does_not_agree_with_is_refused(gimlet):
    output = mpirun(gimlet, 2, "OMPI_COMM_WORLD_SIZE=3", PROGRAM, program="env", status=1).stderr
    assert "3 processes were launched, but MPI counts 2" in output


def test_srun_without_pmix_is_refused(gimlet):
    env = {**gimlet.env, "SLURM_STEP_NUM_TASKS": "2"}
    assert "use `srun --mpi=pmix`" in subprocess.run([PROGRAM], env=env, capture_output=True, text=True).stderr


def test_a_launch_without_the_module_is_refused(gimlet):
    alone = shutil.copy(BINARY, gimlet.folder)
    gimlet.write("c.lua", "")
    result = mpirun(gimlet, 2, "train", "c.lua", program=alone, status=1)
    assert "2 processes were launched, but the MPI module cannot be loaded" in result.stderr


def test_a_note_says_when_binding_leaves_cores_idle(gimlet):
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        pytest.skip("it needs two cores")
    gimlet.write("c.lua", CLASSIFIER)

    def said(rank_cores):
        args = ["-c", rank_cores, BINARY, "train", "c.lua", "train.threads=0"]
        return mpirun(gimlet, 2, *args, program="taskset", prefix=["taskset", "-c", "{},{}".format(*cores)]).stderr

    assert said(cores[0]).count("leaves 1 of this host's cores idle; try `--bind-to none`") == 1
    assert "idle" not in said("{},{}".format(*cores))


@needs_nccl
@pytest.mark.parametrize(("count", "eager"), [(1, "0"), (2, "0"), (2, "1"), (4, "0")])
def test_over_nccl(gimlet, count, eager):
    assert passes(gimlet, count, env=on_gpus(count, EMULATOR_EAGER=eager)) == 2


@needs_nccl
def test_each_rank_may_see_only_its_own_gpu(gimlet):
    second = [":", "-n", 1, "env", "CUDA_VISIBLE_DEVICES=5", PROGRAM, "test_sums*"]
    assert passes(gimlet, 1, "test_sums*", *second, env=on_gpus(1)) == 2


@needs_nccl
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("fault_of_a_skipped_step", {}, "waited 0.5 s for the other ranks, in the transfers between GPUs"),
        ("fault_from_outside", {"EMULATOR_NCCL_HANG_AT": "6"}, "waited 0.5 s for the other ranks"),
        ("fault_from_outside", {"EMULATOR_NCCL_FAIL_AT": "1"}, "remote process exited or there was a network error"),
        ("fault_from_outside", {"EMULATOR_NCCL_FAIL_AT": "3"}, "remote process exited or there was a network error"),
    ],
)
def test_a_fault_over_nccl_is_returned(gimlet, count, name, settings, message):
    assert re.search(f"failure: .*{message}", failure(gimlet, count, name, env=on_gpus(count, **settings)))


@needs_nccl
def test_the_emulator_catches_unequal_counts(gimlet):
    output = failure(gimlet, 2, "fault_of_unequal_counts", status=EMULATOR_FAULT, env=on_gpus(2))
    assert "ncclAllReduce of 4000 bytes" in output and "ncclAllReduce of 4008 bytes" in output
