"""Ranks that a real Slurm starts. scripts/test-slurm starts one, with two cores, and runs these."""

import json
import os
import subprocess

import pytest
from conftest import BINARY
from ranks import MPI_ENV, mpirun
from runs import CLASSIFIER, assert_same_run

pytestmark = pytest.mark.skipif("GIMLET_TEST_SLURM" not in os.environ, reason="scripts/test-slurm runs these")


def train(gimlet, *launcher):
    gimlet.write("c.lua", CLASSIFIER)
    options = {"cwd": gimlet.folder, "env": {**gimlet.env, **MPI_ENV}, "capture_output": True, "text": True}
    return subprocess.run([*launcher, BINARY, "train", "c.lua", "-o", "run", "--json"], timeout=120, **options)


def test_srun_trains_as_mpirun_does(gimlet):
    result = train(gimlet, "srun", "--mpi=pmix", "-n", "2")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["ranks"] == 2
    mpirun(gimlet, 2, "train", "c.lua", "-o", "by_mpirun")
    assert_same_run(gimlet.folder / "run", gimlet.folder / "by_mpirun")


def test_srun_without_pmix_starts_no_copies(gimlet):
    result = train(gimlet, "srun", "--mpi=none", "-n", "2")
    assert result.returncode != 0 and "use `srun --mpi=pmix`" in result.stderr
    assert not (gimlet.folder / "run").exists()


@pytest.mark.parametrize("launcher", [("srun", "-n", "1"), ("salloc", "-n", "2")], ids=" ".join)
def test_one_process_of_a_job_trains_alone(gimlet, launcher):
    result = train(gimlet, *launcher)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["ranks"] == 1
