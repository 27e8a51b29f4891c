"""Unequal shares of a batch, given or measured."""

import pytest
from ranks import mpirun, needs_mpi
from runs import CLASSIFIER, bits, metrics

pytestmark = needs_mpi


@pytest.fixture(autouse=True)
def config(gimlet):
    gimlet.write("a.lua", CLASSIFIER + "train.data.batch.size, train.log_every, train.clip_norm = 9, 1, 0.3")


def assert_losses_of_one_rank(gimlet, run):
    gimlet("train", "a.lua", "-o", "one")
    expected = [line["loss"] for line in metrics(gimlet.folder / "one")]
    assert [line["loss"] for line in metrics(gimlet.folder / run)] == pytest.approx(expected, abs=1e-5)


def recorded_shares(gimlet, run):
    return gimlet.json("show", f"{run}/config.lua")["values"]["train.mesh.shares"]


@pytest.mark.parametrize(("ranks", "model", "shares"), [(3, 1, [5, 0.001, 2]), (4, 2, [3, 1])])
def test_given_shares_change_no_loss(gimlet, ranks, model, shares):
    mpirun(gimlet, ranks, "train", "a.lua", f"mesh.model={model}", f"mesh.shares={shares}", "-o", "run")
    assert_losses_of_one_rank(gimlet, "run")
    assert gimlet.json("eval", "run")["eval"] == pytest.approx(gimlet.json("eval", "one")["eval"], abs=1e-5)


def test_measured_shares_are_recorded_and_kept(gimlet):
    command = ("train", "a.lua", "mesh.measure_shares=true", "-o", "run")
    assert "measured train.mesh.shares=[" in mpirun(gimlet, 2, *command, "--stop-at", 5).stderr
    shares = recorded_shares(gimlet, "run")
    assert len(shares) == 2 and max(shares) == 1

    notes = mpirun(gimlet, 2, *command).stderr
    assert "keeping the run's measured" in notes and "has changed" not in notes
    assert recorded_shares(gimlet, "run") == shares
    assert_losses_of_one_rank(gimlet, "run")

    assert "train.mesh.shares" not in mpirun(gimlet, 2, "train", "run/config.lua", "-o", "again").stderr
    assert bits(gimlet.folder / "again") == bits(gimlet.folder / "run")

    notes = mpirun(gimlet, 3, *command, "train.steps=13").stderr
    assert "the config has changed" in notes and "train.mesh.shares: " in notes
    assert len(recorded_shares(gimlet, "run")) == 3
