"""A fixture is an archive of what some version wrote: a run or a sweep, its data, and in checks.json what that version
then answered to some commands. So it depends on no other file, and never has to change."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from e2e.conftest import BINARY

FOLDER = Path(__file__).resolve().parent
FORMAT = 1  # Of today's checkpoints. Earlier ones stay in their own folders.
# Runs save the absolute names of their data. With this one, those hold wherever a fixture is unpacked.
HERE = "/proc/self/cwd"
# Another processor or compiler adds in another order, and a few steps of training spread that.
TOLERANCE = {"rel": 1e-4, "abs": 1e-5}
TIMED = "seconds|data_wait"  # Among the keys of an answer.


def archive_of(family):
    return FOLDER / f"format-{FORMAT}/{family}.tar.xz"


def unpack(archive, folder):
    """Gives the content of checks.json, or skips a test that this build cannot run."""
    subprocess.run(["tar", "--extract", "--no-same-owner", "--file", archive, "--directory", folder], check=True)
    recorded = json.loads((folder / "checks.json").read_text())
    for module in recorded["modules"]:
        if not (BINARY.parent / f"libgimlet-{module}.so").exists():
            pytest.skip(f"built without {module}")
    return recorded


def steady(value, folder):
    """Without what depends on the moment and on the folder."""
    if isinstance(value, dict):
        return {key: steady(item, folder) for key, item in value.items() if not re.search(TIMED, key)}
    if isinstance(value, list):
        return [steady(item, folder) for item in value]
    return value.replace(f"{folder}/", "") if isinstance(value, str) else value


def answer(gimlet, command, text):
    """What a command prints with --json. It must have nothing to warn of."""
    done = gimlet(*command, "--json", input=text)
    assert "warning" not in done.stderr, done.stderr
    printed = [*map(json.loads, done.stdout.splitlines())] if command[0] == "infer" else json.loads(done.stdout)
    return steady(printed, gimlet.folder)


def differences(recorded, found, path=""):
    """Objects may have gained keys."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key, value in recorded.items():
            yield from differences(value, found[key], f"{path}/{key}") if key in found else [f"{path}/{key} is gone"]
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for i, pair in enumerate(zip(recorded, found, strict=True)):
            yield from differences(*pair, f"{path}/{i}")
    elif found != (pytest.approx(recorded, **TOLERANCE) if isinstance(recorded, float) else recorded):
        yield f"{path} was {recorded!r} and is {found!r}"


def replay(gimlet, checks):
    for check in checks:
        found = answer(gimlet, check["command"], check["input"])
        changes = [*differences(check["answer"], found)]
        assert not changes, "\n".join([" ".join(["gimlet", *check["command"]]), *changes[:20]])
