"""What earlier versions wrote still opens, answers alike and resumes, and what later ones write is refused."""

import json
import lzma
import re

import h5py
import pytest
from compat.families import CLASSIFIER, FAMILIES
from compat.fixtures import FOLDER, FORMAT, archive_of, differences, replay, unpack
from e2e.conftest import Gimlet

ARCHIVES = sorted(FOLDER.glob("format-*/*.tar.xz"))
each_archive = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: str(path.relative_to(FOLDER)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_archive
def test_it_answers_as_it_did_and_resumes(tmp_path, archive):
    checks = unpack(archive, tmp_path)["checks"]
    logs = {path: path.read_text() for path in tmp_path.rglob("metrics.jsonl")}
    replay(Gimlet(tmp_path), checks)
    assert all(path.read_text().startswith(log) for path, log in logs.items())
    assert any(path.read_text() != log for path, log in logs.items())


@each_archive
def test_it_names_no_machine(archive):
    content = lzma.decompress(archive.read_bytes())
    assert set(re.findall(rb'"host": "(.*?)"', content)) == {b"localhost"}
    assert set(re.findall(rb'["=]/([a-z]+)/', content)) <= {b"srv", b"proc", b"usr"}


def test_every_family_has_a_fixture_of_the_format_that_is_written(tmp_path):
    gimlet = Gimlet(tmp_path)
    gimlet("train", gimlet.write("mine.lua", CLASSIFIER), "-o", "run")
    assert gimlet.json("checkpoint", "inspect", "run")["format_version"] == FORMAT
    assert {archive_of(family.__name__) for family in FAMILIES} <= set(ARCHIVES), "run scripts/record-compat"


def test_only_new_keys_and_rounding_are_no_difference():
    recorded = {"a": [1.0, "x"], "b": {"c": 2}}
    assert not [*differences(recorded, {"a": [1.00001, "x"], "b": {"c": 2, "new": 3}})]
    for change in ({"a": [1.001, "x"]}, {"a": [1.0, "y"]}, {"a": [1.0]}, {"b": {}}, {"b": {"c": 3}}, {"b": None}):
        assert len([*differences(recorded, recorded | change)]) == 1


RESUME = "train run/config.lua -o run"


@pytest.mark.parametrize(
    "command",
    [RESUME, "eval run", "infer run", "diff FILE FILE", "train mine.lua train.warm_start.from=run -o new"]
    + [f"checkpoint {action}" for action in ("inspect run", "verify run", "average run", "export run -o new")],
)
def test_a_newer_checkpoint_is_refused_by_its_version(tmp_path, command):
    unpack(archive_of("classifier"), tmp_path)
    (path,) = tmp_path.glob("run/checkpoints/*.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = FORMAT + 1
    before = contents(tmp_path)
    done = Gimlet(tmp_path)(*command.replace("FILE", str(path)).split(), status=1)
    assert f"has format version {FORMAT + 1}," in done.stdout + done.stderr
    assert contents(tmp_path) == before


def test_a_newer_run_folder_is_refused_by_its_version(tmp_path):
    unpack(archive_of("classifier"), tmp_path)
    gimlet = Gimlet(tmp_path)
    assert json.loads((tmp_path / "run/run.json").read_text())["format_version"] == 1
    gimlet.write("run/run.json", '{"format": "gimlet run", "format_version": 2}')  # No other key need stay.
    before = contents(tmp_path)
    for command in (RESUME, "eval run --watch"):
        assert "run.json' has format version 2," in gimlet.error(*command.split(), status=1)
    rows = {row["name"]: row for row in gimlet.json("report", "run", "fp16")["runs"]}
    assert "has format version 2," in rows["run"]["error"] and rows["fp16"]["status"] == "stopped"
    assert contents(tmp_path) == before


def test_a_newer_sweep_is_refused_by_its_version(tmp_path):
    checks = unpack(archive_of("sweep"), tmp_path)["checks"]
    journal = tmp_path / "run/sweep.jsonl"
    journal.write_text(journal.read_text().replace('"format_version": 1', '"format_version": 2'))
    before = contents(tmp_path)
    for command in (check["command"] for check in checks):
        assert "has format version 2," in Gimlet(tmp_path)(*command, status=2 * (command[0] == "sweep")).stderr
    assert contents(tmp_path) == before
